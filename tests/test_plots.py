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
        for name, prior in {"_$x^$": "horseshoe", "two": "laplace"}.items()
    }
    ax = ah.plot_coefficients(fits, most=2)
    first, second = (label.get_text() for label in ax.get_yticklabels())
    assert first == X.columns[0]
    assert len(second) == 40 and second.endswith("end")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == list(fits)


def test_priors():
    priors = [ah.Horseshoe(tau=1), ah.Laplace(tau=1)]
    theta, density = ah.plot_prior(priors).lines[1].get_data()
    np.testing.assert_allclose(density, np.exp(-np.abs(theta)) / 2, rtol=1e-3)
    assert ah.plot_shrinkage(priors).lines[1].get_ydata()[-1] == pytest.approx(7, abs=0.01)
