"""Data that is already in memory, and what other packages register."""

import numpy as np
import pandas as pd
import pytest
import torch

from projbench import InputError, load_results
from projbench.api.listing import LISTS
from projbench.metrics.catalogue import describe_metric
from projbench.plugins import registered
from tests.helpers import projbench, spy

pytestmark = pytest.mark.slow

PACKAGE = '''
import numpy as np

class Mine:
    def __init__(self, column=0):
        self.column = column
    def fit_transform(self, rows):
        return rows[:, self.column : self.column + 2]

def ramp(size=300):
    return np.arange(3.0 * size).reshape(size, 3) ** [1, 0.5, 0.2], np.arange(size) % 2

def width(rows, layout, labels):
    """Columns in the data, plus classes."""
    return rows.shape[1] + len(set(labels))

width.higher_is_better = False
'''
ENTRIES = """
[projbench.methods]
mine = some_plugin:Mine
pca = some_plugin:Mine
[projbench.datasets]
ramp = some_plugin:ramp
[projbench.metrics]
width = some_plugin:width
"""


def test_arrays_frames_and_tensors_give_what_a_file_gives(bench, digits, tmp_path):
    rows, labels = (part[:300] for part in digits)
    np.savez(tmp_path / "rows.npz", X=rows, y=labels)
    frame = pd.DataFrame(rows).add_prefix("p").assign(digit=labels.astype(str))
    datasets = [
        tmp_path / "rows.npz",
        (rows, labels),
        {"dataset": frame, "label": "digit", "name": "frame"},
        {"dataset": torch.tensor(rows, requires_grad=True), "label": torch.tensor(labels)},
    ]
    table = bench(spy("Random"), datasets=datasets)
    assert table["dataset"].tolist() == ["rows.npz", "data 2", "frame", "data 4"]
    assert table["data_fingerprint"].nunique() == table["neighborhood_hit"].nunique() == 1
    assert (
        bench(spy("Random"), datasets=rows, label=labels)["data_fingerprint"][0]
        == table["data_fingerprint"][0]
    )
    with pytest.raises(InputError, match="handed over by a Python program"):
        bench(suite=tmp_path / "run" / "suite.yaml", datasets=None)


def test_a_package_registers_a_method_a_data_set_and_a_metric(tmp_path, monkeypatch):
    (about := tmp_path / "some_plugin-1.2.dist-info").mkdir()
    (about / "METADATA").write_text("Name: some-plugin\nVersion: 1.2\n")
    (about / "entry_points.txt").write_text(ENTRIES)
    (tmp_path / "some_plugin.py").write_text(PACKAGE)
    options = "--dataset ramp[size=200] --method mine[column=1] --method pca --metric width"
    done = projbench("run", *options.split(), "--repeats", 1, "--out", "run", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    table = load_results(tmp_path / "run")
    assert table[["variant", "mode", "n_samples", "width"]].to_numpy().tolist() == [
        ["mine[column=1]", "direct", 200, 5],
        ["pca", "trained", 200, 5],
    ]
    assert (
        "Columns in the data, plus classes. Lower is better."
        in (tmp_path / "run" / "report.html").read_text()
    )
    assert describe_metric("width").higher_is_better is None  # its results open without it
    monkeypatch.syspath_prepend(tmp_path)
    registered.cache_clear()
    assert LISTS["methods"]()[1][-1] == ["mine", "", "", "some_plugin:Mine, from some-plugin 1.2"]
    registered.cache_clear()


def test_two_methods_each_get_their_own_helper_of_one_name(bench, tmp_path):
    for version, columns in ("old", [0, 1]), ("new", [0, 0]):
        (tmp_path / version).mkdir()
        (tmp_path / version / "twin_helper.py").write_text(f"COLUMNS = {columns}")
        (tmp_path / version / "mine.py").write_text(
            "import twin_helper\nclass Mine:\n"
            "    def fit_transform(self, rows):\n        return rows[:, twin_helper.COLUMNS]\n"
        )
    table = bench(*(f"{tmp_path}/{name}/mine.py:Mine[name={name}]" for name in ("old", "new")))
    assert table["source_hash"].nunique() == table["stress"].nunique() == 2
