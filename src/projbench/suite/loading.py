"""From a suite's name or file, and the flags that override it, to a checked Suite."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from projbench.data.catalogue import DATASET_NAMES
from projbench.data.files import find_files
from projbench.errors import InputError, unknown_name
from projbench.methods.requirements import local_path
from projbench.methods.spec import format_spec, parse_spec
from projbench.suite.schema import Suite
from projbench.suite.sources import split_source

_BUILT_IN = Path(__file__).parent / "builtin"


def builtin_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_BUILT_IN.glob("*.yaml"))}


def load_suite(source: str | Path | Mapping[str, Any] | None = None, **overrides: Any) -> Suite:
    """With no source, and no data, methods or sizes either, this is ``quick``."""
    overrides = {key: _plain(value) for key, value in overrides.items() if value is not None}
    if source is None and not overrides.keys() & {"datasets", "methods", "sizes"}:
        source = "quick"
    given = _plain(source) if isinstance(source, Mapping) else _read(str(source)) if source else {}
    if overrides.get("label") and not overrides.get("datasets"):  # the flag beats the file
        for entry in given.get("datasets", []):
            if isinstance(entry, dict):
                entry.pop("label", None)
    try:
        return Suite.model_validate(given | overrides)
    except ValidationError as error:
        first = error.errors()[0]
        cause = first.get("ctx", {}).get("error")
        if isinstance(cause, InputError):
            raise cause from None
        message = f"{first['loc'][0]}: {first['msg'].lower()}, not {first['input']!r}."
        raise InputError(message if first["loc"] else first["msg"]) from None


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def suite_file(source: object) -> Path | None:
    """The file that ``load_suite`` reads for this source, if any."""
    if not isinstance(source, str | os.PathLike):
        return None
    return builtin_suites().get(str(source)) or Path(source).expanduser()


def _read(source: str) -> dict[str, Any]:
    path = suite_file(source)
    assert path
    if not path.is_file():
        if path.suffix:
            raise InputError(f"There is no suite file {source}.")
        raise unknown_name("suite", source, builtin_suites())
    try:
        given = yaml.load(path.read_bytes(), _StrictLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(given, dict):
        raise InputError(f"{path} should hold settings such as 'datasets:' and 'methods:'.")
    folder = path.absolute().parent
    if "datasets" in given:
        given["datasets"] = _anchored_data(given["datasets"], folder)
    if "methods" in given:
        given["methods"] = _anchored_requires(given["methods"], folder)
    return {"name": path.stem} | _anchored(given, folder)


def _anchored_data(entry: Any, folder: Path) -> Any:
    """A data set may also be a folder or a pattern, and have options."""
    if isinstance(entry, list):
        return [_anchored_data(item, folder) for item in entry]
    if isinstance(entry, dict) and "dataset" in entry:
        return entry | {"dataset": _anchored_data(entry["dataset"], folder)}
    if isinstance(entry, str):
        source, options = split_source(entry)
        if source not in DATASET_NAMES and find_files(folder / source):
            return f"{folder / source}{options}"
    return entry


def _anchored_requires(entry: Any, folder: Path, inside: bool = False) -> Any:
    """``inside`` is whether the entry is the value of a ``requires``."""
    if isinstance(entry, list):
        return [_anchored_requires(item, folder, inside) for item in entry]
    if isinstance(entry, dict):
        return {k: _anchored_requires(v, folder, k == "requires") for k, v in entry.items()}
    if isinstance(entry, str) and inside and (local := local_path(entry)):
        return f"{folder / Path(local[0]).expanduser()}{local[1]}"
    if isinstance(entry, str) and re.search(r"[\[,]\s*requires\s*=", entry):
        target, params = parse_spec(entry)
        return format_spec(target, _anchored_requires(params, folder))
    return entry


def _anchored(value: Any, folder: Path) -> Any:
    """Paths in a suite file are relative to that file."""
    if isinstance(value, dict):
        text = ("name", "description")
        return {k: v if k in text else _anchored(v, folder) for k, v in value.items()}
    if isinstance(value, list):
        return [_anchored(item, folder) for item in value]
    if isinstance(value, str) and value not in DATASET_NAMES:
        file, colon, rest = value.partition(".py:")
        beside = folder / (file + colon[:-1])
        if beside.suffix and "[" not in beside.suffix and beside.is_file():
            return f"{beside}{colon[-1:]}{rest}"
    return value


class _StrictLoader(yaml.SafeLoader):
    """PyYAML lets a repeated key silently replace the first."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [str(key.value) for key, _ in node.value]
        for (key, _), name in zip(node.value, keys, strict=True):
            if keys.count(name) > 1:
                raise yaml.MarkedYAMLError(
                    problem=f"{name} is set twice", problem_mark=key.start_mark
                )
        return super().construct_mapping(node, deep)
