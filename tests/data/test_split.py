import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.decomposition import PCA

from projbench import TSNE, score_layouts
from projbench.data.arrays import min_max
from projbench.data.catalogue import load_dataset
from projbench.data.dataset import Dataset
from projbench.data.split import GROWN, Split, growable

DIGITS = growable(load_dataset("digits", "digits"))
SETS = [
    DIGITS,
    load_dataset("blobs", "blobs"),
    load_dataset("manifolds", "manifolds", {"features": 9}),
]


@given(
    data=st.sampled_from(SETS),
    seed=st.integers(0, 99),
    small=st.integers(2, 5000),
    extra=st.integers(0, 3000),
)
def test_a_smaller_size_is_the_start_of_a_larger_one(data, seed, small, extra):
    for take in Split(seed, 500).rows, Split(seed, 500).training_rows:
        for part, whole in zip(
            take(data, small).collect(), take(data, small + extra).collect(), strict=True
        ):
            assert len(part) == small
            np.testing.assert_array_equal(part, whole[:small])


@pytest.mark.parametrize("data", SETS, ids=lambda data: data.name)
def test_scored_rows_are_unseen_and_change_with_the_seed(data):
    split = Split(0, 500)
    scored = split.rows(data, 1297).collect()[0]
    training = split.training_rows(data, 500).collect()[0]
    assert not {row.tobytes() for row in scored} & {row.tobytes() for row in training}
    assert not np.array_equal(scored[:9], Split(1, 500).rows(data, 9).collect()[0])


def test_a_suite_may_score_the_training_rows_instead():
    split = Split(0, 500, score_training=True)
    np.testing.assert_array_equal(
        split.rows(DIGITS, 500).collect()[0], split.training_rows(DIGITS, 500).collect()[0]
    )


def test_grown_rows_are_new_and_lie_between_neighbours():
    angles = np.linspace(0, 2 * np.pi, 500, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)]).astype(np.float32)
    data = growable(Dataset("circle", "", 2, rows=sparse.csr_array(circle)))
    rows = Split(0, 10).rows(data, 3000).collect()[0]
    assert len(np.unique(rows, axis=0)) > 2990
    np.testing.assert_allclose(np.linalg.norm(rows, axis=1), 1, atol=1e-3)  # a far pair cuts across
    assert (Split(0, 10).row_numbers(data, 3000) == GROWN).sum() == 2500


def test_manifolds_is_hard_enough_that_methods_differ():
    rows, labels = Split(0, 0).rows(load_dataset("manifolds", "manifolds"), 4000).collect()
    layouts = {"pca": PCA(2).fit_transform(rows), "tsne": TSNE(random_state=0).fit_transform(rows)}
    hits = {
        name: found["neighborhood_hit"].value
        for name, found in score_layouts(rows, layouts, labels).items()
    }
    assert hits["pca"] + 0.2 < hits["tsne"]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_constant_column_scales_to_zeros(dtype):
    scaled = min_max(np.column_stack([np.full(1000, 14.62), np.arange(1000)]).astype(dtype))
    assert not scaled[:, 0].any()
    assert scaled[[0, -1], 1].tolist() == [0, 1]
