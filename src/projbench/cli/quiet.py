"""Keeps a method that runs in this process from writing to the terminal."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def libraries_silenced() -> Iterator[Callable[[str], None]]:
    """Gives a function that still reaches standard error. Native code's output is caught too."""
    silenced = () if os.environ.get("PROJBENCH_TRACEBACK") else (1, 2)
    originals = {number: os.dup(number) for number in silenced}
    with os.fdopen(os.dup(2), "w") as errors, Path(os.devnull).open("w") as nowhere:
        try:
            for number in silenced:
                os.dup2(nowhere.fileno(), number)
            yield lambda text: print(text, file=errors, flush=True)
        finally:
            sys.stdout.flush()
            for number, original in originals.items():
                os.dup2(original, number)
                os.close(original)
