"""A private Ray instance, which listens on loopback and contacts nothing.

Ray has no public way to start one, so its three private names that projbench uses are all here.
If a release drops one, the start fails; it never goes on unguarded.
"""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import psutil

from projbench.runner.resources import local_node

_TOKEN = secrets.token_hex(32)


@contextmanager
def environment(**values: str | None) -> Iterator[None]:
    """None removes a variable."""

    def assign(values: dict[str, str | None]) -> None:
        for name, value in values.items():
            os.environ.pop(name, None) if value is None else os.environ.update({name: value})

    before = {name: os.environ.get(name) for name in values}
    assign(values)
    try:
        yield
    finally:
        assign(before)


@contextmanager
def loopback_only() -> Iterator[None]:
    """Whatever Ray starts in here is private to this machine."""
    from ray._private import node, ray_constants
    from ray._raylet import AuthenticationTokenLoader  # type: ignore[attr-defined]

    # Socket paths are limited to about 100 bytes, and Ray adds 70.
    folder = tempfile.mkdtemp(
        prefix="pb-", dir=None if len(tempfile.gettempdir()) <= 20 else "/tmp"
    )
    settings = environment(
        RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # or Ray rewrites 127.0.0.1 to the LAN address
        RAY_USAGE_STATS_ENABLED="0",
        RAY_AUTH_MODE="token",
        RAY_AUTH_TOKEN=_TOKEN,  # or Ray would write one to the home folder
        RAY_worker_niceness="0",  # a trial should not yield its cores to every other process
        RAY_TMPDIR=folder,
        RAY_ADDRESS=None,
    )
    replaced = [
        (ray_constants, "ENABLE_RAY_CLUSTER", False),  # that switch, which is read only on import
        # The API server asks cloud metadata addresses who it is, whatever the settings.
        (node.Node, "start_api_server", lambda *_, **__: None),
    ]
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        stack.callback(reread_token := AuthenticationTokenLoader.instance().reset_cache)
        stack.enter_context(settings)
        for owner, name, value in replaced:
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        reread_token()
        yield


@contextmanager
def embedded_ray(**options: Any) -> Iterator[None]:
    import ray

    machine, me = local_node(), psutil.Process()
    before = set(me.children(recursive=True))
    options |= {"num_cpus": machine.cpus, "num_gpus": machine.gpus, "include_dashboard": False}
    with loopback_only(), ExitStack() as stack:
        stack.callback(ray.shutdown)
        with environment(PYTHONPATH=os.pathsep.join(filter(None, sys.path))):
            ray.init(address="local", **options)
        with _ended_with_us(set(me.children(recursive=True)) - before), stack.pop_all():
            yield


@contextmanager
def _ended_with_us(started: set[psutil.Process]) -> Iterator[None]:
    """Ray's servers die with their driver, but its agents and its files would stay."""
    agents = []
    for process in started:
        # Only those that live as long as the run, so that no number can have been reused.
        with suppress(psutil.NoSuchProcess):
            if "agent" in " ".join(process.cmdline()[:3]).lower():
                agents.append(str(process.pid))
    script = 'read _; kill -s KILL $2; sleep 1; rm -rf -- "$1"'
    guard = subprocess.Popen(
        ["/bin/sh", "-c", script, "guard", os.environ["RAY_TMPDIR"], " ".join(agents)],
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
