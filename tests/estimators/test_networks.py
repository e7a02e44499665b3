import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from projbench import NNP, SSNP, TSNE, Autoencoder, InputError, score
from projbench.estimators.networks import inference, training
from projbench.estimators.networks.settings import ARCHITECTURES


def shapes(stack):
    return [len(bias) for _, bias in stack.layers]


@parametrize_with_checks(
    [
        NNP(teacher="pca", epochs=2, device="cpu"),
        SSNP(epochs=2, n_clusters=2, device="cpu"),
        Autoencoder(epochs=2, device="cpu"),
        TSNE(perplexity=2, max_iter=10, device="cpu"),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("recipe", ["paper", "tuned"])
@pytest.mark.parametrize("kind", [NNP, SSNP, Autoencoder])
@pytest.mark.slow
def test_networks_beat_pca_on_unseen_rows(digits, kind, recipe, device):
    rows, labels = digits
    epochs = {"epochs": 40} if recipe == "paper" else {}
    model = kind(recipe=recipe, device=device, random_state=0, **epochs).fit(rows[:1200])
    layouts = model.transform(rows[1200:]), PCA(2).fit(rows[:1200]).transform(rows[1200:])
    ours, linear = (score(rows[1200:], layout, labels[1200:]) for layout in layouts)
    for metric in "trustworthiness", "neighborhood_hit":
        assert ours[metric].value > linear[metric].value + 0.02


def test_paper_recipes_are_the_papers(digits):
    rows = digits[0][:100]
    nnp = NNP(recipe="paper", teacher="pca", epochs=1).fit(rows)
    assert shapes(nnp.encoder_) == [600, 240, 600, 2]
    chosen = nnp.resolved(100, 64)
    assert (chosen.loss, chosen.noise_after, chosen.patience, chosen.dropout) == (
        "mae",
        0.01,
        10,
        0,
    )
    ssnp, ae = SSNP(recipe="paper").fit(rows), Autoencoder(recipe="paper").fit(rows)
    assert shapes(ssnp.encoder_) == shapes(ae.encoder_) == [512, 128, 32, 2]
    assert shapes(ssnp.decoder_) == [32, 128, 512, 64]
    assert shapes(ssnp.classifier_) == [32, 128, 512, 20]
    for model, bottleneck, init in (ssnp, "tanh", "he"), (ae, "linear", "glorot"):
        chosen = model.resolved(100, 64)
        assert (chosen.bottleneck, chosen.init, model.epochs_) == (bottleneck, init, 10)
        assert (chosen.batch_size, chosen.learning_rate, chosen.schedule) == (32, 1e-3, "constant")


@pytest.mark.parametrize(
    "change",
    [
        {"l1": 0.01},
        {"l2": 0.01},
        {"max_norm": 0.5},
        {"optimizer": "sgd"},
        {"loss": "mse"},
        {"loss": "logcosh"},
        {"loss": "huber", "huber_delta": 0.1},
        {"noise_before": 0.01},
        {"noise_after": 0},
        {"dropout": 0.2},
        {"architecture": "small-wide"},
        {"architecture": (9,)},
        {"teacher": "isomap[n_neighbors=30]"},
        {"init": "glorot"},
        {"schedule": "one-cycle"},
    ],
    ids=str,
)
def test_each_nnp_parameter_has_an_effect(digits, change, device):
    rows = digits[0][:200]
    base = {"recipe": "paper", "teacher": "pca", "epochs": 2, "architecture": "small-straight"}
    plain, changed = (
        NNP(**params, device=device, random_state=0).fit_transform(rows)
        for params in (base, base | change)
    )
    assert np.isfinite(changed).all()
    assert np.abs(plain - changed).max() > 1e-4


def test_the_ten_architectures_have_the_papers_sizes():
    assert sorted(map(sum, ARCHITECTURES.values())) == [360] * 3 + [720] * 3 + [1024] + [1440] * 3


def test_max_norm_holds(digits, device):
    model = NNP(recipe="paper", teacher="pca", epochs=1, max_norm=0.5, device=device).fit(
        digits[0][:200]
    )
    assert max(np.linalg.norm(w, axis=1).max() for w, _ in model.encoder_.layers[:-1]) < 0.5001


def test_early_stopping_restores_the_best_epoch(digits):
    rows, noise = digits[0][:300], np.random.default_rng(0).random((300, 2))
    params = {
        "recipe": "paper",
        "teacher": "precomputed",
        "architecture": (32,),
        "random_state": 0,
        "device": "cpu",
    }
    stopped = NNP(**params).fit(rows, noise)
    assert stopped.epochs_ < 200
    best = NNP(**params, epochs=stopped.epochs_ - 10).fit(rows, noise)
    np.testing.assert_array_equal(stopped.transform(rows), best.transform(rows))


def test_nnp_learns_a_given_layout(digits, device):
    rows = digits[0]
    layout = PCA(2).fit_transform(rows) * [1000, 0.001]
    found = (
        NNP(teacher="precomputed", device=device, random_state=0).fit(rows, layout).transform(rows)
    )
    assert np.abs(found - (layout - layout.min(0)) / np.ptp(layout, axis=0)).mean() < 0.04
    with pytest.raises(InputError, match=r"must have shape \(1797, 2\)"):
        NNP(teacher="precomputed").fit(rows, layout[:5])


@pytest.mark.parametrize(
    "labels", ["kmeans", "agglomerative", "dbscan", "gmm", "spectral", "affinity"]
)
def test_ssnp_learns_each_clustering(labels):
    rng = np.random.default_rng(0)
    rows = np.vstack([rng.normal(size=(300, 5)) + 20 * np.eye(5)[np.arange(300) % 3], [[60.0] * 5]])
    params = {"damping": 0.7, "preference": -1000} if labels == "affinity" else None  # to converge
    model = SSNP(
        labels=labels, n_clusters=3, eps=3, clustering_params=params, epochs=30, random_state=0
    ).fit(rows)
    assert len(model.classes_) >= 3
    assert (labels == "dbscan") == (-1 in model.classes_)
    assert np.mean(model.predict(rows) == model.training_labels_) > 0.9


@pytest.mark.parametrize("classes", [1, 2])
def test_ssnp_with_one_or_two_given_classes(digits, classes, device):
    rows, labels = (part[digits[1] < classes] for part in digits)
    names = np.array(["zero", "one"])[labels]
    model = SSNP(labels="given", device=device, random_state=0).fit(rows, names)
    assert np.mean(model.predict(rows) == names) > 0.98


@pytest.mark.parametrize(
    "change",
    [{"bottleneck": name} for name in ("linear", "relu", "leaky_relu", "sigmoid")]
    + [
        {"init": "glorot"},
        {"init": "uniform"},
        {"l2": 0.5},
        {"clustering_params": {"max_iter": 1}},
    ],
    ids=str,
)
def test_each_ssnp_parameter_has_an_effect(digits, change):
    plain, changed = (
        SSNP(recipe="paper", epochs=1, random_state=0, **params).fit_transform(digits[0][:300])
        for params in ({}, change)
    )
    assert np.abs(plain - changed).max() > 1e-4


@pytest.mark.parametrize("recipe", ["paper", "tuned"])
def test_one_global_scale_keeps_geometry_and_the_inverse_is_in_the_users_units(
    digits, recipe, device
):
    rows = digits[0][:600].astype(np.float64) * np.linspace(0.1, 2, 64)
    moved = rows * 1024 + 2.0**36 * np.arange(64)
    near, far = (
        Autoencoder(recipe=recipe, epochs=3, device=device, random_state=0).fit(x)
        for x in (rows, moved)
    )
    np.testing.assert_allclose(far.transform(moved), near.transform(rows), atol=0.05)
    rebuilt = far.inverse_transform(far.transform(moved))
    assert np.mean((rebuilt - moved) ** 2) < 1.5 * moved.var(axis=0).mean()
    # Scaling each feature by itself would make the network blind to this stretch.
    stretched = Autoencoder(recipe=recipe, epochs=3, device=device, random_state=0).fit(
        digits[0][:600]
    )
    assert np.abs(stretched.transform(digits[0][:600]) - near.transform(rows)).max() > 0.2


def test_projection_is_the_same_in_any_chunks_and_storage(digits, device, monkeypatch):
    rows = digits[0]
    model = Autoencoder(epochs=1, device=device, random_state=0).fit(rows)
    expected = rows.astype(np.float64)
    for number, (weight, bias) in enumerate(model.encoder_.layers):
        expected = (expected.clip(0) if number else expected) @ weight.T + bias
    monkeypatch.setattr(inference, "_CHUNK_VALUES", 64 * 100)
    for given in rows, sparse.csr_array(rows), np.asfortranarray(rows), rows.astype(np.float16):
        np.testing.assert_allclose(model.transform(given), expected, atol=1e-4)
    spoiled = rows.copy()
    spoiled[1500, 3] = np.inf
    with pytest.raises(InputError, match="infinity at row 1500, column 3"):
        model.transform(spoiled)


def test_works_in_a_pipeline_and_leaves_global_state_alone(digits):
    before = torch.get_rng_state()
    pipeline = make_pipeline(StandardScaler(), SSNP(epochs=1, random_state=0)).set_output(
        transform="pandas"
    )
    assert list(pipeline.fit_transform(digits[0][:200])) == ["ssnp0", "ssnp1"]
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.slow
def test_a_pickled_model_works_without_a_gpu(digits, device, tmp_path):
    rows = digits[0][:200]
    model = SSNP(epochs=1, device=device).fit(rows)
    (tmp_path / "model").write_bytes(pickle.dumps((model, rows, model.transform(rows))))
    program = (
        "import pickle, sys, numpy\n"
        "model, rows, expected = pickle.load(open(sys.argv[1], 'rb'))\n"
        "numpy.testing.assert_allclose(model.transform(rows), expected, atol=1e-4)"
    )
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    assert (
        subprocess.run(
            [sys.executable, "-c", program, tmp_path / "model"], env=environment
        ).returncode
        == 0
    )


@pytest.mark.gpu
@pytest.mark.parametrize("recipe", ["paper", "tuned"])
def test_a_captured_step_trains_as_a_plain_one_does(digits, recipe, monkeypatch):
    def layout():
        return SSNP(
            recipe=recipe, labels="given", epochs=2, device="cuda", random_state=0
        ).fit_transform(*digits)

    captured = layout()
    monkeypatch.setattr(training, "_GraphedStep", lambda step: step)
    np.testing.assert_allclose(captured, layout(), atol=1e-3)


@pytest.mark.parametrize("kind", [SSNP, TSNE])
def test_the_callers_torch_settings_do_not_reach_a_fit(digits, kind):
    expected = kind(random_state=0).fit_transform(digits[0][:100])
    torch.set_default_dtype(torch.float64)
    try:
        with torch.no_grad():
            np.testing.assert_array_equal(
                kind(random_state=0).fit_transform(digits[0][:100]), expected
            )
    finally:
        torch.set_default_dtype(torch.float32)
