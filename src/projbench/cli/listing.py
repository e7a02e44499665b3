"""``projbench list``."""

from typing import Annotated

import typer

from projbench.errors import unknown_name


def list_(
    kind: Annotated[
        str | None, typer.Argument(help="methods, datasets, metrics or suites.")
    ] = None,
) -> None:
    """List what projbench has."""
    from projbench.api.listing import LISTS
    from projbench.cli.printing import print_table

    if kind is not None and kind not in LISTS:
        raise unknown_name("list", kind, LISTS)
    for name in [kind] if kind else LISTS:
        print_table(*LISTS[name]())
