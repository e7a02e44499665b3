"""The rules of measurement, numbered as in docs/measurement.md."""

import json
import re
from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr
from sklearn.manifold import trustworthiness

from projbench import score, score_rows
from projbench.results.store import Store
from projbench.runner.resources import local_node
from tests.helpers import SPIES, calls, spy


@pytest.fixture
def own_file(tmp_path):
    """Row i starts with the number i, and the columns have very different scales."""
    rows = np.random.default_rng(0).normal(size=(400, 4)) * [1, 1000, 0.001, 1]
    rows[:, 0] = np.arange(400)
    np.savez(tmp_path / "own.npz", X=rows.astype(np.float32), y=np.arange(400) % 4)
    return tmp_path / "own.npz"


def timed_calls(log, call):
    """Warm-up rows are blends, so their first column is not a list of whole numbers."""
    found = [entry for entry in calls(log) if entry["call"] == call]
    return [entry for entry in found if all(row[0] % 1 == 0 for row in entry["rows"][:20])]


def numbers(entry):
    return [int(row[0]) for row in entry["rows"]]


def test_1_a_trained_method_is_set_up_once_and_a_direct_one_never(bench, own_file, tmp_path):
    log = tmp_path / "log"
    methods = [spy("Recorder", log=log, mode=mode, name=mode) for mode in ("trained", "direct")]
    table = bench(*methods, datasets=[own_file], sizes=[200, 60, 100]).set_index("mode")
    assert [len(entry["rows"]) for entry in timed_calls(log, "fit")] == [50]
    for call in "transform", "fit_transform":
        assert [len(entry["rows"]) for entry in timed_calls(log, call)] == [60, 100, 200]
    assert (table.loc["direct", "setup_s"] == 0).all()
    assert table.loc["trained", "setup_s"].nunique() == 1
    assert table.loc["trained", "setup_s"].min() >= 0.03
    np.testing.assert_allclose(table["total_s"], table["setup_s"] + table["project_s"])


@pytest.mark.slow
def test_2_setup_includes_the_teacher_and_shared_work_is_charged_in_full(bench, own_file, tmp_path):
    log = tmp_path / "log"
    students = {"method": "nnp", "teacher": spy("Recorder", log=log, seconds=0.4), "epochs": [1, 2]}
    table = bench(students, "ssnp[epochs=1]", datasets=[own_file])
    nnp, ssnp = table[table["method"] == "nnp"], table[table["method"] == "ssnp"].iloc[0]
    assert len(timed_calls(log, "fit_transform")) == 1
    assert nnp["teacher_s"].nunique() == 1
    assert (nnp["teacher_s"] >= 0.4).all()
    np.testing.assert_allclose(nnp["setup_s"], nnp["teacher_s"] + nnp["training_s"])
    assert nnp["epochs"].tolist() == [1, 2]
    assert ssnp["clustering_s"] > 0
    assert ssnp["setup_s"] == pytest.approx(ssnp["clustering_s"] + ssnp["training_s"])


def test_3_only_the_call_is_on_the_clock_and_a_short_one_is_looped(bench):
    row = bench(
        spy("First"), datasets=["blobs[features=500]"], sizes=["20k"], metrics=["stress"]
    ).iloc[0]
    assert row["timed_calls"] > 1
    assert row["project_s"] < 0.02  # making and sending these 40 MB takes several times that


def test_3_nothing_of_ours_runs_in_the_timed_process(bench):
    row = bench(spy("Introspective")).iloc[0]
    assert row["status"] == "ok", row["message"]


def test_3_a_process_that_one_method_left_is_paused_while_another_runs(bench, tmp_path):
    methods = (
        spy("Restless", log=tmp_path / "last"),
        spy("Recorder", log=tmp_path / "log", mode="direct"),
    )
    bench(*methods, threads=local_node().cpus)
    last = max(map(float, (tmp_path / "last").read_text().split()), default=0)
    assert last < calls(tmp_path / "log")[0]["start"]


def test_4_compiling_is_warm_up_at_every_size(bench):
    table = bench(spy("Compiler"), sizes=[100, 5000, 30_000], metrics=["stress"], queries=30)
    assert table["project_s"].between(0.05, 0.9).all()
    assert (table["warmup_s"] >= [1, 2, 2]).all()


def test_4_a_call_that_compiled_is_timed_again(bench):
    table = bench(spy("LateCompiler"), sizes=["10k", "20k"], metrics=["stress"], queries=30)
    assert table["project_s"].iloc[1] < (table["warmup_s"].diff().iloc[1]) / 5


def test_4_warm_up_uses_another_instance_and_other_rows(bench, own_file, tmp_path):
    bench(spy("Recorder", log=tmp_path / "log", mode="trained"), datasets=[own_file])
    warm_fit, fit, warm_transform, transform = calls(tmp_path / "log")
    assert (
        warm_fit["instance"]
        == warm_transform["instance"]
        != fit["instance"]
        == transform["instance"]
    )
    warm_rows = {tuple(row) for row in warm_fit["rows"] + warm_transform["rows"]}
    assert not warm_rows & {tuple(row) for row in fit["rows"] + transform["rows"]}


@pytest.mark.slow
def test_5_trials_own_their_cores_and_processes_serve_one_method(bench, tmp_path):
    log = tmp_path / "log"
    recorder = spy("Recorder", log=log, mode="direct", seconds=0.1)
    table = bench(recorder, spy("Greedy"), repeats=local_node().cpus + 3)
    entries = calls(log)
    assert all(entry["n_jobs"] == 1 and set(entry["pools"]) == {1} for entry in entries)
    assert all(len(entry["cores"]) == 1 and entry["gpus"] == "" for entry in entries)
    for a, b in combinations(entries, 2):
        assert a["cores"] != b["cores"] or a["end"] <= b["start"] or b["end"] <= a["start"]
    assert len({entry["pid"] for entry in entries}) < local_node().cpus + 3  # some were reused
    assert table.loc[table["method"] == "Greedy", "effective_threads"].between(0.2, 1.1).all()
    assert (table.loc[table["method"] == "Recorder", "effective_threads"] < 0.5).all()


@pytest.mark.skipif(local_node().cpus < 2, reason="needs two cores")
def test_5_a_record_counts_the_trials_beside_it_and_memory_is_asked_of_ray(
    bench, monkeypatch, tmp_path
):
    import ray

    from projbench.suite.trials import Chain

    pair = [spy("Waiter", folder=tmp_path / "met", tag=tag) for tag in "ab"]
    assert bench(*pair)["concurrent_trials"].tolist() == [1, 1]
    methods = [spy("First", seconds=0.5, tag=tag) for tag in "ab"]
    needed = 0.6 * ray.cluster_resources()["memory"]
    monkeypatch.setattr(Chain, "bytes_needed", lambda *_: needed)  # only in the driver
    assert bench(*methods, seed=1)["concurrent_trials"].tolist() == [0, 0]


def test_5_another_method_gets_another_process(bench, tmp_path):
    other = tmp_path / "other.py"
    other.write_text((tmp_path.cwd() / spy("Recorder").split(":")[0]).read_text() + "\n# another\n")
    logs = tmp_path / "a", tmp_path / "b"
    second = f"{other}:Recorder[log={logs[1]},mode=direct,name=other]"
    bench(spy("Recorder", log=logs[0], mode="direct"), second, threads=local_node().cpus)
    assert calls(logs[0])[0]["pid"] != calls(logs[1])[0]["pid"]


def test_5_a_method_that_writes_to_its_input_harms_no_other(bench):
    table = bench(spy("Vandal"), spy("First"), sizes=[100, 200])
    vandal, first = (rows["trustworthiness"].tolist() for _, rows in table.groupby("method"))
    assert vandal == first
    assert min(first) > 0.8


@pytest.mark.slow
def test_6_every_method_gets_the_same_rows_and_repeats_differ(bench, own_file, tmp_path):
    logs = tmp_path / "a", tmp_path / "b"
    methods = (
        spy("Recorder", log=logs[0], mode="trained"),
        spy("Recorder", log=logs[1], mode="direct"),
    )
    table = bench(*methods, datasets=[own_file], sizes=[100, 350], repeats=2, train_size=[20, 50])
    seen = timed_calls(logs[0], "transform") + timed_calls(logs[1], "fit_transform")
    orders = {entry["seed"]: numbers(entry) for entry in seen if len(entry["rows"]) == 350}
    assert orders[0] != orders[1]
    assert all(numbers(entry) == orders[entry["seed"]][: len(entry["rows"])] for entry in seen)
    for seed, order in orders.items():
        small, large = sorted(
            (numbers(e) for e in timed_calls(logs[0], "fit") if e["seed"] == seed), key=len
        )
        assert small == large[:20]
        assert sorted(large + order) == list(range(400))
    for row in table.itertuples():
        assert (
            Store(tmp_path / "run").layout(row.key)["rows"].tolist()
            == orders[row.seed][: row.n_samples]
        )


def test_7_every_real_row_is_a_neighbour_and_no_training_row_a_query(bench, tmp_path):
    rows = np.random.default_rng(0).normal(size=(600, 5)).astype(np.float32)
    labels = (rows[:, 0] + rows[:, 2] > 0).astype(int)
    methods = spy("First"), spy("Sleepy")
    table = bench(*methods, datasets=[(rows, labels)], sizes=[300, 600], train_size=[100, 200])
    assert table["n_ranked"].tolist() == [300, 600] * 3
    assert table["n_scored"].tolist() == [300, 600, 300, 500, 300, 400]
    assert table["trustworthiness"][1] == pytest.approx(
        trustworthiness(rows, rows[:, :2], n_neighbors=7)
    )
    for row in table.itertuples():
        order = Store(tmp_path / "run").layout(row.key)["rows"]
        data, layout, first = rows[order], rows[order, :2], slice(row.n_scored)
        for name, values in score_rows(data, layout, labels[order]).items():
            assert name == "row" or getattr(row, name) == pytest.approx(values[first].mean())
        others = ~np.eye(len(order), dtype=bool)[first]
        d, e = (cdist(points[first], points)[others] for points in (data, layout))
        assert row.shepard_correlation == pytest.approx(spearmanr(d, e).statistic, abs=1e-6)
        assert row.stress == pytest.approx(1 - (d @ e) ** 2 / (d @ d) / (e @ e), abs=1e-5)


@pytest.mark.parametrize("settings", [{}, {"distance": "cosine"}, {"queries": 100}])
def test_7_run_and_score_give_the_same_number(bench, digits, tmp_path, settings):
    """Digits have many tied distances, and so show any difference in seed, order or rounding."""
    np.savez(file := tmp_path / "digits.npz", X=digits[0][:700] / np.float64(3), y=digits[1][:700])
    table = bench(spy("Random"), datasets=[file], sizes=[700], repeats=2, seed=4, **settings)
    for row in table.to_dict("records"):
        found = score(file, tmp_path / "run" / "layouts" / f"{row['key']}.npz", **settings)
        # Its float32 products round by the number of threads.
        assert row["stress"] == pytest.approx(found.pop("stress").value, abs=1e-7)
        assert {name: row[name] for name in found} == {n: e.value for n, e in found.items()}


def test_7_grown_rows_are_timed_but_never_scored(bench):
    table = bench(spy("Random"), datasets=["digits"], sizes=[1797, "30k"], train_size=500)
    assert (table[["n_real", "n_scored", "n_ranked"]] == 1797).all(axis=None)
    assert table["trustworthiness"].between(0.47, 0.53).all()
    assert (table["neighborhood_hit"] < 0.13).all()


def test_7_a_suite_may_rank_the_unseen_rows_among_themselves(bench, own_file, tmp_path):
    settings = {"datasets": [own_file], "sizes": [400], "train_size": 150}
    first = bench(spy("First"), spy("Sleepy"), **settings)
    table = bench(spy("First"), spy("Sleepy"), **settings, rank_among="unseen")
    assert table["total_s"].tolist() == first["total_s"].tolist()
    assert (table[["n_scored", "n_ranked"]] == 250).all(axis=None)
    unseen = np.load(own_file)["X"][Store(tmp_path / "run").layout(table["key"][0])["rows"][:250]]
    expected = score(unseen, unseen[:, :2])["trustworthiness"].value
    np.testing.assert_array_equal(table["trustworthiness"], expected)


def test_8_files_keep_their_geometry_and_labels_reach_only_supervised_methods(
    bench, own_file, tmp_path
):
    logs = tmp_path / "plain", tmp_path / "told"
    table = bench(
        spy("Recorder", log=logs[0], mode="direct"),
        spy("Recorder", log=logs[1], mode="direct", supervised=True),
        datasets=[own_file],
    )
    (entry,) = timed_calls(logs[0], "fit_transform")
    np.testing.assert_array_equal(entry["rows"], np.load(own_file)["X"][numbers(entry)])
    assert not any(entry["labels"] for entry in calls(logs[0]))
    assert all(entry["labels"] for entry in calls(logs[1]))
    assert table["supervised"].tolist() == [False, True]


def test_8_cosine_distance_normalises_rows_for_methods_and_scores_alike(bench, own_file, tmp_path):
    log = tmp_path / "log"
    row = bench(
        spy("Recorder", log=log, mode="direct"), datasets=[own_file], distance="cosine"
    ).iloc[0]
    np.testing.assert_allclose(np.linalg.norm(calls(log)[-1]["rows"], axis=1), 1, rtol=1e-6)
    stored = Store(tmp_path / "run").layout(row["key"])
    expected = score(np.load(own_file)["X"][stored["rows"]], stored["layout"], distance="cosine")
    assert row["trustworthiness"] == expected["trustworthiness"].value


def test_9_peak_memory_is_the_input_plus_the_trials_own_growth(bench):
    methods = [spy("Hoarder", megabytes=size) for size in (400, 100)]
    table = bench(
        *methods,
        datasets=["blobs[features=500]"],
        sizes=["20k"],
        threads=local_node().cpus,
        queries=30,
    )
    np.testing.assert_allclose(table["peak_memory_mb"], [440, 140], rtol=0.05)


def test_9_a_trained_model_counts_during_projection(bench):
    assert bench(spy("Keeper"))["peak_memory_mb"][0] == pytest.approx(400, rel=0.05)


def test_10_what_cannot_run_is_skipped_with_its_reason(bench, tmp_path):
    np.save(tmp_path / "bare.npy", np.random.default_rng(0).random((200, 3)))
    table = bench(
        "tsne",
        "ssnp[labels=given]",
        "umap[device=cuda]",
        "tsnecuda",
        "no_such_package:Thing",
        "pca",
        datasets=[tmp_path / "bare.npy"],
        sizes=[20],
    ).set_index("method")
    assert table["status"].tolist() == ["skipped"] * 5 + ["ok"]
    reasons = [
        "perplexity 30",
        "no labels",
        "only with device cpu",
        "rows",
        "no_such_package is not installed",
    ]
    assert all(
        reason in message for reason, message in zip(reasons, table["message"], strict=False)
    )
    assert table["total_s"].iloc[:5].isna().all()
    assert np.isnan(table.loc["pca", "neighborhood_hit"])


@pytest.mark.slow
def test_11_a_tsne_records_its_schedule_and_the_loss_that_it_reached(bench):
    row = bench("tsne", sizes=[240], metrics=["stress"]).iloc[0]
    assert row["schedule"] == "rate 20 then 240; momentum 0.8 then 0.8"
    assert 0 < row["kl_divergence"] < 1


def test_12_repeats_are_interleaved_and_each_method_keeps_its_process(bench, tmp_path):
    other = tmp_path / "other.py"
    other.write_text(SPIES.read_text())
    options = f"Recorder[log={tmp_path / 'log'},mode=direct,seconds=0.05"
    methods = f"{SPIES}:{options},name=a]", f"{other}:{options},name=b]"
    bench(*methods, repeats=4, threads=local_node().cpus)
    turns = list(dict.fromkeys((entry["seed"], entry["pid"]) for entry in calls(tmp_path / "log")))
    assert "".join("ab"[pid != turns[0][1]] for _, pid in turns) == "abbaabba"
    assert len({pid for _, pid in turns}) == 2


def test_11_a_record_says_where_it_came_from(bench):
    import sklearn

    row = bench("pca", seed=5).iloc[0]
    assert json.loads(row["params"]) == {
        "n_components": 2,
        "random_state": 5,
        "svd_solver": "auto",
        "whiten": False,
    }
    assert json.loads(row["versions"])["scikit-learn"] == sklearn.__version__
    assert row["seed"] == 5
    assert re.fullmatch(r"\w{16}", row["data_fingerprint"])
    assert row["cpu"] == row["hardware"] != ""
    assert row["commit"] != ""
