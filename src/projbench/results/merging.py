"""Several runs as one table, with each trial once."""

from collections.abc import Sequence

import pandas as pd

from projbench.data.dataset import fingerprint
from projbench.results.store import Store
from projbench.results.table import load_results

_TRIAL = ["key", "source_hash", "hardware", "versions", "k", "rank_among", "status"]


def merged_results(stores: Sequence[Store]) -> pd.DataFrame:
    """``run`` is the number of a row's folder. Of a trial that several have, the latest stands."""
    tables = [load_results(store.folder).assign(run=run) for run, store in enumerate(stores)]
    table = pd.concat(tables, ignore_index=True)
    if len(stores) == 1:
        return table
    _separate_code(table, stores)
    return (
        table.sort_values("finished", kind="stable")
        .drop_duplicates(_TRIAL, keep="last")
        .sort_index()
    )


def _separate_code(table: pd.DataFrame, stores: Sequence[Store]) -> None:
    """Equal keys can hide an edited library or file. Such a run gets a hash of its own."""
    ok = table[table["status"] == "ok"]
    for (_, source, _), same in ok.groupby(["variant", "source_hash", "versions"]):
        editions: list[dict[str, str]] = []
        for run, trials in same.groupby("run") if same["run"].nunique() > 1 else []:
            used = _files_used(stores[run], trials["key"])
            agreeing = (e for e in editions if all(e.get(name, v) == v for name, v in used.items()))
            if (edition := next(agreeing, None)) is None:
                editions.append(edition := {})
            edition |= used
            if number := editions.index(edition):
                table.loc[trials.index, "source_hash"] = fingerprint(source, number)


def _files_used(store: Store, keys: pd.Series) -> dict[str, str]:
    records = list(filter(None, map(store.trial, keys)))
    found = [store.imports(name) for name in {record.imports for record in records}]
    found += [record.given_files for record in records]
    files = {name: value for hashes in found for name, value in (hashes or {}).items()}
    return {name: value for name, value in files.items() if not name.startswith("projbench/")}
