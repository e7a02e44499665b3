"""Any scikit-learn-style class or object as a method, such as ``./file.py:Class``."""

import inspect
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from projbench.errors import InputError, install_command
from projbench.methods.base import Context, Method, version
from projbench.methods.user_class import UserClass
from projbench.methods.user_code import own_environment, survey
from projbench.overwriting import texts_in

# Constructor parameters that are filled from the trial, if the class has them.
_FROM_CONTEXT = {
    "random_state": "seed",
    "seed": "seed",
    "n_jobs": "threads",
    "threads": "threads",
    "num_threads": "threads",
    "device": "device",
}
_DECLARED = ("mode", "device", "supervised", "name")


@dataclass(frozen=True)
class ClassInfo:
    """What importing a class showed. It may have been imported in another process."""

    accepted: tuple[str, ...] = ()  # its constructor's parameters
    open_ended: bool = True  # whether it takes any other keyword too
    default_texts: dict[str, list[str]] = field(default_factory=dict)  # possible paths
    preset: dict[str, Any] = field(default_factory=dict)  # where an object differs from its class
    declared: dict[str, Any] = field(default_factory=dict)  # options set as class attributes
    methods: tuple[str, ...] = ()
    distributions: tuple[str, ...] = ()
    missing: str | None = None  # why it could not be imported, in which case nothing is known


def inspect_class(user_class: UserClass) -> ClassInfo:
    try:
        found = user_class.load()
    except ModuleNotFoundError as error:
        remedy = "add its package to requires" if own_environment() else install_command("PACKAGE")
        return ClassInfo(missing=f"{error.name} is not installed: {remedy}")
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"Importing {user_class.place} raised {error!r}.") from error
    kind = type(found) if user_class.is_object else found
    parameters = inspect.signature(kind).parameters
    values = defaults = {name: parameter.default for name, parameter in parameters.items()}
    if user_class.is_object:
        values = {name: getattr(found, name) for name in defaults if hasattr(found, name)}
    return ClassInfo(
        tuple(values),
        any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()),
        {name: texts_in(value) for name, value in values.items()},
        {name: _plain(v) for name, v in values.items() if repr(v) != repr(defaults[name])},
        {
            name: value
            for name in _DECLARED
            if isinstance(value := getattr(kind, name, None), str | bool)
        },
        tuple(name for name in ("fit", "transform", "fit_transform") if hasattr(found, name)),
        survey(user_class.imports)[1],
    )


@dataclass(kw_only=True, repr=False, eq=False)
class Custom(Method):
    user_class: UserClass
    info: ClassInfo
    params: dict[str, Any]

    def settings(self, context: Context) -> dict[str, Any]:
        return self.info.preset | self._arguments(context)

    def build(self, context: Context) -> Any:
        found, arguments = self.user_class.load(), self._arguments(context)
        if not self.user_class.is_object:
            return found(**arguments)
        if hasattr(found, "set_params"):
            return found.set_params(**arguments)
        vars(found).update(arguments)
        return found

    def _arguments(self, context: Context) -> dict[str, Any]:
        offered = {name: getattr(context, field) for name, field in _FROM_CONTEXT.items()}
        offered["n_components"] = 2
        wanted = set(self.info.accepted) - self.info.preset.keys()
        return {name: value for name, value in offered.items() if name in wanted} | self.params

    def parameters(self) -> list[str]:
        return list(self.info.accepted)

    def unavailable(self) -> str | None:
        return self.info.missing

    def import_folder(self) -> str | None:
        return self.user_class.import_folder

    def code_files(self) -> list[Path]:
        home = Path(self.user_class.home)
        return [*home.glob("*.py"), *(home / name for name, _ in self.user_class.companions)]

    def named_paths(self) -> list[str]:
        return texts_in(self.info.default_texts | self.params)

    def versions(self) -> dict[str, str]:
        names = ("numpy", *(self.info.distributions or self.user_class.distributions))
        return {name: found for name in names if (found := version(name))}

    def source_hash(self) -> str:
        return self.user_class.code_hash


def _plain(value: Any) -> Any:
    if type(value) in (bool, int, float, str, type(None)):
        return value
    return re.sub(r" at 0x\w+", "", repr(value))  # an address would differ in every process
