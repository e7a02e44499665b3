"""Real multi-node Ray clusters on this machine's loopback, for benchmarks and tests."""

import json
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from projbench.scheduling.loopback import environment, loopback_only

# Ray would take a quarter of a minute to believe that a node has died.
_WATCHFUL = {"RAY_health_check_initial_delay_ms": "0", "RAY_health_check_period_ms": "300"}
_STORE_BYTES = 10**8
_PROVIDER_SWITCHES = (
    "launch_multiple",
    "use_node_id_as_ip",
    "disable_node_updaters",
    "disable_launch_config_check",
)


@contextmanager
def local_cluster() -> Iterator[Any]:
    """It starts as a head that runs no trials; add nodes to it."""
    with loopback_only(), environment(**_WATCHFUL):
        from ray.cluster_utils import Cluster

        head = {"num_cpus": 0, "include_dashboard": False}
        cluster = Cluster(initialize_head=True, head_node_args=head)
        try:
            yield cluster
        finally:
            family = psutil.Process().children(recursive=True)
            cluster.shutdown()
            for process in psutil.wait_procs(family, timeout=1)[1]:
                process.kill()


class Autoscaled(NamedTuple):
    address: str
    demand: Callable[[], int]  # how many tasks and placement groups the autoscaler sees waiting
    workers: Callable[[], list[str]]  # the IDs of the live nodes besides the head


@contextmanager
def autoscaled(
    kinds: dict[str, dict[str, float]], most: int, idle_s: float
) -> Iterator[Autoscaled]:
    """Ray's own autoscaler over a head with no CPUs, with up to ``most`` nodes of each kind."""
    with loopback_only(), environment(**_WATCHFUL):
        from ray._private.node import Node
        from ray._private.parameter import RayParams
        from ray._raylet import GcsClient
        from ray.autoscaler._private.fake_multi_node import node_provider as fake
        from ray.autoscaler.v2.sdk import get_cluster_resource_state

        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        address, head = f"127.0.0.1:{port}", fake.FAKE_HEAD_NODE_ID
        config = _autoscaler_config(kinds, most, idle_s)
        config["provider"] = {
            "type": "external",
            "module": f"{fake.__name__}.FakeMultiNodeProvider",
            "gcs_address": address,
            "head_node_id": head,
        } | dict.fromkeys(_PROVIDER_SWITCHES, True)
        (path := Path(os.environ["RAY_TMPDIR"], "autoscaler.json")).write_text(json.dumps(config))
        params = RayParams(
            num_cpus=0,
            num_gpus=0,
            object_store_memory=_STORE_BYTES,
            include_dashboard=False,
            gcs_server_port=port,
            autoscaling_config=str(path),
            **dict.fromkeys(
                ["dashboard_agent_listen_port", "min_worker_port", "max_worker_port"], 0
            ),
        )
        switches = ["RAY_FAKE_CLUSTER", "RAY_enable_autoscaler_v2", "AUTOSCALER_UPDATE_INTERVAL_S"]
        names = dict.fromkeys(["RAY_CLOUD_INSTANCE_ID", "RAY_OVERRIDE_NODE_ID_FOR_TESTING"], head)
        before = set(psutil.Process().children(recursive=True))
        try:
            with environment(**dict.fromkeys(switches, "1"), **names):
                Node(params, head=True, shutdown_at_exit=False, spawn_reaper=False)
            client = GcsClient(address=address)

            def demand() -> int:
                state = get_cluster_resource_state(client)
                tasks = sum(each.count for each in state.pending_resource_requests)
                return tasks + len(state.pending_gang_resource_requests)

            def workers() -> list[str]:
                nodes = client.get_all_node_info().values()
                return [n.node_id.hex() for n in nodes if n.state == n.ALIVE and not n.is_head_node]

            yield Autoscaled(address, demand, workers)
        finally:
            for process in set(psutil.Process().children(recursive=True)) - before:
                with suppress(psutil.NoSuchProcess):
                    process.kill()


def _autoscaler_config(kinds: dict[str, Any], most: int, idle_s: float) -> dict[str, Any]:
    store = {"object_store_memory": _STORE_BYTES}
    types = {
        name: {
            "resources": resources | store,
            "node_config": {},
            "min_workers": 0,
            "max_workers": most,
        }
        for name, resources in kinds.items()
    }
    types["ray.head.default"] = {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0}
    steps = (
        "initialization",
        "setup",
        "head_setup",
        "worker_setup",
        "head_start_ray",
        "worker_start_ray",
    )
    return {
        "cluster_name": "local",
        "head_node_type": "ray.head.default",
        "available_node_types": types,
        "max_workers": most * len(kinds),
        "upscaling_speed": 10,
        "idle_timeout_minutes": idle_s / 60,
        "cluster_synced_files": [],
        "file_mounts_sync_continuously": False,
        **{name: {} for name in ("auth", "docker", "file_mounts")},
        **{f"{step}_commands": [] for step in steps},
    }
