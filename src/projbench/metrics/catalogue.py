"""The metrics' names and meanings, readable without importing torch."""

from collections.abc import Iterable
from typing import NamedTuple

from projbench.errors import InputError, unknown_name
from projbench.plugins import load_plugin, provider, registered


class Metric(NamedTuple):
    title: str
    higher_is_better: bool | None  # None if that is not known
    needs: str  # what it takes besides the data and the layout
    meaning: str


METRICS = {
    "trustworthiness": Metric(
        "Trustworthiness", True, "", "Neighbours in the layout are near in the data"
    ),
    "continuity": Metric("Continuity", True, "", "Neighbours in the data are near in the layout"),
    "neighborhood_hit": Metric(
        "Neighbourhood hit", True, "labels", "Share of layout neighbours with the row's label"
    ),
    "knn_recall": Metric(
        "Neighbour recall", True, "", "Share of data neighbours that are layout neighbours"
    ),
    "shepard_correlation": Metric(
        "Shepard correlation", True, "", "Rank correlation of distances in the two spaces"
    ),
    "stress": Metric("Stress", False, "", "Squared distance error left after the best rescaling"),
    "inverse_mse": Metric(
        "Inverse MSE", False, "reconstruction", "Error of rows mapped back from the layout"
    ),
    "label_accuracy": Metric(
        "Label accuracy", True, "predicted labels", "Share of rows that a method classifies right"
    ),
}


def choose_metrics(names: Iterable[str] | str | None) -> list[str]:
    """The named metrics in the catalogue's order, then registered ones; None means all built in."""
    chosen = list(METRICS if names is None else [names] if isinstance(names, str) else names)
    if not chosen:
        raise InputError(f"No metric was named. Choose from: {', '.join(METRICS)}.")
    others = [name for name in dict.fromkeys(chosen) if name not in METRICS]
    for name in others:
        if name not in registered("metrics"):
            raise unknown_name("metric", name, [*METRICS, *registered("metrics")])
    return [name for name in METRICS if name in chosen] + others


def describe_metric(column: str) -> Metric:
    """Of a table's column, such as ``continuity@20``, even if its package is no longer here."""
    name, _, k = column.partition("@")
    if name in METRICS:
        return METRICS[name]._replace(title=METRICS[name].title + f", k = {k}" * bool(k))
    if name not in registered("metrics"):
        return Metric(name, None, "", "From a package that is not installed here")
    try:
        function = load_plugin("metrics", name)
    except InputError as error:
        return Metric(name, None, "", str(error).rstrip("."))
    meaning = (function.__doc__ or f"From {provider('metrics', name)}").strip().splitlines()[0]
    return Metric(name, getattr(function, "higher_is_better", None), "", meaning.rstrip("."))
