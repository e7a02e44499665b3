import json
import os
import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from projbench import InputError, load_results
from projbench.analysis.curves import with_curves
from projbench.api.reporting import rebuild
from projbench.api.scoring_files import score_files
from projbench.data.catalogue import load_dataset
from projbench.results.store import Store
from tests.helpers import spy

pytestmark = pytest.mark.slow

HOSTILE = "=1+1 </script><b>x</b> a_b%"


@pytest.fixture(scope="module")
def folder(ray_instance, tmp_path_factory):
    from projbench import run

    path = tmp_path_factory.mktemp("report")
    methods = ["pca", spy("First", name=HOSTILE), spy("Faulty", how="raise", name="faulty")]
    run(
        datasets=["digits"],
        methods=methods,
        sizes=[200, 1000, 5000],
        repeats=3,
        metrics=["trustworthiness", "continuity"],
        out=path,
        device="cpu",
    )
    return path


def charts(folder):
    found = re.findall(
        r'<script type="application/json">(.*?)</script>', (folder / "report.html").read_text()
    )
    return {spec["title"]["text"].split(":")[0]: spec for spec in map(json.loads, found)}


def points(spec):
    """The plotted rows, wherever Altair has put them."""
    tables = [
        *spec.get("datasets", {}).values(),
        *(p.get("data", {}).get("values", []) for p in [spec, *spec["layer"]]),
    ]
    return pd.DataFrame(next(table for table in tables if table and "curve" in table[0]))


def test_time_runs_on_past_the_real_rows_and_quality_stops_there(folder):
    found = charts(folder)
    assert {
        "Total time",
        "Projection alone",
        "Setup time",
        "Peak memory",
        "Continuity",
    } <= found.keys()
    time, quality = points(found["Total time"]), points(found["Trustworthiness"])
    assert (time["n_samples"].max(), quality["n_samples"].max()) == (5000, 1000)
    assert "grown past 1,797" in json.dumps(found["Total time"])
    measured = load_results(folder).query("method == 'pca' and n_samples == 1000")["total_s"]
    (plotted,) = time.query("curve == 'pca (CPU)' and n_samples == 1000").itertuples()
    np.testing.assert_allclose(
        [plotted.low, plotted.value, plotted.high], measured.quantile([0, 0.5, 1])
    )


def test_the_page_opens_with_findings_and_has_every_part(folder):
    page = (folder / "report.html").read_text()
    assert page.index("<h2>Findings</h2>") == page.index("<h2")
    assert "Best trustworthiness: pca (CPU) from 200 to 1K rows" in page
    assert {"Throughput", "Trustworthiness and time at 1K rows"} <= charts(folder).keys()
    assert page.count('alt="Shepard diagrams') == page.count('alt="Layouts') == 3
    assert "medians over 3 seeds" in page


def test_a_shepard_diagram_has_the_true_distances(folder):
    row = load_results(folder).query("method == 'pca' and n_samples == 200").iloc[0]
    stored = Store(folder).layout(row["key"])
    rows = load_dataset("digits", "").rows[stored["rows"]]
    pairs = np.column_stack([pdist(rows), pdist(stored["layout"])])
    assert KDTree(pairs).query(stored["distances"])[0].max() < 1e-5


def test_predictions_are_drawn_apart_from_measurements(folder, tmp_path):
    page = rebuild([folder], tmp_path, predict="10k,100M").read_text()
    assert "withheld: " in page
    assert "<h3>Predictions</h3>" not in (folder / "report.html").read_text()
    layers = json.dumps(charts(tmp_path)["Total time"]["layer"])
    assert '"filled": false' in layers
    assert '"text": "predicted"' in layers


def test_names_stay_text_and_failures_are_explained(folder):
    page = (folder / "report.html").read_text()
    assert "<b>x</b>" not in page
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert "RuntimeError: no luck" in page
    assert f"'{HOSTILE}" in set(pd.read_csv(folder / "results.csv")["method"])
    assert HOSTILE in set(pd.read_parquet(folder / "results.parquet")["method"])


def test_every_chart_draws_in_a_browser_with_no_network(folder, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium on the PATH")
    flags = """--headless --disable-gpu --disable-quic --no-first-run
        --disable-background-networking --disable-component-update --disable-sync
        --virtual-time-budget=10000 --enable-logging=stderr"""
    done = subprocess.run(
        [
            chromium,
            *flags.split(),
            *["--no-sandbox"] * (os.geteuid() == 0),
            "--host-resolver-rules=MAP * ~NOTFOUND",
            f"--user-data-dir={tmp_path}",
            "--dump-dom",
            (folder / "report.html").as_uri(),
        ],
        capture_output=True,
        text=True,
        timeout=120,
    )
    drawn = done.stdout.split("<script>")[0]
    assert "CONSOLE" not in done.stderr
    assert drawn.count('class="marks"') == len(charts(folder))
    assert not re.search(r'(src|href)="(?!data:|#)', drawn)


def test_runs_merge_but_no_curve_mixes_hardware(folder, tmp_path):
    other = Store(shutil.copytree(folder, tmp_path / "other"))
    for record in map(other.trial, other.keys()):
        other.put_trial(replace(record, hardware="Another CPU", finished="later"))
    with pytest.raises(InputError, match="own report would be lost"):
        rebuild([folder, other.folder], folder)
    rebuild([folder, other.folder], tmp_path / "merged", export=True)
    merged = with_curves(pd.read_parquet(tmp_path / "merged" / "results.parquet")).query(
        "status == 'ok'"
    )
    assert merged.groupby("curve")["hardware"].nunique().tolist() == [1] * 6
    assert "pca (CPU, Another CPU)" in set(
        points(charts(tmp_path / "merged")["Total time"])["curve"]
    )
    assert r"a\_b\%" in (tmp_path / "merged" / "tables" / "1-digits-medians.tex").read_text()
    for suffix, start in ("svg", b"<svg"), ("png", b"\x89PNG"), ("pdf", b"%PDF"):
        assert (
            (tmp_path / "merged" / "figures" / f"1-digits-total_s.{suffix}")
            .read_bytes()
            .startswith(start)
        )


def test_merging_keeps_different_k_apart_and_spares_other_peoples_files(folder, bench, tmp_path):
    bench("pca", datasets=["digits"], sizes=[200], k=40, train_size="10k", threads=None)
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(InputError, match="would overwrite"):
        rebuild([folder, tmp_path / "run"], tmp_path)
    rebuild([folder, tmp_path / "run"], tmp_path / "merged")
    curves = set(points(charts(tmp_path / "merged")["Continuity"])["curve"])
    assert {"pca (CPU, k = 7)", "pca (CPU, k = 40)"} <= curves


def test_a_stored_layout_is_scored_against_its_own_rows(folder):
    row = load_results(folder).query("method == 'pca' and n_samples == 200").iloc[0]
    assert row["n_scored"] == row["n_ranked"]
    found = score_files("digits", folder / "layouts" / f"{row['key']}.npz", None)
    assert found["trustworthiness"].value == row["trustworthiness"]


def test_a_folder_from_a_newer_release_is_refused(folder, tmp_path):
    manifest = json.loads((folder / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps(manifest | {"format": 99}))
    with pytest.raises(InputError, match="newer projbench"):
        load_results(tmp_path)
