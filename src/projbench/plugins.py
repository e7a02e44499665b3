"""Methods, data sets and metrics that other packages register by entry point."""

from functools import cache
from importlib import metadata
from typing import Any, Literal

from projbench.errors import InputError

Kind = Literal["methods", "datasets", "metrics"]


@cache
def registered(kind: Kind) -> dict[str, metadata.EntryPoint]:
    """Nothing is imported. Callers look at projbench's own names first, so none can be replaced."""
    return {entry.name: entry for entry in metadata.entry_points(group=f"projbench.{kind}")}


def load_plugin(kind: Kind, name: str) -> Any:
    entry = registered(kind)[name]
    try:
        return entry.load()
    except Exception as error:
        raise InputError(
            f"Loading {name} raised {error!r}. Repair or uninstall {provider(kind, name)}."
        ) from error


def provider(kind: Kind, name: str) -> str:
    """The package that registered it, with its version."""
    package = registered(kind)[name].dist
    return f"{package.name} {package.version}" if package else "its package"
