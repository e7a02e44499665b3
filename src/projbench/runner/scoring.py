"""Score stored layouts. Those of the same rows are scored together, and share the work."""

import gc
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from projbench.cgroups import free_memory
from projbench.data.dataset import Dataset
from projbench.data.split import Rows, Split
from projbench.errors import InputError
from projbench.results.record import ScoreRecord
from projbench.runner.monitor import monitored
from projbench.runner.protocol import Load, Phase
from projbench.runner.resources import Grant

_HELD_SHARE = 0.6  # of free memory; more rows than that are made again for each pass
_SCORING_TIMEOUT = 24 * 3600  # the suite's timeout is for methods; this only catches a hang


class Group(NamedTuple):
    """Layouts of the same rows, by trial key."""

    layouts: dict[str, np.ndarray]
    labels: np.ndarray | None
    split: Split
    ranked: int
    scored: int


class _ScoringJob(NamedTuple):
    group: Group
    options: dict[str, Any]
    streamed: Dataset | None  # if the rows are too many to hold


def score_groups(
    groups: list[Group], data: Dataset, options: dict[str, Any], code: str, grant: Grant
) -> Iterator[dict[str, ScoreRecord]]:
    """``code`` names the idle process that may be reused."""
    # The rows as they are stored, and the seed that ``score`` has by default, so that both agree.
    options = options | {"distance": "cosine" if data.cosine else "euclidean", "seed": 0}
    options["device"], data = "cuda" if grant.gpus else "cpu", data.as_stored()
    room = _HELD_SHARE * free_memory() / (data.features * data.dtype.itemsize)
    jobs = [_ScoringJob(group, options, data if group.ranked > room else None) for group in groups]

    def rows(load: Load) -> Rows:
        return groups[done].split.rows(data, load.stop)

    done = 0
    for event in monitored(_score_all, jobs, grant, rows, code=code):
        if isinstance(event, dict):
            done += 1
            yield event


def _score_all(jobs: list[_ScoringJob], notify: Callable[[Any], Any]) -> None:
    gc.disable()  # a sixth of a large import's time goes to collections that find nothing
    from projbench.kernels.device import resolve_device
    from projbench.metrics.scorer import Scorer

    gc.freeze()
    gc.enable()
    resolve_device(jobs[0].options["device"])  # a GPU that does not work is a failure
    for (layouts, labels, split, ranked, scored), options, streamed in jobs:
        rows = split.streamed(streamed, ranked) if streamed else notify(Load(0, ranked))[0]
        notify(Phase("scoring", _SCORING_TIMEOUT))
        try:
            found = Scorer(rows, layouts, labels, first=scored, **options).estimates()
        except InputError as error:  # too few rows, for instance
            notify(dict.fromkeys(layouts, ScoreRecord(message=f"not scored: {error}")))
            continue
        finally:
            del rows
        first_k = f"@{options['k'][0]}"  # it gives a metric its plain name
        named = [{n.removesuffix(first_k): e.to_json() for n, e in each.items()} for each in found]
        records = (ScoreRecord(scores=s, n_scored=scored, n_ranked=ranked) for s in named)
        notify(dict(zip(layouts, records, strict=True)))
