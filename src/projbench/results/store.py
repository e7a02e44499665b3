"""A run's folder. Every file appears whole or not at all, and none is a pickle."""

import fcntl
import json
import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import IO, Any

import numpy as np
import yaml

from projbench.data.dataset import fingerprint
from projbench.errors import InputError
from projbench.results.record import FORMAT, ScoreRecord, TrialRecord

_PARTIAL = ".partial"
_RECORDS = ("trials", "layouts", "scores", "imports", "logs")
_RETIRED = ("setup_pace_s", "project_pace_s", "setup_handover_s", "project_handover_s")
_DAMAGE = (ValueError, KeyError, TypeError, EOFError, NotImplementedError, zipfile.BadZipFile)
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


def log_name(key: str) -> str:
    return f"logs/{key}.txt"


def scorings(manifest: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """How each of the folder's scoring IDs scored, the latest last."""
    suite, latest = manifest["suite"], manifest["scoring"]
    # Before format 4, there was no other way than among the unseen rows.
    settings = {"k": suite["k"][0], "rank_among": suite.get("rank_among", "unseen")}
    earlier = {name: how for name, how in manifest.get("scorings", {}).items() if name != latest}
    return earlier | {latest: settings}


def _as_yaml(suite: dict[str, Any]) -> str:
    return yaml.safe_dump(suite, sort_keys=False)


class Store:
    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()

    @contextmanager
    def owned(self) -> Iterator[None]:
        """Keep other runs out. The system drops the lock when its holder dies, however it dies."""
        if not self._is_ours():
            for name in ("run.json", *_WRITTEN):
                if os.path.lexists(self.folder / name):
                    raise InputError(
                        f"{self.folder} is not projbench's folder, and this would overwrite its "
                        f"{name}. Choose another with --out."
                    )
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock = (self.folder / ".lock").open("a")
        except OSError as error:
            raise InputError(f"Cannot write to {self.folder}: {error.strerror}.") from error
        with lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(
                    f"Another run is writing to {self.folder}. Wait, or choose another --out."
                ) from None
            for kind in _RECORDS:
                for leftover in (self.folder / kind).glob(f".*{_PARTIAL}"):
                    leftover.unlink()
            yield

    def outputs(self) -> list[Path]:
        """All that a run may write, but for its suite, which finds a free name."""
        files = ["run.json", *(name for name in _WRITTEN if "." in name and name != "suite.yaml")]
        return [*(self.folder / name for name in files), *(self.folder / r / "*" for r in _RECORDS)]

    def _is_ours(self) -> bool:
        """A run's folder, or a merged report's. A lock alone may be any program's."""
        if self.exists():
            with suppress(ValueError, TypeError):
                return {"format", "plan"} <= set(
                    json.loads((self.folder / "run.json").read_bytes())
                )
            return (self.folder / "trials").is_dir()  # damaged, which reading it will say
        with suppress(OSError), (self.folder / "report.html").open("rb") as page:
            return b"<title>projbench: " in page.read(1000) and (self.folder / ".lock").exists()
        return False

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

    def suite_name(self, suite: dict[str, Any], being_read: Path | None) -> str:
        """Where to write the suite: never over a file that was edited, or that this run reads."""
        earlier = self.manifest() if self.exists() else {}
        for name in (f"suite-{number}.yaml" if number > 1 else "suite.yaml" for number in count(1)):
            path = self.folder / name
            if not os.path.lexists(path):
                break
            text = path.read_bytes() if path.is_file() else None
            ours = earlier and text == _as_yaml(earlier["suite"]).encode()
            if text == _as_yaml(suite).encode() or (
                ours and not (being_read and being_read.samefile(path))
            ):
                break
        return name

    def put_suite(self, name: str, suite: dict[str, Any]) -> None:
        path, text = self.folder / name, _as_yaml(suite)
        if not path.exists() or path.read_bytes() != text.encode():
            write_text(path, text)

    def keys(self) -> list[str]:
        return sorted(path.stem for path in (self.folder / "trials").glob("*.json"))

    def trial(self, key: str) -> TrialRecord | None:
        fields = self._read(self.folder / "trials" / f"{key}.json")
        if fields is None:
            return None
        retired = {name: fields.pop(name) for name in _RETIRED if name in fields}
        return TrialRecord(retired=fields.pop("retired", retired), **fields)

    def put_trial(self, record: TrialRecord, arrays: dict[str, np.ndarray] | None = None) -> None:
        """The layout goes first, so that a record never points at one that is missing."""
        if arrays is not None:
            with atomic_write(self._layout_path(record.key)) as file:
                np.savez(file, allow_pickle=False, **arrays)
        self._write(self.folder / "trials" / f"{record.key}.json", asdict(record))

    def put_log(self, key: str, text: str) -> None:
        """With no text, an earlier attempt's log is removed."""
        path = self.folder / log_name(key)
        write_text(path, text) if text else path.unlink(missing_ok=True)

    def supersede(self, record: TrialRecord) -> None:
        """Move a stale trial to a key of its own, so that measuring it again loses nothing."""
        key, old = fingerprint(asdict(record)), record.key
        files = [self._layout_path(old), self.folder / log_name(old), *self._score_paths(old)]
        for path in (path for path in files if path.is_file()):
            with atomic_write(path.with_name(path.name.replace(old, key))) as file:
                file.write(path.read_bytes())
        self.put_trial(replace(record, key=key))
        for path in self.folder / "trials" / f"{old}.json", *files:
            path.unlink(missing_ok=True)

    def imports(self, name: str) -> dict[str, str] | None:
        return (self._read(self.folder / "imports" / f"{name}.json") or {}).get("files")

    def put_imports(self, hashes: dict[str, str]) -> str:
        """Returns its name. Many trials share one, since it can list thousands of files."""
        name = fingerprint(files := dict(sorted(hashes.items())))
        if not (path := self.folder / "imports" / f"{name}.json").exists():
            self._write(path, {"files": files})
        return name

    def has_layout(self, key: str) -> bool:
        return self._layout_path(key).is_file()

    def layout(self, key: str) -> dict[str, np.ndarray]:
        """``layout``, ``rows`` (-1 for a grown one) and, if the data has them, ``labels``.

        A first repeat also has ``distances``: some pairs' in the data, beside those in the layout.
        """
        path = self._layout_path(key)
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
                return {name: arrays[name] for name in {"layout", *arrays}}
        except _DAMAGE as error:
            raise InputError(
                f"{path} is damaged ({error}). Running the suite again measures that trial anew."
            ) from error

    def scores(self, key: str, scoring: str) -> ScoreRecord | None:
        fields = self._read(self.folder / "scores" / f"{key}-{scoring}.json")
        return None if fields is None else ScoreRecord(**fields)

    def put_scores(self, key: str, scoring: str, record: ScoreRecord) -> None:
        self._write(self.folder / "scores" / f"{key}-{scoring}.json", asdict(record))

    def forget_scores(self, key: str, scoring: str) -> None:
        (self.folder / "scores" / f"{key}-{scoring}.json").unlink(missing_ok=True)

    def _score_paths(self, key: str) -> list[Path]:
        return [self.folder / "scores" / f"{key}-{scoring}.json" for scoring in self._scorings]

    @cached_property
    def _scorings(self) -> list[str]:
        return list(
            {path.stem.rpartition("-")[2] for path in (self.folder / "scores").glob("*.json")}
        )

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
