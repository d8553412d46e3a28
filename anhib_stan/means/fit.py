"""Fit a vector of noisy estimates."""

import math
from typing import Any

import numpy as np
import pandas as pd

from ..backend.sampler import Sampler
from ..inputs import align, as_vector, labels_of, places
from ..labels import coordinate, encode_labels
from ..mixture.draws import draw_means
from ..mixture.engine import Group, sample_groups
from ..mixture.noise import draw_noise
from ..priors import Prior, as_prior
from ..result import DRAW_DIMS, Result, hyperparameters, keeps_draws, make_result
from .frame import find_frame

MAX_VALUES = 50_000_000
MAX_SE_RATIO = 1e12


def normal_means(
    x: Any,
    prior: str | Prior = "anhib",
    sigma: Any = None,
    center: float | str = 0.0,
    seed: int | None = None,
    *,
    chains: int = 4,
    draws: int = 1000,
    warmup: int = 250,
    keep_draws: bool | None = None,
    progress: bool = True,
    **options: Any,
) -> Result:
    """The posterior of theta, where x[i] ~ N(theta[i], sigma^2) and most theta[i] are near center.

    Args:
        x: The values. A pandas index is kept.
        prior: A name from `PRIORS`, or a prior object.
        sigma: The noise sd; or one standard error per value; or "jeffreys" for
            p(sigma^2) = 1 / sigma^2; or None to estimate it from the values near the centre.
        center: What the values are shrunk towards, or "estimate".
        seed: Makes the result repeatable.
        keep_draws: Whether to keep draws of theta and the pointwise log-likelihood. By default
            they are kept up to 25 million numbers each. `estimates` does not need them.
        progress: Whether long work shows a progress bar.
        options: Passed to CmdStanPy's `sample`.
    """
    prior = as_prior(prior)
    sampler = Sampler(chains, draws, warmup, seed, progress, options)
    values, labels = as_vector("x", x)
    if len(values) > MAX_VALUES:
        raise ValueError(f"x has {len(values):,} values, and the limit is {MAX_VALUES:,}.")
    keep = keeps_draws(keep_draws, len(values), sampler.total_draws, "theta")
    errors = _standard_errors(sigma, x, labels) if np.ndim(sigma) > 0 else None
    frame = find_frame(values, sigma if errors is None else errors, center)
    origin, unit, log_sigma_sd = frame.origin, frame.unit, frame.log_unit_sd
    jeffreys, learn_center = isinstance(sigma, str), isinstance(center, str)
    z = (values - origin) / unit
    se = errors / unit if errors is not None and np.ptp(errors) > 0 else None

    run, (mixture,) = sample_groups(
        [Group(z, se)], prior, sampler, learn_sigma=jeffreys, learn_center=learn_center
    )
    rng, shape = sampler.rng(), run.stats["lp"].shape
    posterior = hyperparameters(prior, run)
    if jeffreys:
        posterior["sigma"] = (DRAW_DIMS, unit * run.variables["sigma"])
    if learn_center:
        posterior["center"] = (DRAW_DIMS, origin + unit * run.variables["center"])
    if sigma is None:
        (mixture,) = draw_noise([mixture], log_sigma_sd, rng)
        posterior["sigma"] = (DRAW_DIMS, unit * mixture.scale.reshape(shape))

    log_likelihood = {}
    if keep:
        theta, log_density = draw_means(mixture, z, se, rng, progress)
        theta *= unit
        theta += origin
        log_density -= math.log(unit)
        posterior = {"theta": ((*DRAW_DIMS, "unit"), theta.reshape(*shape, -1)), **posterior}
        log_likelihood["x"] = ((*DRAW_DIMS, "unit"), log_density.reshape(*shape, -1))
    constants: dict[str, Any] = encode_labels(labels, "unit")
    if errors is not None and se is not None:
        constants["se"] = ("unit", errors.copy())
    groups = {
        "posterior": posterior,
        "log_likelihood": log_likelihood,
        "observed_data": {"x": ("unit", values.copy())},
        "constant_data": constants,
        "mixture": mixture.variables(sampler.chains),
    }
    coords = {"unit": coordinate(labels)}
    return make_result(
        "means", prior, sampler, run, groups, coords, origin=origin, noise_scale=unit
    )


def _standard_errors(sigma: Any, x: Any, labels: pd.Index) -> np.ndarray:
    errors, _ = as_vector("sigma", align("sigma", sigma, "x", labels_of(x)))
    if len(errors) != len(labels):
        raise ValueError(
            f"sigma has shape {errors.shape} and x has shape {labels.shape}. "
            "Give one standard error per value, or a single number."
        )
    if (errors <= 0).any():
        raise ValueError(f"sigma must be positive, and is not: {places(errors <= 0, labels)}.")
    if errors.max() > MAX_SE_RATIO * errors.min():
        raise ValueError(f"The largest sigma is over {MAX_SE_RATIO:g} times the smallest.")
    return errors
