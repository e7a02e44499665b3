"""Small data sets on which a layout can mislead.

After "t-SNE Exaggerates Clusters, Provably", by Bergam, Snoeck and Verma.
"""

import numpy as np

Labelled = tuple[np.ndarray, np.ndarray]
OUTLIER_STRENGTHS = (1, 10, 100)
_CLUSTER_ROWS = 200
_SIMPLEX_ROWS = 200
SIMPLEX_NUDGE = 0.03  # how far a pattern reaches, beside edges of length 1


def impostor() -> dict[str, Labelled]:
    """Adding one large constant to every squared distance leaves hardly any cluster structure."""
    rows, labels = _two_clusters(features=10, apart=10)
    constant = 100 * _distances(rows).max() ** 2
    padded = np.hstack([rows, np.sqrt(constant / 2) * np.eye(len(rows))])
    return {"two clusters": (rows, labels), "distances made nearly equal": (padded, labels)}


def poison() -> dict[str, Labelled]:
    """In many dimensions, a row at the mean is every other row's nearest neighbour."""
    rows, labels = _two_clusters(features=2000, apart=14)
    poisoned = np.vstack([rows, rows.mean(axis=0)]), np.append(labels, 2)
    return {"two clusters": (rows, labels), "one row added at the mean": poisoned}


def outlier() -> dict[str, Labelled]:
    """The last row lies so many of the others' diameters beyond the outermost of them."""
    rows = np.random.default_rng(0).standard_normal((500, 50))
    outermost = rows[np.linalg.norm(rows, axis=1).argmax()]
    step = outermost / np.linalg.norm(outermost) * _distances(rows).max()
    labels = np.append(np.zeros(len(rows), int), 1)
    return {
        f"strength {strength}": (np.vstack([rows, outermost + strength * step]), labels)
        for strength in OUTLIER_STRENGTHS
    }


def simplex() -> dict[str, Labelled]:
    """Rows all equally far apart, each time nudged toward another flat pattern."""
    rng, place = np.random.default_rng(0), np.arange(_SIMPLEX_ROWS)
    labels, angle = place * 4 // _SIMPLEX_ROWS, 2 * np.pi * place / _SIMPLEX_ROWS
    corners = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
    patterns = {
        "nudged toward a ring": np.column_stack([np.cos(angle), np.sin(angle)]),
        "nudged toward four clusters": corners[place % 4] + rng.normal(0, 0.05, (len(place), 2)),
        "nudged toward a grid": np.column_stack(divmod(rng.permutation(place), 14)) / 7 - 1,
    }
    regular = np.eye(_SIMPLEX_ROWS) / np.sqrt(2)
    return {
        name: (np.hstack([regular, SIMPLEX_NUDGE * pattern]), labels)
        for name, pattern in patterns.items()
    }


def _two_clusters(features: int, apart: float) -> Labelled:
    rows = np.random.default_rng(0).standard_normal((2 * _CLUSTER_ROWS, features))
    labels = np.arange(len(rows)) // _CLUSTER_ROWS
    rows[:, 0] += apart * labels
    return rows, labels


def _distances(rows: np.ndarray) -> np.ndarray:
    from scipy.spatial.distance import pdist

    return pdist(rows)
