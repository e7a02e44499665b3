"""The points of a Shepard diagram."""

import numpy as np

PAIRED_ROWS = 400
_PARTNERS = 6


def paired_distances(rows: np.ndarray, layout: np.ndarray) -> np.ndarray:
    """For some pairs of these rows, which begin the layout: their distance in each space."""
    rng = np.random.default_rng(0)
    first = np.tile(np.arange(len(rows)), _PARTNERS)
    second = (first + rng.integers(1, max(2, len(rows)), len(first))) % len(rows)

    def lengths(points: np.ndarray) -> np.ndarray:
        parts = zip(np.split(first, _PARTNERS), np.split(second, _PARTNERS), strict=True)
        return np.concatenate([np.linalg.norm(points[a] - points[b], axis=1) for a, b in parts])

    return np.column_stack([lengths(rows), lengths(layout)]).astype(np.float32)
