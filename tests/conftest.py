import os

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, settings

HAS_GPU = torch.cuda.is_available()
if not HAS_GPU:
    os.environ["TRITON_INTERPRET"] = "1"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not HAS_GPU:
        pytest.skip("needs a CUDA device")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture
def triton_on_cpu(monkeypatch):
    """Calling it makes the CPU use the CUDA loops, under Triton's interpreter."""
    pytest.importorskip("triton")
    if HAS_GPU:
        pytest.skip("the CUDA loops run for real here")
    from projbench.kernels import numba_loops, triton_loops

    def switch():
        for name in numba_loops.__all__:
            monkeypatch.setattr(numba_loops, name, getattr(triton_loops, name))

    return switch


@pytest.fixture(scope="session")
def digits():
    from sklearn.datasets import load_digits

    rows, labels = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(rows))
    return (rows[order] / 16).astype(np.float32), labels[order]


@pytest.fixture(scope="module")
def ray_instance():
    """One embedded Ray for a whole module; ``run`` uses it instead of starting its own."""
    from projbench.scheduling.cluster import connected

    with connected(None):
        yield


@pytest.fixture
def bench(ray_instance, tmp_path):
    """``run`` into this test's folder, with small defaults and no report."""
    from projbench import run

    def run_small(*methods, **settings):
        defaults = {
            "datasets": ["blobs[features=5]"],
            "sizes": [100],
            "train_size": 50,
            "repeats": 1,
        }
        defaults |= {"out": tmp_path / "run", "report": False, "device": "cpu", "threads": 1}
        return run(methods=list(methods) or None, **defaults | settings)

    return run_small
