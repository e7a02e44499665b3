"""``projbench list``: each kind's headings and rows."""

from collections.abc import Callable

import yaml

from projbench.data.catalogue import GENERATORS, PUBLIC
from projbench.methods.registry import METHOD_NAMES, adapter_class
from projbench.metrics.catalogue import METRICS
from projbench.suite.loading import builtin_suites

Listing = tuple[list[str], list[list[str]]]


def _methods() -> Listing:
    adapters = {name: adapter_class(name) for name in METHOD_NAMES}
    rows = [
        [name, ", ".join(a.modes), ", ".join(a.devices), a.summary] for name, a in adapters.items()
    ]
    return ["method", "modes", "devices", "implementation"], rows


def _datasets() -> Listing:
    rows = [[name, entry.summary] for name, entry in PUBLIC.items()]
    return ["data set", "contents"], rows + [
        [name, kind.summary] for name, kind in GENERATORS.items()
    ]


def _metrics() -> Listing:
    rows = [
        [name, "higher" if metric.higher_is_better else "lower", metric.needs, metric.meaning]
        for name, metric in METRICS.items()
    ]
    return ["metric", "better", "needs", "meaning"], rows


def _suites() -> Listing:
    suites = builtin_suites().items()
    return ["suite", "purpose"], [
        [n, yaml.safe_load(p.read_bytes())["description"]] for n, p in suites
    ]


LISTS: dict[str, Callable[[], Listing]] = {
    "methods": _methods,
    "datasets": _datasets,
    "metrics": _metrics,
    "suites": _suites,
}
