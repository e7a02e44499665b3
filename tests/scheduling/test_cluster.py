"""A real multi-node Ray cluster on loopback, with pretend GPUs."""

import os
import shutil
import signal
from unittest import mock

import numpy as np
import psutil
import pytest

from bench.local_cluster import local_cluster
from projbench import run
from projbench.scheduling.observer import Observer
from tests.conftest import HAS_GPU
from tests.helpers import spy

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def cluster():
    with local_cluster() as started:
        started.add_node(num_cpus=1)
        yield started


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
        if size == 200 and doing == "projection" and self.times:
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
    assert table["node"].tolist() == [node.node_id for node in nodes]
    assert table["trustworthiness"].notna().all()


def test_a_trial_that_keeps_losing_its_worker_is_tried_three_times(on_cluster):
    watch = OnStart(kill_busy_workers, times=9)
    table = on_cluster(spy("First", seconds=0.5), sizes=[200, 300], observer=watch)
    assert table["status"].tolist() == ["failed", "ok"]
    assert watch.times == 6
    assert "3 times" in table["message"][0]


def test_a_methods_faults_cost_one_row_each_on_a_cluster_too(on_cluster, tmp_path):
    faults = ["raise", "segfault", "exit", "cuda-oom", "memory", "hang"]
    methods = [spy("Faulty", how=how, log=tmp_path / "log") for how in faults]
    table = on_cluster(*methods, spy("First"), sizes=[200], timeout=1)
    expected = ["failed"] * 3 + ["out_of_memory"] * 2 + ["timeout", "ok"]
    assert table["status"].tolist() == expected


def test_workers_need_no_copy_of_the_data_or_the_method(on_cluster, tmp_path):
    (home := tmp_path / "laptop" / "parts").mkdir(parents=True)
    (home / "columns.py").write_text("WANTED = [0, 2]")
    (home.parent / "mine.py").write_text(
        "from parts.columns import WANTED\n"
        "class Mine:\n    def fit_transform(self, rows):\n        return rows[:, WANTED]\n"
    )
    np.save(home / "rows.npy", np.random.default_rng(0).random((100, 3)))

    class Leaver(Observer):
        def planned(self, *_):
            shutil.rmtree(home.parent)

    table = on_cluster(
        f"{home.parent}/mine.py:Mine", datasets=[home / "rows.npy"], observer=Leaver()
    )
    assert table["status"].tolist() == ["ok"], table["message"][0]


def test_a_teachers_file_travels_too(on_cluster, tmp_path):
    (home := tmp_path / "laptop").mkdir()
    (home / "teacher_columns.py").write_text("WANTED = [0, 2]")
    (home / "t.py").write_text(
        "from teacher_columns import WANTED\n"
        "class T:\n    def fit_transform(self, rows):\n        return rows[:, WANTED]\n"
    )

    class Leaver(Observer):
        def planned(self, *_):
            shutil.rmtree(home)

    table = on_cluster(f"nnp[teacher={home}/t.py:T,epochs=1]", train_size=50, observer=Leaver())
    assert table["status"].tolist() == ["ok"], table["message"][0]


def test_a_library_that_only_the_workers_have_runs(cluster, tmp_path):
    (library := tmp_path / "site-packages").mkdir()
    (library / "theirs.py").write_text(
        "class Theirs:\n    def __init__(self, seed=None):\n        assert seed == 5\n"
        "    def fit(self, rows):\n        pass\n"
        "    def transform(self, rows):\n        return rows[:, :2]\n"
    )
    path = os.pathsep.join([str(library), os.environ.get("PYTHONPATH", "")])
    with mock.patch.dict(os.environ, PYTHONPATH=path):
        node = cluster.add_node(num_cpus=1, resources={"theirs": 1})
    options = {"resources": {"theirs": 1}, "address": cluster.address, "out": tmp_path / "run"}
    row = run(methods=["theirs:Theirs"], sizes=[100], repeats=1, seed=5, report=False, **options)
    cluster.remove_node(node)
    assert (row["status"][0], row["mode"][0]) == ("ok", "trained"), row["message"][0]


def test_scoring_that_fails_on_a_gpu_says_so(cluster, on_cluster):
    node = cluster.add_node(num_cpus=1, num_gpus=1)
    table = on_cluster(spy("First"), spy("OnlyOnGpu"))
    cluster.remove_node(node)
    assert HAS_GPU or (table["status"][0], "no such GPU" in table["message"][0]) == ("failed", True)


def test_long_chains_start_first_and_the_queue_is_outside_the_timeout(cluster, on_cluster):
    class Order(Observer):
        features = ()

        def finished(self, record):
            self.features += ((record.n_features, record.n_samples),)

    cluster.add_node(num_cpus=1, resources={"alone": 1})
    datasets = [f"blobs[features={count}]" for count in (3, 300, 30)]
    table = on_cluster(
        spy("First", per_row=0.001),
        datasets=datasets,
        sizes=[200, 100],
        timeout=0.7,
        resources={"alone": 1},
        observer=(order := Order()),
    )
    assert set(table["status"]) == {"ok"}
    assert order.features == tuple((count, size) for count in (300, 30, 3) for size in (100, 200))


def test_shards_spread_over_nodes_and_outlive_one(cluster, on_cluster):
    nodes = [cluster.add_node(num_cpus=1, resources={"shard": 1}) for _ in range(2)]

    def replace_node():
        cluster.remove_node(nodes.pop(0), allow_graceful=False)
        nodes.append(cluster.add_node(num_cpus=1, resources={"shard": 1}))

    watch = OnStart(replace_node, times=1)
    method = spy("Recorder", log=os.devnull, seconds=0.3, mode="trained")
    options = {"resources": {"shard": 1}, "queue_timeout": 6, "train_size": 50}
    table = on_cluster(method, sizes=[200], workers=[2, 3], observer=watch, **options)
    assert table["status"].tolist() == ["ok", "failed"]
    assert "no set of 3 x 1 CPU, 1 shard came" in table["message"][1]
    assert watch.ended == [200, 200]


def test_a_ray_job_joins_its_cluster_and_keeps_results_outside_its_working_folder(
    cluster, tmp_path, monkeypatch
):
    (working := tmp_path / "runtime_resources" / "working_dir_files").mkdir(parents=True)
    monkeypatch.chdir(working)
    job = {
        "RAY_JOB_CONFIG_JSON_ENV_VAR": "{}",
        "RAY_ADDRESS": cluster.address,
        "HOME": str(tmp_path),
    }
    with mock.patch.dict(os.environ, job):
        table = run(methods=[spy("First")], sizes=[100], repeats=1, out="mine", report=False)
    assert any(node.node_id.startswith(table["node"][0]) for node in cluster.list_all_nodes())
    assert table.attrs["folder"] == str(tmp_path / "mine")
