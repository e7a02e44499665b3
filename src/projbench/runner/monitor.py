"""Watches a job from outside its process, so that a hang or a crash costs one trial."""

import os
import re
import signal
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from projbench.cgroups import free_memory, total_memory
from projbench.data.split import Rows
from projbench.methods.requirements import Environment
from projbench.runner.process import Child, close_idle
from projbench.runner.protocol import (
    OUT_OF_MEMORY,
    Assessed,
    ClockStarts,
    ClockStopped,
    Ended,
    Load,
    Notify,
    Phase,
    TrialError,
)
from projbench.runner.resources import Grant, move_thread_to, usable_cores
from projbench.runner.usage import Usage

_POLL_SECONDS = 0.05
_WATCHING_SHARE = 0.01  # of one core
_MEMORY_RESERVE = 0.07  # of the machine; Ray starts killing workers at 0.05
_BETWEEN_PHASES = Phase("loading", 300)


def monitored[J](
    function: Callable[[J, Notify], Any],
    job: J,
    grant: Grant,
    rows: Callable[[Load], Rows] | None = None,
    environment: Environment | None = None,
    code: Hashable = None,
) -> Iterator[Any]:
    """Run ``function(job)`` in a child, and yield its events. It waits while one is handled.

    A child whose job ends well is kept for the next job with the same ``code``, if that is given.
    """
    identity = code, grant.threads
    # An idle process would keep its memory on a card that is about to be someone else's.
    keep = code is not None and not grant.gpus
    child, ended = Child.reuse(identity if keep else None, grant, environment), None
    try:
        ended = yield from _Monitor(child, grant).events((function, job), rows)
    finally:
        move_thread_to(grant.cores)
        child.put_aside(identity) if keep and ended else child.close()
    yield ended


class _Monitor:
    def __init__(self, child: Child, grant: Grant) -> None:
        self._child, self._grant, self._oom_kills = child, grant, _oom_kills()
        self._usage: Usage | None = None  # while the clock runs

    def events(self, answer: Any, rows: Any) -> Any:
        self._begin(_BETWEEN_PHASES)
        while not isinstance(event := self._exchange(answer), Ended):
            answer = None
            if isinstance(event, Assessed):
                event = event._replace(log=self._child.take_log())
            yield event
            if isinstance(event, ClockStarts):
                move_thread_to([core for core in usable_cores() if core not in self._grant.cores])
                self._usage = Usage(self._child.process, event.gpu)
            elif isinstance(event, ClockStopped) and self._usage:
                answer, self._usage = self._usage.finish(), None
                move_thread_to(self._grant.cores)
            else:
                self._begin(event if isinstance(event, Phase) else _BETWEEN_PHASES)
            if isinstance(event, Load):
                answer = self._send_rows(rows(event))
        return event

    def _begin(self, phase: Phase) -> None:
        self._phase, self._seconds_left = phase, phase.timeout

    def _send_rows(self, rows: Rows) -> np.ndarray | None:
        """A block at a time, so that only the child holds them all. Returns their labels."""
        line, labels = self._child.line, []
        with suppress(ConnectionError):  # the next event will say how the process died
            line.send((rows.shape, rows.dtype))
            for values, block_labels in rows.blocks:
                labels += [] if block_labels is None else [block_labels]
                unsent = values.data.cast("B")
                while len(unsent):
                    unsent = unsent[os.write(line.fileno(), unsent) :]
        return np.concatenate(labels) if labels else None

    def _exchange(self, answer: Any) -> Any:
        """Answer the last event, and wait for the next within the time and memory limits."""
        line, pause, cost = self._child.line, _POLL_SECONDS, 0.0
        deadline = time.monotonic() + self._seconds_left
        with suppress(ConnectionError):
            line.send(answer)
        try:
            while not line.poll(min(pause, max(0, deadline - time.monotonic()))):
                start = time.thread_time()
                self._check_limits(deadline)
                last, cost = cost, time.thread_time() - start  # one slow sample delays nothing
                pause = max(_POLL_SECONDS, min(last, cost) / _WATCHING_SHARE)
            event = line.recv()
        except (EOFError, ConnectionError):
            raise self._cause_of_death() from None
        self._seconds_left = deadline - time.monotonic()
        if isinstance(event, TrialError):
            doing = "" if event.status == "skipped" else f"{self._phase.doing}: "
            raise TrialError(event.status, doing + event.message, self._child.take_log())
        return event

    def _check_limits(self, deadline: float) -> None:
        process, (doing, timeout) = self._child.process, self._phase
        if process.poll() is not None:
            raise EOFError  # a process that it forked still holds the line open
        if time.monotonic() > deadline:
            process.send_signal(signal.SIGUSR1)  # it prints its stack
            time.sleep(_POLL_SECONDS)
            message = f"{doing} passed the timeout of {timeout:g} s"
            raise TrialError("timeout", message, self._child.take_log())
        with suppress(psutil.NoSuchProcess):
            used = self._usage.sample() if self._usage else process.memory_info().rss
            over_limit = used > self._grant.memory_limit
            short = free_memory() < _MEMORY_RESERVE * total_memory() < used
            if over_limit or (short and not close_idle()):
                limit = "memory_limit_gb" if over_limit else "what the machine has left"
                message = f"{doing} reached {used / 1e9:.1f} GB, past {limit}"
                raise TrialError("out_of_memory", message, self._child.take_log())

    def _cause_of_death(self) -> TrialError:
        code, doing = 0, self._phase.doing
        with suppress(psutil.TimeoutExpired):
            code = self._child.process.wait(5) or 0
        log = self._child.take_log()
        if code == -signal.SIGKILL and _oom_kills() > self._oom_kills:
            message = f"{doing}: the system killed it for lack of memory"
            return TrialError("out_of_memory", message, log)
        last = " ".join(log.split("Fatal Python error")[0].strip().splitlines()[-2:])[-300:]
        how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with {code:d}"
        message = f"{doing}: the process {how}" + f" after printing: {last}" * bool(last)
        return TrialError("out_of_memory" if OUT_OF_MEMORY.search(last) else "failed", message, log)


def _oom_kills() -> int:
    with suppress(OSError, IndexError):
        return int(re.findall(r"oom_kill (\d+)", Path("/proc/vmstat").read_text())[0])
    return 0
