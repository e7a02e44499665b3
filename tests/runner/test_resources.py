"""Rule 5: a trial's cores and memory."""

import os
import subprocess
import sys

import psutil
import pytest

from projbench import cgroups
from projbench.runner.resources import granted, usable_cores

HOLD = (
    "import sys; from projbench.runner.resources import granted\n"
    "with granted(1, False) as grant: print(*grant.cores, flush=True); sys.stdin.read()"
)
FILES = {
    "version 2": {
        "cgroup": "0::/pod/app",
        "pod/cpu.max": "200000 100000",
        "pod/memory.max": "400000000",
        "pod/memory.current": "300000000",
        "pod/memory.stat": "anon 1\nactive_file 20000000\ninactive_file 30000000",
        "pod/app/cpu.max": "max 100000",
        "pod/app/memory.max": "max",
    },
    "version 1, whose path is the host's": {
        "cgroup": "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/",
        "cpu,cpuacct/cpu.cfs_quota_us": "100000",
        "cpu,cpuacct/cpu.cfs_period_us": "50000",
        "memory/memory.limit_in_bytes": "400000000",
        "memory/memory.usage_in_bytes": "300000000",
        "memory/memory.stat": "inactive_file 7\ntotal_inactive_file 50000000",
    },
}


@pytest.mark.parametrize("kind", FILES)
def test_limits_are_read_from_this_cgroup_and_those_above(kind, tmp_path, monkeypatch, request):
    for name, text in FILES[kind].items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cgroups, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(cgroups, "_ROOT", tmp_path)
    cgroups._memory_limits.cache_clear()
    request.addfinalizer(cgroups._memory_limits.cache_clear)
    assert (cgroups.cpu_quota(), cgroups.total_memory(), cgroups.free_memory()) == (2, 4e8, 1.5e8)


def test_a_real_cgroup_sets_the_threads_and_the_memory_check(tmp_path, request):
    limits = {"cpu": ("cpu.cfs_quota_us", 100_000), "memory": ("memory.limit_in_bytes", 2**31)}
    groups = []
    try:
        for controller, (name, limit) in limits.items():
            groups.append(group := cgroups._groups(controller)[0] / f"projbench-{os.getpid()}")
            group.mkdir()
            request.addfinalizer(group.rmdir)
            with (group / name).open("r+") as file:
                file.write(str(limit))
    except (OSError, IndexError):
        pytest.skip("needs cgroups of version 1 that it may write to")
    enter = "".join(f"echo $$ > {group}/cgroup.procs; " for group in groups)
    options = "run --dataset blobs[features=1000] --method pca --sizes 1M --dry-run"
    command = ["sh", "-fc", f"{enter} exec {sys.executable} -m projbench {options}"]
    printed = subprocess.check_output(command, text=True, cwd=tmp_path)
    assert printed.splitlines()[2].split()[4:6] == ["skip", "1"]
    assert "needs about 4.0 GB of memory and can have 2.1 GB" in printed


@pytest.mark.skipif(len(usable_cores()) < 2, reason="needs two cores")
@pytest.mark.parametrize("container", [False, True])
def test_two_runs_on_a_host_never_pin_the_same_core(container, tmp_path):
    apart = ["unshare", "--mount", "--pid", "--net", "--ipc", "--uts", "--fork", "--mount-proc"]
    if container and subprocess.run([*apart, "true"], capture_output=True).returncode:
        pytest.skip("needs the right to make namespaces")
    command = [*apart * container, sys.executable, "-c", HOLD]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}, **pipes) as other:
        taken = set(map(int, other.stdout.readline().split()))
        with granted(1, False) as grant:
            assert not grant.pinned or len(taken) > 1 or not taken & set(grant.cores)
            assert grant.pinned or _others_are_running()
        with granted(len(usable_cores()), False) as grant:
            assert (grant.pinned, grant.cores) == (False, usable_cores())
    assert os.sched_getaffinity(0) == set(usable_cores())


def _others_are_running():
    """Such as another copy of these tests."""
    lines = ("".join(each.info["cmdline"] or []) for each in psutil.process_iter(["cmdline"]))
    return any("projbench.runner.child" in line for line in lines)
