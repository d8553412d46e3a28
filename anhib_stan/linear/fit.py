"""Fit a sparse regression."""

import math
import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from ..diagnostics import warn_if_unconverged
from ..inputs import align, as_vector, check_flag, check_name, labels_of
from ..labels import coordinate, encode_labels
from ..priors import Prior, Problem, as_prior
from ..result import DRAW_DIMS, Result, hyperparameters, keeps_draws, make_result
from ..sampler import Sampler
from .design import Coding, as_table, listing
from .families import FAMILIES, root_mean_square

# A gradient factorises a square matrix whose side is the smaller of n and p.
MAX_FACTORISED = 2000
MAX_COEFFICIENT_DRAWS = 100_000_000
# Past this many predictors the default is half as many draws.
_MANY_PREDICTORS = 1000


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
    standardize, intercept = check_flag("standardize", standardize), check_flag("intercept", intercept)
    coding, matrix, response, rows = _read(X, y)
    n, width = matrix.shape
    if draws is None:
        draws = 1000 if width <= _MANY_PREDICTORS else 500
    sampler = Sampler(chains, draws, warmup, seed, progress, options)
    _check_cost(n, width, sampler.total_draws, family)

    used = _varying(matrix, coding.predictors, intercept)
    free = coding.mask("unshrunk", unshrunk) & used
    shrunk = used & ~free
    means = matrix.mean(axis=0) if intercept else np.zeros(width)
    scaled = matrix - means
    scales = np.where(free | (shrunk & standardize), root_mean_square(scaled), 1.0)
    scaled /= scales
    U = np.column_stack([np.ones((n, int(intercept))), scaled[:, free]])
    _check_columns(U, shrunk)
    outcome = outcome_of(scaled if shrunk.all() else scaled[:, shrunk], U, response, sigma, intercept)
    p = int(shrunk.sum())
    information = outcome.information * np.median(np.einsum("ij,ij->j", scaled, scaled)[shrunk])
    data = prior.stan_data(Problem(p, n, information)) | outcome.data
    data |= {"p": p, "q": U.shape[1], "pointwise": 0}
    keep = keeps_draws(keep_draws, n, sampler.total_draws, "the posterior predictive")

    per_gradient = p * (100 + (min(n, p) ** 2 / 10 if family == "gaussian" else 2 * n))
    slow = per_gradient * (sampler.total_draws + sampler.chains * warmup) > 3e9
    # With beta integrated out the posterior is near a standard normal, where long steps pay.
    # A slow run is not repeated if it diverges, so it starts out careful.
    delta = 0.95 if family == "bernoulli" else 0.85 if slow else 0.6
    run = sampler.run(
        prior.stan_file, outcome.setup, data, slow=slow, sig_figs=outcome.digits, adapt_delta=delta
    )

    drawn, shape = run.variables, run.stats["lp"].shape
    beta, shrinkage = np.zeros((*shape, width)), np.where(free, 0.0, 1.0)
    beta[..., shrunk], beta[..., free] = drawn["beta"], drawn.get("unshrunk", beta)[..., intercept : U.shape[1]]
    shrinkage[shrunk] = drawn["kappa"].mean(axis=(0, 1))
    level = drawn["unshrunk"][..., 0] * outcome.unit + outcome.origin if intercept else np.zeros(shape)
    beta *= outcome.unit
    noise = outcome.unit * drawn["sigma"] if family == "gaussian" else None
    pointwise = ({}, {})
    if keep:
        pointwise = _pointwise(response, beta @ scaled.T + level[..., None], noise, sampler.rng())
    beta /= scales

    posterior: dict[str, Any] = {"beta": ((*DRAW_DIMS, "predictor"), beta)}
    if intercept:
        posterior["intercept"] = (DRAW_DIMS, level - beta @ means)
    if outcome.data.get("learn_sigma"):
        posterior["sigma"] = (DRAW_DIMS, noise)
    posterior |= hyperparameters(prior, run)
    checked = {name: values for name, (_, values) in posterior.items()}
    warn_if_unconverged(checked, run.stats)
    groups = {
        "posterior": posterior,
        "log_likelihood": pointwise[0],
        "posterior_predictive": pointwise[1],
        "observed_data": {"y": ("observation", response.copy())},
        "constant_data": coding.variables() | encode_labels(rows, "observation"),
        "predictors": {"shrinkage": ("predictor", shrinkage)},
    }
    coords = {"predictor": coordinate(coding.predictors), "observation": coordinate(rows)}
    described = {"family": family, "shrinkage_at_zero": float(drawn["kappa_at_zero"].mean())}
    if noise is not None and "sigma" not in posterior:
        described["sigma"] = float(sigma)
    return make_result("regression", prior, sampler, run, groups, coords, **described)


def _read(X: Any, y: Any) -> tuple[Coding, np.ndarray, np.ndarray, pd.Index]:
    """The coding of X, the predictors and the response as floats, and the rows' labels."""
    table, rows = as_table("X", X)
    response, labels = as_vector("y", align("y", y, "X", rows))
    if len(response) != len(table):
        raise ValueError(f"X has shape {table.shape} and y has shape {response.shape}.")
    coding = Coding.learn(table)
    return coding, coding.matrix("X", table), response, labels if rows is None else rows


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


def _varying(matrix: np.ndarray, names: pd.Index, intercept: bool) -> np.ndarray:
    """Which columns the data say anything about. The others are named in a warning."""
    low, high = matrix.min(axis=0), matrix.max(axis=0)
    size = np.maximum(high, -low)
    used = high - low > 1e-14 * size if intercept else size > 0
    if used.any() and not used.all():
        warnings.warn(
            f"X has constant columns, whose coefficients are set to 0: {listing(names[~used])}.",
            stacklevel=3,
        )
    return used


def _check_columns(U: np.ndarray, shrunk: np.ndarray) -> None:
    if len(U) <= U.shape[1]:
        raise ValueError(
            f"X has {len(U)} rows, too few for {U.shape[1]} unshrunk terms (with the intercept)."
        )
    if not shrunk.any():
        raise ValueError("X has no column left to shrink: each is constant or in unshrunk.")
    if U.shape[1] > 1 and np.linalg.matrix_rank(U, rtol=1e-10) < U.shape[1]:
        raise ValueError("The columns in unshrunk are collinear, so they cannot be told apart.")


def _pointwise(
    y: np.ndarray, mean: np.ndarray, sigma: np.ndarray | None, rng: np.random.Generator
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The log-likelihood and a replicate of y for each draw of the linear predictor."""
    if sigma is None:
        log_density = -np.logaddexp(0, (1 - 2 * y) * mean)
        replicate = (rng.random(mean.shape) < expit(mean)).astype(float)
    else:
        sigma = sigma[..., None]
        log_density = -0.5 * ((y - mean) / sigma) ** 2 - np.log(sigma * math.sqrt(2 * math.pi))
        replicate = mean + sigma * rng.standard_normal(mean.shape)
    dims = (*DRAW_DIMS, "observation")
    return {"y": (dims, log_density)}, {"y": (dims, replicate)}
