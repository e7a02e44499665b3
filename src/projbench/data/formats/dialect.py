"""How a text table is laid out, worked out from its first lines.

Every line that could be data is kept as data; what cannot be told apart is an error.
"""

import csv
import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from projbench.data.formats.roles import Column
from projbench.data.formats.table import DELIMITERS, NoRowsError, ReadOptions, option_hint
from projbench.errors import InputError

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None", "?"]
TRUTHS = {"True": 1, "TRUE": 1, "true": 1, "False": 0, "FALSE": 0, "false": 0}
_NUMBER = re.compile(r"[-+]?((\d+(\.\d*|,\d+)?|[.,]\d+)(e[-+]?\d+)?|inf(inity)?)", re.IGNORECASE)
# Still meant as a number, though it cannot be read as one: 1,234.5 or 12% or $3.
_DRESSED_NUMBER = re.compile(r"[-+−(]?[$€£]? ?-?\d[\d.,'\s]{0,24}[%$€£)-]?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_DATE = re.compile(r"\d{1,2}\.\d{1,2}\.\d{2,4}")
_LIST = re.compile(r"[\[(]?\s*(-?[\d.]+(e[-+]?\d+)?[,\s]+){7}|\[\s*-?[\d.]+(e[-+]?\d+)?[,\s]")
_JUDGED_LINES = 40


class Dialect(NamedTuple):
    delimiter: str
    decimal: str
    skip: int  # lines above the first row of data
    columns: list[Column]
    truths: list[str]  # the columns of true and false
    remarks: tuple[str, ...]


class Line(NamedTuple):
    end: int  # its last line's number, from 1
    cells: list[str]


def find_dialect(lines: list[str], options: ReadOptions, source: object) -> Dialect:
    delimiter, records = split_lines(lines, options, source)
    width = Counter(len(line.cells) for line in records[len(records) // 2 :]).most_common(1)[0][0]
    judged = [line.cells for line in records[-_JUDGED_LINES:] if len(line.cells) == width]
    numeric = [i for i, cells in enumerate(zip(*judged, strict=True)) if _kind(cells) == "number"]
    if not numeric and len(records) == 1:
        raise NoRowsError(source, well_formed=width > 1 and delimiter != " ")
    if not numeric:
        raise InputError(
            f"{source} has no column of numbers. If it should, "
            f"{option_hint('delimiter=NAME')}: {', '.join(DELIMITERS)}."
        )
    start, header = _find_start(records, width, numeric, options, source)
    titles = records[: start - (header is not None)]
    for line in reversed(titles):
        filled = [cell for cell in line.cells if cell]
        is_comment = filled[0].startswith("#")
        if not is_comment and (_NUMBER.fullmatch(filled[0]) or len(filled) >= max(3, width)):
            raise InputError(
                f"Line {line.end} of {source} does not fit the table below it. Correct it or, if "
                f"the lines up to it are a title, {option_hint(f'skip={line.end}')}."
            )
    names = [f"column{place + 1}" for place in range(width)]
    if header is not None:
        # R leaves out the name of its column of row names; NumPy puts a # before the first.
        given = [""] * (width - len(header)) + [header[0].removeprefix("#").strip(), *header[1:]]
        names = [name or f"Unnamed: {place}" for place, name in enumerate(given)]
    body = [line.cells for line in records[start:] if len(line.cells) == width]
    if not body:
        raise NoRowsError(source)
    cells = list(zip(*body, strict=True))
    kinds = [_kind(column) for column in cells]
    numbers = [
        c for column, kind in zip(cells, kinds, strict=True) if kind == "number" for c in column
    ]
    decimal = _find_decimal(numbers, delimiter, options, source)
    columns = [
        Column(name, kind, _values(column) if kind == "number" else None)  # type: ignore[arg-type]
        for name, kind, column in zip(names, kinds, cells, strict=True)
    ]
    for name, column in zip(names, cells, strict=True):
        if not options.use and name not in options.drop and _LIST.match(column[0]):
            raise InputError(
                f"Column {name!r} of {source} holds lists of numbers as text. Save them as "
                f"Parquet or as a column each, or {option_hint(f'drop={name}')}."
            )
    truths = [name for name, column in zip(names, cells, strict=True) if column[0] in TRUTHS]
    remarks = ["no header"] * (header is None) + ["decimal commas"] * (decimal == ",")
    remarks += [f"a title down to line {line.end}" for line in titles[-1:]]
    skip = records[start - 1].end if start else options.skip or 0
    if titles and header is None:
        skip = records[start].end - 1
    return Dialect(delimiter, decimal, skip, columns, truths, tuple(remarks))


def split_lines(lines: list[str], options: ReadOptions, source: object) -> tuple[str, list[Line]]:
    """With the delimiter that gives even rows and the most numbers. Blank lines are dropped."""
    skip = options.skip or 0

    def split(delimiter: str, part: list[str]) -> list[Line]:
        reader = csv.reader(part, delimiter=delimiter)
        try:
            found = (Line(skip + reader.line_num, [c.strip() for c in cells]) for cells in reader)
            return [line for line in found if any(line.cells)]
        except csv.Error:
            return []

    def merit(delimiter: str) -> tuple[float, bool]:
        rows = [line.cells for line in split(delimiter, lines[skip:][-_JUDGED_LINES:])]
        rows = rows[len(rows) // 2 :] or [[""]]
        width, even = Counter(map(len, rows)).most_common(1)[0]
        cells = [cell for row in rows for cell in row if cell]
        share = sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) / max(1, len(cells))
        plausible = even > 0.75 * len(rows) and (width > 1 or delimiter == ",")
        numbers = sum(len(cell) + 1 for cell in cells if _NUMBER.fullmatch(cell))
        # Text split at its spaces, or 1,5;2,5 at its commas, leaves scraps beside some numbers.
        return plausible * numbers * (0.5 if delimiter == " " and share < 1 else 1), plausible

    candidates = [DELIMITERS[options.delimiter]] if options.delimiter else DELIMITERS.values()
    ranked = sorted(candidates, key=merit, reverse=True)
    # Spaces part the cells only if the first line has no other delimiter that the rest share.
    if ranked[0] == " " and len(ranked) > 1 and merit(ranked[1])[1]:
        ends = split(ranked[1], [lines[skip], *lines[skip:][-1:]])
        if (
            len(ends) == 2
            and len(ends[0].cells) == len(ends[1].cells) > 1
            and " " not in lines[skip].strip()
        ):
            del ranked[0]
    delimiter = ranked[0]
    if not (records := split(delimiter, lines[skip:])):
        raise NoRowsError(source)
    return delimiter, records


def _is_value(cell: str) -> bool:
    dressed = _DRESSED_NUMBER.fullmatch(cell) and not _DATE.fullmatch(cell)
    return bool(_NUMBER.fullmatch(cell) or cell in TRUTHS or dressed)


def _kind(cells: tuple[str, ...]) -> str:
    filled = [cell for cell in cells if cell not in MISSING]
    if not filled:
        return "empty"
    # Decimals among words are measurements with faults, such as <0.01; whole numbers may be names.
    decimals = any(_NUMBER.fullmatch(cell) and not cell.lstrip("+-").isdecimal() for cell in filled)
    share = sum(map(_is_value, filled)) / len(filled)
    return "number" if share >= (0.1 if decimals else 0.5) else "text"


def _values(cells: tuple[str, ...]) -> np.ndarray:
    readable = (TRUTHS.get(c, c) for c in cells if c in TRUTHS or _NUMBER.fullmatch(c))
    return np.array([float(str(cell).replace(",", ".")) for cell in readable])


def _find_start(
    records: list[Line], width: int, numeric: list[int], options: ReadOptions, source: object
) -> tuple[int, list[str] | None]:
    """The first record of data, and the header's cells if there is one."""

    def words(line: Line) -> int:
        return sum(not (_is_value(line.cells[i]) or line.cells[i] in MISSING) for i in numeric)

    def is_data(line: Line) -> bool:
        if len(line.cells) != width or 2 * words(line) > len(numeric):
            return False
        values = [line.cells[i] for i in numeric]
        # A title that a spreadsheet has padded with empty cells is no row of missing values.
        return (
            any(cell in MISSING[1:] for cell in values)
            or (any(map(_is_value, values)) and (all(values) or not words(line)))
            or _counts_up(line.cells)
        )

    start = next((place for place, line in enumerate(records) if is_data(line)), None)
    if start is None:
        raise NoRowsError(source)
    first, above = records[start], records[start - 1].cells if start else []
    fits = len(above) in (width, width - 1) and 2 * sum(map(bool, above)) >= max(1, width)
    fits &= _counts_up(above) or not all(map(_is_value, filter(None, above)))
    if options.header is False:
        return start, None
    if options.header and (options.skip is not None or not fits):
        start = 0 if options.skip is not None else start
        return start + 1, records[start].cells
    later = [
        line.cells for line in records[start + 1 :][:_JUDGED_LINES] if len(line.cells) == width
    ]
    if _counts_up(first.cells) and not any(map(_counts_up, later)):
        return start + 1, first.cells
    if fits and not (len(above) < width and len(above) == 1):
        return start, above
    if words(first) or _stands_out(first.cells, later, numeric):
        raise InputError(
            f"Line {first.end} of {source} could be a header or a row of data. "
            f"To say which, {option_hint('header=true', 'header=false')}."
        )
    return start, None


def _counts_up(cells: list[str]) -> bool:
    """0, 1, 2 and so on are the names that pandas gives columns."""
    numbers = [cell for cell in cells if _NUMBER.fullmatch(cell)]
    return len(numbers) >= 2 and numbers == [str(place) for place in range(len(numbers))]


def _stands_out(cells: list[str], later: list[list[str]], numeric: list[int]) -> bool:
    """Names such as years or wavenumbers are in order, and rows of data hardly ever are."""

    def in_order(row: list[str]) -> bool:
        steps = np.diff(_values(tuple(row[i] for i in numeric)))
        return bool((steps > 0).all() or (steps < 0).all())

    whole = all(cells[i].isdecimal() for i in numeric)
    fractional = any(not row[i].lstrip("-").isdecimal() for row in later for i in numeric)
    enough = len(numeric) >= (2 if whole and fractional else 6)
    return enough and in_order(cells) and ((whole and fractional) or not any(map(in_order, later)))


def _find_decimal(cells: list[str], delimiter: str, options: ReadOptions, source: object) -> str:
    if options.decimal:
        return "," if options.decimal == "comma" else "."
    commas, points = ([cell for cell in cells if mark in cell] for mark in ",.")
    marked = max(points, commas, key=len)
    # Where that mark is the unusual one, it may be grouping thousands.
    unusual = (marked is commas) != (delimiter == ";")
    if marked and unusual and all(map(_GROUPED.fullmatch, marked)):
        mark = "comma" if marked is commas else "point"
        raise InputError(
            f"In {source}, the {mark} in {marked[0]} could mark decimals or thousands. For "
            f"decimals, {option_hint(f'decimal={mark}')}; else save it without such separators."
        )
    return "," if marked is commas else "."
