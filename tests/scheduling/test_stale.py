"""Rule 13: a trial is reused only if what it loaded, and what it was given, is unchanged."""

import shutil
import subprocess
import time

import pandas as pd
import pytest

from projbench import load_results, run
from projbench.api.reporting import rebuild
from projbench.results.store import Store
from projbench.runner.imports import unchanged
from projbench.suite.loading import load_suite
from tests.helpers import chains

pytestmark = pytest.mark.slow

METHOD = """
import ctypes, importlib, importlib.util, pathlib, runpy, sys
here = pathlib.Path(__file__).parent

class Mine:
    def __init__(self, weights=None, table=here / "default.txt"):
        self.weights, self.table = weights, table

    def fit_transform(self, rows):
        {}
        return rows[:, [0, int(column)]]
"""
WAYS = {
    "inside a function": ("helper.py", "from helper import column"),
    "by a computed name": ("helper.py", "column = importlib.import_module('hel' + 'per').column"),
    "from another folder": (
        "lib/helper.py",
        "sys.path.append(str(here / 'lib')); from helper import column",
    ),
    "from its path": (
        "lib/helper.py",
        "spec = importlib.util.spec_from_file_location('x', here / 'lib/helper.py'); "
        "spec.loader.exec_module(found := importlib.util.module_from_spec(spec)); "
        "column = found.column",
    ),
    "run from its path": (
        "lib/helper.py",
        "column = runpy.run_path(here / 'lib/helper.py')['column']",
    ),
    "matched by a pattern": ("g/a.txt", "column = (here / 'g/a.txt').read_text()[-1]"),
    "named by a default": ("default.txt", "column = self.table.read_text()[-1]"),
    "installed": ("site-packages/helper.py", "from helper import column"),
    "named by a parameter": ("w.txt", "column = pathlib.Path(self.weights).read_text()[-1]"),
    "in a folder that a parameter names": (
        "w/a.txt",
        "column = pathlib.Path(self.weights, 'a.txt').read_text()[-1]",
    ),
}


@pytest.fixture
def project(tmp_path):
    def make(way):
        name, line = WAYS[way]
        (helper := tmp_path / "code" / name).parent.mkdir(parents=True)
        helper.write_text("column = 1")
        (tmp_path / "code" / "mine.py").write_text(METHOD.format(line))
        weights = {
            "w.txt": helper,
            "w/a.txt": helper.parent,
            "g/a.txt": helper.parent / "*.txt",
        }.get(name)
        return helper, f"{tmp_path}/code/mine.py:Mine" + f"[weights={weights}]" * bool(weights)

    return make


def test_an_installed_library_edited_under_its_version_is_measured_again(
    project, tmp_path, monkeypatch
):
    """First, since it needs a Ray of its own, whose workers have the library on their path."""
    helper, spec = project("installed")
    monkeypatch.syspath_prepend(helper.parent)
    settings = {"datasets": ["blobs"], "methods": [spec], "sizes": [100], "repeats": 1}
    settings |= {"out": tmp_path / "run", "report": False}
    first = run(**settings)
    helper.write_text("column = 1")  # installed again, as it was
    assert run(**settings, dry_run=True)["action"].tolist() == ["stored"]
    helper.write_text("column = 2")
    assert run(**settings)["stress"][0] != first["stress"][0]


@pytest.mark.parametrize("way", [way for way in WAYS if way != "installed"])
def test_a_changed_file_is_measured_again_and_the_old_result_kept(bench, project, tmp_path, way):
    helper, spec = project(way)
    first = bench(spec)
    assert bench(spec, dry_run=True)["action"].tolist() == ["stored"]
    helper.write_text("column = 2")
    second = bench(spec)
    assert second["stress"][0] != first["stress"][0]
    both = load_results(tmp_path / "run", include_stale=True)
    assert both["stress"].tolist() == [second["stress"][0], first["stress"][0]]
    assert all(map(Store(tmp_path / "run").has_layout, both["key"]))


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_a_rebuilt_native_library_is_measured_again(bench, tmp_path):
    def build(column):
        source = f"int column(void) {{ return {column}; }}"
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libmine.so"]
        subprocess.run(command, input=source, text=True, check=True)

    line = "column = ctypes.CDLL(str(here / 'libmine.so')).column()"
    (tmp_path / "mine.py").write_text(METHOD.format(line))
    build(1)
    first = bench(f"{tmp_path}/mine.py:Mine")
    build(2)
    assert bench(f"{tmp_path}/mine.py:Mine")["stress"][0] != first["stress"][0]


def test_a_file_that_the_method_writes_is_no_input(bench, tmp_path):
    line = "column = pathlib.Path(self.weights).write_text('a')"
    (tmp_path / "mine.py").write_text(METHOD.format(line))
    spec = f"{tmp_path}/mine.py:Mine[weights={tmp_path}/log]"
    bench(spec)
    assert bench(spec, dry_run=True)["action"].tolist() == ["stored"]


def test_a_timeout_is_tried_again_once_a_helper_changes(bench, project):
    helper, spec = project("by a computed name")
    helper.write_text("import time; time.sleep(60)")
    assert bench(spec, timeout=1)["status"][0] == "timeout"
    assert bench(spec, timeout=1, dry_run=True)["action"][0] == "stored"
    time.sleep(1)  # a record's time is in whole seconds
    helper.write_text("column = 1")
    assert bench(spec, timeout=1)["status"][0] == "ok"


def test_another_class_under_the_same_name_is_measured_again(bench, tmp_path):
    classes = (
        f"class {name}:\n    def fit_transform(self, rows):\n        return rows[:, {columns}]\n"
        for name, columns in [("A", [0, 1]), ("B", [2, 3])]
    )
    (tmp_path / "two.py").write_text("".join(classes))
    first, second = (bench(f"{tmp_path}/two.py:{name}[name=mine]") for name in "AB")
    assert first["stress"][0] != second["stress"][0]


def test_the_nodes_asked_for_are_part_of_the_key():
    asked = {}, {"accelerator": "H100"}, {"accelerator": "L4"}, {"resources": {"spot": 1}}
    suites = [load_suite(methods=["tsne"], device="cuda", **each) for each in asked]
    assert len({chains(suite, gpus=True)[0].key(100) for suite in suites}) == 4


def test_a_file_that_would_now_be_found_first_is_a_change(bench, project, tmp_path, monkeypatch):
    helper, spec = project("by a computed name")
    store = Store(tmp_path / "run")
    hashes = store.imports(store.trial(bench(spec)["key"][0]).imports)
    assert {"helper.py", "numpy/__init__.py"} <= hashes.keys()
    own = {"helper.py": hashes["helper.py"]}
    assert unchanged(own, str(helper.parent))
    (tmp_path / "helper.py").write_text("column = 3")
    monkeypatch.syspath_prepend(tmp_path)
    assert not unchanged(own, str(helper.parent))


def test_a_merged_report_has_a_shared_trial_once_and_keeps_edited_code_apart(
    bench, project, tmp_path
):
    helper, spec = project("by a computed name")
    bench(spec, out=tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "copy")
    bench(spec, out=tmp_path / "again", sizes=[100, 150])
    helper.write_text("column = 2")
    bench(spec, out=tmp_path / "edited")

    def merged(*names):
        rebuild([tmp_path / name for name in names], tmp_path / "merged")
        return pd.read_parquet(tmp_path / "merged" / "results.parquet")

    assert merged("a", "copy", "again")["n_samples"].tolist() == [100, 150]
    assert merged("a", "edited")["source_hash"].nunique() == 2
