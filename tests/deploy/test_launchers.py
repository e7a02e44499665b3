"""The launchers, as far as they can be tried without a cloud, Kubernetes or Slurm."""

import os
import signal
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import psutil
import pytest
import yaml

from projbench import load_results
from tests.helpers import running, spy, wait_for

ROOT = Path(__file__).parents[2]
SBATCH = ROOT / "deploy" / "projbench.sbatch"


def test_cluster_yaml_passes_rays_schema_and_keeps_no_unsafe_default():
    from ray.autoscaler._private.util import prepare_config, validate_config

    config = prepare_config(yaml.safe_load((ROOT / "cluster.yaml").read_text()))
    validate_config(config)
    commands = " ".join(config["head_start_ray_commands"] + config["worker_setup_commands"])
    assert "--dashboard-host=127.0.0.1" in commands
    assert "0.0.0.0" not in commands
    assert "nightly" not in commands
    assert (config["auth_mode"], config["provider"]["cache_stopped_nodes"]) == ("token", False)
    head, gpu = config["available_node_types"].values()
    assert (head["resources"], gpu["min_workers"], gpu["resources"]["GPU"]) == ({"CPU": 0}, 0, 1)
    assert head["node_config"]["SecurityGroupIds"] == gpu["node_config"]["SecurityGroupIds"]


def test_every_launcher_has_the_ray_that_the_tests_run():
    image = yaml.safe_load((ROOT / "cluster.yaml").read_text())["docker"]["image"]
    python = (ROOT / ".python-version").read_text().strip().replace(".", "")
    assert image.startswith(f"rayproject/ray:{version('ray')}-py{python}-")
    assert f"FROM {image}\n" in (ROOT / "deploy" / "Dockerfile").read_text()
    job = yaml.safe_load((ROOT / "deploy" / "rayjob.yaml").read_text())
    assert job["spec"]["rayClusterSpec"]["rayVersion"] == version("ray")


@pytest.fixture
def slurm(tmp_path):
    """Starts the batch file as Slurm would. The named programs only write down their arguments."""

    def start(*arguments, pretend, nodes=1):
        (programs := tmp_path / "bin").mkdir(exist_ok=True)
        bodies = {name: f'echo "{name} $*" >> {tmp_path}/calls' for name in pretend}
        bodies["srun"] = 'shift 3; for SLURM_NODEID in 0 1; do export SLURM_NODEID; "$@"; done'
        if "projbench" in pretend:
            bodies["projbench"] += (
                f"; until grep -q 'start --address' {tmp_path}/calls; do sleep 0.1; done"
            )
        for name, body in bodies.items():
            (programs / name).write_text(f"#!/bin/bash\n{body}\n")
            (programs / name).chmod(0o755)
        allocation = {
            "JOB_ID": 7,
            "JOB_NUM_NODES": nodes,
            "CPUS_PER_TASK": 1,
            "CPUS_ON_NODE": 1,
            "GPUS_ON_NODE": 3,
        }
        environment = os.environ | {
            f"SLURM_{name}": str(value) for name, value in allocation.items()
        }
        environment["PATH"] = f"{programs}:{Path(sys.executable).parent}:{os.environ['PATH']}"
        return psutil.Popen(
            [SBATCH, *arguments], cwd=tmp_path, env=environment, stderr=subprocess.PIPE, text=True
        )

    return start


@pytest.mark.slow
def test_a_slurm_job_keeps_to_its_cores_and_resumes_after_a_signal(slurm, tmp_path):
    arguments = ["--method", spy("First", seconds=0.4), "--sizes", "100,200,300", "--repeats", "1"]
    job, folder = slurm(*arguments, pretend=["scontrol"]), tmp_path / "runs" / "slurm-7"
    wait_for(lambda: list(folder.glob("trials/*.json")))
    family = job.children(recursive=True)
    job.send_signal(signal.SIGUSR1)
    job.communicate(timeout=60)
    wait_for(lambda: not running(family), 20)
    assert (tmp_path / "calls").read_text() == "scontrol requeue 7\n"
    kept = len(load_results(folder))
    assert (
        f"{3 - kept} to run, {kept} already stored"
        in slurm(*arguments, pretend=[]).communicate(timeout=60)[1]
    )
    assert load_results(folder)["threads"].tolist() == [1, 1, 1]


def test_on_several_nodes_each_tells_ray_of_its_share(slurm, tmp_path):
    job = slurm("scaling", pretend=["ray", "projbench"], nodes=2)
    job.communicate(timeout=60)
    calls = (tmp_path / "calls").read_text().splitlines()
    head, worker = (call for call in calls if call.startswith("ray start"))
    assert "--head --port=20007" in head
    assert all("--num-cpus=1 --num-gpus=3 --block" in call for call in (head, worker))
    assert any(
        call.startswith("projbench run") and call.endswith(":20007 scaling") for call in calls
    )
    assert (job.returncode, "ray stop" in calls) == (0, False)
