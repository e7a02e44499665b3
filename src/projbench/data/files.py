"""Users' own data: a file, a folder or glob of shards, or something already in memory."""

import glob
import re
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from projbench.data.arrays import as_matrix, check_labels, is_sparse
from projbench.data.formats.roles import is_index
from projbench.data.formats.table import NoRowsError, ReadOptions, Table, listed
from projbench.data.limits import check_shape
from projbench.data.shards import Part, Shards
from projbench.errors import InputError

_READERS = {
    ".npy": "numpy_files",
    ".npz": "numpy_files",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".h5ad": "h5ad",
} | {kind + gz: "delimited" for kind in (".csv", ".tsv", ".txt") for gz in ("", ".gz")}


def find_files(source: str | Path) -> list[Path]:
    """In natural order, so that part-2 comes before part-10. Empty if there are none."""
    path = Path(source).expanduser()
    if path.is_file():
        return [path]
    if path.is_dir():
        # Spark and the like leave _SUCCESS and hidden files beside the shards.
        inside = [p.relative_to(path) for p in path.rglob("*") if suffix_of(p)]
        found = [path / p for p in inside if not any(part[0] in "._" for part in p.parts)]
    else:
        found = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207

    def natural(file: Path) -> list[Any]:
        return [int(s) if s.isdecimal() else s for s in re.split(r"(\d+)", str(file))]

    return sorted(filter(Path.is_file, found), key=natural)


def suffix_of(path: Path) -> str | None:
    return next((suffix for suffix in _READERS if path.name.lower().endswith(suffix)), None)


def read_table(source: str | Path, options: ReadOptions) -> Table:
    """``options.label`` is a column or array of the data, or a file of its own."""
    label_file = _label_file(options.label)
    if label_file:
        options = options.model_copy(update={"label": None})
    paths = [p for p in find_files(source) if not (label_file and p.samefile(label_file))]
    if not paths:
        raise InputError(f"There is no file {source}, or none in it that projbench reads.")
    if len(kinds := sorted({str(suffix_of(path)) for path in paths})) > 1:
        raise InputError(
            f"{source} has files of several kinds ({listed(kinds)}). Choose the shards with a "
            f"pattern, such as '{Path(source) / '*'}{kinds[0]}'."
        )

    def read(chosen: ReadOptions) -> Table:
        return _read_shards(paths, chosen)

    return _checked(_labelled(read, options, label_file), source)


def _read_shards(paths: list[Path], options: ReadOptions) -> Table:
    tables, empty = {}, []
    for path in paths:
        try:
            if (table := _reader(path).read(path, options)).rows.shape[:1] == (0,):
                raise NoRowsError(path, well_formed=True)
            tables[path] = _checked(table, path)
        except NoRowsError as error:
            empty.append(error)
    for fault in empty:  # a download that failed may look like an empty shard
        if not (tables and fault.well_formed):
            raise fault
    table = _stacked([*tables.values()], [*tables]) if len(tables) > 1 else [*tables.values()][-1]
    return table._replace(remarks=table.remarks + (f"{len(empty)} empty files",) * bool(empty))


def table_of(given: Any, labels: Any, options: ReadOptions, name: str) -> Table:
    """From an array, tensor, sparse matrix or data frame, or a pair of that and its labels."""
    if isinstance(given, tuple):
        given, own_labels = given
        labels = own_labels if labels is None else labels
    label_file = _label_file(options.label)
    if hasattr(given, "columns") and hasattr(given, "rename"):
        from projbench.data.formats.arrow_tables import from_frame

        inside = options.model_copy(update={"label": None}) if label_file else options
        table = _labelled(lambda chosen: from_frame(given, chosen, name), inside, label_file)
    elif options.label and not label_file:
        raise InputError(f"{name} has no named columns, so give its labels as an array.")
    else:
        table = _labelled(lambda _: Table(as_matrix(given, name)), options, label_file)
    if labels is not None:
        table = _relabelled(table, labels, "an array")
    return _checked(table, name)


def read_layout(
    source: str | Path, options: ReadOptions, data_id: str | None
) -> tuple[Table, np.ndarray | None]:
    """A layout, and its points' row numbers if it is one that a run stored; grown rows are cut."""
    path = Path(source).expanduser()
    if path.is_file() and suffix_of(path) == ".npz":
        arrays = _reader(path).read_arrays(path)
        if {"layout", "rows"} <= arrays.keys():
            real = arrays["rows"] >= 0
            return Table(arrays["layout"][real]), arrays["rows"][real]
    table = None
    if data_id and not options.id:
        with suppress(InputError):  # it need not have the data's ID column
            table = read_table(source, options.model_copy(update={"id": data_id}))
    table = table or read_table(source, options)
    columns = set(getattr(table.rows, "columns", ()))
    if {"x", "y"} < columns and "z" not in columns and not options.use:  # no third dimension
        table = read_table(
            source, options.model_copy(update={"id": table.id_name, "use": ("x", "y")})
        )
    return table, None


def order_by_id(data: Table, other: Table, source: object) -> np.ndarray | slice:
    """Where each of the data's rows stands in ``other``: by ID if both have IDs, else in order."""
    if data.ids is None or other.ids is None or len(data.ids) != len(other.ids):
        return slice(None)
    # Less the apostrophe that keeps a spreadsheet from running an ID as a formula.
    ours, theirs = (
        np.char.lstrip(table.ids.astype(str), "'")
        for table in (data, other)
        if table.ids is not None
    )
    if (ours == theirs).all():
        return slice(None)
    order = theirs.argsort()
    places = order[np.searchsorted(theirs, ours, sorter=order).clip(max=len(order) - 1)]
    same = (theirs[places] == ours).all() and np.bincount(places).max() == 1
    counting = _only_counts(data.id_name, ours) or _only_counts(other.id_name, theirs)
    if same != counting:
        return places if same else slice(None)
    cause = "has the data's row numbers in another order" if same else "has other IDs than the data"
    raise InputError(
        f"{source} {cause}, so it is unclear which rows belong together. Give both the same named "
        "ID column, or save it without IDs, in the data's order."
    )


def _only_counts(name: str | None, ids: np.ndarray) -> bool:
    """pandas and R number rows afresh, so such numbers need not name the same rows elsewhere."""
    if not is_index(name or "") or ids[0] not in ("0", "1"):
        return False
    return bool((ids == (np.arange(len(ids)) + int(ids[0])).astype(str)).all())


def _reader(path: Path) -> Any:
    if not (suffix := suffix_of(path)):
        raise InputError(
            f"Cannot read {path}: save it as .npy, .npz, .csv, .tsv, .parquet or .h5ad."
        )
    return import_module(f"projbench.data.formats.{_READERS[suffix]}")


def _checked(table: Table, source: object) -> Table:
    rows = as_matrix(table.rows, str(source))
    check_shape(*rows.shape, name=source)  # type: ignore[misc]
    if table.ids is not None and table.ids.shape != rows.shape[:1]:
        raise InputError(f"{source} has {rows.shape[0]} rows, but {len(table.ids)} IDs.")
    if table.labels is None:
        return table
    labels = check_labels(table.labels, rows.shape[0], f"the labels in {table.label_name}")
    return table._replace(labels=labels)


def _stacked(tables: list[Table], paths: list[Path]) -> Table:
    def outline(table: Table) -> dict[str, Any]:
        return {
            "number of features": table.rows.shape[1],
            "feature columns": getattr(table.rows, "columns", ()),
            "label": table.label_name,
            "ID": table.id_name,
            "sparseness": is_sparse(table.rows),
        }

    first = tables[0]
    for table, path in zip(tables, paths, strict=True):
        for what in (
            what for what, value in outline(table).items() if value != outline(first)[what]
        ):
            raise InputError(f"{path} and {paths[0]} cannot be one data set: their {what} differs.")
    if is_sparse(first.rows):
        from scipy import sparse

        rows = sparse.vstack([table.rows for table in tables], format="csr")
    else:
        parts = [
            part
            for table, path in zip(tables, paths, strict=True)
            for part in getattr(table.rows, "parts", None)
            or [Part(len(table.rows), table.rows.view, str(path))]
        ]
        dtype = np.result_type(*{table.rows.dtype for table in tables})
        rows = Shards(parts, first.rows.shape[1], dtype, getattr(first.rows, "columns", ()))
    labels, ids = (
        None
        if getattr(first, field) is None
        else np.concatenate([getattr(t, field) for t in tables])
        for field in ("labels", "ids")
    )
    if ids is not None and len({t.ids.dtype for t in tables if t.ids is not None}) > 1:
        ids = ids.astype(str)
    remarks = (f"{len(tables):,} files", *first.remarks)
    slow = tuple(path for table in tables for path in table.slow_files)
    return first._replace(rows=rows, labels=labels, ids=ids, remarks=remarks, slow_files=slow)


def _label_file(label: str | None) -> Path | None:
    if label is None or not suffix_of(path := Path(label).expanduser()):
        return None
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    return path


def _labelled(
    read: Callable[[ReadOptions], Table], options: ReadOptions, path: Path | None
) -> Table:
    table = read(options)
    if path is None:
        return table
    from projbench.data.label_files import read_labels

    found = read_labels(path, _READERS[str(suffix_of(path))], table.rows.shape[0])
    columns = (*getattr(table.rows, "columns", ()), *table.left_out)
    if (
        found.id_name
        and not is_index(found.id_name)
        and found.id_name in columns
        and not options.id
    ):
        table = read(options.model_copy(update={"id": found.id_name}))
    labels = np.asarray(found.labels)[order_by_id(table, found, path)]
    by_position = found.ids is not None and table.ids is None
    return _relabelled(table, labels, f"{path}{', in its order' * by_position}")


def _relabelled(table: Table, labels: Any, origin: str) -> Table:
    left_out = (*table.left_out, *filter(None, [table.label_name]))
    return table._replace(labels=labels, label_name=origin, left_out=left_out)
