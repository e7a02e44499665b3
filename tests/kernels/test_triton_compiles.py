"""The interpreter accepts code that the compiler would not, so every kernel is also compiled."""

import os
import subprocess
import sys

import pytest

# Runs real scoring and t-SNE on the CPU. Each call of a hot loop is also made on the Triton
# body, whose launches are turned into compilations for an H100.
PROGRAM = """
import numpy as np
from triton.backends.compiler import GPUTarget
from triton.runtime import driver
from triton.runtime.jit import JITFunction

from projbench import TSNE, score
from projbench.kernels import numba_loops, triton_loops
from projbench.estimators.tsne import repulsion

class Hopper:
    get_current_device = get_current_stream = lambda *_: 0
    get_current_target = lambda _: GPUTarget("cuda", 90, 32)

def compile_only(self, *arguments, warmup, run=JITFunction.run, **options):
    assert run(self, *arguments, warmup=True, **options).asm["cubin"]
    print(self.fn.__name__)

def both(cpu, cuda):
    return lambda *arguments: (cuda(*arguments), cpu(*arguments))[1]

driver.set_active(Hopper())
JITFunction.run = compile_only
for name in numba_loops.__all__:
    setattr(numba_loops, name, both(getattr(numba_loops, name), getattr(triton_loops, name)))

rows = np.random.default_rng(0).random((100, 50), np.float32)
score(rows, TSNE(max_iter=1, device="cpu").fit_transform(rows).astype(float), device="cpu")
repulsion._PAIRS_PER_CELL = 0
TSNE(max_iter=1, device="cpu").fit(rows)
"""


@pytest.mark.slow
def test_every_kernel_compiles_for_hopper():
    pytest.importorskip("triton")
    environment = os.environ | {"TRITON_INTERPRET": "0"}
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert set(done.stdout.split()) == {
        "_pair_distances",
        "_count_closer",
        "_update_nearest",
        "_stress_sums",
        "_keep_nearest",
        "_attraction",
        "_exact_repulsion",
        "_spread",
        "_gather",
    }
