import numpy as np
import pytest
from scipy.spatial.distance import pdist

from projbench import load_probes, run
from projbench.analysis.probes import disparity
from projbench.data.probes import simplex

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(ray_instance, tmp_path_factory):
    path = tmp_path_factory.mktemp("probes")
    table = run(
        "probes", methods=["tsne[init=random]", "pca"], repeats=1, sizes=500, out=path, device="cpu"
    )
    assert set(table["status"]) == {"ok"}
    return path


def numbers(folder, probe, method, column="value"):
    found = load_probes(folder)
    return found[(found["probe"] == probe) & found["curve"].str.startswith(method)][column].tolist()


def test_tsne_draws_clusters_that_the_data_no_longer_has(folder):
    assert numbers(folder, "impostor", "tsne", "in_data") == pytest.approx([0.6, 0.002], abs=0.02)
    assert min(numbers(folder, "impostor", "tsne")) > 0.75


def test_one_point_poisons_tsne_and_not_pca(folder):
    before, after = numbers(folder, "poison", "tsne")
    assert after < 0.7 * before
    assert numbers(folder, "poison", "pca") == pytest.approx([0.74, 0.74], abs=0.05)


def test_tsne_hides_an_outlier_that_pca_shows(folder):
    assert numbers(folder, "outlier", "pca", "in_data") == pytest.approx([1, 10, 100])
    assert max(numbers(folder, "outlier", "tsne")) < 0.5
    assert np.greater(numbers(folder, "outlier", "pca"), [0.9, 9, 90]).all()


def test_nearly_equal_inputs_give_unrelated_pictures(folder):
    assert all(np.abs(pdist(rows) - 1).max() < 0.01 for rows, _ in simplex().values())
    assert min(numbers(folder, "simplex", "tsne")[1:]) > 0.8


def test_pca_is_stable_and_has_no_perplexity(folder):
    # How far a t-SNE from a random start moves is chaotic; that it moves more than PCA is not.
    assert numbers(folder, "seeds", "pca")[1] < 1e-6 < numbers(folder, "seeds", "tsne")[1]
    assert numbers(folder, "more_rows", "pca")[1] < 0.01
    assert (len(numbers(folder, "perplexity", "tsne")), numbers(folder, "perplexity", "pca")) == (
        5,
        [],
    )


def test_the_report_has_a_sentence_and_pictures_for_each(folder):
    page = (folder / "report.html").read_text()
    assert "tsne[init=random] (CPU) hides the outlier" in page
    assert "pca (CPU) shows the outlier" in page
    assert page.count("<img") == len(load_probes(folder))


def test_disparity_ignores_turning_and_scaling():
    points = np.random.default_rng(0).random((50, 2))
    assert disparity(points, 3 * points[:, ::-1] + 1) == pytest.approx(0, abs=1e-12)
    assert np.isnan(disparity(points, 0 * points))
