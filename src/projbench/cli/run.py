"""``projbench run``."""

from pathlib import Path
from typing import Annotated

import typer

from projbench.cli.options import Device, Distance, Label, Metrics, option


def run(
    suite: Annotated[str | None, typer.Argument(help="A built-in suite or a YAML file.")] = None,
    dataset: Annotated[list[str] | None, option(text="Repeatable.", metavar="NAME|PATH")] = None,
    label: Label = None,
    distance: Distance = None,
    method: Annotated[
        list[str] | None,
        option(text="nnp, 'ssnp[epochs=20]' or ./mine.py:Mine; repeatable.", metavar="SPEC"),
    ] = None,
    sizes: Annotated[str | None, option(text="Rows to lay out.", metavar="1k,10k,1M")] = None,
    train_size: Annotated[
        str | None, option(text="Training rows (default 10k, at most half the data).", metavar="N")
    ] = None,
    repeats: Annotated[int | None, option(text="Default 3.")] = None,
    workers: Annotated[
        str | None, option(text="Project shards on so many workers at once.", metavar="1,2,4")
    ] = None,
    metric: Metrics = None,
    device: Device = None,
    threads: Annotated[int | None, option(text="For every trial.")] = None,
    timeout: Annotated[
        float | None,
        option(text="For warm-up, setup and projection each (default 600).", metavar="SECONDS"),
    ] = None,
    address: Annotated[
        str | None, option(text="Join this Ray cluster.", metavar="RAY_ADDRESS")
    ] = None,
    out: Annotated[Path | None, option(text="The run's folder (default: under runs/).")] = None,
    dry_run: Annotated[bool, option("--dry-run", text="List the trials; run nothing.")] = False,
    strict: Annotated[bool, option("--strict", text="Exit 1 unless every trial is ok.")] = False,
) -> None:
    """Run a benchmark and write its report. With no suite, data or methods, runs 'quick'."""
    from projbench.api import running
    from projbench.cli import printing
    from projbench.cli.progress import LiveProgress

    with LiveProgress() as progress:
        table = running.run(
            suite,
            out=out,
            address=address,
            dry_run=dry_run,
            observer=progress,
            datasets=dataset or None,
            label=label,
            distance=distance,
            methods=method or None,
            sizes=sizes,
            train_size=train_size,
            repeats=repeats,
            workers=workers,
            metrics=metric or None,
            device=device,
            threads=threads,
            timeout=timeout,
        )
    if dry_run:
        printing.print_plan(table)
        return
    printing.print_summary(table)
    print(f"Report: {(Path(table.attrs['folder']) / 'report.html').absolute()}")
    ok = table["status"] == "ok"
    passed = ok.all() if strict else ok.any() and not (table["status"] == "failed").any()
    raise typer.Exit(0 if passed else 1)
