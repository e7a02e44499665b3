"""Joining a Ray cluster, and asking about its nodes."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple

from projbench.errors import InputError
from projbench.runner.resources import Node
from projbench.scheduling.loopback import embedded_ray, environment
from projbench.suite.schema import Suite

_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}


class Request(NamedTuple):
    """Ray's resources for one worker, and how many workers must have them at the same time."""

    resources: tuple[tuple[str, float], ...]
    workers: int = 1

    @classmethod
    def of(cls, suite: Suite, threads: int, cuda: bool, workers: int = 1) -> "Request":
        needs: dict[str, float] = {"CPU": threads, **suite.resources} | ({"GPU": 1} if cuda else {})
        if cuda and suite.accelerator:
            needs[f"accelerator_type:{suite.accelerator}"] = 0.001
        return cls(tuple(needs.items()), workers)

    def options(self) -> dict[str, Any]:
        """For one worker's task."""
        needs = dict(self.resources)
        return {"num_cpus": needs.pop("CPU"), "num_gpus": needs.pop("GPU", 0), "resources": needs}

    def room_among(self, nodes: list[Node]) -> int:
        return sum(node.room_for(dict(self.resources)) for node in nodes) // self.workers

    def __str__(self) -> str:
        needs = ", ".join(
            f"a {name.partition(':')[2]}" if ":" in name else f"{need:g} {name}"
            for name, need in self.resources
        )
        return f"node with {needs}" if self.workers == 1 else f"set of {self.workers} x {needs}"


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Within a program that has started Ray itself, that instance is used and left running."""
    # Under "uv run", Ray would upload the working folder and build new environments.
    with environment(RAY_ENABLE_UV_RUN_RUNTIME_ENV="0"):
        import ray

    with ExitStack() as stack:
        if not ray.is_initialized() and address is None:
            stack.enter_context(embedded_ray(**_QUIET))
        elif not ray.is_initialized():
            try:
                ray.init(address=address, **_QUIET)
            except (ConnectionError, ValueError, RuntimeError) as error:
                raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from error
            stack.callback(ray.shutdown)
        yield


def live_nodes() -> list[Node]:
    import ray

    return [Node(node["Resources"], node["NodeID"]) for node in ray.nodes() if node["Alive"]]


def wait_for_node(request: Request, seconds: float, on_waiting: Callable[[str], None]) -> bool:
    """A pending task is the one signal that an autoscaler acts on."""
    import ray

    on_waiting(f"Waiting up to {seconds:g} s for a {request}")
    task = ray.remote(lambda: None).options(**request.options()).remote()
    done, pending = ray.wait([task], timeout=seconds)
    for task in pending:  # cancelling a task just as it ends can abort the driver
        ray.cancel(task)
    return bool(done)


def ask_nodes[T](
    embedded: bool, preferred: str, question: Callable[..., T], *arguments: Any
) -> Iterator[T]:
    """The answer of the preferred node; if that is gone, of each other that runs trials; and while
    there is none, of this machine."""
    nodes = [] if embedded else [node.id for node in live_nodes() if node.cpus]
    for node in [node for node in nodes if node.startswith(preferred)] or nodes:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        there = NodeAffinitySchedulingStrategy(node, soft=False)
        task = ray.remote(question).options(num_cpus=0, scheduling_strategy=there)
        with suppress(ray.exceptions.RayError):
            yield ray.get(task.remote(*arguments))
    if not nodes:
        yield question(*arguments)


def inside_job() -> bool:
    """Whether Ray Jobs started this program, in which case its cluster is the one meant."""
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def already_connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()
