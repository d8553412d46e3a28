"""The regression posterior, against normal means, Gibbs, quadrature and the paper."""

import numpy as np
import pytest
import textbook
from conftest import assert_healthy, exhaustive, orthonormal, priors_with, public
from scipy import special

import anhib_stan as ah
from benchmarks.baselines import gibbs
from paper import designs

# Under NUTS each prior costs a build.
USUAL = ["anhib"]


@pytest.mark.parametrize("name", priors_with(USUAL))
def test_an_orthonormal_design_is_normal_means(name, rng):
    X, x = orthonormal(rng, 30, 10), np.array([0, 0.3, -0.8, 1.2, -1.7, 2.2, -3, 6, 0.1, -0.4])
    # This one's default depends on the number of rows.
    prior = ah.R2D2(a_pi=0.1) if name == "r2d2" else name
    idata = ah.regression(
        X, 5 + X @ x, prior, 1, standardize=False, seed=1, draws=2500, sampler="nuts"
    )
    columns = ["mean", "sd", "shrinkage"]
    expected = ah.estimates(ah.normal_means(x, prior, 1, seed=1))[columns]
    # The continuous spike is another model, which the docs say lies within 0.1 standard errors.
    tolerance = 0.1 if name == "spike_and_slab" else 0.05
    np.testing.assert_allclose(ah.estimates(idata)[columns], expected, atol=tolerance)


@pytest.mark.parametrize("name", priors_with(USUAL))
def test_every_prior_converges_on_prostate(name):
    X, y, _, _ = designs.prostate(public("prostate.csv"))
    assert_healthy(ah.regression(X, y, name, seed=1))


@pytest.mark.parametrize(
    "method", ["ANHIB", "HS", *map(exhaustive, ["SB", "NEG(1/4,1)", "NEG(3/4,1)"])]
)
def test_table_6(method):
    X, y, X_test, y_test = designs.prostate(public("prostate.csv"))
    printed = designs.PRINTED.query("table == 6 and method == @method").set_index("cell")["value"]
    # The Gibbs sampler needs no program for each prior beyond that of normal means.
    idata = ah.regression(X, y, designs.PRIORS[method], standardize=False, seed=1, sampler="gibbs")
    np.testing.assert_allclose(ah.estimates(idata)["mean"], printed[X.columns], atol=0.02)
    error = np.mean((ah.predict(idata, X_test)["mean"] - y_test) ** 2)
    assert error == pytest.approx(printed["PMSE"], abs=0.005)


@pytest.mark.parametrize("prior", ["anhib", exhaustive("horseshoe")])
@pytest.mark.parametrize("name", ["diabetes64", exhaustive("eyedata")])
def test_correlated_data_sets_converge(name, prior):
    table = public(f"{name}.csv")
    assert_healthy(ah.regression(table.drop(columns="y"), table["y"], prior, seed=1))


@pytest.mark.parametrize(("n", "p"), [(50, 20), exhaustive(25, 40)])
def test_agrees_with_long_gibbs_runs(n, p, rng):
    X = rng.standard_normal((n, p)) + 0.7 * rng.standard_normal((n, 1))
    y = 2 * X[:, 0] - X[:, 1] + rng.standard_normal(n)
    X, y = X - X.mean(axis=0), y - y.mean()
    reference = gibbs.regression(X, y, 60_000, seed=1)
    idata = ah.regression(X, y, "horseshoe", "jeffreys", standardize=False, seed=1)
    table, sd = ah.estimates(idata), reference[:, 2:].std(axis=0)
    assert np.abs((table["mean"] - reference[:, 2:].mean(axis=0)) / sd).max() < 0.15
    assert np.abs(table["sd"] / sd - 1).max() < 0.2
    assert idata["posterior"]["sigma"].median() == pytest.approx(
        np.median(reference[:, 1]), rel=0.04
    )


def test_unshrunk_covariates_match_least_squares(plain):
    X, y = plain
    X = X.assign(c=100 + 7 * X["c"])
    idata = ah.regression(
        X, y, ah.Horseshoe(tau=1e-12), 2, unshrunk=["a", "b", "c"], sampler="gibbs", seed=1
    )
    design = np.column_stack([np.ones(60), X[["a", "b", "c"]]])
    estimate, sd = (
        np.linalg.lstsq(design, y)[0],
        2 * np.sqrt(np.diag(np.linalg.inv(design.T @ design))),
    )
    table, level = ah.estimates(idata)[:3], idata["posterior"]["intercept"]
    assert np.abs((np.append(level.mean(), table["mean"]) - estimate) / sd).max() < 0.07
    np.testing.assert_allclose(np.append(level.std(), table["sd"]), sd, rtol=0.05)
    assert (table["shrinkage"] == 0).all()


@pytest.mark.parametrize("family", ["gaussian", "bernoulli"])
@pytest.mark.parametrize("n", [400, exhaustive(1500)])
def test_every_rule_selects_the_signals(family, n, rng):
    X = rng.standard_normal((n, 12))
    mean = 1.5 * X[:, 0] - X[:, 1]
    y = (
        mean + rng.standard_normal(n)
        if family == "gaussian"
        else rng.random(n) < special.expit(mean)
    )
    idata = ah.regression(X, y, family=family, seed=1)
    # A noise column can look like a signal by chance, but no rule may take one within 2 errors.
    z = np.array([np.sqrt(n) * np.corrcoef(x, y - special.expit(mean))[0, 1] for x in X.T])
    plain_noise = (np.arange(12) > 1) & ((family == "gaussian") | (np.abs(z) < 2))
    for rule in ("lfsr", "interval", "shrinkage"):
        picked = ah.select(idata, rule)
        assert picked[:2].all()
        assert not picked[plain_noise].any()


def test_shrinkage_rule_is_refused_where_zero_would_pass(plain):
    with pytest.raises(ValueError, match="exactly zero would be selected"):
        ah.select(
            ah.regression(*plain, ah.Horseshoe(tau=100), seed=1, sampler="gibbs"), "shrinkage"
        )


@pytest.mark.exhaustive
def test_intervals_cover(rng):
    covered = []
    for seed in range(12):
        X = rng.standard_normal((360, 20))
        mean = X[:, :3] @ (2 * rng.standard_normal(3))
        y = mean + rng.standard_normal(360)
        idata = ah.regression(X[:60], y[:60], "horseshoe", seed=seed)
        new, expected = ah.predict(idata, X[60:], 0.9), ah.predict(idata, X[60:], 0.9, "mean")
        covered.append(
            [
                (new["lower"] < y[60:]) & (y[60:] < new["upper"]),
                (expected["lower"] < mean[60:]) & (mean[60:] < expected["upper"]),
            ]
        )
    observations, means = np.mean(covered, axis=(0, 2))
    assert 0.85 < observations < 0.95
    assert means > 0.85


def test_tall_data_are_reduced_to_a_factor(rng):
    X = rng.standard_normal((100_000, 5))
    y = X[:, 0] + 0.001 * rng.standard_normal(100_000)
    idata = ah.regression(X, y, "horseshoe", seed=1)
    assert "log_likelihood" not in idata
    assert idata["posterior"]["sigma"].mean() == pytest.approx(0.001, rel=0.01)
    assert ah.estimates(idata)["sd"][0] == pytest.approx(0.001 / np.sqrt(100_000), rel=0.06)


@pytest.mark.parametrize("name", priors_with([]))
def test_logistic_regression_matches_quadrature(name, rng):
    x = rng.standard_normal(40)
    x = (x - x.mean()) / x.std()
    y = rng.random(40) < special.expit(0.5 + x)
    # The two priors whose defaults depend on the design get plain constants.
    special_cases = {
        "r2d2": ah.R2D2(a_pi=0.1),
        "regularized_horseshoe": ah.RegularizedHorseshoe(tau=0.3),
    }
    prior = special_cases.get(name) or ah.PRIORS[name]()
    log_weight, variance = textbook.mixture(prior, points=512)
    weight, scale = np.exp(log_weight).ravel(), np.sqrt(1 / (1 / variance.ravel() + 2.5**-2))
    weight *= np.exp(-2 / 41 * (scale / 2.5) ** 2)
    # The prior's mass in cells of beta, from the distribution function, to keep its pole.
    mass, bins = np.histogram(np.log(scale).clip(-12), 400, weights=weight)
    edges, levels = np.linspace(-6.01, 6.01, 602), np.linspace(-3, 4, 141)
    cells = np.diff(special.ndtr(edges[:, None] / np.exp(bins[1:] / 2 + bins[:-1] / 2)) @ mass)
    beta = edges[1:] / 2 + edges[:-1] / 2
    logit = (levels[:, None, None] + beta[:, None] * x) * (2 * y - 1)
    chance = cells * np.exp(special.log_expit(logit).sum(axis=2)).sum(axis=0)
    mean = np.average(beta, weights=chance)
    table = ah.estimates(ah.regression(x, y, prior, family="bernoulli", slab_scale=2.5, seed=1))
    assert table["mean"].item() == pytest.approx(mean, abs=0.04)
    assert table["sd"].item() == pytest.approx(
        np.sqrt(np.average((beta - mean) ** 2, weights=chance)), abs=0.04
    )


def test_pointwise_groups(plain):
    X, y = plain
    idata = ah.regression(X, y, seed=1)
    drawn = idata["posterior"].isel(chain=1, draw=7)
    residual = (y - float(drawn["intercept"]) - X @ drawn["beta"].to_numpy()) / float(
        drawn["sigma"]
    )
    expected = -0.5 * residual**2 - np.log(float(drawn["sigma"]) * np.sqrt(2 * np.pi))
    np.testing.assert_allclose(idata["log_likelihood"]["y"][1, 7], expected)
    spread = idata["posterior_predictive"]["y"].std(["chain", "draw"])
    np.testing.assert_allclose(spread, ah.predict(idata, X)["sd"], rtol=0.06)
