"""How the CPU loops are compiled."""

from typing import Any

import numba

# Sums may be reordered so that they vectorise; infinities keep their meaning.
_OPTIONS: dict[str, Any] = {
    "cache": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}

serial: Any = numba.njit(**_OPTIONS)
parallel: Any = numba.njit(parallel=True, **_OPTIONS)
prange: Any = numba.prange
