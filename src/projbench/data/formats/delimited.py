"""CSV and TSV, gzipped or not. Arrow does the parsing."""

import codecs
import gzip
import io
import re
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from projbench.data.formats.arrow_tables import from_arrow
from projbench.data.formats.dialect import MISSING, Dialect, find_dialect, split_lines
from projbench.data.formats.roles import Roles, assign_roles
from projbench.data.formats.table import ReadOptions, Table, option_hint
from projbench.data.limits import check_shape, free_memory
from projbench.data.shards import cell_place
from projbench.errors import InputError

_SAMPLE_LINES = range(30, 300)
_SAMPLE_BYTES = 2**18
_BAD_CELL = re.compile(r"column #(\d+): Row #(\d+): .*invalid value '(.*)'", re.DOTALL)
_BAD_ROW = re.compile(r"Row #(\d+): Expected (\d+) columns, got (\d+)")


def read(path: Path, options: ReadOptions) -> Table:
    with _readable(path, options):
        lines, share = _first_lines(path, options.encoding)
        dialect = find_dialect(lines, options, path)
        roles = assign_roles(dialect.columns, options, path)
        rows = int(len(lines) / share)
        check_shape(int(0.8 * rows), len(roles.features), f"At a low estimate, {path}")
        parser = _Parser(path, dialect, roles, options, max(map(len, lines)))
        table = parser.parse(in_memory=4 * 8 * rows * len(roles.features) < free_memory())
        blank = parser.blank_rows(table)
    remarks = dialect.remarks
    if blank.any():
        # pandas saves a row of NaN just as a spreadsheet saves a blank line.
        only_features = len(roles.features) == len(dialect.columns)
        if only_features and not options.blank_rows and not blank[blank.argmax() :].all():
            raise InputError(
                f"Data row {blank.argmax() + 1} of {path} has only empty cells. If such rows are "
                f"blank lines and not missing values, {option_hint('blank_rows=skip')}."
            )
        table, remarks = (
            table.filter(~blank),
            (*remarks, f"{blank.sum():,} rows of empty cells skipped"),
        )
    for name in filter(None, dict.fromkeys([roles.label, roles.id])):
        table = table.set_column(table.column_names.index(name), name, _typed(table[name]))
    found = from_arrow(table, roles, path)
    return found._replace(remarks=remarks)


def read_cells(path: Path, options: ReadOptions) -> list[list[str]]:
    """Every line's cells as text, for a file that need hold no numbers."""
    with _readable(path, options), _opened(path, options.encoding) as (text, _):
        lines = text.readlines()
    one_column = path.suffix.lower() == ".txt"
    marks = (
        name for name, mark in [("tab", "\t"), ("semicolon", ";")] if mark in "".join(lines[:1])
    )
    delimiter = "tab" if one_column else next(marks, "comma")
    chosen = ReadOptions.of({"delimiter": delimiter})
    return [line.cells for line in split_lines(lines, chosen, path)[1]]


class _Parser:
    def __init__(
        self, path: Path, dialect: Dialect, roles: Roles, options: ReadOptions, longest: int
    ) -> None:
        self._path, self._dialect = path, dialect
        self._names = [column.name for column in dialect.columns]
        truths = set(dialect.truths)
        types = {n: pa.bool_() if n in truths else pa.float64() for n in roles.features}
        # As text, so that an ID keeps its leading zeros. Columns that are empty so far are read
        # too, since they may turn out to be features with missing values.
        self._empty = [c.name for c in dialect.columns if c.kind == "empty"]
        self._empty = [n for n in self._empty if n not in options.drop and not options.use]
        types |= dict.fromkeys(filter(None, [roles.label, roles.id, *self._empty]), pa.string())
        self._reading = csv.ReadOptions(
            skip_rows=dialect.skip,
            column_names=self._names,
            encoding="utf8"
            if codecs.lookup(options.encoding).name == "utf-8"
            else options.encoding,
            block_size=min(2**27, max(2**22, 1000 * longest)),
        )
        self._converting = csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=MISSING,
            decimal_point=dialect.decimal,
        )
        self._has_text = any(column.kind == "text" for column in dialect.columns)

    def parse(self, in_memory: bool) -> pa.Table:
        try:
            table = self._call(csv.read_csv) if in_memory else self._spilled()
        except pa.ArrowInvalid:
            raise self._first_fault() from None
        for name in self._empty:
            if pc.any(pc.match_substring_regex(table[name], r"^\s*[-+]?[\d.,]+\s*$")).as_py():
                raise InputError(
                    f"There is an empty cell at {cell_place(self._path, 0, name)}. "
                    f"Fill such cells in, or {option_hint(f'drop={name}')}."
                )
        return table

    def blank_rows(self, table: pa.Table) -> np.ndarray:
        """Those with no text at all, which takes a second look: NA is read as missing too."""
        if not (suspects := _empty_rows(table)).any():
            return suspects
        self._converting = csv.ConvertOptions(column_types=dict.fromkeys(self._names, pa.string()))
        with self._call(csv.open_csv) as batches:
            return np.concatenate([_empty_rows(pa.table(batch)) for batch in batches])

    def _call(self, reader: Any) -> Any:
        parsing = csv.ParseOptions(
            delimiter=self._dialect.delimiter,
            newlines_in_values=self._has_text,
            invalid_row_handler=lambda row: "error" if row.text.strip(" \t,;|") else "skip",
        )
        compression = "gzip" if _is_gzipped(self._path) else None
        stream = pa.input_stream(self._path, compression=compression)
        return reader(stream, self._reading, parsing, self._converting)

    def _spilled(self) -> pa.Table:
        """Through a file that has no name once it is mapped."""
        with tempfile.NamedTemporaryFile() as file, self._call(csv.open_csv) as batches:
            with pa.ipc.new_file(file.name, batches.schema) as writer:
                for batch in batches:
                    writer.write_batch(batch)
            return pa.ipc.open_file(pa.memory_map(file.name)).read_all()

    def _first_fault(self) -> InputError:
        """Arrow counts rows only when it reads on one thread."""
        self._reading.use_threads, message = False, "it changed while being read"
        try:
            for _ in self._call(csv.open_csv):
                pass
        except pa.ArrowInvalid as error:
            message = str(error)
        if "UTF8" in message:
            return _wrong_encoding(self._path, "UTF-8")
        if cell := _BAD_CELL.search(message):
            name, row = self._names[int(cell[1])], int(cell[2]) - self._dialect.skip - 1
            return InputError(
                f"{cell[3][:60]!r} at {cell_place(self._path, row, name)} is not a plain number. "
                f"Correct it, or {option_hint(f'drop={name}')}."
            )
        if uneven := _BAD_ROW.search(message):
            return InputError(
                f"Data row {int(uneven[1]) - self._dialect.skip} of {self._path} has {uneven[3]} "
                f"cells, and the others have {uneven[2]}. Correct or remove it."
            )
        return InputError(f"Cannot read {self._path}: {message[:200]}")


def _empty_rows(table: pa.Table) -> np.ndarray:
    empty = np.ones(len(table), bool)
    for column in table.columns:
        text = column.type == pa.string()
        empty &= (
            pc.equal(pc.utf8_trim_whitespace(column), "") if text else column.is_null()
        ).to_numpy()
        if not empty.any():
            break
    return empty


def _typed(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Whole numbers become numbers if that loses nothing, and empty cells become missing."""
    text = pc.utf8_trim_whitespace(text)
    # NA is missing among numbers; among names it may be Namibia.
    numbers = pc.match_substring_regex(text, r"^-?[\d.,]+$")
    missing = pc.is_in(text, pa.array(MISSING))
    among_numbers = pc.any(numbers).as_py() and pc.all(pc.or_(numbers, missing)).as_py()
    text = pc.if_else(missing if among_numbers else pc.equal(text, ""), None, text)
    plain = pc.all(pc.match_substring_regex(text, r"^(0|-?[1-9]\d{0,17})$")).as_py()
    return text.cast(pa.int64()) if plain else text


def _is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


@contextmanager
def _opened(path: Path, encoding: str) -> Iterator[tuple[io.TextIOWrapper, Any]]:
    """The text, and the file beneath it."""
    name = codecs.lookup(encoding).name
    with path.open("rb") as file:
        unpacked: Any = gzip.open(file) if _is_gzipped(path) else file  # noqa: SIM115
        with io.TextIOWrapper(
            unpacked, "utf-8-sig" if name == "utf-8" else name, newline=""
        ) as text:
            yield text, file


def _first_lines(path: Path, encoding: str) -> tuple[list[str], float]:
    """They come with the share of the file that they take up, or somewhat more."""
    lines: list[str] = []
    with _opened(path, encoding) as (text, file):
        size = 0
        for line in text:
            lines.append(line)
            size += len(line)
            if len(lines) >= _SAMPLE_LINES[0 if size > _SAMPLE_BYTES else -1]:
                # Text is read ahead, so the true share of a packed file is found further on.
                ahead = len(text.read(2**22))
                share = file.tell() / path.stat().st_size * size / (size + ahead)
                return lines, float(np.clip(share, 1e-12, 1))
    return lines, 1.0


@contextmanager
def _readable(path: Path, options: ReadOptions) -> Iterator[None]:
    try:
        codecs.lookup(options.encoding)
    except LookupError:
        raise InputError(f"Unknown encoding {options.encoding!r}.") from None
    try:
        yield
    except UnicodeError:
        raise _wrong_encoding(path, options.encoding) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {error}.") from error


def _wrong_encoding(path: Path, encoding: str) -> InputError:
    return InputError(
        f"{path} is not {encoding.upper()} text. Save it as UTF-8, or "
        f"{option_hint('encoding=cp1252', 'encoding=utf-16')}, whichever it is."
    )
