"""A real multi-node Ray cluster on loopback, with pretend GPUs."""

import os
import signal
from unittest import mock

import psutil
import pytest

from projbench import run
from projbench.execution.observer import Observer
from projbench.execution.scheduling.cluster import loopback_only
from tests.conftest import HAS_GPU
from tests.helpers import spy


@pytest.fixture(scope="module")
def cluster():
    with loopback_only() as folder, mock.patch.dict(os.environ, RAY_TMPDIR=folder):
        from ray.cluster_utils import Cluster

        started = Cluster(
            initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False}
        )
        started.add_node(num_cpus=1)
        yield started
        family = psutil.Process().children(recursive=True)
        started.shutdown()
        for process in psutil.wait_procs(family, timeout=1)[1]:
            process.kill()


@pytest.fixture
def on_cluster(cluster, tmp_path):
    def run_small(*methods, **settings):
        defaults = {
            "datasets": ["blobs[features=5]"],
            "sizes": [100],
            "repeats": 1,
            "report": False,
        }
        return run(
            methods=list(methods),
            address=cluster.address,
            out=tmp_path / "run",
            **defaults | settings,
        )

    return run_small


class OnStart(Observer):
    """Acts when a trial of 200 rows starts, up to a number of times."""

    def __init__(self, act, times):
        self.act, self.times, self.ended = act, times, []

    def started(self, chain, size, doing):
        if size == 200 and doing == "projecting" and self.times:
            self.times -= 1
            self.act()

    def finished(self, record):
        self.ended.append(record.n_samples)


def kill_busy_workers():
    for process in psutil.Process().children(recursive=True):
        if process.status() != psutil.STATUS_ZOMBIE and "measure_chain" in "".join(
            process.cmdline()[:1]
        ):
            process.send_signal(signal.SIGKILL)


def test_a_gpu_method_waits_for_a_gpu_node_and_runs_only_there(cluster, on_cluster):
    class Provider(Observer):
        node = reason = None

        def waiting(self, reason):
            if reason and not self.node:
                self.reason, self.node = reason, cluster.add_node(num_cpus=1, num_gpus=1)

    table = on_cluster(spy("OnlyOnGpu"), device="cuda", observer=(provider := Provider()))
    cluster.remove_node(provider.node)
    assert "for a node with 1 CPU, 1 GPU" in provider.reason
    assert provider.node.node_id.startswith(table["node"][0])
    if not HAS_GPU:  # a pretend GPU never passes for a real one
        assert table["status"][0] == "skipped"
        assert "no usable GPU on this worker" in table["message"][0]


def test_a_request_that_cannot_be_met_ends_and_the_rest_runs(on_cluster):
    table = on_cluster("ae", spy("First"), device="cuda", accelerator="H100", queue_timeout=1)
    assert table["status"].tolist() == ["failed", "ok"]
    assert "no node with 1 CPU, 1 GPU, a H100 came within 1 s" in table["message"][0]


def test_a_lost_nodes_trials_run_again_elsewhere_and_none_twice(cluster, on_cluster):
    nodes = [cluster.add_node(num_cpus=1, resources={"spot": 1})]

    def replace_node():
        cluster.remove_node(nodes[0], allow_graceful=False)
        nodes.append(cluster.add_node(num_cpus=1, resources={"spot": 1}))

    watch = OnStart(replace_node, times=1)
    table = on_cluster(
        spy("First", seconds=1), sizes=[100, 200], resources={"spot": 1}, observer=watch
    )
    assert watch.ended == [100, 200]
    assert table["node"].tolist() == [node.node_id[:12] for node in nodes]
    assert table["trustworthiness"].notna().all()


def test_a_trial_that_keeps_losing_its_worker_is_tried_three_times(on_cluster):
    watch = OnStart(kill_busy_workers, times=9)
    table = on_cluster(spy("First", seconds=0.5), sizes=[200, 300], observer=watch)
    assert table["status"].tolist() == ["failed", "ok"]
    assert watch.times == 6
    assert "3 times" in table["message"][0]
