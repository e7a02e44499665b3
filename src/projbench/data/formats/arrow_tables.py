"""From Arrow's columns, which CSV, Parquet and data frames all become, to rows and labels."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from projbench.data.formats.roles import Column, Roles, assign_roles
from projbench.data.formats.table import NoRowsError, ReadOptions, Table, option_hint
from projbench.data.shards import Part, Shards, cell_place
from projbench.errors import InputError

SAMPLE_ROWS = 1000
_NUMBER = r"^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$"
_PART_VALUES = 2**20
_CACHED_VALUES = 2**18

# A number of rows, and how to get their feature columns.
type Piece = tuple[int, Callable[[], pa.Table]]


def from_frame(frame: Any, options: ReadOptions, source: str) -> Table:
    """pandas', or any other that Arrow can take."""
    try:
        if hasattr(frame, "iloc"):
            frame = frame.set_axis(_distinct_names(frame.columns), axis=1)
            if frame.index.nlevels == 1 and frame.index.inferred_type.startswith("mixed"):
                frame.index = frame.index.map(str)
            sparse = [name for name, kind in frame.dtypes.items() if hasattr(kind, "fill_value")]
            table = pa.Table.from_pandas(frame.assign(**{n: frame[n].to_numpy() for n in sparse}))
        else:
            table = pa.table(frame)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"Cannot read {source}: {'; '.join(map(str, error.args))}.") from error
    found = from_arrow(table, roles_of(table.slice(0, SAMPLE_ROWS), options, source), source)
    return found._replace(pandas_index=stored_index(table.schema, len(table), table.column))


def _distinct_names(columns: Any) -> list[str]:
    """Frames that were joined side by side repeat their columns' numbers; other names may not."""
    numbered = columns.has_duplicates and columns.dtype.kind == "i"
    return list(map(str, range(len(columns)) if numbered else columns))


def index_values(index: Any) -> np.ndarray:
    return _joined([index.get_level_values(level).to_numpy() for level in range(index.nlevels)])


def stored_index(
    schema: pa.Schema, size: int, column: Callable[[str], pa.ChunkedArray]
) -> np.ndarray | None:
    """The index of the pandas frame that this was, if it was one. A range has no column."""
    levels = [
        _values(column(level))
        if isinstance(level, str)
        else np.arange(level["start"], level["stop"], level["step"])
        for level in (schema.pandas_metadata or {}).get("index_columns", [])
        if not isinstance(level, str) or level in schema.names
    ]
    return _joined(levels) if levels and len(levels[0]) == size else None


def _joined(levels: list[np.ndarray]) -> np.ndarray:
    return reduce(lambda left, right: left.astype(str) + "\t" + right.astype(str), levels)


def from_arrow(table: pa.Table, roles: Roles, source: object) -> Table:
    features = table.select(roles.features)
    step = max(SAMPLE_ROWS, _PART_VALUES // len(roles.features))
    pieces = [
        (min(step, len(table) - start), partial(features.slice, start, step))
        for start in range(0, len(table), step)
    ]
    return assemble(pieces, features.slice(0, 1), roles, table.column, source)


def assemble(
    pieces: Sequence[Piece],
    first: pa.Table,
    roles: Roles,
    column: Callable[[str], pa.ChunkedArray],
    source: object,
) -> Table:
    """``first`` is the first row of the features; ``column`` reads any column whole."""
    if not len(first):
        raise NoRowsError(source)
    widths = [len(c[0].as_py() or []) if _is_list(c.type) else 1 for c in first.columns]
    dtype = np.result_type(*{_numpy_type(kind) for kind in first.schema.types})
    names = [
        f"{name}[{place}]" if _is_list(kind) else name
        for name, kind, width in zip(first.column_names, first.schema.types, widths, strict=True)
        for place in range(width)
    ]
    parts, start = [], 0
    for size, get in pieces:
        parts.append(Part(size, partial(_rows, get, widths, source, start), str(source), start))
        start += size
    labels = None if roles.label is None else _values(column(roles.label))
    ids = None if roles.id is None else _values(column(roles.id))
    remarks = [f"rows from {first.column_names[0]}"] if _is_list(first.schema.types[0]) else []
    rows = Shards(parts, len(names), dtype, names)
    return Table(rows, labels, roles.label, ids, roles.id, roles.left_out, tuple(remarks))


def roles_of(sample: pa.Table, options: ReadOptions, source: object) -> Roles:
    """For tables whose columns have types."""
    pairs = list(zip(sample.column_names, sample.columns, strict=True))
    columns = [_describe(name, values) for name, values in pairs]
    index = (sample.schema.pandas_metadata or {}).get("index_columns", [])
    index = [name for name in index if isinstance(name, str) and name != options.label]
    options = options.model_copy(update={"drop": (*options.drop, *index)})
    roles = assign_roles(columns, options, source)
    if index and roles.id is None:
        roles = roles._replace(
            id=index[0], left_out=tuple(n for n in roles.left_out if n != index[0])
        )
    if not options.use and not _is_list(sample[roles.features[0]].type):
        for name in (name for name in roles.left_out if name not in options.drop):
            _refuse_numbers_as_text(name, sample[name], source)
    return roles


def _describe(name: str, values: pa.ChunkedArray) -> Column:
    if _is_list(values.type) and _is_number(values.type.value_type):
        return Column(name, "list")
    if _is_number(values.type):
        return Column(name, "number", values.cast(pa.float64(), safe=False).to_numpy())
    return Column(name, "text")


def _refuse_numbers_as_text(name: str, values: pa.ChunkedArray, source: object) -> None:
    """One stray word turns a whole column into text, which would then be left out unnoticed."""
    if not (pa.types.is_string(values.type) or pa.types.is_large_string(values.type)):
        return
    numeric = pc.match_substring_regex(values, _NUMBER).fill_null(False).to_numpy()
    if 0.3 < numeric.mean() < 1:
        row = int(numeric.argmin())
        raise InputError(
            f"There is {values[row].as_py()!r} among numbers at {cell_place(source, row, name)}. "
            f"Correct it, or {option_hint(f'drop={name}')}."
        )


def _rows(get: Callable[[], pa.Table], widths: list[int], source: object, start: int) -> np.ndarray:
    """An empty cell becomes NaN, which the check of the rows then reports."""
    table = get()
    kinds = set(table.schema.types)
    if len(kinds) == 1 and kinds <= {pa.float32(), pa.float64()}:
        return _transposed(table)
    blocks = []
    for name, values, width in zip(table.column_names, table.columns, widths, strict=True):
        if _is_list(values.type):
            lengths = pc.list_value_length(values).fill_null(0).to_numpy()
            for row in np.flatnonzero(lengths != width)[:1]:
                raise InputError(
                    f"The list at {cell_place(source, start + row, name)} has {lengths[row]} "
                    f"numbers, and the first has {width}."
                )
            values = pc.list_flatten(values)
        if values.null_count or pa.types.is_decimal(values.type):
            values = values.cast(pa.float64(), safe=False)
            if np.dtype(_numpy_type(table[name].type)).kind != "f":
                for place in np.flatnonzero(values.is_null())[:1]:
                    where = cell_place(source, start + place // width, name)
                    raise InputError(f"There is an empty cell at {where}.")
        blocks.append(values.to_numpy().reshape(len(table), width))
    return blocks[0] if len(blocks) == 1 else np.concatenate([block.T for block in blocks]).T


def _transposed(table: pa.Table) -> np.ndarray:
    """Float columns as rows, a few at a time: within the cache, that is several times as fast."""
    rows, start = np.empty(table.shape, table.schema.types[0].to_pandas_dtype()), 0
    for batch in table.to_batches(max(SAMPLE_ROWS, _CACHED_VALUES // table.num_columns)):
        rows[start : start + len(batch)] = batch.to_tensor(null_to_nan=True)
        start += len(batch)
    return rows


def _values(values: pa.ChunkedArray) -> np.ndarray:
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    return np.array(values.to_pylist(), object) if values.null_count else values.to_numpy()


def _is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def _is_number(kind: pa.DataType) -> bool:
    tests = pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal
    return any(test(kind) for test in tests)


def _numpy_type(kind: pa.DataType) -> Any:
    kind = kind.value_type if _is_list(kind) else kind
    return np.float64 if pa.types.is_decimal(kind) else kind.to_pandas_dtype()
