"""The scores that need the trained model, and so are taken where it lives."""

import traceback
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from projbench.data.arrays import check_matrix
from projbench.methods.outputs import on_host
from projbench.metrics.model_outputs import inverse_mse, label_accuracy
from projbench.runner.protocol import Assessed, Job, Load, Notify, Phase, describe_error

_BLOCK_VALUES = 2**23
_SHOWN_IMAGES = 10
_DOING = "inverse or classifier"


def assess(
    job: Job, notify: Notify, model: Any, cluster_of: Any, shards: Iterable[tuple[Load, np.ndarray]]
) -> Assessed:
    """A broken inverse or classifier is noted, and leaves the timing and the layout valid."""
    inverts = hasattr(model, "inverse_transform")
    classifies = hasattr(model, "predict") and (job.variant.supervised or cluster_of)
    totals: defaultdict[str, float] = defaultdict(float)
    images, step = None, max(1, _BLOCK_VALUES // job.context.features)
    for shard, layout in shards if inverts or classifies else []:
        stop = min(shard.stop, job.assessed_rows)
        for start in range(shard.start, stop, step):
            rows, labels = notify(Load(start, min(stop, start + step)))
            notify(Phase(_DOING, job.timeout))
            try:
                if inverts:
                    points = layout[start - shard.start :][: len(rows)].copy()
                    rebuilt = check_matrix(on_host(model.inverse_transform(points)), "the inverse")
                    totals["inverse_mse"] += inverse_mse(rows, rebuilt.matrix).value * len(rows)
                    if job.keep_images and start == 0:
                        images = np.stack([rows[:_SHOWN_IMAGES], rebuilt.matrix[:_SHOWN_IMAGES]])
                if classifies:
                    truth = cluster_of(rows) if cluster_of else labels
                    accuracy = label_accuracy(truth, on_host(model.predict(rows)))
                    totals["label_accuracy"] += accuracy.value * len(rows)
            except Exception as error:
                traceback.print_exc()
                return Assessed({}, None, f"{_DOING}: {describe_error(error).message}")
    return Assessed(dict(totals), images)
