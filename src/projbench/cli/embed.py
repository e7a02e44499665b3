"""``projbench embed``."""

from pathlib import Path
from typing import Annotated

import typer

from projbench.cli.options import Device, Distance, Label, option


def embed(
    data: Annotated[str, typer.Argument(help="A file, a folder or a pattern of shards.")],
    out: Annotated[Path, option(text="A .npy, .csv, .tsv or .parquet file.", metavar="FILE")],
    method: Annotated[str | None, option(text="As for run.", metavar="SPEC")] = None,
    id_: Annotated[
        str | None, option("--id", text="A column to carry along.", metavar="COLUMN")
    ] = None,
    label: Label = None,
    distance: Distance = None,
    train_size: Annotated[str, option(text="Training rows (default 10k).", metavar="N")] = "10k",
    seed: Annotated[int, option(text="Default 0.")] = 0,
    device: Device = None,
    threads: Annotated[int | None, option(text="Default: all cores.")] = None,
    save_model: Annotated[
        Path | None, option(text="Keep the trained model.", metavar="FILE")
    ] = None,
    model: Annotated[
        Path | None, option(text="Use one in place of --method.", metavar="FILE")
    ] = None,
    trust_model: Annotated[
        bool, option("--trust-model", text="Load a model that is a pickle.")
    ] = False,
) -> None:
    """Lay out every row with one method, in input order."""
    from projbench.api import embedding
    from projbench.cli.quiet import libraries_silenced

    with libraries_silenced() as note:
        layout = embedding.embed(
            data,
            method,
            out=out,
            id=id_,
            label=label,
            distance=distance,
            train_size=train_size,
            seed=seed,
            device=device or "auto",
            threads=threads,
            save_model=save_model,
            model=model,
            trust_model=trust_model,
            note=note,
        )
    print(f"{len(layout):,} rows: {out.absolute()}")
