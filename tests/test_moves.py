"""The Gibbs sampler's moves, against their own joint distribution and exact moments."""

import dataclasses

import numpy as np
import pytest
import scipy.sparse
from conftest import exhaustive
from scipy import special, stats

from anhib_stan.linear.families.continuous import _Normal
from anhib_stan.linear.families.counts import LogLinear, _Logit
from anhib_stan.linear.families.survival import RiskSets, _GivenBaseline
from anhib_stan.linear.gibbs import moves, shrinkage, slab, sweep, tuning
from anhib_stan.linear.gibbs.chain import Chain
from anhib_stan.linear.gibbs.intercepts import RANDOM_SD_SCALE
from anhib_stan.linear.gibbs.plan import Plan
from anhib_stan.linear.gibbs.polya_gamma import draw_polya_gamma
from anhib_stan.linear.gibbs.surrogate import Expansion
from anhib_stan.linear.task import Task

N, P = 6, 9
GROUPS = np.array([0, 1, 2, 3, 3, 5, 3, 7, 7])
# Two terms, the second nested in the first.
LEVELS = (np.array([0, 0, 0, 1, 1, 1]), np.array([0, 0, 1, 2, 2, 3]))


def small_task(kind, rng):
    """Its last column is unshrunk, if the outcome has no sigma."""
    linked = not kind.isdisjoint({"logit", "poisson"})
    X = 0.6 * (rng.standard_normal((N, P + linked)) + rng.standard_normal((N, 1)))
    X[:, 1] = X[:, 0] + 0.2 * X[:, 1]
    X = np.asfortranarray(X * (rng.random(X.shape) < 0.8) * (0.5 if "poisson" in kind else 1))
    group_index = GROUPS if "groups" in kind else np.arange(P)
    if "factor" in kind:
        X[:, 3:7], group_index = (
            np.eye(4)[[0, 1, 2, 3, 0, 1]],
            np.array([0, 1, 2, 3, 3, 3, 3, 7, 8]),
        )
    matrix = scipy.sparse.csc_array(X) if kind & {"sparse", "factor"} else X
    weight = np.ones(N) if linked else rng.uniform(0.5, 2, N)
    # So much information makes about a third of the columns active.
    task = Task(matrix, np.zeros(N), weight, N, np.ones(int(linked)), group_index, 16.0)
    own = {"levels": LEVELS if "intercepts" in kind else ()}
    if "logit" in kind:
        own["likelihood"] = _Logit(np.zeros(N), np.ones(N), 0)
    elif "poisson" in kind:
        own["likelihood"] = LogLinear(np.zeros(N), np.ones(N))
    else:
        own["likelihood"] = _Normal(np.zeros(N), weight) if own["levels"] else None
        own["sigma_prior"] = (6.0, 1.0)
    return dataclasses.replace(task, **own)


def redraw_outcome(chain, rng):
    task, likelihood = chain.task, chain.task.likelihood
    linear = task.matrix @ chain.state.beta
    if chain.intercepts:
        linear = linear + chain.plan.terms.by_row(chain.intercepts.effects)
    if isinstance(likelihood, _Logit):
        likelihood.successes[:] = rng.random(N) < special.expit(linear)
        likelihood.failures[:] = 1 - likelihood.successes
    elif isinstance(likelihood, LogLinear):
        likelihood.events[:] = rng.poisson(np.exp(linear))
    else:
        y = likelihood.y if likelihood else chain.plan.model.response
        y[:] = linear + chain.state.sigma[0] * rng.standard_normal(N) / np.sqrt(task.weight)
        chain.state.residual[:N] = (y - linear)[: len(chain.state.residual)]
    chain.follow(chain.plan)


@pytest.mark.parametrize(
    "kind",
    [
        "dense collinear",
        "sparse screened",
        "groups atom",
        "factor",
        exhaustive("intercepts"),
        "logit weights",
        "logit groups collinear screened",
        "logit intercepts",
        "poisson poor",
    ],
)
def test_the_moves_keep_the_joint_distribution(kind, rng, monkeypatch):
    """Geweke's test: with y drawn anew after each iteration, the chain must sample the prior."""
    kind = set(kind.split())
    monkeypatch.setattr(tuning, "_SHORTLIST", 3)
    monkeypatch.setattr(slab, "_LEAST_SHARE", 1)
    monkeypatch.setattr(moves, "_JUMP_SHARE", 1)
    monkeypatch.setattr("anhib_stan.linear.task._LARGE_FACTOR", 4)
    # A narrower prior keeps the Gaussian outcome from pinning the effects down.
    scale = 0.1 if kind == {"intercepts"} else RANDOM_SD_SCALE
    monkeypatch.setattr("anhib_stan.linear.gibbs.intercepts.RANDOM_SD_SCALE", scale)
    task = small_task(kind, rng)
    mass, chance = np.array([0.1, 0.2, 0.3, 0.4]), rng.dirichlet(np.full(6, 4), 4)
    if "screened" in kind:
        chance = chance * [0, 1, 1, 1, 1, 1] * np.array([[0.05], [0.3], [0.1], [0.11]])
        chance[:, 0] = 1 - chance.sum(axis=1)
        assert np.sum(1 - chance[:, 0] < sweep._SPARSE_ENOUGH) == 3
    variance = np.outer([1, 1.3, 0.7, 1], [0, 0.02 * ("atom" not in kind), 0.1, 0.45, 1.5, 4])
    plan = dataclasses.replace(
        Plan.first(task),
        shortlist=tuning.shortlist(task, np.linspace(0, 1, P)),
        collinear=[np.array([0, 1, 2])] if "collinear" in kind else [],
        # Any surrogate must do. The poor one is taken far from the posterior.
        expansion=Expansion(np.full(N, 1.0 if "poor" in kind else 0.0), 0.5),
    )
    assert len(plan.factors) == ("factor" in kind)
    plan = plan.given_weights() if "weights" in kind else plan
    chain = Chain(plan, tuning._tables(task, np.log(mass), np.log(chance), variance, 0.0), rng)
    chain.stride.reach, chain.is_adapting = 2.0, False

    seen = []
    for _ in range(12_000):
        redraw_outcome(chain, rng)
        chain.advance(1)
        state, intercepts = chain.state, chain.intercepts
        scores = state.beta[:P] / state.sigma / np.sqrt(chain.variances + 1e-300)
        large, small = np.abs(state.beta[:P]) > state.sigma, np.abs(scores) < 0.5
        seen.append([*(state.particle == range(4)), *(state.component >= 4), *large, *small])
        seen[-1].append(state.sigma[0] <= 1)
        if intercepts:
            standard = intercepts.effects * np.sqrt(intercepts.precisions) / state.sigma
            seen[-1] += [*(np.abs(standard) < 1), *(intercepts.scales < scale / 2)]

    joint = mass[:, None] * chance
    large = np.sum(joint * 2 * stats.norm.sf(1 / np.sqrt(variance + 1e-300)))
    small = joint[variance == 0].sum() + joint[variance > 0].sum() * (2 * stats.norm.cdf(0.5) - 1)
    expected = [*mass, *np.repeat([joint[:, 4:].sum(), large, small], P)]
    expected.append(stats.chi2.sf(6, 6) if task.sigma_prior else 1)
    if task.levels:
        expected += [stats.chi2.cdf(1, 1)] * 6 + [stats.halfcauchy.cdf(0.5)] * 2
    batches = np.reshape(seen, (40, -1, len(expected))).mean(axis=1)
    errors = batches.std(axis=0, ddof=1) / np.sqrt(40)
    assert errors.max() < 0.025
    assert (np.abs(batches.mean(axis=0) - expected) <= 4 * errors).all()


@pytest.mark.parametrize("trials", [1, 3, 8, 50])
@pytest.mark.parametrize("logit", [1e-3, 1, -3.1, 3.2, 30, 61, -178, 1e3, 1e6])
def test_polya_gamma_draws_have_their_exact_moments(trials, logit, rng):
    size, z = 200_000 // trials, abs(logit)
    draws = draw_polya_gamma(np.full(size, float(trials)), np.full(size, float(logit)), rng)
    mean = trials * np.tanh(z / 2) / (2 * z)
    variance = trials * (2 * np.tanh(z / 2) - z * (1 - np.tanh(z / 2) ** 2)) / (4 * z**3)
    # The Laplace transform is (cosh(z / 2) / cosh(sqrt(z^2 / 4 + t / 2)))^trials.
    log_cosh = [np.logaddexp(x, -x) for x in (z / 2, np.sqrt(z**2 / 4 + 0.5 / mean))]
    transform = np.exp(trials * (log_cosh[0] - log_cosh[1]))
    pairs = (draws, mean), ((draws - mean) ** 2, variance), (np.exp(-draws / mean), transform)
    for values, expected in pairs:
        assert abs(values.mean() - expected) < 4 * values.std() / np.sqrt(size)


def test_the_cox_surrogate_has_the_partial_likelihoods_slope_and_curvature(rng):
    X, beta = rng.standard_normal((40, 3)), np.array([0.8, -0.5, 0])
    event, weight, offset = 1.0 * (rng.random(40) < 0.7), np.ones(40), rng.normal(0, 0.3, 40)
    risk_sets = RiskSets(rng.random(40), event, weight)
    marginal = _GivenBaseline(event, np.exp(offset), offset, risk_sets).marginal
    rows, response, weights = marginal.surrogate(X, beta[None])
    for step in 1e-3 * rng.standard_normal((5, 3)):
        exact, surrogate = np.transpose(
            [
                (marginal.log_likelihood(X @ at), -0.5 * weights @ (response - rows @ at) ** 2)
                for at in (beta - step, beta, beta + step)
            ]
        )
        for order in (1, 2):
            np.testing.assert_allclose(np.diff(surrogate, order), np.diff(exact, order), rtol=1e-3)


def test_simulated_shrinkage_is_the_exact_one(rng, monkeypatch):
    X = np.asfortranarray(rng.standard_normal((30, 41)) + 2 * rng.standard_normal((30, 1)))
    task = Task(X, np.zeros(30), rng.uniform(0.5, 2, 30), 30, np.zeros(1), np.arange(40), 30.0)
    variance = np.exp(rng.normal(-3, 2, 40)) * (rng.random(40) < 0.9)
    draws = [(variance, variance > 0.5)]
    exact = shrinkage.correction(task, draws * 8, rng)
    monkeypatch.setattr(shrinkage, "_MOST_WORK", 0)
    assert exact.max() > 0.1
    np.testing.assert_allclose(shrinkage.correction(task, draws * 1500, rng), exact, 0.15, 0.002)
