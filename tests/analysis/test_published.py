"""The papers' suites, and the comparison with their tables."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from projbench.analysis import published
from projbench.analysis.curves import with_curves
from projbench.methods.spec import format_spec
from projbench.suite.loading import builtin_suites, load_suite

TABLES = {
    path.stem: pd.read_csv(path)
    for path in (Path(published.__file__).parent / "papers").glob("*.csv")
}


@pytest.mark.parametrize("name", sorted(TABLES))
def test_every_published_figure_has_a_trial_in_its_suite(name):
    suite, table = load_suite(name), TABLES[name]
    assert suite.published == name
    assert set(table["variant"]) <= {variant.label for variant in suite.specs()}
    assert set(table["dataset"]) == {choice.name for choice in suite.dataset_choices()}
    assert set(table["n_samples"]) == set(suite.sizes)
    assert set(table["train_size"].dropna()) == set(suite.train_size)
    assert set(table["scored_on"]) == set(suite.score_on)


@pytest.fixture(scope="module")
def one_folder(tmp_path_factory):
    """A trial that several suites have in common then runs once."""
    return tmp_path_factory.mktemp("suites")


@pytest.mark.parametrize("name", [name for name in builtin_suites() if name != "quick"])
@pytest.mark.slow
def test_every_suite_runs_at_a_tiny_size(name, bench, one_folder):
    def brief(variant):
        is_network = variant.target in ("nnp", "ssnp", "ae")
        fewer = (
            {"epochs": 1} if is_network else {"n_epochs": 11} if variant.target == "umap" else {}
        )
        return format_spec(variant.target, variant.requested | fewer | {"name": variant.label})

    methods = [brief(variant) for variant in load_suite(name).specs()]
    tiny = {"datasets": ["digits"], "sizes": [120], "train_size": 120, "out": one_folder}
    if name == "probes":  # the others have sizes of their own, and test_probes.py runs them
        tiny["probes"] = ["outlier", "seeds"]
    table = bench(*methods, suite=name, **tiny)
    assert set(table["variant"]) == {variant.label for variant in load_suite(name).specs()}
    assert (table["status"] == "ok").all(), table["message"].unique()


def test_neighbourhood_hit_is_converted_to_the_papers_convention():
    cell = {
        "dataset": "mnist",
        "variant": "AE",
        "train_size": 5000,
        "scored_on": "training",
        "n_samples": 5000,
    }
    trials = pd.DataFrame(
        {**cell, "status": "ok", "neighborhood_hit@2": [0.5, 0.7], "trustworthiness": 0.9}
    )
    found = published.against_published(trials, ["ssnp-table6"]).set_index("measure")
    assert found["published"].to_dict() == {
        "trustworthiness": 0.887,
        "neighborhood_hit, counting itself": 0.726,
    }
    np.testing.assert_allclose(found["ours"], [0.9, (1 + 2 * 0.6) / 3])


@pytest.mark.slow
def test_the_report_shows_diffusion_and_inverse_images(bench, tmp_path):
    table = bench(
        "nnp[epochs=2]", "tsne", "ae[epochs=1]", datasets=["digits"], sizes=[150, 300], report=True
    )
    (gap,) = published.teacher_gaps(with_curves(table)).itertuples()
    scores = table[table["n_samples"] == 300].set_index("method")["trustworthiness"]
    assert gap.trustworthiness == pytest.approx(scores["tsne"] - scores["nnp"])
    page = (tmp_path / "run" / "report.html").read_text()
    assert "Diffusion" in page
    assert 'alt="Images: ae[epochs=1] (tuned, CPU)"' in page
