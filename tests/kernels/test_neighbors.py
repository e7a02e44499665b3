import numpy as np
import pytest
import torch
from sklearn.neighbors import NearestNeighbors

from projbench.data.synthetic import Manifolds
from projbench.kernels.neighbors import neighbor_graph
from projbench.kernels.products import row_products


def found_neighbors(rows, k, device, exact):
    graph = neighbor_graph(torch.from_numpy(rows).to(device), k, seed=0, exact=exact)
    return graph.order[graph.indices.long()][graph.order.argsort()].cpu().numpy(), graph


def recall(rows, found):
    search = NearestNeighbors(n_neighbors=found.shape[1], algorithm="kd_tree").fit(
        rows.astype("f8")
    )
    truth = search.kneighbors(return_distance=False)
    return np.mean([len(set(a) & set(b)) / len(a) for a, b in zip(found, truth, strict=True)])


def manifolds(blocks):
    return np.concatenate([Manifolds(features=20).block((0,), i)[0] for i in range(blocks)])


def test_exact_search_finds_the_true_neighbours(device):
    rows = manifolds(2)[:2500]
    assert recall(rows, found_neighbors(rows, 30, device, True)[0]) > 0.9999


@pytest.mark.slow
def test_approximate_search_reaches_the_recall_that_it_reports(device):
    rows = manifolds(6)
    found, graph = found_neighbors(rows, 90, device, False)
    assert 0.95 <= graph.recall < 1
    assert recall(rows, found) == pytest.approx(graph.recall, abs=0.01)


@pytest.mark.parametrize("exact", [True, False])
def test_tight_clusters_far_apart_and_an_outlier(exact, device):
    rows = np.random.default_rng(0).normal(size=(3000, 4)) + 1e5 * (np.arange(3000) % 3)[:, None]
    rows[0] = -1e7
    found, _ = found_neighbors(rows, 20, device, exact)
    assert recall(rows, found) > 0.95
    assert all(len(set(row) - {i}) == 20 for i, row in enumerate(found))


def test_cuda_loop_finds_the_same_neighbours_under_the_interpreter(triton_on_cpu):
    rows = manifolds(1)[:40]
    expected = np.sort(found_neighbors(rows, 5, "cpu", True)[0])
    triton_on_cpu()
    np.testing.assert_equal(np.sort(found_neighbors(rows, 5, "cpu", True)[0]), expected)


@pytest.mark.parametrize("shape", [(3, 5, 4), (700, 300, 50), (1, 3000, 2000), (3000, 1, 2000)])
def test_row_products_is_a_matrix_product(shape):
    rows, columns, width = shape
    generator = torch.Generator().manual_seed(0)
    left, right = (torch.randn(n, width, generator=generator) for n in (rows, columns))
    expected = (left.double() @ right.double().T + 1).float()
    torch.testing.assert_close(
        row_products(left, right, torch.ones(columns)), expected, atol=1e-3, rtol=0
    )
