"""The built-in data sets, and the way from a name or a file to a Dataset."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from projbench.data import har, images, reuters
from projbench.data.arrays import check_matrix, dense, is_sparse, min_max, unit_rows
from projbench.data.dataset import Dataset, fingerprint
from projbench.data.files import read_table
from projbench.data.synthetic import Blobs, Manifolds
from projbench.errors import InputError, unknown_name

MIN_ROWS = 4


class Entry(NamedTuple):
    summary: str
    load: Callable[[], tuple[Any, np.ndarray]]
    rescale: bool = True
    image_side: int | None = None


def _digits() -> tuple[np.ndarray, np.ndarray]:
    from sklearn.datasets import load_digits

    return load_digits(return_X_y=True)


PUBLIC = {
    "digits": Entry("1,797 x 64 digit images; ships with scikit-learn", _digits, image_side=8),
    "mnist": Entry("70,000 x 784 digit images", images.MNIST.load, image_side=28),
    "fashion-mnist": Entry(
        "70,000 x 784 clothing images", images.FASHION_MNIST.load, image_side=28
    ),
    "har": Entry("10,299 x 561 smartphone motion features", har.load),
    "reuters": Entry("8,432 x 5,000 TF-IDF of news stories", reuters.load, rescale=False),
}
GENERATORS: dict[str, Any] = {"blobs": Blobs, "manifolds": Manifolds}
DATASET_NAMES = (*PUBLIC, *GENERATORS)


def check_dataset(source: str, params: dict[str, Any]) -> None:
    """Refuse a wrong name or parameter without reading anything."""
    if source not in DATASET_NAMES and not Path(source).expanduser().exists():
        if Path(source).suffix or len(Path(source).parts) > 1:
            raise InputError(f"There is no file {source}.")
        raise unknown_name("data set", source, DATASET_NAMES)
    known = [field.name for field in fields(GENERATORS[source])] if source in GENERATORS else []
    for name in params:
        if name not in known:
            raise unknown_name(f"{source} parameter", name, [*known, "name", "label", "scale"])
    if source in GENERATORS:
        GENERATORS[source](**params)


def load_dataset(
    source: str,
    name: str,
    params: dict[str, Any] | None = None,
    label: str | None = None,
    rescale: bool = False,
    distance: str = "euclidean",
) -> Dataset:
    cosine = distance == "cosine"
    if source in GENERATORS:
        generator = GENERATORS[source](**(params or {}))
        # A sample of its output stands for the generator's code.
        mark = fingerprint(generator, np.round(generator.block((0,), 0)[0][:4, :4], 3), cosine)
        return Dataset(
            name,
            mark,
            generator.features,
            generator.classes,
            generator=generator,
            cosine=cosine,
            note="generated",
        )
    labels: np.ndarray | None
    entry, note = PUBLIC.get(source), "labelled"
    if entry:
        rows, labels = entry.load()
    else:
        rows, labels, note = read_table(Path(source).expanduser(), label)
    if rescale or (entry and entry.rescale):
        rows = min_max(dense(check_matrix(rows, source).matrix))
    rows, magnitude = check_matrix(rows, source, distance)
    _check_variety(rows, source, cosine)
    classes = None
    if labels is not None:
        distinct, labels = np.unique(labels, return_inverse=True)
        classes, labels = len(distinct), labels.astype(np.int32)
    mark = fingerprint(rows, labels, cosine)
    return Dataset(
        name,
        mark,
        rows.shape[1],
        classes,
        rows,
        labels,
        cosine=cosine,
        note=note,
        needs_float64=_needs_float64(rows, magnitude),
        image_side=entry and entry.image_side,
    )


def _needs_float64(rows: Any, magnitude: float) -> bool:
    """Whether float32 would blur the rows: far from the origin, close together or out of range."""
    if np.can_cast(rows.dtype, np.float32):
        return False
    sample = dense(rows[:: max(1, rows.shape[0] // 256)]).astype(np.float64)
    spread = np.median(np.abs(sample - np.median(sample, axis=0)).max(axis=1))
    return bool(magnitude > 100 * spread or not 1e-15 < magnitude < 1e15)


def _check_variety(rows: Any, source: str, cosine: bool) -> None:
    size = rows.shape[0]
    if size < MIN_ROWS:
        raise InputError(f"{source} has {size} rows; a benchmark needs at least {MIN_ROWS}.")

    def part(start: int, stop: int) -> np.ndarray:
        block = dense(rows[start:stop])
        return unit_rows(block.astype(np.float64)) if cosine else block

    first, step = part(0, 1), 16 if is_sparse(rows) else 256
    if all((part(start, start + step) == first).all() for start in range(0, size, step)):
        raise InputError(f"All rows of {source} are equal, so there is nothing to lay out.")
