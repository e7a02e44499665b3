"""The data folder: a public set's files are found there, or downloaded into it and checked."""

import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from projbench.errors import InputError

_DAMAGE = (
    OSError,
    EOFError,
    KeyError,
    ValueError,
    zlib.error,
    tarfile.TarError,
    zipfile.BadZipFile,
)


def data_folder() -> Path:
    if folder := os.environ.get("PROJBENCH_DATA"):
        return Path(folder).expanduser()
    import pooch

    return Path(pooch.os_cache("projbench"))


def obtain(folder: str, name: str, url: str, check: Callable[[Path], object]) -> Path:
    """The file's path. A download gets that name only once ``check`` has passed on it."""
    path = data_folder() / folder / name
    if path.exists():
        return path
    import pooch

    def fetch_and_check(source: str, temporary: str, _: object) -> None:
        pooch.HTTPDownloader(timeout=30)(source, temporary, None)
        check(Path(temporary))

    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(url, None, path.name, path.parent, downloader=fetch_and_check)
    except _DAMAGE as error:
        raise InputError(
            f"Could not download {url} ({error}). Fetch it another way and save it as {path}, "
            "or point PROJBENCH_DATA at a folder that has it."
        ) from error
    return path


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InputError(f"{path} is damaged ({error}). Delete it to download it again.") from error
