"""What a process runs on."""

import ctypes
import platform
import re
from functools import cache
from pathlib import Path
from typing import Any
from uuid import UUID

from projbench.runner.protocol import TrialError


@cache
def cpu_model() -> str:
    info = Path("/proc/cpuinfo")
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", info.read_text(), re.M)) if info.exists() else {}
    name = fields.get("model name") or platform.processor() or platform.machine()
    # Virtual machines often give a whole product line one name.
    if "cpu family" in fields and not re.search(r"\d", name):
        name += f" (family {fields['cpu family']}, model {fields['model']})"
    return name


def describe(device: str) -> str:
    return f"{card().name} with {cpu_model()}" if device == "cuda" else cpu_model()


def torch_problem(torch: Any, driver: str = "this driver") -> str | None:
    """Counting cards is not enough: torch counts one whose driver is too old for it."""
    if torch.cuda.is_available():
        return None
    if not torch.version.cuda:
        return f"torch {torch.__version__} has no CUDA: install a CUDA build"
    return (
        f"torch {torch.__version__} needs CUDA {torch.version.cuda}, which {driver} does not give "
        "it: update the driver, or install torch for an older CUDA"
    )


class Card:
    """The first visible GPU, through NVIDIA's driver: a method's environment may have no torch."""

    def __init__(self) -> None:
        self._driver, self._context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
        name, uuid = ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
        self._call("cuInit", 0)
        self._call("cuDeviceGetName", name, len(name), 0)
        self._call("cuDeviceGetUuid_v2", uuid, 0)
        # The context that torch, CuPy and cuML all share.
        self._call("cuDevicePrimaryCtxRetain", ctypes.byref(self._context), 0)
        self.name, self.uuid = name.value.decode(), str(UUID(bytes=uuid.raw))

    def synchronize(self) -> None:
        self._call("cuCtxSetCurrent", self._context)
        self._call("cuCtxSynchronize")

    def _call(self, function: str, *arguments: object) -> None:
        if status := getattr(self._driver, function)(*arguments):
            raise OSError(f"{function} gave CUDA error {status}")


@cache
def card() -> Card:
    try:
        return Card()
    except OSError as error:
        reason = f"there is no usable GPU on this worker ({error}): install the NVIDIA driver"
        raise TrialError("skipped", reason) from error
