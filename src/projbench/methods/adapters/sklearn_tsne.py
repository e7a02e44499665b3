"""scikit-learn's Barnes-Hut t-SNE."""

from dataclasses import dataclass
from typing import Any

from projbench.methods.adapters.comparable import LibraryTSNE, describe_schedule
from projbench.methods.base import Context
from projbench.methods.settings import Share


@dataclass(kw_only=True, repr=False, eq=False)
class SklearnTSNE(LibraryTSNE):
    angle: Share = 0.5

    summary = "scikit-learn's t-SNE"

    def settings(self, context: Context) -> dict[str, Any]:
        return super().settings(context) | {
            "learning_rate": self.rate(context) / 4,  # its gradient keeps a factor of 4
            "min_grad_norm": 0.0,
            "n_iter_without_progress": self.max_iter,
            "n_jobs": context.threads,
            "random_state": context.seed,
        }

    def descent_schedule(self, context: Context) -> str:
        return describe_schedule((self.rate(context),) * 2, (0.5, 0.8))  # which it fixes

    def build(self, context: Context) -> Any:
        from sklearn.manifold import TSNE

        return TSNE(**self.settings(context))
