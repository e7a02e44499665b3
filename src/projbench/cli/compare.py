"""``projbench compare``."""

from pathlib import Path
from typing import Annotated

import typer

from projbench.cli.options import option


def compare(
    base: Annotated[Path, typer.Argument(help="A run's folder, or its results.parquet.")],
    new: Annotated[Path | None, typer.Argument(help="The run to hold to it.")] = None,
    between: Annotated[
        tuple[str, str] | None,
        option(text="Hold variant B of one run to its variant A.", metavar="A B"),
    ] = None,
    min_time: Annotated[float, option(text="Ignore a smaller share (default 0.1).")] = 0.1,
    min_memory: Annotated[float, option(text="Ignore a smaller share (default 0.1).")] = 0.1,
    min_quality: Annotated[float, option(text="Ignore a smaller change (default 0.01).")] = 0.01,
    across_hardware: Annotated[
        bool, option("--across-hardware", text="Compare times from different hardware.")
    ] = False,
    quality_only: Annotated[bool, option("--quality-only", text="Ignore time and memory.")] = False,
    markdown: Annotated[bool, option("--markdown", text="Print for a pull request.")] = False,
) -> None:
    """List what got slower, bigger or worse; exits 1 if anything did."""
    from projbench.api import comparing
    from projbench.cli.printing import print_changes

    changes = comparing.compare(
        base,
        new,
        between=between,
        min_time=min_time,
        min_memory=min_memory,
        min_quality=min_quality,
        across_hardware=across_hardware,
        quality_only=quality_only,
    )
    print_changes(changes, markdown)
    raise typer.Exit(int((changes["verdict"] == "worse").any()))
