"""One model projecting shards on several workers."""

import os
from unittest import mock

import numpy as np
import pytest

from projbench.results.store import Store
from projbench.scheduling.tasks import score_batch
from tests.helpers import calls, projbench, spy

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores"),
]


def test_shards_give_the_layout_and_scores_of_the_whole(bench, tmp_path):
    options = {"datasets": ["digits"], "sizes": [500], "train_size": 300}
    whole = bench("pca", **options).iloc[0]
    sharded = bench("pca", spy("First"), workers=[2, 1000], **options)
    assert sharded["status"].tolist() == ["ok", "skipped", "ok"]
    assert sharded["workers"].fillna(0).tolist() == [2, 1000, 0]
    store = Store(tmp_path / "run")
    for name, array in store.layout(whole["key"]).items():
        np.testing.assert_allclose(store.layout(sharded["key"][0])[name], array, atol=1e-5)
    for name in "trustworthiness", "inverse_mse":
        assert sharded[name][0] == pytest.approx(whole[name], abs=1e-5)


def test_workers_share_one_model_and_project_at_once_on_their_own_cores(bench, tmp_path):
    recorder = spy("Recorder", log=tmp_path / "log", seconds=0.3, mode="trained")
    table = bench(recorder, workers=2, threads=None)
    *_, first, second = (entry for entry in calls(tmp_path / "log") if entry["call"] == "transform")
    assert first["instance"] == second["instance"]
    assert not set(first["cores"]) & set(second["cores"])
    assert max(first["start"], second["start"]) < min(first["end"], second["end"])
    assert 0.3 <= table["project_s"][0] < 0.6 < table["streamed_s"][0] + 0.3


def test_rows_stream_and_efficiency_follows_from_the_times(bench):
    table = bench(
        spy("Sleepy"),
        datasets=["blobs[features=4096]"],
        sizes=[40_000],
        workers=[1, 2],
        metrics=["neighborhood_hit"],
        queries=30,
    )
    assert (table["peak_memory_mb"] < 40_000 * 4096 * 4 / 2e6).all()
    assert table["rows_per_s"].tolist() == pytest.approx([1e5, 2e5], rel=0.2)
    assert table["parallel_efficiency"].tolist() == pytest.approx([1, 1], abs=0.2)
    assert table["n_scored"].tolist() == [40_000] * 2


def test_scoring_gets_the_cores_of_all_the_workers(bench):
    with mock.patch.object(score_batch, "options", wraps=score_batch.options) as options:
        table = bench(spy("Sleepy"), workers=2)
    assert table["threads"][0] == 1
    assert options.call_args.kwargs["num_cpus"] == 2


def test_a_fault_on_another_worker_costs_one_row(bench):
    table = bench(spy("Sleepy", dies_at=101), sizes=[201, 300], workers=2)
    assert table["status"].tolist() == ["failed", "ok"]
    assert "SIGABRT" in table["message"][0]


def test_a_crash_in_the_inverse_leaves_every_timing(bench):
    table = bench(spy("BrokenInverse"), sizes=[100, 200], workers=2)
    assert table["status"].tolist() == ["ok", "ok"]
    assert all("exited with 3" in message for message in table["message"])


def test_more_workers_than_the_machine_has_room_for_are_skipped(tmp_path):
    done = projbench("run", "--method", "pca", "--workers", 400, "--dry-run", cwd=tmp_path)
    assert "of 400 workers: lower --threads" in done.stdout
