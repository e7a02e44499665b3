"""A worker's share of its node: cores that no other task of ours holds, and reusable processes."""

import fcntl
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, ClassVar, Literal

from projbench.execution.hardware import usable_cores
from projbench.execution.supervisor import Child


class Slot:
    """Ray counts cores but does not say which; locks in a folder of the node's settle that."""

    _idle: ClassVar[dict[str, tuple[Any, Child]]] = {}  # by role; they outlive the task

    def __init__(
        self, cores: list[int], threads: int, gpus: str, memory_limit: float | None
    ) -> None:
        self._cores, self._threads, self._gpus = cores, threads, gpus
        self.memory_limit = memory_limit

    def child(self, role: Literal["measuring", "scoring"], code: Any) -> Child:
        """The role's last process if it served the same code and threads, else a new one."""
        identity = (code, self._threads, self._gpus)
        served, child = Slot._idle.get(role, (None, None))
        if child is None or served != identity or not child.alive:
            if child:
                child.close()
            child = Child(self._threads, self._gpus, self._cores)
            Slot._idle[role] = identity, child
        child.pin(self._cores)
        child.memory_limit = self.memory_limit
        return child

    @staticmethod
    def discard() -> None:
        while Slot._idle:
            _, (_, child) = Slot._idle.popitem()
            child.close()


@contextmanager
def claim_slot(locks: Path, threads: int, cuda: bool, memory_limit: float | None) -> Iterator[Slot]:
    usable = usable_cores()
    claimed: list[int] = []
    locks.mkdir(parents=True, exist_ok=True)
    with ExitStack() as held:
        for core in usable:
            if len(claimed) == threads:
                break
            lock = held.enter_context((locks / f"{socket.gethostname()}-{core}").open("w"))
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            claimed.append(core)
        # Too few are free only if Ray was told of more CPUs than the machine has.
        cores = claimed if len(claimed) == threads else usable
        gpus = os.environ.get("CUDA_VISIBLE_DEVICES", "0") if cuda else ""
        finished = False
        try:
            yield Slot(cores, threads, gpus, memory_limit)
            finished = True
        finally:
            # An idle process would keep its memory on a card that is about to be someone else's.
            if cuda or not finished:
                Slot.discard()
