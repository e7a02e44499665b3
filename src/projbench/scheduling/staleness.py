"""Whether a stored trial still holds, by what its key cannot know: rule 13."""

from contextlib import suppress
from datetime import datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any
from uuid import uuid4

from projbench.data.dataset import fingerprint
from projbench.methods.base import Method, hash_sources
from projbench.methods.requirements import Environment
from projbench.methods.user_code import survey
from projbench.methods.variant import Variant
from projbench.metrics.catalogue import METRICS
from projbench.overwriting import MOST_NAMED_FILES, files_named
from projbench.plugins import provider, registered
from projbench.results.record import TrialRecord
from projbench.results.store import Store
from projbench.runner.imports import file_hash, unchanged
from projbench.runner.protocol import Hashes
from projbench.scheduling.cluster import ask_nodes
from projbench.suite.schema import Suite

ABSENT = ""


class Staleness:
    """For one run: each thing is looked at once."""

    def __init__(self, store: Store, embedded: bool) -> None:
        self._contents, self._installed = cache(_contents), cache(last_change)

        @cache
        def imports_stand(name: str, home: str | None, own: Environment | None, node: str) -> bool:
            hashes = store.imports(name)
            return bool(hashes) and any(ask_nodes(embedded, node, unchanged, hashes, home, own))

        self._imports_stand = imports_stand

    def given_files(self, method: Method) -> Hashes:
        return {name: self._contents(name) for name in method.named_paths()}

    def is_stale(self, record: TrialRecord, variant: Variant) -> bool:
        method, environment = variant.method, variant.environment
        if any(self._contents(name) != then for name, then in (record.given_files or {}).items()):
            return True
        if record.imports:
            return not self._imports_stand(
                record.imports, method.import_folder(), environment, record.node
            )
        # It was killed before it could say what it had loaded, or its format is 3 or earlier.
        files = method.files_read() if record.given_files is None else method.code_files()
        changes = [*map(_modified, files), *map(self._installed, record.versions)]
        return max(changes, default=0) > datetime.fromisoformat(record.finished).timestamp() + 1


def scoring_options(suite: Suite) -> dict[str, Any]:
    return {"k": suite.k, "metrics": suite.metrics, "queries": suite.queries}


def scoring_id(suite: Suite) -> str:
    """Changes when stored scores must be redone."""
    others = [
        (provider("metrics", name), source, *map(last_change, libraries))
        for name in suite.metrics
        if name not in METRICS
        for source, libraries, _ in [survey(f"import {registered('metrics')[name].module}")]
    ]
    code = hash_sources("metrics", "kernels", "runner/scoring.py")
    return fingerprint(scoring_options(suite), suite.rank_among, code, *others)[:8]


def without_outputs(given: Hashes) -> Hashes:
    """A path that has come into being since the run began is one that the method writes to."""
    return {name: then for name, then in given.items() if then != ABSENT or not files_named(name)}


def last_change(distribution: str) -> float:
    """When an installed package's code was last written."""
    with suppress(metadata.PackageNotFoundError):
        found = metadata.distribution(distribution)
        names = [line.partition(",")[0] for line in (found.read_text("RECORD") or "").splitlines()]
        code = [name for name in names if name.endswith((".py", ".so", "/RECORD"))]
        return max((_modified(Path(str(found.locate_file(name)))) for name in code), default=0)
    return 0


def _modified(path: Path) -> float:
    with suppress(OSError, ValueError):
        return path.stat().st_mtime
    return 0


def _contents(name: str) -> str:
    """A folder may be huge, so its files are known by their sizes and times."""
    files = files_named(name)
    with suppress(OSError):
        if len(files) < 2:
            return file_hash(files[0]) if files else ABSENT
        if len(files) < MOST_NAMED_FILES:
            statuses = [(str(file), file.stat()) for file in files]
            return fingerprint([(f, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for f, s in statuses])
    return uuid4().hex  # nothing can vouch for them
