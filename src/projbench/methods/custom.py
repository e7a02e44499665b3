"""Any scikit-learn-style class as a method: ``package:Class`` or ``./file.py:Class``."""

import hashlib
import inspect
import sys
import tokenize
from dataclasses import dataclass
from functools import cache, reduce
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from projbench.errors import InputError, install_command, unknown_name
from projbench.methods.base import Context, Method, version
from projbench.methods.user_code import enter_folder, make_importable, survey, travelling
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


@dataclass(kw_only=True, repr=False, eq=False)
class Custom(Method):
    """Carries the text of its file and of those beside it that it imports, for the workers."""

    place: str
    class_name: str
    source: str | None
    home: str  # the folder where it was found, or where the command runs
    params: dict[str, Any]
    accepted: tuple[str, ...] = ()
    default_texts: tuple[str, ...] = ()
    code_hash: str = ""
    distributions: tuple[str, ...] = ()
    missing: str | None = None
    companions: tuple[tuple[str, bytes], ...] = ()

    @classmethod
    def locate(cls, target: str, params: dict[str, Any]) -> "Custom":
        place, _, class_name = target.rpartition(":")
        source = None
        if place.endswith(".py"):
            try:
                with tokenize.open(Path(place).expanduser()) as file:
                    source = file.read()
            except (OSError, SyntaxError, UnicodeError) as error:
                raise InputError(f"Cannot read the method file {place}: {error}") from error
        home = Path.cwd() if source is None else Path(place).expanduser().absolute().parent
        return cls(place=place, class_name=class_name, source=source, home=str(home), params=params)

    def inspect(self) -> type | None:
        """Import the class and note what it takes. None if a module it needs is not installed."""
        try:
            found = self._load()
        except ModuleNotFoundError as error:
            self.missing = f"{error.name} is not installed: {install_command('PACKAGE')}"
            return None
        except InputError:
            raise
        except (Exception, SystemExit) as error:
            raise InputError(f"Importing {self.place} raised {error!r}.") from error
        parameters = inspect.signature(found).parameters
        self.accepted = tuple(parameters)
        defaults = [p.default for name, p in parameters.items() if name not in self.params]
        self.default_texts = tuple(texts_in(defaults))
        if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
            for name in self.params.keys() - parameters.keys():
                raise unknown_name(f"{self.class_name} parameter", name, parameters)
        self.code_hash, self.distributions, files = survey(self.source or f"import {self.place}")
        self.companions = travelling(files, Path(self.home))
        return found

    def settings(self, context: Context) -> dict[str, Any]:
        offered = {name: getattr(context, field) for name, field in _FROM_CONTEXT.items()}
        offered["n_components"] = 2
        return {k: v for k, v in offered.items() if k in self.accepted} | self.params

    def build(self, context: Context) -> Any:
        return self._load()(**self.settings(context))

    def unavailable(self) -> str | None:
        return self.missing

    def import_folder(self) -> str | None:
        return self.home if self.source or self.companions else None

    def code_files(self) -> list[Path]:
        home = Path(self.home)
        return [*home.glob("*.py"), *(home / name for name, _ in self.companions)]

    def named_paths(self) -> list[str]:
        return [*texts_in(self.params), *self.default_texts]

    def versions(self) -> dict[str, str]:
        names = ("numpy", *self.distributions)
        return {name: found for name in names if (found := version(name))}

    def source_hash(self) -> str:
        return self.code_hash

    def _load(self) -> Any:
        if folder := self.import_folder():
            enter_folder(folder)
        make_importable(self.companions)
        module = import_module(self.place) if self.source is None else _run(self.source, self.place)
        try:
            return reduce(getattr, self.class_name.split("."), module)
        except AttributeError:
            classes = [name for name, value in vars(module).items() if inspect.isclass(value)]
            raise unknown_name(f"class in {self.place}:", self.class_name, classes) from None


@cache
def _run(source: str, path: str) -> ModuleType:
    module = ModuleType(f"projbench_user_{hashlib.sha256(source.encode()).hexdigest()[:12]}")
    module.__file__ = path
    sys.modules[module.__name__] = module
    exec(compile(source, path, "exec"), vars(module))
    return module
