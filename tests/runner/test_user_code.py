"""The ways in which a user's method reaches the runner, and what is kept of its output."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.random_projection import GaussianRandomProjection

from projbench import InputError
from projbench.results.store import Store
from tests.helpers import spy

pytestmark = pytest.mark.slow

SCRIPT = """
import sys
from projbench import run

class Mine:
    def fit_transform(self, rows):
        return rows[:, [0, COLUMN]]

COLUMN = int(sys.argv[1])
settings = dict(datasets=["blobs"], sizes=[100], repeats=1, report=False, out="run")
table = run(methods=[Mine, "__main__:Mine[name=by name]"], dry_run=len(sys.argv) > 2, **settings)
print(*table["action" if len(sys.argv) > 2 else "status"])
"""


def test_a_failure_leaves_its_output_and_traceback_in_the_log_that_it_names(bench, tmp_path):
    table = bench(spy("Talkative"), sizes=[100, 200, 300])
    assert table["status"].tolist() == ["ok", "failed", "ok"]
    logs = [(tmp_path / "run" / "logs" / f"{key}.txt").read_text() for key in table["key"]]
    assert table["message"][1].endswith(rf"bad name \udcff (see logs/{table['key'][1]}.txt)")
    for text in "working on 200", r"native \xff output", "Traceback", "raise ValueError(os.":
        assert text in logs[1]
    assert set(logs[0].splitlines()) == {"working on 100 rows"}
    assert len(pd.read_parquet(tmp_path / "run" / "results.parquet")) == 3


@pytest.mark.parametrize(
    ("start", "keep"), [("fork", False), ("forkserver", True), ("spawn", False)]
)
def test_a_process_pools_time_and_memory_are_counted(bench, start, keep):
    table = bench(spy("Pooled", start=start, keep=keep), repeats=2)
    assert table["cpu_s"].between(0.95, 8 if start == "spawn" else 3).all(), table["message"][0]
    assert table["peak_memory_mb"].between(250, 450 if start == "spawn" else 380).all()


def test_a_local_class_and_estimator_objects_run(bench, tmp_path):
    columns = [1, 3]

    class Local:
        def __init__(self, scale=1):
            self.scale = scale

        def fit_transform(self, rows):
            return rows[:, columns] * self.scale

    table = bench({"method": Local, "scale": [1, 2]}, Local(scale=3))
    assert table["variant"].tolist() == ["Local[scale=1]", "Local[scale=2]", "Local_2"]
    one, two, three = (Store(tmp_path / "run").layout(key)["layout"] for key in table["key"])
    np.testing.assert_allclose([two, three], [one * 2, one * 3])
    with pytest.raises(InputError, match="was a Python object"):
        bench(suite=tmp_path / "run" / "suite.yaml")


def test_an_object_keeps_what_was_set_on_it_and_gets_the_rest_from_the_trial(bench, tmp_path):
    pipeline = {"method": make_pipeline(StandardScaler(), PCA(2)), "mode": "trained"}
    seeded, unseeded = GaussianRandomProjection(random_state=7), GaussianRandomProjection()
    table = bench(pipeline, seeded, unseeded, seed=3)
    assert table["mode"].tolist() == ["trained", "direct", "direct"]
    assert set(table["status"]) == {"ok"}
    assert table["params"].tolist()[1:] == [
        f'{{"n_components": 2, "random_state": {seed}}}' for seed in (7, 3)
    ]
    assert not hasattr(seeded, "components_")


def test_a_scripts_own_class_runs_and_is_reused_until_it_changes(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)

    def printed(*arguments):
        command = [sys.executable, "script.py", *arguments]
        return subprocess.check_output(command, cwd=tmp_path, text=True).split()

    assert printed("1") == ["ok", "ok"]
    assert printed("1", "dry") == ["stored", "stored"]
    assert printed("2", "dry") == ["run", "run"]


def test_a_damaged_layout_is_named_and_its_trial_runs_again(bench, tmp_path):
    from projbench.api.reporting import rebuild

    first = bench(spy("First"), sizes=[100, 200])
    path = tmp_path / "run" / "layouts" / f"{first['key'][1]}.npz"
    for damaged in path.read_bytes()[:500], b"", path.read_bytes().replace(b"\x00", b"\x01", 200):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match=path.name):
            rebuild([tmp_path / "run"])
        plan = bench(spy("First"), sizes=[100, 200], dry_run=True)
        assert plan["action"].tolist() == ["stored", "run"]
    assert bench(spy("First"), sizes=[100, 200])["stress"].tolist() == first["stress"].tolist()
