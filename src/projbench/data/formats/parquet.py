"""Parquet, read a row group at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from projbench.data.formats.arrow_tables import SAMPLE_ROWS, assemble, roles_of, stored_index
from projbench.data.formats.table import NoRowsError, ReadOptions, Table
from projbench.data.limits import check_shape, require_memory
from projbench.errors import InputError


def read(path: Path, options: ReadOptions) -> Table:
    with _readable(path), pq.ParquetFile(path, memory_map=True) as file:
        metadata = file.metadata
        check_shape(metadata.num_rows, metadata.num_columns, path)
        sample = next(file.iter_batches(SAMPLE_ROWS), None)
    if sample is None:
        raise NoRowsError(path, well_formed=True)
    sample = pa.Table.from_batches([sample])
    roles = roles_of(sample, options, path)

    def groups(numbers: list[int], columns: list[str]) -> pa.Table:
        # Opened for each read, since threads cannot share one.
        with _readable(path), pq.ParquetFile(path, metadata=metadata, memory_map=True) as file:
            return file.read_row_groups(numbers, columns).select(columns)

    every = list(range(metadata.num_row_groups))
    pieces = [(metadata.row_group(n).num_rows, partial(groups, [n], roles.features)) for n in every]
    first = sample.select(roles.features).slice(0, 1)

    def column(name: str) -> pa.ChunkedArray:
        return groups(every, [name])[name]

    table = assemble(pieces, first, roles, column, path)
    largest = max(size for size, _ in pieces) * table.rows.shape[1] * table.rows.dtype.itemsize
    require_memory(2 * largest, f"A row group of {path}", "Save it with smaller row groups")
    return table._replace(
        slow_files=(path,), pandas_index=stored_index(sample.schema, metadata.num_rows, column)
    )


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
