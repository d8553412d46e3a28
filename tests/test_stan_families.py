"""The likelihoods of the setup `glm`, against SciPy and statsmodels."""

import json

import numpy as np
import pytest
from conftest import ROOT
from scipy import special, stats
from statsmodels.duration.hazard_regression import PHReg

import anhib_stan as ah
from anhib_stan.backend.sampler import Sampler, log_densities

# ANHIB's three hyperparameters and four local scales come first among the parameters.
SCALES = 7
DF, SIGMA, PHI = 1 + np.exp(1.0), np.exp(0.5), np.exp(-1.0)
ROW_DENSITIES = {
    "student_t": lambda y, linear, df=DF, sigma=SIGMA: stats.t.logpdf(y, df, linear, sigma),
    "logistic": lambda y, linear: stats.bernoulli.logpmf(y, special.expit(linear)),
    "binomial": lambda y, linear: stats.binom.logpmf(y, 10, special.expit(linear)),
    "poisson": lambda y, linear: stats.poisson.logpmf(y, np.exp(linear)),
    "negative_binomial": lambda y, linear, phi=PHI: stats.nbinom.logpmf(
        y, phi, phi / (phi + np.exp(linear))
    ),
}


def example(name):
    return json.loads((ROOT / "stan" / "examples" / f"{name}.json").read_text())


def log_density(data, point, setup="glm"):
    return log_densities(ah.ANHIB.stan_file, setup, data, np.atleast_2d(point))[0]


def gain(data, linear, own=()):
    """The log likelihood at a linear predictor, less that at 0."""
    point = [*np.zeros(SCALES + data["q"] + data["p"]), *own]
    at_linear, at_zero = (log_density(data | {"offsets": x}, point) for x in (linear, 0 * linear))
    return (at_linear - at_zero).item()


@pytest.mark.parametrize("name", ROW_DENSITIES)
def test_the_likelihood_that_nuts_follows(name, rng):
    weights = np.ones(20) if name == "logistic" else rng.uniform(0, 3, 20)
    data, linear = example(name) | {"weights": weights, "sigma_guess": 1}, rng.normal(0, 2, 20)
    own = {"student_t": [1.0, 0.5], "negative_binomial": [0.5]}.get(name, [])
    density = ROW_DENSITIES[name]
    expected = weights @ (density(data["y"], linear) - density(data["y"], 0))
    assert gain(data, linear, own) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("name", ROW_DENSITIES)
def test_the_pointwise_likelihood(name, rng):
    data = example(name) | {"weights": rng.uniform(0, 3, 20), "offsets": rng.normal(0, 1, 20)}
    run = Sampler(1, 1, 0, 1).sample(ah.ANHIB.stan_file, "glm", data, sig_figs=15)
    drawn = {key: values[0, 0] for key, values in run.variables.items()}
    linear = data["offsets"] + drawn["unshrunk"] + data["X"] @ drawn["beta"]
    own = {"student_t": ["df", "sigma"], "negative_binomial": ["phi"]}.get(name, [])
    expected = ROW_DENSITIES[name](data["y"], linear, **{key: drawn[key] for key in own})
    np.testing.assert_allclose(drawn["log_lik"], data["weights"] * expected, rtol=1e-8)


def test_weighted_gaussian_rows_are_the_repeated_rows_of_regression(rng):
    data, weights = example("grouped"), rng.integers(0, 4, 20)
    offsets, points = rng.standard_normal(20), rng.standard_normal((5, SCALES))
    data |= {"scales": 4, "scale_of": [1, 2, 3, 4], "observations": weights.sum()}
    repeated = {"X": data["X"], "U": data["U"], "y": data["y"] - offsets}
    repeated = {name: np.repeat(rows, weights, axis=0) for name, rows in repeated.items()}
    np.testing.assert_allclose(
        log_density(data | {"weights": weights, "offsets": offsets}, points),
        log_density(data | repeated | {"n": weights.sum()}, points, "regression"),
        rtol=1e-9,
    )


@pytest.mark.parametrize("heaviest", [1, 3])
def test_cox_is_efrons_partial_likelihood_of_the_repeated_rows(heaviest, rng):
    data, linear = example("cox"), rng.normal(0, 2, 20)
    weights = rng.integers(0, heaviest + 1, 20) if heaviest > 1 else np.ones(20, int)
    time, event, column = (np.repeat(x, weights) for x in (data["y"], data["event"], linear))
    model = PHReg(time, column[:, None], event, ties="efron")
    expected = model.loglike(np.ones(1)) - model.loglike(np.zeros(1))
    assert gain(data | {"weights": weights}, linear) == pytest.approx(expected, rel=1e-10)


def test_cox_with_fractional_weights_and_hazards_past_the_range_of_floats(rng):
    data, weights = example("cox"), rng.uniform(0.1, 2, 20)
    time, event = np.array(data["y"]), np.array(data["event"]) == 1

    def partial(linear):
        total = weights[event] @ linear[event]
        for at in np.unique(time[event]):
            tied = event & (time == at)
            for gone in range(int(np.ceil(failures := weights[tied].sum()))):
                left = weights * ((time >= at) - tied * gone / failures)
                total -= min(1, failures - gone) * special.logsumexp(linear, b=left)
        return total

    for linear in (rng.standard_normal(20), -100.0 * time):
        expected = partial(linear) - partial(0 * linear)
        assert gain(data | {"weights": weights}, linear) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize(
    ("name", "wrong", "message"),
    [
        ("poisson", {"y": [0.5] * 20}, "y must hold counts"),
        ("binomial", {"y": [11] * 20}, "at most `trials`"),
        ("cox", {"y": [-1] * 20}, "times at least 0"),
        ("cox", {"event": [0] * 20}, "every time is censored"),
    ],
)
def test_impossible_outcomes_are_rejected(name, wrong, message):
    with pytest.raises(RuntimeError, match=message):
        log_density(example(name) | wrong, np.zeros(SCALES + 5))
