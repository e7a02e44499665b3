"""Keeps Ray's queue short but full, hands back what tasks report, and notices what is lost."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import ray
from ray.exceptions import OutOfMemoryError, RayError, RayTaskError

from projbench.execution.hardware import Node
from projbench.execution.scheduling.cluster import live_nodes, possible_nodes
from projbench.results.record import Status

_POLL_SECONDS = 0.5
_MOST_IN_FLIGHT = 2000
_GRACE_SECONDS = 60  # for a node that no autoscaler has promised: someone may be starting it


class Work(Protocol):
    @property
    def request(self) -> dict[str, float]: ...

    def submit(self, options: dict[str, Any]) -> Any: ...

    def on_event(self, event: Any) -> None: ...

    def on_lost(self, status: Status, message: str, retry: bool) -> bool:
        """Its task ended early. Returns whether anything is left to submit again."""

    def give_up(self, message: str) -> None: ...


@dataclass
class _Flight:
    work: Work
    homeless_since: float | None = None


class Dispatcher:
    def __init__(self, queue_timeout: float, on_waiting: Callable[[str], None]) -> None:
        self.queue: deque[Work] = deque()
        self._queue_timeout, self._on_waiting = queue_timeout, on_waiting
        self._flights: dict[Any, _Flight] = {}
        self._refused: dict[str, str] = {}  # by request: why it cannot be met
        self._window, self._surveyed = 1, 0.0

    def run(self) -> None:
        """Until the queue is empty; work may add to it meanwhile."""
        try:
            while self.queue or self._flights:
                if time.monotonic() - self._surveyed > _POLL_SECONDS:
                    self._survey()
                self._fill()
                if self._flights:
                    for stream in ray.wait(list(self._flights), timeout=_POLL_SECONDS)[0]:
                        self._receive(stream)
        finally:
            for stream in self._flights:
                ray.cancel(stream, force=True)

    def _fill(self) -> None:
        while self.queue and len(self._flights) < self._window:
            work = self.queue.popleft()
            if reason := self._refused.get(_describe(work.request)):
                work.give_up(reason)
                continue
            extra = dict(work.request)
            options = {"num_cpus": extra.pop("CPU"), "num_gpus": extra.pop("GPU", 0)}
            self._flights[work.submit(options | {"resources": extra})] = _Flight(work)

    def _receive(self, stream: Any) -> None:
        work = self._flights[stream].work
        try:
            event = ray.get(next(stream))
        except StopIteration:
            del self._flights[stream]
        except RayError as error:
            del self._flights[stream]
            ray.cancel(stream, force=True)
            if work.on_lost(*_diagnose(error)):
                self.queue.appendleft(work)
        else:
            work.on_event(event)

    def _survey(self) -> None:
        """Size the window to the cluster, and hold tasks that no node can take to a deadline."""
        self._surveyed = now = time.monotonic()
        live, possible, waiting = live_nodes(), possible_nodes(), ""
        pending = [flight.work for flight in self._flights.values()] or [self.queue[0]]
        threads = {"CPU": pending[0].request["CPU"]}
        slots = sum(node.room_for(threads) * _count(node) for node in live + possible)
        homeless = 0
        for stream, flight in list(self._flights.items()):
            request = flight.work.request
            if any(node.room_for(request) for node in live):
                flight.homeless_since = None
                continue
            homeless += 1
            flight.homeless_since = flight.homeless_since or now
            promised = any(node.room_for(request) for node in possible)
            patience = self._queue_timeout if promised else min(self._queue_timeout, _GRACE_SECONDS)
            needs = _describe(request)
            waiting = f"Waiting up to {patience:g} s for a node with {needs}"
            if now - flight.homeless_since > patience:
                self._refused[needs] = (
                    f"no node with {needs} came within {patience:g} s: add one, or ask for less"
                )
                ray.cancel(stream, force=True)
                del self._flights[stream]
                flight.work.give_up(self._refused[needs])
        # Tasks that wait for a node must not keep out those that could run.
        self._window = min(_MOST_IN_FLIGHT, 2 * slots + 2 + homeless)
        self._on_waiting(waiting)


def _count(node: Node) -> int:
    return node.count if node.count > 0 else _MOST_IN_FLIGHT


def _describe(request: dict[str, float]) -> str:
    return ", ".join(
        f"a {name.partition(':')[2]}"
        if name.startswith("accelerator_type:")
        else f"{need:g} {name}"
        for name, need in request.items()
    )


def _diagnose(error: RayError) -> tuple[Status, str, bool]:
    """The status and message for the trial that was running, and whether to try it again."""
    if isinstance(error, OutOfMemoryError):
        return "out_of_memory", "Ray stopped the worker because its node ran out of memory", False
    if isinstance(error, RayTaskError) and not isinstance(error.cause, RayError):
        return "failed", f"the worker raised {error.cause!r}", False
    return "failed", f"its worker was lost ({type(error).__name__})", True
