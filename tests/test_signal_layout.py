"""Missing points, the index, and channels."""

import arviz
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
import pywt
import skimage.data
import xarray as xr
from conftest import public

import anhib_stan as ah
from anhib_stan.wavelets.grid import make_grid
from benchmarks.signals import SIGNALS, quick_fit, score, signal

# One short chain settles a posterior mean, and is too short for the convergence checks.
pytestmark = pytest.mark.filterwarnings("ignore::anhib_stan.ConvergenceWarning")


def cells(index):
    return make_grid({"time": index}, np.zeros((1, len(index)))).cells


def bare(index):
    """Without its frequency, as when it is read from a file."""
    return pd.DatetimeIndex(list(index))


@pytest.fixture
def noisy(rng):
    return signal("Doppler", 256, 5) + rng.standard_normal(256)


@pytest.mark.parametrize(
    "index",
    [
        *(bare(pd.date_range("1999", periods=99, freq=f)) for f in ("B", "MS", "BME", "QE", "YS")),
        bare(pd.date_range("2020-03-01", periods=99, freq="D", tz="Europe/Oslo")),
        pd.date_range("2020", periods=99, freq="bh"),
        pd.period_range("2020", periods=99, freq="M"),
        pd.timedelta_range("1s", periods=99, freq="ms"),
        pd.Index(np.round(np.arange(99) / 180, 4)),
        pd.Index(1_700_000_000_000_000_000 + np.arange(99)),
        pd.Index([f"gene{i}" for i in range(99)]),
    ],
    ids=lambda index: str(index[1]),
)
def test_even_indexes(index):
    assert cells(index) is None


def test_gaps_in_a_calendar_are_empty_cells():
    kept = np.delete(np.arange(60), [5, 20, 21, 22])
    for frequency in ("B", "MS", "h"):
        days = pd.date_range("2021-01-01", periods=60, freq=frequency)[kept]
        np.testing.assert_array_equal(cells(days), kept)
    np.testing.assert_array_equal(cells(pd.Index(days.strftime("%Y-%m-%d %H:%M"))), kept)


def test_the_grid_is_bounded_by_the_points():
    for times in (np.geomspace(1e-9, 1e9, 500), np.append(np.arange(499), 1e12)):
        found = cells(pd.Index(times))
        assert (np.diff(found) > 0).all() and found[-1] <= 2001


@pytest.mark.parametrize("index", [pd.date_range("2020", periods=256), pd.RangeIndex(256)])
def test_a_shuffled_index_is_as_if_sorted(index, noisy):
    y = pd.Series(noisy, index)
    sigma, shuffled = pd.Series(np.linspace(1, 2, 256), index), y.sample(frac=1, random_state=1)
    for options in ({}, {"sigma": sigma}):
        table, expected = (ah.estimates(quick_fit(each, **options)) for each in (shuffled, y))
        pd.testing.assert_index_equal(table.index, shuffled.index)
        np.testing.assert_allclose(table, expected.loc[shuffled.index], atol=0.03)


def test_row_numbers_left_by_sorting_are_not_times(noisy, rng, caplog):
    table = ah.estimates(quick_fit(pd.Series(noisy, rng.permutation(256))))
    np.testing.assert_allclose(table, ah.estimates(quick_fit(noisy)), atol=1e-6)
    assert "row numbers" in caplog.text


def test_uneven_times(rng):
    covered = []
    for _ in range(3):
        time = np.sort(rng.random(600))
        f = 40 * np.sin(20 * time)
        y = f + rng.standard_normal(600)
        error, inside = score(quick_fit(pd.Series(y, time)), f)
        assert error.mean() < min(0.15, 0.4 * score(quick_fit(y), f)[0].mean())
        covered.append(inside.mean())
    assert np.mean(covered) > 0.9


def test_ties_count_as_repeated_measurements(rng):
    f = np.repeat(signal("HeaviSine", 128, 5), 4)
    y = pd.Series(f + rng.standard_normal(512), np.repeat(np.arange(128.0), 4))
    table = ah.estimates(quick_fit(y, sigma=1))
    expected = ah.estimates(quick_fit(y.groupby(level=0).mean(), sigma=0.5))
    np.testing.assert_allclose(table, expected.loc[y.index], atol=0.05)


def test_tied_times_stay_times(noisy):
    idata = quick_fit(pd.Series(noisy, np.repeat(np.arange(128) * 2.0, 2)), keep_draws=True)
    np.testing.assert_array_equal(idata["observed_data"]["y"].sel(time=22), noisy[22:24])
    assert idata["posterior"]["f"].sel(time=22).sizes["time"] == 2


@pytest.mark.parametrize("layout", ["gaps", "random times"])
def test_a_steep_trend_changes_nothing(layout, rng):
    time, noise = np.arange(1024.0), rng.standard_normal(1024)
    if layout == "gaps":
        noise[rng.random(1024) < 0.2] = np.nan
    else:
        time = np.sort(1024 * rng.random(1024))
    fits = {slope: quick_fit(pd.Series(slope * time + noise, time)) for slope in (0, 50)}
    flat, steep = (score(idata, slope * time)[0].mean() for slope, idata in fits.items())
    assert steep < 1.2 * flat < 0.1
    assert fits[50]["posterior"]["sigma"].mean() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("starts", [(924, 974), (200, 500, 800)])
def test_bands_cover_long_gaps_and_a_missing_end(starts, rng):
    time, covered = np.arange(1024), []
    missing = np.isin(time, np.add.outer(starts, np.arange(50)))
    for period in np.geomspace(20, 150, 10):
        f = 5 * np.sin(time / period + rng.uniform(0, 2 * np.pi))
        y = np.where(missing, np.nan, f + rng.standard_normal(1024))
        covered.append(score(quick_fit(y), f)[1][missing].mean())
    assert np.mean(covered) >= 0.9


def test_the_motorcycle():
    table = ah.estimates(quick_fit(public("mcycle.csv").set_index("times")["accel"]))
    assert (table.groupby(level=0)["mean"].nunique() == 1).all()
    assert table.loc[:14, "sd"].mean() < 2.5 < 6 < table.loc[20:40, "sd"].mean()
    # The curve falls to about -120, rises to about 35 and settles, so it travels at least 310.
    # Four readings near 35 ms swing by over 4 sds in the finest level alone, and count as signal.
    assert table["mean"].drop([34.8, 35.2, 35.4]).diff().abs().sum() < 400


def test_missing_points(rng):
    covered = []
    for name in SIGNALS[:4]:
        f, missing = signal(name, 1024, 5), rng.random(1024) < 0.2
        missing[300:340] = True
        y = f + rng.standard_normal(1024)
        idata = quick_fit(np.where(missing, np.nan, y))
        sd, (error, inside) = ah.estimates(idata)["sd"], score(idata, f)
        assert sd[310:330].min() > sd[~missing].median()
        assert error[~missing].mean() < 1.6 * score(quick_fit(y), f)[0].mean()
        covered.append([inside[missing].mean(), inside[~missing].mean()])
    assert np.mean(covered, axis=0).min() >= 0.9


def test_every_way_to_be_missing_and_the_draws_there(noisy):
    missing = np.isin(np.arange(256), [0, 1, 50, *range(150, 180), 255])
    y = np.where(missing, np.nan, noisy)
    idata = quick_fit(y, draws=400, keep_draws=True)
    table = ah.estimates(idata)
    np.testing.assert_allclose(
        idata["posterior"]["f"].std(["chain", "draw"]), table["sd"], rtol=0.3
    )
    assert np.isfinite(idata["log_likelihood"]["details"]).all()
    for held in (np.ma.array(noisy, mask=missing), pd.Series(y).astype("Float64")):
        np.testing.assert_allclose(ah.estimates(quick_fit(held, draws=400)), table)


def test_missing_pixels(rng):
    f, missing = pywt.data.camera()[100:164, 200:264] * 1.0, rng.random((64, 64)) < 0.3
    idata = quick_fit(np.where(missing, np.nan, f + 10 * rng.standard_normal(f.shape)))
    error, inside = score(idata, f)
    assert error[~missing.ravel()].mean() < 60
    assert inside[missing.ravel()].mean() > 0.9


def test_columns_are_signals_with_their_own_noise(rng, tmp_path):
    scales = np.geomspace(1, 100, 12)
    f = np.transpose([np.roll(signal(SIGNALS[at % 7], 512, 5), 40 * at) for at in range(12)])
    y = pd.DataFrame(scales * (f + rng.standard_normal(f.shape)), columns=list("abcdefghijkl"))
    quick_fit(y).to_netcdf(str(tmp_path / "fit.nc"))
    idata = arviz.from_netcdf(str(tmp_path / "fit.nc"))
    error, inside = (each.reshape(f.shape).mean(axis=0) for each in score(idata, scales * f))
    assert (error / scales**2).max() < 0.45 and inside.min() > 0.88
    np.testing.assert_allclose(
        idata["posterior"]["sigma"].mean(["chain", "draw"]), scales, rtol=0.25
    )
    mean = ah.estimates(idata)["mean"].unstack()
    np.testing.assert_array_equal(
        ah.plot_signal(idata, channel="c").lines[-1].get_ydata(), mean["c"]
    )
    assert len(ah.plot_signal(idata).figure.axes) == 12
    plt.close("all")


def test_channels_as_users_hold_them(noisy, rng):
    y = pd.DataFrame({"u": noisy, "v": 3 * (signal("Doppler", 256, 4) + rng.standard_normal(256))})
    y.loc[40:45, "v"] = np.nan
    expected = quick_fit(y)["signal"]["mean"].to_numpy()
    np.testing.assert_allclose(quick_fit(pl.from_pandas(y))["signal"]["mean"], expected)
    turned = quick_fit(xr.DataArray(y.T), channel_axis=0, keep_draws=True)
    np.testing.assert_allclose(turned["signal"]["mean"].T, expected)
    assert turned["posterior"]["f"].dims == ("chain", "draw", "channel", "time")
    given = quick_fit(y, sigma={"v": 3, "u": 1})["noise"]["sd_by_level"]
    np.testing.assert_allclose(given[:, 0], [1, 3])


def test_copies_and_constants_among_channels(noisy):
    with pytest.warns(UserWarning, match=r"Constant channels.*'dead'"):
        table = ah.estimates(quick_fit(pd.DataFrame({"a": noisy, "b": noisy, "dead": 7.0})))
    assert (table.xs("dead", level=1)[["lower", "upper"]] == 7).all(axis=None)
    # A copy brings no information.
    ratio = table.xs("b", level=1)["sd"] / ah.estimates(quick_fit(noisy))["sd"]
    assert ratio.mean() == pytest.approx(1, abs=0.15)


def test_a_colour_photograph(rng):
    f = skimage.data.astronaut()[30:158, 160:288] * 1.0
    y = f + 20 * rng.standard_normal(f.shape)
    error, inside = score(idata := quick_fit(y, channel_axis=-1), f)
    apart = [score(quick_fit(y[..., at]), f[..., at])[0] for at in range(3)]
    assert error.mean() <= 0.75 * np.mean(apart)
    assert inside.mean() > 0.9
    assert ah.plot_signal(idata).images[0].get_array().shape == f.shape
    noisy, denoised = ah.plot_signal(idata, channel=1).figure.axes[:2]
    assert noisy.images[0].get_clim() == denoised.images[0].get_clim()
    plt.close("all")


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (np.full(64, np.nan), {}, "0 points that are not missing"),
        (pd.DataFrame({"a": np.arange(64), "b": np.nan}), {}, "Channel b"),
        (pd.DataFrame({"a": np.arange(64.0), "b": 1.5}), {}, "channel a"),
        (np.append(np.arange(63), np.inf), {}, "infinite"),
        (pd.Series(np.arange(64), np.append(np.arange(63), np.nan)), {}, "missing times"),
        (pd.Series(np.arange(64), np.zeros(64)), {}, "same time"),
        (np.ones((16, 16)), {"channel_axis": 2}, "channel_axis must be"),
        (np.ones(16), {"channel_axis": 0}, "signal or an image"),
    ],
)
@pytest.mark.filterwarnings("ignore:Constant channels")
def test_refusals(y, options, message, no_stan):
    with pytest.raises(ValueError, match=message):
        ah.wavelet(y, **options)
