import time

import numpy as np
import pytest
import torch

from projbench.execution.clock import measure

ROWS = np.ones((1000, 250), np.float32)  # 1 MB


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


def test_peak_memory_is_the_calls_own_even_if_freed_and_whatever_ran_before():
    np.ones(100_000_000).sum()  # 800 MB, earlier
    cost, _ = measure(lambda: lambda _: np.ones(25_000_000).sum(), ROWS.copy())
    assert cost.host_bytes == pytest.approx(201e6, rel=0.05)


def test_both_clock_reads_wait_for_the_device(monkeypatch):
    from projbench.execution import memory

    monkeypatch.setattr(memory, "_Card", lambda: None)
    queued = [0.5]  # someone else's work, still running

    def synchronize():
        time.sleep(queued.pop() if queued else 0)

    cost, _ = measure(lambda: lambda _: queued.append(0.1), ROWS.copy(), synchronize)
    assert 0.1 <= cost.seconds < 0.5


@pytest.mark.gpu
def test_a_gpu_call_that_returns_early_is_timed_to_its_end_and_its_memory_seen():
    def launch(_):
        block = torch.empty(250_000_000, device="cuda")  # 1 GB
        torch.cuda._sleep(1_000_000_000)  # cycles; over 0.3 s on any card
        del block

    torch.empty(2_000_000_000, device="cuda")
    cost, _ = measure(lambda: launch, ROWS.copy(), torch.cuda.synchronize)
    assert cost.seconds > 0.3
    assert cost.gpu_bytes == pytest.approx(1e9, rel=0.05)


@pytest.mark.gpu
def test_gpu_memory_taken_outside_torch_is_seen():
    cupy = pytest.importorskip("cupy")

    def allocate(_):
        pointer = cupy.cuda.runtime.malloc(10**9)
        time.sleep(0.2)
        cupy.cuda.runtime.free(pointer)

    cost, _ = measure(lambda: allocate, ROWS.copy(), torch.cuda.synchronize)
    assert cost.gpu_bytes == pytest.approx(1e9, rel=0.05)
