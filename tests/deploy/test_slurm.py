"""``deploy/projbench.sbatch`` under a real Slurm, with a controller and two compute hosts."""

import os
import shutil
from pathlib import Path

import pytest

from projbench import load_results
from tests.deploy.hosts import network
from tests.helpers import spy, wait_for

pytestmark = pytest.mark.slow
SBATCH = Path(__file__).parents[2] / "deploy" / "projbench.sbatch"
CONFIGURATION = """
ClusterName=test
SlurmctldHost=host0
SlurmUser=root
AuthInfo=socket={folder}/munge.socket,cred_expire=10
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
GresTypes=gpu
SlurmdParameters=config_overrides
NodeName=host[1-2] CPUs=2 RealMemory=4000 Gres=gpu:1
PartitionName=all Nodes=ALL Default=YES State=UP
"""


@pytest.fixture(scope="module")
def slurm(tmp_path_factory):
    if not all(
        shutil.which(name, path=os.defpath + ":/usr/sbin")
        for name in ("slurmctld", "slurmd", "munged")
    ):
        pytest.skip("needs Slurm and MUNGE")
    folder = tmp_path_factory.mktemp("slurm")
    (folder / "slurm.conf").write_text(CONFIGURATION.format(folder=folder))
    (folder / "gres.conf").write_text("Name=gpu File=/dev/zero\n")  # a pretend GPU
    (folder / "munge.key").write_bytes(os.urandom(64))
    (folder / "munge.key").chmod(0o600)
    with network(folder, 3) as hosts:
        for host in hosts:
            host.environment |= {"SLURM_CONF": str(folder / "slurm.conf"), "HOME": str(folder)}
        login, *nodes = hosts
        files = {"key-file": "key", "socket": "socket", "pid-file": "pid", "seed-file": "seed"}
        options = [f"--{option}={folder}/munge.{suffix}" for option, suffix in files.items()]
        login.start("munged", "--foreground", "--force", *options, log=folder / "munge.log")
        wait_for((folder / "munge.socket").exists)
        login.start("slurmctld", "-D", log=folder / "controller.log")
        for node in nodes:
            node.start("slurmd", "-D", log=folder / f"{node.name}.log")
        wait_for(lambda: login.run("sinfo", "-h", "-o", "%D %t", check=False).strip() == "2 idle")
        yield login, nodes


@pytest.mark.parametrize("count", [1, 2])
def test_a_job_keeps_to_its_allocation_and_resumes_after_a_requeue(slurm, count, tmp_path, request):
    login, nodes = slurm
    allocation = f"--nodes={count}", "--cpus-per-task=1", "--mem=2G"
    options = "--method", spy("First", seconds=2), "--sizes", 100, "--repeats", 6 * count
    job = login.run("sbatch", "--parsable", *allocation, SBATCH, *options, folder=tmp_path).strip()
    request.addfinalizer(lambda: shutil.rmtree(f"/tmp/pb-{job}", ignore_errors=True))
    folder, output = tmp_path / "runs" / f"slurm-{job}", tmp_path / f"slurm-{job}.out"

    def state():
        return login.run("squeue", "-h", "--states=all", "-j", job, "-o", "%T").strip()

    wait_for(lambda: list(folder.glob("trials/*.json")) or state() == "FAILED", 180)
    login.run("scancel", "--batch", "--signal=USR1", job)  # as two minutes before its time limit
    wait_for(lambda: state() == "PENDING", 120)
    kept = len(load_results(folder))
    assert not any(node.run("pgrep", "raylet|gcs_server", check=False) for node in nodes)
    wait_for(lambda: state() in ("COMPLETED", "FAILED"), 400)
    assert state() == "COMPLETED", output.read_text()
    assert f"{6 * count - kept} to run, {kept} already stored" in output.read_text()
    table = load_results(folder)
    assert (set(table["status"]), set(table["threads"])) == ({"ok"}, {1})
    assert (
        table[table["run_id"] == table.sort_values("finished")["run_id"].iloc[-1]]["node"].nunique()
        == count
    )
