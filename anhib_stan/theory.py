"""What a prior is and does, from its own Stan file, in units of the noise sd.

Each function also takes a fit of normal means, and then describes the prior that it learned, in the
user's units. `group` picks one group's prior, and `sigma` is the standard error of the value in
question. Without them the groups and strata are blended.

Hyperparameters that the prior object fixes are fixed. The others are integrated out over draws from
their hyperpriors, which leaves a Monte Carlo error of about 2% at the default `draws`.
"""

import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from .backend.sampler import Run, Sampler
from .inputs import as_floats, check_count, check_name
from .means.learned import LearnedPrior
from .mixture.binning import Values
from .mixture.likelihood import density, log_marginal
from .mixture.normals import Mixture
from .mixture.posterior import summarize
from .priors import Prior, Problem, as_prior
from .result import Result

MAX_POINTS = 10_000
_SIZES = (1e-30, 1e30)


def prior_density(
    prior: str | Prior | Result,
    at: Any,
    of: str = "theta",
    *,
    n: int = 100,
    draws: int = 4000,
    seed: int = 1,
    group: Any = None,
    sigma: float | None = None,
) -> np.ndarray:
    """The prior density of "theta", "kappa" or "lambda2" at some points.

    An atom at zero is left out, so the density then integrates to the slab's share. `n` is the
    number of means, on which the defaults of two priors depend.
    """
    points, of = _points("at", at), check_name("of", of, ["theta", "kappa", "lambda2"])
    fit = _learned(prior, group, sigma)
    if of == "theta" and fit:
        z = (points - fit.origin) / fit.unit
        return density(fit.mixture.reaching(z).thinned(), z) / fit.unit
    if of == "theta":
        # At 0 itself, two tiny sizes tell a pole from a peak.
        sizes = np.abs(np.append(np.where(points == 0, 1e-15, points), [1e-10] * (0 in points)))
        sizes = np.maximum(sizes, _SIZES[0])
        found = density(_mixture(prior, sizes.min(), sizes.max(), n, draws, seed), sizes)
        if 0 in points:
            found = np.where((sizes == 1e-15) & (found > 1.01 * found[-1]), np.inf, found)
        return found[: points.size].reshape(points.shape)
    flat = points.ravel()
    inside = (flat > 0) & (flat < (1 if of == "kappa" else math.inf))
    log_value = np.log(flat[inside])
    if of == "kappa":
        log_rest = np.log1p(-flat[inside])
        u, log_slope = log_rest - log_value, log_rest + log_value
    else:
        u = log_slope = log_value
    found = np.zeros(flat.shape)
    if inside.any() and fit:
        found[inside] = fit.log_variance_density(u) * np.exp(-log_slope)
    elif inside.any():
        log_density = _run(prior, n, draws, seed, probes=len(u), probe=u).variables["log_density"]
        found[inside] = np.exp(log_density - log_slope).mean(axis=(0, 1))
    return found.reshape(points.shape)


def marginal_density(
    prior: str | Prior | Result,
    x: Any,
    *,
    n: int = 100,
    draws: int = 4000,
    seed: int = 1,
    group: Any = None,
    sigma: float | None = None,
) -> np.ndarray:
    """m(x), the density of one observation x ~ N(theta, 1)."""
    mixture, values, _, unit = _observe(prior, x, n, draws, seed, group, sigma)
    return np.exp(log_marginal(mixture.thinned(), values)).mean(axis=0).reshape(np.shape(x)) / unit


def shrinkage_curve(
    prior: str | Prior | Result,
    x: Any,
    *,
    n: int = 100,
    draws: int = 4000,
    seed: int = 1,
    group: Any = None,
    sigma: float | None = None,
) -> np.ndarray:
    """E[theta | x] for one observation x ~ N(theta, 1)."""
    mixture, values, origin, unit = _observe(prior, x, n, draws, seed, group, sigma)
    return origin + unit * summarize(mixture, values.z, values.se)["mean"].reshape(np.shape(x))


def prior_draws(
    prior: str | Prior | Result,
    size: int = 4000,
    *,
    n: int = 100,
    seed: int | None = None,
    group: Any = None,
    sigma: float | None = None,
) -> pd.DataFrame:
    """Draws of `theta`, `lambda2`, `kappa` and the learned hyperparameters, a row for each.

    Each row has its own hyperparameters, from a thinned Markov chain.
    """
    size = check_count("size", size, 1, 1_000_000)
    if fit := _learned(prior, group, sigma):
        return fit.draws(size, np.random.default_rng(seed))
    prior = as_prior(prior)
    thin = 3 if prior.learned else 1
    sampler = Sampler(1, size * thin, 500, seed, options={"thin": thin})
    drawn = _run(prior, n, sampler=sampler, samples=1).variables
    u = drawn["u"].ravel()
    # The heaviest tails pass the largest float, and are then infinite.
    with np.errstate(over="ignore"):
        theta = np.exp(u / 2) * sampler.rng().standard_normal(size)
        table = {"theta": theta, "lambda2": np.exp(u), "kappa": expit(-u)}
    return pd.DataFrame(table | {name: drawn[name].ravel() for name in prior.learned})


def is_fit(prior: Any) -> bool:
    """Whether a result stands where a prior may."""
    return "format_version" in getattr(prior, "attrs", ())


def _learned(prior: Any, group: Any, sigma: float | None) -> LearnedPrior | None:
    if is_fit(prior):
        return LearnedPrior(prior, group, sigma)
    if group is not None or sigma is not None:
        raise ValueError("group and sigma pick a fitted prior, so they need a fit of normal means.")
    return None


def _observe(
    prior: Any, x: Any, n: int, draws: int, seed: int, group: Any, sigma: float | None
) -> tuple[Mixture, Values, float, float]:
    """The prior of new values, those values, and the origin and unit of both."""
    points = _points("x", x).ravel()
    if fit := _learned(prior, group, sigma):
        z = (points - fit.origin) / fit.unit
        values = Values(z, None if fit.se is None else np.full(len(z), fit.se))
        return fit.mixture.reaching(z), values, fit.origin, fit.unit
    # Averaged first, since the value also tells of the hyperparameters.
    mixture = _mixture(prior, 1, np.abs(points).max(), n, draws, seed).averaged()
    return mixture, Values(points), 0.0, 1.0


def _points(argument: str, values: Any) -> np.ndarray:
    points = as_floats(argument, values).reshape(np.shape(values))
    if not 0 < points.size <= MAX_POINTS or np.abs(points).max() > _SIZES[1]:
        raise ValueError(
            f"{argument} must have 1 to {MAX_POINTS:,} points, each at most {_SIZES[1]:g} in size."
        )
    return points


def _run(
    prior: str | Prior,
    n: int,
    draws: int = 1,
    seed: int | None = None,
    sampler: Sampler | None = None,
    **wanted: Any,
) -> Run:
    prior, n = as_prior(prior), check_count("n", n, 1, 10**12)
    draws = check_count("draws", draws, 1, 1_000_000)
    if sampler is None:
        sampler = Sampler(2, -(-draws // 2), 500, seed) if prior.learned else Sampler(1, 1, 0, seed)
    data = {"probes": 0, "samples": 0, "as_mixture": 0, "smallest": 1, "largest": 1} | wanted
    data |= prior.stan_data(Problem(n, n))
    return sampler.sample(prior.stan_file, "prior", data, adapt_delta=0.9, sig_figs=12)


def _mixture(
    prior: str | Prior, smallest: float, largest: float, n: int, draws: int, seed: int
) -> Mixture:
    """Without the left tail, which lies below the `smallest` size that is asked for."""
    run = _run(prior, n, draws, seed, as_mixture=1, smallest=smallest, largest=max(largest, 1))
    return Mixture.from_run(run).resolved()
