"""Choose a device, and the body of the hot loops that runs on it."""

from importlib import import_module
from types import ModuleType

import torch

from projbench.errors import InputError, unknown_name


def resolve_device(name: str) -> torch.device:
    """Turn ``auto``, ``cpu``, ``cuda`` or ``cuda:N`` into a device, never standing one in."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cpu":
        return torch.device("cpu")
    kind, _, index = str(name).partition(":")
    if kind != "cuda" or not (index == "" or index.isdigit()):
        raise unknown_name("device", name, ["auto", "cpu", "cuda"])
    if int(index or 0) >= torch.cuda.device_count():
        raise InputError(f"Device {name!r} was asked for, but torch finds no such GPU. Use 'cpu'.")
    return torch.device("cuda", int(index) if index else torch.cuda.current_device())


def hot_loops(device: torch.device) -> ModuleType:
    """The Numba loops for the CPU or the Triton loops for CUDA; both have the same functions."""
    if device.type == "cuda":
        return import_module("projbench.kernels.triton_loops")
    loops = import_module("projbench.kernels.numba_loops")
    loops.follow_torch_threads()
    return loops


def on_device(device: torch.device) -> torch.cuda.device:
    """A context in which Triton launches on this card; it does nothing for the CPU."""
    return torch.cuda.device(device if device.type == "cuda" else -1)
