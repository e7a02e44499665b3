import json
import sys

import numpy as np
import pandas as pd
import pytest

from projbench import load_results, score
from projbench.methods.registry import METHOD_NAMES
from tests.conftest import HAS_GPU
from tests.helpers import projbench, spy

REQUIRED = """dataset method params mode n_samples n_scored n_features train_size repeat device
    hardware threads status message warmup_s setup_s project_s total_s peak_memory_mb
    peak_gpu_memory_mb trustworthiness trustworthiness_low trustworthiness_high"""


@pytest.mark.slow
def test_a_bare_run_is_quick_and_covers_all_five_families(tmp_path):
    done = projbench("run", "--strict", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    (folder,) = (tmp_path / "runs").iterdir()
    assert done.stdout.splitlines()[-1] == f"Report: {folder / 'report.html'}"
    assert "\x1b" not in done.stdout + done.stderr
    table = load_results(folder)
    assert set(table["method"]) >= {"nnp", "ssnp", "ae", "tsne", "umap"}
    assert set(REQUIRED.split()) <= set(table)
    assert (table["trustworthiness"] > 0.75).all()
    assert (
        table.loc[table["method"] == "ssnp", ["inverse_mse", "label_accuracy"]]
        .notna()
        .all(axis=None)
    )
    pd.testing.assert_series_equal(
        pd.read_parquet(folder / "results.parquet")["total_s"], table["total_s"]
    )
    assert len(pd.read_csv(folder / "results.csv")) == len(table)

    again = projbench("run", folder / "suite.yaml", "--out", folder)
    assert f"0 to run, {len(table)} already stored" in again.stderr
    (folder / "report.html").unlink()
    assert projbench("report", folder).returncode == 0
    assert (folder / "report.html").exists()


def test_exit_status(tmp_path):
    def status(*options):
        return projbench(
            "run", "--dataset", "blobs", "--repeats", 1, "--out", tmp_path, *options
        ).returncode

    skipping = ["--method", spy("First"), "--method", "tsne", "--sizes", 20]
    assert status(*skipping) == 0
    assert status(*skipping, "--strict") == 1
    assert status("--method", "tsne", "--sizes", 20) == 1
    assert status("--method", spy("Faulty", how="raise"), "--sizes", "100,200") == 1


@pytest.mark.skipif(HAS_GPU, reason="needs a machine without a GPU")
@pytest.mark.slow
def test_asking_for_a_gpu_that_is_not_there_never_falls_back_to_the_cpu(tmp_path):
    done = projbench(
        "run", "--method", "ae", "--method", "cuml-umap", "--device", "cuda", "--out", tmp_path
    )
    assert done.returncode == 1
    assert set(load_results(tmp_path)["status"]) == {"skipped"}
    assert "there is no GPU" in done.stdout
    assert "requires=[cuml-cu13==26.10.*]" in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--method", "tnse"], "Did you mean 'tsne'?"),
        (["run", "qiuck"], "Did you mean 'quick'?"),
        (["run", "--threads", 9999], "this machine has"),
        (["report", "."], "not a run's folder"),
        (["list", "method"], "Did you mean 'methods'?"),
        (["fetch", "mnits"], "Did you mean 'mnist'?"),
        (["score", "absent.npy", "absent.npy"], "no file absent.npy"),
    ],
)
def test_bad_usage_is_one_sentence_and_status_2(tmp_path, arguments, message):
    done = projbench(*arguments, cwd=tmp_path)
    assert done.returncode == 2
    assert message in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.slow
def test_score_prints_json_and_writes_per_row_scores(tmp_path, digits):
    rows, labels = (part[:300] for part in digits)
    for name, array in {
        "rows": rows,
        "labels": labels,
        "layout": rows[:, 20:22],
        "dot": np.zeros((300, 2)),
    }.items():
        np.save(tmp_path / name, array)
    options = ["--label", "labels.npy", "--distance", "cosine", "--json", "--per-row", "each.csv"]
    printed = json.loads(
        projbench("score", "rows.npy", "layout.npy", *options, cwd=tmp_path).stdout
    )
    expected = score(rows, rows[:, 20:22], labels, distance="cosine")
    assert printed == {
        name: {"value": e.value, "low": e.low, "high": e.high} for name, e in expected.items()
    }
    assert pd.read_csv(tmp_path / "each.csv")["continuity"].mean() == pytest.approx(
        expected["continuity"].value
    )
    collapsed = projbench("score", "rows.npy", "dot.npy", cwd=tmp_path).stdout
    assert "undefined: all distances in the layout are equal" in collapsed


def test_list_and_dry_run(tmp_path):
    listing = projbench("list").stdout
    assert all(name in listing for name in [*METHOD_NAMES, "manifolds", "knn_recall", "scaling"])
    assert "36 of 36 trials would run" in projbench("run", "--dry-run", cwd=tmp_path).stdout
    assert not list(tmp_path.iterdir())


def test_doctor_really_loads_each_library_and_survives_one_that_aborts(tmp_path, monkeypatch):
    from projbench.api.doctor import diagnose

    (tmp_path / "torchdr.py").write_text("import os; os.abort()")
    (tmp_path / "openTSNE.py").write_text("raise OSError('libfftw3.so is missing')")
    monkeypatch.syspath_prepend(tmp_path)
    pca, aborts, broken, absent = diagnose(("pca", "torchdr-umap", "opentsne", "tsnecuda"))
    assert pca.devices == ("cpu",)
    assert aborts.devices == broken.devices == absent.devices == ()
    assert "SIGABRT" in aborts.detail
    assert "libfftw3.so is missing" in broken.detail
    assert all("pip install" in found.detail for found in (aborts, broken, absent))
    assert all(sys.executable in found.detail for found in (aborts, broken, absent))
