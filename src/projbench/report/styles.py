"""Each curve's colour, mark and line. No two of the first 56 look alike."""

from itertools import count
from typing import NamedTuple

import pandas as pd

# Okabe and Ito's colour-blind-safe set, without its yellow, and one of Tol's.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#882255")
_SHAPES = ("circle", "square", "triangle-up", "diamond", "cross", "triangle-down", "triangle-left")
_DASHES = ((1, 0), (7, 3), (7, 3, 2, 3))
_RESERVED = ("nnp", "ssnp", "ae", "tsne", "umap", "pca")  # these look the same in every report


class Style(NamedTuple):
    color: str
    shape: str
    dash: tuple[int, ...]


def assign_styles(table: pd.DataFrame) -> dict[str, Style]:
    places: dict[str, int] = {}
    curves = table.drop_duplicates("curve")
    for row in curves.drop_duplicates("implementation").itertuples():
        if row.implementation in _RESERVED:
            places[row.curve] = _RESERVED.index(row.implementation)
    free = (place for place in count() if place not in places.values())
    for curve in curves["curve"]:
        if curve not in places:
            places[curve] = next(free)
    return {
        curve: Style(
            PALETTE[place % len(PALETTE)],
            _SHAPES[place % len(_SHAPES)],
            _DASHES[place // len(PALETTE) % len(_DASHES)],
        )
        for curve, place in places.items()
    }
