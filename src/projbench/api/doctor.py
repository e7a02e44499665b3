"""``projbench doctor``: what can run here, found by loading each method in its own process."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from projbench.data.catalogue import load_dataset
from projbench.data.split import Split
from projbench.execution.hardware import local_node, usable_cores
from projbench.execution.supervisor import Child, TrialError
from projbench.methods.base import Context
from projbench.methods.registry import METHOD_NAMES
from projbench.methods.variant import Variant

_ROWS = 2500


class Diagnosis(NamedTuple):
    method: str
    devices: tuple[str, ...]  # those it loaded on
    detail: str  # its libraries' versions, or what is wrong and the remedy


def diagnose(names: tuple[str, ...] = METHOD_NAMES) -> list[Diagnosis]:
    with ThreadPoolExecutor(min(4, local_node().cpus)) as pool:
        return list(pool.map(_try_loading, names))


def _try_loading(name: str) -> Diagnosis:
    variant = Variant.of(name)
    if reason := variant.method.unavailable():
        return Diagnosis(name, (), reason)
    devices = [device for device in variant.devices if device == "cpu" or local_node().gpus]
    if not devices:
        return Diagnosis(name, (), "it needs an NVIDIA GPU and a CUDA build of torch")
    child = Child(1, os.environ.get("CUDA_VISIBLE_DEVICES", "0"), usable_cores())
    working: list[str] = []
    try:
        for device in devices:
            context = Context(rows=_ROWS, features=50, device=device)
            versions = child.call("begin", variant, context, doing=f"loading on {device}")[
                "versions"
            ]
            if device == "cuda":  # a kernel that cannot be compiled or run shows only on launch
                child.load(Split(0, 0).rows(load_dataset("blobs", "blobs"), _ROWS))
                child.call("warm_up", context, variant.mode == "trained", doing="running on cuda")
            working.append(device)
        own = [library for library in variant.method.libraries if library in versions][:1]
        detail = "".join(f"{library} {versions[library]}" for library in own)
    except TrialError as error:
        remedy = variant.method.remedy
        detail = str(error) if remedy in str(error) else f"{error}: {remedy}"
    finally:
        child.close()
    return Diagnosis(name, tuple(working), detail)
