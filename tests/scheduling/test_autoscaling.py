"""Ray's real autoscaler, from a head with no CPUs and no workers."""

import signal
import subprocess

import psutil
import pytest

from bench.local_cluster import autoscaled
from projbench import InputError, run
from projbench.scheduling.observer import Observer
from tests.conftest import HAS_GPU
from tests.helpers import command, spy, wait_for

pytestmark = pytest.mark.slow
KINDS = {"cpu": {"CPU": 1}, "gpu": {"CPU": 4, "GPU": 2}}


@pytest.fixture
def on(tmp_path):
    def run_small(cluster, *methods, **settings):
        defaults = {"datasets": ["blobs[features=5]"], "sizes": [100], "train_size": 50}
        defaults |= {"repeats": 1, "report": False, "out": tmp_path / "run", "queue_timeout": 120}
        return run(methods=list(methods), address=cluster.address, **defaults | settings)

    return run_small


def test_it_grows_to_its_maximum_outlives_a_node_and_shrinks_again(on, tmp_path):
    with autoscaled({"cpu": KINDS["cpu"]}, most=3, idle_s=15) as cluster:
        # These end only once three run at the same time.
        table = on(cluster, spy("Waiter", folder=tmp_path / "met", count=3), repeats=6, timeout=120)
        assert set(table["status"]) == {"ok"}, table["message"].unique()
        assert (table["node"].nunique(), set(table["threads"])) == (3, {1})

        class Killer(Observer):
            ended, victim = 0, None

            def started(self, chain, size, doing):
                if not self.victim:
                    family = psutil.Process().children(recursive=True)
                    self.victim = next(p for p in family if "measure_chain" in _title(p)).parent()
                    self.victim.kill()

            def finished(self, record):
                self.ended += 1

        table = on(cluster, spy("First", seconds=2), observer=(killer := Killer()))
        assert (table["status"].tolist(), killer.ended) == (["ok"], 1)
        wait_for(lambda: not cluster.demand() and not cluster.workers(), 90)
        on(cluster, spy("First", seconds=2))
        assert not cluster.workers()  # a finished run starts no node


def _title(process):
    try:
        return "".join(process.cmdline()[:1])
    except psutil.Error:
        return ""


@pytest.mark.parametrize(("method", "device"), [("ae", "cuda"), ("ae[device=cuda]", "auto")])
def test_a_run_ends_on_gpu_workers_with_their_threads_or_asks_what_is_meant(on, method, device):
    with autoscaled(KINDS, most=1, idle_s=300) as cluster:
        with pytest.raises(InputError, match="Pass --device cuda to wait for GPU workers"):
            on(cluster, "ae", "pca")
        assert not cluster.workers()
        row = on(cluster, method, device=device).iloc[0]
        assert (row["device"], row["threads"]) == ("cuda", 2)
        assert cluster.workers() == [row["node"]]
        assert HAS_GPU or "no usable GPU on this worker" in row["message"]  # it is a pretend one

        table = on(cluster, "ae", spy("First"), accelerator="H100", threads=1, queue_timeout=3)
        assert table["status"].tolist() == ["failed", "ok"]
        assert "no node with 1 CPU, 1 GPU, a H100 came within 3 s" in table["message"][0]
        wait_for(lambda: not cluster.demand(), 20)


def test_the_workers_axis_grows_the_cluster(on):
    with autoscaled({"cpu": KINDS["cpu"]}, most=4, idle_s=300) as cluster:
        table = on(cluster, spy("Sleepy"), sizes=[400], workers=[1, 2, 4])
        assert table["status"].tolist() == ["ok"] * 3, table["message"].unique()
        assert len(cluster.workers()) == 4


def test_cpu_trials_run_though_no_gpu_comes_and_a_resumed_run_keeps_its_threads(on, tmp_path):
    with autoscaled({"cpu": {"CPU": 2}}, most=2, idle_s=300) as cluster:
        table = on(cluster, spy("Sleepy"), workers=2)
        assert (table["status"][0], table["threads"][0]) == ("ok", 2)
        assert on(cluster, spy("Sleepy"), workers=[2, 4], dry_run=True)["action"][0] == "stored"
        with pytest.warns(UserWarning, match="No node has a GPU now"):
            on(cluster, "ae", dry_run=True)
    with autoscaled({"cpu": {"CPU": 2}}, most=1, idle_s=300) as cluster:
        table = on(cluster, "ae", spy("First"), device="cuda", queue_timeout=20, out=tmp_path / "b")
        assert table["status"].tolist() == ["failed", "ok"]


def test_a_killed_driver_leaves_no_demand(tmp_path):
    with autoscaled({"cpu": KINDS["cpu"]}, most=1, idle_s=300) as cluster:
        options = [
            "--method",
            spy("First", seconds=60),
            "--sizes",
            100,
            "--repeats",
            9,
            "--threads",
            1,
        ]
        arguments = command("run", *options, "--address", cluster.address, "--out", tmp_path)
        with subprocess.Popen(arguments, stderr=subprocess.DEVNULL) as driver:
            try:
                wait_for(lambda: cluster.workers() and cluster.demand() >= 8, 120)
            finally:
                driver.send_signal(signal.SIGKILL)
        wait_for(lambda: not cluster.demand(), 30)
