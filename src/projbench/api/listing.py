"""``projbench list``: each kind's headings and rows."""

from collections.abc import Callable, Container

import yaml

from projbench.data.catalogue import GENERATORS, PUBLIC
from projbench.methods.registry import METHOD_NAMES, adapter_class
from projbench.metrics.catalogue import METRICS
from projbench.plugins import Kind, provider, registered
from projbench.suite.loading import builtin_suites

Listing = tuple[list[str], list[list[str]]]


def _others(kind: Kind, own: Container[str]) -> list[str]:
    return [name for name in registered(kind) if name not in own]


def _origin(kind: Kind, name: str) -> str:
    return f"{registered(kind)[name].value}, from {provider(kind, name)}"


def _methods() -> Listing:
    adapters = {name: adapter_class(name) for name in METHOD_NAMES}
    rows = [
        [name, ", ".join(a.modes), ", ".join(a.devices), a.summary] for name, a in adapters.items()
    ]
    rows += [[name, "", "", _origin("methods", name)] for name in _others("methods", adapters)]
    return ["method", "modes", "devices", "implementation"], rows


def _datasets() -> Listing:
    rows = [[name, entry.summary] for name, entry in PUBLIC.items()]
    rows += [[name, kind.summary] for name, kind in GENERATORS.items()]
    rows += [[name, _origin("datasets", name)] for name in _others("datasets", PUBLIC | GENERATORS)]
    return ["data set", "contents"], rows


def _metrics() -> Listing:
    rows = [
        [name, "higher" if metric.higher_is_better else "lower", metric.needs, metric.meaning]
        for name, metric in METRICS.items()
    ]
    rows += [[name, "", "", _origin("metrics", name)] for name in _others("metrics", METRICS)]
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
