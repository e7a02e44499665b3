"""The measuring process: serves a supervisor's requests until the line closes."""

import faulthandler
import os
import subprocess
import sys
import traceback
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from projbench.errors import InputError
from projbench.execution.workbench import Unusable, Workbench

_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "bad_alloc", "memoryallocation")


def serve(line: Connection) -> None:
    bench = Workbench()
    while True:
        try:
            request, arguments = line.recv()
        except EOFError:
            return
        try:
            handle = partial(_load, line, bench) if request == "load" else getattr(bench, request)
            reply = ("ok", handle(*arguments))
        except Unusable as error:
            reply = ("skipped", str(error))
        except BaseException as error:  # a method may call exit()
            traceback.print_exc()
            reply = _describe(error)
        line.send(reply)
        del reply


def _load(line: Connection, bench: Workbench, shape: tuple[int, int], dtype: np.dtype) -> None:
    """Read rows straight into their array, so that there is only ever one copy."""
    bench.unload()
    bench.rows = np.empty(shape, dtype)
    line.send(("ok", None))
    missing = bench.rows.data.cast("B")
    while len(missing):
        count = os.readv(line.fileno(), [missing[: 2**30]])
        if not count:
            os._exit(1)
        missing = missing[count:]
    bench.labels = line.recv()


def _describe(error: BaseException) -> tuple[str, Any]:
    text = " ".join(str(error).split())[:500]
    if isinstance(error, SystemExit):
        return "failed", f"the method called exit({text})"
    message = text if isinstance(error, InputError) else f"{type(error).__name__}: {text}"
    lacks_memory = isinstance(error, MemoryError) or any(x in text.lower() for x in _OUT_OF_MEMORY)
    return "out_of_memory" if lacks_memory else "failed", message


def _tie_to_supervisor() -> None:
    """End with it, and take whatever the method started along, even if stuck in native code."""
    subprocess.Popen(["/bin/sh", "-c", "read _; kill -s KILL 0"])
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    with suppress(OSError):  # be the first that the system kills for memory
        Path("/proc/self/oom_score_adj").write_text("1000")


if __name__ == "__main__":
    _tie_to_supervisor()
    faulthandler.enable()
    os.set_inheritable(int(sys.argv[1]), False)
    serve(Connection(int(sys.argv[1])))
