"""The ``projbench`` command. Each command imports what it needs, so that ``--help`` is quick."""

import json
import os
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from projbench.errors import InputError, unknown_name

app = typer.Typer(
    help="Time, memory and quality of 2-D projection methods, from a thousand rows to a million.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def option(*names: str, text: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)


Label = Annotated[
    str | None, option(text="A column or array of the data, or a file.", metavar="COLUMN|FILE")
]


Distance = Annotated[str | None, option(text="euclidean (default) or cosine.")]
Device = Annotated[str | None, option(text="auto (default), cpu or cuda.")]
Metrics = Annotated[list[str] | None, option(text="Only this metric; repeatable.")]


@app.callback()
def common(
    traceback: Annotated[bool, option("--traceback", text="Show an error's traceback.")] = False,
) -> None:
    if traceback:
        os.environ["PROJBENCH_TRACEBACK"] = "1"


def _note(text: str) -> None:
    print(text, file=sys.stderr)


@app.command()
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


@app.command()
def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...")],
    out: Annotated[
        Path | None,
        option(text="Where to write (default: the folder, or runs/merged for several)."),
    ] = None,
    export: Annotated[
        bool, option("--export", text="Also write each figure and table as files.")
    ] = False,
    predict: Annotated[
        str | None, option(text="Predict time and memory at these sizes.", metavar="5M,20M")
    ] = None,
) -> None:
    """Rebuild a run's report, or merge several runs into one."""
    from projbench.api.reporting import rebuild

    print(f"Report: {rebuild(folders, out, export, predict).absolute()}")


@app.command()
def compare(
    base: Annotated[Path, typer.Argument(help="A run's folder, or its results.parquet.")],
    new: Annotated[Path, typer.Argument(help="The run to hold to it.")],
    min_time: Annotated[float, option(text="Ignore a smaller share (default 0.1).")] = 0.1,
    min_memory: Annotated[float, option(text="Ignore a smaller share (default 0.1).")] = 0.1,
    min_quality: Annotated[float, option(text="Ignore a smaller change (default 0.01).")] = 0.01,
    across_hardware: Annotated[
        bool, option("--across-hardware", text="Compare times from different hardware.")
    ] = False,
    quality_only: Annotated[bool, option("--quality-only", text="Ignore time and memory.")] = False,
    markdown: Annotated[bool, option("--markdown", text="Print for a pull request.")] = False,
) -> None:
    """List what got slower, bigger or worse; exits 1 if anything did."""
    from projbench.api import comparing
    from projbench.cli.printing import print_changes

    changes = comparing.compare(
        base,
        new,
        min_time=min_time,
        min_memory=min_memory,
        min_quality=min_quality,
        across_hardware=across_hardware,
        quality_only=quality_only,
    )
    print_changes(changes, markdown)
    raise typer.Exit(int((changes["verdict"] == "worse").any()))


@app.command()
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


@app.command()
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
        _note,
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


@app.command()
def fetch(datasets: Annotated[list[str], typer.Argument(metavar="DATASET...")]) -> None:
    """Download data sets ahead of time, into $PROJBENCH_DATA or your cache folder."""
    from projbench.data.catalogue import DATASET_NAMES, PUBLIC
    from projbench.data.downloads import data_folder

    for name in set(datasets) - set(DATASET_NAMES):
        raise unknown_name("data set", name, DATASET_NAMES)
    for name in datasets:
        if name in PUBLIC:
            PUBLIC[name].load()
        folder = data_folder() / name
        print(f"{name}: {f'ready in {folder}' if folder.exists() else 'needs no download'}")


@app.command("list")
def list_(
    kind: Annotated[
        str | None, typer.Argument(help="methods, datasets, metrics or suites.")
    ] = None,
) -> None:
    """List what projbench has."""
    from projbench.api.listing import LISTS
    from projbench.cli.printing import print_table

    if kind is not None and kind not in LISTS:
        raise unknown_name("list", kind, LISTS)
    for name in [kind] if kind else LISTS:
        print_table(*LISTS[name]())


@app.command()
def doctor() -> None:
    """Say which methods can run here, and how to install the rest."""
    from projbench.api.doctor import diagnose
    from projbench.cli.printing import print_table

    rows = [
        [name, ", ".join(devices) or "cannot run", detail] for name, devices, detail in diagnose()
    ]
    print_table(["method", "runs on", "detail"], rows)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that cleanup runs
    sys.path.append(str(Path.cwd()))  # as for python -m, so that module:Class finds a local module
    try:
        app(prog_name="projbench")
    except Exception as error:
        if os.environ.get("PROJBENCH_TRACEBACK"):
            raise
        unforeseen = f"{error!r}. For the details, run projbench --traceback with the same command."
        _note(f"Error: {error if isinstance(error, InputError | OSError) else unforeseen}")
        sys.exit(2 if isinstance(error, InputError) else 1)
