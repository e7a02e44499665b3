import os
import time

import pytest

from projbench.execution import pace
from projbench.execution.clock import Cost
from tests.helpers import spy

pytestmark = pytest.mark.skipif(
    len(getattr(os, "sched_getaffinity", lambda _: ())(0)) < 2, reason="needs two cores on Linux"
)


def watched(seconds, cores, pid=None):
    with pace.PaceWatch(pid or os.getpid(), cores, pace.Placement()) as watch:
        time.sleep(seconds)
    return watch.added_to(Cost(1.0, cpu_seconds=2.0))


def test_readings_follow_the_cores_speed_and_leave_the_callers_cores_alone(monkeypatch):
    cores = os.sched_getaffinity(0)
    usual = watched(0.3, sorted(cores))
    assert os.sched_getaffinity(0) == cores
    assert usual.handover > 0
    monkeypatch.setattr(pace, "_NUMBERS", pace._NUMBERS * 10)
    assert watched(0.3, sorted(cores)).pace > 3 * usual.pace > 0


@pytest.mark.parametrize(("far", "expected"), [(True, 9), (False, 1)])
def test_a_slow_handover_is_the_machines_only_if_the_cores_are_far(monkeypatch, far, expected):
    monkeypatch.setattr(pace, "_LONGEST_REST", 0)
    monkeypatch.setattr(pace, "_handover_seconds", lambda *_: 9.0)
    monkeypatch.setattr(pace, "_idle_handover", lambda _: (1.0, far))
    assert watched(0.3, sorted(os.sched_getaffinity(0))).handover == pytest.approx(expected)


def test_a_process_that_is_gone_has_no_readings():
    assert watched(0.1, [0], pid=2**22 + 1).pace == 0


def test_stages_readings_are_weighed_by_their_time():
    total = Cost(1, pace=2, handover=4).then(Cost(3, pace=6, handover=8)).then(Cost(9))
    assert (total.pace, total.handover) == (5, 7)


def test_a_rest_ends_when_the_cores_are_close_and_is_given_up_if_they_never_are(monkeypatch):
    asked, answers = [], iter([True, True, False])
    monkeypatch.setattr(pace, "_idle_handover", lambda _: (asked.append(1), next(answers, True)))
    monkeypatch.setattr(pace, "_LONGEST_REST", 0.3)
    placement = pace.Placement()
    placement.settle([0])
    placement.settle([0, 1])
    assert len(asked) == 3
    placement.settle([0, 1])
    placement.settle([0, 1])
    asked.clear()
    placement.settle([0, 1])
    assert not asked


def test_checking_the_distance_leaves_the_callers_cores_alone():
    cores = os.sched_getaffinity(0)
    pace._idle_handover(sorted(cores))
    assert os.sched_getaffinity(0) == cores


@pytest.mark.parametrize("threads", [1, 2])
def test_a_trial_stores_the_readings_of_each_phase(bench, tmp_path, threads):
    (trial,) = bench(
        spy("Recorder", log=tmp_path / "log", mode="trained"), threads=threads
    ).to_dict("records")
    for phase in "setup", "project":
        assert trial[f"{phase}_pace_s"] > 0
        assert trial[f"{phase}_handover_s"] > 0
