import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from projbench import InputError, compare
from tests.helpers import projbench
from tests.tables import trials


@pytest.fixture
def saved(tmp_path):
    """Saves a made-up run of four methods at three sizes; ``changes`` apply to the first."""

    def save(seed, slower=1.0, edit=lambda table: table, **changes):
        rng, sizes = np.random.default_rng(seed), [1000, 10_000, 100_000]
        drift = rng.lognormal(0, 0.02, 4) * [slower, 1, 1, 1]
        parts = [
            trials(
                name,
                lambda n, by=by: by * n * 1e-4,
                sizes,
                noise=0.04,
                rng=rng,
                repeats=5,
                **(changes if name == "a_b" else {}),
            )
            for name, by in zip(["a_b", "b", "c", "d"], drift, strict=True)
        ]
        edit(pd.concat(parts, ignore_index=True)).to_parquet(path := tmp_path / f"{seed}.parquet")
        return path

    return save


def worse(*runs, **options):
    found = compare(*runs, **options).query("verdict == 'worse'")
    return set(zip(found["variant"], found["measure"], strict=True))


@pytest.mark.slow
def test_noise_raises_few_alarms_and_planted_faults_are_caught(saved):
    assert sum(bool(worse(saved(seed), saved(seed + 100))) for seed in range(20)) <= 1
    for seed in range(3):
        assert worse(saved(seed), saved(50, slower=1.3)) == {("a_b", "project_s")}
        assert worse(saved(seed), saved(50, quality=0.88)) == {("a_b", "trustworthiness")}
    assert worse(saved(0), saved(1, peak_memory_mb=90.0)) == {("a_b", "peak_memory_mb")}


def pair(folder, base, new, measure="project_s"):
    """Two runs of one cell, with these values in its repeats."""
    for name, values in ("base", base), ("new", new):
        table = trials("m", lambda _: 1.0, repeats=len(values), noise=0)
        table.assign(**{measure: values}).to_parquet(folder / name)
    return compare(folder / "base", folder / "new").set_index("measure").loc[measure]


TIMES = st.lists(st.floats(0.05, 50), min_size=1, max_size=8)


@settings(max_examples=6)
@given(TIMES)
def test_the_stopwatch_decides_so_equal_times_pass_and_doubled_ones_do_not(tmp_path, times):
    same, slow = (pair(tmp_path, times, np.array(times) * by) for by in (1, 2))
    assert (same["verdict"], same["change"]) == ("", 0)
    assert (slow["verdict"], slow["change"]) == ("worse", pytest.approx(1))


def test_the_pace_that_an_old_run_recorded_changes_nothing(saved):
    def paced(pace):
        return lambda table: table.assign(project_pace_s=pace, project_handover_s=pace)

    assert (compare(saved(0), saved(0, edit=paced(0.1)))["change"] == 0).all()
    assert worse(saved(0, edit=paced(1.0)), saved(1, 2, paced(2.0))) == {("a_b", "project_s")}


def test_the_test_is_scipys_paired_one_on_log_times(tmp_path):
    base, new = np.random.default_rng(0).lognormal([[0], [0.2]], 0.1, (2, 6))
    expected = stats.ttest_rel(np.log(new), np.log(base)).pvalue
    assert pair(tmp_path, base, new)["p"] == pytest.approx(expected)


def test_a_noisy_change_is_inconclusive_and_the_repeats_that_it_asks_for_settle_it(tmp_path):
    found = pair(tmp_path, [1, 1, 1], np.exp([0.0, 0.2, 0.4]))
    assert found["verdict"] == "inconclusive"
    done = projbench("compare", tmp_path / "base", tmp_path / "new")
    assert (done.returncode, found["message"] in done.stdout) == (0, True)
    rng, needed = np.random.default_rng(0), int(found["repeats_needed"])
    samples = rng.normal(0.2, 0.2, (4000, needed))
    assert 0.75 < (stats.ttest_1samp(samples, 0, axis=1).pvalue < 0.05).mean() < 0.9


def test_noise_that_could_hide_a_regression_is_no_pass(tmp_path):
    assert pair(tmp_path, [1, 1, 1], [0.7, 1, 1.45])["verdict"] == "inconclusive"
    assert pair(tmp_path, [1, 1, 1], [0.99, 1, 1.02])["verdict"] == ""
    assert pair(tmp_path, [1], [1.3])["verdict"] == "inconclusive"


def test_erratic_scores_cannot_hide_a_large_drop_but_one_stray_is_none(tmp_path):
    assert pair(tmp_path, [0.9] * 3, [0.84, 0.83, 0.5], "trustworthiness")["verdict"] == "worse"
    stray = pair(tmp_path, [0.9] * 3, [0.9, 0.9, 0.8], "trustworthiness")
    assert stray["verdict"] == "inconclusive"


@pytest.mark.slow
def test_two_variants_of_one_run(saved):
    run = saved(0, slower=1.5)
    found = compare(run, between=("b", "a_b")).query("verdict == 'worse'")
    assert found[["variant", "measure"]].to_numpy().tolist() == [["a_b", "project_s"]] * 3
    assert [projbench("compare", run, "--between", "b", v).returncode for v in ("a_b", "c")] == [
        1,
        0,
    ]
    for arguments, options, message in [
        ([run], {"between": ("b", "a-b")}, "Did you mean 'a_b'"),
        ([run], {}, "Give two runs"),
        ([run, run], {"between": ("b", "c")}, "Give two runs"),
    ]:
        with pytest.raises(InputError, match=message):
            compare(*arguments, **options)
    assert (
        "not interleaved" in compare(saved(1, run_id="x"), between=("b", "a_b")).attrs["notes"][0]
    )


@pytest.mark.parametrize("measure", ["project_s", "peak_memory_mb"])
def test_a_huge_but_uneven_rise_is_a_regression(saved, measure):
    def uneven(table):
        by = np.where(table["method"] == "a_b", np.resize([3, 10, 30], 60), 1)
        return table.assign(**{measure: table[measure] * by})

    assert worse(saved(0), saved(1, edit=uneven)) == {("a_b", measure)}


def test_a_stall_in_a_tiny_cell_hides_nothing_in_a_large_one(tmp_path):
    for name, by in ("base", 1), ("new", [1, 2.5, 1, 1.3, 1.3, 1.3]):
        table = trials("m", lambda n: n * 1e-5, [100, 100_000])
        table.assign(project_s=table["project_s"] * by).to_parquet(tmp_path / name)
    assert worse(tmp_path / "base", tmp_path / "new") == {("m", "project_s")}


def test_the_least_changes_can_be_set(saved):
    assert not worse(saved(0), saved(1, slower=1.3), min_time=0.6)
    assert not worse(saved(0), saved(1, quality=0.88), min_quality=0.04)


def test_an_improvement_and_shepard_correlation_never_gate(saved):
    found = compare(saved(0), saved(1, slower=0.5, shepard_correlation=0.3)).query(
        "verdict not in ['', 'inconclusive']"
    )
    assert dict(zip(found["measure"], found["verdict"], strict=True)) == {
        "project_s": "better",
        "shepard_correlation": "changed",
    }


def test_a_trial_that_broke_or_went_missing_is_a_regression(saved):
    assert worse(saved(0), saved(1, status="timeout")) == {("a_b", "status")}
    assert worse(saved(0), saved(1, edit=lambda table: table[:-1])) == {("d", "status")}
    assert worse(saved(0), saved(1, trustworthiness=np.nan)) == {("a_b", "trustworthiness")}
    assert not worse(saved(1, status="timeout"), saved(0))


def test_trials_match_whatever_the_versions_and_paths_but_not_other_data(saved):
    moved = {"versions": '{"mine": "2"}', "source_hash": "new", "spec": "/new/m.py:M[b=2,a=1]"}
    assert not worse(saved(0, spec="/old/m.py:M[a=1,b=2,requires=[m==1]]"), saved(1, **moved))
    assert worse(saved(0), saved(1, spec="a_b[epochs=2]")) == {("a_b", "status")}
    with pytest.raises(InputError, match="No trial of the two runs"):
        compare(saved(0), saved(1, edit=lambda table: table.assign(data_fingerprint="other")))


def test_times_from_other_hardware_are_compared_only_on_request(saved):
    runs = saved(0), saved(1, slower=2, quality=0.8, hardware="Another CPU")
    with pytest.raises(InputError, match="--across-hardware"):
        compare(*runs)
    assert worse(*runs, quality_only=True) == {("a_b", "trustworthiness")}
    assert len(worse(*runs, across_hardware=True)) == 2


@pytest.mark.slow
def test_the_command_prints_markdown_and_sets_its_status(saved):
    done = projbench("compare", saved(0), saved(1, slower=1.5), "--markdown")
    assert done.returncode == 1
    assert done.stdout.startswith("**3 regressions and no improvements in 60 matched trials.")
    assert r"| worse | data | a\_b | 10K | project\_s |" in done.stdout
    assert projbench("compare", saved(0), saved(2)).returncode == 0
