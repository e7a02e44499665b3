"""The measuring process: it runs what its monitor sends until the line closes."""

import faulthandler
import gc
import os
import signal
import subprocess
import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from projbench.runner.imports import ImportLog
from projbench.runner.protocol import (
    Assessed,
    Ended,
    Event,
    Imported,
    Load,
    Projected,
    describe_error,
)


def serve(line: Connection) -> None:
    imports = ImportLog()

    def ask(event: Any) -> Any:
        line.send(event)
        return line.recv()

    def notify(event: Event) -> Any:
        if isinstance(event, Projected) or (isinstance(event, Assessed) and event.totals):
            hashes = imports.hashes(job.variant.method.import_folder())
            if hashes != reported:
                reported.update(hashes)
                ask(Imported(hashes))
        answer = ask(event)
        return (_read_rows(line, *answer), line.recv()) if isinstance(event, Load) else answer

    while True:
        reported: dict[str, str] = {}
        try:
            function, job = line.recv()
            line.send(Ended(function(job, notify)))
        except BaseException as error:  # a method may call exit()
            traceback.print_exc()
            line.send(describe_error(error))
            return


def _read_rows(line: Connection, shape: tuple[int, int], dtype: np.dtype) -> np.ndarray:
    """Straight into their array, so that there is only ever one copy."""
    rows = np.empty(shape, dtype)
    missing = rows.data.cast("B")
    while len(missing):
        missing = missing[os.readv(line.fileno(), [missing[: 2**30]]) or os._exit(1) :]
    return rows


def _tie_to_monitor() -> None:
    """End with it, and take whatever the method started along, even if stuck in native code."""
    script = f'read _; kill -s KILL -- -{os.getpid()}; rm -rf -- "$PROJBENCH_SCRATCH"'
    subprocess.Popen(["/bin/sh", "-c", script], process_group=0)  # so it is never paused with us
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    with suppress(OSError):  # be the first that the system kills for memory
        Path("/proc/self/oom_score_adj").write_text("1000")


if __name__ == "__main__":
    _tie_to_monitor()
    faulthandler.enable()
    faulthandler.register(signal.SIGUSR1)  # the monitor asks where a trial is stuck
    os.set_inheritable(int(sys.argv[1]), False)
    gc.freeze()
    serve(Connection(int(sys.argv[1])))
