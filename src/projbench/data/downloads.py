"""The public image sets: found in the data folder, or downloaded into it and checked."""

import gzip
import hashlib
import os
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from projbench.errors import InputError

_FILES = {
    "train-images-idx3-ubyte.gz": (60_000, 28, 28),
    "t10k-images-idx3-ubyte.gz": (10_000, 28, 28),
    "train-labels-idx1-ubyte.gz": (60_000,),
    "t10k-labels-idx1-ubyte.gz": (10_000,),
}


@dataclass(frozen=True)
class ImageSet:
    """Four files in MNIST's format. The hashes are MD5, of the decompressed contents."""

    folder: str
    url: str
    hashes: tuple[str, str, str, str]

    def load(self) -> tuple[np.ndarray, np.ndarray]:
        parts = []
        for (name, shape), checksum in zip(_FILES.items(), self.hashes, strict=True):
            path = data_folder() / self.folder / name
            if not path.exists():
                download(self.url + name, path, checksum)
            parts.append(_read_idx(path, shape))
        return np.concatenate(parts[:2]).reshape(-1, 784), np.concatenate(parts[2:])


MNIST = ImageSet(
    "mnist",
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    (
        "6bbc9ace898e44ae57da46a324031adb",
        "2646ac647ad5339dbf082846283269ea",
        "a25bea736e30d166cdddb491f175f624",
        "27ae3e4e09519cfbb04c329615203637",
    ),
)
FASHION_MNIST = ImageSet(
    "fashion-mnist",
    "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/",
    (
        "f4a8712d7a061bf5bd6d2ca38dc4d50a",
        "8181f5470baa50b63fa0f6fddb340f0a",
        "9018921c3c673c538a1fc5bad174d6f9",
        "15d484375f8d13e6eb1aabb0c3f46965",
    ),
)


def data_folder() -> Path:
    if folder := os.environ.get("PROJBENCH_DATA"):
        return Path(folder).expanduser()
    import pooch

    return Path(pooch.os_cache("projbench"))


def download(url: str, path: Path, checksum: str) -> None:
    """Fetch a gzip file; it gets its name only once its contents have the right hash."""
    import pooch

    def fetch_and_check(source: str, temporary: str, _: object) -> None:
        pooch.HTTPDownloader(timeout=30)(source, temporary, None)
        contents = gzip.decompress(Path(temporary).read_bytes())
        if hashlib.md5(contents, usedforsecurity=False).hexdigest() != checksum:
            raise OSError("its contents have the wrong hash")

    pooch.get_logger().setLevel("WARNING")
    try:
        pooch.retrieve(url, None, path.name, path.parent, downloader=fetch_and_check)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(
            f"Could not download {url} ({error}). Fetch it another way and save it as {path}, "
            "or point PROJBENCH_DATA at a folder that has it."
        ) from error


def _read_idx(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    header = np.array([0x800 + len(shape), *shape], ">u4").tobytes()
    try:
        contents = gzip.decompress(path.read_bytes())
        if not contents.startswith(header):
            raise ValueError(f"its header does not give the shape {shape}")
        return np.frombuffer(contents, np.uint8, offset=len(header)).reshape(shape)
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(f"{path} is damaged ({error}). Delete it to download it again.") from error
