"""A suite expanded into chains of trials."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

from projbench.data.dataset import Dataset, fingerprint
from projbench.data.split import Split
from projbench.errors import InputError
from projbench.methods.base import Context
from projbench.methods.variant import Variant
from projbench.suite.probes import Case
from projbench.suite.schema import Suite

MAX_TRIALS = 100_000
_SHARD_VALUES = 2**26
_LADDER = (1_000, 10_000, 100_000, 1_000_000)


class ScoredRows(NamedTuple):
    """A split's first ``scored`` rows are scored, by ranks among its first ``ranked``."""

    dataset: str
    split: Split
    ranked: int
    scored: int


@dataclass(frozen=True)
class Chain:
    """One method's trials on one data set and repeat. They share a setup, and sizes ascend."""

    dataset: str
    data_fingerprint: str
    features: int
    classes: int | None
    variant: Variant
    split: Split
    repeat: int
    train_size: int | None  # None for a direct method
    device: str
    threads: int
    sizes: tuple[int, ...]
    code: tuple[str, dict[str, str]]  # the method's source hash and its libraries' versions
    workers: int | None = None  # how many project its shards at once; None if it is not sharded
    probe: str = ""
    real_rows: int | None = None  # in the data set; None if there is no end to them
    partly_labelled: bool = False
    rank_among: str = "all"
    nodes_asked: str = ""  # the accelerator and custom resources, if any

    def context(self, size: int) -> Context:
        job = self.train_size or size, self.features, self.split.seed, self.threads, self.device
        return Context(*job, self.classes, self.partly_labelled)

    def scored_rows(self, size: int) -> ScoredRows:
        """Rule 7. Training rows come last in a trial's order, or first if they are to be scored."""
        ranked = scored = min(size, self.real_rows or size)
        if self.split.score_training:
            scored = min(ranked, self.train_size or ranked)
        elif self.real_rows and self.rank_among == "unseen":
            ranked = scored = min(ranked, self.real_rows - self.split.pool)
        elif self.real_rows:
            scored = min(ranked, self.real_rows - (self.train_size or 0))
        return ScoredRows(self.dataset, self.split, ranked, scored)

    def params(self, size: int) -> dict[str, Any]:
        return self.variant.method.settings(self.context(size))

    def key(self, size: int) -> str:
        """Of all that could change the result, what is known before the trial runs."""
        variant = self.variant
        return fingerprint(
            self.dataset,
            self.data_fingerprint,
            self.split,
            variant.label,
            variant.mode,
            variant.supervised,
            json.dumps(self.params(size), sort_keys=True),
            self.train_size,
            size,
            self.repeat,
            self.device,
            self.threads,
            self.code,
            *filter(None, [self.workers, variant.hidden_class, self.nodes_asked]),
        )

    @cached_property
    def shared_key(self) -> str | None:
        """Equal for chains whose teacher's layout or clustering is the same."""
        shared = self.variant.method.shared_settings(self.context(self.sizes[0]))
        if shared is None:
            return None
        job = (self.data_fingerprint, self.split.seed, self.train_size, self.device, self.threads)
        pins = self.variant.environment and self.variant.environment.pins
        return fingerprint(*job, pins, json.dumps(shared, sort_keys=True))

    @property
    def shard_rows(self) -> int:
        return max(2, _SHARD_VALUES // self.features)

    def bytes_needed(self, size: int, itemsize: int = 4) -> int:
        """By one worker."""
        held = min(-(-size // self.workers), self.shard_rows) if self.workers else size
        rows = max(held, self.train_size or 0) * self.features * itemsize
        return rows + self.variant.method.working_bytes(self.context(size))


def expand(
    suite: Suite, variants: list[Variant], datasets: list[Dataset], threads: int, gpus: bool
) -> list[Chain]:
    grids = [(data, sizes_for(suite, data), train_sizes_for(suite, data)) for data in datasets]
    worker_counts: list[int | None] = [*suite.workers] or [None]
    _check_count(
        suite.repeats
        * len(suite.score_on)
        * sum(
            len(sizes) * (len(training) * len(worker_counts) if variant.mode == "trained" else 1)
            for (_, sizes, training), variant in product(grids, variants)
        )
    )

    def chains(variant: Variant) -> Iterator[Chain]:
        new = _chain_maker(suite, variant, threads, gpus)
        sides, trained = dict.fromkeys(suite.score_on), variant.mode == "trained"
        for (data, sizes, training), side, repeat in product(grids, sides, range(suite.repeats)):
            for train_size, workers in (
                product(training, worker_counts) if trained else [(None, None)]
            ):
                pool = train_size if train_size and side == "training" else training[-1]
                split = Split(suite.seed + repeat, pool, side == "training")
                yield new(data, split, repeat, train_size, sizes, workers=workers)

    return [chain for variant in variants for chain in chains(variant)]


def expand_probes(
    suite: Suite, variants: list[Variant], cases: list[Case], threads: int, gpus: bool
) -> list[Chain]:
    """A trained method learns from the very rows that it then lays out."""
    chains = []
    _check_count(suite.repeats * len(cases) * len(variants))
    for base in variants:
        new = _chain_maker(suite, base, threads, gpus)
        for case, repeat in product(cases, range(suite.repeats)):
            if variant := case.variant(base):
                size = case.data.size or 0
                split = Split(suite.seed + repeat + case.seed_offset, size, score_training=True)
                training = size if variant.mode == "trained" else None
                chain = new(case.data, split, repeat, training, (size,), probe=case.probe)
                chains.append(replace(chain, variant=variant))
    return chains


def _check_count(count: int) -> None:
    if count > MAX_TRIALS:
        raise InputError(f"This suite has {count:,} trials, and the limit is {MAX_TRIALS:,}.")


def _chain_maker(suite: Suite, variant: Variant, threads: int, gpus: bool) -> Callable[..., Chain]:
    pins = f"+{fingerprint(variant.environment.pins)[:8]}" if variant.environment else ""
    code = (variant.method.source_hash() + pins, variant.method.versions())
    device = variant.device_under(suite.device, gpus)
    accelerator = suite.accelerator if device == "cuda" else None
    asked = (
        repr((accelerator, sorted(suite.resources.items())))
        if accelerator or suite.resources
        else ""
    )

    def new(
        data: Dataset,
        split: Split,
        repeat: int,
        train_size: int | None,
        sizes: tuple[int, ...],
        **extra: Any,
    ) -> Chain:
        about_data = data.name, data.fingerprint, data.features, data.classes
        extra |= {"real_rows": data.size, "partly_labelled": data.partly_labelled}
        extra |= {"rank_among": suite.rank_among, "nodes_asked": asked}
        return Chain(
            *about_data, variant, split, repeat, train_size, device, threads, sizes, code, **extra
        )

    return new


def sizes_for(suite: Suite, data: Dataset) -> tuple[int, ...]:
    """Unless the suite says, powers of ten up to the real rows: nothing grows unasked."""
    if suite.sizes:
        return tuple(suite.sizes)
    largest = data.size or _LADDER[2]
    return (*(size for size in _LADDER if size < largest), largest)


def train_sizes_for(suite: Suite, data: Dataset) -> list[int]:
    if data.size is None:
        return suite.train_size
    most = max(2, int(data.size * suite.max_train_share))
    return sorted({min(size, most) for size in suite.train_size})
