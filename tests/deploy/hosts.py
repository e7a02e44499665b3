"""Several hosts on one machine: namespaces joined by a bridge, with no route to anything else."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
import pytest

from tests.helpers import wait_for

_APART = ["--net", "--mount", "--uts", "--ipc", "--pid", "--fork", "--mount-proc", "--kill-child"]


class Host:
    """Ending it ends every process on it."""

    def __init__(self, name, address, stack):
        self.name, self.address, self._stack = name, address, stack
        # Its first process reaps the orphans.
        holder = stack.enter_context(
            psutil.Popen(["unshare", *_APART, "bash", "-c", "sleep inf & wait"])
        )
        stack.callback(holder.kill)
        self.pid = wait_for(lambda: [c.pid for c in holder.children() if c.children()])[0]
        path = f"{Path(sys.executable).parent}:/usr/sbin:{os.environ['PATH']}"
        self.environment = os.environ | {"PATH": path}

    def command(self, *arguments, folder="/"):
        enter = ["nsenter", f"--target={self.pid}", "--net", "--mount", "--uts", "--ipc", "--pid"]
        return [*enter, "env", f"--chdir={folder}", *map(str, arguments)]

    def run(self, *arguments, folder="/", check=True):
        done = subprocess.run(
            self.command(*arguments, folder=folder),
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=400,
        )
        assert not (check and done.returncode), done.stdout + done.stderr
        return done.stdout

    def start(self, *arguments, log, folder="/"):
        with Path(log).open("a") as file:
            command = self.command(*arguments, folder=folder)
            process = psutil.Popen(command, env=self.environment, stdout=file, stderr=file)
        self._stack.callback(lambda: process.poll() is None and (process.kill(), process.wait()))
        return process

    def keep_private(self, folder):
        """From now on it sees an empty folder of its own there."""
        self.run("mount", "-t", "tmpfs", "tmpfs", folder)


@contextmanager
def network(folder, count):
    if (
        not shutil.which("ip")
        or subprocess.run(["unshare", *_APART, "true"], capture_output=True).returncode
    ):
        pytest.skip("needs iproute2, and the right to make namespaces")
    with ExitStack() as stack:
        switch = Host("switch", None, stack)
        hosts = [Host(f"host{n}", f"10.77.0.{n + 1}", stack) for n in range(count)]
        lines = ["127.0.0.1 localhost", *(f"{host.address} {host.name}" for host in hosts)]
        (folder / "hosts").write_text("\n".join(lines) + "\n")
        switch.run("sh", "-c", "ip link add name hub type bridge && ip link set dev hub up")
        for host in hosts:
            ends = [
                host.name,
                "netns",
                switch.pid,
                "type",
                "veth",
                "peer",
                "eth0",
                "netns",
                host.pid,
            ]
            subprocess.run(["ip", "link", "add", *map(str, ends)], check=True)
            switch.run("ip", "link", "set", "dev", host.name, "master", "hub", "up")
            host.run(
                "sh",
                "-ec",
                f"hostname {host.name}; mount --bind {folder}/hosts /etc/hosts; ip link set lo up;"
                f"ip address add {host.address}/24 dev eth0; ip link set eth0 up",
            )
            assert "default" not in host.run("ip", "route")
        yield hosts
