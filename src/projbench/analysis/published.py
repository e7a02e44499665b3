"""Results beside the papers' tables, and NNP beside its teacher.

The tables in ``papers/`` are from "Improving Neural Network-based Multidimensional Projections"
(the NNP paper) and "Improving Self-Supervised Dimensionality Reduction" (the SSNP paper), by
Espadoto and others and by Oliveira and others.
"""

import json
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from projbench.analysis.curves import real_rows

_TABLES = Path(__file__).parent / "papers"
_CELL = ["dataset", "variant", "train_size", "scored_on", "n_samples"]
_GAP_METRICS = ["trustworthiness", "neighborhood_hit"]


def against_published(table: pd.DataFrame, names: Iterable[str | None]) -> pd.DataFrame:
    """A row per published figure that was also measured; ours is the mean over repeats."""
    ok = table[table["status"] == "ok"].fillna({"train_size": 0})
    cells = dict(list(ok.groupby(_CELL)))
    rows = []
    for path in (path for path in sorted(_TABLES.glob("*.csv")) if path.stem in set(names)):
        for printed in pd.read_csv(path).fillna({"train_size": 0}).to_dict("records"):
            source, cell = printed.pop("source"), {name: printed.pop(name) for name in _CELL}
            trials = cells.get(tuple(cell.values()))
            if trials is None:
                continue
            for column, value in printed.items():
                for measure, ours in _comparable(trials, column, source).items():
                    found = {"published": value, "ours": ours.mean(), "repeats": ours.count()}
                    rows.append({"source": source, **cell, "measure": measure, **found})
    compared = pd.DataFrame(
        rows, columns=["source", *_CELL, "measure", "published", "ours", "repeats"]
    )
    return compared.assign(difference=compared["ours"] - compared["published"]).dropna()


def _comparable(trials: pd.DataFrame, column: str, source: str) -> dict[str, pd.Series]:
    """Our figures in the paper's convention. Counting the point itself among k neighbours adds
    one sure hit to k - 1 real ones."""
    if column != "neighborhood_hit":
        return {column: trials[column]} if column in trials else {}
    k = 3 if source.startswith("SSNP") else 7
    found = {column: trials[column]} if k == 7 and column in trials else {}
    if f"{column}@{k - 1}" in trials:
        found[f"{column}, counting itself"] = (1 + (k - 1) * trials[f"{column}@{k - 1}"]) / k
    return found


def teacher_gaps(table: pd.DataFrame) -> pd.DataFrame:
    """Diffusion: the teacher's scores minus NNP's, paired by repeat, at the largest shared size."""
    ok = real_rows(table[table["status"] == "ok"])
    ok = ok.assign(**{name: ok.get(name, float("nan")) for name in _GAP_METRICS})
    students = ok[ok["implementation"] == "nnp"]
    taught_by = [json.loads(text)["teacher"] for text in students["params"]]
    students = students.assign(teacher=pd.array(taught_by, dtype=ok["spec"].dtype))
    teachers = ok[ok["mode"] == "direct"].rename(columns={"spec": "teacher"})
    same = ["dataset", "scored_on", "n_samples", "seed", "teacher"]
    pairs = students.merge(teachers[same + _GAP_METRICS], on=same, suffixes=("_student", ""))
    for name in _GAP_METRICS:
        pairs[name] -= pairs[f"{name}_student"]
    gaps = pairs.groupby(["dataset", "curve", "teacher", "n_samples"], as_index=False)[
        _GAP_METRICS
    ].mean()
    return gaps.drop_duplicates(["dataset", "curve"], keep="last")
