"""Score stored layouts. Those of the same rows are scored together, and share the work."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from projbench.data.dataset import Dataset, fingerprint
from projbench.data.limits import free_memory
from projbench.execution.slots import Slot
from projbench.execution.staleness import last_change
from projbench.execution.supervisor import TrialError
from projbench.methods.base import hash_sources
from projbench.methods.user_code import survey
from projbench.metrics.catalogue import METRICS
from projbench.plugins import provider, registered
from projbench.results.record import ScoreRecord
from projbench.suite.schema import Suite
from projbench.suite.trials import ScoredRows

_HELD_SHARE = 0.6  # of free memory; more rows than that are made again for each pass
_SCORING_TIMEOUT = 24 * 3600  # the suite's timeout is for methods; this only catches a hang


class Scored(NamedTuple):
    records: dict[str, ScoreRecord]  # by trial key


@dataclass(frozen=True)
class Group:
    """Layouts of the same rows, by trial key."""

    rows: ScoredRows
    layouts: dict[str, np.ndarray]
    labels: np.ndarray | None


def scoring_options(suite: Suite) -> dict[str, Any]:
    return {"k": suite.k, "metrics": suite.metrics, "queries": suite.queries}


def scoring_id(suite: Suite) -> str:
    """Changes when stored scores must be redone."""
    others = [
        (provider("metrics", name), source, *map(last_change, libraries))
        for name in suite.metrics
        if name not in METRICS
        for source, libraries, _ in [survey(f"import {registered('metrics')[name].module}")]
    ]
    code = hash_sources("metrics", "kernels", "execution/score_batch.py")
    return fingerprint(scoring_options(suite), suite.rank_among, code, *others)[:8]


def score_groups(
    groups: list[Group], data: Dataset, options: dict[str, Any], code: str, device: str, slot: Slot
) -> Iterator[Scored]:
    """``code`` is the ``scoring_id``; a process that served another may hold an older metric."""
    # The rows as they are stored, and the seed that ``score`` has by default, so that both agree.
    common = options | {"distance": "cosine" if data.cosine else "euclidean", "seed": 0}
    data = data.as_stored()
    for group in groups:
        _, split, ranked, scored = group.rows
        chosen = common | {"first": scored, "device": "auto" if device == "cuda" else "cpu"}
        try:
            child = slot.child("scoring", code)
            if ranked * data.features * data.dtype.itemsize < _HELD_SHARE * free_memory():
                child.load(split.rows(data, ranked))
            else:
                child.call("stream", data, split, ranked, group.labels)
            found = child.call(
                "score", group.layouts, chosen, doing="scoring", timeout=_SCORING_TIMEOUT
            )
            child.call("clear")
            records = {
                key: ScoreRecord(
                    scores=_named(found[key], options["k"][0]), n_scored=scored, n_ranked=ranked
                )
                for key in found
            }
        except TrialError as error:
            record = ScoreRecord(message=f"not scored: {error}", failed=error.status != "skipped")
            records = dict.fromkeys(group.layouts, record)
        yield Scored(records)


def _named(scores: dict[str, Any], first_k: int) -> dict[str, Any]:
    """The suite's first k gives a metric its plain name."""
    return {name.removesuffix(f"@{first_k}"): estimate for name, estimate in scores.items()}
