import ctypes
import time
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch

from projbench.runner import clock, hardware, resources
from projbench.runner.protocol import ClockStarts, Cost, describe_error
from projbench.runner.usage import TorchMemory, Usage, own_gpu_bytes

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


def test_other_processes_on_the_card_are_not_counted():
    ours, other = (SimpleNamespace(pid=pid, usedGpuMemory=pid * 100) for pid in (1, 2))
    assert own_gpu_bytes([other, ours], {1}, card=900) == 100
    assert own_gpu_bytes([other, ours], {1, 2}, card=900) == 300
    assert own_gpu_bytes([SimpleNamespace(pid=1, usedGpuMemory=None)], {1}, card=900) == 900
    # In a container our own number is not in the list.
    assert [own_gpu_bytes(listed, {7}, card=900) for listed in ([ours], [ours, other])] == [900, 0]


def test_what_torch_has_only_reserved_is_not_counted(monkeypatch):
    readings = [TorchMemory(10, 510, 20, 820), TorchMemory(10, 10, 20, 20)]
    monkeypatch.setattr(clock, "release_memory", lambda _: readings.pop())
    cost, _ = clock.measure(lambda: len, ROWS.copy(), "cpu", lambda _: Cost(gpu_bytes=830))
    assert cost.gpu_bytes == 500 + 30


@pytest.mark.parametrize("text", ["CUBLAS_STATUS_ALLOC_FAILED", "cuFFT error: CUFFT_ALLOC_FAILED"])
def test_a_failed_allocation_is_running_out_of_memory(text):
    assert describe_error(RuntimeError(text)).status == "out_of_memory"


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a torch that finds no GPU")
def test_a_card_that_torch_cannot_use_is_not_counted_and_the_run_says_why(monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(resources, "_driver_version", lambda: "470.1")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert resources._usable_gpus() == 0
    assert ("driver 470.1" if torch.version.cuda else "has no CUDA") in resources.unusable_gpu()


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
