"""The public scoring functions."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from projbench.api.scoring_inputs import Inputs
from projbench.data.arrays import check_matrix
from projbench.data.labels import class_numbers
from projbench.errors import InputError
from projbench.metrics.catalogue import choose_metrics
from projbench.metrics.estimate import Estimate
from projbench.metrics.model_outputs import inverse_mse, label_accuracy
from projbench.metrics.sampling import Queries
from projbench.metrics.scorer import ROW_METRICS, Scorer


def score(
    X: Any,
    Y: Any,
    labels: Any = None,
    *,
    k: int | Sequence[int] = 7,
    metrics: Iterable[str] | None = None,
    queries: Queries = None,
    distance: str = "euclidean",
    seed: int = 0,
    device: str = "auto",
    reconstruction: Any = None,
    predicted: Any = None,
) -> dict[str, Estimate]:
    """Score the 2-D or 3-D layout ``Y`` of the rows ``X``.

    Each may be in memory or a file; ``labels`` may also name a column. Rows are matched by their
    IDs or pandas index where they have one.

    ``queries`` is None to choose by size, ``"all"`` for exact scores, or the number of rows to
    sample; each is ranked against all rows. A list of ``k`` gives names like ``continuity@10``.
    ``reconstruction`` (rows mapped back from the layout) adds ``inverse_mse``, and ``predicted``
    (labels from the method) adds ``label_accuracy``. A metric that lacks its input is left out.
    """
    inputs = Inputs(X, {"the layout": Y}, labels)
    chosen = choose_metrics(metrics)
    scores = scorer_of(inputs, k, chosen, queries, distance, seed, device).estimates()[0]
    if reconstruction is not None and "inverse_mse" in chosen:
        rebuilt = check_matrix(inputs.reconstruction(reconstruction), "the reconstruction").matrix
        if rebuilt.shape != inputs.rows.shape:
            raise InputError(
                f"The data's shape is {inputs.rows.shape}; the reconstruction's {rebuilt.shape}."
            )
        scores["inverse_mse"] = inverse_mse(inputs.rows, rebuilt, distance == "cosine")
    if predicted is not None and inputs.labels is not None and "label_accuracy" in chosen:
        scores["label_accuracy"] = label_accuracy(inputs.labels, inputs.predicted(predicted))
    return scores


def score_layouts(
    X: Any,
    layouts: Mapping[str, Any],
    labels: Any = None,
    *,
    k: int | Sequence[int] = 7,
    metrics: Iterable[str] | None = None,
    queries: Queries = None,
    distance: str = "euclidean",
    seed: int = 0,
    device: str = "auto",
) -> dict[str, dict[str, Estimate]]:
    """What ``score`` gives for each named layout, from one pass and the same queries."""
    if not isinstance(layouts, Mapping) or not layouts:
        raise InputError("layouts must map one or more names to layouts.")
    inputs = Inputs(X, {f"layout {name!r}": layout for name, layout in layouts.items()}, labels)
    scorer = scorer_of(inputs, k, metrics, queries, distance, seed, device)
    return dict(zip(layouts, scorer.estimates(), strict=True))


def score_rows(
    X: Any,
    Y: Any,
    labels: Any = None,
    *,
    k: int | Sequence[int] = 7,
    metrics: Iterable[str] | None = None,
    queries: Queries = "all",
    distance: str = "euclidean",
    seed: int = 0,
    device: str = "auto",
) -> dict[str, np.ndarray]:
    """Each row's own neighbourhood scores, whose means ``score`` reports.

    The entry ``"row"`` holds the row numbers, ascending: all of them unless ``queries`` samples.
    """
    chosen = choose_metrics(ROW_METRICS if metrics is None else metrics)
    if others := [name for name in chosen if name not in ROW_METRICS]:
        raise InputError(f"{others[0]} has no per-row form; {', '.join(ROW_METRICS)} do.")
    inputs = Inputs(X, {"the layout": Y}, labels)
    return row_columns(inputs, scorer_of(inputs, k, chosen, queries, distance, seed, device))


def scorer_of(
    inputs: Inputs,
    k: int | Sequence[int] = 7,
    metrics: Iterable[str] | None = None,
    queries: Queries = None,
    distance: str = "euclidean",
    seed: int = 0,
    device: str = "auto",
) -> Scorer:
    return Scorer(
        inputs.rows,
        inputs.layouts,
        None if inputs.labels is None else class_numbers(inputs.labels),
        k=k,
        metrics=choose_metrics(metrics),
        queries=queries,
        distance=distance,
        seed=seed,
        device=device,
        labels=inputs.labels,
    )


def row_columns(inputs: Inputs, scorer: Scorer) -> dict[str, np.ndarray]:
    rows = scorer.query_rows if inputs.numbers is None else inputs.numbers[scorer.query_rows]
    ascending = np.argsort(rows)
    return {
        name: values[ascending] for name, values in {"row": rows, **scorer.row_scores(0)}.items()
    }
