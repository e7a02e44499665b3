"""Score stored layouts. Those of the same rows are scored together, and share the work."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from projbench.data.dataset import Dataset, fingerprint
from projbench.data.limits import free_memory
from projbench.data.split import Split
from projbench.execution.slots import Slot
from projbench.execution.supervisor import TrialError
from projbench.methods.base import hash_sources
from projbench.methods.user_code import survey
from projbench.metrics.catalogue import METRICS
from projbench.plugins import provider, registered
from projbench.results.record import ScoreRecord
from projbench.suite.schema import Suite

_HELD_SHARE = 0.6  # of free memory; more rows than that are made again for each pass
_SCORING_TIMEOUT = 24 * 3600  # the suite's timeout is for methods; this only catches a hang


class Scored(NamedTuple):
    records: dict[str, ScoreRecord]  # by trial key


@dataclass(frozen=True)
class Group:
    """Layouts, by trial key, of the first ``rows`` rows of a split."""

    split: Split
    rows: int
    layouts: dict[str, np.ndarray]
    labels: np.ndarray | None


def scoring_options(suite: Suite) -> dict[str, Any]:
    return {"k": suite.k, "metrics": suite.metrics, "queries": suite.queries}


def scoring_id(suite: Suite) -> str:
    """Changes when stored scores must be redone."""
    others = [
        (provider("metrics", name), survey(f"import {registered('metrics')[name].module}")[0])
        for name in suite.metrics
        if name not in METRICS
    ]
    return fingerprint(scoring_options(suite), hash_sources("metrics", "kernels"), *others)[:8]


def score_groups(
    groups: list[Group], data: Dataset, options: dict[str, Any], code: str, device: str, slot: Slot
) -> Iterator[Scored]:
    """``code`` is the ``scoring_id``; a process that served another may hold an older metric."""
    for group in groups:
        # Under cosine distance the rows are unit vectors already, as the methods saw them.
        chosen = options | {
            "seed": group.split.seed,
            "device": "auto" if device == "cuda" else "cpu",
        }
        try:
            child = slot.child("scoring", code)
            if group.rows * data.features * data.dtype.itemsize < _HELD_SHARE * free_memory():
                child.load(group.split.rows(data, group.rows))
            else:
                child.call("stream", data, group.split, group.rows, group.labels)
            found = child.call(
                "score", group.layouts, chosen, doing="scoring", timeout=_SCORING_TIMEOUT
            )
            child.call("clear")
            records = {
                key: ScoreRecord(scores=_named(found[key], options["k"][0])) for key in found
            }
        except TrialError as error:
            record = ScoreRecord(message=f"not scored: {error}", failed=error.status != "skipped")
            records = dict.fromkeys(group.layouts, record)
        yield Scored(records)


def _named(scores: dict[str, Any], first_k: int) -> dict[str, Any]:
    """The suite's first k gives a metric its plain name."""
    return {name.removesuffix(f"@{first_k}"): estimate for name, estimate in scores.items()}
