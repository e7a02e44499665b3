"""Keeps Ray's queue short but full, hands back what tasks report, and notices what is lost."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import ray
from ray.exceptions import OutOfMemoryError, RayError, RayTaskError
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from projbench.execution.hardware import Node, room_among
from projbench.execution.scheduling.cluster import live_nodes, possible_nodes
from projbench.results.record import Status

_POLL_SECONDS = 0.5
_MOST_IN_FLIGHT = 2000
_GRACE_SECONDS = 60  # for a node that no autoscaler has promised: someone may be starting it


class Request(NamedTuple):
    """Ray's resources for one worker, and how many workers must have them at the same time."""

    resources: tuple[tuple[str, float], ...]
    workers: int = 1

    def room_among(self, nodes: list[Node]) -> int:
        return room_among(nodes, dict(self.resources)) // self.workers

    def __str__(self) -> str:
        needs = ", ".join(
            f"a {name.partition(':')[2]}"
            if name.startswith("accelerator_type:")
            else f"{need:g} {name}"
            for name, need in self.resources
        )
        return f"node with {needs}" if self.workers == 1 else f"set of {self.workers} x {needs}"


class Work(Protocol):
    @property
    def request(self) -> Request: ...

    def submit(self, options: dict[str, Any]) -> Any: ...

    def on_event(self, event: Any) -> None: ...

    def on_lost(self, status: Status, message: str, retry: bool) -> bool:
        """Its task ended early. Returns whether anything is left to submit again."""

    def give_up(self, message: str) -> None: ...


@dataclass
class _Lane:
    """The work that makes one kind of request. Work that must wait then holds up no other.

    No more is submitted than can run, since Ray would not keep to our order.
    """

    queue: deque[Work] = field(default_factory=deque)
    flying: int = 0
    window: int = 0  # 0 until it has been surveyed
    homeless_since: float | None = None
    refusal: str = ""


class _Flight(NamedTuple):
    work: Work
    lane: _Lane
    group: Any  # the placement group that holds several workers' resources, if any


class Dispatcher:
    def __init__(self, queue_timeout: float, on_waiting: Callable[[str], None]) -> None:
        self._queue_timeout, self._on_waiting = queue_timeout, on_waiting
        self._lanes: dict[Request, _Lane] = {}
        self._flights: dict[Any, _Flight] = {}
        self._surveyed = 0.0

    def add(self, work: Work, first: bool = False) -> None:
        lane = self._lanes.setdefault(work.request, _Lane())
        (lane.queue.appendleft if first else lane.queue.append)(work)
        if not lane.window:
            self._surveyed = 0.0

    def run(self) -> None:
        """Until no work is left; work may add more meanwhile."""
        try:
            while self._flights or any(lane.queue for lane in self._lanes.values()):
                if time.monotonic() - self._surveyed > _POLL_SECONDS:
                    self._survey()
                for request, lane in list(self._lanes.items()):
                    self._fill(request, lane)
                if self._flights:
                    for stream in ray.wait(list(self._flights), timeout=_POLL_SECONDS)[0]:
                        self._receive(stream)
        finally:
            for stream in list(self._flights):
                self._land(stream, cancel=True)

    def _fill(self, request: Request, lane: _Lane) -> None:
        while lane.queue and lane.refusal:
            lane.queue.popleft().give_up(lane.refusal)
        while lane.queue and lane.flying < lane.window:
            work, extra, group = lane.queue.popleft(), dict(request.resources), None
            options: dict[str, Any] = {}
            if request.workers > 1:  # all at once or none, so that two such trials cannot deadlock
                group = ray.util.placement_group([dict(extra) for _ in range(request.workers)])
                options["scheduling_strategy"] = PlacementGroupSchedulingStrategy(group, 0)
            options |= {"num_cpus": extra.pop("CPU"), "num_gpus": extra.pop("GPU", 0)}
            self._flights[work.submit(options | {"resources": extra})] = _Flight(work, lane, group)
            lane.flying += 1

    def _land(self, stream: Any, cancel: bool) -> Work:
        work, lane, group = self._flights.pop(stream)
        lane.flying -= 1
        if cancel:
            ray.cancel(stream, force=True)
        if group:
            ray.util.remove_placement_group(group)
        return work

    def _receive(self, stream: Any) -> None:
        try:
            event = ray.get(next(stream))
        except StopIteration:
            self._land(stream, cancel=False)
        except RayError as error:
            work = self._land(stream, cancel=True)
            if work.on_lost(*_diagnose(error)):
                self.add(work, first=True)
        else:
            self._flights[stream].work.on_event(event)

    def _survey(self) -> None:
        """Size each lane to the cluster, and hold one that no node can take to a deadline."""
        self._surveyed = now = time.monotonic()
        live, possible, waiting = live_nodes(), possible_nodes(), ""
        for request, lane in list(self._lanes.items()):
            # What an autoscaler could serve is submitted too, which is how it learns of the need.
            room, promised = request.room_among(live), request.room_among(possible)
            lane.window = min(_MOST_IN_FLIGHT, max(1, room, promised))
            if room or not (lane.queue or lane.flying):
                lane.homeless_since, lane.refusal = None, lane.refusal * (not room)
                continue
            lane.homeless_since = lane.homeless_since or now
            promised = request.room_among(live + possible)
            patience = self._queue_timeout if promised else min(self._queue_timeout, _GRACE_SECONDS)
            waiting = f"Waiting up to {patience:g} s for a {request}"
            if now - lane.homeless_since > patience:
                lane.refusal = f"no {request} came within {patience:g} s: add one, or ask for less"
                for stream in [s for s, flight in self._flights.items() if flight.lane is lane]:
                    self._land(stream, cancel=True).give_up(lane.refusal)
        self._on_waiting(waiting)


def _diagnose(error: RayError) -> tuple[Status, str, bool]:
    """The status and message for the trial that was running, and whether to try it again."""
    if isinstance(error, OutOfMemoryError):
        return "out_of_memory", "Ray stopped the worker because its node ran out of memory", False
    if isinstance(error, RayTaskError) and not isinstance(error.cause, RayError):
        return "failed", f"the worker raised {error.cause!r}", False
    return "failed", f"its worker was lost ({type(error).__name__})", True
