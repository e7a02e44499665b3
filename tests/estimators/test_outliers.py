import numpy as np
import pytest
import torch

from projbench import NNP, SSNP, TSNE, Autoencoder, score_layouts
from projbench.kernels.outliers import far_rows


@pytest.mark.parametrize("kind", [TSNE, NNP, SSNP, Autoencoder])
def test_an_enormous_cell_leaves_the_other_rows_map_as_good_as_without_its_row(
    kind, digits, device
):
    rows = digits[0][:500]

    def layout(given):
        return kind(random_state=0, device=device).fit_transform(given)

    layouts = {"without": layout(rows[1:])}
    for value, dtype in (999_999, "f4"), (1e24, "f4"), (-3e38, "f4"), (1e300, "f8"):
        spoilt = rows.astype(dtype)
        spoilt[0, 20] = value
        found = layout(spoilt)
        assert np.isfinite(found).all()
        layouts[str(value)] = found[1:]
    scores = score_layouts(rows[1:], layouts)
    for metric, margin in ("trustworthiness", 0.01), ("shepard_correlation", 0.1):
        values = [found[metric].value for found in scores.values()]
        assert min(values) > values[0] - margin


def test_a_fill_value_in_many_rows_spoils_no_other_row(digits):
    rows = digits[0][:500].copy()
    rows[:25, 20] = 999_999
    layouts = {
        "without": NNP(random_state=0).fit_transform(rows[25:]),
        "with": NNP(random_state=0).fit_transform(rows)[25:],
    }
    without, spoilt = (
        found["trustworthiness"].value for found in score_layouts(rows[25:], layouts).values()
    )
    assert spoilt > without - 0.01


def test_a_far_cluster_is_learnt():
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1, 2, 3], [320, 27, 27, 26])
    rows = rng.normal(0, 1e-5, (400, 6)).astype("f4")
    rows[320:] = 3 * np.eye(6)[labels[320:]] + rng.normal(0, 0.2, (80, 6))
    assert not far_rows(torch.from_numpy(rows)).any()
    rare = np.r_[:322]  # a class of two rows
    assert far_rows(torch.from_numpy(rows[rare])).sum() == 2
    assert SSNP(labels="given", epochs=1).fit(rows[rare], labels[rare]).classes_.tolist() == [0, 1]
