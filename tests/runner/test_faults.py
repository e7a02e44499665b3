import time

import psutil
import pytest

from projbench import load_results
from tests.helpers import running, spy

pytestmark = pytest.mark.slow

SIZES = [100, 200, 300]


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("raise", "RuntimeError: no luck"),
        ("exit", "called exit(3)"),
        ("segfault", "SIGSEGV"),
        ("abort", "SIGABRT"),
        ("native-exit", "exited with 0"),
        ("nan", "NaN at row 0"),
        ("shape", "shape (199, 2)"),
    ],
)
def test_a_failure_costs_one_row(bench, how, message):
    table = bench(spy("Faulty", how=how), sizes=SIZES, metrics=["trustworthiness"])
    assert table["status"].tolist() == ["ok", "failed", "ok"]
    assert message in table["message"][1]
    assert table["trustworthiness"].notna().tolist() == [True, False, True]


@pytest.mark.parametrize("how", ["memory", "cuda-oom"])
def test_running_out_of_memory_skips_larger_sizes(bench, how):
    table = bench(spy("Faulty", how=how), sizes=SIZES)
    assert table["status"].tolist() == ["ok", "out_of_memory", "skipped"]
    assert "ran out of memory at 200 rows" in table["message"][2]


def test_a_memory_limit_is_enforced_and_lifting_it_reruns_the_trial(bench):
    hoarder = spy("Hoarder", megabytes=600, seconds=0.5)
    first = bench(hoarder, memory_limit_gb=0.4)
    assert first["status"].tolist() == ["out_of_memory"]
    assert bench(hoarder, memory_limit_gb=0.4)["finished"].tolist() == first["finished"].tolist()
    assert bench(hoarder)["status"].tolist() == ["ok"]


def test_a_trial_that_cannot_fit_is_skipped_with_what_it_needs(bench):
    table = bench("mds", "isomap", sizes=["1M"])
    assert table["status"].tolist() == ["skipped", "skipped"]
    assert all("needs about 32,000.0 GB" in message for message in table["message"])


def test_a_hang_in_native_code_is_killed_with_what_it_started(bench, tmp_path):
    from projbench.scheduling.observer import Observer

    class Watch(Observer):
        def finished(self, record):
            if record.status == "timeout":
                self.ended = time.time()

    log, watch = tmp_path / "log", Watch()
    table = bench(
        spy("Faulty", how="hang", log=log), spy("First"), sizes=SIZES, timeout=1, observer=watch
    )
    assert table["status"].tolist() == ["ok", "timeout", "skipped", "ok", "ok", "ok"]
    assert "timed out at 200 rows" in table["message"][2]
    assert "in fit_transform" in (tmp_path / "run" / "logs" / f"{table['key'][1]}.txt").read_text()
    *pids, began = log.read_text().split()
    assert watch.ended - float(began) < 1 + 5
    assert not running([psutil.Process(int(pid)) for pid in pids if psutil.pid_exists(int(pid))])


def test_a_timeout_stands_until_it_is_raised(bench):
    slow = spy("First", per_row=0.004)
    assert bench(slow, sizes=SIZES, timeout=0.6)["status"].tolist() == ["ok", "timeout", "skipped"]
    again = bench(slow, sizes=SIZES, timeout=0.6, dry_run=True)
    assert again["action"].tolist() == ["stored", "stored", "skip"]
    assert bench(slow, sizes=SIZES, timeout=5)["status"].tolist() == ["ok"] * 3


def test_each_trial_can_be_read_as_soon_as_it_ends(bench, tmp_path):
    from projbench.scheduling.observer import Observer

    class Reader(Observer):
        counts = ()

        def finished(self, record):
            self.counts += (len(load_results(tmp_path / "run")),)

    bench(spy("First"), sizes=SIZES, observer=(reader := Reader()))
    assert reader.counts == (1, 2, 3)


def test_too_few_rows_to_score_leaves_the_timing(bench):
    row = bench(spy("First"), sizes=[10]).iloc[0]
    assert (row["status"], row["total_s"] > 0) == ("ok", True)
    assert "k = 7 must be under half" in row["message"]
