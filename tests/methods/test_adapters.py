import inspect
import sys
import types

import numpy as np
import pytest

from projbench import InputError, score
from projbench.methods.adapters.comparable import describe_schedule
from projbench.methods.base import Context
from projbench.methods.registry import METHOD_NAMES, adapter_class
from projbench.methods.variant import Variant
from tests.helpers import spy

GPU_ONLY = [name for name in METHOD_NAMES if adapter_class(name).devices == ("cuda",)]
RUNNABLE = [
    pytest.param(name, mode, marks=[pytest.mark.slow] * (name == "umap"))  # it compiles for minutes
    for name in METHOD_NAMES
    if name not in GPU_ONLY
    for mode in adapter_class(name).modes
]

# The constructors' parameters, as tsnecuda 4.0.1 and cuML 26.10 publish them.
SIGNATURES = {
    "tsnecuda": """n_components perplexity early_exaggeration learning_rate num_neighbors
        force_magnify_iters pre_momentum post_momentum theta epssq n_iter n_iter_without_progress
        min_grad_norm perplexity_epsilon metric init return_style num_snapshots verbose random_seed
        device magnitude_factor""",
    "cuml-tsne": """n_components perplexity early_exaggeration late_exaggeration learning_rate
        max_iter min_grad_norm metric init random_state method angle n_neighbors exaggeration_iter
        pre_momentum post_momentum learning_rate_method square_distances precomputed_knn
        output_type""",
    "cuml-umap": """n_neighbors n_components metric n_epochs learning_rate min_dist spread
        negative_sample_rate init hash_input random_state force_serial_epochs build_algo build_kwds
        device_ids output_type""",
}


def check_layout(name, mode, digits, device):
    rows, labels = (part[:700] for part in digits)
    method = Variant.of(f"{name}[mode={mode}]").method
    if device == "cuda" and (reason := method.unavailable()):
        pytest.skip(reason)
    model = method.build(Context(400, 64, threads=2, device=device, classes=10))
    if mode == "trained":
        layout, rows, labels = model.fit(rows[:400]).transform(rows[400:]), rows[400:], labels[400:]
    else:
        layout, rows, labels = model.fit_transform(rows[:400]), rows[:400], labels[:400]
    assert score(rows, layout, labels)["trustworthiness"].value > 0.78


@pytest.mark.parametrize(("name", "mode"), RUNNABLE)
def test_every_cpu_method_lays_out_digits_in_each_of_its_modes(name, mode, digits):
    check_layout(name, mode, digits, "cpu")


@pytest.mark.gpu
@pytest.mark.parametrize(
    "name", ["nnp", "ssnp", "ae", "tsne", "torchdr-umap", "cuml-tsne", "cuml-umap"]
)
def test_gpu_methods_lay_out_digits(name, digits):
    check_layout(name, adapter_class(name).modes[0], digits, "cuda")


@pytest.fixture
def stand_ins(monkeypatch):
    """Modules that take only the published parameters, and keep what they are given."""

    def stand_in(name):
        class Estimator:
            def __init__(self, **params):
                assert params.keys() <= set(SIGNATURES[name].split())
                made.append(params)

            def fit_transform(self, X, y=None):
                return y

        return Estimator

    made = []
    modules = {
        "tsnecuda": {"TSNE": stand_in("tsnecuda")},
        "cuml": {},
        "cuml.manifold": {"TSNE": stand_in("cuml-tsne"), "UMAP": stand_in("cuml-umap")},
    }
    for name, contents in modules.items():
        monkeypatch.setitem(sys.modules, name, types.SimpleNamespace(**contents))
    return made


def build(spec, rows=120_000, seed=0):
    return Variant.of(spec).method.build(Context(rows, 50, seed=seed, device="cuda"))


def test_cuml_tsne_is_told_not_to_override_its_settings(stand_ins):
    build("cuml-tsne[perplexity=40]")
    expected = {
        "learning_rate_method": "none",
        "n_neighbors": 120,
        "max_iter": 750,
        "pre_momentum": 0.8,
        "learning_rate": 10_000,
    }
    assert expected.items() <= stand_ins[0].items()


def test_a_seed_does_not_force_cuml_umap_into_brute_force(stand_ins):
    build("cuml-umap")
    build("cuml-umap", rows=5000)
    assert [params["build_algo"] for params in stand_ins] == ["nn_descent", "brute_force_knn"]
    assert stand_ins[0]["n_epochs"] == stand_ins[1]["n_epochs"]


def test_tsnecuda_gets_enough_neighbours_and_a_seeded_start(stand_ins, digits):
    starts = [
        build("tsnecuda[init=random]", seed=seed).fit_transform(digits[0]) for seed in (1, 1, 2)
    ]
    assert {"num_neighbors": 90, "perplexity": 30, "n_iter": 750}.items() <= stand_ins[0].items()
    assert starts[0].shape == (1797, 2)
    assert starts[0].std() == pytest.approx(1e-4, rel=0.1)
    assert np.array_equal(starts[0], starts[1])
    assert not np.array_equal(starts[0], starts[2])


def test_torchdr_is_passed_nothing_that_its_keyword_catch_all_would_swallow():
    import torchdr

    passed = Variant.of("torchdr-umap").method.settings(Context(100, 5))
    assert passed.keys() - inspect.signature(torchdr.UMAP).parameters.keys() == {
        "process_duplicates"
    }
    assert torchdr.UMAP(**passed).process_duplicates is False  # its base class takes that one


def test_torchdr_lays_out_duplicate_rows_without_removing_them(digits):
    rows = np.repeat(digits[0][:100], 3, axis=0)
    layout = (
        Variant.of("torchdr-umap[n_epochs=30]").method.build(Context(300, 64)).fit_transform(rows)
    )
    assert np.isfinite(layout).all()


def test_the_recorded_schedules_are_what_the_libraries_run(digits, monkeypatch):
    import openTSNE.tsne
    from sklearn.manifold import _t_sne

    def watch(owner, name, scale):
        def watched(*arguments, **options):
            phases.append((options["learning_rate"] * scale, options["momentum"]))
            return original(*arguments, **options)

        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, watched)

    watch(_t_sne, "_gradient_descent", 4)
    watch(openTSNE.tsne.gradient_descent, "__call__", 1)
    for name in "sklearn-tsne", "opentsne":
        phases, method, context = [], Variant.of(f"{name}[max_iter=260]").method, Context(240, 64)
        (model := method.build(context)).fit_transform(digits[0][:240])
        assert method.descent_schedule(context) == describe_schedule(*zip(*phases, strict=True))
        assert model.kl_divergence_ > 0


def test_umap_uses_its_newer_pipeline_unless_asked():
    chosen = [
        Variant.of(s).method.settings(Context(100, 5))
        for s in ("umap", "umap[compatibility_layout=true]")
    ]
    assert [settings["compatibility_layout"] for settings in chosen] == [False, True]


def test_a_class_says_its_mode_or_is_asked_for_it():
    assert Variant.of(spy("First")).mode == "direct"
    assert Variant.of(spy("OnlyOnGpu")).devices == ("cuda",)
    assert Variant.of("sklearn.decomposition:TruncatedSVD[mode=trained]").mode == "trained"
    for spec, message in [
        ("sklearn.decomposition:TruncatedSVD", "Say which is meant"),
        (spy("First", mode="trained"), "needs a fit method"),
        (spy("First", second=1), "Did you mean 'seconds'"),
        (spy("Frist"), "Did you mean 'First'"),
    ]:
        with pytest.raises(InputError, match=message):
            Variant.of(spec)
