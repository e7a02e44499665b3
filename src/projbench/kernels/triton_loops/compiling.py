"""How the CUDA loops are compiled."""

import inspect
from collections.abc import Callable
from typing import Any

import triton


def kernel(function: Callable[..., None]) -> Any:
    """Compile once for all sizes: Triton would otherwise compile again for an integer that is 1
    or a multiple of 16, in the middle of someone's timing."""
    parameters = inspect.signature(function).parameters.values()
    return triton.jit(do_not_specialize=[p.name for p in parameters if p.annotation is int])(
        function
    )
