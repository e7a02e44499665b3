"""Human Activity Recognition Using Smartphones (Anguita et al., 2013)."""

import zipfile
from pathlib import Path

import numpy as np

from projbench.data.downloads import obtain, reading

URL = "https://archive.ics.uci.edu/ml/machine-learning-databases/00240/UCI%20HAR%20Dataset.zip"
SHAPE = (10_299, 561)


def load() -> tuple[np.ndarray, np.ndarray]:
    # No hash is published, so a download is checked by reading it.
    path = obtain("har", "UCI HAR Dataset.zip", URL, _read)
    with reading(path):
        return _read(path)


def _read(path: Path) -> tuple[np.ndarray, np.ndarray]:
    with zipfile.ZipFile(path) as archive:
        rows, labels = (
            np.concatenate(
                [
                    np.loadtxt(archive.open(f"UCI HAR Dataset/{part}/{kind}_{part}.txt"))
                    for part in ("train", "test")
                ]
            )
            for kind in "Xy"
        )
    if rows.shape != SHAPE or labels.shape != SHAPE[:1]:
        raise ValueError(f"it has {rows.shape} values and {labels.shape} labels, not {SHAPE}")
    return rows, labels.astype(int)
