"""The interpreter that a variant needs. uv builds it once per node, and it is kept in a cache."""

import fcntl
import hashlib
import os
import platform
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from projbench.methods.requirements import Environment, local_path, package_name
from projbench.runner.protocol import TrialError

_PACKAGE = Path(__file__).parent.parent
_CHILD_NEEDS = ("cloudpickle", "numpy", "psutil", "pydantic", "pyyaml")
_WHEELS = "file:///wheels"  # in a pin, stands for the folder that holds them


def pinned(requirements: list[str], libraries: Iterable[str]) -> Environment:
    """Every package as one version, commit or wheel, so that all nodes agree and a change shows.

    ``libraries`` are those that the method imports.
    """
    wanted, wheels, hashes = [], {}, {}
    with TemporaryDirectory() as name:
        folder, lock = Path(name), Path(name, "requirements.txt")
        try:
            for requirement in requirements:
                if local := local_path(requirement):
                    wheel, files = _wheel(Path(local[0]).expanduser().absolute(), folder)
                    package = package_name(wheel.name.partition("-")[0])
                    wheels[wheel.name], hashes[package] = wheel.read_bytes(), f" # {files}"
                    requirement = f"{package}{local[1]} @ {wheel.as_uri()}"
                wanted.append(requirement)
            # uv keeps the versions in its output file where it can, so only what is asked differs.
            kept = {n: v for n, v in _installed().items() if n not in map(package_name, wanted)}
            lock.write_text("\n".join(f"{name}=={version}" for name, version in kept.items()))
            wanted += [*_CHILD_NEEDS, *sorted(kept.keys() & map(package_name, libraries))]
            options = "--no-header", "--no-annotate", "--output-file", str(lock)
            lines = _uv("pip", "compile", "-", *options, text="\n".join(wanted))
        except TrialError as error:
            return Environment(tuple(requirements), problem=error.message)
    pins = lines.replace(folder.as_uri(), _WHEELS).splitlines()
    marked = (pin + hashes.get(package_name(pin), "") for pin in pins)
    return Environment(tuple(marked), tuple(wheels.items()))


def interpreter(environment: Environment | None) -> str:
    if environment is None:
        return sys.executable
    folder = _folder(environment)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (link := site_packages(environment) / "projbench").exists():
            _build(environment, folder)
            link.symlink_to(_PACKAGE)  # last, since it marks the environment as whole
    return str(folder / "bin" / "python")


def site_packages(environment: Environment) -> Path:
    return Path(sysconfig.get_path("purelib", "venv", {"base": str(_folder(environment))}))


def _folder(environment: Environment) -> Path:
    here = sys.version, sys.base_prefix, platform.machine(), str(_PACKAGE)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    name = hashlib.sha256(repr((environment.pins, here)).encode()).hexdigest()[:16]
    return cache / "projbench" / "environments" / name


def _installed() -> dict[str, str]:
    """Versions by name. What came from a folder or a URL is left out, since no index has it."""
    indexed = (each for each in metadata.distributions() if not each.read_text("direct_url.json"))
    return {package_name(each.name): each.version for each in indexed if each.name}


def _build(environment: Environment, folder: Path) -> None:
    _uv("venv", "--clear", "--force", "--no-project", str(folder))
    for name, contents in environment.wheels:
        (folder / name).write_bytes(contents)
    pins = "\n".join(environment.pins).replace(_WHEELS, folder.as_uri())
    _uv("pip", "sync", "--compile-bytecode", "-", text=pins, python=str(folder / "bin" / "python"))


def _wheel(source: Path, folder: Path) -> tuple[Path, str]:
    """Its wheel, put in the folder, and a hash of its files that ignores when it was built."""
    if not source.exists():
        raise TrialError("skipped", f"requires names {source}, which does not exist")
    with TemporaryDirectory() as built:
        if source.suffix != ".whl":
            # A folder goes by way of an sdist, so that nothing stale in its build/ gets in.
            _uv("build", str(source), "--out-dir", built, *["--wheel"] * source.is_file())
            source = next(Path(built).glob("*.whl"))
        wheel = Path(shutil.copy(source, folder))
    with zipfile.ZipFile(wheel) as archive:
        record = next(name for name in archive.namelist() if name.endswith(".dist-info/RECORD"))
        return wheel, hashlib.sha256(archive.read(record)).hexdigest()[:16]


def _uv(*arguments: str, text: str = "", python: str = sys.executable) -> str:
    command = [sys.executable, "-m", "uv", *arguments, "--python", python, "--color", "never"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, errors="replace")
    if done.returncode:
        reason = re.split(r"^\s*(?:error:|×)", done.stderr, maxsplit=1, flags=re.MULTILINE)[-1]
        reason = " ".join(re.sub("[│├╰─▶]", " ", reason).split())[:600]
        raise TrialError("skipped", f"uv cannot meet its requires: {reason}", done.stderr)
    return done.stdout
