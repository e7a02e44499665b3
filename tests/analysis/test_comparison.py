import numpy as np
import pandas as pd
import pytest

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
