"""The hand-made tangent of the normal-means likelihood, and ANHIB's change of coordinates."""

import numpy as np
import pytest
from conftest import exhaustive
from scipy import stats

import anhib_stan as ah
from anhib_stan.backend.sampler import log_densities
from anhib_stan.mixture.binning import Group, tabulate
from anhib_stan.mixture.engine import means_data
from anhib_stan.priors import Problem


@pytest.mark.parametrize("moves", [False, True])
@pytest.mark.parametrize("df", [None, 4.0])
@pytest.mark.parametrize(
    ("name", "own"),
    [("anhib", 3), ("laplace", 1), exhaustive("regularized_horseshoe", 2), exhaustive("gdp", 1)],
)
def test_gradients_match_finite_differences(name, own, df, moves, sparse, rng):
    prior, se = ah.PRIORS[name](), np.exp(rng.uniform(-1, 1, 100))
    data = prior.stan_data(Problem(100, 100))
    data |= means_data([tabulate(Group(sparse * se, se))], moves, moves)
    data |= {"unequal": 2, "relative_se": np.append(se, np.full(100, df))} if df else {}
    size, step = own + 2 * moves, 1e-4
    points = rng.normal(0, 0.7, (5, 1, size))
    points = points + step * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
    density, gradient = log_densities(prior.stan_file, "means", data, points.reshape(-1, size))
    density = density.reshape(5, -1)
    differences = (density[:, 1 : size + 1] - density[:, size + 1 :]) / (2 * step)
    np.testing.assert_allclose(gradient[:: 2 * size + 1], differences, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(("alpha0", "beta0"), [(1, 1), (3, 0.05)])
def test_anhibs_coordinates_give_the_hyperpriors_of_the_paper(alpha0, beta0):
    drawn = ah.prior_draws(ah.ANHIB(a0=10, b0=5, alpha0=alpha0, beta0=beta0), seed=1)
    rest, law = drawn["b"] / drawn["M"], stats.beta(beta0, alpha0)
    # At beta0 = 0.05, a quarter of the mass lies where N would round to 1.
    for edge in (1e-12, 1e-3, 0.1, 0.5):
        assert (rest < edge).mean() == pytest.approx(law.cdf(edge), abs=0.05)
    assert stats.kstest(drawn["M"], stats.gamma(10, scale=0.2).cdf).statistic < 0.05
    assert stats.kstest(drawn["tau"], stats.halfcauchy.cdf).statistic < 0.05
