"""The interpreter that a variant needs. uv builds it once per node, and it is kept in a cache."""

import fcntl
import hashlib
import os
import platform
import re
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
_EXACT = re.compile(r"[\w.-]+(\[[\w,.-]+\])?\s*==\s*[\w.+!]+")


def pinned(requirements: list[str]) -> Environment:
    """Each as one version, commit or wheel, so that all nodes agree and a change is noticed."""
    pins, wheels = [], []
    try:
        for requirement in requirements:
            if local := local_path(requirement):
                name, contents, files = _wheel(Path(local[0]).expanduser().absolute())
                wheels.append((name, contents))
                pins.append(f"{name.partition('-')[0]}{local[1]} @ ./{name} #{files}")
            elif _EXACT.fullmatch(requirement):
                pins.append(requirement)
            else:
                options = "--no-deps", "--no-header", "--no-annotate", "--no-strip-extras"
                pins += _uv("pip", "compile", "-", *options, text=requirement).splitlines()
    except TrialError as error:
        return Environment(tuple(requirements), problem=error.message)
    return Environment(tuple(pins), tuple(wheels))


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
    contents = environment.pins, _installed(_libraries(environment)), here
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    name = hashlib.sha256(repr(contents).encode()).hexdigest()[:16]
    return cache / "projbench" / "environments" / name


def _libraries(environment: Environment) -> list[str]:
    """What the child and the method import besides the pins."""
    names = {*_CHILD_NEEDS, *map(package_name, _installed(environment.libraries))}
    return sorted(names - set(map(package_name, environment.pins)))


def _installed(names: Iterable[str]) -> list[str]:
    """As pins. One that came from a folder or a URL is left out, since no index has it."""
    found = (next(iter(metadata.distributions(name=name)), None) for name in names)
    return [f"{d.name}=={d.version}" for d in found if d and not d.read_text("direct_url.json")]


def _build(environment: Environment, folder: Path) -> None:
    _uv("venv", "--clear", "--force", "--no-project", str(folder))
    for name, contents in environment.wheels:
        (folder / name).write_bytes(contents)
    # uv keeps the versions in its output file where it can, so only what was asked for differs.
    everything = sorted({each.name for each in metadata.distributions() if each.name})
    (resolved := folder / "requirements.txt").write_text("\n".join(_installed(everything)))
    wanted = "\n".join([*environment.pins, *_libraries(environment)])
    wanted = wanted.replace(" @ ./", f" @ {folder.as_uri()}/")
    _uv("pip", "compile", "-", "--no-strip-extras", "--output-file", str(resolved), text=wanted)
    _uv("pip", "sync", "--compile-bytecode", str(resolved), python=str(folder / "bin" / "python"))


def _wheel(source: Path) -> tuple[str, bytes, str]:
    """Its name, its bytes, and a hash of its files that ignores when it was built."""
    if not source.exists():
        raise TrialError("skipped", f"requires names {source}, which does not exist")
    with TemporaryDirectory() as folder:
        if source.suffix != ".whl":
            # A folder goes by way of an sdist, so that nothing stale in its build/ gets in.
            _uv("build", str(source), "--out-dir", folder, *["--wheel"] * source.is_file())
            source = next(Path(folder).glob("*.whl"))
        with zipfile.ZipFile(source) as wheel:
            record = next(name for name in wheel.namelist() if name.endswith(".dist-info/RECORD"))
            files = hashlib.sha256(wheel.read(record)).hexdigest()[:16]
        return source.name, source.read_bytes(), files


def _uv(*arguments: str, text: str = "", python: str = sys.executable) -> str:
    command = [sys.executable, "-m", "uv", *arguments, "--python", python, "--color", "never"]
    done = subprocess.run(command, input=text, capture_output=True, text=True, errors="replace")
    if done.returncode:
        reason = re.split(r"^\s*(?:error:|×)", done.stderr, maxsplit=1, flags=re.MULTILINE)[-1]
        reason = " ".join(re.sub("[│├╰─▶]", " ", reason).split())[:600]
        raise TrialError("skipped", f"uv cannot meet its requires: {reason}", done.stderr)
    return done.stdout
