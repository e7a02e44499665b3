"""Files, frames and paths give one answer, and labels are read as their author meant them."""

import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import NearestNeighbors

from projbench import NNP, TSNE, InputError, embed, load_results, score, score_layouts, score_rows
from projbench.suite.sources import open_source
from tests.helpers import spy

RNG = np.random.default_rng(0)
CLASSES = np.arange(120) % 3
ROWS = RNG.normal(size=(120, 4)) + CLASSES[:, None]
LAYOUT = ROWS[:, :2] + RNG.normal(0, 0.2, (120, 2))
NAMES = np.array(["B cell", "T cell", "cellule épithéliale"], object)[CLASSES]
FRAME = pd.DataFrame(ROWS, columns=list("abcd"))
POINTS = pd.DataFrame(LAYOUT, columns=["x", "y"])


@pytest.fixture(scope="module")
def expected():
    return score(ROWS, LAYOUT, CLASSES)


def test_a_frame_gives_what_its_file_gives(expected, tmp_path):
    frame = FRAME.assign(sample_id=RNG.permutation(120) * 1000, label=NAMES)
    frame.to_parquet(tmp_path / "rows.parquet")
    frame.to_csv(tmp_path / "rows.csv")
    np.save(tmp_path / "layout.npy", LAYOUT)
    for data in frame, pa.table(frame), tmp_path / "rows.parquet", str(tmp_path / "rows.csv"):
        assert score(data, tmp_path / "layout.npy") == expected
    assert score_layouts(frame, {"a": POINTS})["a"] == expected
    assert score(frame.rename(columns={"label": "kind"}), POINTS, "kind") == expected
    assert score(FRAME.astype(pd.SparseDtype(float, 0)), LAYOUT, CLASSES) == expected


def test_a_doubtful_column_of_a_frame_is_settled_as_the_error_says(expected):
    frame = pd.DataFrame(ROWS).add_prefix("f").assign(digit=CLASSES)
    with pytest.raises(InputError, match=r"\{'dataset': ..., 'drop': 'digit'\}"):
        score(frame, LAYOUT)
    assert score({"dataset": frame, "drop": "digit"}, LAYOUT, CLASSES) == expected


INDEXES = {
    "text": pd.Index([f"cell {n}" for n in range(120)]),
    "numbers": pd.Index(7 * np.arange(120) + 3, name="barcode"),
    "dates": pd.date_range("2020", periods=120),
    "two levels": pd.MultiIndex.from_product([list("abc"), range(40)]),
}


@given(st.sampled_from(list(INDEXES)), st.integers(0, 99))
def test_rows_are_matched_by_their_index(expected, kind, seed):
    data, layout, labels = (
        part.set_axis(INDEXES[kind]) for part in (FRAME, POINTS, pd.Series(NAMES))
    )
    layout, labels = (
        layout.sample(frac=1, random_state=seed),
        labels.sample(frac=1, random_state=seed + 1),
    )
    assert score(data, layout, labels) == expected
    assert score(data, layout, labels, predicted=labels[::-1])["label_accuracy"].value == 1
    assert score(data, layout, reconstruction=data.iloc[::-1, ::-1])["inverse_mse"].value == 0


def test_bare_rows_follow_the_layout_and_the_labels_are_matched_to_that(expected):
    layout, labels = (part.set_axis(INDEXES["text"]) for part in (POINTS, pd.Series(NAMES)))
    assert score(ROWS, layout, labels[::-1]) == expected


def test_a_label_file_and_the_ids_beside_an_array_are_matched_too(expected, tmp_path):
    ids = INDEXES["text"].rename("id")
    pd.Series(NAMES, ids, name="label")[::-1].to_csv(tmp_path / "labels.csv")
    assert score(ROWS, POINTS.set_axis(ids), tmp_path / "labels.csv") == expected
    frame = FRAME.assign(id=ids)
    layout = embed(frame, "pca", out=tmp_path / "map.npy")
    assert score(frame[::-1], tmp_path / "map.npy") == score(ROWS[::-1], layout[::-1])


def test_a_layout_frame_loses_no_coordinate():
    solid = pd.DataFrame(ROWS[:, :3], columns=["x", "y", "Z"])
    assert score(ROWS, solid) == score(ROWS, ROWS[:, :3])
    with pytest.raises(InputError, match=r"may be a third dimension.*'use': \['x', 'y'\]"):
        score(ROWS, solid.rename(columns={"Z": "depth"}))
    assert score(ROWS, POINTS.assign(group=CLASSES)) == score(ROWS, LAYOUT)
    for frame in POINTS.assign(x=range(120)), pd.DataFrame({"u": LAYOUT[:, 0], "y": CLASSES}):
        assert score(ROWS, frame) == score(ROWS, frame.to_numpy())


def test_frames_joined_side_by_side_or_with_a_mixed_index_are_read(expected):
    joined = pd.concat([pd.DataFrame(ROWS[:, :2]), pd.DataFrame(ROWS[:, 2:])], axis=1)
    assert score(joined.set_axis(["first", *range(119)]), LAYOUT, CLASSES) == expected


def test_labels_that_embed_does_not_use_do_not_stop_it():
    assert len(embed(FRAME.assign(label=["a", "A"] * 60), "pca")) == 120


@pytest.mark.parametrize("saved", [False, True])
def test_plain_row_numbers_in_another_order_are_refused(saved, tmp_path):
    for data, layout in (FRAME, POINTS.sample(frac=1, random_state=0)), (FRAME[::-1], POINTS):
        if saved:
            data.to_parquet(data := tmp_path / "data.parquet")
            layout.to_parquet(layout := tmp_path / "layout.parquet")
        with pytest.raises(InputError, match="row numbers in another order"):
            score(data, layout)
    with pytest.raises(InputError, match="row numbers in another order"):
        score(FRAME, POINTS, pd.Series(NAMES)[::-1])


def test_a_fresh_index_beside_a_filtered_frame_means_the_same_order(expected):
    assert score(FRAME.set_axis(INDEXES["numbers"]), POINTS, pd.Series(NAMES)) == expected


def brute_force_hit(layout, labels, k=7):
    return (
        labels[NearestNeighbors(n_neighbors=k).fit(layout).kneighbors()[1]] == labels[:, None]
    ).mean()


@pytest.mark.parametrize(
    "form", ["list", "series", "category", "numbers", "text", "csv", "r", "parquet", "file"]
)
def test_unlabelled_rows_are_left_out_of_label_metrics_and_counted(
    form, expected, tmp_path, device
):
    known = np.arange(120) % 5 > 0
    partial = pd.Series(NAMES).where(known)
    data, labels = (
        ROWS,
        {
            "list": partial.tolist(),
            "series": partial,
            "category": partial.astype("category"),
            "numbers": np.where(known, CLASSES, np.nan),
            "text": np.array(partial.tolist()),
        }.get(form),
    )
    if form in ("csv", "r"):
        FRAME.assign(label=partial).to_csv(data := tmp_path / "a.csv", na_rep="NA" * (form == "r"))
    if form == "parquet":
        FRAME.assign(label=np.where(known, CLASSES, np.nan)).to_parquet(
            data := tmp_path / "a.parquet"
        )
    if form == "file":
        partial.to_csv(labels := tmp_path / "labels.csv")
    found = score(data, LAYOUT, labels, device=device)
    assert found["neighborhood_hit"].value == pytest.approx(
        brute_force_hit(LAYOUT[known], CLASSES[known])
    )
    assert found["neighborhood_hit"].to_json()["unlabelled"] == 24
    assert found["continuity"] == expected["continuity"]
    each = score_rows(data, LAYOUT, labels, device=device)["neighborhood_hit"]
    np.testing.assert_array_equal(np.isnan(each), ~known)


def test_a_few_labels_among_many_rows_are_all_used():
    rows = RNG.normal(size=(5000, 2))
    labels = np.where(np.arange(5000) < 60, rows[:, 0] > 0, np.nan)
    hit = score(rows, rows, labels, queries=100)["neighborhood_hit"]
    assert hit.low == hit.high == pytest.approx(brute_force_hit(rows[:60], labels[:60]))
    labels[5:] = np.nan
    assert (
        score(rows, rows, labels, queries=100)["neighborhood_hit"].reason
        == "too few rows have a label"
    )


@pytest.mark.slow
def test_a_run_counts_unlabelled_rows_and_trains_no_method_on_them(bench, tmp_path):
    labels = pd.Series(NAMES).where(np.arange(120) % 5 > 0)
    bench(spy("First"), "ssnp[labels=given]", datasets=[(ROWS, labels)], sizes=[120], report=True)
    first, supervised = load_results(tmp_path / "run").itertuples()
    assert first.neighborhood_hit == pytest.approx(
        score(ROWS, ROWS[:, :2], labels)["neighborhood_hit"].value
    )
    assert "leaves out 24 rows with no label" in first.message
    assert (supervised.status, "some rows have no label" in supervised.message) == ("skipped", True)


@pytest.mark.parametrize(
    "labels",
    [ROWS[:, 0], ROWS[:, 0].round(1), (20 * ROWS[:, 0]).astype(int), ROWS[:, 0].astype(str)],
)
def test_measurements_are_no_labels(labels):
    with pytest.raises(InputError, match="look like measurements"):
        score(ROWS, LAYOUT, labels)


def test_a_measurement_that_is_only_named_like_a_label_is_left_out():
    from sklearn.datasets import load_diabetes

    table = open_source(load_diabetes(as_frame=True).frame)
    assert (table.rows.shape[1], table.labels, table.left_out) == (10, None, ("target",))


def test_masked_cells_are_never_used():
    def masked(array):
        return np.ma.masked_where(np.cumsum(np.ones_like(array)).reshape(array.shape) == 9, array)

    for call in [
        lambda: score(masked(ROWS), LAYOUT),
        lambda: score(ROWS, masked(LAYOUT)),
        lambda: score(ROWS, LAYOUT, masked(CLASSES)),
        lambda: TSNE().fit(masked(ROWS)),
        lambda: NNP().fit(masked(ROWS)),
    ]:
        with pytest.raises(InputError, match="masked cell at row"):
            call()


def test_unicode_forms_are_one_class_and_near_twins_are_named(expected):
    mixed = [
        unicodedata.normalize("NFD" if row % 2 else "NFC", name) for row, name in enumerate(NAMES)
    ]
    assert score(ROWS, LAYOUT, mixed) == expected
    for twin in "t cell", "T cell.":
        labels = np.where(CLASSES == 0, twin, NAMES)
        with pytest.raises(InputError, match=f"'T cell' and '{twin}'"):
            score(ROWS, LAYOUT, labels)
        assert score({"dataset": ROWS, "classes": "as_given"}, LAYOUT, labels) == expected


def test_na_is_a_class_among_two_letter_codes(expected):
    assert score(ROWS, LAYOUT, np.array(["EU", "NA", "SA"])[CLASSES]) == expected


def test_a_path_inside_a_suite_entry_is_a_string(bench, tmp_path):
    np.save(tmp_path / "rows.npy", ROWS)
    np.save(tmp_path / "labels.npy", CLASSES)
    entry = {"dataset": Path(tmp_path, "rows.npy"), "label": Path(tmp_path, "labels.npy")}
    assert bench(spy("First"), datasets=[entry])["neighborhood_hit"][0] > 0.5
