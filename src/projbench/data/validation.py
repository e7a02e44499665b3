"""The one pass that checks a data set's rows and takes their fingerprint."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from projbench.data.arrays import check_matrix, dense, is_sparse, unit_rows
from projbench.data.dataset import Fingerprint, fingerprint
from projbench.data.downloads import data_folder
from projbench.data.limits import MIN_ROWS
from projbench.data.shards import Shards
from projbench.errors import InputError

_WORTH_REMEMBERING = 2**27  # values


class Validated(NamedTuple):
    fingerprint: str
    needs_float64: bool


def validate(
    rows: Any, labels: np.ndarray | None, name: str, distance: str, slow_files: tuple[Path, ...]
) -> Validated:
    """For large files that take far longer to decode than to hash, the outcome is kept."""
    if not (slow_files and isinstance(rows, Shards) and np.prod(rows.shape) >= _WORTH_REMEMBERING):
        return _read_through(rows, labels, name, distance)
    with ThreadPoolExecutor() as readers:
        contents = list(readers.map(_file_hash, slow_files))
    key = fingerprint(contents, rows.columns, labels, distance)
    note = data_folder() / "vetted" / f"{key}.json"
    with suppress(OSError, ValueError):
        return Validated(**json.loads(note.read_text()))
    validated = _read_through(rows, labels, name, distance)
    with suppress(OSError):  # a data folder may be read-only
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(json.dumps(validated._asdict()))
    return validated


def needs_float64(rows: Any, magnitude: float) -> bool:
    """Whether float32 would blur the rows: far from the origin, close together or out of range."""
    if np.can_cast(rows.dtype, np.float32):
        return False
    sample = dense(rows[:: max(1, rows.shape[0] // 256)]).astype(np.float64)
    spread = np.median(np.abs(sample - np.median(sample, axis=0)).max(axis=1))
    return bool(magnitude > 100 * spread or not 1e-15 < magnitude < 1e15)


def _file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_through(rows: Any, labels: np.ndarray | None, name: str, distance: str) -> Validated:
    digest, cosine = Fingerprint(), distance == "cosine"
    visit = None if is_sparse(rows) else digest.begin_array(rows)
    magnitude = check_matrix(rows, name, distance, visit).magnitude
    _check_variety(rows, name, cosine)
    mark = digest.finish(*[rows] * is_sparse(rows), labels, cosine)
    return Validated(mark, needs_float64(rows, magnitude))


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
