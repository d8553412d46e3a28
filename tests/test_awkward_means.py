"""Awkward data for normal means, and the default noise level."""

import arviz
import numpy as np
import pandas as pd
import pytest
from conftest import assert_healthy, exhaustive

import anhib_stan as ah
from paper.tables import SHORT_CHAIN


def test_pure_noise(rng, caplog):
    idata = ah.normal_means(rng.standard_normal(1000), seed=1)
    assert_healthy(idata)
    # At least 99% of the noise's variance is gone.
    assert np.mean(ah.estimates(idata)["mean"] ** 2) < 0.01
    assert not ah.select(idata).any()
    assert caplog.text.count("sigma is estimated as") == 1


@pytest.mark.parametrize("signs", [[1], [1, -1]])
@pytest.mark.parametrize(
    ("count", "size"), [(40, 5), exhaustive(50, 8), exhaustive(30, 5), (50, 100)]
)
def test_dense_signals_beat_no_shrinkage(count, size, signs, rng):
    theta = np.pad(size * np.resize(signs, count), (0, 100 - count))
    x = theta + rng.standard_normal(100)
    found = ah.estimates(ah.normal_means(x, seed=1))["mean"]
    assert np.sum((found - theta) ** 2) < np.sum((x - theta) ** 2)


@pytest.mark.parametrize(
    "prior", ["anhib", "horseshoe", *map(exhaustive, ["laplace", "regularized_horseshoe"])]
)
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


@pytest.mark.parametrize("n", [5, exhaustive(10), exhaustive(20)])
@pytest.mark.filterwarnings("ignore::anhib_stan.ConvergenceWarning")
def test_a_few_noise_values_are_seldom_picked(n):
    def picks(seed):
        x = np.random.default_rng(seed).standard_normal(n)
        return ah.select(ah.normal_means(x, seed=1, keep_draws=False, **SHORT_CHAIN)).any()

    assert sum(map(picks, range(20, 40))) <= 2


def test_one_value_with_sigma():
    assert 0 < ah.estimates(ah.normal_means([2.5], sigma=1, seed=1))["mean"].item() < 2.5


@pytest.mark.parametrize("bad", [0, -1, -np.inf])
def test_bad_standard_errors_are_located(bad, no_stan):
    with pytest.raises(ValueError, match="sigma.*2 of 4, at position 1, 3"):
        ah.normal_means([1, 2, 3, 4], sigma=[1, bad, 1, bad])


@pytest.mark.parametrize("extreme", [1e-16, 1e16])
def test_errors_beyond_the_range_are_located(extreme, no_stan):
    with pytest.raises(ValueError, match="sigma.*set them to NaN.*1 of 4, at position 2"):
        ah.normal_means([1, 2, 3, 4], sigma=[1, 2, extreme, 1], df=4)


@pytest.mark.parametrize(
    ("prior", "sd"),
    [
        ("anhib", np.nan),
        ("horseshoe", np.nan),
        (ah.SpikeAndSlab(nu=2, inclusion=0.5, tau=1), np.nan),
        (ah.SpikeAndSlab(nu=6, inclusion=0.5, tau=2), 3**0.5),
        (ah.Laplace(tau=2), 8**0.5),
    ],
    ids=str,
)
def test_a_missing_rows_sd_is_the_priors_or_is_missing(prior, sd, sparse):
    idata = ah.normal_means([np.nan, *sparse], prior, 1, seed=1, keep_draws=False)
    for table in (ah.estimates(idata), ah.predict(idata, [np.nan, 1])):
        assert table["sd"][0] == pytest.approx(sd, rel=0.01, nan_ok=True)
        assert table.drop(columns="sd").notna().all(axis=None) and table["sd"][1:].notna().all()


def test_standard_errors_of_the_wrong_length(no_stan):
    with pytest.raises(ValueError, match=r"\(2,\).*\(3,\)"):
        ah.normal_means([1, 2, 3], sigma=[1, 1])


def test_standard_errors_are_matched_by_label():
    x, se = pd.Series([3.0, 3.0], ["a", "b"]), pd.Series([5, 0.1], ["b", "a"])
    table = ah.estimates(ah.normal_means(x, "horseshoe", se, seed=1))
    assert table.loc["a", "sd"] < 0.11 < table.loc["b", "sd"]


@pytest.mark.parametrize("fit", [ah.normal_means, lambda y: ah.regression(range(20), y)])
def test_infinite_values_are_counted_and_located(fit, no_stan):
    with pytest.raises(ValueError, match="1 of 20, at position 1"):
        fit([0.5, np.inf, *range(18)])


GAPS = [
    [0.5, np.nan, *range(18)],
    [0.5, None, *range(18)],
    pd.array([0.5, pd.NA, *range(18)], "Float64"),
    np.ma.masked_equal([0.5, -9, *range(18)], -9),
]


@pytest.mark.parametrize("values", GAPS)
def test_a_regression_refuses_missing_values(values, no_stan):
    with pytest.raises(ValueError, match="1 of 20, at position 1"):
        ah.regression(range(20), values)


@pytest.mark.parametrize("values", GAPS)
def test_a_missing_value_keeps_its_row_and_changes_no_other(values, caplog):
    table = ah.estimates(ah.normal_means(values, "horseshoe", 1, seed=1))
    whole = ah.estimates(ah.normal_means([0.5, *range(18)], "horseshoe", 1, seed=1))
    np.testing.assert_allclose(table.drop(1), whole)
    np.testing.assert_allclose(table.loc[1, ["mean", "shrinkage", "lfsr"]], [0, 1, 0.5], atol=1e-6)
    assert "1 of 20 rows" in caplog.text


def test_rows_without_a_finite_error_get_the_fitted_prior(rng, tmp_path):
    x, se = 6 + rng.standard_normal(200), pd.Series(np.ones(200), dtype="Float64")
    x[0], se[:4] = np.nan, [0, np.inf, pd.NA, np.nan]
    ah.normal_means(x, ah.Nonparametric(null_count=1), se, seed=1).to_netcdf(tmp_path / "fit.nc")
    idata = arviz.from_netcdf(tmp_path / "fit.nc")
    table, theta = ah.estimates(idata, 0.8)[:4], idata["posterior"]["theta"][..., :4]
    prior = ah.prior_draws(idata, 40_000, seed=1)["theta"].quantile([0.1, 0.9]).to_numpy()
    np.testing.assert_allclose(table[["lower", "upper"]], np.tile(prior, (4, 1)), atol=0.03)
    np.testing.assert_allclose(theta.quantile([0.1, 0.9]), prior, atol=0.05)
    # The prior alone is sure of their sign, but they were never measured.
    assert (table["lfsr"] < 0.05).all()
    assert list(ah.select(idata)[:5]) == [False] * 4 + [True]
    assert idata["log_likelihood"]["x"].shape[-1] == 196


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
        ({"sigma": np.full(100, np.nan)}, "no row"),
        ({"df": 4}, "needs them as sigma"),
        ({"sigma": 1, "df": 0.5}, "df must be at least 1"),
        ({"sigma": 1, "df": [4, 5]}, r"df has shape \(2,\)"),
        ({"groups": ["a", None] * 50}, "groups has missing labels: 50 of 100"),
        ({"groups": [1, 2] * 50, "prior": "neg"}, "learns nothing"),
        ({"groups": [1, 2] * 50, "sigma": "jeffreys"}, "cannot be used with groups"),
        ({"prior": "nonparametric", "sigma": "jeffreys"}, "mimic any noise"),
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
