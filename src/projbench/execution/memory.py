"""A piece of work's own peak memory, on the host and the GPU, whatever ran before it."""

import ctypes
import gc
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

import psutil

_SAMPLE_SECONDS = 0.02
_CHILD_SAMPLE_EVERY = 10  # listing processes is the costly sample


class PeakMemory:
    """After the block: ``host`` and ``gpu`` are bytes of growth over a trimmed baseline, and
    ``host_kept`` and ``gpu_kept`` what is still held of them. ``host_peak`` is the process's
    whole resident size at its largest."""

    def __init__(self, cuda: bool = False) -> None:
        self.host = self.host_kept = self.host_peak = self.gpu = self.gpu_kept = 0
        self._process = psutil.Process()
        self._card = _Card() if cuda else None
        self._finished = threading.Event()
        self._sampler = threading.Thread(target=self._sample, daemon=True)

    def __enter__(self) -> Self:
        _trim()
        if self._card:
            self._card.start()
        self._kernel_keeps_peak = _reset_high_water_mark()
        self._baseline = self.host_peak = self._process.memory_info().rss
        self._sampler.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finished.set()
        self._sampler.join()
        self.host_peak = max(self.host_peak, self._process.memory_info().rss)
        if self._kernel_keeps_peak:
            mark = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
            self.host_peak = max(self.host_peak, int(mark[0]) * 1024)
        self.host = self.host_peak - self._baseline
        _trim()
        self.host_kept = max(0, self._process.memory_info().rss - self._baseline)
        if self._card:
            self.gpu, self.gpu_kept = self._card.finish()

    def _sample(self) -> None:
        """Sees what no high-water mark does: child processes, and other libraries on the GPU."""
        count = 0
        while not self._finished.wait(_SAMPLE_SECONDS):
            count += 1
            resident = self._process.memory_info().rss
            if count % _CHILD_SAMPLE_EVERY == 0:
                for child in self._process.children(recursive=True):
                    with suppress(psutil.Error):
                        resident += child.memory_full_info().uss
            self.host_peak = max(self.host_peak, resident)
            if self._card:
                self._card.sample()


def _trim() -> None:
    """Freed memory that the allocator keeps would be reused without showing as growth."""
    gc.collect()
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def _reset_high_water_mark() -> bool:
    try:
        Path("/proc/self/clear_refs").write_text("5")
    except OSError:
        return False
    return True


class _Card:
    """torch's own exact peak, or the driver's sampled one if that is larger."""

    def __init__(self) -> None:
        import pynvml
        import torch

        self._cuda = torch.cuda
        self._used: Callable[[], int] = lambda: 0
        with suppress(pynvml.NVMLError):  # it does not answer for a MIG slice
            pynvml.nvmlInit()
            uuid = torch.cuda.get_device_properties(torch.cuda.current_device()).uuid
            handle = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{uuid}")
            pynvml.nvmlDeviceGetMemoryInfo(handle)
            self._used = lambda: pynvml.nvmlDeviceGetMemoryInfo(handle).used

    def start(self) -> None:
        self._cuda.synchronize()
        self._cuda.empty_cache()
        self._cuda.reset_peak_memory_stats()
        self._allocated = self._cuda.memory_allocated()
        self._baseline = self._peak = self._used()

    def sample(self) -> None:
        self._peak = max(self._peak, self._used())

    def finish(self) -> tuple[int, int]:
        """The growth at its peak, and what is left of it."""
        self.sample()
        peak = max(self._cuda.max_memory_allocated() - self._allocated, self._peak - self._baseline)
        self._cuda.empty_cache()
        kept = max(
            0, self._cuda.memory_allocated() - self._allocated, self._used() - self._baseline
        )
        return peak, kept
