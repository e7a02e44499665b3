import ctypes
import time
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch

from projbench.runner import clock, hardware
from projbench.runner.protocol import ClockStarts
from projbench.runner.usage import Usage

ROWS = np.ones((1000, 250), np.float32)  # 1 MB


def measure(ready, rows, device="cpu", watching=None):
    """With this process as its own monitor."""
    watching = [] if watching is None else watching

    def notify(event):
        if isinstance(event, ClockStarts):
            return watching.append(Usage(psutil.Process(), event.gpu))
        return watching[0].finish()

    return clock.measure(ready, rows, device, notify)


def test_a_short_call_is_looped_and_always_sees_the_original_rows():
    seen = []

    def spoil(rows):
        seen.append(rows.sum())
        rows[:] = 0

    cost, _ = measure(lambda: spoil, ROWS.copy())
    assert cost.calls == len(seen) > 5
    assert set(seen) == {ROWS.size}


def test_one_stall_is_not_taken_for_a_short_calls_time():
    stalls = [0.03]
    cost, _ = measure(lambda: lambda _: stalls and time.sleep(stalls.pop()), np.zeros(3))
    assert cost.calls == 15
    assert cost.seconds < 0.01


def test_getting_ready_is_outside_the_clock():
    def ready():
        time.sleep(0.3)
        return lambda _: time.sleep(0.1)

    cost, _ = measure(ready, ROWS.copy())
    assert cost.calls == 1
    assert 0.1 <= cost.seconds < 0.3
    assert cost.cpu_seconds < 0.04


@pytest.mark.slow
def test_peak_memory_is_the_calls_own_even_if_freed_and_whatever_ran_before():
    np.ones(100_000_000).sum()  # 800 MB, earlier
    cost, _ = measure(lambda: lambda _: np.ones(25_000_000).sum(), ROWS.copy())
    assert cost.host_bytes == pytest.approx(201e6, rel=0.05)


def test_both_clock_reads_wait_for_the_device(monkeypatch):
    queued = [0.5]  # someone else's work, still running

    def synchronize():
        time.sleep(queued.pop() if queued else 0)

    monkeypatch.setattr(clock, "card", lambda: SimpleNamespace(synchronize=synchronize))
    seconds, _, _ = clock.stopwatch(lambda _: queued.append(0.1), ROWS, "cuda")
    assert 0.1 <= seconds < 0.5


@pytest.mark.gpu
def test_a_gpu_call_that_returns_early_is_timed_to_its_end_and_its_memory_seen():
    def launch(_):
        block = torch.empty(250_000_000, device="cuda")  # 1 GB
        torch.cuda._sleep(1_000_000_000)  # cycles; over 0.3 s on any card
        del block

    torch.empty(2_000_000_000, device="cuda")
    cost, _ = measure(lambda: launch, ROWS.copy(), "cuda")
    assert cost.seconds > 0.3
    assert cost.gpu_bytes == pytest.approx(1e9, rel=0.05)


@pytest.mark.gpu
def test_gpu_memory_taken_outside_torch_is_seen():
    driver, pointer, watching = ctypes.CDLL("libcuda.so.1"), ctypes.c_uint64(), []

    def allocate(_):
        assert driver.cuMemAlloc_v2(ctypes.byref(pointer), ctypes.c_size_t(10**9)) == 0
        watching[0].sample()
        driver.cuMemFree_v2(pointer)

    cost, _ = measure(lambda: allocate, ROWS.copy(), "cuda", watching)
    assert cost.gpu_bytes == pytest.approx(1e9, rel=0.05)


@pytest.mark.gpu
def test_the_driver_names_the_card_that_torch_uses():
    properties = torch.cuda.get_device_properties(0)
    assert (hardware.card().name, hardware.card().uuid) == (properties.name, str(properties.uuid))
