"""Reading files beside the libraries' own calls, and every command on inputs of other shapes.

python -m bench.files [reading] [commands]
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet
from scipy import sparse

from bench.common import Table, generated, timed
from projbench.data.arrays import dense
from projbench.data.catalogue import load_dataset, open_rows
from projbench.data.synthetic import Manifolds


def _tensor(table: pa.Table) -> np.ndarray:
    return np.concatenate([np.asarray(batch.to_tensor()) for batch in table.to_batches()])


def _lists(path: Path) -> np.ndarray:
    return parquet.read_table(path)[0].combine_chunks().flatten().to_numpy().reshape(-1, 100)


def _list_column(rows: np.ndarray) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])


def _write_h5ad(rows: np.ndarray, path: Path) -> None:
    with pd.option_context("future.infer_string", False):  # anndata cannot write Arrow's strings
        anndata.AnnData(rows).write_h5ad(path)


def reading(table: Table) -> None:
    """Both sides end with one array in row order."""
    rows = generated(Manifolds(100), 1_000_000)[0]
    columns = pa.Table.from_pandas(pd.DataFrame(rows).add_prefix("f"))
    formats: dict[str, tuple[Callable[[Path], object], Callable[[Path], object]]] = {
        "rows.npy": (lambda path: np.save(path, rows), np.load),
        "rows.npz": (lambda path: np.savez(path, X=rows), lambda path: np.load(path)["X"]),
        "rows.csv": (
            lambda path: csv.write_csv(columns, path),
            lambda path: _tensor(csv.read_csv(path)),
        ),
        "columns.parquet": (
            lambda path: parquet.write_table(columns, path),
            lambda path: _tensor(parquet.read_table(path)),
        ),
        "lists.parquet": (
            lambda path: parquet.write_table(pa.table({"v": _list_column(rows)}), path),
            _lists,
        ),
        "rows.h5ad": (lambda path: _write_h5ad(rows, path), anndata.read_h5ad),
    }

    def ours(path: Path) -> np.ndarray:
        found = dense(open_rows(str(path)).rows)
        return found.copy() if path.suffix == ".npy" else found  # a map would cost nothing

    with tempfile.TemporaryDirectory() as folder:
        for name, (write, library) in formats.items():
            write(path := Path(folder, name))
            np.testing.assert_allclose(ours(path)[::1000], rows[::1000], rtol=1e-6)
            pairs = np.median(
                [[timed(read, path)[0] for read in (ours, library)] for _ in range(3)], 0
            )
            case = f"1M x 100, {name}"
            table.add(case, "reading, s", pairs[0])
            table.add(case, "over the library's call", pairs[0] / pairs[1], "<= 1.3")
            table.add(
                case,
                "with the checks and the fingerprint, s",
                timed(load_dataset, str(path), "")[0],
            )
            path.unlink()


def commands(table: Table) -> None:
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:

        def command(case: str, figure: str, line: str, target: str = "") -> None:
            full = [sys.executable, "-m", "projbench", *line.split()]
            seconds, _ = timed(subprocess.run, full, cwd=folder, check=True, capture_output=True)
            table.add(case, f"{figure}, s", seconds, target)

        command("no input", "--help", "--help", "<= 0.5")
        command("no input", "list", "list")
        pd.DataFrame(rng.random((300, 5))).add_prefix("f").to_csv(Path(folder, "small.csv"))
        words = sparse.random_array((50_000, 3000), density=0.01, dtype=np.float32, rng=rng)
        sparse.save_npz(Path(folder, "sparse.npz"), words.tocsr())
        Path(folder, "shards").mkdir()
        rows = (generated(Manifolds(384), 2_000_000)[0] - 0.5).astype(np.float16)
        for number, part in enumerate(np.split(rows, 20)):
            shard = pa.table({"embedding": _list_column(part)})
            parquet.write_table(shard, Path(folder, "shards", f"part-{number}.parquet"))
        del rows
        for case, data, sizes in [
            ("300 x 5 CSV", "small.csv", "300"),
            ("50K x 3,000 sparse", "sparse.npz", "10k,50k"),
            ("2M x 384 float16 shards, cosine", "shards --distance cosine", "10k,2M"),
        ]:
            run = f"run --dataset {data} --method ssnp --method pca --sizes {sizes} --repeats 1"
            command(case, "run --dry-run", f"{run} --dry-run")
            command(case, "run", f"{run} --strict --out run")
            command(case, "run, when finished", f"{run} --out run")
            command(case, "report", "report run")
            command(case, "compare", "compare run run")
            command(case, "embed", f"embed {data} --method ssnp --out layout.parquet")
            command(case, "score", f"score {data} layout.parquet")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["reading", "commands"]:
        {"reading": reading, "commands": commands}[name](Table("files"))
