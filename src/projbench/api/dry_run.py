"""The plan of a run as a table, with the memory each trial needs and the time it may take."""

import json
from collections import defaultdict
from functools import cache

import pandas as pd

from projbench.analysis.scaling import Law
from projbench.data.dataset import Dataset
from projbench.results.store import Store
from projbench.results.table import load_results
from projbench.scheduling.planning import ChainPlan


def plan_table(plans: list[ChainPlan], datasets: dict[str, Dataset], store: Store) -> pd.DataFrame:
    earlier = defaultdict(list)
    if store.exists():
        for row in (
            load_results(store.folder, include_stale=True).query("status == 'ok'").itertuples()
        ):
            axes = (0 if pd.isna(value) else value for value in (row.train_size, row.workers))
            curve = (row.dataset, row.variant, row.device, *axes)
            earlier[curve].append((row.n_samples, row.setup_s, row.project_s))

    @cache
    def estimate(curve: tuple[object, ...], size: int) -> float:
        return _estimate(earlier[curve], size) if earlier[curve] else float("nan")

    rows = []
    for plan in plans:
        chain, variant = plan.task.chain, plan.task.chain.variant
        settled = {record.n_samples: ("stored", record.message) for record in plan.stored}
        settled |= {record.n_samples: ("skip", record.message) for record in plan.skipped}
        curve = (
            chain.dataset,
            variant.label,
            chain.device,
            chain.train_size or 0,
            chain.workers or 0,
        )
        for size in chain.sizes:
            action, message = settled.get(size, ("run", ""))
            rows.append(
                {
                    "dataset": chain.dataset,
                    "method": variant.name,
                    "variant": variant.label,
                    "params": json.dumps(chain.params(size), sort_keys=True),
                    "mode": variant.mode,
                    "n_samples": size,
                    "train_size": chain.train_size,
                    "repeat": chain.repeat,
                    "device": chain.device,
                    "threads": chain.threads,
                    "workers": chain.workers,
                    "action": action,
                    "message": message,
                    "memory_mb": chain.bytes_needed(size, datasets[chain.dataset].dtype.itemsize)
                    / 1e6,
                    "estimated_s": estimate(curve, size),
                }
            )
    return pd.DataFrame(rows)


def _estimate(measured: list[tuple[int, float, float]], size: int) -> float:
    trials = pd.DataFrame(measured, columns=["n_samples", "setup_s", "project_s"], dtype=float)
    same, law = (
        trials[trials["n_samples"] == size],
        Law.fit(trials["n_samples"], trials["project_s"]),
    )
    projecting = law.predict(size)[0] if law and same.empty else same["project_s"].median()
    return float(trials["setup_s"].median() + projecting)
