"""A run's folder. Every file appears whole or not at all, and none is a pickle."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

import numpy as np

from projbench.errors import InputError
from projbench.results.record import FORMAT, ScoreRecord, TrialRecord

_PARTIAL = ".partial"
_WRITTEN = (
    "report.html",
    "results.csv",
    "results.parquet",
    "suite.yaml",
    "figures",
    "tables",
    "probes.csv",
    "published.csv",
)


@contextmanager
def atomic_write(path: Path) -> Iterator[IO[bytes]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}{_PARTIAL}")
    try:
        with partial.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())


class Store:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()

    @contextmanager
    def owned(self) -> Iterator[None]:
        """Keep other runs out. The system drops the lock when its holder dies, however it dies."""
        if not (self.exists() or (self.folder / ".lock").exists()):
            for name in _WRITTEN:
                if (self.folder / name).exists():
                    raise InputError(
                        f"{self.folder} is not projbench's folder, and this would overwrite its "
                        f"{name}. Choose another with --out."
                    )
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = (self.folder / ".lock").open("w")
        except OSError as error:
            raise InputError(f"Cannot write to {self.folder}: {error.strerror}.") from error
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"Another run is writing to {self.folder}. Wait, or choose another --out."
                ) from None
            for kind in "trials", "layouts", "scores":
                for leftover in (self.folder / kind).glob(f".*{_PARTIAL}"):
                    leftover.unlink()
            yield

    def exists(self) -> bool:
        return (self.folder / "run.json").is_file()

    def manifest(self) -> dict[str, Any]:
        """The latest run's suite, command, data sets, scoring ID and planned keys."""
        manifest = self._read(self.folder / "run.json")
        if manifest is None:
            raise InputError(f"{self.folder} is not a run's folder: it has no run.json.")
        return manifest

    def put_manifest(self, manifest: dict[str, Any]) -> None:
        self._write(self.folder / "run.json", manifest)

    def keys(self) -> list[str]:
        return sorted(path.stem for path in (self.folder / "trials").glob("*.json"))

    def trial(self, key: str) -> TrialRecord | None:
        fields = self._read(self.folder / "trials" / f"{key}.json")
        return None if fields is None else TrialRecord(**fields)

    def put_trial(self, record: TrialRecord, arrays: dict[str, np.ndarray] | None = None) -> None:
        """The layout goes first, so that a record never points at one that is missing."""
        if arrays is not None:
            with atomic_write(self._layout_path(record.key)) as file:
                np.savez(file, allow_pickle=False, **arrays)
        self._write(self.folder / "trials" / f"{record.key}.json", asdict(record))

    def has_layout(self, key: str) -> bool:
        return self._layout_path(key).is_file()

    def layout(self, key: str) -> dict[str, np.ndarray]:
        """``layout``, ``rows`` (-1 for a grown one) and, if the data has them, ``labels``.

        A first repeat also has ``distances``: some pairs' in the data, beside those in the layout.
        """
        with np.load(self._layout_path(key), allow_pickle=False) as arrays:
            return dict(arrays)

    def scores(self, key: str, scoring: str) -> ScoreRecord | None:
        fields = self._read(self.folder / "scores" / f"{key}-{scoring}.json")
        return None if fields is None else ScoreRecord(**fields)

    def put_scores(self, key: str, scoring: str, record: ScoreRecord) -> None:
        self._write(self.folder / "scores" / f"{key}-{scoring}.json", asdict(record))

    def forget_scores(self, key: str, scoring: str) -> None:
        (self.folder / "scores" / f"{key}-{scoring}.json").unlink(missing_ok=True)

    def _layout_path(self, key: str) -> Path:
        return self.folder / "layouts" / f"{key}.npz"

    def _write(self, path: Path, fields: dict[str, Any]) -> None:
        write_text(path, json.dumps({"format": FORMAT, **fields}, indent=1) + "\n")

    def _read(self, path: Path) -> dict[str, Any] | None:
        try:
            fields = json.loads(path.read_bytes())
            version = fields.pop("format")
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, KeyError) as error:
            raise InputError(f"{path} is damaged ({error}). Delete it and run again.") from error
        if version not in range(1, FORMAT + 1):
            raise InputError(f"{path} has format {version}, from a newer projbench. Upgrade.")
        return fields
