"""The one guard between what a command writes and what it reads."""

import glob
import os
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path

from projbench.errors import InputError

MOST_NAMED_FILES = 100_000


def refuse_overwriting(outputs: Iterable[Path], sources: Iterable[str | Path]) -> None:
    """Call it before the work, so that none of that is lost to a slip either.

    ``sources`` are the files, folders of shards and patterns that the command reads. An output
    that ends in ``*`` stands for every file in its folder.
    """
    read = [Path(source).expanduser() for source in sources]
    files = {_identity(path): path for path in read if path.is_file()}
    others = [path for path in read if not path.is_file()]
    written: set[Path] = set()
    for output in outputs:
        target = output.resolve()
        if output.name == "*":
            inside = (path for path in files.values() if target.parent in path.resolve().parents)
            clash = next(inside, None)
        else:
            clash = files.get(_identity(output)) if output.exists() else None
        if clash:
            raise InputError(
                f"Writing {output} would overwrite {clash}, which this command reads. "
                "Choose another place."
            )
        if target in written:
            raise InputError(
                f"Writing {output} twice would overwrite the first. Choose another name."
            )
        written.add(target)
        for source in (source for source in others if _would_read(source, output)):
            raise InputError(
                f"{output} lies among the shards of {source}, and would be read as one of them. "
                "Choose another place."
            )
        folder = next(parent for parent in output.absolute().parents if parent.exists())
        if output.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
            raise InputError(f"Cannot write to {output}.")


def files_named(text: str) -> list[Path]:
    """What a parameter would refer to, if it were a file, a folder or a pattern."""
    with suppress(OSError, ValueError, RuntimeError):  # most text is no path at all
        path = Path(text).expanduser()
        if path.is_file():
            return [path]
        if any(map(str.isalnum, text)):  # a separator, such as "/" or ".", is a folder by accident
            pattern = f"{glob.escape(str(path))}/**" if path.is_dir() else str(path)
            found = map(Path, glob.iglob(pattern, recursive=True))  # noqa: PTH207
            files = (p for p in found if "__pycache__" not in p.parts and p.is_file())
            return sorted(islice(files, MOST_NAMED_FILES))
    return []


def texts_in(value: object) -> list[str]:
    """Every string and path among some parameters."""
    if isinstance(value, dict | list | tuple):
        items = value.values() if isinstance(value, dict) else value
        return [text for item in items for text in texts_in(item)]
    return [str(value)] if isinstance(value, str | Path) else []


def _identity(path: Path) -> tuple[int, int]:
    """The same for every name that a file has: symbolic and hard links, or another case."""
    status = path.stat()
    return status.st_dev, status.st_ino


def _would_read(source: Path, output: Path) -> bool:
    for target in output.resolve(), output.parent.resolve() / output.name:
        if source.is_dir():
            if target.is_relative_to(folder := source.resolve()):
                # The reader passes over such names.
                return not any(part[0] in "._" for part in target.relative_to(folder).parts)
        elif "**" in source.parts:
            if fnmatchcase(str(target), str(source.resolve()).replace("**/", "*")):
                return True
        elif target.match(str(source.resolve())):
            return True
    return False
