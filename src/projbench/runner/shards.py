"""One trained model projecting the shards of a data set on several workers at once.

The workers move in step: all load a shard, then all project it. So they contend for the machine
as they would in use, loading stays outside the clock, and a step lasts as long as its slowest.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from projbench.runner.protocol import (
    Assessed,
    ClockStarts,
    Cost,
    Ended,
    Fitted,
    Job,
    Load,
    Projected,
    Ready,
    TrialError,
)

# Runs the first workers, each on a new job if it is given one, up to the next event of a kind.
# Returns each one's events.
type Advance = Callable[[list[Job | None], type], list[list[Any]]]


def sharded_events(job: Job, workers: int, shard_rows: int, advance: Advance) -> Iterator[Any]:
    """The events that one worker would give for this job."""
    (setup,) = advance([replace(job, trials=(), export_model=True)], Ended)
    yield from setup[:-1]
    model = next(event.model for event in setup if isinstance(event, Fitted))
    trials = [_cut(whole.stop, workers, shard_rows) for (whole,) in job.trials]
    parts = (tuple(shards[place::workers] for shards in trials) for place in range(workers))
    ready = [
        each[-1] for each in advance([replace(job, model=model, trials=p) for p in parts], Ready)
    ]
    yield ready[0]._replace(hardware=" + ".join(sorted({each.hardware for each in ready})))

    def until(kind: type) -> Any:
        events = advance([None] * workers, kind)
        yield from events[0][:-1]
        return [each[-1] for each in events]

    for shards in trials:
        total, done, start = Cost(), [], time.perf_counter()
        for _ in shards[::workers]:
            yield from until(ClockStarts)
            done += (step := (yield from until(Projected)))
            total = _followed_by(total, [shard.cost for shard in step])
            if total.seconds > job.timeout:
                raise TrialError("timeout", f"projection passed the timeout of {job.timeout:g} s")
        layout = np.concatenate([shard.layout for shard in done])
        labels = None if done[0].labels is None else np.concatenate([s.labels for s in done])
        warmup = max(shard.warmup_seconds for shard in done)
        yield Projected(total, layout, labels, done[0].facts, warmup, time.perf_counter() - start)
        assessed, totals = (yield from until(Assessed)), Counter[str]()
        for each in assessed:
            totals.update(each.totals)
        problem, log = max(a.problem for a in assessed), "".join(a.log for a in assessed)
        yield Assessed({} if problem else dict(totals), assessed[0].images, problem, log)


def _cut(size: int, workers: int, shard_rows: int) -> tuple[Load, ...]:
    steps = -(-size // (workers * shard_rows))
    edges = np.linspace(0, size, steps * workers + 1).astype(int).tolist()
    return tuple(Load(start, stop) for start, stop in pairwise(edges))


def _followed_by(total: Cost, step: list[Cost]) -> Cost:
    """Memory is that of the one worker that needed most."""
    return Cost(
        total.seconds + max(cost.seconds for cost in step),
        total.cpu_seconds + sum(cost.cpu_seconds for cost in step),
        max(cost.host_bytes for cost in (total, *step)),
        max(cost.gpu_bytes for cost in (total, *step)),
        calls=step[0].calls,
    )
