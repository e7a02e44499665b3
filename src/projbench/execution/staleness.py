"""Whether a stored trial still holds, by what its key cannot know: rule 13."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from uuid import uuid4

from projbench.data.dataset import fingerprint
from projbench.execution.imports import Hashes, file_hash, unchanged
from projbench.methods.base import Method
from projbench.overwriting import MOST_NAMED_FILES, files_named
from projbench.results.record import TrialRecord
from projbench.results.store import Store

ABSENT = ""


class Staleness:
    """For one run: each thing is looked at once. Without workers to ask, this machine answers."""

    def __init__(
        self, store: Store, ask_workers: Callable[[Hashes, str | None, str], bool] | None = None
    ) -> None:
        self._contents, self._installed = cache(_contents), cache(last_change)

        @cache
        def imports_stand(name: str, home: str | None, node: str) -> bool:
            hashes = store.imports(name)
            if hashes is None:
                return False
            return ask_workers(hashes, home, node) if ask_workers else unchanged(hashes, home)

        self._imports_stand = imports_stand

    def given_files(self, method: Method) -> Hashes:
        return {name: self._contents(name) for name in method.named_paths()}

    def is_stale(self, record: TrialRecord, method: Method) -> bool:
        if any(self._contents(name) != then for name, then in (record.given_files or {}).items()):
            return True
        if record.imports:
            return not self._imports_stand(record.imports, method.import_folder(), record.node)
        # It was killed before it could say what it had loaded, or its format is 3 or earlier.
        files = method.files_read() if record.given_files is None else method.code_files()
        changes = [*map(_modified, files), *map(self._installed, record.versions)]
        return max(changes, default=0) > datetime.fromisoformat(record.finished).timestamp() + 1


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
