"""Starting, pausing and ending measuring processes."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Hashable
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from projbench.cgroups import free_memory, total_memory
from projbench.methods.requirements import Environment
from projbench.runner.environments import interpreter
from projbench.runner.resources import Grant
from projbench.runner.usage import session_members

_THREAD_VARIABLES = [
    *(f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")),
    *("RAYON_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "LOKY_MAX_CPU_COUNT", "PYTHON_CPU_COUNT"),
]
_MOST_IDLE = 8
_LOG_BYTES = 2**20
_idle: dict[Hashable, "Child"] = {}  # the least recently used first; they outlive a Ray task


class Child:
    """A process whose thread count is fixed before any library loads."""

    def __init__(self, grant: Grant, environment: Environment | None) -> None:
        python = interpreter(environment)
        self._scratch = TemporaryDirectory(prefix="projbench-", ignore_cleanup_errors=True)
        variables = os.environ | dict.fromkeys(_THREAD_VARIABLES, str(grant.threads))
        variables |= {"CUDA_VISIBLE_DEVICES": grant.gpus, "PROJBENCH_SCRATCH": self._scratch.name}
        variables["PYTHONPATH"] = "" if environment else os.pathsep.join(sys.path)
        variables |= {"PROJBENCH_REQUIRES": "1"} if environment else {}
        self._log = Path(self._scratch.name, "log").open("a+b")  # noqa: SIM115
        ours, theirs = socket.socketpair()
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2**22)
        with theirs:
            self.process = psutil.Popen(
                [python, "-P", "-u", "-m", "projbench.runner.child", str(theirs.fileno())],
                stdin=subprocess.PIPE,  # never written to: its closing tells the child that we died
                stdout=self._log,
                stderr=self._log,
                env=variables,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        self.line, self._cores = Connection(ours.detach()), list[int]()

    @classmethod
    def reuse(cls, identity: Hashable, grant: Grant, environment: Environment | None) -> "Child":
        """The idle process that was put aside under this identity, or else a new one."""
        child = _idle.pop(identity, None)
        while _idle and (len(_idle) >= _MOST_IDLE or free_memory() < total_memory() / 2):
            _idle.pop(next(iter(_idle))).close()
        if child is None or child.process.poll() is not None:
            child = cls(grant, environment)
        child._pin(grant.cores)
        child._signal(signal.SIGCONT)
        return child

    def put_aside(self, identity: Hashable) -> None:
        """Paused, so that no thread or process that the method left can disturb the next one."""
        self._signal(signal.SIGSTOP)
        _idle[identity] = self

    def take_log(self) -> str:
        """The end of what it has printed since this was last called."""
        self._log.seek(max(0, os.fstat(self._log.fileno()).st_size - _LOG_BYTES))
        if printed := self._log.read():
            self._log.truncate(0)
        return printed.decode(errors="backslashreplace")

    def close(self) -> None:
        self._signal(signal.SIGKILL)
        self.process.communicate()
        self.line.close()
        self._log.close()
        self._scratch.cleanup()

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def _pin(self, cores: list[int]) -> None:
        """Holds even a library that ignores every thread setting to the trial's cores."""
        if cores != self._cores and hasattr(os, "sched_setaffinity"):
            for member in session_members(self.process.pid):
                with suppress(psutil.Error, ProcessLookupError):
                    for thread in member.threads():
                        os.sched_setaffinity(thread.id, cores)
        self._cores = cores


def close_idle() -> bool:
    """Frees their memory. Returns whether there were any."""
    children = [_idle.pop(identity) for identity in list(_idle)]
    for child in children:
        child.close()
    return bool(children)
