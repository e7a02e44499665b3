"""What passes between a trial and its monitor: one job in, and a few events out."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from projbench.errors import InputError
from projbench.methods.base import Context
from projbench.methods.variant import Variant
from projbench.results.record import Status

OUT_OF_MEMORY = re.compile(
    "out of memory|can't allocate memory|bad_alloc|alloc_failed|memoryallocation", re.I
)

type Hashes = dict[str, str]  # by file name


class Cost(NamedTuple):
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    host_bytes: int = 0  # the input, plus growth
    gpu_bytes: int = 0
    host_kept: int = 0  # still held afterwards, by a model for instance
    gpu_kept: int = 0
    calls: int = 0

    def then(self, other: "Cost") -> "Cost":
        """The cost of this work followed by the other."""
        return Cost(
            self.seconds + other.seconds,
            self.cpu_seconds + other.cpu_seconds,
            max(self.host_bytes, self.host_kept + other.host_bytes),
            max(self.gpu_bytes, self.gpu_kept + other.gpu_bytes),
            self.host_kept + other.host_kept,
            self.gpu_kept + other.gpu_kept,
            other.calls,
        )


class Phase(NamedTuple):
    """What the trial does next, and how long that may take."""

    doing: str
    timeout: float


class Load(NamedTuple):
    """The monitor answers with a private copy of these rows, and their labels."""

    start: int
    stop: int
    training: bool = False


class ClockStarts(NamedTuple):
    gpu: str  # the card's UUID, or empty on the CPU


class ClockStopped(NamedTuple):
    """The monitor answers with the Cost that it saw from outside."""


class Ready(NamedTuple):
    """The method's library has loaded. These are fields of the trial's record."""

    hardware: str
    cpu: str
    gpu: str
    versions: dict[str, str]
    cores: str = ""


class Prepared(NamedTuple):
    """A teacher's layout or a clustering, which other variants may share."""

    result: np.ndarray
    cost: Cost
    hardware: str


class Fitted(NamedTuple):
    preparing: Cost | None
    training: Cost
    epochs: int | None
    model: bytes | None  # if the job asks for it; it is never stored


class Projected(NamedTuple):
    cost: Cost
    layout: np.ndarray
    labels: np.ndarray | None
    facts: dict[str, Any]  # fields of the record that depend on the size
    warmup_seconds: float
    streamed_seconds: float | None = None  # of all its shards, with their loading


class Assessed(NamedTuple):
    """Ends a trial, with the scores that need the model, each summed over the rows."""

    totals: dict[str, float]
    images: np.ndarray | None = None  # a few rows, and the same mapped back from the layout
    problem: str = ""
    log: str = ""  # what the trial printed, which the monitor adds


class Imported(NamedTuple):
    """All the code that the process has loaded, whenever that has grown."""

    hashes: Hashes


class Ended(NamedTuple):
    result: Any


type Event = (
    Phase | Load | ClockStarts | ClockStopped | Ready | Prepared | Fitted | Projected | Assessed
)
type Notify = Callable[[Event], Any]  # returns once the monitor has dealt with the event


@dataclass(frozen=True)
class Job:
    variant: Variant
    context: Context  # its rows are the training rows, if the method is trained
    trials: tuple[tuple[Load, ...], ...]  # each one's rows, whole or in shards
    timeout: float = float("inf")
    timed: bool = True  # if not, each call is made once, with no warm-up
    assessed_rows: int = 0  # how many of the first rows get the scores that need the model
    keep_images: bool = False
    prepared: Prepared | None = None  # by an earlier job
    model: bytes | None = None  # by an earlier job, in place of setup
    export_model: bool = False


class TrialError(Exception):
    def __init__(self, status: Status, message: str, log: str = "") -> None:
        super().__init__(status, message, log)
        self.status: Status = status
        self.message, self.log = message, log


def describe_error(error: BaseException) -> TrialError:
    if isinstance(error, TrialError):
        return error
    text = " ".join(str(error).split())[:500].encode(errors="backslashreplace").decode()
    if isinstance(error, SystemExit):
        return TrialError("failed", f"the method called exit({text})")
    message = text if isinstance(error, InputError) else f"{type(error).__name__}: {text}"
    lacks_memory = isinstance(error, MemoryError) or OUT_OF_MEMORY.search(text)
    return TrialError("out_of_memory" if lacks_memory else "failed", message)
