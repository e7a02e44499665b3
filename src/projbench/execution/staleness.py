"""Whether a stored trial still holds, by what its key cannot know: rule 13."""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import cache
from importlib import metadata
from itertools import islice
from pathlib import Path
from uuid import uuid4

from projbench.data.dataset import fingerprint
from projbench.execution.imports import Hashes, file_hash, unchanged
from projbench.methods.base import Method
from projbench.results.record import TrialRecord
from projbench.results.store import Store

ABSENT = ""
_MOST_LISTED = 100_000  # files of a folder that a parameter names


class Staleness:
    """For one run: each thing is looked at once. ``same_code`` asks where the trials run."""

    def __init__(
        self, store: Store, same_code: Callable[[Hashes, str | None], bool] = unchanged
    ) -> None:
        self._contents, self._installed = cache(_contents), cache(last_change)

        @cache
        def imports_stand(name: str, home: str | None) -> bool:
            hashes = store.imports(name)
            return hashes is not None and same_code(hashes, home)

        self._imports_stand = imports_stand

    def given_files(self, method: Method) -> Hashes:
        return {name: self._contents(name) for name in method.named_paths()}

    def is_stale(self, record: TrialRecord, method: Method) -> bool:
        if any(self._contents(name) != then for name, then in (record.given_files or {}).items()):
            return True
        if record.imports:
            return not self._imports_stand(record.imports, method.import_folder())
        # It was killed before it could say what it had loaded, or its format is 3 or earlier.
        files = method.code_files()
        if record.given_files is None:
            files += [Path(name).expanduser() for name in method.named_paths()]
        changes = [*map(_modified, files), *map(self._installed, record.versions)]
        return max(changes, default=0) > datetime.fromisoformat(record.finished).timestamp() + 1


def without_outputs(given: Hashes) -> Hashes:
    """A path that has come into being since the run began is one that the method writes to."""
    return {
        name: then
        for name, then in given.items()
        if then != ABSENT or not _modified(Path(name).expanduser())
    }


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
    path = Path(name).expanduser()
    with suppress(OSError, ValueError):
        if path.is_file():
            return file_hash(path)
        if path.is_dir():
            inside = sorted(islice(path.rglob("*"), _MOST_LISTED))
            if len(inside) == _MOST_LISTED:
                return uuid4().hex  # too many to vouch for
            return fingerprint([(str(file.relative_to(path)), _modified(file)) for file in inside])
    return ABSENT
