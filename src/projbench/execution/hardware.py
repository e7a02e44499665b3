"""What a process runs on."""

import os
import platform
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

_MOST_DEFAULT_THREADS = 8


@dataclass(frozen=True)
class Node:
    """A machine's resources, under Ray's names."""

    resources: dict[str, float]
    count: int = 1  # how many an autoscaler may start; negative for no limit

    @property
    def cpus(self) -> int:
        return int(self.resources.get("CPU", 0))

    @property
    def gpus(self) -> int:
        return int(self.resources.get("GPU", 0))

    def room_for(self, request: dict[str, float]) -> int:
        """How many such tasks it can run at once."""
        return int(min(self.resources.get(name, 0) // need for name, need in request.items()))


def room_among(nodes: list[Node], request: dict[str, float]) -> int:
    return sum(node.room_for(request) * (node.count if node.count > 0 else 10**6) for node in nodes)


@cache
def local_node() -> Node:
    cpus = len(usable_cores())
    limit = Path("/sys/fs/cgroup/cpu.max")  # a container may have less than it can see
    if limit.exists() and (quota := limit.read_text().split())[0] != "max":
        cpus = max(1, min(cpus, int(quota[0]) // int(quota[1])))
    # Not every Slurm site confines a job to the cores that it was given.
    cpus = min(cpus, int(os.environ.get("SLURM_CPUS_ON_NODE", cpus)))
    return Node({"CPU": cpus, "GPU": _usable_gpus(), "memory": psutil.virtual_memory().total})


def default_threads(nodes: list[Node], workers: int = 1) -> int:
    """As many as let every node run a trial, every GPU one of its own, and ``workers`` at once."""
    shares = [node.cpus // max(1, node.gpus) for node in nodes if node.cpus]
    most = min(_MOST_DEFAULT_THREADS, *shares) if shares else 1
    return next((n for n in range(most, 1, -1) if room_among(nodes, {"CPU": n}) >= workers), 1)


def _usable_gpus() -> int:
    """Asks the driver first, so that a machine without one never waits for torch to load."""
    import pynvml

    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError:
        return 0
    import torch

    return torch.cuda.device_count()


@cache
def cpu_model() -> str:
    info = Path("/proc/cpuinfo")
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", info.read_text(), re.M)) if info.exists() else {}
    name = fields.get("model name") or platform.processor() or platform.machine()
    # Virtual machines often give a whole product line one name.
    if "cpu family" in fields and not re.search(r"\d", name):
        name += f" (family {fields['cpu family']}, model {fields['model']})"
    return name


def gpu_model() -> str:
    import torch

    return torch.cuda.get_device_name()


def describe_hardware(device: str) -> str:
    return f"{gpu_model()} with {cpu_model()}" if device == "cuda" else cpu_model()


def usable_cores() -> list[int]:
    """Hyperthreads of one core come together, so that two trials do not get one each."""
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0), key=lambda core: (_first_sibling(core), core))
    return list(range(os.cpu_count() or 1))


@cache
def _first_sibling(core: int) -> int:
    siblings = Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list")
    return int(re.split(r"\D", siblings.read_text())[0]) if siblings.exists() else core
