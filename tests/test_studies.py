"""Normal means as real studies have them: estimated errors, groups, and precision that matters."""

import arviz
import numpy as np
import pandas as pd
import pytest
import textbook
from conftest import public
from scipy import stats

import anhib_stan as ah
from anhib_stan.backend.sampler import Sampler
from anhib_stan.means.borrowing import find_edges
from anhib_stan.means.variances import VariancePrior
from anhib_stan.mixture.binning import Group, Values, tabulate
from anhib_stan.mixture.engine import means_data
from benchmarks.studies import VARIANCES, picks
from paper.tables import SHORT_CHAIN

pytestmark = pytest.mark.filterwarnings("ignore::anhib_stan.ConvergenceWarning")
QUICK = SHORT_CHAIN | {"seed": 1, "keep_draws": False}


def error(idata, theta):
    return np.sum((ah.estimates(idata)["mean"].to_numpy() - theta) ** 2)


@pytest.mark.parametrize("df", [2, 5, np.resize([1, 3, 30, 500], 40)], ids=["2", "5", "each"])
def test_t_noise_matches_quadrature(df, rng):
    se, df = np.exp(rng.uniform(-1, 1, 40)), np.broadcast_to(df, 40)
    se /= np.median(se)
    x = rng.laplace(0, 2, 40) + se * rng.standard_t(df).clip(-10, 10)
    idata = ah.normal_means(x, "laplace", se, df=df, moderate=False, seed=1, draws=5000)
    chance, table = textbook.laplace_under_t_noise(x, se, df), ah.estimates(idata, 0.9, 1)
    mean, below = chance @ textbook.THETA, np.cumsum(chance, axis=1) - chance / 2
    sd = np.sqrt(chance @ textbook.THETA**2 - mean**2)
    np.testing.assert_allclose(table[["mean", "sd"]].T / sd, [mean, sd] / sd, atol=0.015)
    for row, (lower, upper, lfsr) in zip(
        below, table[["lower", "upper", "lfsr"]].values, strict=True
    ):
        found = np.interp([lower, upper, -1, 1], textbook.THETA, row)
        assert [*found[:2], min(1 - found[2], found[3])] == pytest.approx(
            [0.05, 0.95, lfsr], abs=0.004
        )
    theta = idata["posterior"]["theta"]
    np.testing.assert_allclose(theta.mean(["chain", "draw"]) / sd, mean / sd, atol=0.07)
    np.testing.assert_allclose(theta.std(["chain", "draw"]) / sd, 1, atol=0.12)
    tau = idata["posterior"]["tau"].to_numpy()[0, 0]
    likelihood = stats.t.pdf(x[:, None], df[:, None], textbook.THETA, se[:, None])
    marginal = likelihood @ stats.laplace.pdf(textbook.THETA, scale=tau) * 0.01
    np.testing.assert_allclose(idata["log_likelihood"]["x"][0, 0], np.log(marginal), atol=5e-3)


def test_stan_alone_draws_the_means_under_t_noise():
    x, se, df = np.array([0.5, -3, 6, 12]), np.array([1, 0.5, 1, 2]), np.array([4, 2, 3, 50.0])
    data = means_data([tabulate(Group(x, se, 1, df))]) | {"draw_theta": 1, "tau_given": 0}
    theta = Sampler(4, 2000, 250, 1).sample(ah.Laplace.stan_file, "means", data).variables["theta"]
    mean = textbook.laplace_under_t_noise(x, se, df) @ textbook.THETA
    np.testing.assert_allclose(theta.mean(axis=(0, 1)), mean, atol=0.12)


def test_moderation_finds_the_law_of_the_variances(rng):
    df = rng.choice([2.0, 4, 9], 20_000)
    se = 3 * np.sqrt(rng.f(df, 6))
    assert VariancePrior.fit(se, df) == pytest.approx((3, 6, 0), rel=0.05, abs=1e-3)
    assert VariancePrior.fit(np.sqrt(rng.chisquare(df) / df), df).df > 50
    # Errors that hardly vary were not each estimated on so few degrees of freedom.
    assert VariancePrior.fit(rng.uniform(0.9, 1.1, 20_000), df).df == 0


@pytest.mark.parametrize("variances", VARIANCES)
def test_picks_with_estimated_errors_are_as_good_as_a_moderated_t_tests(variances):
    # Each data set has too few picks to judge alone.
    total = pd.DataFrame([picks(df, variances, seed) for df in (2, 4, 10) for seed in (0, 1)]).sum()
    assert total["picks"] > 150
    assert total["true"] >= 0.93 * total["picks"]
    assert total["true"] >= total["t test"] - 2 * np.sqrt(total["picks"] - total["t test"])


def test_groups_learn_their_own_priors(rng, tmp_path):
    labels = pd.Series(np.repeat(["quiet", "busy", "tiny"], [300, 300, 2]))
    theta = np.where(labels == "busy", rng.normal(0, 4, 602), 0)
    x = pd.Series(theta + rng.standard_normal(602))
    ah.normal_means(x, sigma=1, groups=labels[::-1], seed=1).to_netcdf(tmp_path / "fit.nc")
    idata = arviz.from_netcdf(tmp_path / "fit.nc")
    assert idata["posterior"]["tau"].dims == ("chain", "draw", "group")
    assert error(idata, theta) < 0.85 * error(ah.normal_means(x, sigma=1, **QUICK), theta)
    table = ah.estimates(idata)
    alone = ah.estimates(ah.normal_means(x[labels == "busy"], sigma=1, seed=1))
    np.testing.assert_allclose(table["mean"][labels == "busy"], alone["mean"], atol=0.05)
    drawn = idata["posterior"]["theta"].mean(["chain", "draw"])
    np.testing.assert_allclose(drawn, table["mean"], atol=0.08)
    pd.testing.assert_frame_equal(ah.predict(idata, x, groups=labels), table, atol=2e-3)
    quiet, busy = (ah.shrinkage_curve(idata, 3, group=name) for name in ("quiet", "busy"))
    assert quiet < 1 < ah.shrinkage_curve(idata, 3) < busy
    with pytest.raises(ValueError, match="no group 'other'"):
        ah.predict(idata, [1.0], groups=["other"])


def test_groups_that_mean_nothing_are_pooled(sparse):
    pooled, grouped = (
        ah.normal_means(sparse, groups=labels, **QUICK) for labels in (None, np.arange(100) % 25)
    )
    pd.testing.assert_frame_equal(ah.estimates(grouped), ah.estimates(pooled))


def test_many_small_groups_that_differ_beat_pooling(rng):
    group = np.arange(1200) // 8
    theta = rng.normal(0, 4, 1200) * (group % 5 == 0)
    x = theta + rng.standard_normal(1200)
    pooled, grouped = (ah.normal_means(x, sigma=1, groups=g, **QUICK) for g in (None, group))
    assert error(grouped, theta) < 0.9 * error(pooled, theta)


@pytest.mark.parametrize("signs", [[1], [1, -1]])
def test_imprecise_effects_among_precise_zeros_beat_no_shrinkage(signs, rng, caplog):
    theta, se = np.pad(3 * np.resize(signs, 50), (0, 450)), np.repeat([1, 0.1], [50, 450])
    for _ in range(3):
        x = theta + se * rng.standard_normal(500)
        idata = ah.normal_means(x, sigma=se, **QUICK)
        assert error(idata, theta) < 1.25 * np.sum((x - theta) ** 2)
    assert "Precision predicts" in caplog.text
    assert idata["posterior"]["tau"].dims == ("chain", "draw", "stratum")
    assert len(ah.prior_draws(idata, 10)) == 10


def test_effects_in_proportion_to_their_errors(rng):
    se = np.exp(rng.uniform(-2, 2, 3000))
    theta = se * rng.normal(0, 4, 3000) * (rng.random(3000) < 0.2)
    x = theta + se * rng.standard_normal(3000)
    banded, one = (ah.normal_means(x, sigma=se, bands=bands, **QUICK) for bands in (True, False))
    assert error(banded, theta) < 0.9 * error(one, theta)


@pytest.mark.parametrize("n", [20, 300, 5000])
def test_precision_that_says_nothing_is_left_alone(n, rng):
    found = 0
    for _ in range(40):
        se = np.exp(rng.uniform(-1.5, 1.5, n))
        z = rng.normal(0, 3, n) * (rng.random(n) < 0.2) + se * rng.standard_normal(n)
        found += len(find_edges(Values(z, se), False)) > 0
    assert found <= 1


@pytest.mark.parametrize("sigma", [None, 1])
def test_one_sided_signals_do_not_move_an_estimated_centre(sigma, rng):
    x = 50 + np.repeat([4, 0], [200, 300]) + rng.standard_normal(500)
    center = ah.normal_means(x, sigma=sigma, center="estimate", **QUICK)["posterior"]["center"]
    assert abs(center.mean() - 50) < min(0.2, 3 * center.std())


def test_a_spike_in_study_with_a_biased_null():
    study = public("choe_de.csv.gz")
    idata = ah.normal_means(study["estimate"], sigma=study["se"], df=study["df"], center="estimate")
    assert not idata.attrs["convergence_warning"]
    best = ah.estimates(idata)["mean"].nlargest(500).index
    assert study["spiked"][best].mean() > 0.8
