import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from projbench.analysis.axes import swept_axes
from projbench.analysis.scaling import predictions, scaling_laws
from projbench.analysis.verdicts import leaders, pareto_front, payoffs
from projbench.report.findings import find
from tests.tables import results, trials

SIZES = [1000, 10_000, 100_000, 1_000_000]


def race(repeats=3, **facts):
    return results(
        trials("net", lambda n: n * 1e-6, SIZES, setup=5, quality=0.8, repeats=repeats, **facts),
        trials("direct", lambda n: n * 1e-4, SIZES, repeats=repeats),
    )


def test_findings_name_the_winners_and_where_setup_pays_off():
    fastest, best, payoff = find(race(), ["trustworthiness"]).sentences
    assert "direct (CPU) from 1K to 10K rows; net (CPU) from 100K to 1M rows" in fastest
    assert best.startswith("Best trustworthiness: direct (CPU) from 1K to 1M")
    assert "pays off from 100K rows" in payoff
    assert payoffs(race())["crossing"][0] == pytest.approx(5 / 99e-6, rel=0.05)
    assert "GPU" not in fastest
    assert "a CPU against a GPU" in find(race(device="cuda"), []).sentences[0]


def test_two_repeats_give_figures_and_no_winner():
    assert not leaders(race(repeats=2), ["trustworthiness"])["decided"].any()
    for sentence in find(race(repeats=2), ["trustworthiness"]).sentences:
        assert "too few repeats to say" in sentence


@given(st.integers(0, 10**6), st.floats(1, 1.2), st.integers(3, 6))
def test_a_verdict_is_scipys_paired_test(seed, ratio, repeats):
    rng = np.random.default_rng(seed)
    first = trials("a", lambda _: 1, repeats=repeats, rng=rng)
    second = trials("b", lambda _: ratio, repeats=repeats, rng=rng)
    (found,) = leaders(results(first, second), []).itertuples()
    test = stats.ttest_rel(np.log(first["total_s"]), np.log(second["total_s"]))
    matters = abs(np.log(first["total_s"] / second["total_s"]).mean()) >= np.log(1.1)
    assert found.tied == (not matters)
    assert found.decided == (
        matters and test.pvalue < 0.05 and (test.statistic < 0) == (found.leader == "a (CPU)")
    )


def test_pairing_sees_a_steady_lead_that_the_spread_between_seeds_would_hide():
    first, second = trials("a", lambda _: 1), trials("b", lambda _: 1)
    first["total_s"], second["total_s"] = [1, 2, 4], [1.20, 2.41, 4.79]
    assert leaders(results(first, second), [])["decided"][0]


def test_a_sure_difference_that_does_not_matter_is_a_tie():
    table = results(
        trials("a", lambda _: 1, quality=0.951, noise=1e-4),
        trials("b", lambda _: 1.03, quality=0.950, noise=1e-4),
    )
    fastest, best = find(table, ["trustworthiness"]).sentences
    assert fastest.startswith("Fastest: a tie at 1K rows")
    assert best.startswith("Best trustworthiness: a tie at 1K rows")
    assert "worse" not in fastest


def test_a_faster_method_is_said_to_be_the_worse_one():
    found = find(race(noise=0), ["trustworthiness"])
    lost = "the layout of net (CPU) is worse: trustworthiness 0.800 against 0.9"
    assert all(
        lost in text
        for text in (found.sentences[0], found.sentences[2], found.tables[1].rows[0][2])
    )
    as_good = race().assign(trustworthiness=0.9)
    assert "worse" not in " ".join(find(as_good, ["trustworthiness"]).sentences)


def test_scores_of_other_rows_do_not_compete():
    table = results(
        trials("a", lambda _: 1, quality=0.9),
        trials("b", lambda _: 1, quality=0.8),
        trials("old", lambda _: 1, quality=0.99, n_ranked=500),
        trials("memorised", lambda _: 1, quality=0.99, scored_on="training"),
    )
    table.loc[table["variant"].isin(["a", "b", "old"]), "scored_on"] = "unseen"
    assert leaders(table, ["trustworthiness"])["leader"][1] == "a (CPU)"


def test_a_method_is_no_rival_of_itself_on_more_workers():
    sharded = [trials("net", lambda _, w=w: 1 / w, setup=1, workers=w) for w in (1, 2)]
    found = leaders(
        results(*sharded, trials("other", lambda _: 9, quality=0.7)), ["trustworthiness"]
    )
    assert found[["leader", "decided"]].to_numpy().tolist() == [["net (CPU, 2 workers)", True]] * 2


def test_a_method_that_went_on_alone_is_said_to_have():
    table = race().query("variant == 'net' or n_samples < 1e6")
    assert "only net (CPU) finished at 1M rows" in find(table, []).sentences[0]


def test_grown_rows_get_no_verdict_on_quality():
    table = race().assign(n_real=lambda table: table["n_samples"].clip(upper=10_000))
    assert (
        leaders(table, ["trustworthiness"]).query("measure != 'total_s'")["n_samples"].max()
        == 10_000
    )


def test_pareto_front():
    on_front = pareto_front(np.array([1, 2, 3, 3, 1]), np.array([0.5, 0.4, 0.9, 0.9, 0.3]))
    assert on_front.tolist() == [True, False, True, True, False]


@pytest.mark.parametrize("exponent", [1, 1.2, 2])
def test_a_power_law_is_recovered_and_extended(exponent):
    table = results(trials("m", lambda n: 0.01 + (n / 5000) ** exponent, SIZES, setup=3))
    assert scaling_laws(table)["exponent"][0] == pytest.approx(exponent, abs=0.03)
    time, memory = predictions(table, [5_000_000]).itertuples()
    assert time.low < 3 + 1000**exponent < time.high < 2 * time.low
    assert memory.low < 5e6 * 4.1e-4 < memory.high


@pytest.mark.parametrize(
    ("sizes", "seconds", "size", "reason"),
    [
        (SIZES[:2], lambda n: n, 10**6, "needs 3 sizes"),
        ([1000, 1100, 1200], lambda n: n, 10**4, "needs 3 sizes"),
        (SIZES, lambda n: n if n < 10**6 else 40 * n, 10**7, "one power law"),
        (SIZES[:3], lambda n: n if n < 10**5 else 3 * n, 10**8, "interval would span"),
        (SIZES, lambda n: n, 10, "below the sizes"),
    ],
)
def test_a_poor_prediction_is_withheld(sizes, seconds, size, reason):
    time = predictions(results(trials("m", seconds, sizes)), [size]).iloc[0]
    assert np.isnan(time["value"])
    assert reason in time["withheld"]


def test_every_swept_axis_is_found():
    table = results(
        *(trials("net", lambda n: 1, setup=1, train_size=size) for size in (100, 200)),
        *(trials(f"tsne[perplexity={p},init=random]", lambda n: 1) for p in (5, 50)),
        *(
            trials("pca", lambda n: 1, dataset=f"blobs[features={d}]", n_features=d)
            for d in (8, 64)
        ),
    )
    found = {
        axis.name: (axis.dataset, set(axis.trials["curve"]), set(axis.trials["x"]))
        for axis in swept_axes(table)
    }
    assert found == {
        "train_size": ("data", {"net (CPU)"}, {100, 200}),
        "perplexity": ("data", {"tsne[init=random] (CPU)"}, {5, 50}),
        "n_features": ("blobs", {"pca (CPU)"}, {8, 64}),
    }
