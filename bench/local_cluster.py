"""A real multi-node Ray cluster on this machine's loopback, for benchmarks and tests."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

import psutil

from projbench.scheduling.cluster import loopback_only

# Ray would take a quarter of a minute to believe that a node has died.
_WATCHFUL = {"RAY_health_check_initial_delay_ms": "0", "RAY_health_check_period_ms": "300"}


@contextmanager
def local_cluster() -> Iterator[Any]:
    """It starts as a head that runs no trials; add nodes to it."""
    with loopback_only() as folder, mock.patch.dict(os.environ, RAY_TMPDIR=folder, **_WATCHFUL):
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
