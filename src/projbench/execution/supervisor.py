"""Starts a measuring process and watches it, so that a hang or a crash costs one trial."""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from projbench.data.split import Rows
from projbench.execution.clock import Cost
from projbench.execution.pace import PaceWatch, Placement
from projbench.results.record import Status

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "RAYON_NUM_THREADS",
    "LOKY_MAX_CPU_COUNT",
)
_POLL_SECONDS = 0.1
_MEMORY_RESERVE = 0.07  # of the machine; Ray starts killing workers at 0.05
_PLUMBING_TIMEOUT = 300
_PLACEMENT = Placement()


class TrialError(Exception):
    def __init__(self, status: Status, message: str) -> None:
        super().__init__(message)
        self.status: Status = status

    def __reduce__(self) -> tuple[Any, ...]:
        return TrialError, (self.status, str(self))


class Child:
    """A process whose thread count is fixed before any library loads."""

    def __init__(self, threads: int, gpus: str, cores: list[int]) -> None:
        self.memory_limit: float | None = None
        ours, theirs = socket.socketpair()
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**22)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (lives as long as the process)
        environment = os.environ | dict.fromkeys(_THREAD_VARIABLES, str(threads))
        environment |= {"CUDA_VISIBLE_DEVICES": gpus, "PYTHONPATH": os.pathsep.join(sys.path)}
        command = [sys.executable, "-P", "-m", "projbench.execution.child"]
        with theirs:
            self._process = subprocess.Popen(
                [*command, str(theirs.fileno())],
                stdin=subprocess.PIPE,  # never written to: its closing tells the child that we died
                stdout=self._log,
                stderr=self._log,
                env=environment,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self._watched = psutil.Process(self._process.pid)
        self._line = Connection(ours.detach())
        self.pin(cores)

    @property
    def alive(self) -> bool:
        return not self._line.closed and self._process.poll() is None

    def pin(self, cores: list[int]) -> None:
        """Holds even a library that ignores every thread setting to the trial's cores."""
        self._cores = cores
        if hasattr(os, "sched_setaffinity"):
            with suppress(psutil.Error, ProcessLookupError):
                for thread in self._watched.threads():
                    os.sched_setaffinity(thread.id, cores)

    def call(self, request: str, *arguments: Any, doing: str = "", timeout: float = 0) -> Any:
        """Run a Workbench method. ``doing`` names it in messages."""
        with suppress(ConnectionError):  # the reply will say how the process died
            self._line.send((request, arguments))
        return self._reply(doing or request, timeout or _PLUMBING_TIMEOUT)

    def paced_call(self, *request: Any, doing: str, timeout: float) -> tuple[Cost, Any]:
        """Run a method that times itself, and add how fast its cores were meanwhile."""
        with PaceWatch(self._process.pid, self._cores, _PLACEMENT) as watch:
            cost, result = self.call(*request, doing=doing, timeout=timeout)
        return watch.added_to(cost), result

    def load(self, rows: Rows) -> np.ndarray | None:
        """Give the process its own copy of these rows; returns their labels."""
        self.call("load", rows.shape, rows.dtype, doing="loading")
        parts: list[Any] = []
        labels = None
        with suppress(ConnectionError):
            for values, block_labels in rows.blocks:
                parts.append(block_labels)
                unsent = values.data.cast("B")
                while len(unsent):
                    unsent = unsent[os.write(self._line.fileno(), unsent) :]
            labels = None if parts[0] is None else np.concatenate(parts)
            self._line.send(labels)
        self._reply("loading", _PLUMBING_TIMEOUT)
        return labels

    def close(self) -> None:
        if self._line.closed:
            return
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()
        self._line.close()
        self._log.close()

    def _reply(self, doing: str, timeout: float) -> Any:
        deadline, oom_kills = time.monotonic() + timeout, _oom_kills()
        try:
            while not self._line.poll(_POLL_SECONDS):
                if self._process.poll() is not None:
                    raise EOFError  # a process that it forked still holds the line open
                if time.monotonic() > deadline:
                    raise TrialError("timeout", f"{doing} passed the timeout of {timeout:g} s")
                self._check_memory(doing)
            status, value = self._line.recv()
        except (EOFError, ConnectionError):
            error = self._cause_of_death(doing, _oom_kills() > oom_kills)
            self.close()
            raise error from None
        except TrialError:
            self.close()
            raise
        if status == "ok":
            return value
        raise TrialError(status, value if status == "skipped" else f"{doing}: {value}")

    def _check_memory(self, doing: str) -> None:
        with suppress(psutil.NoSuchProcess):
            resident, machine = self._watched.memory_info().rss, psutil.virtual_memory()
            reserve = _MEMORY_RESERVE * machine.total
            over_limit = self.memory_limit is not None and resident > self.memory_limit
            if over_limit or machine.available < reserve < resident:
                limit = "memory_limit_gb" if over_limit else "what the machine has left"
                raise TrialError(
                    "out_of_memory", f"{doing} reached {resident / 1e9:.1f} GB, past {limit}"
                )

    def _cause_of_death(self, doing: str, oom_killer_ran: bool) -> TrialError:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        code = self._process.returncode or 0
        if code == -signal.SIGKILL and oom_killer_ran:
            return TrialError("out_of_memory", f"{doing}: the system killed it for lack of memory")
        self._log.seek(max(0, os.fstat(self._log.fileno()).st_size - 20_000))
        printed = self._log.read().decode(errors="replace").split("Fatal Python error")[0]
        last_words = " ".join(printed.strip().splitlines()[-2:])[-300:]
        how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with {code}"
        lacks_memory = re.search("out of memory|bad_alloc", last_words, re.IGNORECASE)
        message = f"{doing}: the process {how}" + f" after printing: {last_words}" * bool(
            last_words
        )
        return TrialError("out_of_memory" if lacks_memory else "failed", message)


def _oom_kills() -> int:
    with suppress(OSError, IndexError):
        return int(re.findall(r"oom_kill (\d+)", Path("/proc/vmstat").read_text())[0])
    return 0
