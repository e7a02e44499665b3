"""Methods that misbehave, or that write down what the harness did to them."""

import ctypes
import json
import os
import subprocess
import threading
import time
from pathlib import Path

import numpy as np

_SEEN = set()


class First:
    """The first two columns, after an optional sleep."""

    def __init__(self, seconds=0.0, per_row=0.0, tag=None):
        self.seconds, self.per_row = seconds, per_row

    def fit_transform(self, rows):
        time.sleep(self.seconds + self.per_row * len(rows))
        return rows[:, :2].copy()


class Recorder:
    def __init__(self, log, seconds=0.1, random_state=None, n_jobs=None):
        self.log, self.seconds, self.seed, self.n_jobs = log, seconds, random_state, n_jobs
        self.instance = os.urandom(4).hex()

    def _note(self, call, rows, labels):
        from threadpoolctl import threadpool_info

        start = time.time()
        time.sleep(self.seconds)
        entry = {
            "call": call,
            "rows": rows.tolist(),
            "labels": labels is not None,
            "pid": os.getpid(),
            "instance": self.instance,
            "seed": self.seed,
            "n_jobs": self.n_jobs,
            "start": start,
            "end": time.time(),
            "cores": sorted(os.sched_getaffinity(0)),
            "pools": [pool["num_threads"] for pool in threadpool_info()],
            "gpus": os.environ.get("CUDA_VISIBLE_DEVICES"),
        }
        with Path(self.log).open("a") as file:
            file.write(json.dumps(entry) + "\n")
        return rows[:, :2].copy()

    def fit(self, rows, labels=None):
        self._note("fit", rows, labels)
        return self

    def transform(self, rows):
        return self._note("transform", rows, None)

    def fit_transform(self, rows, labels=None):
        return self._note("fit_transform", rows, labels)


class Compiler:
    """Slow on its first call, and again on its first call of 4,096 rows or more."""

    def fit_transform(self, rows):
        path = len(rows) >= 4096
        time.sleep(0.05 if path in _SEEN else 1.0)
        _SEEN.add(path)
        return rows[:, :2]


class LateCompiler:
    """Compiles with Numba, but only at a size past any warm-up."""

    def __init__(self):
        import numba

        if not hasattr(LateCompiler, "double"):
            LateCompiler.double = staticmethod(numba.njit(lambda rows: np.sort(rows[:, 0]) * 2))

    def fit_transform(self, rows):
        if len(rows) > 15_000:
            self.double(rows)
        return rows[:, :2]


class Greedy:
    """Ignores every thread setting."""

    def fit_transform(self, rows):
        def spin():
            for _ in range(40):
                np.sin(np.arange(400_000.0))

        threads = [threading.Thread(target=spin) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        return rows[:, :2]


class Vandal:
    def fit_transform(self, rows):
        layout = rows[:, :2].copy()
        rows[:] = 0
        return layout


class Hoarder:
    def __init__(self, megabytes, seconds=0.0):
        self.megabytes, self.seconds = megabytes, seconds

    def fit_transform(self, rows):
        hoard = np.ones(self.megabytes * 125_000)
        time.sleep(self.seconds)
        return rows[:, :2] * hoard[0]


class Random:
    def fit_transform(self, rows):
        return np.random.random((len(rows), 2))


class Faulty:
    """Goes wrong in the given way at 200 rows only."""

    def __init__(self, how, log=None):
        self.how, self.log = how, log

    def fit_transform(self, rows):
        layout = rows[:, :2].copy()
        if len(rows) != 200:
            return layout
        if self.how == "hang":
            helper = subprocess.Popen(["sleep", "600"])
            Path(self.log).write_text(f"{os.getpid()} {helper.pid} {time.time()}")
            ctypes.PyDLL(None).sleep(600)  # native code that keeps the interpreter's lock
        if self.how == "raise":
            raise RuntimeError("no luck")
        if self.how == "cuda-oom":
            raise RuntimeError("CUDA out of memory. Tried to allocate 80 GiB")
        if self.how == "exit":
            raise SystemExit(3)
        actions = {
            "segfault": lambda: ctypes.string_at(0),
            "abort": os.abort,
            "native-exit": lambda: os._exit(0),
            "memory": lambda: np.ones(2**55),
            "nan": lambda: layout * np.nan,
            "shape": lambda: layout[:-1],
        }
        return actions[self.how]()


class OnlyOnGpu(First):
    device = "cuda"


class Keeper:
    """Holds 200 MB from fitting on, and needs as much again to project."""

    def fit(self, rows):
        self.kept = np.ones(25_000_000)
        return self

    def transform(self, rows):
        return rows[:, :2] * np.ones(25_000_000)[0]


class Sleepy:
    """A trained method that projects 100,000 rows a second."""

    def __init__(self, dies_at=None):
        self.dies_at = dies_at

    def fit(self, rows):
        return self

    def transform(self, rows):
        if len(rows) == self.dies_at:
            os.abort()
        time.sleep(len(rows) / 1e5)
        return rows[:, :2].copy()


class BrokenInverse(Sleepy):
    def inverse_transform(self, layout):
        os._exit(3)


def _burn(megabytes):
    held, start = np.ones(megabytes * 125_000), time.process_time()
    while time.process_time() - start < 0.5:
        pass
    return held[0]


class Pooled:
    """Each of two worker processes holds 150 MB and burns 0.5 s of CPU time."""

    pool = None

    def __init__(self, start, keep=False):
        self.start, self.keep = start, keep

    def fit_transform(self, rows):
        import multiprocessing

        Pooled.pool = Pooled.pool or multiprocessing.get_context(self.start).Pool(2)
        scale = min(Pooled.pool.map(_burn, [150, 150], chunksize=1))
        if not self.keep:
            Pooled.pool.close()
            Pooled.pool.join()
            Pooled.pool = None
        return rows[:, :2] * scale


class Introspective:
    """Fails if anything else runs in its process, or opens a file there, during its call."""

    def fit_transform(self, rows):
        before = Path("/proc/self/io").read_text().split()[5]  # read calls
        time.sleep(0.3)
        assert int(Path("/proc/self/io").read_text().split()[5]) - int(before) <= 2
        assert threading.active_count() == 1
        return rows[:, :2]


class Restless(First):
    """Leaves a process behind that goes on writing."""

    def __init__(self, log):
        super().__init__()
        subprocess.Popen(["sh", "-c", 'while :; do date +%s.%N >> "$0"; sleep 0.01; done', log])


class Waiter:
    """Goes on only once so many processes have come to it."""

    def __init__(self, folder, count=2, tag=None):
        self.folder, self.count = Path(folder), count

    def fit_transform(self, rows):
        (self.folder / str(os.getpid())).mkdir(parents=True, exist_ok=True)
        while len(list(self.folder.iterdir())) < self.count:
            time.sleep(0.05)
        time.sleep(0.2)
        return rows[:, :2]


class Talkative:
    def fit_transform(self, rows):
        print(f"working on {len(rows)} rows")
        if len(rows) == 200:
            os.write(2, b"native \xff output\n")
            raise ValueError(os.fsdecode(b"bad name \xff"))
        return rows[:, :2]
