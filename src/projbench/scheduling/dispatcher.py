"""Keeps Ray's queue short but full, hands back what tasks report, and retries what is lost."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf
from typing import Any

import ray
from ray.exceptions import OutOfMemoryError, RayError, RayTaskError
from ray.util.scheduling_strategies import (
    NodeAffinitySchedulingStrategy,
    PlacementGroupSchedulingStrategy,
)

from projbench.runner.protocol import TrialError
from projbench.scheduling.capacity import Capacity
from projbench.scheduling.cluster import Request, live_nodes
from projbench.scheduling.demand import Demand

_POLL_SECONDS = 0.5
_MOST_RUNNING = 2000
_RETRIES = 2


class Work:
    """A list of items, which a task finishes from the front. It is submitted until none is left."""

    request: Request
    sharded: bool = False
    memory: float = 0  # bytes that one worker needs
    node: str = ""  # where it should run, if that node is still there
    losses: int = 0  # of its worker, since it last finished an item

    @property
    def left(self) -> int:
        raise NotImplementedError

    def submit(self, options: dict[str, Any]) -> Any:
        raise NotImplementedError

    def on_event(self, event: Any) -> None:
        """A TrialError is the end of the first item."""

    def on_end(self) -> None: ...


@dataclass
class _Queue:
    """The work that makes one kind of request. Work that must wait then holds up no other.

    Little more is submitted than can run, since Ray would not keep to our order.
    """

    waiting: deque[Work] = field(default_factory=deque)
    running: dict[Any, tuple[Work, Any]] = field(default_factory=dict)  # with its placement group
    window: int = 0  # 0 until it has been surveyed
    most_memory: float = 0  # that a worker can be granted
    unschedulable_since: float | None = None
    refusal: TrialError | None = None
    demand: Demand = field(default_factory=Demand)


class Dispatcher:
    def __init__(
        self, capacity: Capacity, queue_timeout: float, on_waiting: Callable[[str], None]
    ) -> None:
        self._capacity, self._queue_timeout, self._on_waiting = capacity, queue_timeout, on_waiting
        self._queues: dict[Request, _Queue] = {}
        self._surveyed = 0.0

    def add(self, work: Work, first: bool = False) -> None:
        since = -inf if self._capacity.gave_up_on(work.request) else None
        queue = self._queues.setdefault(work.request, _Queue(unschedulable_since=since))
        (queue.waiting.appendleft if first else queue.waiting.append)(work)
        if not queue.window:
            self._surveyed = 0.0

    def run(self) -> None:
        """Until no work is left; work may add more meanwhile."""
        try:
            while any(queue.waiting or queue.running for queue in self._queues.values()):
                if time.monotonic() - self._surveyed > _POLL_SECONDS:
                    self._survey()
                for queue in list(self._queues.values()):
                    self._fill(queue)
                if streams := {s: queue for queue in self._queues.values() for s in queue.running}:
                    for stream in ray.wait(list(streams), timeout=_POLL_SECONDS)[0]:
                        self._receive(streams[stream], stream)
        finally:
            for queue in list(self._queues.values()):
                queue.demand.withdraw()
                self._withdraw(queue)

    def _fill(self, queue: _Queue) -> None:
        while queue.waiting and queue.refusal:
            work = queue.waiting.popleft()
            while work.left:
                work.on_event(queue.refusal)
        while queue.waiting and len(queue.running) < queue.window:
            work, group = queue.waiting.popleft(), None
            # An estimate must not leave a trial waiting for a node that does not exist.
            memory = int(min(work.memory, queue.most_memory))
            options = work.request.options() | {"memory": memory}
            if work.sharded:  # all at once or none, so that two cannot deadlock
                needs = dict(work.request.resources) | {"memory": memory}
                group = ray.util.placement_group([dict(needs) for _ in range(work.request.workers)])
                options["scheduling_strategy"] = PlacementGroupSchedulingStrategy(group, 0)
            elif work.node:
                options["scheduling_strategy"] = NodeAffinitySchedulingStrategy(work.node, True)
            queue.running[work.submit(options)] = work, group

    def _receive(self, queue: _Queue, stream: Any) -> None:
        work, _ = queue.running[stream]
        try:
            event = ray.get(next(stream))
        except StopIteration:
            self._end(queue, stream)
        except RayError as error:
            work.losses += 1
            if work.left and (fault := _diagnose(error, work.losses)):
                work.on_event(fault)
            self._end(queue, stream)
        else:
            work.on_event(event)

    def _end(self, queue: _Queue, stream: Any) -> None:
        work, group = queue.running.pop(stream)
        if group:
            ray.util.remove_placement_group(group)
        work.on_end()
        if work.left:
            queue.waiting.appendleft(work)

    def _withdraw(self, queue: _Queue) -> None:
        if endings := {stream.completed(): stream for stream in queue.running}:
            # Cancelling a task just as it ends can abort the driver, so give it a moment.
            for ending in ray.wait(list(endings), num_returns=len(endings), timeout=0.2)[1]:
                ray.cancel(endings[ending], force=True)
        for stream in list(queue.running):
            self._end(queue, stream)

    def _survey(self) -> None:
        """Size each queue to the cluster, and hold one that no node can take to a deadline."""
        self._surveyed = now = time.monotonic()
        live, waiting = live_nodes(), ""
        for request, queue in self._queues.items():
            room = request.room_among(live)
            # With a task in hand, a freed worker need not wait up to 0.1 s for Ray to place one.
            spare = room > 1 and request.workers == 1 and not self._capacity.machine
            queue.window = min(_MOST_RUNNING, max(1, room + spare))
            if not self._capacity.machine:
                beyond = len(queue.waiting) + len(queue.running) - queue.window
                queue.demand.show(request, max(0, beyond), live)
            fitting = (node for node in live if node.room_for(dict(request.resources)))
            most = max((node.resources.get("memory", 0) for node in fitting), default=0)
            # Without room, none is asked for: an autoscaler may not know its nodes' memory.
            most, before = most / request.workers * bool(room), queue.most_memory
            queue.most_memory = most
            if most < before and any(work.memory > most for work, _ in queue.running.values()):
                self._withdraw(queue)  # the one node that could have granted it has gone
            if room or not (queue.waiting or queue.running):
                queue.unschedulable_since, queue.refusal = None, None if room else queue.refusal
                continue
            queue.unschedulable_since = queue.unschedulable_since or now
            waiting = f"Waiting up to {self._queue_timeout:g} s for a {request}"
            if now - queue.unschedulable_since > self._queue_timeout:
                reason = (
                    f"no {request} came within {self._queue_timeout:g} s: add one, or ask for less"
                )
                queue.refusal = TrialError("failed", reason)
                self._withdraw(queue)
        self._on_waiting(waiting)


def _diagnose(error: RayError, losses: int) -> TrialError | None:
    """None if the item that was running should be tried again."""
    if isinstance(error, OutOfMemoryError):
        return TrialError("out_of_memory", "Ray stopped the worker: its node ran out of memory")
    if isinstance(error, RayTaskError) and not isinstance(error.cause, RayError):
        return TrialError("failed", f"the worker raised {error.cause!r}", error.traceback_str)
    message = f"its worker was lost ({type(error).__name__}), {losses} times"
    return TrialError("failed", message) if losses > _RETRIES else None
