"""Each plot shows the result's own numbers."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import anhib_stan as ah


@pytest.fixture(autouse=True)
def render_and_close():
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


def test_estimates(sparse):
    idata, ax = ah.normal_means(sparse, "horseshoe", seed=1), plt.subplots()[1]
    assert ah.plot_estimates(idata, ax=ax) is ax
    np.testing.assert_allclose(ax.lines[-1].get_xydata().T, [sparse, ah.estimates(idata)["mean"]])
    with pytest.raises(ValueError, match="needs a wavelet fit"):
        ah.plot_signal(idata)


def test_many_estimates_keep_their_outliers(rng):
    x = np.append(rng.standard_normal(50_000), 9)
    shown = ah.plot_estimates(ah.normal_means(x, "horseshoe", 1, seed=1)).lines[-1].get_xdata()
    assert len(shown) < 4000
    assert shown.max() == 9


def test_signals_and_images(rng):
    y = pd.Series(rng.standard_normal(64), pd.period_range("2020", periods=64, freq="M"))
    idata = ah.wavelet(y, "horseshoe", seed=1)
    np.testing.assert_allclose(
        ah.plot_signal(idata).lines[-1].get_ydata(), ah.estimates(idata)["mean"]
    )
    image = ah.wavelet(rng.standard_normal((16, 24)), "horseshoe", seed=1)
    assert ah.plot_signal(image).images[0].get_array().shape == (16, 24)


def test_coefficients_keep_labels_as_text(plain):
    X = plain[0].rename(columns={"a": r"cost in $\bad{ and $", "b": "long " * 30 + "end"})
    fits = {
        name: ah.regression(X, plain[1], seed=1, prior=prior)
        for name, prior in {"_$x^$": "anhib", "two": ah.ANHIB(tau=1)}.items()
    }
    ax = ah.plot_coefficients(fits, most=2)
    first, second = (label.get_text() for label in ax.get_yticklabels())
    assert first == X.columns[0]
    assert len(second) == 40 and second.endswith("end")
    assert [text.get_text() for text in ax.get_legend().get_texts()][:2] == list(fits)


def test_anhibs_curves():
    kappa, density = ah.plot_prior(ah.ANHIB(tau=1), "kappa").lines[0].get_data()
    # At tau = 1, the hyperprior treats a and b alike.
    np.testing.assert_allclose(density, density[::-1], rtol=0.15)
    assert kappa[density.argmin()] == pytest.approx(0.5, abs=0.1)
    assert ah.plot_shrinkage("anhib").lines[0].get_ydata()[-1] == pytest.approx(7.8, abs=0.1)


@pytest.mark.exhaustive
def test_priors():
    priors = [ah.Horseshoe(tau=1), ah.Laplace(tau=1)]
    theta, density = ah.plot_prior(priors).lines[1].get_data()
    np.testing.assert_allclose(density, np.exp(-np.abs(theta)) / 2, rtol=1e-3)
    assert ah.plot_shrinkage(priors).lines[1].get_ydata()[-1] == pytest.approx(7, abs=0.01)


def test_a_gene_table_shows_few_intervals_and_no_missing_row(rng):
    se = np.exp(rng.uniform(-1, 1, 18_000))
    x = np.append(np.nan, rng.laplace(0, 1, 17_999) + se[1:] * rng.standard_normal(17_999))
    ax = ah.plot_estimates(ah.normal_means(x, "laplace", se, seed=1, keep_draws=False))
    bars, dots = ax.collections
    assert 20 < len(bars.get_segments()) < 70
    assert dots.get_offsets()[:, 0].max() == np.nanmax(x)
    ax.set_title("Genes")
    ax.figure.canvas.draw()
    box = ax.get_legend().get_window_extent()
    assert box.y0 >= 0 and box.y1 <= ax.xaxis.label.get_window_extent().y0


def test_the_fitted_marginal_follows_the_histogram(rng):
    x = 50 + 10 * (np.repeat([5, 0], [1000, 3000]) + rng.standard_normal(4000))
    idata = ah.normal_means(x, "nonparametric", 10, 50, seed=1, keep_draws=False)
    ax = ah.plot_marginal(idata, bins=30)
    heights, edges, _ = ax.patches[0].get_data()
    fitted = np.interp(edges[1:] - np.diff(edges) / 2, *ax.lines[0].get_data())
    np.testing.assert_allclose(fitted, heights, atol=0.003)
    at, density = ah.plot_prior(idata).lines[0].get_data()
    assert np.average(at, weights=density) == pytest.approx(100, abs=2)


def test_a_fit_with_groups_gets_a_curve_for_each(rng):
    x = np.repeat([5, 1], 100) * rng.standard_normal(200)
    idata = ah.normal_means(x, "horseshoe", 1, groups=np.repeat(["$a", "b"], 100), seed=1)
    for plot in (ah.plot_prior, ah.plot_shrinkage):
        assert [text.get_text() for text in plot(idata).get_legend().get_texts()] == ["$a", "b"]
