"""The ``projbench`` command. Each command imports what it needs, so that ``--help`` is quick."""

import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from projbench.cli import compare, doctor, embed, fetch, listing, report, run, score
from projbench.cli.options import note, option
from projbench.errors import InputError

app = typer.Typer(
    help="Time, memory and quality of 2-D projection methods, from a thousand rows to a million.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def common(
    traceback: Annotated[bool, option("--traceback", text="Show an error's traceback.")] = False,
) -> None:
    if traceback:
        os.environ["PROJBENCH_TRACEBACK"] = "1"


for command in (
    run.run,
    report.report,
    compare.compare,
    embed.embed,
    score.score,
    fetch.fetch,
    listing.list_,
    doctor.doctor,
):
    app.command(command.__name__.rstrip("_"))(command)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that cleanup runs
    sys.path.append(str(Path.cwd()))  # as for python -m, so that module:Class finds a local module
    try:
        app(prog_name="projbench")
    except Exception as error:
        if os.environ.get("PROJBENCH_TRACEBACK"):
            raise
        unforeseen = f"{error!r}. For the details, run projbench --traceback with the same command."
        note(f"Error: {error if isinstance(error, InputError | OSError) else unforeseen}")
        sys.exit(2 if isinstance(error, InputError) else 1)
