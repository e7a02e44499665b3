import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.manifold import trustworthiness

from projbench import InputError, score, score_layouts, score_rows
from projbench.kernels import space
from tests import reference


def rough_layout(rows, columns=2):
    rows = np.asarray(rows.toarray() if sparse.issparse(rows) else rows, np.float64)
    return (rows - rows.mean(axis=0)) @ np.random.default_rng(1).normal(
        size=(rows.shape[1], columns)
    )


def assert_matches_brute_force(rows, layout, labels=None, device="cpu", **options):
    found = score(rows, layout, labels, queries="all", device=device, **options)
    options["metric"] = options.pop("distance", "euclidean")
    expected = reference.scores(rows, layout, labels, **options)
    defined = {name: estimate for name, estimate in found.items() if not estimate.reason}
    assert {name: e.value for name, e in defined.items()} == pytest.approx(expected, abs=1e-5)
    assert all(e.low == e.value == e.high for e in defined.values())


def hard_inputs(n=1300):
    rng = np.random.default_rng(0)
    normal = rng.normal(size=(n, 150))
    counts = rng.poisson(0.03, (n, 200))
    counts[:, 0] += ~counts.any(axis=1)
    return {
        "gaussian": normal.astype(np.float32),
        "sparse counts": sparse.csr_matrix(counts),
        "binary": rng.random((n, 12)) < 0.3,
        "binary tenths": ((rng.random((n, 140)) < 0.05) * 0.1).astype(np.float32)
        + np.eye(140, dtype="f4")[0],
        "far from the origin": (normal[:, :20] + 1e4).astype(np.float32),
        "very close together": (1 + 1e-6 * normal[:, :20]).astype(np.float32),
        "far apart in float64": normal[:, :20] + 1e9 * (np.arange(n) % 2)[:, None],
        "one far outlier": np.vstack([normal[1:, :20], np.full(20, 1e8)]).astype(np.float32),
        "duplicates": normal[rng.integers(min(n, 40), size=n), :30].astype(np.float32),
        "huge": normal[:, :10] * 1e60,
        "tiny": normal[:, :10] * 1e-60,
        "float16": normal[:, :40].astype(np.float16),
        "three columns": normal[:, :3],
        "column-major": np.asfortranarray(normal[:, :30]),
    }


@pytest.mark.parametrize("name", hard_inputs(10))
def test_every_metric_equals_brute_force(name, device):
    rows = hard_inputs()[name]
    labels = np.arange(rows.shape[0]) % 3
    assert_matches_brute_force(rows, rough_layout(rows), labels, device)


@pytest.mark.parametrize("name", ["gaussian", "sparse counts", "far from the origin", "duplicates"])
def test_cosine_distance_equals_brute_force(name, device):
    rows = hard_inputs(500)[name]
    assert_matches_brute_force(rows, rough_layout(rows, 3), device=device, distance="cosine")


@pytest.mark.slow
def test_mnist_equals_brute_force(device):
    from projbench.data.images import MNIST

    if not (Path(os.environ.get("PROJBENCH_DATA", "unset")) / "mnist").exists():
        pytest.skip("PROJBENCH_DATA does not hold MNIST")
    rows, labels = (part[:2500] for part in MNIST.load())
    rows = (rows / 255).astype(np.float32)
    assert_matches_brute_force(rows, rough_layout(rows), labels, device)


@given(
    seed=st.integers(0, 10**6),
    n=st.integers(5, 90),
    width=st.integers(1, 9),
    levels=st.sampled_from([2, 3, 1000]),
    unit=st.sampled_from([1, 0.1, 1e-9]),
)
def test_small_tied_inputs_equal_brute_force(seed, n, width, levels, unit):
    rng = np.random.default_rng(seed)
    rows = (rng.integers(levels, size=(n, width)) * unit).astype(np.float32)
    layout = rng.integers(levels, size=(n, 2))
    k = int(rng.integers(1, (n - 1) // 2 + 1))
    assert_matches_brute_force(rows, layout, rng.integers(3, size=n), k=k, seed=seed)


def test_equals_scikit_learn_without_ties(device):
    rows = hard_inputs()["gaussian"].astype(np.float64)
    layout = rough_layout(rows)
    found = score(rows, layout, k=12, device=device)
    assert found["trustworthiness"].value == pytest.approx(
        trustworthiness(rows, layout, n_neighbors=12), abs=1e-9
    )
    assert found["continuity"].value == pytest.approx(
        trustworthiness(layout, rows, n_neighbors=12), abs=1e-9
    )


@pytest.mark.parametrize("name", ["binary tenths", "sparse counts", "gaussian"])
@pytest.mark.parametrize("queries", ["all", 300])
def test_answer_is_the_same_for_any_device_tile_size_and_storage(
    name, queries, device, monkeypatch
):
    rows = hard_inputs()[name]
    layout = np.round(rough_layout(rows), 1)
    expected = score_rows(rows, layout, queries=queries, device="cpu")
    monkeypatch.setattr(space.Space, "_choose_tile_side", lambda _: 97)
    monkeypatch.setattr(space, "_HOST_BUDGET", 0)
    found = score_rows(rows, layout, queries=queries, device=device)
    np.testing.assert_equal(found, expected)


def test_reduced_precision_settings_change_nothing(device):
    rows = hard_inputs()["gaussian"]
    layout = rough_layout(rows)
    expected = score(rows, layout, device=device)
    torch.set_float32_matmul_precision("medium")
    try:
        with torch.autocast(device, dtype=torch.bfloat16):
            assert score(rows, layout, device=device) == expected
        assert torch.get_float32_matmul_precision() == "medium"
    finally:
        torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("name", ["binary", "far from the origin", "three columns"])
@pytest.mark.slow
def test_cuda_loops_equal_brute_force_under_the_interpreter(name, triton_on_cpu, monkeypatch):
    triton_on_cpu()
    monkeypatch.setattr(space.Space, "_choose_tile_side", lambda _: 13)
    rows = hard_inputs(20)[name]
    assert_matches_brute_force(rows, np.round(rough_layout(rows)), k=3)


def test_per_row_scores_for_several_k(digits, device):
    rows, labels = (part[:400] for part in digits)
    layout = rough_layout(rows)
    found = score_rows(rows, layout, labels, k=[3, 20], device=device)
    assert found["row"].tolist() == list(range(400))
    for k in 3, 20:
        for name, expected in reference.row_scores(rows, layout, labels, k).items():
            np.testing.assert_allclose(found[f"{name}@{k}"], expected)


@pytest.mark.parametrize("queries", [None, 100])
def test_layouts_scored_together_score_as_they_do_alone(digits, queries, device):
    rows, labels = digits
    layouts = {"flat": rough_layout(rows), "deep": rough_layout(rows, 3)}
    together = score_layouts(rows, layouts, labels, queries=queries, device=device)
    for name, layout in layouts.items():
        assert together[name] == score(rows, layout, labels, queries=queries, device=device)


@pytest.mark.parametrize(
    "metric", ["trustworthiness", "continuity", "neighborhood_hit", "stress", "shepard_correlation"]
)
@pytest.mark.parametrize("queries", [None, 100])
def test_a_metric_alone_scores_as_it_does_with_the_rest(digits, metric, queries):
    rows, labels = (part[:500] for part in digits)
    layout = rough_layout(rows)
    expected = score(rows, layout, labels, queries=queries)[metric]
    assert score(rows, layout, labels, metrics=[metric], queries=queries) == {metric: expected}


def test_collapsed_layout_scores_at_chance_even_with_rows_sorted_by_class(digits, device):
    rows, labels = (part[np.argsort(digits[1])] for part in digits)
    found = score(rows, np.full((len(rows), 2), 0.3), labels, device=device)
    assert found["neighborhood_hit"].value == pytest.approx(0.1, abs=0.02)
    assert found["trustworthiness"].value == pytest.approx(0.5, abs=0.1)
    assert found["continuity"].value == pytest.approx(0.5, abs=0.03)
    assert found["stress"].value == 1
    assert np.isnan(found["shepard_correlation"].value)
    assert "layout" in found["shepard_correlation"].reason


def test_metrics_without_their_input_are_left_out(digits):
    rows, labels = (part[:100] for part in digits)
    layout = rough_layout(rows)
    assert not {"neighborhood_hit", "inverse_mse", "label_accuracy"} & score(rows, layout).keys()
    guesses = np.where(np.arange(100) < 25, -1, labels)
    found = score(rows, layout, labels.astype(object), reconstruction=rows + 0.5, predicted=guesses)
    assert found["inverse_mse"].value == pytest.approx(0.25)
    assert found["label_accuracy"].value == 0.75


def test_takes_data_frames_tensors_and_text_labels(digits):
    rows, labels = (part[:200] for part in digits)
    layout = rough_layout(rows)
    names = pd.Series([f"class {label}" for label in labels])
    tensor = torch.tensor(layout, requires_grad=True)
    assert score(pd.DataFrame(rows), tensor, names) == score(rows, layout, labels)


def with_value(array, value):
    array = array.copy()
    array[4, 1] = value
    return array


ROWS = np.random.default_rng(0).normal(size=(50, 5))


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((ROWS[:7], ROWS[:7, :2]), {"k": 5}, "under half"),
        ((ROWS, ROWS[:49, :2]), {}, "50 rows, but the layout has 49"),
        ((ROWS, with_value(ROWS[:, :2], np.nan)), {}, "layout has NaN at row 4, column 1"),
        ((with_value(ROWS, np.inf), ROWS[:, :2]), {}, "data has an infinity at row 4"),
        ((sparse.csr_array(with_value(ROWS, np.nan)), ROWS[:, :2]), {}, "NaN at row 4, column 1"),
        ((ROWS, ROWS), {}, "2 or 3 columns"),
        ((ROWS, ROWS[:, :2], [1, 2]), {}, "shape of labels"),
        (
            (ROWS * (np.arange(50) != 3)[:, None], ROWS[:, :2]),
            {"distance": "cosine"},
            "Row 3 .* zeros",
        ),
        ((ROWS, ROWS[:, :2]), {"metrics": ["trustworthyness"]}, "Did you mean 'trustworthiness'"),
        ((ROWS, ROWS[:, :2]), {"queries": 2}, "at least 30"),
        ((ROWS, ROWS[:, :2]), {"k": 0}, "whole number"),
        ((ROWS, ROWS[:, :2]), {"device": "cuda:99"}, "no such GPU"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, options, message):
    with pytest.raises(InputError, match=message):
        score(*arguments, **options)
