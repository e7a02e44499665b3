"""A run's records as one table: a row per data set, method, size and repeat."""

import json
import re
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args, get_type_hints

import pandas as pd

from projbench.errors import InputError
from projbench.results.record import ScoreRecord, TrialRecord
from projbench.results.store import Store, atomic_write, scorings, write_text

_INTERNAL = ("model_scores", "imports", "given_files", "retired")
_COLUMNS = [field.name for field in fields(TrialRecord) if field.name not in _INTERNAL]
_SUFFIXES = {"": "value", "_low": "low", "_high": "high"}
FORMULA_START = r"[=+\-@\t\r]"


def load_results(folder: str | Path, *, include_stale: bool = False) -> pd.DataFrame:
    """Read a run's table, also while that run is going.

    Parameters
    ----------
    folder : str or Path
        The run's folder.
    include_stale : bool, default False
        Add the trials of earlier runs into it, and a ``current`` column to tell them apart.

    Returns
    -------
    pandas.DataFrame
        A row per data set, variant, size and repeat.
    """
    store = Store(folder)
    manifest = store.manifest()
    planned = dict.fromkeys(manifest["plan"])
    rows, settings, known = [], [], scorings(manifest)
    for key in planned | dict.fromkeys(store.keys() if include_stale else []):
        if record := store.trial(key):
            # An earlier run's trial keeps the last scores that it was given.
            names = [manifest["scoring"]] if key in planned else list(reversed(known))
            stored = ((name, store.scores(key, name)) for name in names if record.status == "ok")
            name, scores = next((pair for pair in stored if pair[1]), (names[0], None))
            rows.append(_row(record, scores or ScoreRecord(), manifest["suite"]["metrics"]))
            settings.append(known[name])
    found = dict.fromkeys(name for row in rows for name in row)
    metrics = [name + suffix for name in manifest["suite"]["metrics"] for suffix in _SUFFIXES]
    numbers = list(dict.fromkeys([*metrics, *(name for name in found if name not in _COLUMNS)]))
    first = _COLUMNS.index("teacher_s")
    table = pd.DataFrame(rows, columns=[*_COLUMNS[:first], *numbers, *_COLUMNS[first:]])
    table = table.astype(_number_types() | dict.fromkeys(numbers, "float64"))
    table = table.astype({"n_ranked": "int64"})
    for name, kind in ("rank_among", "str"), ("k", "int64"):
        table.insert(first, name, pd.Series([how[name] for how in settings], dtype=kind))
    table.insert(table.columns.get_loc("streamed_s"), "parallel_efficiency", _efficiency(table))
    table.insert(
        table.columns.get_loc("workers"), "rows_per_s", table["n_samples"] / table["project_s"]
    )
    return table.assign(current=table["key"].isin(planned)) if include_stale else table


def load_table_file(path: Path) -> pd.DataFrame:
    """A run's ``results.parquet``, of any format."""
    try:
        table = pd.read_parquet(path)
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is neither a run's folder nor its results.parquet.") from error
    if not {"data_fingerprint", "spec", "status"} <= set(table):
        raise InputError(f"{path} is not a table that projbench wrote.")
    since_format_1 = {"probe": "", "n_ranked": table["n_scored"], "rank_among": "unseen"}
    since_format_1 |= {"workers": float("nan"), "run_id": ""}
    return table.assign(**{name: v for name, v in since_format_1.items() if name not in table})


def metric_columns(table: pd.DataFrame) -> list[str]:
    """The metrics that have any value, without their intervals' columns."""
    names = [name for name in table if f"{name}_low" in table]
    return [name for name in names if table[name].notna().any()]


def write_tables(table: pd.DataFrame, folder: Path) -> None:
    with atomic_write(folder / "results.parquet") as file:
        table.to_parquet(file, index=False)
    write_text(folder / "results.csv", as_csv(table))


def as_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""

    def inert(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and re.match(FORMULA_START, value) else value

    text = {
        name: table[name].map(inert) for name in table.select_dtypes(exclude=["number", "bool"])
    }
    return table.assign(**text).rename(columns=inert).to_csv(index=False, lineterminator="\n")


def _efficiency(table: pd.DataFrame) -> pd.Series:
    """Worker-seconds on the fewest workers that ran, over worker-seconds here."""
    sharded = table[table["workers"].notna() & (table["status"] == "ok")].sort_values("workers")
    spent = sharded["project_s"] * sharded["workers"]
    same = ["data_fingerprint", "dataset", "variant", "source_hash", "hardware", "threads"]
    same += ["n_samples", "train_size", "scored_on", "seed"]
    return spent.groupby([sharded[name] for name in same]).transform("first") / spent


def _row(record: TrialRecord, scored: ScoreRecord, wanted: list[str]) -> dict[str, Any]:
    row = {name: getattr(record, name) for name in _COLUMNS} | record.retired
    row["params"] = json.dumps(record.params, sort_keys=True)
    row["versions"] = json.dumps(record.versions, sort_keys=True)
    row["n_scored"] = scored.n_scored or record.n_scored
    row["n_ranked"] = scored.n_ranked or record.n_ranked or record.n_scored
    notes = [record.message, scored.message]
    for name, estimate in scored.scores.items():
        row |= {name + suffix: estimate[part] for suffix, part in _SUFFIXES.items()}
        if "reason" in estimate:
            notes.append(f"{name} is undefined: {estimate['reason']}")
        if "unlabelled" in estimate and "@" not in name:
            notes.append(f"{name} leaves out {estimate['unlabelled']:,} rows with no label")
    for name, value in (record.model_scores or {}).items():
        row |= {name + suffix: value for suffix in _SUFFIXES if name in wanted}
    row["message"] = "; ".join(filter(None, notes))
    if scored.failed:
        row["status"] = "failed"
    return row


def _number_types() -> dict[str, str]:
    """So that a column's type does not depend on which trials ran."""
    types = {}
    for name, hint in get_type_hints(TrialRecord).items():
        kinds = get_args(hint) or (hint,)
        if name in _COLUMNS and (float in kinds or int in kinds):
            types[name] = "int64" if hint is int else "float64"
    return types
