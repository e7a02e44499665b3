"""A user's class, packed with its code so that any process on any node can load it."""

import hashlib
import inspect
import pickletools
import re
import sys
import tokenize
from dataclasses import dataclass
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import Any

import cloudpickle

from projbench.errors import InputError, unknown_name
from projbench.methods.user_code import (
    enter_folder,
    import_source,
    make_importable,
    survey,
    travelling,
)

IN_MEMORY = "in-memory"  # in place of a module, for what was passed itself
# cloudpickle tags each class with a random number, which says nothing about its code.
_CLASS_TAG = re.compile(rb"\x8c [0-9a-f]{12}4[0-9a-f]{19}(?=\x94Nt)")
_NAME = re.compile(r"[A-Za-z]\w*(\.\w+)*", re.ASCII)


@dataclass(frozen=True)
class UserClass:
    place: str  # a module's name or a file's path
    name: str
    home: str  # the folder where it was found, or where the command runs
    source: str | None  # the file's text
    pickled: bytes | None  # a class that no other process could import, or an estimator object
    is_object: bool
    imports: str  # code that imports what it needs
    code_hash: str
    distributions: tuple[str, ...]  # the installed packages that it imports
    companions: tuple[tuple[str, bytes], ...]  # the files beside it that it imports

    @classmethod
    def locate(cls, target: str, given: Any = None) -> "UserClass":
        """Reads and hashes its code, and runs none. ``given`` is the class or object itself."""
        place, _, name = target.rpartition(":")
        source, pickled, home = None, None, Path.cwd()
        if given is None and place == IN_MEMORY:
            raise InputError(f"{name} was a Python object, which no suite holds: pass it to run.")
        if given is None and place == "__main__":
            given = _member(sys.modules[place], name, place)
        if given is not None:
            pickled = _pickled(given, name)
            imports = "".join(f"import {module}\n" for module in _modules_in(pickled))
        elif place.endswith(".py"):
            imports = source = read_source(place)
            home = Path(place).expanduser().absolute().parent
            enter_folder(str(home))
        else:
            imports = f"import {place}"
        code_hash, distributions, files = survey(imports)
        if pickled:
            contents = _CLASS_TAG.sub(b"", pickled) + code_hash.encode()
            code_hash = hashlib.sha256(contents).hexdigest()[:16]
        is_object = given is not None and not inspect.isclass(given)
        code = imports, code_hash, distributions, travelling(files, home)
        return cls(place, name, str(home), source, pickled, is_object, *code)

    @property
    def import_folder(self) -> str | None:
        return self.home if self.source or self.companions else None

    def load(self) -> Any:
        """The class, or a new copy of the object."""
        if self.import_folder:
            enter_folder(self.home)
        make_importable(self.companions)
        if self.pickled:
            return cloudpickle.loads(self.pickled)
        if self.source is None:
            return _member(import_module(self.place), self.name, self.place)
        path = Path(self.home, Path(self.place).name)
        return _member(import_source(self.source, str(path)), self.name, self.place)


def read_source(path: str) -> str:
    try:
        with tokenize.open(Path(path).expanduser()) as file:
            return file.read()
    except (OSError, SyntaxError, UnicodeError) as error:
        raise InputError(f"Cannot read the method file {path}: {error}") from error


def _member(module: Any, name: str, place: str) -> Any:
    try:
        return reduce(getattr, name.split("."), module)
    except AttributeError:
        classes = [name for name, value in vars(module).items() if inspect.isclass(value)]
        raise unknown_name(f"class in {place}:", name, classes) from None


def _pickled(given: Any, name: str) -> bytes:
    try:
        return cloudpickle.dumps(given)
    except Exception as error:
        raise InputError(f"{name} cannot be sent to a worker: {error}.") from error


def _modules_in(pickled: bytes) -> list[str]:
    """Any text in a pickle that names a module. One too many only costs a rerun."""
    values = (value for _, value, _ in pickletools.genops(pickled))
    texts = {value for value in values if isinstance(value, str) and _NAME.fullmatch(value)}
    return sorted({text.partition(".")[0] for text in texts} & sys.modules.keys())
