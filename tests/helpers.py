import json
import subprocess
import sys
import time
from pathlib import Path

import psutil

SPIES = Path(__file__).parent / "spies.py"


def spy(name, /, **params):
    """The spec of a class in spies.py."""
    items = ",".join(f"{key}={json.dumps(value, default=str)}" for key, value in params.items())
    return f"{SPIES}:{name}[{items}]"


def chains(suite, gpus=False):
    from projbench.data.catalogue import load_dataset
    from projbench.scheduling.variants import resolve
    from projbench.suite.trials import expand

    return expand(suite, [*map(resolve, suite.specs())], [load_dataset("blobs", "blobs")], 1, gpus)


def calls(log):
    return [json.loads(line) for line in log.read_text().splitlines()]


def command(*arguments):
    return [sys.executable, "-m", "projbench", *map(str, arguments)]


def projbench(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, **options)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)
    return found


def running(processes):
    def alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if alive(process)]
