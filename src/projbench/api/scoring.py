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
    """Score a layout against its data.

    Parameters
    ----------
    X : array, sparse matrix, data frame, str or Path
        The rows, in memory or in a file.
    Y : array, data frame, str or Path
        Their 2-D or 3-D layout. Rows are matched by ID or pandas index where they have one.
    labels : array, str or Path, optional
        Each row's class, or the column or file that holds them.
    k : int or sequence of int, default 7
        Neighbours. Several give names such as ``continuity@10``.
    metrics : iterable of str, optional
        Only these. One that lacks its input is left out.
    queries : int, "all" or None, default None
        How many rows to sample, each ranked against all rows. ``"all"`` is exact, and None
        chooses by size.
    distance : {"euclidean", "cosine"}, default "euclidean"
        Between the rows.
    seed : int, default 0
        For sampling and ties.
    device : {"auto", "cpu", "cuda"}, default "auto"
        Where to compute.
    reconstruction : array, optional
        Rows mapped back from the layout; adds ``inverse_mse``.
    predicted : array, optional
        Labels from the method; adds ``label_accuracy``.

    Returns
    -------
    dict of str to Estimate
        By metric.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> round(score(X, X[:, 20:22], y)["trustworthiness"].value, 1)
    0.7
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
    """Score several layouts of the same rows, in one pass and on the same queries.

    Parameters
    ----------
    X : array, sparse matrix, data frame, str or Path
        The rows, in memory or in a file.
    layouts : mapping of str to layout
        Each as ``Y`` in ``score``.
    labels : array, str or Path, optional
        Each row's class, or the column or file that holds them.
    k : int or sequence of int, default 7
        Neighbours. Several give names such as ``continuity@10``.
    metrics : iterable of str, optional
        Only these. One that lacks its input is left out.
    queries : int, "all" or None, default None
        How many rows to sample, each ranked against all rows. ``"all"`` is exact, and None
        chooses by size.
    distance : {"euclidean", "cosine"}, default "euclidean"
        Between the rows.
    seed : int, default 0
        For sampling and ties.
    device : {"auto", "cpu", "cuda"}, default "auto"
        Where to compute.

    Returns
    -------
    dict of str to dict
        What ``score`` gives, for each name.
    """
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
    """Give each row's own neighbourhood scores, whose means ``score`` reports.

    Parameters
    ----------
    X : array, sparse matrix, data frame, str or Path
        The rows, in memory or in a file.
    Y : array, data frame, str or Path
        Their 2-D or 3-D layout. Rows are matched by ID or pandas index where they have one.
    labels : array, str or Path, optional
        Each row's class, or the column or file that holds them.
    k : int or sequence of int, default 7
        Neighbours. Several give names such as ``continuity@10``.
    metrics : iterable of str, optional
        Only these. One that lacks its input is left out.
    queries : int, "all" or None, default "all"
        How many rows to sample, each ranked against all rows. ``"all"`` is exact, and None
        chooses by size.
    distance : {"euclidean", "cosine"}, default "euclidean"
        Between the rows.
    seed : int, default 0
        For sampling and ties.
    device : {"auto", "cpu", "cuda"}, default "auto"
        Where to compute.

    Returns
    -------
    dict of str to numpy.ndarray
        By metric. The entry ``"row"`` holds the row numbers, ascending.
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
