"""What several commands share."""

import sys
from typing import Annotated, Any

import typer


def option(*names: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


Label = Annotated[
    str | None, option(text="A column or array of the data, or a file.", metavar="COLUMN|FILE")
]


Distance = Annotated[str | None, option(text="euclidean (default) or cosine.")]
Device = Annotated[str | None, option(text="auto (default), cpu or cuda.")]
Metrics = Annotated[list[str] | None, option(text="Only this metric; repeatable.")]


def note(text: str) -> None:
    print(text, file=sys.stderr)
