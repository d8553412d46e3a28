"""Awkward data for normal means, and the default noise level."""

import numpy as np
import pandas as pd
import pytest
from conftest import assert_healthy

import anhib_stan as ah


def test_pure_noise(rng, caplog):
    idata = ah.normal_means(rng.standard_normal(1000), seed=1)
    assert_healthy(idata)
    # At least 99% of the noise's variance is gone.
    assert np.mean(ah.estimates(idata)["mean"] ** 2) < 0.01
    assert not ah.select(idata).any()
    assert caplog.text.count("sigma is estimated as") == 1


@pytest.mark.parametrize("signs", [[1], [1, -1]])
@pytest.mark.parametrize(("count", "size"), [(40, 5), (50, 8), (30, 5), (50, 100)])
def test_dense_signals_beat_no_shrinkage(count, size, signs, rng):
    theta = np.pad(size * np.resize(signs, count), (0, 100 - count))
    x = theta + rng.standard_normal(100)
    found = ah.estimates(ah.normal_means(x, seed=1))["mean"]
    assert np.sum((found - theta) ** 2) < np.sum((x - theta) ** 2)


@pytest.mark.parametrize("prior", ["anhib", "horseshoe", "laplace", "regularized_horseshoe"])
@pytest.mark.parametrize(("count", "size"), [(10, 1e4), (1, 1e12)])
def test_huge_values_come_back_unshrunk(prior, count, size, rng):
    x = np.repeat([size, 0], [count, 300 - count]) + rng.standard_normal(300)
    idata = ah.normal_means(x, prior, seed=1)
    table, theta = ah.estimates(idata)[:count], idata["posterior"]["theta"].to_numpy()[..., :count]
    np.testing.assert_allclose(table["mean"] - x[:count], 0, atol=0.05)
    np.testing.assert_allclose([table["sd"], (theta - x[:count]).std(axis=(0, 1))], 1, atol=0.2)


@pytest.mark.parametrize("factor", [1e-9, 1e9])
def test_units_do_not_matter(factor, sparse):
    usual, scaled = (ah.normal_means(sparse * by, seed=1) for by in (1, factor))
    columns = ["mean", "sd"]
    np.testing.assert_allclose(
        ah.estimates(scaled)[columns] / factor, ah.estimates(usual)[columns], atol=0.05
    )
    assert len(np.unique(scaled["posterior"]["theta"][..., 0])) == 4000


@pytest.mark.parametrize("sigma", [None, "jeffreys"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: x * (np.arange(len(x)) >= 0.3 * len(x)),
        lambda x: x * (np.arange(len(x)) >= 0.45 * len(x)),
        lambda x: np.round(0.7 * x),
        lambda x: np.full(len(x), 3.0),
        lambda x: 0 * x,
        lambda x: x[:1],
        lambda x: x[:2],
    ],
)
def test_data_that_hide_the_noise_level_ask_for_sigma(spoil, sigma, rng, no_stan):
    with pytest.raises(ValueError, match="as sigma"):
        ah.normal_means(spoil(rng.standard_normal(200)), sigma=sigma)


def test_data_far_from_the_center_suggest_estimating_it(sparse, no_stan):
    with pytest.raises(ValueError, match="center='estimate'"):
        ah.normal_means(sparse + 100)


def test_one_value_with_sigma():
    assert 0 < ah.estimates(ah.normal_means([2.5], sigma=1, seed=1))["mean"].item() < 2.5


@pytest.mark.parametrize("bad", [0, -1, np.inf])
def test_bad_standard_errors_are_located(bad, no_stan):
    with pytest.raises(ValueError, match="sigma.*2 of 4, at position 1, 3"):
        ah.normal_means([1, 2, 3, 4], sigma=[1, bad, 1, bad])


def test_standard_errors_of_the_wrong_length(no_stan):
    with pytest.raises(ValueError, match=r"\(2,\).*\(3,\)"):
        ah.normal_means([1, 2, 3], sigma=[1, 1])


def test_standard_errors_are_matched_by_label():
    x, se = pd.Series([3.0, 3.0], ["a", "b"]), pd.Series([5, 0.1], ["b", "a"])
    table = ah.estimates(ah.normal_means(x, "horseshoe", se, seed=1))
    assert table.loc["a", "sd"] < 0.11 < table.loc["b", "sd"]


@pytest.mark.parametrize(
    "fit", [ah.normal_means, ah.wavelet, lambda y: ah.regression(range(20), y)]
)
@pytest.mark.parametrize(
    "values",
    [
        [0.5, np.nan, *range(18)],
        [0.5, np.inf, *range(18)],
        [0.5, None, *range(18)],
        pd.array([0.5, pd.NA, *range(18)], "Float64"),
        np.ma.masked_equal([0.5, -9, *range(18)], -9),
    ],
)
def test_missing_values_are_counted_and_located(fit, values, no_stan):
    with pytest.raises(ValueError, match="1 of 20, at position 1"):
        fit(values)


@pytest.mark.parametrize(
    "hold",
    [
        list,
        lambda x: x[:, None],
        lambda x: x.astype(np.float32),
        lambda x: x.astype(np.int8),
        lambda x: pd.Series(x).astype("Int64"),
        lambda x: pd.Series(x, dtype=object),
        pd.DataFrame,
    ],
)
def test_containers_give_the_same_result(hold):
    x = np.array([0.0, 1, -1, 7, 0, 2])
    expected, found = (ah.normal_means(v, "horseshoe", 1, seed=1) for v in (x, hold(x)))
    pd.testing.assert_frame_equal(ah.estimates(found), ah.estimates(expected))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prior": "horsehoe"}, "Did you mean 'horseshoe'.*anhib"),
        ({"adapt_detla": 0.9}, "Did you mean 'adapt_delta'"),
        ({"sigma": "jefreys"}, "Valid names: jeffreys"),
        ({"center": "median"}, "Valid names: estimate"),
        ({"sigma": 0}, "sigma must lie"),
        ({"draws": 0}, "draws must be"),
        ({"prior": ah.RegularizedHorseshoe(expected_nonzero=100)}, "expected_nonzero"),
        ({"sigma": 1e-40}, "limit"),
    ],
)
def test_bad_arguments(arguments, message, sparse, no_stan):
    with pytest.raises(ValueError, match=message):
        ah.normal_means(sparse, **arguments)


def test_priors_are_validated_and_frozen():
    with pytest.raises(ValueError, match="expected_nonzero"):
        ah.RegularizedHorseshoe(expected_nonzero=0)
    with pytest.raises(TypeError, match="a0"):
        ah.ANHIB(a0="20")
    with pytest.raises(AttributeError):
        ah.Horseshoe().tau = 1


def test_a_million_values_give_summaries_only(rng, caplog):
    theta = 8.0 * (np.arange(10**6) < 1000)
    idata = ah.normal_means(theta + rng.standard_normal(10**6), seed=1)
    assert "theta" not in idata["posterior"]
    assert "left out" in caplog.text
    assert_healthy(idata)
    assert np.sum(ah.select(idata) != (theta > 0)) < 20


def test_sizes_past_the_limits_are_refused(no_stan):
    with pytest.raises(ValueError, match="64.0 GB"):
        ah.normal_means(np.ones(10**6), sigma=1, keep_draws=True)
    with pytest.raises(ValueError, match="limit"):
        ah.normal_means(np.broadcast_to(1.0, 60_000_000), sigma=1)
    with pytest.raises(ValueError, match="limit"):
        ah.wavelet(np.broadcast_to(1.0, (5000, 5000)))
    with pytest.raises(ValueError, match="limits"):
        ah.regression(np.broadcast_to(1.0, (10, 30_000)), range(10))


def test_an_unconverged_fit_warns_once(sparse):
    with pytest.warns(ah.ConvergenceWarning, match="bulk ESS.*Try") as caught:
        idata = ah.normal_means(sparse, draws=30, seed=1)
    assert len(caught) == 1
    assert caught[0].filename == __file__
    assert idata.attrs["convergence_warning"] == str(caught[0].message)


def test_divergences_are_reported(sparse):
    with pytest.warns(ah.ConvergenceWarning, match="diverged"):
        ah.normal_means(sparse, adapt_delta=0.1, seed=1)


def test_cmdstans_own_complaint_reaches_the_user(sparse):
    with pytest.raises(RuntimeError, match='not a valid value for "delta"'):
        ah.normal_means(sparse, adapt_delta=0.01)
