"""The memory that a call uses, and its worker processes' CPU time, as seen from outside."""

import ctypes
import gc
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from projbench.runner.protocol import Cost

_trim = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: None)


class TorchMemory(NamedTuple):
    """Bytes on the GPU: now, and at their most since the last reading."""

    held: int = 0
    peak: int = 0
    reserved: int = 0  # the driver sees these two, which include what no tensor uses
    reserved_peak: int = 0


def release_memory(device: str) -> TorchMemory:
    """In the measured process: freed memory that an allocator keeps would hide later growth."""
    gc.collect()
    _trim(0)
    if device != "cuda" or not (torch := sys.modules.get("torch")):
        return TorchMemory()
    cuda = torch.cuda
    cuda.empty_cache()
    allocated = cuda.memory_allocated(), cuda.max_memory_allocated()
    reading = TorchMemory(*allocated, cuda.memory_reserved(), cuda.max_memory_reserved())
    cuda.reset_peak_memory_stats()
    return reading


class Usage:
    """Growth from now on, of a process and of the others in the session that it leads."""

    def __init__(self, process: psutil.Process, gpu: str = "") -> None:
        self._process, self._gpu_used = process, _gpu_reader(gpu, process.pid)
        self._status: Path | None = None
        with suppress(OSError):  # Linux keeps the peak for free, once it is reset
            Path(f"/proc/{process.pid}/clear_refs").write_text("5")
            self._status = Path(f"/proc/{process.pid}/status")
        self._host_peak, self._gpu_peak, self._inherited = 0, 0, dict[int, int]()
        self._host_before = self.sample()
        self._cpu_before = self._workers_cpu
        self._gpu_before = self._gpu_peak

    def sample(self) -> int:
        """Sees what the kernel's peak does not: the GPU, and a pool's workers. Returns bytes."""
        used, self._workers_cpu = self._process.memory_info().rss, 0.0
        for worker in (w for w in session_members(self._process.pid) if w != self._process):
            with suppress(psutil.Error):
                self._workers_cpu += sum(worker.cpu_times()[:4])  # with that of its ended children
                size = _anonymous(worker)
                if worker.pid not in self._inherited:
                    # Telling a fork's pages from its parent's is slow, so that is done only once.
                    private = worker.memory_full_info().uss
                    meanwhile = (size + _anonymous(worker)) // 2
                    self._inherited[worker.pid] = max(0, meanwhile - private)
                used += max(0, size - self._inherited[worker.pid])
        self._host_peak = max(self._host_peak, used)
        self._gpu_peak = max(self._gpu_peak, self._gpu_used())
        return used

    def finish(self) -> Cost:
        kept = self.sample() - self._host_before
        for peak in re.findall(r"VmHWM:\s*(\d+)", self._status.read_text() if self._status else ""):
            self._host_peak = max(self._host_peak, int(peak) * 1024)
        return Cost(
            cpu_seconds=self._workers_cpu - self._cpu_before,
            host_bytes=self._host_peak - self._host_before,
            gpu_bytes=self._gpu_peak - self._gpu_before,
            host_kept=max(0, kept),
            gpu_kept=max(0, self._gpu_used() - self._gpu_before),
        )


def _anonymous(process: psutil.Process) -> int:
    memory = process.memory_info()
    return memory.rss - getattr(memory, "shared", 0)


def session_members(leader: int) -> Iterator[psutil.Process]:
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getsid(pid) == leader:
                yield psutil.Process(pid)


def own_gpu_bytes(processes: list[Any], pids: set[int], card: int) -> int:
    """From NVML's list of a card's processes. In a container, it may lack our PIDs or sizes."""
    own = sum(each.usedGpuMemory or 0 for each in processes if each.pid in pids)
    return own or card * (len(processes) <= 1)


def _gpu_reader(uuid: str, pid: int) -> Callable[[], int]:
    def read() -> int:
        processes = pynvml.nvmlDeviceGetComputeRunningProcesses(handle)
        pids = {pid, *(member.pid for member in session_members(pid))}
        return own_gpu_bytes(processes, pids, pynvml.nvmlDeviceGetMemoryInfo(handle).used)

    if uuid:
        import pynvml

        with suppress(pynvml.NVMLError):  # it does not answer for a MIG slice
            pynvml.nvmlInit()
            handle = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{uuid}")
            if read():  # or it is hidden among other processes, which may leave at any time
                return read
    return lambda: 0
