"""Every figure here comes from ``projbench.run`` or its clock, so asv's own timers are unused.

asv takes larger for worse, so quality is tracked as its shortfall from 1. Imports wait until they
are needed, since asv starts a process for every figure.
"""

import os
import statistics
import tempfile
import time
import timeit
from pathlib import Path

METHODS = ["nnp", "ssnp", "ae", "tsne", "umap", "pca"]
SUITE = {
    "datasets": ["manifolds[features=200]"],
    "methods": METHODS,
    "sizes": [10_000],
    "train_size": 3000,
    "repeats": 3,
}

Figures = dict[str, dict[str, float]]


def _tracked(column: str, unit: str, shortfall: bool = False) -> object:
    def track(self: object, figures: Figures, method: str) -> float:
        return 1 - figures[column][method] if shortfall else figures[column][method]

    # A fixed version, or editing this file would drop the history.
    vars(track).update(unit=unit, version="1")
    return track


class Methods:
    params = (METHODS,)
    param_names = ("method",)

    def setup_cache(self) -> Figures:
        """Keeps the run where bench.track says, so that ``projbench compare`` can judge it."""
        from projbench import run

        with tempfile.TemporaryDirectory() as scratch:
            table = run(SUITE, out=os.environ.get("PROJBENCH_KEEP_RUN", scratch), report=False)
        for row in table[table["status"] != "ok"].itertuples():
            raise RuntimeError(f"{row.variant}: {row.status}: {row.message}")
        return table.groupby("method").median(numeric_only=True).to_dict()

    track_setup = _tracked("setup_s", "seconds")
    track_projection = _tracked("project_s", "seconds")
    track_peak_memory = _tracked("peak_memory_mb", "MB")
    track_untrustworthiness = _tracked("trustworthiness", "1 - score", shortfall=True)
    track_discontinuity = _tracked("continuity", "1 - score", shortfall=True)
    track_neighborhood_miss = _tracked("neighborhood_hit", "1 - score", shortfall=True)


class Scorer:
    params = ([10_000, 200_000],)  # scored exactly, and from a sample
    param_names = ("rows",)
    unit, version = "seconds", "1"

    def track_seconds(self, size: int) -> float:

        from projbench import score
        from projbench.data.catalogue import load_dataset
        from projbench.data.split import Split

        rows, labels = Split(0, 0).rows(load_dataset("manifolds", ""), size).collect()
        layout = rows[:, :2].copy()

        def once() -> float:
            return timeit.timeit(lambda: score(rows, layout, labels), number=1)

        once()
        return statistics.median(once() for _ in range(5))


class Harness:
    unit, version = "seconds", "1"

    def track_seconds_a_trial(self) -> float:
        """With Ray's start and the scoring, for a method that takes no time."""
        from projbench import run

        trivial, trials = f"{Path(__file__).parents[1] / 'subjects.py'}:Trivial", 200

        def once() -> float:
            with tempfile.TemporaryDirectory() as folder:
                start = time.perf_counter()
                run(methods=[trivial], sizes=[200], repeats=trials, out=folder, report=False)
                return (time.perf_counter() - start) / trials

        return statistics.median(once() for _ in range(3))
