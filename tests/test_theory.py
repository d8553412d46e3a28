"""Prior densities and curves against closed forms, and the sources' theorems."""

import re

import numpy as np
import pytest
import textbook
from conftest import exhaustive
from every_prior import Chosen
from scipy import integrate, special, stats

import anhib_stan as ah
from anhib_stan.backend.sampler import Sampler
from anhib_stan.priors import Problem

HORSESHOE, LAPLACE = Chosen(ah.Horseshoe(tau=1)), Chosen(ah.Laplace(tau=1))
ANHIB = ah.ANHIB(tau=1)
# No two constants of a prior are equal, so that none can stand in for another.
UNUSUAL = [
    ah.ANHIB(a0=12, b0=8, alpha0=3, beta0=2),
    ah.HIB(a=0.3, b=0.8, s=2),
    ah.Horseshoe(),
    ah.StrawdermanBerger(tau=0.3),
    ah.NEG(gamma=1.5, tau=None),
    ah.Laplace(),
    ah.Cauchy(),
    ah.StudentT(nu=5),
    ah.NormalJeffreys(epsilon=0.1),
    ah.NormalGamma(),
    ah.ThreeParameterBeta(a=0.3, b=1.5),
    ah.GDP(alpha=3, eta=0.5),
    ah.DirichletLaplace(a=0.7),
    ah.HorseshoePlus(),
    ah.SpikeAndSlab(nu=6),
    ah.RegularizedHorseshoe(expected_nonzero=30, slab_scale=3, slab_df=5),
    ah.R2D2(a_pi=0.2, b=0.8),
]
THETA = np.geomspace(1e-3, 20, 25)


def over_shapes(function):
    """The mean of function(a, b) under ANHIB's hyperprior."""
    first, second = stats.qmc.Sobol(2, seed=0).random(2**14).T
    M = stats.gamma.ppf(first, 20) / 20
    return np.mean(function(M * second, M * (1 - second)))


def test_closed_forms():
    kappa, half = np.array([1e-6, 0.2, 0.9]), THETA**2 / 2
    np.testing.assert_allclose(
        ah.prior_density(HORSESHOE, kappa, "kappa"), stats.beta.pdf(kappa, 0.5, 0.5), rtol=1e-6
    )
    np.testing.assert_allclose(
        ah.prior_density(HORSESHOE, -THETA),
        np.exp(half) * special.exp1(half) / np.sqrt(2 * np.pi**3),
        rtol=1e-4,
    )
    laplace = Chosen(ah.Laplace(tau=2))
    np.testing.assert_allclose(
        ah.prior_density(laplace, THETA, "lambda2"), stats.expon.pdf(THETA, scale=8), rtol=1e-6
    )
    np.testing.assert_allclose(
        ah.prior_density(laplace, [0, *THETA]), stats.laplace.pdf([0, *THETA], scale=2), rtol=1e-4
    )
    assert ah.prior_density(HORSESHOE, 0) == np.inf
    slab = ah.prior_density(Chosen(ah.SpikeAndSlab(nu=4, inclusion=0.3, tau=2)), THETA)
    np.testing.assert_allclose(slab, 0.3 * stats.t.pdf(THETA, 4, scale=2), rtol=1e-4)


def test_every_prior_is_tried_with_unusual_constants():
    assert [type(prior) for prior in UNUSUAL] == list(ah.PRIORS.values())


@pytest.mark.parametrize("prior", UNUSUAL, ids=list(ah.PRIORS))
def test_the_density_and_the_hyperpriors_match_the_textbook(prior):
    chosen, u = Chosen(prior), textbook.U[350:600:10]
    data = {"probes": len(u), "probe": u, "samples": 0, "as_mixture": 0}
    data |= {"smallest": 1, "largest": 1} | chosen.stan_data(Problem(100, 100))
    run = Sampler(1, 800, 300, 1).sample(chosen.stan_file, "prior", data, thin=10, adapt_delta=0.9)
    drawn = {
        name: run.variables[stans][0]
        for name, stans in zip(prior.learned, chosen.learned, strict=True)
    }
    laws = textbook.hyperparameters(prior, size=100)
    for name, values in drawn.items():
        # The 0.1% point of the statistic, for 800 independent draws.
        assert stats.ks_2samp(values.ravel(), laws[name].ravel()).statistic < 0.069, name

    given = {name: values[:10] for name, values in drawn.items()}
    log_weight, variance = textbook.mixture(prior, size=100, given=given)
    # The textbook's grid ends too soon for the slowest tails.
    whole = np.flatnonzero(log_weight[:, 1] < -14)
    assert len(whole) >= 0.8 * len(log_weight)
    for at in whole:
        # Near a cap the nodes merge.
        nodes = np.log(variance[at])
        apart = np.gradient(nodes) > 0.01
        density = log_weight[at, apart] - np.log(np.gradient(nodes)[apart])
        expected = np.interp(u, nodes[apart], density, right=-np.inf)
        seen = expected > -20
        assert seen.sum() >= 5
        np.testing.assert_allclose(
            run.variables["log_density"][0, at, seen], expected[seen], atol=0.01
        )


@pytest.mark.parametrize("name", ah.PRIORS)
def test_every_outline_describes_its_density(name):
    assert ah.check_prior(Chosen(ah.PRIORS[name]())) is None


@pytest.mark.parametrize("name", ah.PRIORS)
def test_every_prior_states_its_atom_its_constants_and_its_source(name):
    prior, problem = UNUSUAL[list(ah.PRIORS).index(name)], Problem(100, 100)
    assert (ah.prior_draws(Chosen(prior), 50, seed=1)["lambda2"] == 0).any() == prior.has_atom
    constants = prior.stan_data(problem)
    constants.pop("expected_nonzero", None)
    assert all(f"{value:g}" in prior.definition(problem) for value in constants.values() if value)
    assert ("τ" in prior.definition(problem)) == ("tau" in prior.parameters)
    assert re.search(r"\(\d{4}\)\. ", prior.source)


@pytest.mark.parametrize(
    ("name", "draws"), [("anhib", 4000), *(exhaustive(name, 12_000) for name in ah.PRIORS)]
)
def test_marginals_curves_and_draws_match_the_textbook(name, draws):
    prior, x = ah.PRIORS[name](), np.array([0, 1.0, 3])
    log_weight, variance = textbook.mixture(prior, size=100)
    weight = np.exp(log_weight) / len(log_weight)
    kernels = [weight * stats.norm.pdf(value, scale=np.sqrt(1 + variance)) for value in x]
    marginal = np.sum(kernels, axis=(1, 2))
    kept = np.sum(kernels * (variance / (1 + variance)), axis=(1, 2)) / marginal
    np.testing.assert_allclose(ah.marginal_density(name, x, draws=draws), marginal, rtol=0.06)
    np.testing.assert_allclose(ah.shrinkage_curve(name, x, draws=draws), kept * x, atol=0.06)
    drawn = ah.prior_draws(name, seed=1)
    assert drawn["kappa"].mean() == pytest.approx(np.sum(weight / (1 + variance)), abs=0.025)
    within = np.sum(weight * (2 * special.ndtr(1 / np.sqrt(variance)) - 1))
    assert (drawn["theta"].abs() < 1).mean() == pytest.approx(within, abs=0.03)


def test_a_capped_density_agrees_with_its_draws():
    prior, edges = Chosen(ah.RegularizedHorseshoe(tau=1)), np.linspace(0.5, 4, 201)
    mass = integrate.trapezoid(ah.prior_density(prior, edges, "lambda2"), edges)
    assert ah.prior_draws(prior, seed=1)["lambda2"].between(0.5, 4).mean() == pytest.approx(
        mass, abs=0.025
    )


def test_the_horseshoes_bounds():
    K, density = (2 * np.pi**3) ** -0.5, ah.prior_density(HORSESHOE, THETA[:-3])
    assert (K / 2 * np.log1p(4 / THETA[:-3] ** 2) < density).all()
    assert (density < K * np.log1p(2 / THETA[:-3] ** 2)).all()


def test_theorem_2_1_holds_with_one_over_the_constant():
    density = ah.prior_density(ANHIB, THETA)
    low = over_shapes(lambda a, b: (a < 0.5) * (b < 0.5) / special.beta(a, b)) / (
        2 * np.sqrt(2 * np.pi)
    )
    assert (low * np.log1p(4 / THETA**2) < density).all()
    assert (density < over_shapes(lambda a, b: 1 / special.beta(a, b)) / THETA).all()
    # As printed, with the constant itself, the lower bound lies above the density.
    printed = over_shapes(lambda a, b: (a < 0.5) * (b < 0.5) * special.beta(a, b)) / (
        2 * np.sqrt(2 * np.pi)
    )
    assert printed * np.log1p(4 / THETA[15] ** 2) > density[15]


@pytest.mark.parametrize("delta", [0.1, 0.25, 0.4])
def test_anhibs_pole_is_sharper_than_the_horseshoes(delta):
    theta = np.geomspace(1e-12, 1e-3, 10)
    density = ah.prior_density(ANHIB, theta)
    share = over_shapes(lambda a, b: (b < delta) / special.beta(a, b))
    assert (
        density
        > 2**-delta * special.gamma(0.5 - delta) / np.sqrt(np.pi) * share * theta ** (2 * delta - 1)
    ).all()
    assert (np.diff(density / ah.prior_density(HORSESHOE, theta)) < 0).all()


def cumulative_risk(prior, truth, sizes):
    """n times the Cesaro-average Kullback-Leibler risk, from the law of the sample mean."""
    z, weight = np.polynomial.hermite_e.hermegauss(40)
    risks = []
    for n in sizes:
        # In standard errors the prior is sqrt(n) times as wide.
        near = np.geomspace(1e-14, 12, 700) / np.sqrt(n)
        theta = truth + np.concatenate([-near[::-1], near])
        density = ah.prior_density(prior, theta, draws=1000)
        mass = density * np.gradient(theta)
        if truth == 0:
            # What the grid misses of the pole.
            mass[700] += np.mean(ah.prior_draws(prior, 2000, seed=1)["theta"].abs() < near[0])
        ratio = (
            np.exp(np.outer(z, np.sqrt(n) * (theta - truth)) - n * (theta - truth) ** 2 / 2) @ mass
        )
        risks.append(-weight @ np.log(ratio) / weight.sum())
    return np.array(risks)


def test_risk_bounds_and_super_efficiency():
    sizes = np.array([1e2, 1e5, 1e8])
    # Theorem 3.2: away from 0 the risk is log(n) / 2n plus a constant over n.
    assert np.ptp(cumulative_risk(ANHIB, 2, sizes) - np.log(sizes) / 2) < 0.05
    # Theorem 3.3: at 0, n times the risk ends up growing more slowly than delta log(n).
    anhib, horseshoe, laplace = (cumulative_risk(p, 0, sizes) for p in (ANHIB, HORSESHOE, LAPLACE))
    slopes = np.diff(anhib) / np.diff(np.log(sizes))
    assert slopes[1] < 0.1 < slopes[0] < 0.25
    assert (np.diff(horseshoe - np.log(sizes) / 2 + np.log(np.log(sizes))) < 0.3).all()
    assert np.ptp(laplace - np.log(sizes) / 2) < 0.15
    assert (anhib < horseshoe).all() and (horseshoe < laplace).all()


@pytest.mark.parametrize("prior", ["anhib", HORSESHOE, LAPLACE], ids=str)
def test_tweedies_formula(prior):
    x = np.array([0.5, 2, 5, 12])
    low, high = np.log(ah.marginal_density(prior, [x - 1e-3, x + 1e-3]))
    np.testing.assert_allclose(ah.shrinkage_curve(prior, x), x + (high - low) / 2e-3, atol=1e-3)


def test_heavy_tails_leave_large_values_alone_and_laplace_does_not():
    x = np.array([10, 100, 1000])
    for prior in ("anhib", Chosen(ah.Horseshoe())):
        assert (np.abs(x - ah.shrinkage_curve(prior, x)) < 2.5 / x).all()
    np.testing.assert_allclose(x - ah.shrinkage_curve(Chosen(ah.Laplace(tau=0.5)), x), 2, atol=0.02)
