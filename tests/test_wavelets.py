"""Wavelet denoising."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import pywt
from conftest import exhaustive, priors_with, public

import anhib_stan as ah
from benchmarks.signals import quick_fit, score, signal
from benchmarks.wavelets import best_bayes_shrink
from paper import designs
from paper.tables import SHORT_CHAIN

QUICK = pytest.mark.filterwarnings("ignore::anhib_stan.ConvergenceWarning")


def test_the_papers_form_is_normal_means_of_the_details(rng):
    y = signal("Bumps", 256) + rng.standard_normal(256)
    options = {"levels": 5, "boundary": "periodic", "adapt": "none", "invariant": False}
    idata = ah.wavelet(y, "horseshoe", "jeffreys", seed=1, draws=1000, **options)
    smooth, *details = pywt.wavedec(y, "sym4", "periodization", 5)
    means = ah.normal_means(np.concatenate(details), "horseshoe", "jeffreys", seed=1)
    shrunk = np.split(ah.estimates(means)["mean"].to_numpy(), [8, 24, 56, 120])
    expected = pywt.waverec([smooth, *shrunk], "sym4", "periodization")
    np.testing.assert_allclose(ah.estimates(idata)["mean"], expected, atol=0.03)


@pytest.mark.parametrize("name", priors_with(["anhib", "laplace", "spike_and_slab"]))
def test_every_prior_denoises(name, rng):
    f = signal("Doppler", 256)
    idata = ah.wavelet(f + rng.standard_normal(256), name, seed=1, keep_draws=False)
    assert np.mean((ah.estimates(idata)["mean"] - f) ** 2) < 0.6


@QUICK
def test_beats_bayes_shrink_with_honest_bands(rng):
    ratios, covered = [], []
    for name in ("Blocks", "Bumps", "HeaviSine", "Doppler"):
        for n, sd in ((512, 7), (1024, 3)):
            f = signal(name, n, sd)
            y = f + rng.standard_normal(n)
            table = ah.estimates(quick_fit(y))
            ratios.append(np.mean((table["mean"] - f) ** 2) / best_bayes_shrink(y, f))
            covered.append(np.mean((table["lower"] < f) & (f < table["upper"])))
    assert np.exp(np.mean(np.log(ratios))) <= 0.68
    assert 0.90 <= np.mean(covered) <= 0.98


@pytest.mark.exhaustive
def test_the_ecg_experiment():
    cells = designs.ecg(public("ecg.csv").iloc[:, 0].to_numpy(), details_only=False)
    table = ah.study(cells, "anhib", 8, fit=ah.wavelet, n_jobs=1, **SHORT_CHAIN)
    assert (table.groupby("design")["squared_error"].mean() <= [7.0, 18.2, 49]).all()


def test_draws_agree_with_the_table_and_labels_are_kept(rng):
    time = pd.date_range("2020-03-01", periods=300, freq="h", tz="Europe/Oslo", name="when")
    idata = ah.wavelet(pd.Series(signal("Blocks", 300) + rng.standard_normal(300), time), seed=1)
    table, f = ah.estimates(idata), idata["posterior"]["f"]
    pd.testing.assert_index_equal(table.index, time)
    assert np.abs((f.mean(["chain", "draw"]).to_numpy() - table["mean"]) / table["sd"]).max() < 0.15
    np.testing.assert_allclose(f.std(["chain", "draw"]), table["sd"], rtol=0.2)
    assert idata["posterior"]["tau"].sizes["level"] > 1
    assert ah.shrinkage_by_level(idata)["shrinkage"].iloc[[0, -1]].is_monotonic_decreasing


@pytest.mark.parametrize("n", [151, exhaustive(1000), 3048])
def test_a_step_stays_in_place_and_a_trend_does_not_ring(n, rng):
    f = np.linspace(0, 50, n) + 20 * (np.arange(n) >= n // 3)
    mean = ah.estimates(
        ah.wavelet(f + rng.standard_normal(n), "horseshoe", seed=1, keep_draws=False)
    )["mean"]
    assert len(mean) == n
    assert np.diff(mean).argmax() + 1 == n // 3
    assert np.abs(mean - f).iloc[[0, 1, 2, -3, -2, -1]].max() < 1.5


@QUICK
def test_a_simultaneous_band_holds_the_whole_curve(rng):
    held = []
    for name in ["Blocks", "Bumps", "Doppler", "Piece-Regular"] * 3:
        f = signal(name, 256)
        idata = quick_fit(f + rng.standard_normal(256), draws=200, keep_draws=True)
        held.append([score(idata, f, simultaneous=both)[1].all() for both in (False, True)])
    pointwise, whole = np.sum(held, axis=0)
    assert pointwise < 11 <= whole
    part = idata.sel(draw=slice(100, None))
    band, draws = ah.estimates(part, 0.8, simultaneous=True), part["posterior"]["f"][0].to_numpy()
    inside = (band["lower"].to_numpy() <= draws) & (draws <= band["upper"].to_numpy())
    assert inside.all(axis=1).mean() == pytest.approx(0.8, abs=0.011)
    with pytest.raises(ValueError, match="keep_draws=True"):
        ah.estimates(quick_fit(draws[0]), simultaneous=True)


@QUICK
def test_only_one_models_posterior_is_called_one(rng):
    y = signal("Bumps", 256) + rng.standard_normal(256)
    plain = {"boundary": "periodic", "adapt": "none", "invariant": False}
    fits = [quick_fit(y), quick_fit(y, **plain), quick_fit(y, sigma=1, noise="white", **plain)]
    for idata, kind in zip(fits, ["pseudo-posterior"] * 2 + ["posterior"], strict=True):
        assert f"The result is a {kind}." in ah.summary(idata).methods
        assert ah.plot_signal(idata).lines[-1].get_label() == f"{kind} mean"
    assert "probability that the noise is correlated" in str(ah.summary(fits[0]))
    plt.close("all")


def test_an_image(rng):
    f = pywt.data.camera()[100:196, 180:300] * 1.0
    y = f + 20 * rng.standard_normal(f.shape)
    table = ah.estimates(ah.wavelet(y, seed=1, keep_draws=False))
    assert table.index[1] == (0, 1)
    assert np.mean((table["mean"].to_numpy().reshape(f.shape) - f) ** 2) < best_bayes_shrink(y, f)


def test_units_and_offsets_do_not_matter(rng):
    y = signal("HeaviSine", 200) + rng.standard_normal(200)
    usual, moved = (ah.estimates(ah.wavelet(v, "horseshoe", seed=1)) for v in (y, 1e-9 * y + 1e-3))
    np.testing.assert_allclose((moved["mean"] - 1e-3) * 1e9, usual["mean"], atol=0.03)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.arange(5.0), {}, "too short"),
        (np.arange(64.0), {"wavelet": "bior2.2"}, "not orthogonal"),
        (np.arange(64.0), {"wavelet": "sim4"}, "Valid names"),
        (np.arange(64.0), {"boundary": "zero"}, "reflect, periodic"),
        (np.arange(64.0), {"levels": 9}, "levels must be"),
        (np.ones((16, 16, 3)), {}, "channel_axis"),
        (np.repeat([0.0, 1], 64), {}, "as sigma"),
        (np.round(signal("Doppler", 512, 3)), {"wavelet": "haar"}, "as sigma"),
    ],
)
def test_refusals(y, options, message, no_stan):
    with pytest.raises(ValueError, match=message):
        ah.wavelet(y, **options)


def test_a_noiseless_step_with_sigma():
    f = np.repeat([0.0, 1], 64)
    np.testing.assert_allclose(
        ah.estimates(ah.wavelet(f, sigma=0.01, seed=1))["mean"], f, atol=0.02
    )


# The seismograph was low-pass filtered, so it has hardly any white noise to remove.
@pytest.mark.parametrize(("name", "least_removed"), [("kobe.csv", 0), ("nmr.csv", 0.8)])
def test_real_signals(name, least_removed):
    y = public(name).iloc[:, 0]
    idata = ah.wavelet(y, seed=1, keep_draws=False)
    removed = (ah.estimates(idata)["mean"] - y).std()
    # Correlated noise is partly slow, and that part stays.
    assert removed > least_removed * idata["noise"]["sd_by_level"][0]
    assert removed < 1.1 * idata["posterior"]["sigma"].mean()
