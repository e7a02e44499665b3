"""Which of a table's columns are features, which is the label and which the ID.

It is decided on the first rows. A column that could be either is never guessed at.
"""

import re
from collections import Counter
from typing import Literal, NamedTuple

import numpy as np

from projbench.data.formats.table import ReadOptions, listed, option_hint
from projbench.errors import InputError, unknown_name

_LABEL_NAMES = (
    "label",
    "labels",
    "class",
    "target",
    "category",
    "cluster",
    "species",
    "outcome",
    "diagnosis",
    "cell_type",
    "y",
)
_INDEX_NAME = re.compile(r"|unnamed: ?\d+(\.\d+)?|\.\.\.\d+|__index_level_\d+__|index|idx|level_0")
_ID_NAME = re.compile(r"(?i:(.*[\W_])?(ids?|uuid))|.*[a-z](Id|ID)|(?i:id[\W_].*)")
_LEAST_TO_JUDGE = 10  # rows, before a pattern in a column's values means anything
_LEAST_DISTINCT = 100  # whole numbers, before their all being different suggests an ID


class Column(NamedTuple):
    name: str
    kind: Literal["number", "list", "text", "empty"]
    values: np.ndarray | None = None  # of a number column's first rows


class Roles(NamedTuple):
    features: list[str]
    label: str | None
    id: str | None
    left_out: tuple[str, ...]


def assign_roles(columns: list[Column], options: ReadOptions, source: object) -> Roles:
    names = [column.name for column in columns]
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise InputError(f"{source} has {count} columns called {name!r}. Rename them.")
    asked = [options.label, options.id, *options.use, *options.keep, *options.drop]
    for absent in set(asked) - {None, *names}:
        raise unknown_name(f"column in {source}:", absent, names[:1000])
    free = [column for column in columns if column.name not in set(asked)]
    labels = [c.name for c in free if _is_label(c, names)]
    # A target that is a measurement has no classes, and is no feature either.
    targets = [c.name for c in free if c.name.lower() in _LABEL_NAMES[:-1] and c.kind != "list"]
    ids = [c.name for c in free if _is_id(c, leads=c is columns[0])]
    label = options.label or min(labels, key=_label_rank, default=None)
    identifier = options.id or min(ids, key=is_index, default=None)  # a real ID before a count

    usable = [c for c in columns if c.kind in ("number", "list")]
    for name in {*options.use, *options.keep} - {c.name for c in usable}:
        raise InputError(f"Column {name!r} of {source} does not hold numbers.")
    taken = {label, identifier, *labels, *targets, *ids, *options.drop}
    candidates = [c for c in usable if c.name not in taken]
    lists = [c.name for c in candidates if c.kind == "list"]
    if len(lists) > 1 and not options.use:
        raise InputError(
            f"{source} has several columns of lists: {listed(lists)}. "
            f"To choose, {option_hint(f'use={lists[0]}')}."
        )
    features = list(options.use) or lists or [c.name for c in candidates]
    if not features:
        raise InputError(f"{source} has no column of numbers. It has: {listed(names)}.")
    if not (options.use or lists):
        _refuse_a_stranger(candidates, options, label, source)
    used = {*features, label, identifier}
    return Roles(features, label, identifier, tuple(name for name in names if name not in used))


def _is_whole(column: Column) -> bool:
    """A label column may have empty cells."""
    values = None if column.values is None else column.values[~np.isnan(column.values)]
    return values is not None and len(values) > 0 and bool(np.all(values == np.round(values)))


def _label_rank(name: str) -> int:
    """Plain label names first, then those like class_label, then all others."""
    if name.lower() in _LABEL_NAMES:
        return _LABEL_NAMES.index(name.lower())
    return len(_LABEL_NAMES) + (not re.search(r"[\W_](label|class)$", name.lower()))


def _is_label(column: Column, names: list[str]) -> bool:
    name = column.name.lower()
    if _label_rank(name) > len(_LABEL_NAMES) or column.kind in ("list", "empty"):
        return False
    coordinate = name == "y" and column.kind == "number" and {"x", "X"} & set(names)
    return not coordinate and (column.kind == "text" or _is_whole(column))


def is_index(name: str) -> bool:
    return bool(_INDEX_NAME.fullmatch(name.lower()))


def _is_id(column: Column, leads: bool) -> bool:
    if column.kind != "text" and not _is_whole(column):
        return False
    if is_index(column.name) or _ID_NAME.fullmatch(column.name):
        return True
    values = column.values
    counts = values is not None and len(values) >= _LEAST_TO_JUDGE and (np.diff(values) == 1).all()
    return bool(leads and counts)


def _refuse_a_stranger(
    candidates: list[Column], options: ReadOptions, label: str | None, source: object
) -> None:
    """Beside f0, f1, f2 and so on, a column called "digit" may well be no feature."""
    whole = [c for c in candidates if _is_whole(c)]
    stems = [re.sub(r"\d+", "#", column.name) for column in candidates]
    series, length = Counter(stems).most_common(1)[0]
    odd = [c for c, stem in zip(candidates, stems, strict=True) if stem != series]
    if "#" not in series or length < 2 or len(odd) > length:
        odd = []
    suspects = [c for c in odd if _is_whole(c) or c.name.lower() in _LABEL_NAMES]
    if len(whole) == 1 < len(candidates):
        lone, values = whole[0], np.asarray(whole[0].values)
        leads, distinct = lone is candidates[0], len(np.unique(values))
        # Nothing in the names to go by, as when there is no header.
        nameless = "#" in series and length == len(candidates) > 2 and label is None
        like_a_label = nameless and distinct > 1 and (leads or lone is candidates[-1])
        suspects += [lone] * (
            like_a_label or (leads and distinct == len(values) >= _LEAST_DISTINCT)
        )
    for name in (column.name for column in suspects if column.name not in options.keep):
        raise InputError(
            f"Column {name!r} of {source} is unlike the others, and may be a label or an ID. "
            f"Pass --label {name!r}, or {option_hint(f'drop={name}', f'keep={name}')}."
        )
