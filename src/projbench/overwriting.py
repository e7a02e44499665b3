"""The one guard between what a command writes and what it reads."""

import os
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from projbench.errors import InputError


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
