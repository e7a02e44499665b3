"""Tables as people really save them."""

import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from projbench import InputError
from projbench.data.arrays import check_matrix, dense
from projbench.data.catalogue import load_dataset
from projbench.suite.sources import open_source

ROWS = np.random.default_rng(0).normal(0, 50, (40, 3)).round(4)
KINDS = ["cat", "dog, large", "none", "émeu"] * 10
FRAME = pd.DataFrame(ROWS, columns=["length", "width", "mass"])
CLEAN = FRAME.to_csv(index=False)


def read(path, content=None, options="", label=None):
    if content is not None:
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    table = open_source(f"{path}{options}", label)
    return table._replace(rows=dense(check_matrix(table.rows, "it").matrix))


@given(
    delimiter=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    header=st.booleans(),
    index=st.booleans(),
    text=st.booleans(),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    mark=st.sampled_from(["", "\ufeff"]),
    title=st.sampled_from(
        ["", "Sizes, by site\n\n", "# saved in 2024\n", "Export{0}{0}\n{0}{0}\n"]
    ),
    blank=st.sampled_from(["", "\n", "  \n"]),
    packed=st.booleans(),
)
def test_any_dialect_gives_the_same_numbers(
    tmp_path, delimiter, decimal, header, index, text, ending, mark, title, blank, packed
):
    frame = FRAME.assign(kind=KINDS) if text else FRAME
    lines = frame.to_csv(sep=delimiter, decimal=decimal, header=header, index=index).splitlines(
        True
    )
    content = mark + title.format(delimiter) + "".join([*lines[:9], blank, *lines[9:], blank])
    content = content.replace("\n", ending).encode()
    path = tmp_path / ("rows.csv.gz" if packed else "rows.csv")
    np.testing.assert_array_equal(
        read(path, gzip.compress(content) if packed else content).rows, ROWS
    )


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (FRAME.to_csv(), "no labels; IDs from Unnamed: 0"),
        (FRAME.to_csv().removeprefix(","), "no labels; IDs from Unnamed: 0"),  # R's write.table
        (pd.DataFrame(ROWS).to_csv(), "no labels; IDs from Unnamed: 0"),
        (pd.DataFrame(ROWS).to_csv(index=False), "no labels"),
        (FRAME.set_index(pd.RangeIndex(1, 41, name="X")).to_csv(), "no labels; IDs from X"),
        (FRAME.assign(PatientID=7 * np.arange(40)).to_csv(index=False), "IDs from PatientID"),
        (FRAME.assign(true_label=[1, 2] * 20).to_csv(index=False), "labels from true_label"),
        (FRAME.assign(label=[1, "NA"] * 20).to_csv(), "20 rows have no label"),
        (FRAME.assign(Class=[1, 2] * 20).to_csv(index=False), "labels from Class"),
        (FRAME.assign(kind=KINDS, note="").to_csv(index=False), "left out kind, note"),
        (CLEAN.replace("\n", ",\n"), "left out Unnamed: 3"),
        (CLEAN + ",,\n,,\n", "2 rows of empty cells skipped"),
        (FRAME.assign(target=0.5).to_csv(index=False), "left out target"),
        ("sep=;\n" + CLEAN.replace(",", ";"), "a title down to line 1"),
        ("# " + CLEAN.replace(",", ", "), "no labels"),
    ],
)
def test_an_index_id_or_label_is_no_feature_and_the_note_says_so(tmp_path, content, note):
    table = read(tmp_path / "rows.csv", content)
    np.testing.assert_array_equal(table.rows, ROWS)
    assert note in table.note


def with_cell(value, row=7, size=40):
    frame = pd.concat([FRAME] * (size // 40), ignore_index=True).astype(object)
    frame.iloc[row, 1] = value
    return frame.to_csv(index=False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_cell(""), "an empty cell or NaN at data row 8, column 'width' of .*rows.csv"),
        (with_cell("NA", row=0), "NaN at data row 1, column 'width'"),
        (with_cell("-inf"), "an infinity at data row 8, column 'width'"),
        (with_cell("n.d."), "'n.d.' at data row 8, column 'width' of .*rows.csv"),
        (with_cell("n.d.", row=0), "'n.d.' at data row 1, column 'width'"),
        (with_cell("1,234.5", 3210, 4000), "'1,234.5' at data row 3211, column 'width'"),
        (CLEAN.replace("\n", "\n1.5,2.5\n", 1), "Line 2 .* does not fit"),
        (CLEAN + "1.5,2.5\n", "Data row 41 .* has 2 cells"),
        (with_cell("oops", row=0).partition("\n")[2], r"Line 1 .* \[header=true\]"),
        ("400,410,420\n" + CLEAN.partition("\n")[2], r"Line 1 .* \[header=true\]"),
        (
            "a\tb\n" + "1,234\t5,678\n2,345\t7,001\n" * 5,
            r"decimals or thousands.*\[decimal=comma\]",
        ),
        (FRAME.assign(d=[3, 7] * 20).to_csv(header=False, index=False), "--label 'column4'"),
        (pd.DataFrame(ROWS).add_prefix("f").assign(digit=1).to_csv(), r"\[keep=digit\]"),
        (CLEAN.replace("mass", "width"), "2 columns called 'width'"),
        (CLEAN.replace("mass", "größe").encode("cp1252"), r"\[encoding=cp1252\]"),
        (CLEAN.encode("utf-16"), r"\[encoding=utf-16\]"),
        ("", "holds no rows"),
        ("mood,pixels\n" + "2,86 28 3 4 5 6 7 8 9\n" * 9, "lists of numbers as text"),
        (FRAME.assign(v="[0.1, 0.2]").to_csv(), "lists of numbers as text"),
        (CLEAN + "NA,NA,NA\n1,2,3\n", "NaN at data row 41"),
        (CLEAN + ",,\n1,2,3\n", r"Data row 41 .* \[blank_rows=skip\]"),
        ("420,410,400\n" + CLEAN.partition("\n")[2], r"\[header=true\]"),
        (FRAME.assign(dose=["<0.1", "<0.1", "<0.1", 0.5] * 10).to_csv(), "'<0.1' at data row 1"),
        ("a,b\nx,y\nz,w\n", "no column of numbers"),
    ],
    ids=lambda value: value[:30] if len(value) < 90 else "",
)
def test_a_fault_or_a_doubt_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path / "rows.csv", content)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("400,410,420\n" + CLEAN.partition("\n")[2], "[header=true]"),
        ("1,2\n" + CLEAN, "[skip=1]"),
        (CLEAN.encode("utf-16"), "[encoding=utf-16]"),
        (FRAME.assign(d=[3, 7] * 20).to_csv(header=False, index=False), "[drop=column4]"),
        (FRAME.assign(age=1.5).to_csv(), "[use=[length,width,mass]]"),
        (FRAME.to_csv(sep=";", decimal=",", index=False), '[delimiter=";",decimal=comma]'),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_an_option_settles_it(tmp_path, content, options):
    np.testing.assert_array_equal(read(tmp_path / "rows.csv", content, options).rows, ROWS)


def test_labels_and_ids_stay_as_written(tmp_path):
    ids = [f"{number:04}" for number in range(40)]
    table = read(tmp_path / "a.csv", FRAME.assign(kind=KINDS, id=ids).to_csv(), label="kind")
    assert (table.labels.tolist(), table.ids.tolist()) == (KINDS, ids)


def test_a_label_file_may_have_a_header_and_is_matched_by_id(tmp_path):
    FRAME.to_csv(data := tmp_path / "rows.csv", index_label="id")
    labels = pd.Series(KINDS, name="kind")
    labels.to_csv(tmp_path / "plain.csv", header=False, index=False)
    labels.to_frame().assign(id=range(40))[::-1].to_csv(tmp_path / "reversed.csv", index=False)
    labels.to_frame().to_parquet(tmp_path / "kinds.parquet")
    (tmp_path / "lines.txt").write_text("\n".join(KINDS))
    for name in "plain.csv", "reversed.csv", "kinds.parquet", "lines.txt":
        assert read(data, label=tmp_path / name).labels.tolist() == KINDS
    labels.set_axis(range(5, 45)).to_csv(tmp_path / "others.csv", index_label="id")
    with pytest.raises(InputError, match="other IDs than the data"):
        read(data, label=tmp_path / "others.csv")
    named = labels.set_axis(pd.Index([f"s{n}" for n in range(40)], name="sample"))
    named[::-1].to_frame().to_parquet(tmp_path / "named.parquet")
    content = FRAME.assign(sample=named.index).to_csv(index=False)
    assert (
        read(tmp_path / "b.csv", content, label=tmp_path / "named.parquet").labels.tolist() == KINDS
    )
    labels.to_csv(tmp_path / "counted.csv")
    with pytest.raises(InputError, match="row numbers in another order"):
        read(tmp_path / "shuffled.csv", FRAME[::-1].to_csv(), label=tmp_path / "counted.csv")
    (tmp_path / "long.txt").write_text("\n".join(["cat", *KINDS]))
    with pytest.raises(InputError, match="40 rows"):
        read(data, label=tmp_path / "long.txt")


def test_a_table_too_large_for_memory_goes_through_the_disk(tmp_path, monkeypatch):
    monkeypatch.setattr("projbench.data.formats.delimited.free_memory", lambda: 0)
    np.testing.assert_array_equal(read(tmp_path / "rows.csv", CLEAN).rows, ROWS)


@pytest.mark.parametrize("kind", [pa.list_(pa.float16(), 3), pa.list_(pa.float32()), None])
def test_parquet_has_columns_or_one_column_of_lists(tmp_path, kind):
    rows = ROWS.astype(kind.value_type.to_pandas_dtype() if kind else float)
    if kind:
        lists = pa.FixedSizeListArray.from_arrays(rows.ravel(), 3).cast(kind)
        table = pa.table({"doc_id": np.arange(40) * 2, "score": ROWS[:, 0], "vector": lists})
    else:
        table = pa.Table.from_pandas(FRAME.set_index(pd.Index(np.arange(40) * 2.0, name="when")))
    pq.write_table(table, tmp_path / "rows.parquet", row_group_size=7)
    found = read(tmp_path / "rows.parquet")
    assert (found.rows.dtype, found.ids[-1]) == (rows.dtype, 78)
    np.testing.assert_array_equal(found.rows, rows)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"v": [[1.0, 2], [3, 4], [5], [6, 7, 8]]}, "list at data row 3, column 'v' .* 1 numbers"),
        ({"v": [[1.0, 2], [3, None]]}, r"NaN at data row 2, column 'v\[1\]'"),
        ({"a": [1, 2, None], "b": [4, 5, 6]}, "empty cell at data row 3, column 'a'"),
        ({"a": ["1.5", "2", "?"], "b": [4, 5, 6]}, r"'\?' among numbers at data row 3"),
        ({"a": [[1.0]], "b": [[2.0]]}, r"\[use=a\]"),
    ],
)
def test_a_faulty_parquet_file_is_refused(tmp_path, columns, message):
    pq.write_table(pa.table(columns), tmp_path / "rows.parquet")
    with pytest.raises(InputError, match=message):
        read(tmp_path / "rows.parquet")


@pytest.mark.parametrize("suffix", ["npy", "npz", "csv", "parquet"])
def test_shards_are_one_data_set_in_natural_order(tmp_path, suffix):
    for number, part in enumerate(np.array_split(ROWS, 12)):
        path, frame = tmp_path / f"part-{number}.{suffix}", pd.DataFrame(part, columns=list("abc"))
        {
            "npy": lambda: np.save(path, part),  # noqa: B023
            "npz": lambda: sparse.save_npz(path, sparse.csr_array(part)),  # noqa: B023
            "csv": lambda: frame.to_csv(path, index=False),  # noqa: B023
            "parquet": lambda: frame.to_parquet(path),  # noqa: B023
        }[suffix]()
    (tmp_path / "_SUCCESS").touch()
    if suffix == "parquet":
        frame[:0].to_parquet(tmp_path / "part-12.parquet")
    np.save(labels := tmp_path / "kinds.npy", KINDS)
    for source in tmp_path, tmp_path / f"part-*.{suffix}":
        found = read(source, label=labels)
        np.testing.assert_array_equal(found.rows, ROWS)
        assert "12 files" in found.note
    if suffix != "npz":
        np.save(tmp_path / "_whole.npy", ROWS)
        marks = {load_dataset(str(tmp_path / n), "").fingerprint for n in ("part-*", "_whole.npy")}
        assert len(marks) == 1


def test_shards_that_do_not_belong_together_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", ROWS)
    np.save(tmp_path / "b.npy", np.where(np.eye(40, 3, -5), np.nan, ROWS))
    with pytest.raises(InputError, match=r"row 5, column 0 .* of .*b\.npy"):
        read(tmp_path)
    np.save(tmp_path / "b.npy", ROWS[:, :2])
    with pytest.raises(InputError, match="number of features differs"):
        read(tmp_path)
    (tmp_path / "c.csv").write_text(CLEAN)
    with pytest.raises(InputError, match="several kinds"):
        read(tmp_path)
    (tmp_path / "d.csv").write_text("<Error>AccessDenied</Error>")
    with pytest.raises(InputError, match=r"d\.csv holds no rows"):
        read(tmp_path / "*.csv")


@pytest.mark.parametrize("store", [np.asarray, sparse.csc_matrix])
def test_anndata(tmp_path, store):
    anndata = pytest.importorskip("anndata")
    about = pd.DataFrame({"kind": pd.Categorical(KINDS)}, [f"cell{n}" for n in range(40)])
    cells = anndata.AnnData(store(ROWS), about, obsm={"X_pca": ROWS[:, :2]})
    cells.write_h5ad(path := tmp_path / "cells.h5ad")
    found = read(path, label="kind")
    np.testing.assert_array_equal(found.rows, ROWS)
    assert (found.labels.tolist(), found.ids[3]) == (KINDS, "cell3")
    assert read(path, options="[use=X_pca]").rows.shape == (40, 2)
    with pytest.raises(InputError, match="Did you mean 'kind'"):
        read(path, label="kinds")


@pytest.mark.parametrize("name", ["rows.parquet", "rows.h5ad", "rows.csv.gz", "rows.pkl"])
def test_a_file_that_is_not_what_it_says_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="Cannot read"):
        read(tmp_path / name, CLEAN)


@pytest.mark.parametrize(
    ("shape", "what"), [((10**8 + 1, 1), "rows"), ((4, 2**20 + 1), "features")]
)
def test_a_file_past_the_limits_is_refused_unread(tmp_path, shape, what):
    np.lib.format.open_memmap(tmp_path / "rows.npy", "w+", np.float16, shape)
    with pytest.raises(InputError, match=f"{what}, and the limit is"):
        open_source(tmp_path / "rows.npy")
