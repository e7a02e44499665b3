"""Time, memory and quality of 2-D projection methods.

Names load on first use, so that importing the package starts neither torch nor Ray.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from projbench.analysis.probes import load_probes
    from projbench.api.comparing import compare
    from projbench.api.embedding import embed
    from projbench.api.running import run
    from projbench.api.scoring import score, score_layouts, score_rows
    from projbench.errors import InputError
    from projbench.estimators.networks.autoencoder import Autoencoder
    from projbench.estimators.networks.ssnp import SSNP
    from projbench.estimators.tsne.estimator import TSNE
    from projbench.methods.nnp import NNP
    from projbench.metrics.estimate import Estimate
    from projbench.results.table import load_results

__all__ = [
    "NNP",
    "SSNP",
    "TSNE",
    "Autoencoder",
    "Estimate",
    "InputError",
    "compare",
    "embed",
    "load_probes",
    "load_results",
    "run",
    "score",
    "score_layouts",
    "score_rows",
]

_HOMES = {
    "Autoencoder": "estimators.networks.autoencoder",
    "Estimate": "metrics.estimate",
    "InputError": "errors",
    "NNP": "methods.nnp",
    "SSNP": "estimators.networks.ssnp",
    "TSNE": "estimators.tsne.estimator",
    "compare": "api.comparing",
    "embed": "api.embedding",
    "load_probes": "analysis.probes",
    "load_results": "results.table",
    "run": "api.running",
    "score": "api.scoring",
    "score_layouts": "api.scoring",
    "score_rows": "api.scoring",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
