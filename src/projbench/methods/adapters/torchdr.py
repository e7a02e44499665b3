"""TorchDR's UMAP."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from projbench.errors import install_command
from projbench.methods.adapters.comparable import LibraryUMAP
from projbench.methods.base import Context


@dataclass(kw_only=True, repr=False, eq=False)
class TorchDRUMAP(LibraryUMAP):
    backend: Literal["torch", "faiss", "keops"] = "torch"  # the others are separate installs

    summary = "TorchDR's UMAP"
    devices = ("cpu", "cuda")
    module = "torchdr"
    libraries = ("torchdr", "torch", "matplotlib", "faiss-cpu", "faiss-gpu", "pykeops")
    remedy = install_command("torchdr==0.5.*", "matplotlib")

    def settings(self, context: Context) -> dict[str, Any]:
        chosen = super().settings(context)
        chosen["max_iter"] = chosen.pop("n_epochs")
        return chosen | {
            "backend": None if self.backend == "torch" else self.backend,
            "min_grad_norm": 0.0,
            "process_duplicates": False,  # a search on the CPU that no other library makes
            "distributed": False,
            "device": context.device,
            "random_state": context.seed,
        }

    def build(self, context: Context) -> Any:
        from torchdr import UMAP

        return UMAP(**self.settings(context))

    def working_bytes(self, context: Context) -> int:
        all_pairs_on_host = self.backend == "torch" and context.device == "cpu"
        return 12 * context.rows**2 if all_pairs_on_host else super().working_bytes(context)

    def for_warmup(self, context: Context) -> tuple[Self, int]:
        return replace(self, n_epochs=20), 10_000
