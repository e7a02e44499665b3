"""What a user's method is made of, as far as that shows before it runs, and importing it."""

import ast
import hashlib
import linecache
import os
import sys
import sysconfig
from contextlib import suppress
from functools import cache
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from types import ModuleType

USER_MODULE = "projbench_user_"  # how the module of a method's file is named
_MOST_TRAVELLING_BYTES = 2**21
_homes: list[str] = []


def survey(source: str) -> tuple[str, tuple[str, ...], list[Path]]:
    """A hash of this code and of all local code that it imports, the installed packages that it
    uses, and those local files.

    Local code, an editable install included, can change without any version number changing.
    """
    digest, seen, pending = hashlib.sha256(), {"projbench"}, [source.encode()]
    distributions: set[str] = set()
    files: list[Path] = []
    while pending:
        digest.update(text := pending.pop())
        for name in sorted(_imported(text) - seen - sys.stdlib_module_names):
            seen.add(name)
            distributions.update(_providers().get(name, []))
            files += (found := _local_files(name))
            pending += [path.read_bytes() for path in found]
    return digest.hexdigest()[:16], tuple(sorted(distributions)), files


def travelling(files: list[Path], home: Path) -> tuple[tuple[str, bytes], ...]:
    """The Python files under ``home``, unless they are so many that they are better installed."""
    near = [file for file in files if file.suffix == ".py" and file.is_relative_to(home)]
    if sum(file.stat().st_size for file in near) > _MOST_TRAVELLING_BYTES:
        return ()
    return tuple((str(file.relative_to(home)), file.read_bytes()) for file in near)


def enter_folder(home: str) -> None:
    """Its modules go after installed ones, but before their namesakes beside other methods."""
    if _homes[-1:] == [home]:
        return
    others = _other_homes(home)
    for name, module in list(sys.modules.items()):
        top, file = name.partition(".")[0], str(getattr(module, "__dict__", {}).get("__file__"))
        elsewhere = file.startswith(tuple(f"{place}/{top}" for place in others))
        if elsewhere and (Path(home, f"{top}.py").exists() or Path(home, top).is_dir()):
            del sys.modules[name]
    sys.path[:] = import_path(home, sys.path)
    _homes.append(home)


def import_path(home: str, path: list[str]) -> list[str]:
    """``path`` as a method from that folder has it."""
    behind = [place for place in _other_homes(home) if place in path[1:]]
    return [*(place for place in path if place not in [home, *behind]), home, *behind]


def _other_homes(home: str) -> list[str]:
    return [place for place in dict.fromkeys([*_homes, str(Path.cwd())]) if place != home]


@cache
def make_importable(files: tuple[tuple[str, bytes], ...]) -> None:
    """Where a machine's own copy is missing or differs, these files take its place."""
    places = list(map(Path, sys.path))
    if any(_first_copy(name, places) != text for name, text in files):
        # What ``requires`` installed is the version that was asked for, so it comes first.
        position = sys.path.index(sysconfig.get_path("purelib")) + 1 if own_environment() else 0
        sys.path.insert(position, _unpacked(files))


@cache
def import_source(source: str, path: str) -> ModuleType:
    """Through a file on the import path, so that a process pool's workers can import it too."""
    name = USER_MODULE + hashlib.sha256(f"{path}{source}".encode()).hexdigest()[:12]
    stub = f"__file__ = {path!a}\nexec(compile({source!a}, __file__, 'exec'))\n"
    sys.path.append(_unpacked(((f"{name}.py", stub.encode()),)))
    linecache.cache[path] = len(source), None, source.splitlines(keepends=True), path  # tracebacks
    return import_module(name)


@cache
def scratch_folder() -> TemporaryDirectory[str]:
    """A trial's monitor gives its process a place, and clears that even after a kill."""
    return TemporaryDirectory(prefix="projbench-code-", dir=os.environ.get("PROJBENCH_SCRATCH"))


def _unpacked(files: tuple[tuple[str, bytes], ...]) -> str:
    folder = mkdtemp(dir=scratch_folder().name)
    for name, text in files:
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(text)
    return folder


def own_environment() -> bool:
    """Whether this process runs in an environment that ``requires`` built."""
    return "PROJBENCH_REQUIRES" in os.environ


def _first_copy(name: str, places: list[Path]) -> bytes | None:
    return next(((p / name).read_bytes() for p in places if (p / name).is_file()), None)


def _imported(text: bytes) -> set[str]:
    names = []
    with suppress(SyntaxError, ValueError):  # a compiled extension
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.Import):
                names += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                names.append(node.module)
            elif isinstance(node, ast.Call):
                match node.func, node.args:
                    case (
                        ast.Name("import_module" | "__import__")
                        | ast.Attribute(_, "import_module"),
                        [ast.Constant(str(name)), *_],
                    ):
                        names.append(name)
    return {name.partition(".")[0] for name in names} - {""}


def _local_files(name: str) -> list[Path]:
    spec = None
    with suppress(ValueError):
        spec = find_spec(name)
    if spec is None:
        return []
    places = [Path(place) for place in spec.submodule_search_locations or [spec.origin or ""]]
    installed = sysconfig.get_path("purelib")
    local = [p for p in places if not (p.is_relative_to(installed) or "site-packages" in p.parts)]
    files = [file for place in local for file in (place.rglob("*") if place.is_dir() else [place])]
    return sorted(file for file in files if file.suffix in (".py", ".so"))


_providers = cache(metadata.packages_distributions)
