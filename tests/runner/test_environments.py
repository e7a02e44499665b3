"""``requires``: real environments, built by uv from the package index."""

import json
import subprocess
from importlib import metadata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from uv import find_uv_bin

from projbench import InputError, compare, embed
from projbench.methods.requirements import local_path
from projbench.methods.variant import Spec
from projbench.suite.loading import load_suite

PROJECT = """
[build-system]
requires = ["uv_build"]
build-backend = "uv_build"
[project]
name = "mylib"
version = "1.0"
[tool.uv.build-backend]
module-root = ""
"""
LIBRARY = """
import importlib.util, time

class Projector:
    def fit_transform(self, rows):
        assert not importlib.util.find_spec("ray") and not importlib.util.find_spec("torch")
        time.sleep({seconds})
        return rows[:, [0, {column}]]
"""


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    """Of environments; uv's own, of downloads, stays where it is."""
    downloads = subprocess.check_output([find_uv_bin(), "cache", "dir"], text=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("UV_CACHE_DIR", downloads.strip())
        patch.setenv("XDG_CACHE_HOME", str(folder := tmp_path_factory.mktemp("cache")))
        yield folder / "projbench" / "environments"


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """Writes a version of a library into the working folder, where it could also be imported."""
    (folder := tmp_path / "checkout" / "mylib").mkdir(parents=True)
    (folder.parent / "pyproject.toml").write_text(PROJECT)
    monkeypatch.chdir(folder.parent)
    monkeypatch.syspath_prepend(folder.parent)

    def write(seconds=0.1, column=1):
        (folder / "__init__.py").write_text(LIBRARY.format(seconds=seconds, column=column))
        return folder.parent

    return write


def test_requires_is_one_environment_and_its_paths_follow_the_suite_file(tmp_path):
    (tmp_path / "suite.yaml").write_text(
        "methods:\n"
        "  - {method: pca, requires: [a==1, ./b]}\n"
        "  - {method: ae, requires: [[a==1], [a==2]]}\n"
        "  - nnp[teacher='umap[requires=[c>=1,<2]]',requires=.]\n"
    )
    assert [spec.requires for spec in load_suite(tmp_path / "suite.yaml").specs()] == [
        ["a==1", f"{tmp_path}/b"],
        ["a==1"],
        ["a==2"],
        [str(tmp_path), "c>=1,<2"],
    ]


@given(
    st.sampled_from([".", "./a", "../a b", "/a", "~/a", "dist/a.whl", "a-1.tar.gz"]), st.booleans()
)
def test_a_path_is_told_from_a_name_and_a_url(path, extras):
    assert local_path(path + "[x]" * extras) == (path, "[x]" * extras)
    assert local_path(f"a @ file://{path}") == (path, "")
    for other in (
        "a",
        "a<2,>=1,!=1.2",
        "a[b]==1",
        "git+https://host/a@v1",
        "a @ git+file:///a",
        "https://h/a.whl",
    ):
        assert Spec.parse(f"pca[requires=[{other}]]").requires == [other]
        assert local_path(other) is None


def test_what_cannot_resolve_is_skipped_with_uvs_reason(bench, tmp_path):
    clash = "pca[requires=[scikit-learn==1.10.0,scipy==1.0.0],name=clash]"
    table = bench(clash, f"pca[requires=[{tmp_path}/absent],name=absent]")
    assert table["status"].tolist() == ["skipped", "skipped"]
    assert "depends on scipy" in table["message"][0]
    assert "absent, which does not exist" in table["message"][1]
    with pytest.raises(InputError, match="clash did not run: uv cannot"):
        compare(tmp_path / "run", between=("clash", "absent"))


@pytest.mark.slow
def test_a_commit_and_a_checkout_are_compared_in_one_run(bench, checkout, cache, tmp_path):
    git = ["git", "-C", checkout(), "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in ["init"], ["add", "."], ["commit", "-m", "Release"], ["tag", "v1"]:
        subprocess.run([*git, *command], check=True, capture_output=True)
    commit = subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip()
    methods = (
        f"mylib:Projector[requires=[git+file://{checkout(seconds=0.2)}@v1],name=old]",
        "mylib:Projector[requires=[.],name=new]",
    )
    table = bench(*methods, repeats=3)
    assert set(table["status"]) == {"ok"}, table["message"].tolist()
    assert commit in table["requires"][0]
    assert json.loads(table["versions"][0])["mylib"] == "1.0"
    found = compare(tmp_path / "run", between=("old", "new")).set_index("measure")
    assert found.loc["project_s", "verdict"] == "worse"
    assert found.loc["project_s", "change"] == pytest.approx(1, abs=0.2)
    assert table["concurrent_trials"].notna().all()

    built = {path: path.stat().st_mtime_ns for path in cache.glob("*/pyvenv.cfg")}
    assert bench(*methods, repeats=3)["finished"].tolist() == table["finished"].tolist()
    assert {path: path.stat().st_mtime_ns for path in cache.glob("*/pyvenv.cfg")} == built
    checkout(column=2)
    assert bench(methods[1])["stress"][0] != table["stress"][3]

    rows = np.random.default_rng(0).random((50, 4), np.float32)
    np.testing.assert_array_equal(embed(rows, methods[0]), rows[:, [0, 1]])
    np.testing.assert_array_equal(embed(rows, methods[1]), rows[:, [0, 2]])
    with pytest.raises(InputError, match="Did you mean 'Projector'"):
        bench("mylib:Projectr[requires=[.]]")


@pytest.mark.slow
def test_a_built_in_method_runs_on_the_version_asked_for_and_nothing_else_moves(bench):
    old, new = (
        json.loads(v) for v in bench("pca[requires=[scikit-learn<1.10]]", "pca")["versions"]
    )
    assert old.pop("scikit-learn").startswith("1.9.")
    assert new.pop("scikit-learn") == metadata.version("scikit-learn")
    assert new.items() <= old.items()
    assert old["joblib"] == metadata.version("joblib")  # which it needs only indirectly
