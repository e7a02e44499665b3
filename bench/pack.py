"""Packs what a GPU machine with no network lacks for ``scripts/bench_gpu_offline.sh``.

python -m bench.pack

That machine needs Python 3.12, torch, Numba, scikit-learn, pytest, and the common libraries in
``ASSUMED``. With the checkout, the bundle stays under 64 MiB.
"""

import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from uv import find_uv_bin

from projbench.data.catalogue import PUBLIC
from projbench.data.downloads import data_folder

ROOT = Path(__file__).parent.parent
BUNDLE = ROOT / ".gpu-bundle"
# Too large to carry, and on any machine that is set up for scientific Python.
ASSUMED = ("matplotlib", "pandas", "pyarrow")
_PACKED = """ray torchdr pydantic pydantic-core annotated-types typing-extensions typing-inspection
    cloudpickle psutil pyyaml nvidia-ml-py pooch platformdirs hypothesis sortedcontainers tqdm
    jsonschema jsonschema-specifications referencing rpds-py attrs click msgpack protobuf
    requests urllib3 idna certifi charset-normalizer"""
_UNUSED = (
    "ray/jars",
    "ray/dashboard/client",
    "ray/rllib",
    "ray/data",
    "ray/serve",
    "ray/train",
    "bin",
)
_LIMIT = 64 * 2**20


def pack() -> int:
    """Returns the bytes that must travel."""
    shutil.rmtree(BUNDLE, ignore_errors=True)
    PUBLIC["mnist"].load()
    shutil.copytree(data_folder() / "mnist", BUNDLE / "mnist")
    with tempfile.TemporaryDirectory() as site:
        target = "--python-version", "3.12", "--python-platform", "x86_64-manylinux_2_28"
        install = "pip", "install", "--quiet", "--no-deps", "--target", site, *target
        # Resolved together first, since pydantic takes only one pydantic-core.
        resolve = "pip", "compile", "--quiet", "-", "-c", ROOT / "constraints.txt", *target
        names = _PACKED.split()
        resolved = subprocess.check_output(
            [find_uv_bin(), *resolve], input="\n".join(names), text=True
        )
        pins = [pin for pin in resolved.split() if pin.partition("==")[0] in names and "==" in pin]
        subprocess.run([find_uv_bin(), *install, *pins], check=True)
        for folder in _UNUSED:
            shutil.rmtree(Path(site, folder), ignore_errors=True)
        with tarfile.open(BUNDLE / "site.tar.xz", "w:xz", preset=3) as archive:
            archive.add(site, ".")
    tracked = subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True).splitlines()
    files = [*BUNDLE.rglob("*"), *(ROOT / name for name in tracked)]
    return sum(file.stat().st_size for file in files if file.is_file())


if __name__ == "__main__":
    size = pack()
    print(f"{BUNDLE} and the checkout: {size / 2**20:.1f} MiB")
    sys.exit("That is over 64 MiB." if size >= _LIMIT else 0)
