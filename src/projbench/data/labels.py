"""Labels, from wherever they came, as classes. A row may have none."""

import re
import unicodedata
from collections import defaultdict
from typing import Any

import numpy as np

from projbench.data.arrays import as_array
from projbench.data.formats.table import listed, option_hint
from projbench.errors import InputError

UNLABELLED = -1  # in place of a class number
_MISSING = {"", "nan", "NaN", "<NA>", "NA", "N/A", "n/a", "#N/A", "NULL", "null"}
_WHOLE = re.compile(r"-?\d+(\.0+)?")
_LEAST_TO_JUDGE = 10  # rows
_FEW_CLASSES = 20
AS_GIVEN = f"If they are classes all the same, {option_hint('classes=as_given')}."


def check_labels(labels: Any, rows: int, name: str = "labels") -> np.ndarray:
    """One label a row: numbers, with NaN for none, or text, with an empty string for none."""
    values = as_array(labels, name)
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.shape != (rows,):
        raise InputError(f"There are {rows} rows, but the shape of {name} is {values.shape}.")
    if values.dtype.kind == "O":
        import pandas as pd

        missing = pd.isna(values)
        numeric = np.array(values[~missing].tolist()).dtype.kind in "biuf"
        values = np.array(np.where(missing, np.nan if numeric else "", values).tolist())
    return values.astype(str) if values.dtype.kind in "OS" else values


def normalised(labels: np.ndarray) -> np.ndarray:
    """With one spelling for each class, and one for a missing label."""
    if labels.dtype.kind != "U":
        return labels
    distinct, places = np.unique(labels, return_inverse=True)
    names = [unicodedata.normalize("NFKC", name).strip() for name in distinct.tolist()]
    present = [name for name in names if name not in _MISSING]
    # Among two-letter codes, NA is Namibia or North America.
    codes = present and all(re.fullmatch("[A-Z]{2}", name) for name in present)
    missing = _MISSING - {"NA"} if codes else _MISSING
    if all(map(_WHOLE.fullmatch, present)):  # pandas writes 1.0 for 1 once any is missing
        names = [name.partition(".")[0] for name in names]
    return np.array(["" if name in missing else name for name in names])[places]


def is_missing(labels: np.ndarray) -> np.ndarray:
    return labels == "" if labels.dtype.kind == "U" else labels != labels


def class_numbers(labels: np.ndarray) -> np.ndarray:
    """From 0, in the order of the sorted labels."""
    numbers, known = np.full(len(labels), UNLABELLED, np.int32), ~is_missing(labels)
    numbers[known] = np.unique(labels[known], return_inverse=True)[1]
    return numbers


def not_classes(labels: np.ndarray) -> str | None:
    """Why these look like measurements or IDs, if they do."""
    known = labels[~is_missing(labels)]
    distinct = np.unique(known)
    many = len(distinct) > _FEW_CLASSES
    if len(distinct) == len(known) >= _LEAST_TO_JUDGE:
        return "no two are the same"
    if many and (_has_fractions(distinct) or 3 * len(distinct) > len(known)):
        return f"{len(known):,} rows have {len(distinct):,} different values"
    return None


def refuse_near_twins(labels: np.ndarray, name: str) -> None:
    """``T cell`` and ``t cell`` may be one class or two, and the scores depend on which."""
    alike = defaultdict(list)
    for label in np.unique(labels).tolist() if labels.dtype.kind == "U" else []:
        alike[label.casefold().removesuffix(".") or label].append(repr(label))
    if twins := [" and ".join(group) for group in alike.values() if len(group) > 1]:
        raise InputError(
            f"Some of {name} differ only in case or a final stop: {listed(twins)}. "
            f"Spell each class one way. {AS_GIVEN}"
        )


def _has_fractions(distinct: np.ndarray) -> bool:
    try:
        return bool((distinct.astype(np.float64) % 1).any())
    except ValueError:
        return False
