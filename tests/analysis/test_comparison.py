import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import stats

from projbench import InputError, compare
from projbench.analysis.significance import discoveries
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


def test_noise_raises_few_alarms_and_planted_faults_are_caught(saved):
    assert sum(bool(worse(saved(seed), saved(seed + 100))) for seed in range(20)) <= 1
    for seed in range(3):
        assert worse(saved(seed), saved(50, slower=1.3)) == {("a_b", "project_s")}
        assert worse(saved(seed), saved(50, quality=0.88)) == {("a_b", "trustworthiness")}
    assert worse(saved(0), saved(1, peak_memory_mb=90.0)) == {("a_b", "peak_memory_mb")}


def on_cores(slower=1, time_follows=True, busy=2.0, farther=1):
    def edit(table):
        return table.assign(
            project_s=table["project_s"] * (slower**0.85 * farther**0.2 if time_follows else 1),
            project_pace_s=1e-4 * slower,
            project_handover_s=6e-6 * farther,
            effective_threads=busy,
        )

    return edit


def test_a_slower_machine_is_no_regression_and_a_faster_one_hides_none(saved):
    base = saved(0, edit=on_cores(1))
    assert not worse(base, saved(1, edit=on_cores(1.5)))
    hidden = saved(2, slower=1.4, edit=on_cores(0.75))
    assert worse(base, hidden) == {("a_b", "project_s")}
    assert "apart from the machine's -22%" in projbench("compare", base, hidden).stdout


def test_the_pace_is_ignored_where_time_does_not_follow_it(saved):
    assert not worse(saved(0, edit=on_cores(1, busy=0)), saved(1, edit=on_cores(0.6, False, 0)))
    unsteady = np.resize([0.5, 1, 0.5], 36)
    assert not worse(saved(0, edit=on_cores(1)), saved(1, edit=on_cores(unsteady, False)))
    other_python = saved(1, edit=on_cores(0.6, False), versions='{"python": "4.0"}')
    assert ("a_b", "project_s") not in worse(saved(0, edit=on_cores(1)), other_python)


def test_cores_far_apart_excuse_only_a_parallel_call(saved):
    assert not worse(saved(0, edit=on_cores()), saved(1, edit=on_cores(farther=10)))
    serial = saved(0, edit=on_cores(busy=1)), saved(1, edit=on_cores(busy=1, farther=10))
    assert len(worse(*serial)) == 4


def test_cores_that_came_closer_hide_no_rise_and_invent_none(saved):
    base = saved(0, edit=on_cores(time_follows=False, farther=10))
    assert worse(base, saved(1, slower=1.3, edit=on_cores())) == {("a_b", "project_s")}
    assert not worse(base, saved(1, edit=on_cores()))


def test_repeats_show_how_far_a_method_follows_the_machine(saved):
    base, mixed = saved(0, edit=on_cores()), np.resize([10, 1, 10], 36)
    found = compare(base, saved(1, slower=1.3, edit=on_cores(farther=mixed)))
    slower = found.query("verdict == 'worse'")
    assert slower["variant"].tolist() == ["a_b"] * 3
    assert slower["change"].mean() == pytest.approx(0.3, abs=0.1)


def test_no_allowance_is_made_for_readings_that_do_not_compare(saved):
    new = saved(1, edit=on_cores(1.5))
    assert len(worse(saved(0, edit=on_cores(busy=1)), new)) == 4
    format_2 = saved(0, edit=lambda table: on_cores()(table).drop(columns="project_handover_s"))
    assert len(worse(format_2, new)) == 4


def test_a_rise_that_noise_could_explain_is_noted(saved):
    def erratic(table):
        return table.assign(project_s=table["project_s"] * np.resize([0.7, 1.4, 2.8], 36))

    found = compare(saved(0), saved(1, edit=erratic))
    assert not found["verdict"].any()
    assert found.attrs["notes"][0].endswith("project_s of d. More --repeats may tell.")
    assert not compare(saved(0), saved(1)).attrs["notes"]


def test_erratic_scores_cannot_hide_their_drop_but_one_stray_is_none(saved):
    def lowered(*by):
        def edit(table):
            drops = np.resize(by, 36) * (table["method"] == "a_b")
            return table.assign(trustworthiness=table["trustworthiness"] - drops)

        return saved(1, edit=edit)

    assert worse(saved(0), lowered(0.04, 0.06, 0.4)) == {("a_b", "trustworthiness")}
    stray = compare(saved(0), lowered(0, 0, 0.1))
    assert not stray["verdict"].any()
    assert "trustworthiness of a_b" in stray.attrs["notes"][0]


@pytest.mark.parametrize("measure", ["project_s", "peak_memory_mb"])
def test_a_huge_but_uneven_rise_is_a_regression(saved, measure):
    def uneven(table):
        by = np.where(table["method"] == "a_b", np.resize([3, 10, 30], 36), 1)
        return table.assign(**{measure: table[measure] * by})

    assert worse(saved(0), saved(1, edit=uneven)) == {("a_b", measure)}


def test_a_stall_in_a_tiny_cell_hides_nothing_in_a_large_one(tmp_path):
    for name, by in ("base", 1), ("new", [1, 2.5, 1, 1.3, 1.3, 1.3]):
        table = trials("m", lambda n: n * 1e-5, [100, 100_000])
        table.assign(project_s=table["project_s"] * by).to_parquet(tmp_path / name)
    assert worse(tmp_path / "base", tmp_path / "new") == {("m", "project_s")}


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30))
def test_discoveries_are_scipys_when_any_change_is_large(p):
    p = np.array(p) ** 4
    adjusted = np.atleast_1d(stats.false_discovery_control(p))
    assume(not np.isclose(adjusted, 0.05).any())
    assert discoveries(p, np.ones_like(p)).tolist() == (adjusted <= 0.05).tolist()


def test_steady_measures_cost_a_noisy_one_no_power():
    p = np.array([0.02, *[np.inf] * 99])
    assert discoveries(p, np.array([0.5, *[1e-6] * 99]))[0]
    assert not discoveries(p, np.full(100, 0.5))[0]


def test_the_least_changes_can_be_set(saved):
    assert not worse(saved(0), saved(1, slower=1.3), min_time=0.6)
    assert not worse(saved(0), saved(1, quality=0.88), min_quality=0.04)


def test_an_improvement_and_shepard_correlation_never_gate(saved):
    found = compare(saved(0), saved(1, slower=0.5, shepard_correlation=0.3)).query("verdict != ''")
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
    assert not worse(saved(0, spec="/old/m.py:M[a=1,b=2]"), saved(1, **moved))
    assert worse(saved(0), saved(1, spec="a_b[epochs=2]")) == {("a_b", "status")}
    with pytest.raises(InputError, match="No trial of the two runs"):
        compare(saved(0), saved(1, edit=lambda table: table.assign(data_fingerprint="other")))


def test_times_from_other_hardware_are_compared_only_on_request(saved):
    runs = saved(0), saved(1, slower=2, quality=0.8, hardware="Another CPU")
    with pytest.raises(InputError, match="--across-hardware"):
        compare(*runs)
    assert worse(*runs, quality_only=True) == {("a_b", "trustworthiness")}
    assert len(worse(*runs, across_hardware=True)) == 2


def test_the_command_prints_markdown_and_sets_its_status(saved):
    done = projbench("compare", saved(0), saved(1, slower=1.5), "--markdown")
    assert done.returncode == 1
    assert done.stdout.startswith("**3 regressions and no improvements in 36 matched trials.**")
    assert r"| worse | data | a\_b | 10K | project\_s |" in done.stdout
    assert projbench("compare", saved(0), saved(2)).returncode == 0
