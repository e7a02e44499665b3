"""How a data set is named: ``mnist``, ``blobs[features=700]``, ``cells.csv[header=false]``."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from projbench.data.catalogue import DATASET_NAMES, IN_MEMORY, Given, check_dataset, open_rows
from projbench.data.formats.table import Table
from projbench.errors import InputError, unknown_name
from projbench.methods.spec import format_spec, parse_spec

_WITH_OPTIONS = re.compile(r"(.+?)(\[\s*\w+\s*=.*\])", re.DOTALL)  # part-[0-9].npy is a pattern


class DatasetChoice(BaseModel):
    source: str  # a name, a path or a pattern
    name: str
    params: dict[str, Any]
    label: str | None = None
    scale: Literal["none", "minmax"] = "none"

    @classmethod
    def of(
        cls, source: str, params: dict[str, Any], swept: dict[str, Any], label: str | None
    ) -> "DatasetChoice":
        """``label`` is for files that name none of their own."""
        params = dict(params)
        own = {key: params.pop(key) for key in ("name", "label", "scale") if key in params}
        check_dataset(source, params)
        built_in = source in DATASET_NAMES
        if built_in and own.keys() - {"name"}:
            raise InputError(f"{source} is built in, so its labels and scaling are fixed.")
        if own.get("scale", "none") not in ("none", "minmax"):
            raise unknown_name("scale", own["scale"], ["none", "minmax"])
        path = Path(source.removeprefix(IN_MEMORY))
        short = str(Path(*path.parts[-2:])) if "*" in path.name else path.name or source
        name = format_spec(str(own.get("name", short)), swept if "name" in own else params)
        label = own.get("label", None if built_in else label)
        return cls(
            source=source,
            name=name,
            params=params,
            label=None if label is None else str(label),
            scale=own.get("scale", "none"),
        )


def split_source(text: str) -> tuple[str, str]:
    """Into the name or path, and the options in brackets if there are any."""
    match = _WITH_OPTIONS.fullmatch(text)
    return (match[1], match[2]) if match and not Path(text).expanduser().exists() else (text, "")


def parse_source(text: str) -> tuple[str, dict[str, Any]]:
    source, options = split_source(text)
    return source, parse_spec(f"data{options}")[1]


def open_source(data: Any, label: Any = None, raw: bool = False, **options: Any) -> Table:
    """For the commands that take one data set. It, and its label, may be in memory.

    As in a suite, ``data`` may be a mapping of ``dataset`` and its options.
    """
    params = dict(data) if isinstance(data, Mapping) and "dataset" in data else {"dataset": data}
    data = params.pop("dataset")
    if isinstance(data, str | os.PathLike):
        source, bracketed = parse_source(os.fspath(data))
        params = bracketed | params
    else:
        source = f"{IN_MEMORY}the data"
    own = params.pop("label", None)
    label = label if own is None else own
    if label is not None and source in DATASET_NAMES:
        raise InputError(f"{source} is built in and has its own labels; leave out --label.")
    named = isinstance(label, str | os.PathLike | int)
    params |= {name: value for name, value in options.items() if value is not None}
    choice = DatasetChoice.of(source, params, {}, str(label) if named else None)
    given = Given(data, None if named else label)
    return open_rows(source, choice.params, choice.label, choice.scale == "minmax", given, raw)


def set_aside_arrays(settings: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Given]]:
    """The settings with a source's name in place of each data set that is in memory, and those."""
    settings, found = dict(settings), {}
    entries, shared = settings.get("datasets"), None
    if _in_memory(settings.get("label")) or isinstance(settings.get("label"), list):
        shared = settings.pop("label")
    if entries is not None:
        listed = isinstance(entries, list | tuple) and not _in_memory(entries)
        settings["datasets"] = entries = list(entries) if listed else [entries]
    for place, entry in enumerate(entries or []):
        options = dict(entry) if isinstance(entry, dict) else {"dataset": entry}
        if _in_memory(options.get("dataset")):
            own = (
                None if isinstance(options.get("label"), str | Path) else options.pop("label", None)
            )
            name = "data" if len(entries or []) == 1 else f"data {place + 1}"
            found[IN_MEMORY + name] = Given(options["dataset"], shared if own is None else own)
            settings["datasets"][place] = options | {"dataset": IN_MEMORY + name}
    if shared is not None and not found:
        raise InputError("For a file, label is a column's name or another file.")
    return settings, found


def _in_memory(value: Any) -> bool:
    if isinstance(value, tuple) and len(value) == 2:  # rows and labels, as scikit-learn gives them
        return _in_memory(value[0]) and not isinstance(value[1], str) and _dimensions(value[1]) < 2
    return _dimensions(value) > 0


def _dimensions(value: Any) -> int:
    return len(getattr(value, "shape", ()))
