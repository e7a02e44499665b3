"""The order of a run's chains of trials: rule 12."""

from collections.abc import Iterable

from projbench.runner.chain import ChainTask

_LONG_SECONDS = 10  # by the estimate


def interleaved(tasks: Iterable[ChainTask], parallel: bool) -> list[ChainTask]:
    """In rounds of one data set and repeat, with the variants as A B, then B A, and so on.

    With several workers the long chains go first, so that none is left running alone at the end.
    """
    rounds: dict[tuple[int, str], list[ChainTask]] = {}
    for task in sorted(tasks, key=_seconds, reverse=True):
        rounds.setdefault((task.chain.repeat, task.chain.dataset), []).append(task)
    order = [
        task
        for (repeat, _), members in sorted(rounds.items(), key=lambda each: each[0][0])
        for task in members[:: -1 if repeat % 2 else 1]
    ]
    return sorted(order, key=lambda task: _seconds(task) <= _LONG_SECONDS) if parallel else order


def versions_of_one(task: ChainTask) -> object:
    """Equal for the chains of one round whose variants differ only in what they require."""
    chain, variant = task.chain, task.chain.variant
    params = {k: v for k, v in variant.requested.items() if k not in ("name", "requires")}
    return variant.target, repr(params), chain.dataset, chain.split, chain.train_size, chain.workers


def _seconds(task: ChainTask) -> float:
    chain = task.chain
    work = chain.variant.method.seconds_per_row * sum(task.sizes) + 1e-3 * (chain.train_size or 0)
    return work * (chain.features / 784) ** 0.25
