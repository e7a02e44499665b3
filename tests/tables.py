"""Made-up results with known answers, for the code that analyses them."""

from dataclasses import MISSING, fields

import numpy as np
import pandas as pd

from projbench.analysis.curves import with_curves
from projbench.results.record import TrialRecord

_DEFAULTS = {f.name: "" if f.default is MISSING else f.default for f in fields(TrialRecord)}


def trials(
    name, seconds, sizes=(1000,), setup=0.0, quality=0.9, repeats=3, noise=0.02, rng=None, **facts
):
    """``seconds`` is a function of the size."""
    rng, rows = rng or np.random.default_rng(list(name.encode())), []
    for size in sizes:
        for repeat in range(repeats):
            spent, score = (
                seconds(size) * rng.lognormal(0, noise),
                quality + rng.normal(0, noise / 10),
            )
            row = {
                "dataset": "data",
                "data_fingerprint": "f",
                "device": "cpu",
                "threads": 2,
                "k": 7,
                "rank_among": "all",
            }
            row |= dict.fromkeys(["method", "variant", "spec", "implementation"], name)
            row |= {"mode": "trained" if setup else "direct", "n_features": 100}
            row |= {
                "n_samples": size,
                "n_real": size,
                "n_scored": size,
                "n_ranked": size,
                "repeat": repeat,
                "seed": repeat,
            }
            row |= {"setup_s": setup, "project_s": spent, "total_s": setup + spent}
            row |= {"peak_memory_mb": max(50.0 * bool(setup), size * 4.1e-4)}
            row |= dict.fromkeys(["train_size", "workers", "peak_gpu_memory_mb"], np.nan)
            row["effective_threads"] = np.nan
            for metric in "trustworthiness", "shepard_correlation":
                row |= {metric + end: score for end in ("", "_low", "_high")}
            rows.append(_DEFAULTS | row | facts)
    return pd.DataFrame(rows)


def results(*parts):
    return with_curves(pd.concat(parts, ignore_index=True))
