"""The axes other than N that a suite swept, each as trials along an ``x`` of its own."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import pandas as pd

from projbench.analysis.curves import real_rows, with_curves
from projbench.errors import InputError
from projbench.methods.spec import format_spec, parse_spec


class Axis(NamedTuple):
    name: str
    title: str
    dataset: str
    size: int
    trials: pd.DataFrame  # ``curve`` no longer names the axis; ``styled_as`` is what it was before


def swept_axes(table: pd.DataFrame) -> Iterator[Axis]:
    ok = table[table["status"] == "ok"]
    ok = ok.assign(styled_as=ok["curve"])
    for column, title in ("train_size", "Training rows"), ("workers", "Workers"):
        if ok[column].nunique() > 1:
            yield from _along(column, title, with_curves(ok, along=column).assign(x=ok[column]))
    if ok["n_features"].nunique() > 1:
        families = {name: _without(name, "features") for name in ok["dataset"].unique()}
        trials = ok.assign(dataset=ok["dataset"].map(families), x=ok["n_features"])
        yield from _along("n_features", "Features", trials)
    params = {variant: _parsed(variant)[1] for variant in ok["variant"].unique()}
    numeric = [k for given in params.values() for k, v in given.items() if type(v) in (int, float)]
    for name in (name for name in dict.fromkeys(numeric) if numeric.count(name) > 1):
        values = {
            v: given[name] for v, given in params.items() if type(given.get(name)) in (int, float)
        }
        trials = ok[ok["variant"].isin(values)]
        shorter = {variant: _without(variant, name) for variant in values}
        curves = [
            shorter[variant] + curve.removeprefix(variant)
            for variant, curve in zip(trials["variant"], trials["curve"], strict=True)
        ]
        yield from _along(name, name, trials.assign(curve=curves, x=trials["variant"].map(values)))


def fullest_size(trials: pd.DataFrame, points: list[str]) -> int:
    """The largest of the sizes that have the most distinct ``points``."""
    counts = trials.drop_duplicates(["n_samples", *points])["n_samples"].value_counts()
    return int(counts[counts == counts.max()].index.max())


def _along(name: str, title: str, trials: pd.DataFrame) -> Iterator[Axis]:
    varies = trials.groupby(["dataset", "curve"])["x"].transform("nunique") > 1
    for dataset, swept in trials[varies & trials["x"].notna()].groupby("dataset", sort=False):
        real = swept if name == "workers" or real_rows(swept).empty else real_rows(swept)
        size = fullest_size(real, ["curve", "x"])
        yield Axis(name, title, str(dataset), size, swept[swept["n_samples"] == size])


def _parsed(name: str) -> tuple[str, dict[str, Any]]:
    with suppress(InputError):  # a name of the user's own can be any text
        return parse_spec(name)
    return name, {}


def _without(name: str, parameter: str) -> str:
    target, params = _parsed(name)
    return format_spec(target, {key: value for key, value in params.items() if key != parameter})
