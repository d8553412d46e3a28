"""The plots of coefficients, credible sets and checks show the result's own numbers."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import anhib_stan as ah


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, b = rng.standard_normal((2, 300))
    columns = {"a": x, "b": b / 10, "c": rng.standard_normal(300)}
    return pd.DataFrame(columns).assign(
        twin=x + 0.01 * rng.standard_normal(300),
        y=3 * x - 2 * b + rng.standard_normal(300),
        curved=x**2 + rng.standard_normal(300),
        count=rng.poisson(np.exp(1 + x / 2)),
        time=rng.exponential(np.exp(-x)),
        seen=x + rng.logistic(size=300) > -1,
    )


@pytest.fixture(scope="module")
def idata(data):
    return ah.regression("y ~ a + b + c + twin", data, "horseshoe", sampler="gibbs", seed=1)


def unshrunk(formula, data, **options):
    return ah.regression(formula, data, unshrunk=True, sampler="gibbs", seed=1, **options)


@pytest.fixture(autouse=True)
def rendered():
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


def texts(labels):
    return [label.get_text() for label in labels]


def test_coefficients_are_sorted_standardised_and_marked(idata, data):
    ax = ah.plot_coefficients(idata, sort=True, standardize=True)
    _, every, filled = ax.lines
    assert set(texts(ax.get_yticklabels())[:3]) == {"a", "b", "twin"}
    assert (np.diff(np.abs(every.get_xdata())) <= 0).all()
    per_sd = ah.estimates(idata).loc["b", "mean"] * data["b"].std(ddof=0)
    np.testing.assert_allclose(filled.get_xdata(), [per_sd])
    assert texts(ax.get_legend().get_texts()) == ["filled: lfsr ≤ 0.05", "zero"]


def test_a_learned_centre_is_not_called_zero(sparse):
    ax = ah.plot_coefficients(ah.normal_means(sparse + 50, "horseshoe", 1, "estimate", seed=1))
    assert texts(ax.get_legend().get_texts())[-1].startswith(("centre, 50", "centre, 49.9"))
    plt.close("all")


def test_credible_sets(idata):
    marked = [sorted(line.get_xdata()) for line in ah.plot_credible_sets(idata).lines[2:]]
    assert sorted(marked) == [[0, 3], [1]]


def test_fits_with_different_predictors_share_an_axis(idata, data):
    ax = ah.plot_coefficients({"small": unshrunk("y ~ b", data), "full": idata})
    assert texts(ax.get_yticklabels()) == ["b", "a", "c", "twin"]
    assert np.isnan(ax.lines[1].get_xdata()).tolist() == [False, True, True, True]


@pytest.mark.parametrize("keep_draws", [True, False])
def test_odds_ratios_and_calibration(keep_draws, data):
    idata = unshrunk("seen ~ a + c", data, family="bernoulli", keep_draws=keep_draws)
    ax = ah.plot_coefficients(idata, exponentiate=True)
    assert ax.get_xscale() == "log" and ax.get_xlabel().startswith("odds ratio")
    medians = ah.estimates(idata, exponentiate=True)["median"]
    np.testing.assert_allclose(ax.lines[1].get_xdata(), medians)

    fitted, observed = ah.plot_check(idata).lines[0].get_data()
    chance = ah.predict(idata, data)["mean"]
    bins = pd.qcut(chance, 10)
    np.testing.assert_allclose(fitted, chance.groupby(bins).mean(), atol=0.02)
    np.testing.assert_allclose(observed, data["seen"].groupby(bins).mean(), atol=0.04)


def test_residuals_show_a_missed_curve(data):
    _, points, means = ah.plot_check(unshrunk("curved ~ a", data)).lines
    np.testing.assert_allclose(np.add(*points.get_data()), data["curved"])
    assert min(means.get_ydata()[[0, -1]]) > 1 > 0 > means.get_ydata()[5]


def test_a_rootogram_counts_every_row(data):
    ax = ah.plot_check(unshrunk("count ~ a", data, family="poisson"))
    heights, expected = [bar.get_height() for bar in ax.patches], ax.lines[0].get_ydata()
    assert heights[:4] == list(np.bincount(data["count"])[:4]) and sum(heights) == 300
    assert np.abs(np.sqrt(heights) - np.sqrt(expected)).max() < 1.5


def test_kaplan_meier_against_the_fitted_curves(data):
    fitted, observed = ah.plot_check(unshrunk("time ~ a", data, family="cox", event="seen")).lines[
        :2
    ]
    low = data.nsmallest(100, "a")
    theirs = sm.SurvfuncRight(low["time"], low["seen"])
    np.testing.assert_allclose(np.interp(theirs.surv_times, *observed.get_data()), theirs.surv_prob)
    assert np.interp(2, *fitted.get_data()) == pytest.approx(
        np.interp(2, *observed.get_data()), abs=0.1
    )
