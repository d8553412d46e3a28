"""The plots of coefficients and of credible sets show the result's own numbers."""

import matplotlib.pyplot as plt
import numpy as np
import pytest

import anhib_stan as ah


@pytest.fixture
def idata(plain, rng):
    X, y = plain
    X = X.assign(b=X["b"] / 10, twin=X["a"] + 0.01 * rng.standard_normal(60))
    yield ah.regression(X, y, "horseshoe", sampler="gibbs", seed=1)
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


def texts(labels):
    return [label.get_text() for label in labels]


def test_coefficients_are_sorted_standardised_and_marked(idata, plain):
    ax = ah.plot_coefficients(idata, sort=True, standardize=True)
    _, every, filled = ax.lines
    assert set(texts(ax.get_yticklabels())[:3]) == {"a", "b", "twin"}
    assert (np.diff(np.abs(every.get_xdata())) <= 0).all()
    per_sd = ah.estimates(idata).loc["b", "mean"] * plain[0]["b"].std(ddof=0) / 10
    np.testing.assert_allclose(filled.get_xdata(), [per_sd])
    assert texts(ax.get_legend().get_texts()) == ["filled: lfsr ≤ 0.05", "zero"]


def test_a_learned_centre_is_not_called_zero(sparse):
    ax = ah.plot_coefficients(ah.normal_means(sparse + 50, "horseshoe", 1, "estimate", seed=1))
    assert texts(ax.get_legend().get_texts())[-1].startswith(("centre, 50", "centre, 49.9"))
    plt.close("all")


def test_credible_sets(idata):
    marked = [sorted(line.get_xdata()) for line in ah.plot_credible_sets(idata).lines[2:]]
    assert sorted(marked) == [[0, 8], [1]]
