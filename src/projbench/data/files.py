"""Users' own data: a file, a folder or glob of shards, or something already in memory."""

import glob
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from projbench.data.arrays import as_matrix, is_sparse
from projbench.data.formats.roles import is_index
from projbench.data.formats.table import (
    NoRowsError,
    ReadOptions,
    Table,
    hints_for_python,
    listed,
    option_hint,
)
from projbench.data.labels import (
    AS_GIVEN,
    check_labels,
    is_missing,
    normalised,
    not_classes,
    refuse_near_twins,
)
from projbench.data.limits import check_shape
from projbench.data.matching import matching_order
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


def read_table(source: str | Path, options: ReadOptions, labels: Any = None) -> Table:
    """``options.label`` is a column or array of the data, or a file of its own."""
    label_file = _label_file(options.label)
    paths = [p for p in find_files(source) if not (label_file and p.samefile(label_file))]
    if not paths:
        raise InputError(f"There is no file {source}, or none in it that projbench reads.")
    if len(kinds := sorted({str(suffix_of(path)) for path in paths})) > 1:
        raise InputError(
            f"{source} has files of several kinds ({listed(kinds)}). Choose the shards with a "
            f"pattern, such as '{Path(source) / '*'}{kinds[0]}'."
        )
    table = _complete(partial(_read_shards, paths), options, labels, source)
    return table._replace(sources=(source, *paths, *table.sources))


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
    if isinstance(given, tuple) and len(given) == 2 and hasattr(given[0], "shape"):
        given, own_labels = given
        labels = own_labels if labels is None else labels

    def read(chosen: ReadOptions) -> Table:
        if hasattr(given, "columns") and (hasattr(given, "iloc") or hasattr(given, "schema")):
            from projbench.data.formats.arrow_tables import from_frame

            return from_frame(given, chosen, name)
        if chosen.label:
            raise InputError(f"{name} has no named columns, so give its labels as an array.")
        mapped = [given.filename] if isinstance(given, np.memmap) and given.filename else []
        return Table(as_matrix(given, name), sources=tuple(mapped))

    try:
        return _complete(read, options, labels, name)
    except InputError as error:
        raise InputError(hints_for_python(str(error))) from None


def read_layout(
    given: Any, options: ReadOptions, data_id: str | None, name: str
) -> tuple[Table, np.ndarray | None]:
    """A layout, and its points' row numbers if it is one that a run stored; grown rows are cut."""
    on_disk = isinstance(given, str | Path)
    if on_disk and (path := Path(given).expanduser()).is_file() and suffix_of(path) == ".npz":
        arrays = _reader(path).read_arrays(path)
        if {"layout", "rows"} <= arrays.keys():
            real = arrays["rows"] >= 0
            return Table(arrays["layout"][real], sources=(path,)), arrays["rows"][real]

    def read(**changes: Any) -> Table:
        chosen = options.model_copy(update=changes | {"classes": "as_given"})  # they go unused
        return read_table(given, chosen) if on_disk else table_of(given, None, chosen, name)

    table = None
    if data_id and not options.id:
        with suppress(InputError):  # it need not have the data's ID column
            table = read(id=data_id)
    table = table or read()
    columns, taken = table.columns, table.label_name or table.id_name
    if len(columns) == 1 and taken and not options.use:  # a coordinate that looked like a label
        with suppress(InputError):
            table = read(use=(*columns, taken))
    elif {"x", "y"} < set(columns) and not {"z", "Z"} & set(columns) and not options.use:
        (extra, *others) = (name for name in columns if name not in ("x", "y"))
        if not others and (table.rows[:1000][:, columns.index(extra)] % 1).any():
            hint = option_hint("use=[x,y]", f"use=[x,y,{extra}]")
            where = given if on_disk else name
            doubt = f"Column {extra!r} of {where} may be a third dimension: {hint}."
            raise InputError(doubt if on_disk else hints_for_python(doubt))
        table = read(id=table.id_name, use=("x", "y"))
    if on_disk and suffix_of(path) == ".npy" and (beside := path.with_suffix(".ids.npy")).is_file():
        ids = _reader(beside).read_arrays(beside)["X"]  # as embed leaves them
        table = table._replace(ids=ids, id_name=data_id, sources=(*table.sources, beside))
    return table, None


def label_table(labels: Any) -> Table:
    """Labels in memory, with their index if pandas holds them."""
    if not hasattr(labels, "iloc"):
        return Table(None, labels)
    from projbench.data.formats.arrow_tables import index_values

    return Table(None, labels.to_numpy(), pandas_index=index_values(labels.index))


def column_order(wanted: tuple[str, ...], given: tuple[str, ...]) -> list[int] | None:
    """Where each wanted feature stands among those given; None if that is not clear."""
    places = {name: place for place, name in enumerate(given)}
    if len(places) < len(given) or sorted(wanted) != sorted(given):
        return None
    return [places[name] for name in wanted]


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
            "feature columns": table.columns,
            "label": table.label_name,
            "ID": table.id_name,
            "sparseness": is_sparse(table.rows),
        }

    first = tables[0]
    tables = [_in_column_order(table, first.columns) for table in tables]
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
    return first._replace(
        rows=rows, labels=labels, ids=ids, remarks=remarks, slow_files=slow, pandas_index=None
    )


def _in_column_order(table: Table, columns: tuple[str, ...]) -> Table:
    if table.columns == columns or (order := column_order(columns, table.columns)) is None:
        return table
    if not isinstance(table.rows, Shards):
        return table._replace(rows=table.rows[:, order], feature_names=columns)

    def read(part: Part) -> np.ndarray:
        return part.read()[:, order]

    parts = [part._replace(read=partial(read, part)) for part in table.rows.parts]
    return table._replace(rows=Shards(parts, len(order), table.rows.dtype), feature_names=columns)


def _label_file(label: str | None) -> Path | None:
    if label is None or not suffix_of(path := Path(label).expanduser()):
        return None
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    return path


def _complete(
    read: Callable[[ReadOptions], Table], options: ReadOptions, labels: Any, source: object
) -> Table:
    """Every table ends here, from a file or from memory, and is joined by its labels."""
    if path := _label_file(options.label):
        inside = options.model_copy(update={"label": None})
        table = _with_label_file(lambda chosen: _checked(read(chosen), source), inside, path)
    else:
        table = _checked(read(options), source)
    if labels is not None:
        table = _relabelled(table, label_table(labels), "an array", "labels")
    if table.labels is None:
        return table
    values, name = table.labels, f"the labels in {table.label_name}"
    if not options.classes:
        values = normalised(values)
        if why := not_classes(values):
            if options.label or labels is not None:
                raise InputError(
                    f"The labels in {table.label_name} look like measurements or IDs: {why}. "
                    f"Group them into classes, or leave them out. {AS_GIVEN}"
                )
            left_out = (*table.left_out, str(table.label_name))  # it was only named like a label
            return table._replace(labels=None, label_name=None, left_out=left_out)
        refuse_near_twins(values, name)
    unlabelled = int(is_missing(values).sum())
    remarks = (*table.remarks, *[f"{unlabelled:,} rows have no label"] * bool(unlabelled))
    return table._replace(labels=None if unlabelled == len(values) else values, remarks=remarks)


def _with_label_file(
    read: Callable[[ReadOptions], Table], options: ReadOptions, path: Path
) -> Table:
    from projbench.data.label_files import read_labels

    table = read(options)
    found = read_labels(path, _READERS[str(suffix_of(path))], table.rows.shape[0])
    if (
        found.id_name
        and not is_index(found.id_name)
        and found.id_name in (*table.columns, *table.left_out)
        and not options.id
    ):
        table = read(options.model_copy(update={"id": found.id_name}))
    by_position = found.ids is not None and table.ids is None
    origin = f"{path}{', in its order' * by_position}"
    table = _relabelled(table, found, origin, f"the labels in {path}")
    return table._replace(sources=(*table.sources, path))


def _relabelled(table: Table, found: Table, origin: str, name: str) -> Table:
    labels = check_labels(found.labels, table.rows.shape[0], name)
    labels = labels[matching_order(table, found, name)]
    left_out = (*table.left_out, *filter(None, [table.label_name]))
    return table._replace(labels=labels, label_name=origin, left_out=left_out, label_table=found)
