"""MNIST and Fashion-MNIST, from their original files."""

import gzip
import hashlib
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from projbench.data.downloads import obtain, reading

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
            path = obtain(self.folder, name, self.url + name, partial(_check, checksum))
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


def _check(checksum: str, path: Path) -> None:
    contents = gzip.decompress(path.read_bytes())
    if hashlib.md5(contents, usedforsecurity=False).hexdigest() != checksum:
        raise ValueError("its contents have the wrong hash")


def _read_idx(path: Path, shape: tuple[int, ...]) -> np.ndarray:
    header = np.array([0x800 + len(shape), *shape], ">u4").tobytes()
    with reading(path):
        contents = gzip.decompress(path.read_bytes())
        if not contents.startswith(header):
            raise ValueError(f"its header does not give the shape {shape}")
        return np.frombuffer(contents, np.uint8, offset=len(header)).reshape(shape)
