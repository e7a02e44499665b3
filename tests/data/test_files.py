import numpy as np
import pytest
from scipy import sparse

from projbench import InputError
from projbench.data.catalogue import load_dataset
from projbench.data.split import Split

ROWS = np.random.default_rng(0).integers(0, 50, (40, 3)).astype(np.float32)
NAMES = np.array(["cat", "dog"] * 20)


def load(path, **options):
    return load_dataset(str(path), "own", **options)


def all_rows(data):
    return Split(0, 0).rows(data, data.size).collect()[0]


@pytest.mark.parametrize(
    "saved",
    [
        ROWS,
        ROWS.astype(">f8"),
        ROWS.astype(np.float16),
        ROWS.astype(np.uint8),
        np.asfortranarray(ROWS),
    ],
)
def test_any_number_type_or_order_gives_the_same_rows(tmp_path, saved):
    np.save(tmp_path / "rows.npy", saved)
    found = all_rows(load(tmp_path / "rows.npy"))
    assert found.dtype == np.float32
    np.testing.assert_array_equal(found, ROWS[np.random.default_rng(0).permutation(40)])


def test_a_sparse_file_stays_sparse(tmp_path):
    sparse.save_npz(tmp_path / "rows.npz", sparse.coo_matrix(ROWS))
    data = load(tmp_path / "rows.npz")
    assert sparse.issparse(data.rows)
    np.testing.assert_array_equal(np.sort(all_rows(data), axis=0), np.sort(ROWS, axis=0))


def test_rows_far_from_the_origin_keep_float64(tmp_path):
    np.save(tmp_path / "rows.npy", ROWS.astype(np.float64) + 1e12)
    np.testing.assert_array_equal(
        np.sort(all_rows(load(tmp_path / "rows.npy")) - 1e12, 0), np.sort(ROWS, 0)
    )


def test_labels_come_from_an_array_or_a_file_and_the_note_says_which(tmp_path):
    np.savez(tmp_path / "all.npz", vectors=ROWS, animal=NAMES, ids=np.arange(40))
    np.save(tmp_path / "names.npy", NAMES)
    inside = load(tmp_path / "all.npz", label="animal")
    assert inside.labels.tolist() == [0, 1] * 20
    assert inside.note == "labels from animal; rows from vectors; left out ids"
    assert (
        load(tmp_path / "all.npz", label=str(tmp_path / "names.npy")).fingerprint
        == inside.fingerprint
    )
    assert load(tmp_path / "all.npz").labels is None


def test_a_file_is_rescaled_only_when_asked(tmp_path):
    np.save(tmp_path / "rows.npy", ROWS)
    assert load(tmp_path / "rows.npy").rows.max() == ROWS.max()
    assert load(tmp_path / "rows.npy", rescale=True).rows.max(axis=0).tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("arrays", "options", "message"),
    [
        ({"X": np.ones((40, 3))}, {}, "All rows .* are equal"),
        (
            {"X": np.outer(np.arange(1, 41), [1, 2])},
            {"distance": "cosine"},
            "All rows .* are equal",
        ),
        ({"X": np.where(np.eye(40, 3, -7), np.nan, ROWS)}, {}, "NaN at row 7, column 0"),
        ({"X": ROWS[:2]}, {}, "at least 4"),
        ({"X": ROWS.reshape(40, 3, 1)}, {}, r"shape is \(40, 3, 1\)"),
        ({"X": ROWS.astype(str)}, {}, "real numbers"),
        ({"X": ROWS.astype(object)}, {}, "not a plain array"),
        ({"a": ROWS, "b": ROWS}, {}, "one named X"),
        ({"X": ROWS, "y": NAMES[:5]}, {}, "40 rows, but the shape of the labels"),
        ({"X": ROWS, "animal": NAMES}, {"label": "animals"}, "Did you mean 'animal'"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, arrays, options, message):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "bad.npz", **options)


@pytest.mark.parametrize("keep", [0, 20, 200])
def test_a_cut_file_is_refused(tmp_path, keep):
    np.save(path := tmp_path / "rows.npy", ROWS)
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(InputError, match="Cannot read"):
        load(path)
