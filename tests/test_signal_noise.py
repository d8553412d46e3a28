"""Correlated and varying noise, and counts."""

import arviz
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import pywt
import skimage.data
from conftest import public
from scipy import ndimage
from scipy.signal import resample

import anhib_stan as ah
from anhib_stan.plots.signals import plot_noise
from anhib_stan.wavelets.grid import Grid
from anhib_stan.wavelets.neighbors import _scale_powers, _slopes
from anhib_stan.wavelets.noise import estimated_noise
from anhib_stan.wavelets.output import describe_noise
from anhib_stan.wavelets.transform import Band, Transform
from benchmarks.signals import (
    SIGNALS,
    autoregressive,
    hard_threshold,
    pink,
    quick_fit,
    rates,
    score,
    signal,
    tripled,
)

# One short chain settles a posterior mean, and is too short for the convergence checks.
pytestmark = pytest.mark.filterwarnings("ignore::anhib_stan.ConvergenceWarning")
PROBE = pywt.Wavelet("sym4")
FOUR = ["Blocks", "Bumps", "HeaviSine", "Doppler"]


def chosen(y, choice="auto"):
    return estimated_noise(y, Grid(y.shape), PROBE, choice)


@pytest.mark.parametrize(
    ("noise", "expected"),
    [
        (lambda n, rng: rng.standard_normal(n), "white"),
        (lambda n, rng: autoregressive(0.5, n, rng), "correlated"),
        (lambda n, rng: autoregressive(-0.5, n, rng), "correlated"),
        (pink, "correlated"),
        (lambda n, rng: np.convolve(rng.standard_normal(n + 3), [0.5] * 4, "valid"), "correlated"),
        (lambda n, rng: tripled(n) * rng.standard_normal(n), "varying"),
        (lambda n, rng: tripled(n) * autoregressive(0.6, n, rng), "varying and correlated"),
    ],
)
def test_auto_finds_the_noise_model(noise, expected, rng):
    found = [
        describe_noise([chosen(signal(name, 2048, ratio) + noise(2048, rng))])
        for name in SIGNALS
        for ratio in (3, 7)
    ]
    assert found.count(expected) >= len(found) - 2 * (expected != "white")


def test_spikes_and_a_tone_are_not_taken_for_noise(rng):
    spikes = 40.0 * (rng.random(4096) < 0.02)
    for f in (spikes, 10 * np.sin(2.5 * np.arange(4096))):
        model = chosen(f + rng.standard_normal(4096))
        assert describe_noise([model]) == "white"
        assert model.sigma == pytest.approx(1, abs=0.12)


def test_the_sd_by_level_is_that_of_the_autocovariance(rng):
    transform = Transform((8192,), PROBE, 5, periodic=True)
    model = chosen(signal("Doppler", 8192, 5) + autoregressive(0.7, 8192, rng))
    for band, relative in model.by_band(transform)[0].items():
        atom = pywt.upcoef(band.kind, [1], "sym4", band.level)
        lags = np.abs(np.subtract.outer(*[np.arange(len(atom))] * 2))
        assert model.sigma * relative == pytest.approx((atom @ 0.7**lags @ atom) ** 0.5, rel=0.2)


def test_noise_in_images(rng):
    f = pywt.data.camera() * 1.0
    white = rng.standard_normal(f.shape)
    noises = {
        "white": 10 * white,
        "varying": 10 * tripled(512) * white,
    }
    assert [describe_noise([chosen(f + noise)]) for noise in noises.values()] == list(noises)
    assert chosen(f + 40 * ndimage.gaussian_filter(white, 0.8)).chances["correlated"] > 0.99
    assert not chosen(f + 25 * white).follows
    assert chosen(skimage.data.gravel() + 10 * white).chances["correlated"] < 0.5
    model = chosen(f + (sd := np.sqrt(3 * f + 10)) * white)
    assert np.median(np.abs(np.log(model.sigma * model.profile / sd))) < 0.1


@pytest.mark.parametrize("phi", [0.5, 0.7])
def test_autoregressive_noise(phi, rng):
    ratios, covered = [], []
    for name in FOUR:
        f = signal(name, 1024, 5)
        y = f + autoregressive(phi, 1024, rng)
        error, inside = score(quick_fit(y), f)
        ratios.append(error.mean() / np.mean((hard_threshold(y, 4) - f) ** 2))
        covered.append(inside.mean())
    assert np.mean(ratios) <= 0.8
    assert 0.88 <= np.mean(covered) <= 0.995


@pytest.mark.parametrize("phi", [0.5, 0.7])
def test_doubt_about_a_short_signals_noise_widens_the_band(phi, rng):
    fs = [signal(name, 256, 5) for name in SIGNALS]
    assert np.mean([score(quick_fit(f + autoregressive(phi, 256, rng)), f)[1] for f in fs]) >= 0.9


def test_rounding_is_noise(rng):
    f = 5 * np.sin(np.arange(1024) / 80)
    for _ in range(3):
        idata = quick_fit(y := np.round(f + 0.45 * rng.standard_normal(1024)))
        assert idata["posterior"]["sigma"].mean() == pytest.approx(np.std(y - f), rel=0.15)
        assert score(idata, f)[1].mean() >= 0.9


@pytest.mark.parametrize("size", [1, 2, 5])
def test_a_monthly_pattern_is_no_worse_than_the_data(size, rng):
    ratios = []
    for _ in range(5):
        f = size * np.tile(rng.standard_normal(12), 20) + np.arange(240) / 20
        noise = rng.standard_normal(240)
        ratios.append(score(quick_fit(f + noise), f)[0].mean() / np.mean(noise**2))
    assert np.mean(ratios) < 1


@pytest.mark.parametrize("method", ["fourier", "cubic"])
def test_upsampled_data(method, rng):
    def doubled(x):
        if method == "cubic":
            return ndimage.zoom(x, 2)
        for axis, length in enumerate(x.shape):
            x = resample(x, 2 * length, axis=axis)
        return x

    for f in (signal("Doppler", 512, 5), pywt.data.camera()[100:196, 200:296] / 20):
        y = f + rng.standard_normal(f.shape)
        before = score(quick_fit(y), f)[0].mean()
        assert score(quick_fit(doubled(y)), doubled(f))[0].mean() < 1.5 * before


def test_pink_noise(rng):
    fs = [signal(name, 2048, 5) for name in FOUR]
    assert np.mean([score(quick_fit(f + pink(2048, rng)), f)[1] for f in fs]) >= 0.88


def test_a_given_sigma_may_be_that_of_correlated_noise(rng):
    y = signal("Doppler", 2048, 5) + autoregressive(0.7, 2048, rng)
    assert quick_fit(y, sigma=1).attrs["noise"] == "correlated"
    assert quick_fit(y, sigma=1, noise="white").attrs["noise"] == "white"
    assert quick_fit(y, sigma=0.1).attrs["noise"] == "white"


def test_varying_noise(rng):
    sd, ratios, covered = tripled(1024), [], []
    for name in FOUR:
        f = signal(name, 1024, 5)
        y = f + sd * rng.standard_normal(1024)
        error, inside = score(idata := quick_fit(y), f)
        ratios.append(error.mean() / score(quick_fit(y, sigma=sd), f)[0].mean())
        covered.append([inside[sd == 1].mean(), inside[sd == 3].mean()])
        assert np.median(np.abs(np.log(idata["noise"]["sd"] / sd))) < 0.12
    assert np.mean(ratios) <= 1.25
    assert np.mean(covered, axis=0).min() >= 0.88


def test_a_point_with_a_huge_sigma_has_no_say(rng):
    f, sd = signal("HeaviSine", 512, 5), np.where(rng.random(512) < 0.1, 1e6, 1)
    error, inside = score(quick_fit(f + sd * rng.standard_normal(512), sigma=sd), f)
    assert error.mean() < 0.2
    assert inside.mean() > 0.9


def test_noise_in_proportion_to_the_signal(rng):
    f = rates("Doppler", 2048, 100) + 10
    idata = quick_fit(f * (1 + 0.1 * rng.standard_normal(2048)))
    assert idata["noise"]["follows"] == "height"
    assert np.median(np.abs(np.log(idata["noise"]["sd"] / (0.1 * f)))) < 0.1
    assert score(idata, f)[1].mean() > 0.9


@pytest.mark.parametrize("choice", ["white", "varying", "correlated"])
def test_a_forced_model_on_white_noise(choice, rng):
    f = signal("Doppler", 1024, 5)
    idata = quick_fit(f + rng.standard_normal(1024), noise=choice)
    assert idata.attrs["noise"] == choice
    assert score(idata, f)[0].mean() < 0.16


@pytest.mark.parametrize("n", [16, 32])
def test_short_pure_noise(n, rng):
    assert np.median([chosen(rng.standard_normal(n)).sigma for _ in range(60)]) == pytest.approx(
        1, abs=0.2
    )
    assert np.mean([score(quick_fit(rng.standard_normal(n)), 0)[1] for _ in range(12)]) >= 0.9


@pytest.mark.parametrize(("peak", "most"), [(3, 0.8), (8, 1)])
def test_counts_beat_anscombe(peak, most, rng):
    ratios = []
    for name in FOUR:
        y = rng.poisson(f := rates(name, 1024, peak))
        root = ah.estimates(quick_fit(2 * np.sqrt(y + 3 / 8), sigma=1))["mean"]
        error = score(quick_fit(y, family="poisson"), f)[0]
        ratios.append(error.mean() / np.mean((root**2 / 4 - 3 / 8 - f) ** 2))
    assert np.mean(ratios) < most


@pytest.mark.parametrize("family", ["poisson", "gaussian"])
def test_bands_cover_low_and_high_counts(family, rng):
    f = rates("Bumps", 1024, 128)
    inside = np.mean([score(quick_fit(rng.poisson(f), family=family), f)[1] for _ in range(4)], 0)
    assert min(inside[f > 10].mean(), inside[f <= 10].mean()) >= 0.88


@pytest.mark.parametrize("rate", [0.05, 3, 100])
def test_poisson_counts_are_recognised_and_others_are_not(rate, rng):
    assert chosen(1.0 * rng.poisson(rate * (1 + 0.8 * np.sin(np.arange(1024) / 50)))).count
    assert not chosen(rng.negative_binomial(2, 2 / (rate + 22), 1024) * 1.0).count


def test_a_hundredfold_change_in_the_noise(rng):
    sd = np.repeat([1, 100], 256)
    model = chosen(sd * rng.standard_normal(512))
    assert np.median(np.abs(np.log(model.sigma * model.profile / sd))) < 0.12


@pytest.mark.parametrize("peak", [0, 0.05, 0.5])
def test_rare_counts(peak, rng):
    f = peak * np.sin(np.linspace(0, np.pi, 2048)) ** 2
    idata = quick_fit(rng.poisson(f), family="poisson", keep_draws=True)
    table, (error, inside) = ah.estimates(idata), score(idata, f)
    assert table["lower"].min() >= 0 and idata["posterior"]["f"].min() >= 0
    assert (table["lower"] <= table["mean"]).all() and (table["mean"] < table["upper"]).all()
    assert error.mean() <= 0.03 * f.mean()
    assert inside.mean() >= 0.9


def test_a_coefficient_does_not_reach_its_own_prior_under_a_chirp(rng):
    transform, band = Transform((1024,), PROBE, 4, periodic=True), Band(1, "d")
    z = transform.analyze(signal("MishMash", 1024, 3) + rng.standard_normal(1024))
    powers = _scale_powers(transform, z, {})
    slopes = {each: _slopes(transform, each, z, powers[each]) for each in z}
    assert slopes[band]

    def own_power(change):
        moved = z | {band: z[band] + change * (np.arange(1024) % 64 == 0)}
        residuals = {
            each: moved[each] - sum(s * np.roll(moved[o], -at[0]) for (o, at), s in terms.items())
            for each, terms in slopes.items()
        }
        return _scale_powers(transform, residuals, slopes)[band][::64]

    np.testing.assert_array_equal(own_power(0), own_power(50))


def test_the_noise_is_plotted_from_a_saved_result(rng, tmp_path):
    time = pd.date_range("2020", periods=2048, freq="h", name=r"$\when{$")
    y = pd.Series(tripled(2048) * autoregressive(0.7, 2048, rng), time)
    quick_fit(y).to_netcdf(str(tmp_path / "fit.nc"))
    idata = arviz.from_netcdf(str(tmp_path / "fit.nc"))
    figure = plot_noise(idata).figure
    figure.canvas.draw()
    for ax, name in zip(figure.axes, ["sd", "sd_by_level"], strict=True):
        np.testing.assert_array_equal(ax.lines[0].get_ydata(), idata["noise"][name])
    plt.close(figure)


@pytest.mark.parametrize("family", ["poisson", "gaussian"])
def test_earthquake_counts_keep_their_swarms(family):
    y = public("xquake.csv")["count"]
    mean = ah.estimates(quick_fit(y, family=family))["mean"]
    assert (mean[y > 100] > 2 / 3 * y[y > 100]).all()
    assert mean.diff().abs().median() < 0.3 * y.diff().abs().median()


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.arange(64) - 1, {"family": "poisson"}, "negative or fractional values: 1 of 64"),
        (np.arange(64) / 2, {"family": "poisson"}, "needs counts"),
        (np.arange(64), {"family": "poisson", "sigma": 1}, "omit sigma"),
        (np.arange(64), {"family": "binomial"}, "gaussian, poisson"),
        (np.arange(64), {"noise": "pink"}, "auto, white, varying, correlated"),
        (np.arange(64), {"noise": "varying", "sigma": 1}, "sigma for each point"),
        (np.arange(64), {"noise": "white", "sigma": np.arange(1, 65)}, "one level"),
        (np.arange(64), {"noise": "correlated", "sigma": "jeffreys"}, "for white noise"),
        (np.arange(64), {"sigma": np.arange(64)}, "positive.*position 0"),
        (np.arange(64), {"sigma": np.ones(63)}, r"shape \(63,\)"),
        (np.sin(np.arange(32.0) ** 2), {"noise": "correlated"}, "needs 48 points"),
    ],
)
def test_refusals(y, options, message, no_stan):
    with pytest.raises(ValueError, match=message):
        ah.wavelet(y, **options)
