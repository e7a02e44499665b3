"""AnnData's .h5ad. A dense matrix stays on disk."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from projbench.data.formats.table import ReadOptions, Table, listed, option_hint
from projbench.data.limits import check_shape, require_memory
from projbench.data.shards import Part, Shards
from projbench.errors import InputError, install_command, unknown_name

_PART_VALUES = 2**22


def read(path: Path, options: ReadOptions) -> Table:
    try:
        import h5py
        from anndata.io import read_elem
    except ImportError:
        raise InputError(f"Reading {path} needs AnnData: {install_command('anndata')}") from None
    try:
        file = h5py.File(path, "r")  # open for as long as the rows may be read
        cells: Any = read_elem(file["obs"])
    except (OSError, KeyError) as error:
        raise InputError(f"Cannot read {path} as AnnData: {error}") from error
    matrices = {"X": "X"} if "X" in file else {}
    matrices |= {n: f"{group}/{n}" for group in ("obsm", "layers") for n in file.get(group, [])}
    chosen = (options.use or ["X"])[0]
    if chosen not in matrices:
        raise InputError(
            f"{path} has no matrix {chosen}, but it has: {listed(list(matrices))}. "
            f"To choose, {option_hint('use=NAME')}."
        )
    for name in {options.label, options.id} - {None, *cells}:
        raise unknown_name(f"column of obs in {path}:", name, cells)
    stored = file[matrices[chosen]]
    features: Any = read_elem(file["var"])
    names = () if matrices[chosen].startswith("obsm/") else features.index
    if isinstance(stored, h5py.Dataset):
        rows = _on_disk(stored, path)
    else:
        size = sum(member.nbytes for member in stored.values() if isinstance(member, h5py.Dataset))
        require_memory(2 * size, f"Reading {path}", "Choose a smaller matrix with [use=NAME]")
        rows = read_elem(stored)
        names = getattr(rows, "columns", names)
        rows = rows.tocsr() if hasattr(rows, "tocsr") else np.asarray(rows)
    labels = None if options.label is None else cells[options.label].to_numpy()
    ids = (cells[options.id] if options.id else cells.index).to_numpy()
    left_out = tuple(n for n in [*matrices, *cells] if n not in (chosen, options.label, options.id))
    id_name = options.id or "obs_names"
    names = tuple(map(str, names))
    if names == tuple(map(str, range(len(names)))):  # what AnnData calls features with no names
        names = ()
    table = Table(rows, labels, options.label, ids, id_name, left_out, (f"rows from {chosen}",))
    return table._replace(feature_names=names)


def _on_disk(stored: Any, path: Path) -> Any:
    if stored.ndim != 2:
        return stored[()]
    size, width = stored.shape
    check_shape(size, width, path)
    step = max(1, _PART_VALUES // max(1, width))
    parts = [
        Part(
            min(step, size - at), partial(stored.__getitem__, np.s_[at : at + step]), str(path), at
        )
        for at in range(0, size, step)
    ]
    return Shards(parts, width, stored.dtype)
