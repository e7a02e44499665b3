"""A head and two workers on hosts that share a network and an installation, and no other file."""

import secrets
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from uv import find_uv_bin

from projbench import load_results
from projbench.analysis.curves import with_curves
from projbench.runner.environments import interpreter, pinned
from tests.deploy.hosts import network
from tests.helpers import spy, wait_for
from tests.runner.test_environments import LIBRARY, PROJECT

pytestmark = pytest.mark.slow
MINE = """
import socket, time
from beside import COLUMNS

class Mine:
    def fit_transform(self, rows):
        print(socket.gethostname())
        time.sleep(1.5)
        return rows[:, COLUMNS]
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The head's host, a folder that only it sees, and the workers' hosts."""
    folder = tmp_path_factory.mktemp("network")
    (laptop := folder / "laptop").mkdir()
    (folder / "cpuinfo").write_text("model name\t: Another CPU 9000\n")
    downloads = subprocess.check_output([find_uv_bin(), "cache", "dir"], text=True).strip()
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="pb") as home, network(folder, 3) as hosts:
        head, *workers = hosts
        settings = {
            "HOME": home,
            "RAY_TMPDIR": home,
            "XDG_CACHE_HOME": home,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "disabled",
            "RAY_health_check_initial_delay_ms": "0",
            "RAY_health_check_period_ms": "1000",
            "RAY_health_check_timeout_ms": "2000",
            "UV_CACHE_DIR": downloads,  # stands in for a package index
            "UV_OFFLINE": "1",
        }
        workers[1].run("mount", "--bind", folder / "cpuinfo", "/proc/cpuinfo")
        for host in hosts:
            host.environment |= settings
            host.keep_private(home)
            host.run("sh", "-c", "echo {} > ~/ray_bootstrap_config.yaml")  # no metadata probes
            if host is head:
                role = [
                    "--head",
                    "--num-cpus=0",
                    "--include-dashboard=false",
                    "--disable-usage-stats",
                ]
            else:
                host.keep_private(laptop)
                role = [f"--address={head.address}:6379", "--num-cpus=1"]
            own = f"--node-ip-address={host.address}", "--object-store-memory=200000000", "--block"
            host.start("ray", "start", *role, *own, log=(log := folder / f"{host.name}.log"))
            wait_for(lambda log=log: "Ray runtime started" in log.read_text(), 120)
        yield head, laptop, workers


def run_command(head, out, *options):
    where = "--address", f"{head.address}:6379", "--out", out
    return "projbench", "run", "--sizes", "100", "--strict", *where, *options


def test_a_file_and_a_method_reach_both_workers_whose_hardware_gives_two_curves(cluster):
    head, laptop, _ = cluster
    np.savetxt(laptop / "rows.csv", np.random.default_rng(0).random((100, 4)), delimiter=",")
    (laptop / "beside.py").write_text("COLUMNS = [0, 2]")
    (laptop / "mine.py").write_text(MINE)
    options = "--dataset", "rows.csv", "--method", "./mine.py:Mine", "--repeats", "6"
    print(head.run(*run_command(head, "own", *options), folder=laptop))
    table = with_curves(load_results(laptop / "own"))
    printed = {
        (laptop / "own" / "logs" / f"{key}.txt").read_text().split()[0] for key in table["key"]
    }
    assert printed == {"host1", "host2"}
    assert table.groupby("curve")["hardware"].nunique().tolist() == [1, 1]
    assert table["trustworthiness"].notna().all()


def test_each_worker_builds_an_environment_from_a_checkout_that_it_cannot_see(
    cluster, monkeypatch, tmp_path
):
    head, laptop, _ = cluster
    (laptop / "checkout" / "mylib").mkdir(parents=True)
    (laptop / "checkout" / "pyproject.toml").write_text(PROJECT)
    (laptop / "checkout" / "mylib" / "__init__.py").write_text(
        LIBRARY.format(seconds=0.1, column=1)
    )
    monkeypatch.setenv("UV_CACHE_DIR", head.environment["UV_CACHE_DIR"])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    interpreter(pinned([str(laptop / "checkout")], ["numpy"]))  # fills the stand-in for the index
    method = "mylib:Projector[requires=[./checkout]]"
    head.run(*run_command(head, "required", "--method", method, "--repeats", "2"), folder=laptop)
    table = load_results(laptop / "required")
    assert table["node"].nunique() == 2
    assert table["versions"].str.contains('"mylib": "1.0"').all()


def test_a_killed_driver_resumes_and_a_cut_link_loses_nothing(cluster):
    """Last, since it costs the cluster a worker."""
    head, laptop, workers = cluster
    command = run_command(head, "cut", "--method", spy("First", seconds=2), "--repeats", "10")

    def stored():
        return {path: path.read_bytes() for path in Path(laptop, "cut", "trials").glob("*.json")}

    driver = head.start(*command, log=laptop / "first.log", folder=laptop)
    wait_for(lambda: len(stored()) >= 2, 120)
    driver.children()[0].kill()
    driver.wait()
    kept = stored()
    driver = head.start(*command, log=laptop / "second.log", folder=laptop)
    wait_for(lambda: len(stored()) >= len(kept) + 2, 120)
    workers[1].run("ip", "link", "set", "eth0", "down")
    assert driver.wait(300) == 0, (laptop / "second.log").read_text()
    assert (
        f"{10 - len(kept)} to run, {len(kept)} already stored"
        in (laptop / "second.log").read_text()
    )
    assert kept.items() <= stored().items()
    assert load_results(laptop / "cut")["trustworthiness"].count() == 10
