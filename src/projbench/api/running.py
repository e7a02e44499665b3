"""``projbench run``: suite, trials, measurement, scores, store, report."""

import errno
import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd

from projbench.analysis.probes import describe_case
from projbench.data.catalogue import Given, load_dataset
from projbench.data.dataset import Dataset, fingerprint
from projbench.data.split import growable, only_rows
from projbench.errors import InputError
from projbench.execution.chain import Job
from projbench.execution.hardware import default_threads, local_node
from projbench.execution.observer import Observer
from projbench.execution.planning import Capacity, ChainPlan, plan_chain
from projbench.execution.scheduling import cluster
from projbench.execution.score_batch import scoring_id
from projbench.execution.staleness import Staleness
from projbench.overwriting import refuse_overwriting
from projbench.results.store import Store, scorings
from projbench.results.table import load_results, write_tables
from projbench.suite.loading import load_suite, suite_file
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
    """Run a suite and return its table, whose ``attrs["folder"]`` is where it is stored.

    ``suite`` is a built-in name, a YAML file or a mapping. ``settings`` override its keys:
    ``datasets``, ``methods``, ``sizes`` and so on. A data set may also be an array, a tensor, a
    data frame, or a pair of rows and labels. Trials already in the folder are not run again.
    With ``dry_run``, nothing is run or written, and the table lists the plan.
    """
    settings = {name: value for name, value in settings.items() if value is not None}
    merged, arrays = set_aside_arrays(
        {**suite, **settings} if isinstance(suite, Mapping) else settings
    )
    if arrays:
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
        if not dry_run:
            read = [source for data in datasets.values() for source in data.sources]
            for variant in chosen.variants():
                # A folder that a parameter names may hold this run's own files.
                files = variant.inspected().method.files_read()
                named = set(map(Path, variant.method.named_paths()))
                read += [
                    f
                    for f in files
                    if f in named or not f.resolve().is_relative_to(folder.resolve())
                ]
            refuse_overwriting(store.outputs(), [*read, *filter(None, [suite_file(suite)])])
            stack.enter_context(store.owned())
        embedded = address is None and not cluster.already_connected()
        if not embedded:
            stack.enter_context(cluster.connected(address))
        plan = _plan(chosen, datasets, store, embedded)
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
    threads: int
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


def _plan(suite: Suite, datasets: dict[str, Dataset], store: Store, embedded: bool) -> _Plan:
    nodes = [local_node()] if embedded else cluster.live_nodes() + cluster.possible_nodes()
    capacity = Capacity(nodes, embedded)
    threads = suite.threads or default_threads(nodes, max(suite.workers, default=1))
    if embedded and threads > nodes[0].cpus:
        raise InputError(f"--threads is {threads}, but this machine has {nodes[0].cpus} cores.")
    if embedded and (suite.resources or suite.accelerator):
        raise InputError("resources and accelerator choose a cluster's nodes; give its --address.")
    if cases := probe_cases(suite, list(datasets.values())):
        datasets = {case.data.name: case.data for case in cases}
        chains = expand_probes(suite, cases, threads, capacity.gpus)
    else:
        chains = expand(suite, list(datasets.values()), threads, capacity.gpus)
    staleness = Staleness(store) if embedded else Staleness(store, cluster.workers_have)
    common = suite.timeout, capacity.memory(suite), tuple(suite.metrics), _commit(), uuid4().hex
    jobs = [Job(c, c.sizes, *common, staleness.given_files(c.variant.method)) for c in chains]
    plans = [
        plan_chain(job, datasets[job.chain.dataset], suite, capacity, store, staleness)
        for job in jobs
    ]
    return _Plan(suite, datasets, capacity, threads, plans, cases)


def _store_plan(plan: _Plan, store: Store, source: Path | None) -> bool:
    """Returns whether this is news to the folder."""
    suite, earlier = plan.suite.model_dump(), store.manifest() if store.exists() else None
    manifest: dict[str, Any] = {
        "suite": suite,
        "suite_file": store.suite_name(suite, source),
        "scoring": scoring_id(plan.suite),
        "folder": os.path.relpath(store.folder),
        "datasets": {
            name: {"rows": data.size, "note": data.note, "image_side": data.image_side}
            for name, data in plan.datasets.items()
        },
        "probes": {case.data.name: describe_case(case) for case in plan.cases},
        "plan": [p.job.chain.key(size) for p in plan.chains for size in p.job.chain.sizes],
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
    jobs, scoring = [chain.job for chain in plan.chains if chain.job.sizes], scoring_id(plan.suite)
    unscored = defaultdict(list)
    for chain in plan.chains:
        for record in (record for record in chain.stored if record.status == "ok"):
            scores = store.scores(record.key, scoring)
            if scores is None or scores.failed:
                unscored[chain.job.chain.scored_rows(record.n_samples)].append(record.key)
    observer.planned(
        sum(len(job.sizes) for job in jobs),
        sum(len(chain.stored) for chain in plan.chains),
        sum(len(chain.skipped) for chain in plan.chains),
    )
    if not jobs and not unscored:
        return False
    (store.folder / "report.html").unlink(missing_ok=True)

    datasets = {name: _for_workers(data, jobs, unscored) for name, data in plan.datasets.items()}
    with cluster.connected(None):
        from projbench.execution.scheduling.sweep import Sweep

        sweep = Sweep(plan.suite, datasets, plan.threads, store, observer, unscored)
        sweep.measure(jobs)
        on_gpu = any(chain.job.chain.device == "cuda" for chain in plan.chains)
        sweep.score(cuda=on_gpu and any(node.gpus for node in cluster.live_nodes()))
    return True


def _for_workers(data: Dataset, jobs: list[Job], unscored: Mapping[Any, Any]) -> Dataset:
    """With only the rows that this run will touch, and ready to grow if it has to."""
    if data.size is None:
        return data
    mine = [job for job in jobs if job.chain.dataset == data.name]
    sizes = {(job.chain.split, job.sizes[-1], job.chain.train_size or 0) for job in mine}
    sizes |= {(split, rows, 0) for name, split, rows, _ in unscored if name == data.name}
    needed = np.zeros(data.size, bool)
    for split, size, training in sorted(sizes, key=lambda each: each[0].seed):
        needed[split.row_numbers(data, min(size, data.size))] = True
        needed[split.training_numbers(data, training)] = True
    held = only_rows(data, np.flatnonzero(needed))
    return growable(held) if any(job.sizes[-1] > data.size for job in mine) else held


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
