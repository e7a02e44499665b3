"""A trained stack of layers, applied to host rows in chunks."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from projbench.data.arrays import check_matrix, dense
from projbench.estimators.networks.layers import Layer, forward
from projbench.kernels.device import on_device
from projbench.kernels.products import as_tensor, row_products

_CPU_ROWS = 2048  # a chunk's activations stay in cache
_CHUNK_VALUES = 2**23


@dataclass(frozen=True)
class Stack:
    """Holds NumPy arrays, so that a model trained on a GPU can be unpickled without one."""

    layers: tuple[tuple[np.ndarray, np.ndarray], ...]
    shift: np.ndarray | None = None  # subtracted from the input first

    @classmethod
    def freeze(cls, layers: Sequence[Layer], shift: Any = None, scale: float = 1.0) -> Self:
        """The stack that maps x as ``layers`` map (x - shift) / scale."""
        (weight, bias), *rest = ((w.cpu().numpy(), b.cpu().numpy()) for w, b in layers)
        weight = weight.astype(np.float64) / scale
        # Folding a distant shift into the bias would cancel in float32.
        if shift is not None and np.abs(shift).max() <= 16 * scale:
            bias, shift = bias - (weight * shift).sum(axis=1), None
        return cls(((weight.astype(np.float32), bias.astype(np.float32)), *rest), shift)

    def apply(
        self, rows: Any, device: torch.device, finish: Callable[[Tensor], Tensor], limit: float = 0
    ) -> Any:
        """``finish(output)`` for every row, as one host array. ``limit`` caps the rows' values."""
        size = rows.shape[0]
        with on_device(device), torch.inference_mode():
            layers = [Layer(*(as_tensor(part).to(device) for part in pair)) for pair in self.layers]
            widest = max(rows.shape[1], len(layers[-1].bias))
            step = max(
                1,
                min(size, _CHUNK_VALUES // widest, 2**16 if layers[0].bias.is_cuda else _CPU_ROWS),
            )
            chunks = (
                self._chunk(rows[start : start + step], limit) for start in range(0, size, step)
            )
            result, totals = None, []
            for number, chunk in enumerate(_uploaded(chunks) if device.type == "cuda" else chunks):
                output = forward(layers, chunk.float(), row_products)
                totals.append(output.sum())
                output = finish(output)
                if result is None:
                    # A narrow result waits on the GPU, so that no chunk waits for its copy back.
                    home = device if output[0].numel() <= 2 else "cpu"
                    result = torch.empty(size, *output.shape[1:], dtype=output.dtype, device=home)
                result[number * step : (number + 1) * step] = output
            # A NaN or infinity reaches the output, which is far cheaper to check than the input.
            if not torch.stack(totals).isfinite().all():
                check_matrix(rows, "X")
                if not limit:  # so a finite value overflowed float32 on the way
                    return self.apply(
                        rows, device, finish, 1e25 / max(1, float(abs(self.layers[0][0]).max()))
                    )
            assert result is not None
            return result.cpu().numpy()

    def _chunk(self, rows: Any, limit: float) -> Tensor:
        rows = dense(rows) if self.shift is None else dense(rows) - self.shift
        rows = rows.clip(-limit, limit) if limit else rows
        return as_tensor(
            rows if rows.dtype in (np.float16, np.float64) else rows.astype("f4", copy=False)
        )


def _uploaded(chunks: Iterator[Tensor]) -> Iterator[Tensor]:
    """Three things overlap: filling one pinned buffer, copying the other, and the caller's work."""
    copying, computing = torch.cuda.Stream(), torch.cuda.current_stream()
    slots: list[tuple[Tensor, Tensor, torch.cuda.Event]] = []
    for number, chunk in enumerate(chunks):
        if number < 2:
            pinned = torch.empty(chunk.shape, dtype=torch.float32, pin_memory=True)
            slots.append((pinned, torch.empty_like(pinned, device="cuda"), torch.cuda.Event()))
            copying.wait_stream(computing)  # the allocator may have handed over memory in use
        pinned, on_card, consumed = slots[number % 2]
        consumed.synchronize()
        pinned[: len(chunk)] = chunk
        with torch.cuda.stream(copying):
            on_card[: len(chunk)].copy_(pinned[: len(chunk)], non_blocking=True)
        computing.wait_stream(copying)
        yield on_card[: len(chunk)]
        consumed.record(computing)
