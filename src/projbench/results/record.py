"""What is stored about a trial."""

from dataclasses import dataclass, field
from typing import Any, Literal

FORMAT = 4  # earlier ones lack the fields that have come since, whose defaults are right for them
Status = Literal["ok", "skipped", "timeout", "out_of_memory", "failed"]


@dataclass(kw_only=True)
class TrialRecord:
    """Its fields are the table's columns, in order. Times are seconds; a megabyte is 10^6 bytes."""

    dataset: str
    method: str
    variant: str  # the method with the parameters that were asked for; a curve's name
    params: dict[str, Any]  # as passed to the estimator
    mode: str
    n_samples: int
    n_scored: int
    n_ranked: int | None = None  # the rows that they are ranked among; n_scored before format 4
    n_features: int
    train_size: int | None
    repeat: int
    device: str
    hardware: str = ""
    threads: int
    status: Status = "ok"
    message: str = ""
    warmup_s: float | None = None
    setup_s: float | None = None
    project_s: float | None = None
    total_s: float | None = None
    peak_memory_mb: float | None = None
    peak_gpu_memory_mb: float | None = None

    teacher_s: float | None = None
    clustering_s: float | None = None
    training_s: float | None = None
    cpu_s: float | None = None
    effective_threads: float | None = None  # CPU time over wall time
    concurrent_trials: int | None = None  # the most others of its run on its node meanwhile
    cores: str = ""  # those that it had to itself; empty if too few were free
    timed_calls: int | None = None
    workers: int | None = None  # None unless it was projected in shards
    streamed_s: float | None = None  # projecting the shards, with their loading
    probe: str = ""
    epochs: int | None = None
    schedule: str = ""  # a t-SNE's rates and momenta, early and late
    kl_divergence: float | None = None  # as the method itself reports it
    recipe: str | None = None
    supervised: bool = False
    n_real: int  # the rest were grown
    scored_on: str
    distance: str
    seed: int
    key: str
    implementation: str
    spec: str  # what to pass to --method to run it again, less any name
    source_hash: str
    data_fingerprint: str
    versions: dict[str, str] = field(default_factory=dict)
    requires: str = ""  # the pins of its own environment, a line each
    cpu: str = ""
    gpu: str = ""
    node: str = ""  # Ray's ID for it
    commit: str = ""
    run_id: str = ""  # the same for the trials that one command measured
    finished: str = ""
    timeout: float
    memory_limit_mb: float  # the most that the run could offer a trial
    # Scores that need the trained model, and so are taken where it lives; None if unasked.
    model_scores: dict[str, float] | None = None
    imports: str = ""  # names the store's list of the code that it loaded
    given_files: dict[str, str] | None = None  # a hash for each path that a parameter names
    retired: dict[str, Any] = field(default_factory=dict)  # what only earlier formats recorded


@dataclass(kw_only=True)
class ScoreRecord:
    scores: dict[str, dict[str, Any]] = field(default_factory=dict)  # Estimate.to_json by metric
    message: str = ""
    failed: bool = False  # scoring broke, as opposed to being impossible for so few rows
    # If given, these replace the trial's own, since a stored layout can be scored again.
    n_scored: int | None = None
    n_ranked: int | None = None
