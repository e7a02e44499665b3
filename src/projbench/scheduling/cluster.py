"""Join a Ray cluster, or start a private one that listens on loopback and contacts nothing."""

import logging
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any
from unittest import mock

import psutil

from projbench.errors import InputError
from projbench.runner.resources import Node, local_node

_MOST_DEFAULT_THREADS = 8
_QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """Within a program that has started Ray itself, that instance is used and left running."""
    # Under "uv run", Ray would upload the working folder and build new environments.
    with mock.patch.dict(os.environ, RAY_ENABLE_UV_RUN_RUNTIME_ENV="0"):
        import ray

    if ray.is_initialized():
        yield
        return
    with ExitStack() as stack:
        if address is None:
            stack.enter_context(_embedded())
        else:
            _join(address)
            stack.callback(ray.shutdown)
        yield


def live_nodes() -> list[Node]:
    import ray

    return [Node(node["Resources"]) for node in ray.nodes() if node["Alive"]]


def possible_nodes() -> list[Node]:
    """One of each kind of node that the cluster's autoscaler, if it has one, may add."""
    from ray._private.state import state

    groups = getattr(state.get_cluster_config(), "node_group_configs", [])
    return [Node(dict(group.resources), group.max_count) for group in groups if group.max_count]


def room_among(nodes: list[Node], request: dict[str, float]) -> int:
    return sum(node.room_for(request) * (node.most if node.most > 0 else 10**6) for node in nodes)


def default_threads(nodes: list[Node], workers: int = 1) -> int:
    """As many as let every node run a trial, every GPU one of its own, and ``workers`` at once."""
    shares = [node.cpus // max(1, node.gpus) for node in nodes if node.cpus]
    most = min(_MOST_DEFAULT_THREADS, *shares) if shares else 1
    return next((n for n in range(most, 1, -1) if room_among(nodes, {"CPU": n}) >= workers), 1)


def ask_nodes[T](
    embedded: bool, preferred: str, question: Callable[..., T], *arguments: Any
) -> Iterator[T]:
    """The answer of the preferred node; if that is gone, of each other that runs trials; and while
    there is none, of this machine."""
    nodes = []
    if not embedded:
        import ray
        from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

        nodes = [n["NodeID"] for n in ray.nodes() if n["Alive"] and n["Resources"].get("CPU")]
    for node in [node for node in nodes if node.startswith(preferred)] or nodes:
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


@contextmanager
def loopback_only() -> Iterator[str]:
    """Whatever Ray starts in here is private to this machine. Gives a folder for its files."""
    settings = {
        # The one switch that keeps Ray from rewriting 127.0.0.1 to the LAN address.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": _token(),  # or Ray would write one to the home folder
        "RAY_worker_niceness": "0",  # a trial should not yield its cores to every other process
    }
    import ray._private.node
    from ray._private import ray_constants

    # Socket paths are limited to about 100 bytes, and Ray adds 66.
    short = len(tempfile.gettempdir()) <= 24
    folder = tempfile.mkdtemp(prefix="pb-", dir=None if short else "/tmp")
    try:
        with (
            mock.patch.dict(os.environ, settings),
            mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
            # The API server asks cloud metadata addresses who it is, whatever the settings.
            mock.patch.object(ray._private.node.Node, "start_api_server", lambda *_, **__: None),
        ):
            os.environ.pop("RAY_ADDRESS", None)
            _reread_token()
            yield folder
    finally:
        _reread_token()
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _embedded() -> Iterator[None]:
    import ray

    machine, me = local_node(), psutil.Process()
    before = set(me.children(recursive=True))
    with loopback_only() as folder:
        try:
            with mock.patch.dict(os.environ, PYTHONPATH=os.pathsep.join(filter(None, sys.path))):
                ray.init(
                    address="local",
                    include_dashboard=False,
                    num_cpus=machine.cpus,
                    num_gpus=machine.gpus,
                    _temp_dir=folder,
                    **_QUIET,
                )
        except BaseException:
            ray.shutdown()
            raise
        with _ended_with_us(set(me.children(recursive=True)) - before, folder):
            try:
                yield
            finally:
                ray.shutdown()


@contextmanager
def _ended_with_us(started: set[psutil.Process], folder: str) -> Iterator[None]:
    """Ray's servers die with their driver, but its agents and its files would stay."""
    agents = []
    for process in started:
        # Only those that live as long as the run, so that no number can have been reused.
        with suppress(psutil.NoSuchProcess):
            if "agent" in " ".join(process.cmdline()[:3]).lower():
                agents.append(str(process.pid))
    script = 'read _; kill -s KILL $2; sleep 1; rm -rf -- "$1"'
    guard = subprocess.Popen(
        ["/bin/sh", "-c", script, "guard", folder, " ".join(agents)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield
    finally:
        guard.kill()
        guard.communicate()
        for process in started:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def _join(address: str) -> None:
    import ray

    try:
        ray.init(address=address, **_QUIET)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from error


@cache
def _token() -> str:
    return secrets.token_hex(32)


def _reread_token() -> None:
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    AuthenticationTokenLoader.instance().reset_cache()
