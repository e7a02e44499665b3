"""The cores, memory and GPU that a machine has, and those that one trial may use."""

import fcntl
import os
import re
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

from projbench.cgroups import cpu_quota, total_memory
from projbench.runner.hardware import torch_problem

# Every process of a host sees the same file here, even across containers with nothing else shared.
_HOST_WIDE_FILES = Path("/proc/self/ns/time"), Path("/proc/self/ns/user")
_FLOCK = struct.Struct("hhqqi4x")


class Grant(NamedTuple):
    threads: int
    cores: list[int]
    gpus: str = ""  # as in CUDA_VISIBLE_DEVICES
    memory_limit: float = float("inf")
    pinned: bool = False  # whether no other trial on the host has these cores


@contextmanager
def granted(threads: int, cuda: bool, memory_limit: float = float("inf")) -> Iterator[Grant]:
    """Ray counts cores but does not say which, and knows nothing of other runs on the host."""
    with ExitStack() as stack:
        cores = []
        for path in [path for path in _HOST_WIDE_FILES if path.exists()][:1]:
            file = stack.enter_context(path.open("rb"))
            cores = list(islice((core for core in usable_cores() if _claim(file, core)), threads))
        if not (pinned := len(cores) == threads):
            stack.close()
            cores = usable_cores()
        gpus = os.environ.get("CUDA_VISIBLE_DEVICES", "0") if cuda else ""
        stack.callback(move_thread_to, usable_cores())
        move_thread_to(cores)  # making rows or an environment must not disturb other trials
        yield Grant(threads, cores, gpus, memory_limit, pinned)


def _claim(file: IO[bytes], core: int) -> bool:
    """The file is read-only, so take a shared lock on the core's byte, and see if it is alone."""

    def lock(command: int, kind: int) -> int:
        return _FLOCK.unpack(fcntl.fcntl(file, command, _FLOCK.pack(kind, 0, core, 1, 0)))[0]

    for _ in range(3):  # two that ask at the same moment both step back
        with suppress(OSError):
            lock(fcntl.F_OFD_SETLK, fcntl.F_RDLCK)
            if lock(fcntl.F_OFD_GETLK, fcntl.F_WRLCK) == fcntl.F_UNLCK:
                return True
            lock(fcntl.F_OFD_SETLK, fcntl.F_UNLCK)
    return False


def move_thread_to(cores: list[int]) -> None:
    if cores and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, cores)


@cache
def usable_cores() -> list[int]:
    """Hyperthreads of one core come together, so that two trials do not get one each."""

    def first_sibling(core: int) -> int:
        siblings = Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list")
        return int(re.split(r"\D", siblings.read_text())[0]) if siblings.exists() else core

    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0), key=lambda core: (first_sibling(core), core))
    return list(range(os.cpu_count() or 1))


class Node(NamedTuple):
    """A machine's resources, under Ray's names."""

    resources: dict[str, float]
    id: str = ""

    @property
    def cpus(self) -> int:
        return int(self.resources.get("CPU", 0))

    @property
    def gpus(self) -> int:
        return int(self.resources.get("GPU", 0))

    def room_for(self, request: dict[str, float]) -> int:
        """How many such tasks it can run at once."""
        return int(min(self.resources.get(name, 0) // need for name, need in request.items()))


@cache
def local_node() -> Node:
    # Not every Slurm site confines a job to the cores that it was given.
    allotted = float(os.environ.get("SLURM_CPUS_ON_NODE", "inf"))
    cpus = max(1, int(min(len(usable_cores()), cpu_quota(), allotted)))
    return Node({"CPU": cpus, "GPU": _usable_gpus(), "memory": total_memory()})


def _usable_gpus() -> int:
    if not _driver_version() or unusable_gpu():
        return 0
    import torch

    return torch.cuda.device_count()


def unusable_gpu() -> str | None:
    """Why torch cannot use a GPU that the driver shows. Without one, torch is never loaded."""
    if not (driver := _driver_version()) or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    import torch

    return torch_problem(torch, f"driver {driver}")


@cache
def _driver_version() -> str:
    import pynvml

    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        return pynvml.nvmlSystemGetDriverVersion()
    return ""
