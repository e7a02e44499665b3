"""Folders that earlier releases stored. ``format1`` is as release 0.1.0 wrote it."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from projbench import compare, load_results
from projbench.api.reporting import rebuild

OLD = Path(__file__).parent / "format1"


@pytest.mark.filterwarnings("error")
def test_format_1_opens_whole(tmp_path):
    then, now = pd.read_parquet(OLD / "results.parquet"), load_results(OLD)
    pd.testing.assert_frame_equal(now[then.columns], then, check_dtype=False)
    assert not compare(OLD / "results.parquet", OLD)["verdict"].any()
    assert "Layouts" in rebuild([shutil.copytree(OLD, tmp_path / "run")]).read_text()


def test_a_data_set_keeps_its_fingerprint(bench):
    table = bench(suite=OLD / "suite.yaml", datasets=None, dry_run=False)
    assert set(table["data_fingerprint"]) == set(load_results(OLD)["data_fingerprint"])
