"""What the harness needs to know about a method. An adapter's dataclass fields are its parameters.

Adapters import their library only inside ``build``, so that listing and planning stay quick.
"""

import hashlib
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from projbench.estimators.parameters import parameter_names
from projbench.methods.outputs import seed_globally
from projbench.overwriting import files_named

_PACKAGE = Path(__file__).parent.parent


@dataclass(frozen=True)
class Context:
    """The job that an estimator is built for; ``rows`` is how many it will be fitted on."""

    rows: int
    features: int
    seed: int = 0
    threads: int = 1
    device: str = "cpu"
    classes: int | None = None
    partly_labelled: bool = False


@dataclass(kw_only=True, repr=False, eq=False)
class Method:
    summary: ClassVar[str]
    devices: ClassVar[tuple[str, ...]] = ("cpu",)
    modes: ClassVar[tuple[str, ...]] = ("direct",)  # the first is the default
    module: ClassVar[str] = "sklearn"  # what must be importable
    libraries: ClassVar[tuple[str, ...]] = ("scikit-learn", "scipy")  # whose versions matter
    remedy: ClassVar[str] = "reinstall projbench"
    sources: ClassVar[tuple[str, ...]] = ()  # folders of this package that hold its code
    compile_seconds: ClassVar[float] = 0  # added to the warm-up's timeout
    seconds_per_row: ClassVar[float] = 1e-4  # roughly; it only orders the queue
    stage: ClassVar[str] = ""  # the name of the work that ``prepare`` does, if any

    def check(self) -> None:
        """Raise InputError for parameters whose types are right but whose meaning is not."""

    def settings(self, context: Context) -> dict[str, Any]:
        """Everything passed to the estimator; recorded as the trial's effective parameters."""
        return {name: getattr(self, name) for name in self.parameters()}

    def parameters(self) -> list[str]:
        return parameter_names(self)

    def build(self, context: Context) -> Any:
        """A new scikit-learn-style estimator."""
        raise NotImplementedError

    def seeded(self, context: Context) -> Any:
        """``build``, with the global generators seeded for methods that take no seed."""
        seed_globally(context.seed, context.device)
        return self.build(context)

    def descent_schedule(self, context: Context) -> str:
        """What it really does, where one set of parameters gives libraries different work."""
        return ""

    def supervised(self) -> bool:
        return False

    def unavailable(self) -> str | None:
        """Why this machine cannot run it, with the remedy."""
        return None if find_spec(self.module) else f"{self.module} is not installed: {self.remedy}"

    def skip_reason(self, context: Context) -> str | None:
        """Why it cannot do this job on any machine."""
        return None

    def working_bytes(self, context: Context) -> int:
        """Roughly the least host memory that fitting needs besides its input."""
        return 0

    def for_warmup(self, context: Context) -> tuple[Self, int]:
        """A cheaper twin that takes the same code paths, and the most rows it needs for that."""
        return self, 10_000

    def shared_settings(self, context: Context) -> dict[str, Any] | None:
        """What decides the result of the estimator's ``prepare``; None if nothing is shared."""
        return None

    def cluster_assigner(self, model: Any, training_rows: np.ndarray) -> Any:
        """If it learnt clusters: a function from rows to what it should predict."""
        return None

    def import_folder(self) -> str | None:
        """A folder that it adds to the import path."""
        return None

    def code_files(self) -> list[Path]:
        """The user's Python files that it may read."""
        return []

    def named_paths(self) -> list[str]:
        """Its parameters' values that could be files, folders or patterns."""
        return []

    def files_read(self) -> list[Path]:
        return [*self.code_files(), *(f for name in self.named_paths() for f in files_named(name))]

    def versions(self) -> dict[str, str]:
        return {name: found for name in ("numpy", *self.libraries) if (found := version(name))}

    def source_hash(self) -> str:
        adapter = Path(*type(self).__module__.split(".")[1:]).with_suffix(".py")
        return hash_sources(str(adapter), *self.sources)


def version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


@cache
def hash_sources(*places: str) -> str:
    """A hash of files and folders of this package."""
    digest = hashlib.sha256()
    for place in (_PACKAGE / place for place in places):
        for path in sorted(place.rglob("*.py")) if place.is_dir() else [place]:
            digest.update(path.read_text(encoding="utf-8").encode())
    return digest.hexdigest()[:16]
