"""``projbench run``: suite, trials, measurement, scores, store, report."""

import errno
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd

from projbench.analysis.probes import describe_case
from projbench.data.catalogue import Given, load_dataset
from projbench.data.dataset import Dataset, fingerprint
from projbench.data.split import growable, only_rows
from projbench.methods.variant import Variant
from projbench.overwriting import refuse_overwriting
from projbench.results.store import Store, scorings
from projbench.results.table import load_results, write_tables
from projbench.runner.chain import ChainTask
from projbench.scheduling import cluster
from projbench.scheduling.capacity import Capacity, cluster_capacity, local_capacity
from projbench.scheduling.observer import Observer
from projbench.scheduling.planning import ChainPlan, plan_chain
from projbench.scheduling.staleness import Staleness, scoring_id
from projbench.scheduling.variants import resolve
from projbench.suite.loading import load_suite, suite_file
from projbench.suite.objects import set_aside_objects
from projbench.suite.probes import Case, probe_cases
from projbench.suite.schema import Suite
from projbench.suite.sources import set_aside_arrays
from projbench.suite.trials import expand, expand_probes, train_sizes_for

# These can change without making a run a different run, so it keeps its default folder.
_ADJUSTABLE = {
    "timeout",
    "queue_timeout",
    "memory_limit_gb",
    "repeats",
    "metrics",
    "k",
    "queries",
    "rank_among",
}


def run(
    suite: str | Path | Mapping[str, Any] | None = None,
    *,
    out: str | Path | None = None,
    address: str | None = None,
    dry_run: bool = False,
    report: bool = True,
    observer: Observer | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Run a benchmark suite. Trials that are already in its folder are not run again.

    Parameters
    ----------
    suite : str, Path or mapping, optional
        A built-in suite's name, a YAML file, or its keys. With no suite, data, methods or sizes,
        ``quick`` runs.
    out : str or Path, optional
        The run's folder; by default one under ``runs/``.
    address : str, optional
        A Ray cluster to join; by default a private instance is started.
    dry_run : bool, default False
        Return the plan, and run nothing.
    report : bool, default True
        Write ``report.html``.
    observer : Observer, optional
        Is told of the run's progress.
    **settings
        Override the suite's keys: ``datasets``, ``methods``, ``sizes`` and so on. A data set may be
        an array, a tensor, a data frame, or a pair of rows and labels. A method may be a class or
        an estimator object.

    Returns
    -------
    pandas.DataFrame
        The table of results; ``attrs["folder"]`` is where it is stored.

    Examples
    --------
    >>> table = run(datasets=["digits"], methods=["pca", "tsne"], sizes=[500])  # doctest: +SKIP
    """
    settings = {name: value for name, value in settings.items() if value is not None}
    merged, arrays = set_aside_arrays(
        {**suite, **settings} if isinstance(suite, Mapping) else settings
    )
    merged, objects = set_aside_objects(merged)
    if arrays or objects:
        suite, settings = {} if isinstance(suite, Mapping) else suite, merged
    chosen, observer = load_suite(suite, **settings), observer or Observer()
    folder = Path(out or _default_folder(chosen)).expanduser()
    if cluster.inside_job():
        address = address or "auto"
        if "runtime_resources" in Path.cwd().parts:  # a job's working folder is deleted after it
            folder = Path.home() / folder
    store = Store(folder)
    with ExitStack() as stack:
        datasets = _load_datasets(chosen, arrays, observer)
        embedded = address is None and not cluster.already_connected()
        if not embedded:
            stack.enter_context(cluster.connected(address))
        specs = [replace(spec, given=objects.get(spec.target)) for spec in chosen.specs()]
        for spec in (spec for spec in specs if spec.requires):
            observer.note(f"{spec.label}: preparing an environment with {' '.join(spec.requires)}")
        variants = [resolve(spec, embedded, not dry_run) for spec in specs]
        if not dry_run:
            _guard_inputs(store, datasets, variants, suite_file(suite))
            stack.enter_context(store.owned())
        if embedded:
            capacity = local_capacity(chosen, observer)
        else:
            capacity = cluster_capacity(chosen, variants, store, not dry_run, observer)
            # A worker that has come meanwhile may have the library.
            variants = [
                resolve(s, False) if v.unknown else v for s, v in zip(specs, variants, strict=True)
            ]
        plan = _plan(chosen, variants, datasets, store, capacity, observer)
        if dry_run:
            from projbench.api.dry_run import plan_table

            return plan_table(plan.chains, plan.datasets, store)
        try:
            changed = _store_plan(plan, store, suite_file(suite))
            changed |= _execute(plan, store, observer)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            remedy = "Finished trials are kept: free some space and run the same command again"
            raise OSError(error.errno, f"The disk of {folder} is full. {remedy}.") from error
        finally:
            # Also after Ctrl-C; if the disk is full, the records are what matters.
            if store.exists():
                table = load_results(store.folder)
                with suppress(OSError):
                    write_tables(table, store.folder)
        if report and (changed or not (store.folder / "report.html").exists()):
            from projbench.report.page import write_report

            write_report([store.folder], store.folder)
    table.attrs["folder"] = str(store.folder)
    return table


@dataclass(frozen=True)
class _Plan:
    suite: Suite
    datasets: dict[str, Dataset]
    capacity: Capacity
    chains: list[ChainPlan]
    cases: list[Case]


def _default_folder(suite: Suite) -> Path:
    name = re.sub(r"[^\w-]+", "_", suite.name)[:60]
    unused = {axis for axis in ("workers", "probes") if not getattr(suite, axis)}
    settings = suite.model_dump_json(exclude=_ADJUSTABLE | unused)
    return Path("runs") / f"{name}-{fingerprint(settings)[:6]}"


def _load_datasets(
    suite: Suite, arrays: dict[str, Given], observer: Observer
) -> dict[str, Dataset]:
    datasets = {}
    for choice in suite.dataset_choices():
        datasets[choice.name] = data = load_dataset(
            choice.source,
            choice.name,
            choice.params,
            choice.label,
            choice.scale == "minmax",
            suite.distance,
            arrays.get(choice.source),
        )
        rows = "any number of" if data.size is None else f"{data.size:,}"
        training = f"; {train_sizes_for(suite, data)[-1]:,} rows are set aside for training"
        observer.note(
            f"{data.name}: {rows} rows, {data.features:,} features ({data.note})"
            + ("" if suite.probes else training)
        )
    return datasets


def _guard_inputs(
    store: Store, datasets: dict[str, Dataset], variants: list[Variant], suite: Path | None
) -> None:
    read = [source for data in datasets.values() for source in data.sources]
    for method in (variant.method for variant in variants):
        # A folder that a parameter names may hold this run's own files.
        named, own = set(map(Path, method.named_paths())), store.folder.resolve()
        read += [
            f for f in method.files_read() if f in named or not f.resolve().is_relative_to(own)
        ]
    refuse_overwriting(store.outputs(), [*read, *filter(None, [suite])])


def _plan(
    suite: Suite,
    variants: list[Variant],
    datasets: dict[str, Dataset],
    store: Store,
    capacity: Capacity,
    observer: Observer,
) -> _Plan:
    threads = capacity.threads
    if cases := probe_cases(suite, list(datasets.values())):
        datasets = {case.data.name: case.data for case in cases}
        chains = expand_probes(suite, variants, cases, threads, capacity.gpus)
    else:
        chains = expand(suite, variants, list(datasets.values()), threads, capacity.gpus)
    staleness = Staleness(store, capacity.machine is not None)
    common = (
        suite.timeout,
        capacity.memory(suite),
        tuple(suite.metrics),
        _commit(),
        uuid4().hex[:12],
    )
    tasks = [
        ChainTask(c, c.sizes, *common, staleness.given_files(c.variant.method)) for c in chains
    ]
    plans = [
        plan_chain(
            task, datasets[task.chain.dataset], suite, capacity, store, staleness, observer.note
        )
        for task in tasks
    ]
    return _Plan(suite, datasets, capacity, plans, cases)


def _store_plan(plan: _Plan, store: Store, source: Path | None) -> bool:
    """Returns whether this is news to the folder."""
    suite, earlier = plan.suite.model_dump(), store.manifest() if store.exists() else None
    from_nodes = not (plan.suite.threads or plan.capacity.machine or plan.capacity.awaited)
    manifest: dict[str, Any] = {
        "suite": suite,
        "suite_file": store.suite_name(suite, source),
        "scoring": scoring_id(plan.suite),
        "threads": plan.capacity.threads if from_nodes else None,
        "folder": os.path.relpath(store.folder),
        "datasets": {
            name: {"rows": data.size, "note": data.note, "image_side": data.image_side}
            for name, data in plan.datasets.items()
        },
        "probes": {case.data.name: describe_case(case) for case in plan.cases},
        "plan": [p.task.chain.key(size) for p in plan.chains for size in p.task.chain.sizes],
    }
    manifest["scorings"] = scorings(earlier) if earlier else {}
    manifest["scorings"] = scorings(manifest)
    changed = earlier != manifest
    if changed:  # until this run writes its own, the report would pass old results off as current
        (store.folder / "report.html").unlink(missing_ok=True)
    for record in (record for chain in plan.chains for record in chain.superseded):
        store.supersede(record)
    store.put_manifest(manifest)
    store.put_suite(manifest["suite_file"], suite)
    for record in (record for chain in plan.chains for record in chain.skipped):
        stored = store.trial(record.key)
        if stored is None or stored.message != record.message:
            store.put_trial(record)
            changed = True
    return changed


def _execute(plan: _Plan, store: Store, observer: Observer) -> bool:
    """Returns whether there was anything to do."""
    tasks, scoring = (
        [chain.task for chain in plan.chains if chain.task.sizes],
        scoring_id(plan.suite),
    )
    unscored = defaultdict(list)
    for chain in plan.chains:
        for record in (record for record in chain.stored if record.status == "ok"):
            scores = store.scores(record.key, scoring)
            if scores is None or scores.failed:
                unscored[chain.task.chain.scored_rows(record.n_samples)].append(record.key)
    observer.planned(
        sum(len(task.sizes) for task in tasks),
        sum(len(chain.stored) for chain in plan.chains),
        sum(len(chain.skipped) for chain in plan.chains),
    )
    if not tasks and not unscored:
        return False
    (store.folder / "report.html").unlink(missing_ok=True)

    datasets = {name: _for_workers(data, tasks, unscored) for name, data in plan.datasets.items()}
    with cluster.connected(None):
        from projbench.scheduling.sweep import Sweep

        sweep = Sweep(plan.suite, datasets, plan.capacity, store, observer)
        sweep.unscored |= unscored
        sweep.measure(tasks)
        on_gpu = any(chain.task.chain.device == "cuda" for chain in plan.chains)
        gpu = cluster.Request.of(plan.suite, plan.capacity.threads, cuda=True)
        sweep.score(cuda=on_gpu and gpu.room_among(cluster.live_nodes()) > 0)
    return True


def _for_workers(data: Dataset, tasks: list[ChainTask], unscored: Mapping[Any, Any]) -> Dataset:
    """With only the rows that this run will touch, and ready to grow if it has to."""
    if data.size is None:
        return data
    mine = [task for task in tasks if task.chain.dataset == data.name]
    sizes = {(task.chain.split, task.sizes[-1], task.chain.train_size or 0) for task in mine}
    sizes |= {(split, rows, 0) for name, split, rows, _ in unscored if name == data.name}
    needed = np.zeros(data.size, bool)
    for split, size, training in sorted(sizes, key=lambda each: each[0].seed):
        needed[split.row_numbers(data, min(size, data.size))] = True
        needed[split.training_numbers(data, training)] = True
    held = only_rows(data, np.flatnonzero(needed))
    return growable(held) if any(task.sizes[-1] > data.size for task in mine) else held


def _commit() -> str:
    """Of projbench's own checkout, or the one that pip installed it from."""
    from importlib import metadata

    root = Path(__file__).parents[3]
    with suppress(OSError, subprocess.CalledProcessError):
        if (root / ".git").exists():
            command = ["git", "-C", str(root), "describe", "--always", "--dirty", "--abbrev=12"]
            return subprocess.run(
                command, capture_output=True, text=True, check=True
            ).stdout.strip()
    with suppress(metadata.PackageNotFoundError):
        origin = metadata.distribution("projbench").read_text("direct_url.json") or ""
        found = re.search(r'"commit_id": "(\w{12})', origin)
        return found[1] if found else f"release {metadata.version('projbench')}"
    return "unknown"
