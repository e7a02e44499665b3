"""The metrics' names and meanings, readable without importing torch."""

from collections.abc import Iterable
from typing import NamedTuple

from projbench.errors import InputError, unknown_name


class Metric(NamedTuple):
    title: str
    higher_is_better: bool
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
    """The named metrics in the catalogue's order; None means all."""
    chosen = list(METRICS if names is None else [names] if isinstance(names, str) else names)
    if not chosen:
        raise InputError(f"No metric was named. Choose from: {', '.join(METRICS)}.")
    for name in chosen:
        if name not in METRICS:
            raise unknown_name("metric", name, METRICS)
    return [name for name in METRICS if name in chosen]
