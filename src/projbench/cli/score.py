"""``projbench score``."""

import json
from pathlib import Path
from typing import Annotated

import typer

from projbench.cli.options import Label, Metrics, note, option


def score(
    data: Annotated[str, typer.Argument(help="A file of rows, or a public data set's name.")],
    embedding: Annotated[str, typer.Argument(help="A file with their 2-D or 3-D layout.")],
    label: Label = None,
    distance: Annotated[str, option(text="euclidean (default) or cosine.")] = "euclidean",
    k: Annotated[
        list[int] | None, option("--k", "-k", text="Neighbours (default 7); repeatable.")
    ] = None,
    metric: Metrics = None,
    queries: Annotated[
        str | None, option(text="'all' for exact scores, or rows to sample.")
    ] = None,
    seed: Annotated[int, option(text="For sampling and ties (default 0).")] = 0,
    device: Annotated[str, option(text="auto (default), cpu or cuda.")] = "auto",
    per_row: Annotated[
        Path | None, option(text="Write each row's scores to this CSV file.")
    ] = None,
    as_json: Annotated[bool, option("--json", text="Print JSON.")] = False,
) -> None:
    """Score a layout against its data."""
    from projbench.api.scoring_files import score_files

    scores = score_files(
        data,
        embedding,
        label,
        per_row,
        note,
        distance=distance,
        metrics=metric or None,
        seed=seed,
        k=7 if not k else k[0] if len(k) == 1 else k,
        device=device,
        queries=int(queries) if queries and queries.isdecimal() else queries,
    )
    if as_json:
        print(json.dumps({name: estimate.to_json() for name, estimate in scores.items()}, indent=2))
        return
    for name, estimate in scores.items():
        interval = f"95% interval {estimate.low:.4f} to {estimate.high:.4f}"
        found = f"{estimate.value:7.4f}  {'exact' if estimate.low == estimate.high else interval}"
        found += f", less {estimate.unlabelled:,} rows with no label" * bool(estimate.unlabelled)
        print(f"{name:22} {f'undefined: {estimate.reason}' if estimate.reason else found}")
