import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from projbench import InputError
from projbench.data.catalogue import load_dataset
from projbench.methods.spec import format_spec, parse_spec
from projbench.suite.loading import builtin_suites, load_suite
from projbench.suite.trials import sizes_for, train_sizes_for
from tests.helpers import chains


def from_yaml(tmp_path, text, **overrides):
    (tmp_path / "mine.yaml").write_text(text)
    return load_suite(tmp_path / "mine.yaml", **overrides)


def test_lists_are_grids_and_flags_override(tmp_path):
    text = """
        datasets: [{dataset: blobs, features: [5, 9]}]
        methods:
          - {method: ssnp, epochs: [1, 2], learning_rate: [1e-3, 0.01]}
          - nnp: {architecture: [[8, 4]]}
        sizes: [1k, 2.5K, 100]
        repeats: 2
    """
    suite = from_yaml(tmp_path, text, repeats=5)
    assert (suite.name, suite.sizes, suite.repeats) == ("mine", [100, 1000, 2500], 5)
    assert [choice.name for choice in suite.dataset_choices()] == [
        "blobs[features=5]",
        "blobs[features=9]",
    ]
    assert [variant.label for variant in suite.specs()] == [
        *(
            f"ssnp[epochs={epochs},learning_rate={rate}]"
            for epochs in (1, 2)
            for rate in (0.001, 0.01)
        ),
        "nnp[architecture=[8,4]]",
    ]


def test_quick_is_the_default_until_data_methods_or_sizes_are_named():
    assert (load_suite().name, load_suite(threads=1).repeats) == ("quick", 1)
    assert load_suite(methods=["pca"]).repeats == 3


def test_paths_in_a_suite_are_relative_to_it(tmp_path):
    (tmp_path / "rows.npy").touch()
    (tmp_path / "mine.py").touch()
    suite = from_yaml(tmp_path, "datasets: [rows.npy]\nmethods: ['./mine.py:Mine[a=1]']")
    assert suite.dataset_choices()[0].source == str(tmp_path / "rows.npy")
    assert suite.specs()[0].target == f"{tmp_path}/mine.py:Mine"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("methods: [tnse]", "Did you mean 'tsne'"),
        ("methods: ['ssnp[epoch=3]']", "Did you mean 'epochs'"),
        ("methods: ['ssnp[labels=kmean]']", "Did you mean 'kmeans'"),
        ("methods: ['nnp[teacher=umpa]']", "Did you mean 'umap'"),
        ("methods: ['nnp[architecture=standrad]']", "Did you mean 'standard'"),
        ("methods: ['ae[epochs=0]']", "epochs must be greater than or equal to 1, not 0"),
        ("methods: ['ae[epochs=1.5]']", "epochs must be a valid integer"),
        ("methods: ['tsne[perplexity=.nan]']", "perplexity must be a finite number"),
        ("methods: ['pca[requires=[--index-url=x]]']", "requires takes versions"),
        ("methods: ['ssnp[hidden=[]]']", "hidden must be a list of one or more"),
        ("methods: ['nnp[architecture=[0]]']", "architecture must be a list of one or more"),
        ("methods: ['tsne[mode=trained]']", "no trained mode"),
        ("methods: ['pca[name=umap]']", "cannot be named"),
        ("methods: ['pca[name=a]', 'ae[name=a]']", "both called"),
        ("methods: ['ae[epochs=1']", "Cannot read the method"),
        ("methods: [{method: ae, epochs: []}]", "0 variants"),
        ("methods: [./absent.py:Mine]", "Cannot read the method file"),
        ("datasets: [mnits]", "Did you mean 'mnist'"),
        ("datasets: ['blobs[feature=3]']", "Did you mean 'features'"),
        ("datasets: ['blobs[features=0]']", "from 1 to 20,000"),
        ("datasets: [absent.npy]", "no file absent.npy"),
        ("metrics: [continuty]", "Did you mean 'continuity'"),
        ("repeat: 2", "Did you mean 'repeats'"),
        ("device: cdua", "Did you mean 'cuda'"),
        ("repeats: 0", "repeats: input should be greater"),
        ("sizes: [1G]", "'1G' is not a size"),
        ("sizes: 2,500", "commas separate sizes"),
        ("label: y", "for your own files"),
        ("sizes: [1.5]", "is not a size"),
        ("seed: 1\nseed: 2", "seed is set twice"),
        ("- pca", "should hold settings"),
        ("methods: [", "not valid YAML"),
    ],
)
def test_a_mistake_is_named_before_anything_starts(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        from_yaml(tmp_path, text)


VALUES = st.one_of(
    st.integers(),
    st.floats(allow_nan=False, allow_infinity=False),
    st.booleans(),
    st.none(),
    st.text("ab1e,=[]() :#-", max_size=6).filter(lambda text: not text.strip("-").startswith("1")),
    st.lists(st.integers(), max_size=3),
)


@given(st.dictionaries(st.sampled_from(["a", "b_c", "d1"]), VALUES))
def test_a_spec_reads_back_as_it_was_written(params):
    assert parse_spec(format_spec("nnp", params)) == ("nnp", params)


def test_defaults_never_grow_data_or_train_on_over_half_of_it():
    digits, suite = load_dataset("digits", "digits"), load_suite(datasets=["digits"])
    assert sizes_for(suite, digits) == (1000, 1797)
    assert train_sizes_for(suite, digits) == [898]


def test_a_trials_key_ignores_the_rest_of_the_suite_but_not_its_own_parameters():
    def key(**settings):
        suite = load_suite(**{"methods": ["ae"], "sizes": [100]} | settings)
        return chains(suite)[0].key(100)

    assert key() == key(methods=["ae", "pca"], sizes=[100, 200], repeats=9, timeout=5)
    assert (
        len({key(), key(seed=1), key(train_size=99), key(device="cuda"), key(methods=["ae[l2=1]"])})
        == 5
    )


def test_too_many_trials_are_refused():
    with pytest.raises(InputError, match="limit is 100,000"):
        chains(load_suite(methods=["pca"], repeats=10**9))


def test_importing_help_and_validating_load_neither_ray_nor_torch():
    program = (
        "import sys, projbench, projbench.cli.main\n"
        "assert 'numpy' not in sys.modules\n"
        "from projbench.suite.loading import load_suite\n"
        f"for name in {list(builtin_suites())}: load_suite(name)\n"
        "assert not {'ray', 'torch', 'sklearn', 'numba'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
