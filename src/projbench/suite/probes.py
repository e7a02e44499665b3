"""The probes: each is a few cases, whose layouts differ if the method misleads."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from projbench.data import probes
from projbench.data.dataset import Dataset, fingerprint
from projbench.data.split import Split, only_rows
from projbench.methods.variant import Variant
from projbench.suite.schema import Suite

_BUILDERS = {
    "impostor": probes.impostor,
    "poison": probes.poison,
    "outlier": probes.outlier,
    "simplex": probes.simplex,
}
_DEFAULT_ROWS = 2000
_PERPLEXITIES = (2, 5, 15, 30, 100)
_OTHER_SEED = 2**30  # past any that a suite can set


@dataclass(frozen=True)
class Case:
    probe: str
    name: str
    data: Dataset
    subject: str = ""  # the suite's data set that its rows are from, if any
    seed_offset: int = 0
    params: dict[str, Any] = field(default_factory=dict)

    def variant(self, base: Variant) -> Variant | None:
        """The method as this case runs it, under its own name; None if it lacks the parameter."""
        has_them = set(self.params) <= set(base.method.parameters())
        return base.with_params(self.params) if has_them else None


def probe_cases(suite: Suite, datasets: list[Dataset]) -> list[Case]:
    cases = []
    for probe in suite.probes:
        if probe in _BUILDERS:
            for name, (rows, labels) in _BUILDERS[probe]().items():
                cases.append(Case(probe, name, _dataset(rows, labels)))
        else:
            cases += [case for data in datasets for case in _cases_on(data, probe, suite)]
    return [
        replace(case, data=replace(case.data, name=", ".join(filter(None, where))))
        for case in cases
        for where in [(case.probe, case.subject, case.name)]
    ]


def _cases_on(data: Dataset, probe: str, suite: Suite) -> Iterator[Case]:
    size = min(max(suite.sizes or [_DEFAULT_ROWS]), data.size or 10**9)
    split = Split(suite.seed, 0)
    held = only_rows(data, np.sort(split.row_numbers(data, size))) if data.size else data
    rows, labels = split.rows(held, size).collect()
    whole = _dataset(rows, labels, data)
    if probe == "seeds":
        yield Case(probe, "one seed", whole, data.name)
        yield Case(probe, "another seed", whole, data.name, seed_offset=_OTHER_SEED)
    elif probe == "more_rows":
        fewer = min(size - 1, round(size / 1.01))
        first = _dataset(rows[:fewer], None if labels is None else labels[:fewer], data)
        yield Case(probe, f"{fewer:,} rows", first, data.name)
        yield Case(probe, f"{size:,} rows", whole, data.name)
    else:
        for value in (value for value in _PERPLEXITIES if value < size):
            yield Case(probe, f"perplexity {value}", whole, data.name, params={"perplexity": value})


def _dataset(rows: np.ndarray, labels: np.ndarray | None, origin: Dataset | None = None) -> Dataset:
    classes = None if labels is None else len(np.unique(labels[labels >= 0]))
    # A probe's own rows are rounded, since the last bits of a distance depend on the machine.
    mark = fingerprint(rows if origin else np.round(rows, 4).astype(np.float32), labels, "in order")
    data = Dataset("", mark, rows.shape[1], classes, rows, labels, note="a probe", in_order=True)
    return (
        replace(data, cosine=origin.cosine, needs_float64=origin.needs_float64) if origin else data
    )
