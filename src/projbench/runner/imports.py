"""The code that a process really loaded, as a hash per file, and whether it is still the same.

A file is named relative to the import path, so another copy of the same code matches, and a
different file that would now be found first does not.
"""

import hashlib
import os
import re
import runpy
import sys
import sysconfig
import time
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

from projbench.methods.requirements import Environment
from projbench.methods.user_code import USER_MODULE, import_path
from projbench.runner.environments import site_packages
from projbench.runner.protocol import Hashes

_INSTALLED = re.compile(r".*/(?:site|dist)-packages/(.*)")
_SAMPLED_BYTES = 2**19


class ImportLog:
    """Make one before the method is loaded. It does nothing while a call is timed."""

    def __init__(self) -> None:
        self._began, self._path = time.time(), list(sys.path)
        self._files: set[str] = set()
        self._seen, self._modules = set[str](), set[str]()
        self._hashes = {"python": _python()}
        execute, run_path = SourceFileLoader.exec_module, runpy.run_path

        # A module that is loaded from its path need never enter sys.modules.
        def noted(loader: SourceFileLoader, module: ModuleType) -> None:
            self._files.add(loader.path)
            execute(loader, module)

        def noted_path(path_name: str, *arguments: Any, **options: Any) -> dict[str, Any]:
            self._files.add(os.fspath(path_name))
            return run_path(path_name, *arguments, **options)

        SourceFileLoader.exec_module = noted  # type: ignore[method-assign,assignment]
        runpy.run_path = noted_path

    def hashes(self, home: str | None) -> Hashes:
        roots = sorted(_roots(home, self._path), key=len, reverse=True)
        modules = {str(Path(self._files.pop()).absolute()) for _ in range(len(self._files))}
        modules |= _module_files(names := sys.modules.keys() - self._modules)
        self._modules |= names
        # What was unpacked into the scratch folder is part of the trial's key.
        skipped = sysconfig.get_path("stdlib"), os.environ["PROJBENCH_SCRATCH"]
        for file in (modules | _native_libraries()) - self._seen:
            self._seen.add(file)
            root = next((root for root in roots if file.startswith(f"{root}/")), None)
            if installed := _INSTALLED.fullmatch(file):
                name = installed[1]
            elif file.startswith(skipped) or not (root or file in modules):
                continue  # Python's own, or the system's
            else:
                name = file.removeprefix(f"{root}/") if root else file
            with suppress(OSError):
                if not self._began < Path(file).stat().st_mtime <= time.time():
                    self._hashes[name] = file_hash(file)
                elif name != file:  # edited meanwhile, as opposed to generated in a scratch folder
                    self._hashes[name] = "unknown"
        return self._hashes


def unchanged(hashes: Hashes, home: str | None, environment: Environment | None = None) -> bool:
    """Whether a new process on this machine would load the same code."""
    roots = _roots(home, [str(site_packages(environment))] if environment else sys.path)

    @lru_cache
    def holders(top: str) -> list[str]:
        return [root for root in roots if Path(root, top).exists()]

    def current(name: str) -> str | None:
        for root in holders(name.partition("/")[0]):
            with suppress(OSError):
                return file_hash(os.path.join(root, name))  # noqa: PTH118 (thousands of them)
        return None

    return all(
        (_python() if name == "python" else current(name)) == then for name, then in hashes.items()
    )


def file_hash(file: str | Path) -> str:
    status = os.stat(file)  # noqa: PTH116
    return _contents_hash(str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=2**15)
def _contents_hash(file: str, size: int, *_times: int) -> str:
    with Path(file).open("rb") as stream:
        if size < 2 * _SAMPLED_BYTES or not (".so" in file and _INSTALLED.fullmatch(file)):
            return hashlib.file_digest(stream, "sha256").hexdigest()[:16]
        # torch has gigabytes of these. A library's build ID lies at its start.
        start = stream.read(_SAMPLED_BYTES)
        stream.seek(-_SAMPLED_BYTES, os.SEEK_END)
        return hashlib.sha256(start + stream.read() + str(size).encode()).hexdigest()[:16]


def _python() -> str:
    return sys.version.split()[0]


def _roots(home: str | None, path: list[str]) -> list[str]:
    return [str(Path(root).absolute()) for root in (import_path(home, path) if home else path)]


def _module_files(names: set[str]) -> set[str]:
    files = set()
    for name in names:
        with suppress(AttributeError):  # any plainer way to ask would load a lazy module
            file = object.__getattribute__(sys.modules.get(name), "__dict__").get("__file__")
            # A method's own file, and those that travel with it, are part of the trial's key.
            if isinstance(file, str) and file[:1] == "/" and not name.startswith(USER_MODULE):
                files.add(file)
    return files


def _native_libraries() -> set[str]:
    with suppress(OSError):
        mapped = os.fsdecode(Path("/proc/self/maps").read_bytes())
        return set(re.findall(r" r-xp \S+ \S+ \S+ +(/.*\.so[.\d]*)$", mapped, re.MULTILINE))
    return set()
