"""Folders that earlier releases stored. Release 0.N.0 wrote ``formatN``."""

import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from projbench import InputError, compare, embed, load_results, run, score
from projbench.api.reporting import rebuild
from tests.helpers import projbench

OLD = [Path(__file__).parent / f"format{number}" for number in (1, 2, 3)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("old", OLD, ids=lambda path: path.name)
def test_it_opens_whole(old, tmp_path):
    then, now = pd.read_parquet(old / "results.parquet"), load_results(old)
    pd.testing.assert_frame_equal(now[then.columns], then, check_dtype=False)
    assert not compare(old / "results.parquet", old)["verdict"].any()
    assert "Layouts" in rebuild([shutil.copytree(old, tmp_path / "run")]).read_text()


@pytest.mark.slow
def test_a_data_set_keeps_its_fingerprint(bench):
    table = bench(suite=OLD[0] / "suite.yaml", datasets=None, dry_run=False)
    assert set(table["data_fingerprint"]) == set(load_results(OLD[0])["data_fingerprint"])


def test_a_model_that_release_0_3_0_saved_gives_the_layout_that_it_gave():
    model, then = OLD[2] / "model.npz", np.load(OLD[2] / "model-layout.npy")
    np.testing.assert_allclose(embed("digits", model=model)[:50], then, atol=1e-4)
    rows = load_digits().data
    scaled = rows / np.maximum(rows.max(axis=0), 1)
    np.testing.assert_allclose(embed(scaled[:50], model=model), then, atol=1e-4)


@pytest.fixture
def released(tmp_path):
    """The environment variables under which Python finds release 0.3.0."""
    archive = subprocess.run(["git", "archive", "561f0a0", "src"], capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)
    return os.environ | {"PYTHONPATH": str(tmp_path / "src")}


@pytest.mark.slow
def test_estimators_that_release_0_3_0_pickled_still_load(released, tmp_path):
    program = (
        "import pickle, sys, numpy, projbench as p\n"
        "X = numpy.random.default_rng(0).random((60, 5))\n"
        "nets = [kind(epochs=1).fit(X) for kind in (p.SSNP, p.Autoencoder)]\n"
        "nets.append(p.NNP(epochs=1, teacher='pca').fit(X))\n"
        "found = X, [(net, net.transform(X)) for net in nets], p.TSNE(max_iter=3)\n"
        "pickle.dump(found, sys.stdout.buffer)"
    )
    rows, networks, tsne = pickle.loads(
        subprocess.check_output([sys.executable, "-c", program], env=released)
    )
    for network, layout in networks:
        np.testing.assert_allclose(network.transform(rows), layout, atol=1e-6)
        assert network.fit_transform(rows).shape == (60, 2)
    assert tsne.fit(rows).n_iter_ == 3


def test_running_into_a_folder_of_release_0_3_0_scores_its_layouts_again(released, tmp_path):
    folder = tmp_path / "run"
    options = ["--method", "pca[mode=direct]", "--sizes", 1797, "--repeats", 1, "--out", folder]
    assert projbench("run", *options, env=released).returncode == 0
    shutil.copytree(folder, tmp_path / "then")
    then = load_results(folder).iloc[0]
    now = run(folder / "suite.yaml", out=folder, report=False).iloc[0]
    assert (then["n_scored"], now["n_scored"]) == (899, 1797)
    assert (now["key"], now["total_s"]) == (then["key"], then["total_s"])
    found = score("digits", folder / "layouts" / f"{now['key']}.npz")
    assert now["knn_recall"] == found["knn_recall"].value != then["knn_recall"]
    with pytest.raises(InputError, match="n_scored = 899"):
        compare(tmp_path / "then", folder)
