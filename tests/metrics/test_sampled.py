import subprocess
import sys

import numpy as np
import pytest
from sklearn.decomposition import PCA

from projbench import TSNE, score, score_layouts
from projbench.data.synthetic import Manifolds
from projbench.metrics import sampling, scorer
from projbench.metrics.catalogue import choose_metrics
from projbench.metrics.estimate import mean_of_rows
from projbench.metrics.sampling import plan_sampling

SEEDS = 200


def coverage(rows, layouts, labels, queries, **options):
    exact = score_layouts(rows, layouts, labels, queries="all", device="cpu", **options)
    covered = {(name, metric): 0 for name in exact for metric in exact[name]}
    for seed in range(SEEDS):
        found = score_layouts(
            rows, layouts, labels, queries=queries, seed=seed, device="cpu", **options
        )
        for name, metric in covered:
            estimate = found[name][metric]
            covered[name, metric] += estimate.low <= exact[name][metric].value <= estimate.high
    return {key: count / SEEDS for key, count in covered.items()}


@pytest.mark.slow
def test_intervals_cover_the_exact_value():
    rows, labels = Manifolds(features=20).block((0,), 0)
    layouts = {
        "pca": PCA(2).fit_transform(rows),
        "tsne": TSNE(device="cpu", random_state=0).fit_transform(rows),
    }
    shares = coverage(rows, layouts, labels, queries=250)
    assert len(shares) == 12
    assert all(0.90 <= share <= 0.99 for share in shares.values()), shares


def test_intervals_cover_when_only_the_first_rows_are_scored():
    rows, labels = (part[:1200] for part in Manifolds(features=20).block((0,), 0))
    layout = PCA(2).fit_transform(rows)
    layout[800:] = layout[800:][::-1]  # so that the other rows would score quite differently
    options = {"k": 7, "metrics": choose_metrics(None), "distance": "euclidean", "device": "cpu"}

    def scores(queries, seed):
        found = scorer.Scorer(
            rows, {"": layout}, labels, queries=queries, seed=seed, first=800, **options
        )
        return found.estimates()[0]

    exact, sampled = scores("all", 0), [scores(200, seed) for seed in range(SEEDS)]
    for name, estimate in exact.items():
        assert (
            0.9 <= np.mean([s[name].low <= estimate.value <= s[name].high for s in sampled]) <= 0.99
        )


@pytest.mark.slow
def test_rough_ranks_narrow_trustworthiness_and_still_cover(monkeypatch):
    for name, value in {
        "_EXACT_WORK": 0,
        "_SAMPLED_WORK": 0,
        "_DEFAULT_QUERIES": 150,
        "_ROUGH_QUERIES": 1200,
    }.items():
        monkeypatch.setattr(sampling, name, value)
    monkeypatch.setattr(scorer, "ROUGH_RIVALS", 300)
    rows = np.vstack([Manifolds(features=20).block((0,), i)[0] for i in range(2)])
    layouts = {
        "pca": PCA(2).fit_transform(rows),
        "tsne": TSNE(device="cpu", random_state=0).fit_transform(rows),
    }
    shares = coverage(rows, layouts, None, queries=None, metrics=["trustworthiness"])
    assert all(0.90 <= share <= 0.99 for share in shares.values()), shares
    steadied, plain = (
        score(rows, layouts["pca"], queries=n)["trustworthiness"] for n in (None, 150)
    )
    assert steadied.high - steadied.low < 0.6 * (plain.high - plain.low)


def test_stress_interval_covers_when_one_outlier_carries_the_sums():
    rows = np.random.default_rng(0).normal(size=(3000, 6))
    rows[17] = 300
    shares = coverage(
        rows, {"plain": rows[:, :2].clip(-5, 5)}, None, queries=30, metrics=["stress"]
    )
    assert 0.90 <= shares["plain", "stress"] <= 0.99


def test_a_sample_with_no_variation_is_not_called_exact():
    estimate = mean_of_rows(np.ones(100), population=10_000)
    assert estimate.value == estimate.high == 1
    assert 0.96 < estimate.low < 0.98


def test_sampled_rows_are_ranked_against_all_rows(digits, device):
    """Recall falls as rows are added, so scoring a subsample on its own would come out too high."""
    rows = digits[0]
    layout = PCA(2).fit_transform(rows)
    sampled = score(rows, layout, queries=300, device=device)["knn_recall"]
    assert sampled.low < score(rows, layout)["knn_recall"].value < sampled.high
    assert sampled.high < score(rows[:300], layout[:300])["knn_recall"].value


def test_default_is_exact_while_cheap_and_shepard_is_sampled_past_5000_rows():
    assert plan_sampling(20_000, 784, None).queries == 20_000
    assert plan_sampling(1_000_000, 784, None).queries == 2000
    assert plan_sampling(5000, 784, "all").sort_all_pairs
    assert not plan_sampling(5001, 784, "all").sort_all_pairs


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
@pytest.mark.slow
def test_20000_rows_are_scored_exactly_within_2_gb():
    program = (
        "import numpy as np, projbench, re\n"
        "rows = np.random.default_rng(0).random((20_000, 100), np.float32)\n"
        "projbench.score(rows, rows[:, :2], queries='all', device='cpu')\n"
        "print(re.findall(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[0])"
    )
    kilobytes = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, check=True
    ).stdout
    assert int(kilobytes) < 1_500_000  # one N x N matrix of float32 alone is 1.6 GB
