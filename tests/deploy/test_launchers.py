"""The launchers, as far as they can be tried without a cloud or Kubernetes."""

import re
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

import yaml
from uv import find_uv_bin

ROOT = Path(__file__).parents[2]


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


def test_ray_up_mounts_all_that_the_install_needs_and_no_environment(tmp_path):
    mounts = yaml.safe_load((ROOT / "cluster.yaml").read_text())["file_mounts"]
    for there, here in mounts.items():
        copy = shutil.copytree if (ROOT / here).is_dir() else shutil.copy
        copy(ROOT / here, tmp_path / Path(there).name)
    assert not list(tmp_path.rglob("pyvenv.cfg"))
    assert (tmp_path / "constraints.txt").exists()
    subprocess.run([find_uv_bin(), "build", "--quiet", "--wheel", tmp_path], check=True)


def test_every_documented_command_on_a_cluster_says_its_device():
    job = yaml.safe_load((ROOT / "deploy" / "rayjob.yaml").read_text())["spec"]
    lines = (ROOT / "docs" / "clusters.md").read_text().splitlines()
    commands = [line for line in lines if re.search(r"(-- projbench run|run .*--address) ", line)]
    assert len(commands) >= 3
    assert all("--device " in command for command in [*commands, job["entrypoint"]])
    assert job["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]["securityContext"]["fsGroup"]
