"""Folders that earlier releases stored. Release 0.1.0 wrote ``format1``, and 0.2.0 ``format2``."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from projbench import compare, load_results
from projbench.api.reporting import rebuild

OLD = [Path(__file__).parent / f"format{number}" for number in (1, 2)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("old", OLD, ids=lambda path: path.name)
def test_it_opens_whole(old, tmp_path):
    then, now = pd.read_parquet(old / "results.parquet"), load_results(old)
    pd.testing.assert_frame_equal(now[then.columns], then, check_dtype=False)
    assert not compare(old / "results.parquet", old)["verdict"].any()
    assert "Layouts" in rebuild([shutil.copytree(old, tmp_path / "run")]).read_text()


def test_a_data_set_keeps_its_fingerprint(bench):
    table = bench(suite=OLD[0] / "suite.yaml", datasets=None, dry_run=False)
    assert set(table["data_fingerprint"]) == set(load_results(OLD[0])["data_fingerprint"])
