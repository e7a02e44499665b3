"""Which rows of two tables belong together: by ID or pandas index if both have one."""

from itertools import product
from typing import NamedTuple

import numpy as np

from projbench.data.formats.roles import is_index
from projbench.data.formats.table import Table
from projbench.errors import InputError

IN_ORDER = slice(None)


class _Key(NamedTuple):
    values: np.ndarray
    named: bool  # an ID column, as opposed to an index

    @property
    def only_counts(self) -> bool:
        """pandas and R number rows afresh, so such numbers may mean other rows elsewhere."""
        if self.named or str(self.values[0]) not in ("0", "1"):
            return False
        return _equal(self.values, np.arange(len(self.values)) + int(self.values[0]))


def has_key(table: Table) -> bool:
    """Whether its rows have names, and not just numbers from 0 or 1."""
    return not all(key.only_counts for key in _keys(table))


def is_bare(table: Table) -> bool:
    return not _keys(table)


def matching_order(data: Table, other: Table, source: object) -> np.ndarray | slice:
    """Where each of the data's rows stands in ``other``."""
    pairs = [
        (a, b) for a, b in product(_keys(data), _keys(other)) if len(a.values) == len(b.values)
    ]
    pairs.sort(key=lambda pair: pair[0].named != pair[1].named)  # like with like first
    for ours, theirs in pairs:
        if not (ours.only_counts or theirs.only_counts):
            if (places := _places(ours.values, theirs.values)) is not None:
                return places
            if ours.named and theirs.named:
                break
    if not pairs:
        return IN_ORDER
    ours, theirs = pairs[0]
    if _equal(ours.values, theirs.values):
        return IN_ORDER
    if not (ours.only_counts or theirs.only_counts):
        cause = "has other IDs than the data"
    elif _places(ours.values, theirs.values) is None:
        return IN_ORDER
    else:
        cause = "has the data's row numbers in another order"
    raise InputError(
        f"{source} {cause}, so it is unclear which rows belong together. Give both the same named "
        "ID column, or give it in the data's order, without IDs or an index."
    )


def _keys(table: Table) -> list[_Key]:
    given = [(table.ids, not is_index(table.id_name or "")), (table.pandas_index, False)]
    return [_Key(values, named) for values, named in given if values is not None]


def _comparable(ours: np.ndarray, theirs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if ours.dtype.kind == theirs.dtype.kind == "i":
        return ours, theirs
    # Less the apostrophe that keeps a spreadsheet from running an ID as a formula.
    return np.char.lstrip(ours.astype(str), "'"), np.char.lstrip(theirs.astype(str), "'")


def _equal(ours: np.ndarray, theirs: np.ndarray) -> bool:
    return np.array_equal(*_comparable(ours, theirs))


def _places(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray | slice | None:
    """None unless they are equal, or one is the other in another order with no value twice."""
    ours, theirs = _comparable(ours, theirs)
    if np.array_equal(ours, theirs):
        return IN_ORDER
    order = theirs.argsort()
    places = order[np.searchsorted(theirs, ours, sorter=order).clip(max=len(order) - 1)]
    return places if (theirs[places] == ours).all() and np.bincount(places).max() == 1 else None
