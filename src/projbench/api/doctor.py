"""``projbench doctor``: what can run here, found by loading each method in its own process."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from projbench.data.catalogue import load_dataset
from projbench.data.split import Rows, Split
from projbench.methods.base import Context
from projbench.methods.registry import METHOD_NAMES
from projbench.methods.variant import Variant
from projbench.runner.monitor import monitored
from projbench.runner.protocol import Job, Load, Ready, TrialError
from projbench.runner.resources import Grant, local_node, usable_cores
from projbench.runner.trial import run_trials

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
    grant = Grant(1, usable_cores(), os.environ.get("CUDA_VISIBLE_DEVICES", "0"))
    working: list[str] = []
    try:
        for device in devices:
            job = Job(variant, Context(_ROWS, 50, device=device), ((Load(0, _ROWS),),), timed=False)
            for event in monitored(run_trials, job, grant, _blobs):
                if isinstance(event, Ready):
                    versions = event.versions
                    if device == "cpu":  # on a GPU, a kernel's faults show only when it is launched
                        break
            working.append(device)
        own = [library for library in variant.method.libraries if library in versions][:1]
        detail = "".join(f"{library} {versions[library]}" for library in own)
    except TrialError as error:
        remedy = variant.method.remedy
        detail = error.message if remedy in error.message else f"{error.message}: {remedy}"
    return Diagnosis(name, tuple(working), detail)


def _blobs(load: Load) -> Rows:
    return Split(0, 0).rows(load_dataset("blobs", "blobs"), load.stop)
