""".npy, which is memory-mapped, and .npz, dense or SciPy's sparse."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from projbench.data.formats.table import ReadOptions, Table, option_hint
from projbench.data.limits import require_memory
from projbench.errors import InputError, unknown_name

_LABEL_NAMES = ("y", "labels", "label", "target")


def read(path: Path, options: ReadOptions) -> Table:
    arrays = read_arrays(path)
    if {"format", "data", "shape"} <= arrays.keys():
        from scipy import sparse

        arrays = {"X": sparse.load_npz(path).tocsr()}
    for name in filter(None, [options.label, options.id, *options.use]):
        if name not in arrays:
            raise unknown_name(f"array in {path}:", name, arrays)
    label = options.label or next((n for n in _LABEL_NAMES if _is_column(arrays.get(n))), None)
    labels, ids = arrays.pop(label or "", None), arrays.pop(options.id or "", None)
    tables = list(options.use) or [name for name, array in arrays.items() if array.ndim == 2]
    if len(arrays) > 1 and len(tables) != 1 and "X" not in tables:
        found = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise InputError(
            f"{path} should have one 2-D array, or one named X. It has: {found}. "
            f"To choose, {option_hint('use=NAME')}."
        )
    if not arrays:
        raise InputError(f"{path} holds no rows.")
    chosen = "X" if "X" in tables else (tables or list(arrays))[0]
    rows = arrays.pop(chosen)
    remarks = (f"rows from {chosen}",) if arrays else ()
    return Table(rows, labels, label, ids, options.id, tuple(arrays), remarks)


def read_arrays(path: Path) -> dict[str, Any]:
    try:
        contents = np.load(path, mmap_mode="r", allow_pickle=False)
        if isinstance(contents, np.ndarray):
            return {"X": np.asarray(contents)}
        with contents:
            unpacked = sum(member.file_size for member in contents.zip.infolist())
            require_memory(unpacked, f"Unpacking {path}", "Save it as .npy, which stays on disk")
            return dict(contents)
    except InputError:
        raise
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        pickled = "pickle" in str(error) or "Python objects" in str(error)
        cause = "it is not a plain array of numbers or text" if pickled else error
        raise InputError(f"Cannot read {path}: {cause}.") from error


def _is_column(array: Any) -> bool:
    return array is not None and array.shape[1:] in ((), (1,))
