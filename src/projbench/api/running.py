"""``projbench run``: suite, trials, measurement, scores, store, report."""

import re
import subprocess
from collections import defaultdict
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from projbench.data.catalogue import load_dataset
from projbench.data.dataset import Dataset, fingerprint
from projbench.data.split import growable
from projbench.errors import InputError
from projbench.execution.hardware import default_threads, local_node
from projbench.execution.observer import Observer
from projbench.execution.planning import Capacity, ChainPlan, plan_chain
from projbench.execution.scheduling import cluster
from projbench.execution.score_batch import scoring_id
from projbench.results.store import Store, write_text
from projbench.results.table import load_results, write_tables
from projbench.suite.loading import load_suite
from projbench.suite.schema import Suite
from projbench.suite.trials import expand, train_sizes_for

# These can change without making a run a different run, so it keeps its default folder.
_ADJUSTABLE = {"timeout", "queue_timeout", "memory_limit_gb", "repeats", "metrics", "k", "queries"}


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
    ``datasets``, ``methods``, ``sizes`` and so on. Trials already in the folder are not run again.
    With ``dry_run``, nothing is run or written, and the table lists the plan.
    """
    chosen, observer = load_suite(suite, **settings), observer or Observer()
    store = Store(out or _default_folder(chosen))
    with ExitStack() as stack:
        datasets = _load_datasets(chosen, observer)
        if not dry_run:
            stack.enter_context(store.owned())
        embedded = address is None and not cluster.already_connected()
        if not embedded:
            stack.enter_context(cluster.connected(address))
        plan = _plan(chosen, datasets, store, embedded)
        if dry_run:
            from projbench.api.dry_run import plan_table

            return plan_table(plan.chains, datasets, store)
        changed = _store_plan(plan, store)
        try:
            changed |= _execute(plan, store, observer)
        finally:
            # Also after Ctrl-C; if the disk is full, the records are what matters.
            with suppress(OSError):
                write_tables(table := load_results(store.folder), store.folder)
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


def _default_folder(suite: Suite) -> Path:
    name = re.sub(r"[^\w-]+", "_", suite.name)[:60]
    return Path("runs") / f"{name}-{fingerprint(suite.model_dump_json(exclude=_ADJUSTABLE))[:6]}"


def _load_datasets(suite: Suite, observer: Observer) -> dict[str, Dataset]:
    datasets = {}
    for choice in suite.dataset_choices():
        datasets[choice.name] = data = load_dataset(
            choice.source,
            choice.name,
            choice.params,
            choice.label,
            choice.scale == "minmax",
            suite.distance,
        )
        rows = "any number of" if data.size is None else f"{data.size:,}"
        observer.note(
            f"{data.name}: {rows} rows, {data.features:,} features ({data.note}); "
            f"{train_sizes_for(suite, data)[-1]:,} rows are set aside for training"
        )
    return datasets


def _plan(suite: Suite, datasets: dict[str, Dataset], store: Store, embedded: bool) -> _Plan:
    nodes = [local_node()] if embedded else cluster.live_nodes() + cluster.possible_nodes()
    capacity, threads = Capacity(nodes, embedded), suite.threads or default_threads(nodes)
    if embedded and threads > nodes[0].cpus:
        raise InputError(f"--threads is {threads}, but this machine has {nodes[0].cpus} cores.")
    if embedded and (suite.resources or suite.accelerator):
        raise InputError("resources and accelerator choose a cluster's nodes; give its --address.")
    commit = _commit()
    chains = [
        plan_chain(chain, datasets[chain.dataset], suite, capacity, store, commit)
        for chain in expand(suite, list(datasets.values()), threads, capacity.gpus)
    ]
    return _Plan(suite, datasets, capacity, threads, chains)


def _store_plan(plan: _Plan, store: Store) -> bool:
    """Returns whether this is news to the folder."""
    manifest = {
        "suite": plan.suite.model_dump(),
        "scoring": scoring_id(plan.suite),
        "datasets": {
            name: {"rows": data.size, "note": data.note, "image_side": data.image_side}
            for name, data in plan.datasets.items()
        },
        "plan": [p.job.chain.key(size) for p in plan.chains for size in p.job.chain.sizes],
    }
    changed = not store.exists() or store.manifest() != manifest
    store.put_manifest(manifest)
    write_text(store.folder / "suite.yaml", yaml.safe_dump(manifest["suite"], sort_keys=False))
    for record in (record for chain in plan.chains for record in chain.skipped):
        earlier = store.trial(record.key)
        if earlier is None or earlier.message != record.message:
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
                unscored[record.dataset, chain.job.chain.split, record.n_scored].append(record.key)
    observer.planned(
        sum(len(job.sizes) for job in jobs),
        sum(len(chain.stored) for chain in plan.chains),
        sum(len(chain.skipped) for chain in plan.chains),
    )
    if not jobs and not unscored:
        return False
    # Until this run writes its own, the folder's report would pass old results off as current.
    (store.folder / "report.html").unlink(missing_ok=True)

    datasets = dict(plan.datasets)
    for name, data in datasets.items():
        if data.size and any(j.chain.dataset == name and j.sizes[-1] > data.size for j in jobs):
            datasets[name] = growable(data)
    with cluster.connected(None):
        from projbench.execution.scheduling.sweep import Sweep

        sweep = Sweep(plan.suite, datasets, plan.threads, store, observer, unscored)
        sweep.measure(jobs)
        on_gpu = any(chain.job.chain.device == "cuda" for chain in plan.chains)
        sweep.score(cuda=on_gpu and any(node.gpus for node in cluster.live_nodes()))
    return True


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
