"""Fit a sparse regression."""

import functools
import math
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from ..backend.sampler import Sampler
from ..inputs import align, as_vector, check_flag, check_name
from ..labels import coordinate, encode_labels
from ..priors import Prior, Problem, as_prior
from ..result import DRAW_DIMS, Result, hyperparameters, keeps_draws, make_result
from .design import Coding, as_table
from .families import FAMILIES
from .scaling import Scaled

# A gradient factorises a square matrix whose side is the smaller of n and p.
MAX_FACTORISED = 2000
MAX_COEFFICIENT_DRAWS = 100_000_000
# Past this many predictors the default is half as many draws.
_MANY_PREDICTORS = 1000
# Iterations times nanoseconds per gradient, for a run of about half a minute.
_LONG_RUN = 2e9
# The nanoseconds of gradients past which trajectories are cut short, though never below 127 steps.
_LONGEST_RUN = 8e11


def regression(
    X: Any,
    y: Any,
    prior: str | Prior = "anhib",
    sigma: float | str | None = None,
    family: str = "gaussian",
    standardize: bool = True,
    seed: int | None = None,
    *,
    unshrunk: Any = (),
    intercept: bool = True,
    chains: int = 4,
    draws: int | None = None,
    warmup: int = 150,
    keep_draws: bool | None = None,
    progress: bool = True,
    **options: Any,
) -> Result:
    """The posterior of a regression in which most coefficients are near 0.

    Args:
        X: A matrix or DataFrame of predictors. Text and categorical columns are dummy-coded.
        y: The response. If both have a pandas index, rows are matched by it.
        prior: A name from `PRIORS`, or a prior object.
        sigma: The noise sd; or "jeffreys" for p(sigma^2) = 1 / sigma^2; or None for a weak
            inverse gamma prior scaled to y.
        family: "gaussian", or "bernoulli" for logistic regression of a 0/1 response.
        standardize: Whether the prior applies to columns scaled to sd 1, or to them as they are.
            Results are in your units either way.
        seed: Makes the result repeatable.
        unshrunk: Columns to leave out of the prior, by name, or by position for a matrix.
        intercept: Whether there is an intercept. It is never shrunk.
        draws: Draws per chain: by default 1,000, or 500 past 1,000 predictors.
        keep_draws: Whether to keep the pointwise log-likelihood and posterior predictive draws.
            By default they are kept up to 25 million numbers each.
        progress: Whether long work shows a progress bar.
        options: Passed to CmdStanPy's `sample`.
    """
    prior = as_prior(prior)
    outcome_of = FAMILIES[check_name("family", family, FAMILIES)]
    standardize, intercept = (
        check_flag("standardize", standardize),
        check_flag("intercept", intercept),
    )
    coding, matrix, response, rows = _read(X, y)
    n, width = matrix.shape
    if draws is None:
        draws = 1000 if width <= _MANY_PREDICTORS else 500
    sampler = Sampler(chains, draws, warmup, seed, progress, options)
    _check_cost(n, width, sampler.total_draws, family)

    free = coding.mask("unshrunk", unshrunk)
    scaled = Scaled.of(matrix, coding.predictors, free, standardize, intercept)
    outcome = outcome_of(scaled, response, sigma)
    problem = Problem(outcome.data["p"], n, outcome.information)
    data = prior.stan_data(problem) | outcome.data | {"pointwise": 0}
    keep = keeps_draws(keep_draws, n, sampler.total_draws, "the posterior predictive")

    def watched(drawn: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        names = [*prior.learned, *["sigma"] * outcome.data.get("learn_sigma", 0)]
        level, beta = scaled.coefficients(drawn)
        return {"beta": beta, "intercept": level} | {name: drawn[name] for name in names}

    work = outcome.cost * sampler.iterations
    tuning: dict[str, Any] = {"slow": work > _LONG_RUN / 15, "sig_figs": outcome.digits}
    tuning["max_treedepth"] = int(np.clip(math.log2(_LONGEST_RUN / work), 7, 10))
    sample = functools.partial(sampler.sample, prior.stan_file, outcome.setup, data, **tuning)
    # A long run is not repeated if it diverges, so it starts out careful.
    long = work > _LONG_RUN
    adapt_delta = max(prior.regression_adapt_delta, outcome.adapt_delta, 0.8 * long)
    run = sampler.converge(sample, watched, adapt_delta, retry=not long)

    level, beta = scaled.coefficients(run.variables)
    level = outcome.origin + outcome.unit * level
    beta *= outcome.unit
    noise = outcome.unit * run.variables["sigma"] if family == "gaussian" else None
    groups: dict[str, Any] = {}
    if keep:
        mean = beta @ scaled.matrix.T + level[..., None]
        groups |= _pointwise(response, mean, noise, sampler.rng())
    beta /= scaled.scales
    posterior: dict[str, Any] = {"beta": ((*DRAW_DIMS, "predictor"), beta)}
    described: dict[str, Any] = {"family": family}
    if intercept:
        posterior["intercept"] = (DRAW_DIMS, level - beta @ scaled.means)
    if outcome.data.get("learn_sigma"):
        posterior["sigma"] = (DRAW_DIMS, noise)
    elif sigma is not None:
        described["sigma"] = float(sigma)
    shrinkage = np.where(scaled.unshrunk, 0.0, 1.0)
    shrinkage[scaled.shrunk] = run.variables["kappa"].mean(axis=(0, 1))
    described["shrinkage_at_zero"] = float(run.variables["kappa_at_zero"].mean())
    groups |= {
        "posterior": posterior | hyperparameters(prior, run),
        "observed_data": {"y": ("observation", response.copy())},
        "constant_data": coding.variables() | encode_labels(rows, "observation"),
        "predictors": {"shrinkage": ("predictor", shrinkage)},
    }
    coords = {"predictor": coordinate(coding.predictors), "observation": coordinate(rows)}
    return make_result("regression", prior, sampler, run, groups, coords, **described)


def _read(X: Any, y: Any) -> tuple[Coding, np.ndarray, np.ndarray, pd.Index]:
    """The coding of X, the predictors and the response as floats, and the rows' labels."""
    table, rows = as_table("X", X)
    response, labels = as_vector("y", align("y", y, "X", rows))
    if len(response) != len(table):
        raise ValueError(f"X has shape {table.shape} and y has shape {response.shape}.")
    coding = Coding.learn(table)
    # One memory order, so that sums round alike and a seed gives the same draws for any container.
    matrix = np.ascontiguousarray(coding.matrix("X", table))
    return coding, matrix, response, labels if rows is None else rows


def _check_cost(n: int, p: int, draws: int, family: str) -> None:
    if family == "gaussian" and min(n, p) > MAX_FACTORISED:
        raise ValueError(
            f"X has {n:,} rows and {p:,} predictors, and one of them must be at most "
            f"{MAX_FACTORISED:,}."
        )
    if p * draws > MAX_COEFFICIENT_DRAWS:
        raise ValueError(
            f"{p:,} predictors times {draws:,} draws would take {p * draws * 60 / 1e9:.0f} GB to "
            f"read, and the limit is {MAX_COEFFICIENT_DRAWS:,} numbers. Pass fewer draws, or thin."
        )


def _pointwise(
    y: np.ndarray, mean: np.ndarray, sigma: np.ndarray | None, rng: np.random.Generator
) -> dict[str, Any]:
    """The log-likelihood and a replicate of y for each draw of the linear predictor."""
    if sigma is None:
        log_density = -np.logaddexp(0, (1 - 2 * y) * mean)
        replicate = (rng.random(mean.shape) < expit(mean)).astype(float)
    else:
        sigma = sigma[..., None]
        log_density = -0.5 * ((y - mean) / sigma) ** 2 - np.log(sigma * math.sqrt(2 * math.pi))
        replicate = mean + sigma * rng.standard_normal(mean.shape)
    dims = (*DRAW_DIMS, "observation")
    return {
        "log_likelihood": {"y": (dims, log_density)},
        "posterior_predictive": {"y": (dims, replicate)},
    }
