"""No command writes over a file that it reads, or over one that is not its own."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from projbench import InputError, embed, run
from projbench.api.scoring_files import score_files
from tests.helpers import spy

METHOD = """import beside
class Mine:
    def __init__(self, start=None): pass
    def fit(self, rows): return self
    def transform(self, rows): return rows[:, :2]
"""


def contents():
    return {
        path: path.read_bytes()
        for path in Path().rglob("*.*")
        if path.is_file() and path.suffix != ".pyc"
    }


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = np.random.default_rng(0).random((40, 3))
    pd.DataFrame(rows).add_prefix("f").to_csv("data.csv", index=False)
    Path("shards").mkdir()
    for name, array in {
        "layout": rows[:, :2],
        "labels": np.arange(40) % 2,
        "shards/a": rows,
        "map.ids": rows,
    }.items():
        np.save(f"{name}.npy", array)
    Path("mine.py").write_text(METHOD)
    Path("beside.py").touch()
    Path("soft.csv").symlink_to("data.csv")
    os.link("data.csv", "hard.csv")
    Path("linked").symlink_to("shards")


@pytest.mark.parametrize(
    "target", ["data.csv", "soft.csv", "hard.csv", "shards/../data.csv", "layout.npy", "labels.npy"]
)
def test_per_row_scores_spare_every_input(target):
    before = contents()
    with pytest.raises(InputError, match="would overwrite"):
        score_files("data.csv[label=labels.npy]", "layout.npy", None, Path(target))
    assert contents() == before


@pytest.mark.parametrize(
    ("data", "arguments"),
    [
        ("data.csv[label=labels.npy]", {"out": "labels.npy"}),
        (Path("soft.csv"), {"out": "hard.csv"}),
        ("map.ids.npy", {"out": "map.npy"}),
        ("data.csv", {"method": "./mine.py:Mine", "save_model": "mine.py"}),
        ("data.csv", {"method": "./mine.py:Mine", "save_model": "beside.py"}),
        ("data.csv", {"method": "./mine.py:Mine[start=layout.npy]", "out": "layout.npy"}),
        (
            "data.csv",
            {"method": "nnp[teacher=./mine.py:Mine[mode=trained]]", "save_model": "mine.py"},
        ),
        ("data.csv", {"out": "new.npy", "save_model": "new.npy"}),
        ("data.csv", {"method": "./mine.py:Mine[start=shards]", "out": "shards/a.npy"}),
        ("shards", {"out": "shards/map.npy"}),
        ("shards", {"out": "linked/deeper/map.csv"}),
        ("shards/*.npy", {"out": "linked/map.npy"}),
        ("shards/**/*.npy", {"out": "shards/deeper/map.npy"}),
    ],
)
def test_embed_spares_every_input(data, arguments):
    before = contents()
    with pytest.raises(InputError, match=r"would overwrite|among the shards"):
        embed(data, **{"method": "pca"} | arguments)
    assert contents() == before


def test_the_file_beneath_a_mapped_array_is_spared():
    with pytest.raises(InputError, match="would overwrite"):
        embed(np.load("layout.npy", mmap_mode="r"), "pca", out="layout.npy")


def test_a_place_that_the_reader_passes_over_may_be_written():
    for data, out in ("shards", "shards/_maps/a.npy"), ("shards/*.npy", "shards/map.csv"):
        for _ in range(2):
            assert len(embed(data, "pca", out=out)) == 40


def test_no_older_ids_stay_beside_a_new_layout():
    embed("data.csv", "pca", out="map.npy")
    assert not Path("map.ids.npy").exists()


@pytest.mark.slow
def test_a_run_spares_its_inputs(bench):
    key = bench(spy("First"), out="a")["key"][0]
    shutil.copy("data.csv", "a/results.csv")
    before = contents()
    for data, out in [
        ("a/results.csv", "a"),
        (f"a/layouts/{key}.npz[use=layout]", "a"),
        ("shards", "linked/run"),
    ]:
        with pytest.raises(InputError, match=r"would overwrite|among the shards"):
            bench(spy("First"), datasets=[data], out=out)
        assert contents() == before


@pytest.mark.parametrize("name", ["results.csv", "report.html", "run.json"])
def test_a_leftover_lock_does_not_make_a_folder_ours(name):
    Path("shards", ".lock").write_text("1234")
    Path("shards", name).write_text("{}")
    before = contents()
    with pytest.raises(InputError, match=f"would overwrite its {name}"):
        run(methods=["pca"], out="shards")
    assert contents() == before


def test_a_suite_file_that_was_edited_or_is_being_read_is_kept(bench):
    bench(spy("First"), out="a")
    suite = Path("a/suite.yaml")
    untouched = suite.read_text()
    run(suite, out="a", sizes=[120], report=False)
    assert suite.read_text() == untouched
    suite.write_text(commented := f"# for figure 3\n{untouched}")
    run(suite, out="a")
    assert "a/suite-2.yaml" in Path("a/report.html").read_text()
    bench(spy("First"), out="a", sizes=[130])
    assert suite.read_text() == commented
    assert yaml.safe_load(Path("a/suite-2.yaml").read_text())["sizes"] == [130]
