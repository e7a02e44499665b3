"""tsnecuda (Chan et al., 2018)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from projbench.errors import install_command
from projbench.methods.adapters.comparable import EARLY_STEPS, MOMENTUM, LibraryTSNE
from projbench.methods.base import Context, version

_WHEELS = "https://tsnecuda.isx.ai/tsnecuda_stable.html"  # PyPI stops at version 3
_FEWEST_ROWS = 2000  # below this, the cells that it searches may hold too few neighbours


@dataclass(kw_only=True, repr=False, eq=False)
class TSNECuda(LibraryTSNE):
    summary = "tsnecuda"
    devices = ("cuda",)
    module = "tsnecuda"
    libraries = ("tsnecuda", "torch")
    remedy = (
        f"{install_command('--no-deps', 'tsnecuda==4.0.1+cu129', '-f', _WHEELS)}, with "
        "conda-forge's 'libfaiss=1.9.*=*cuda*' and cuda-version=12.9 on the library path"
    )

    def settings(self, context: Context) -> dict[str, Any]:
        return {
            "perplexity": self.perplexity,
            "num_neighbors": self.neighbor_count(context),  # its own 32 cannot reach the perplexity
            "n_iter": self.max_iter,
            "n_iter_without_progress": self.max_iter,
            "force_magnify_iters": EARLY_STEPS,
            "early_exaggeration": self.early_exaggeration,
            "learning_rate": self.rate(context),
            "pre_momentum": MOMENTUM,
            "post_momentum": MOMENTUM,
            "device": 0,  # the one card that the trial can see
            "start": self.init,
            "start_seed": context.seed,
        }

    def build(self, context: Context) -> Any:
        from tsnecuda import TSNE

        chosen = self.settings(context)
        start, seed = chosen.pop("start"), chosen.pop("start_seed")
        return _Seeded(TSNE(**chosen), start, seed)

    def unavailable(self) -> str | None:
        if (version("tsnecuda") or "").startswith("3."):
            return f"tsnecuda 3 needs CUDA 10.2: {self.remedy}"
        return super().unavailable()

    def skip_reason(self, context: Context) -> str | None:
        if context.rows < _FEWEST_ROWS:
            return f"tsnecuda's neighbour search needs at least {_FEWEST_ROWS} rows"
        return super().skip_reason(context)


class _Seeded:
    """tsnecuda ignores its seed, and reads ``y`` as the starting layout: so that is seeded."""

    def __init__(self, tsne: Any, start: str, seed: int) -> None:
        self._tsne, self._start, self._seed = tsne, start, seed

    def fit_transform(self, rows: np.ndarray) -> np.ndarray:
        import torch

        from projbench.estimators.tsne.start import starting_layout
        from projbench.kernels.device import resolve_device
        from projbench.kernels.products import as_tensor

        # On the card, as the other GPU libraries make theirs.
        device = resolve_device("auto")
        start = starting_layout(as_tensor(rows).to(device), self._start, self._seed).cpu().numpy()
        torch.cuda.empty_cache()
        return self._tsne.fit_transform(rows, start)
