import warnings

import numpy as np
import pytest
import torch
from scipy import sparse

from bench.common import peak_memory
from projbench import TSNE, InputError, score
from projbench.estimators.tsne import repulsion as repulsion_module
from projbench.estimators.tsne.affinities import conditional_affinities, joint_affinities
from projbench.estimators.tsne.descent import descend, gradient
from projbench.estimators.tsne.repulsion import Repulsion
from projbench.kernels.neighbors import neighbor_graph
from tests import reference


def untied(rows):
    return rows + np.random.default_rng(0).normal(0, 0.01, rows.shape).astype(np.float32)


def affinities_of(rows, perplexity, device):
    graph = neighbor_graph(torch.from_numpy(rows).to(device), int(3 * perplexity), 0, exact=True)
    return joint_affinities(graph.indices, graph.distances, perplexity)


def as_dense(affinities):
    starts, columns, values = (part.cpu().numpy() for part in affinities)
    return sparse.csr_array((values, columns, starts), shape=(len(starts) - 1,) * 2).toarray()


def gradient_at(layout, affinities, exact):
    points = torch.from_numpy(layout).to(affinities.values.device)
    repulsion = Repulsion(points.device)
    repulsion.plan(points, 1, exact)
    return 4 * gradient(points, affinities, repulsion).cpu().numpy()


def test_p_equals_the_definition(digits, device):
    rows = untied(digits[0][:400])
    found = as_dense(affinities_of(rows, 20, device))
    np.testing.assert_allclose(found, reference.tsne_p(rows, 20), rtol=2e-3, atol=1e-9)


@pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
def test_each_row_reaches_the_perplexity_at_any_scale(scale):
    distances = torch.rand(200, 90, generator=torch.Generator().manual_seed(0)) ** 4 * scale
    distances[:100, 60:] *= 1e9  # a small cluster, far from all else
    p = conditional_affinities(distances, 30)
    np.testing.assert_allclose(torch.special.entr(p).sum(dim=1).exp(), 30, rtol=1e-3)


@pytest.mark.parametrize(("exact", "tolerance"), [(True, 1e-4), (False, 0.035)])
@pytest.mark.parametrize("spread", [1e-4, 1, 20])
def test_gradient_equals_the_quadratic_one(digits, spread, exact, tolerance, device):
    affinities = affinities_of(untied(digits[0]), 30, device)
    layout = np.random.default_rng(0).normal(0, spread, (1797, 2)).astype(np.float32)
    expected = reference.tsne_kl_and_gradient(as_dense(affinities), layout)[1]
    error = gradient_at(layout, affinities, exact) - expected
    assert np.linalg.norm(error) < tolerance * np.linalg.norm(expected)


@pytest.mark.parametrize("exact", [True, False])
def test_cuda_loops_give_the_same_gradient_under_the_interpreter(digits, exact, triton_on_cpu):
    rows = untied(digits[0][:45])
    layout = np.random.default_rng(0).normal(0, 2, (45, 2)).astype(np.float32)
    expected = gradient_at(layout, affinities_of(rows, 3, "cpu"), exact)
    triton_on_cpu()
    found = gradient_at(layout, affinities_of(rows, 3, "cpu"), exact)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("grid", [False, True])
@pytest.mark.slow
def test_is_as_good_as_scikit_learn_and_reports_its_true_kl(digits, grid, device, monkeypatch):
    from sklearn import manifold

    if grid:
        monkeypatch.setattr(repulsion_module, "_PAIRS_PER_CELL", 0)
        monkeypatch.setattr(repulsion_module, "_EXACT_ON_CUDA", 0)
    rows = untied(digits[0][:800])
    model, p = TSNE(device=device, random_state=0).fit(rows), reference.tsne_p(rows, 30)
    kl = reference.tsne_kl_and_gradient(p, model.embedding_)[0]
    assert model.kl_divergence_ == pytest.approx(kl, rel=0.005)
    assert kl < 1.03 * reference.tsne_kl_and_gradient(p, manifold.TSNE().fit_transform(rows))[0]


@pytest.mark.parametrize("neighbors", ["exact", "approximate"])
def test_a_seed_fixes_the_result(digits, neighbors, device):
    def layout(seed):
        return TSNE(
            device=device, random_state=seed, neighbors=neighbors, max_iter=300
        ).fit_transform(digits[0])

    np.testing.assert_array_equal(layout(1), layout(1))
    assert not np.array_equal(layout(1), layout(2))


def awkward_inputs():
    rng = np.random.default_rng(0)
    labels = np.arange(6000) % 3
    clusters = rng.normal(size=(6000, 8)) + 10 * labels[:, None]
    return {
        "50 rows": (clusters[:50], labels[:50]),
        "duplicates": (clusters[np.arange(6000) % 30], labels),
        "far outlier": (np.vstack([clusters[:-1], np.full(8, 1e9)]).astype(np.float32), labels),
        "disconnected": ((clusters + 1e5 * labels[:, None]).astype(np.float32), labels),
        "one feature": (clusters[:500, :1], labels[:500]),
        "sparse": (sparse.csr_array(clusters[:500]), labels[:500]),
    }


@pytest.mark.parametrize("name", awkward_inputs())
@pytest.mark.slow
def test_awkward_inputs_work_in_bounded_memory(name, digits, device):
    rows, labels = awkward_inputs()[name]
    TSNE(device=device, max_iter=2).fit(digits[0])  # loading is not the job's memory
    with peak_memory() as memory:
        layout = TSNE(device=device, random_state=0).fit_transform(rows)
    assert score(rows, layout, labels, metrics="neighborhood_hit")["neighborhood_hit"].value > 0.97
    assert memory.host < 600e6


def test_cosine_ignores_length_and_a_given_start_is_used(digits, device):
    rows = digits[0][:300]
    lengths = 2.0 ** np.random.default_rng(0).integers(-5, 5, (300, 1))
    model = TSNE(metric="cosine", device=device, random_state=0, max_iter=50)
    np.testing.assert_array_equal(
        model.fit_transform(rows), model.fit_transform((rows * lengths).astype("f4"))
    )
    start = np.random.default_rng(0).normal(size=(300, 2))
    barely_moved = TSNE(init=start, max_iter=1, learning_rate=1e-6, device=device).fit_transform(
        rows
    )
    np.testing.assert_allclose(barely_moved, start - start.mean(axis=0), atol=1e-4)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"perplexity": 30}, "perplexity 30 needs more than 20 rows"),
        ({"perplexity": -1}, "perplexity must be greater than 0"),
        ({"perplexity": 5, "metric": "cosin"}, "Did you mean 'cosine'"),
        ({"perplexity": 5, "init": np.ones((3, 2))}, r"shape \(20, 2\)"),
        ({"perplexity": 5, "init": np.eye(20, 2) * 1e6}, "Rescale"),
    ],
)
def test_bad_parameters_are_refused(digits, params, message):
    with pytest.raises(InputError, match=message):
        TSNE(**params).fit(digits[0][:20])


@pytest.mark.gpu
def test_the_cuda_loop_rarely_waits_for_the_host():
    rows = np.random.default_rng(0).normal(size=(20_000, 5)).astype(np.float32)
    affinities, points = (
        affinities_of(rows, 10, "cuda"),
        torch.from_numpy(rows[:, :2].copy()).cuda(),
    )
    torch.cuda.set_sync_debug_mode("warn")
    try:
        with warnings.catch_warnings(record=True) as waits:
            warnings.simplefilter("always")
            descend(points, affinities, [(200, 1.0, 1000.0)], 0.8)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert 0 < len(waits) <= 20
