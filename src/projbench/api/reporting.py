"""``projbench report``: rebuild one run's tables and page, or merge several runs."""

from contextlib import nullcontext
from pathlib import Path

from projbench.errors import InputError
from projbench.report.page import write_report
from projbench.results.merging import merged_results
from projbench.results.store import Store
from projbench.results.table import write_tables
from projbench.suite.schema import parse_sizes


def rebuild(
    folders: list[Path], out: Path | None = None, export: bool = False, predict: str | None = None
) -> Path:
    """Returns the page's path. ``predict`` is sizes, such as ``5M,20M``."""
    sizes = [] if predict is None else parse_sizes(predict)
    out = out or (folders[0] if len(folders) == 1 else Path("runs") / "merged")
    if Store(out).exists() and [out.resolve()] != [folder.resolve() for folder in folders]:
        raise InputError(
            f"{out} holds a run, whose own report would be lost. Choose another --out."
        )
    table = merged_results([Store(folder) for folder in folders]).drop(columns="run")
    # A run's own report may be rebuilt while it is going, so its lock is not asked for.
    with nullcontext() if Store(out).exists() else Store(out).owned():
        page = write_report(folders, out, export, sizes)
        write_tables(table, out)
    return page
