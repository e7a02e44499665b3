"""The plan of a run as a table, with the memory each trial needs and the time it may take."""

import json
from collections import defaultdict

import numpy as np
import pandas as pd

from projbench.data.dataset import Dataset
from projbench.execution.planning import ChainPlan
from projbench.results.store import Store
from projbench.results.table import load_results


def plan_table(plans: list[ChainPlan], datasets: dict[str, Dataset], store: Store) -> pd.DataFrame:
    earlier = defaultdict(list)
    if store.exists():
        for row in (
            load_results(store.folder, include_stale=True).query("status == 'ok'").itertuples()
        ):
            earlier[row.dataset, row.variant, row.device].append((row.n_samples, row.total_s))
    rows = []
    for plan in plans:
        chain, variant = plan.job.chain, plan.job.chain.variant
        settled = {record.n_samples: ("stored", record.message) for record in plan.stored}
        settled |= {record.n_samples: ("skip", record.message) for record in plan.skipped}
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
                    "action": action,
                    "message": message,
                    "memory_mb": chain.bytes_needed(size, datasets[chain.dataset].dtype.itemsize)
                    / 1e6,
                    "estimated_s": _estimate(
                        earlier[chain.dataset, variant.label, chain.device], size
                    ),
                }
            )
    return pd.DataFrame(rows)


def _estimate(measured: list[tuple[int, float]], size: int) -> float:
    """Along the straight line, in logarithms, through the two measured sizes nearest to it."""
    times = pd.DataFrame(measured, columns=["size", "seconds"]).groupby("size")["seconds"].median()
    if size in times.index:
        return float(times[size])
    if len(times) < 2:
        return np.nan
    sizes, seconds = np.log(times.index.to_numpy(float)), np.log(times.to_numpy(float))
    first, second = np.argsort(np.abs(sizes - np.log(size)))[:2]
    slope = max(0.0, (seconds[first] - seconds[second]) / (sizes[first] - sizes[second]))
    return float(np.exp(seconds[first] + slope * (np.log(size) - sizes[first])))
