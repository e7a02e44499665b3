"""Shows an autoscaler the work that waits in the driver's own queue.

Each placeholder is an idle task that only a node yet to come may take, and briefly. Unlike
``request_resources``, it ends with the driver, so a killed run leaves no nodes to pay for.
"""

import time
from typing import Any

import ray

from projbench.runner.resources import Node
from projbench.scheduling.cluster import Request

_MOST = 200  # at a time; more follow as nodes arrive


@ray.remote(max_retries=0)
def _placeholder() -> None:
    """On a new node it lingers, since cancelling a task as it ends can abort the driver; but not
    for long, since Ray can miss a cancellation that comes as it starts."""
    time.sleep(3)


class Demand:
    def __init__(self) -> None:
        self._tasks: list[Any] = []
        self._selector = ""

    def show(self, request: Request, waiting: int, nodes: list[Node]) -> None:
        selector = f"!in({','.join(sorted(node.id for node in nodes))})"
        if selector != self._selector:
            self.withdraw()
            self._selector = selector
        wanted = min(_MOST, waiting * request.workers)
        self.withdraw(keep=wanted)
        options = request.options() | {"label_selector": {"ray.io/node-id": selector}}
        self._tasks += [
            _placeholder.options(**options).remote() for _ in range(wanted - len(self._tasks))
        ]

    def withdraw(self, keep: int = 0) -> None:
        while len(self._tasks) > keep:
            ray.cancel(self._tasks.pop())
