import errno
import os

import numpy as np
import pytest

from projbench import InputError, load_results
from projbench.results.store import Store
from tests.helpers import calls, spy

pytestmark = pytest.mark.slow

METHOD = "class Mine:\n    def fit_transform(self, rows):\n        return rows[:, {}]\n"


def test_only_missing_and_failed_trials_run_again(bench, tmp_path):
    log, switch = tmp_path / "log", tmp_path / "switch"
    flaky = tmp_path / "flaky.py"
    flaky.write_text(METHOD.format(f":int(open({str(switch)!r}).read())"))
    methods = spy("Recorder", log=log, mode="direct"), f"{flaky}:Mine"
    assert bench(*methods)["status"].tolist() == ["ok", "failed"]
    log.unlink()
    switch.write_text("2")
    assert bench(*methods, sizes=[100, 150])["status"].tolist() == ["ok"] * 4
    assert {len(entry["rows"]) for entry in calls(log)} == {150}


def test_new_scoring_settings_rescore_without_running_the_method(bench, tmp_path):
    recorder = spy("Recorder", log=tmp_path / "log", mode="direct")
    first = bench(recorder)
    (tmp_path / "log").unlink()
    second = bench(recorder, k=[20, 7])
    assert not (tmp_path / "log").exists()
    assert (
        second["trustworthiness@7"][0]
        == first["trustworthiness"][0]
        != second["trustworthiness"][0]
    )


@pytest.mark.parametrize("change", ["data", "code", "helper", "threads", "library"])
def test_stale_results_are_neither_shown_nor_destroyed(bench, tmp_path, change, monkeypatch):
    data, code = tmp_path / "rows.npy", tmp_path / "mine.py"
    np.save(data, np.random.default_rng(0).random((300, 4)))
    helper = tmp_path / f"helper_for_{change}.py"
    helper.touch()
    code.write_text(f"import {helper.stem}\n" + METHOD.format(":2"))
    old = bench(f"{code}:Mine", datasets=[data])["key"][0]
    if change == "data":
        np.save(data, np.random.default_rng(1).random((300, 4)))
    if change == "code":
        code.write_text(METHOD.format("1:3"))
    if change == "helper":
        helper.write_text("SCALE = 2")
    if change == "library":
        monkeypatch.setattr("projbench.methods.custom.version", lambda _: "99.0")
    (new,) = bench(f"{code}:Mine", datasets=[data], threads=1 + (change == "threads"))["key"]
    everything = load_results(tmp_path / "run", include_stale=True)
    assert dict(zip(everything["key"], everything["current"], strict=True)) == {
        new: True,
        old: False,
    }
    assert Store(tmp_path / "run").has_layout(old)


def test_asking_later_for_a_score_that_needs_the_model_trains_again(bench):
    bench("pca", metrics=["stress"])
    assert bench("pca")["inverse_mse"][0] > 0


@pytest.mark.parametrize("writes", [0, 5, 6])
def test_a_full_disk_keeps_what_finished_and_leaves_no_scrap(bench, tmp_path, monkeypatch, writes):
    room = iter(range(writes))

    def fsync(_):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patched, pytest.raises(OSError, match="free some space"):
        patched.setattr(os, "fsync", fsync)
        bench(spy("First"), sizes=[100, 200])
    assert not list((tmp_path / "run").rglob("*.partial"))
    plan = bench(spy("First"), sizes=[100, 200], dry_run=True)
    assert plan["action"].tolist() == ["stored" if writes else "run", "run"]
    assert bench(spy("First"), sizes=[100, 200])["trustworthiness"].notna().all()


def test_a_second_run_into_a_busy_folder_is_refused(bench, tmp_path):
    with Store(tmp_path / "run").owned(), pytest.raises(InputError, match="Another run"):
        bench("pca")


def test_a_folder_with_someone_elses_results_is_not_overwritten(bench, tmp_path):
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(InputError, match="would overwrite its results"):
        bench("pca", out=tmp_path)
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_a_dry_run_writes_nothing_and_estimates_from_earlier_results(bench, tmp_path):
    method = spy("First", per_row=0.001)
    plan = bench(method, "pca", dry_run=True)
    assert plan[["mode", "device", "threads", "action"]].to_numpy().tolist() == [
        ["direct", "cpu", 1, "run"],
        ["trained", "cpu", 1, "run"],
    ]
    assert not (tmp_path / "run").exists()
    bench(method, sizes=[100, 400])
    assert bench(method, sizes=[800], dry_run=True)["estimated_s"][0] == pytest.approx(0.8, rel=0.3)
