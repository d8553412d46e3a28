"""The draws that a result keeps for each value: its mean, its log-likelihood and its replicas."""

import math

import numpy as np
import xarray as xr

from ..mixture.binning import Values
from ..mixture.draws import draw_from_prior, draw_means
from ..result import DRAW_DIMS, Result, container
from .data import Data
from .fitted import Fitted, by_number, stored_data


def draw_each(
    fitted: Fitted, data: Data, rng: np.random.Generator, progress: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """theta, and the log density of each measured value, in the user's units."""
    values = fitted.units.values(data)
    parts = list(by_number(2 * fitted.subgroup_of(data, values) + data.measured))
    shape = (len(fitted.rows), len(data.x))
    theta, log_density = np.empty(shape), np.empty(shape)
    for key, at in parts:
        prior, own = fitted.prior_of(key // 2), values.take(at)
        if not key % 2:
            # A blend of groups has fewer draws.
            prior = prior[np.arange(shape[0]) % len(prior)]
            theta[:, at] = draw_from_prior(prior, len(own.z), rng)[0]
        elif len(parts) == 1:
            theta, log_density = draw_means(prior, own.z, own.se, rng, progress, own.df)
        else:
            theta[:, at], log_density[:, at] = draw_means(prior, *own[:2], rng, progress, own.df)
    theta *= fitted.units.unit
    theta += fitted.units.origin
    log_density = log_density[:, data.seen]
    log_density -= math.log(fitted.units.unit)
    return theta, log_density


def add_noise(
    theta: np.ndarray, values: Values, sigma: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Replicas of the values, from draws of their means and of the noise's scale."""
    if values.df is None:
        noise = rng.standard_normal(theta.shape)
    else:
        noise = rng.standard_t(np.minimum(values.df, 1e6), theta.shape)
    return theta + noise * sigma[:, None] * values.errors


def log_likelihood(result: Result, draws: int) -> Result:
    """What ArviZ's LOO needs, for about so many draws, from a result that did not keep it."""
    fitted = Fitted.from_result(result)
    few = fitted[:: max(1, len(fitted.rows) // draws)]
    log_density = draw_each(few, stored_data(result, fitted), np.random.default_rng(0))[1]
    pointwise = xr.Dataset({"x": ((*DRAW_DIMS, "unit"), log_density[None])})
    return container({"log_likelihood": pointwise}, {})
