"""Random intercepts, against statsmodels, quadrature and simulated truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from conftest import priors_with, public
from scipy import special, stats

import anhib_stan as ah
from anhib_stan.linear.families import FAMILIES
from benchmarks import designs


def clustered(rng, levels, size):
    g = np.repeat(np.arange(levels), size)
    x, z = rng.standard_normal(len(g)), rng.standard_normal(levels)[g]
    return pd.DataFrame({"g": g, "x": x, "z": z}), rng.standard_normal(levels)


def test_a_gaussian_outcome_agrees_with_mixedlm(rng):
    data, effects = clustered(rng, 150, 6)
    data["y"] = 50 + 10 * (data["x"] + data["z"] + 2 * effects[data["g"]] + rng.normal(size=900))
    theirs = smf.mixedlm("y ~ x + z", data, groups="g").fit()
    idata = ah.regression("y ~ x + z + (1 | g)", data, unshrunk=["x", "z"], seed=1)
    table, posterior = ah.estimates(idata), idata["posterior"]
    assert (np.abs(table["mean"] - theirs.fe_params[1:]) < 0.1 * theirs.bse_fe[1:]).all()
    np.testing.assert_allclose(table["sd"], theirs.bse_fe[1:], rtol=0.06)
    assert posterior["random_sd"].median() == pytest.approx(
        theirs.cov_re.iloc[0, 0] ** 0.5, rel=0.02
    )
    assert posterior["sigma"].median() == pytest.approx(theirs.scale**0.5, rel=0.01)
    predicted = [each.iloc[0] for each in theirs.random_effects.values()]
    np.testing.assert_allclose(
        posterior["random_effect"].mean(["chain", "draw"]), predicted, atol=0.4
    )


def test_pairs_of_binary_rows_match_quadrature(rng):
    data, effects = clustered(rng, 60, 2)
    data["y"] = 1 * (rng.random(120) < special.expit(0.5 + 1.5 * effects[data["g"]]))
    posterior = ah.regression("y ~ (1 | g)", data, family="bernoulli", seed=1, draws=2500)[
        "posterior"
    ]
    level, log_sd, z = np.linspace(-3, 5, 161), np.linspace(-6, 3, 181), np.linspace(-6, 6, 241)
    chance = special.expit(level[:, None, None] + np.exp(log_sd)[:, None] * z)
    joint = stats.halfcauchy.logpdf(np.exp(log_sd), scale=2.5) + log_sd
    for events, count in data.groupby("g")["y"].sum().value_counts().items():
        joint = joint + count * np.log(
            chance**events * (1 - chance) ** (2 - events) @ stats.norm.pdf(z)
        )
    mass = special.softmax(joint)
    pairs = [(posterior["intercept"], level[:, None]), (posterior["random_sd"], np.exp(log_sd))]
    for draws, values in pairs:
        mean = np.sum(mass * values)
        sd = np.sqrt(np.sum(mass * (values - mean) ** 2))
        assert abs(draws.mean() - mean) < 0.12 * sd
        assert draws.std() == pytest.approx(sd, rel=0.1)


@pytest.mark.parametrize("family", priors_with(["student_t", "cox"], FAMILIES))
def test_crossed_terms_are_recovered_in_every_family(family, rng):
    data, effects = clustered(rng, 40, 25)
    data["h"], others = rng.integers(20, size=1000), 0.5 * rng.standard_normal(20)
    linear = (0.5 * data["x"] + effects[data["g"]] + others[data["h"]]).to_numpy()
    options = {"trials": designs.TRIALS} if family == "binomial" else {}
    if family == "cox":
        data["y"], options["event"] = rng.exponential(np.exp(-linear)), rng.random(1000) < 0.9
    else:
        data["y"] = designs.outcome(family, linear, rng)
    idata = ah.regression("y ~ x + z + (1 | g) + (1 | h)", data, family=family, seed=1, **options)
    table, sds = ah.estimates(idata), ah.estimates(idata, by="random_sd")
    assert (np.abs(table["mean"] - [0.5, 0]) < 3.5 * table["sd"]).all()
    assert (np.abs(sds["mean"] - [effects.std(), others.std()]) < 2.5 * sds["sd"]).all()
    levels = ah.estimates(idata, by="random_effect")
    truth = np.append(effects - effects.mean(), others - others.mean())
    assert np.mean((levels["lower"] < truth) & (truth < levels["upper"])) > 0.88


def test_nuts_refuses_them(rng, no_stan):
    with pytest.raises(ValueError, match="does not serve random intercepts"):
        ah.regression("x ~ z + (1 | g)", clustered(rng, 5, 4)[0], sampler="nuts")


@pytest.mark.exhaustive
def test_children_within_mothers_within_communities_converge():
    data = (
        public("guimmun.csv").drop(columns="kid").astype({"ord": str}).astype({"ord": "category"})
    )
    formula = "immun ~ . - mom - comm + (1 | mom) + (1 | comm)"
    idata = ah.regression(formula, data, family="bernoulli", seed=1)
    # brms's posterior means under its horseshoe, from the benchmark part `intercepts`.
    np.testing.assert_allclose(ah.estimates(idata, by="random_sd")["mean"], [2.34, 1.06], rtol=0.08)
