import random
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

from projbench import InputError, embed, score
from tests.helpers import calls, projbench, spy

IDS = ["=1+1", *(f"{number:05}" for number in range(1, 600))]


@pytest.fixture
def rows(digits):
    return digits[0][:600]


@pytest.fixture
def table(rows, tmp_path):
    pd.DataFrame(rows).add_prefix("p").assign(name=IDS).to_parquet(tmp_path / "rows.parquet")
    return tmp_path / "rows.parquet"


def test_every_row_comes_out_in_order_with_its_id(table, rows, tmp_path):
    expected = PCA(2).fit_transform(rows)
    for suffix in "npy", "csv", "parquet":
        layout = embed(table, "pca", id="name", out=tmp_path / f"out.{suffix}")
        np.testing.assert_allclose(layout, expected, atol=1e-4)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), layout)
    assert np.load(tmp_path / "out.ids.npy").tolist() == IDS
    assert pd.read_parquet(tmp_path / "out.parquet")["name"].tolist() == IDS
    text = pd.read_csv(tmp_path / "out.csv", dtype={"name": str})
    assert text["name"].tolist() == ["'=1+1", *IDS[1:]]
    np.testing.assert_array_equal(text[["x", "y"]].to_numpy("f4"), layout)


def test_a_trained_method_streams_and_a_direct_one_sees_all(rows, tmp_path, monkeypatch):
    monkeypatch.setattr("projbench.api.embedding._STREAMED_VALUES", 64 * 250)
    for mode, sizes in ("trained", [50, 250, 250, 100]), ("direct", [600]):
        recorder = spy("Recorder", log=tmp_path / mode, seconds=0, mode=mode)
        np.testing.assert_array_equal(embed(rows, recorder, train_size=50), rows[:, :2])
        assert [len(entry["rows"]) for entry in calls(tmp_path / mode)] == sizes


@pytest.mark.parametrize(
    "method", ["ssnp[epochs=2]", "nnp[teacher=pca,epochs=2]", "pca[whiten=true]"]
)
def test_a_saved_model_lays_out_new_rows_the_same_way_and_is_no_pickle(table, tmp_path, method):
    model = tmp_path / "model.npz"
    layout = embed(table, method, id="name", distance="cosine", save_model=model, device="cpu")
    assert "pickle" not in np.load(model)
    reordered = pd.read_parquet(table).iloc[100:, ::-1].drop(columns="name")
    np.testing.assert_allclose(embed(3 * reordered, model=model), layout[100:], atol=1e-4)
    with pytest.raises(InputError, match="takes 64 features"):
        embed(np.ones((5, 3)), model=model)


def test_any_other_model_is_unpickled_only_if_trusted(rows, tmp_path):
    model = tmp_path / "model.npz"
    layout = embed(rows, "sklearn.decomposition:TruncatedSVD[mode=trained]", save_model=model)
    with pytest.raises(InputError, match="--trust-model"):
        embed(rows, model=model)
    np.testing.assert_array_equal(embed(rows, model=model, trust_model=True), layout)


def test_bad_requests_lose_nothing(table, rows, tmp_path):
    before = table.read_bytes()
    for arguments, message in [
        ({"out": table}, "would overwrite"),
        ({"out": tmp_path / "out.xlsx"}, "end its name with"),
        ({"method": "tsne", "save_model": tmp_path / "m"}, "trained mode"),
        ({"method": None, "model": table}, "not a model"),
        ({"method": "ssnp[labels=given]"}, "pass --label"),
    ]:
        with pytest.raises(InputError, match=message):
            embed(table, **{"method": "pca", "id": "name"} | arguments)
    with pytest.raises(InputError, match="NaN at row 590, column 0"):
        embed(np.where(np.eye(600, 64, -590), np.nan, rows), "pca", out=tmp_path / "out.npy")
    with pytest.raises(InputError, match=r"needs 32,000\.0 GB"):
        embed(np.broadcast_to(np.float32([1, 2]), (10**6, 2)), "mds")
    assert (list(tmp_path.iterdir()), table.read_bytes()) == ([table], before)


@pytest.mark.slow
def test_the_command_is_quiet_and_its_output_can_be_scored(table, rows, tmp_path):
    noisy = tmp_path / "noisy.py"
    noisy.write_text(
        "import os\nclass Noisy:\n    def fit_transform(self, rows):\n"
        "        print('chatter'); os.write(2, b'chatter')\n        return rows[:, 20:22]\n"
    )
    out = tmp_path / "out.csv"
    done = projbench("embed", table, "--method", f"{noisy}:Noisy", "--id", "name", "--out", out)
    assert done.stdout == f"600 rows: {out}\n"
    assert "chatter" not in done.stderr
    assert "600 rows, 64 features (no labels; IDs from name; used p0, p1," in done.stderr
    pd.read_csv(out, dtype=str)[::-1].to_csv(out, index=False)
    scored = projbench("score", f"{table}[id=name]", out, "--metric", "continuity")
    assert f"{score(rows, rows[:, 20:22])['continuity'].value:.4f}" in scored.stdout


def test_a_model_keeps_the_scaling_that_it_was_trained_with(tmp_path):
    raw, model = load_digits().data, tmp_path / "model.npz"
    np.save(tmp_path / "raw.npy", raw)
    for source in "digits", Path(tmp_path, "raw.npy[scale=minmax]"):
        layout = embed(source, "pca", save_model=model)
        np.testing.assert_allclose(embed(raw[:9], model=model), layout[:9], atol=1e-5)
        np.testing.assert_allclose(embed(source, model=model), layout, atol=1e-5)
    embed(raw, "pca", save_model=model)
    for scaled in "digits", Path(tmp_path, "raw.npy[scale=minmax]"):
        with pytest.raises(InputError, match="scaled by its own ranges"):
            embed(scaled, model=model)


@pytest.mark.parametrize("kind", [np.asarray, sparse.csr_matrix])
def test_features_are_matched_by_name_for_a_model_and_across_shards(rows, tmp_path, kind):
    anndata = pytest.importorskip("anndata")
    cells = anndata.AnnData(kind(rows), var=pd.DataFrame(index=[f"gene{n}" for n in range(64)]))
    (tmp_path / "shards").mkdir()
    cells.write_h5ad(tmp_path / "cells.h5ad")
    cells[:300].copy().write_h5ad(tmp_path / "shards" / "1.h5ad")
    cells[300:, ::-1].copy().write_h5ad(later := tmp_path / "shards" / "2.h5ad")
    layout = embed(tmp_path / "cells.h5ad", "pca", save_model=(model := tmp_path / "model.npz"))
    np.testing.assert_allclose(embed(later, model=model), layout[300:], atol=1e-4)
    np.testing.assert_allclose(embed(tmp_path / "shards", "pca"), layout, atol=1e-4)
    cells.var_names = cells.var_names.str.upper()
    cells.write_h5ad(later)
    with pytest.raises(InputError, match="lacks the model's columns"):
        embed(later, model=model)
    with pytest.raises(InputError, match="feature columns differs"):
        embed(tmp_path / "shards", "pca")


def test_the_callers_generators_are_left_as_they_were(rows, device):
    def draws(meanwhile):
        for seed in random.seed, np.random.seed, torch.manual_seed:
            seed(123)
        torch.rand(1, device=device)
        meanwhile()
        return (
            random.random(),
            np.random.random(),
            *(float(torch.rand(1, device=d)) for d in ("cpu", device)),
        )

    for method in spy("Random"), "ae[epochs=1]":
        assert draws(partial(embed, rows, method, device=device)) == draws(lambda: None)
