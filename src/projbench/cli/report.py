"""``projbench report``."""

from pathlib import Path
from typing import Annotated

import typer

from projbench.cli.options import option


def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...")],
    out: Annotated[
        Path | None,
        option(text="Where to write (default: the folder, or runs/merged for several)."),
    ] = None,
    export: Annotated[
        bool, option("--export", text="Also write each figure and table as files.")
    ] = False,
    predict: Annotated[
        str | None, option(text="Predict time and memory at these sizes.", metavar="5M,20M")
    ] = None,
) -> None:
    """Rebuild a run's report, or merge several runs into one."""
    from projbench.api.reporting import rebuild

    print(f"Report: {rebuild(folders, out, export, predict).absolute()}")
