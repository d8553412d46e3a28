"""The prior that a fit learned, as something to use; and the prior that learns its own shape."""

import arviz
import numpy as np
import pandas as pd
import pytest
from conftest import assert_healthy, exhaustive
from scipy import special, stats

import anhib_stan as ah
from anhib_stan.backend.sampler import Sampler
from anhib_stan.deferred import Deferred
from benchmarks.accuracy import OTHER
from paper import designs
from paper.tables import SHORT_CHAIN


@pytest.fixture(scope="module")
def laplace(tmp_path_factory):
    """A saved fit whose prior is known: Laplace about 100, of scale 5, under noise of sd 10."""
    path = tmp_path_factory.mktemp("saved") / "fit.nc"
    ah.normal_means([80, 100, 190], ah.Laplace(tau=0.5), 10, 100, seed=1).to_netcdf(path)
    return arviz.from_netcdf(path)


def test_a_fits_densities_and_draws_are_in_the_users_units(laplace):
    law, at = stats.laplace(100, 5), np.array([70, 95, 101, 120])
    np.testing.assert_allclose(ah.prior_density(laplace, at), law.pdf(at), rtol=0.01)
    assert stats.kstest(ah.prior_draws(laplace, 5000, seed=1)["theta"], law.cdf).pvalue > 0.01
    variances = np.array([0.1, 0.5, 1])
    np.testing.assert_allclose(
        ah.prior_density(laplace, variances, "lambda2"), stats.expon.pdf(variances, 0, 0.5), 0.06
    )


@pytest.mark.parametrize("sigma", [None, 3, 30])
def test_new_values_are_shrunk_under_the_fitted_prior(sigma, laplace):
    x, theta = np.array([60.0, 104, 135]), np.linspace(-100, 300, 8001)
    joint = stats.norm.pdf(x[:, None], theta, sigma or 10) * stats.laplace.pdf(theta, 100, 5)
    mean = joint @ theta / joint.sum(axis=1)
    table = ah.predict(laplace, pd.Series(x, list("abc")), sigma=sigma)
    np.testing.assert_allclose(table.loc[list("abc"), "mean"], mean, atol=0.05)
    np.testing.assert_allclose(ah.shrinkage_curve(laplace, x, sigma=sigma), mean, atol=0.05)
    marginal = ah.marginal_density(laplace, x, sigma=sigma)
    np.testing.assert_allclose(marginal, joint.sum(axis=1) * 0.05, rtol=0.01)


@pytest.mark.parametrize("prior", ["anhib", "nonparametric"])
def test_predict_repeats_the_fit_and_leaves_far_values_alone(prior, sparse, rng):
    se = np.sqrt(rng.f(4, 6, 100))
    idata = ah.normal_means(sparse, prior, se, df=4, seed=1, keep_draws=False)
    again = ah.predict(idata, sparse, sigma=se, df=4, threshold=1)
    pd.testing.assert_frame_equal(again, ah.estimates(idata, threshold=1), atol=2e-3)
    far = ah.predict(idata, [-1e3, 1e9], sigma=1)
    np.testing.assert_allclose(far[["mean", "sd"]].values - [[-1e3, 1], [1e9, 1]], 0, atol=0.02)
    with pytest.raises(ValueError, match="needs its own as sigma"):
        ah.predict(idata, [1.0])
    with pytest.raises(ValueError, match="Did you mean 'sigma'"):
        ah.predict(idata, [1.0], sigmas=1)


@pytest.mark.parametrize("n", [exhaustive(100), 8000])
def test_replicas_look_like_the_data(n, rng):
    x = 50 + 2 * (6 * (rng.random(n) < 0.2) + rng.standard_normal(n))
    replicas = ah.normal_means(x, "nonparametric", 2, 50, seed=1)["posterior_predictive"]["x"]
    assert replicas.size < 1_100_000
    assert stats.ks_2samp(replicas.values.ravel(), x).pvalue > 0.05


@pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")
def test_a_comparison_predicts_and_selects(sparse, plain):
    found = ah.compare(sparse, ["anhib", "nonparametric"], sigma=1, seed=1)
    assert found.table.index[0] == "nonparametric"
    pd.testing.assert_frame_equal(ah.predict(found, sparse), found.estimates, atol=2e-3)
    assert list(np.flatnonzero(ah.select(found, threshold=2))) == list(range(10))
    assert list(np.flatnonzero(ah.select(found, "shrinkage"))) == list(range(10))

    found = ah.compare(*plain, priors={"learned": "anhib", "tight": ah.ANHIB(tau=0.01)}, seed=1)
    found.table["weight"] = [0.3, 0.7]
    each = [ah.predict(found.fits[name], plain[0]) for name in found.table.index]
    expected = 0.3 * each[0] + 0.7 * each[1]
    pd.testing.assert_frame_equal(ah.predict(found, plain[0]), expected, atol=0.15)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")
def test_many_means_are_compared_without_reading_their_draws(rng, monkeypatch):
    x = np.append(rng.laplace(0, 2, 1100) + rng.standard_normal(1100), np.nan)
    with monkeypatch.context() as patch:
        patch.setattr(Deferred, "array", property(lambda _: pytest.fail("read")))
        found = ah.compare(x, ["horseshoe", "laplace"], sigma=1, seed=1)
    full = {label: arviz.loo(fit, reff=1.0) for label, fit in found.fits.items()}
    for label, score in full.items():
        assert found.table.iloc[:, 1][label] == pytest.approx(score.elpd_loo, abs=0.3)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto", "ignore:.*overflow")
def test_one_gross_typo_does_not_level_the_stacking_weights(rng):
    X = rng.standard_normal((1500, 2))
    y = X @ [3, -2] + rng.standard_normal(1500)
    y[7] = 300
    priors = {"right": "horseshoe", "too tight": ah.Laplace(tau=1e-4)}
    assert (
        ah.compare(X, y, priors=priors, sampler="gibbs", seed=1).table.loc["right", "weight"] > 0.9
    )


def test_nonparametric_matches_importance_sampling_from_its_prior(rng):
    x, se = np.array([0.2, -1, 3.6, 4.4, 4.1, 0.5, -7]), np.array([1, 2, 1, 0.5, 1, 1, 1])
    idata = ah.normal_means(x, "nonparametric", se, seed=1)
    assert_healthy(idata)
    location, variance = (idata["mixture"][name].values[0, 0] for name in ("location", "variance"))
    rest = rng.beta(1, 10, (400_000, 1))
    bulk = rng.multinomial(1, [0.5, *[0.1] * 5], 400_000)
    shares = special.softmax(4 * rng.standard_normal((400_000, len(location) - 6)), axis=1)
    weight = np.hstack([(1 - rest) * bulk, rest * shares])
    total = variance + se[:, None] ** 2
    likelihood = stats.norm.pdf(x[:, None], location, np.sqrt(total))
    marginal = weight @ likelihood.T
    chance = marginal.prod(axis=1) / marginal.prod(axis=1).sum()
    member = likelihood * ((chance[:, None] / marginal).T @ weight)
    mean = np.vecdot(member, location + variance / total * (x[:, None] - location))
    table = ah.estimates(idata)
    np.testing.assert_allclose(table["mean"], mean, atol=0.04)
    np.testing.assert_allclose(table["inclusion"], 1 - member[:, 0], atol=0.015)
    np.testing.assert_allclose(idata["posterior"]["theta"].mean(["chain", "draw"]), mean, atol=0.1)

    data = {"n": 7, "x": x, "se": se, "df": [np.inf] * 7, "count": [1] * 7, "draw_theta": 1}
    data |= {"null_count": 10, "unevenness": 4}
    alone = Sampler(4, 1000, 250, 1).sample(ah.Nonparametric.stan_file, "means", data)
    np.testing.assert_allclose(alone.variables["theta"].mean(axis=(0, 1)), mean, atol=0.1)


def test_nonparametric_leaves_outliers_alone_and_removes_noise(rng):
    x = np.repeat([1e12, -1e4, 0], [1, 10, 289]) + rng.standard_normal(300)
    idata = ah.normal_means(x, "nonparametric", seed=1)
    assert_healthy(idata)
    table = ah.estimates(idata)
    np.testing.assert_allclose(table["mean"][:11] - x[:11], 0, atol=0.05)
    assert np.mean(table["mean"][11:] ** 2) < 0.01
    assert ah.select(idata).sum() == 11


@pytest.mark.exhaustive
def test_nonparametric_gains_on_clusters_and_keeps_up_elsewhere():
    cells = {"cluster": designs.MEANS["size=5 percent=20"], "smooth": OTHER["10% N(0, 3²)"]}
    rows = ah.study(cells, ["anhib", "nonparametric"], 8, n_jobs=1, **SHORT_CHAIN)
    errors = rows.pivot_table("squared_error", "design", "prior")
    ratio = errors["nonparametric"] / errors["anhib"]
    assert ratio["cluster"] < 0.6 and ratio["smooth"] < 1.1
    assert rows["false_selected"].sum() <= 0.05 * rows["selected"].sum()


def test_nonparametric_is_refused_elsewhere(plain, sparse, no_stan):
    for call in (
        lambda: ah.regression(*plain, "nonparametric"),
        lambda: ah.wavelet(sparse, "nonparametric"),
        lambda: ah.prior_draws("nonparametric"),
        lambda: ah.compare(*plain, priors=["anhib", "nonparametric"]),
    ):
        with pytest.raises(ValueError, match="only normal_means"):
            call()
