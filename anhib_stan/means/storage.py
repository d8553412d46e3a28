"""The groups of a result of normal means, with the draws that it keeps for each value."""

import copy
import functools
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import xarray as xr

from ..backend.sampler import Sampler
from ..deferred import Deferred
from ..labels import coordinate
from ..mixture.draws import draw_from_prior, draw_means
from ..result import DRAW_DIMS, Result, container
from .data import Data
from .fitted import Fitted, by_number

# About how many replicated values are kept unasked: enough for a plot, and quick to draw.
_MOST_REPLICAS = 1_000_000


def result_groups(
    data: Data,
    fitted: Fitted,
    hyperparameters: dict[str, np.ndarray],
    unknown: Collection[str],
    sampler: Sampler,
    keep: bool,
    asked_to_keep: bool | None,
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The groups and their coordinates, from hyperparameters with axes (draw, group, stratum).

    "sigma" and "center" join them if they are `unknown`, and theta does if it is to `keep`.
    """
    # What ArviZ compares with the data has only the rows that were measured.
    dim = "unit" if data.measured.all() else "measured_unit"
    coords = {"unit": coordinate(data.labels)}
    coords[dim] = coords["unit"][data.seen]
    if fitted.groups is not None:
        coords["group"] = coordinate(fitted.groups)
    if fitted.strata:
        coords["stratum"] = np.array(fitted.strata)
    axes = [*DRAW_DIMS, *(axis for axis in ("group", "stratum") if axis in coords)]
    shape = (sampler.chains, -1, *(len(coords[axis]) for axis in axes[2:]))
    posterior = {name: (axes, draws.reshape(shape)) for name, draws in hyperparameters.items()}
    origin, unit, _ = fitted.units
    drawn = {"sigma": unit * fitted.scale, "center": origin + unit * fitted.shift}
    posterior |= {name: (axes[:2], drawn[name].reshape(shape[:2])) for name in unknown}

    groups: dict[str, Any] = {"posterior": {}}
    thin = 1 if asked_to_keep else -(-sampler.total_draws * len(data.x) // _MOST_REPLICAS)
    if keep or (asked_to_keep is None and thin <= sampler.total_draws // sampler.chains):
        # The user may change their arrays before these draws are read.
        groups |= _deferred_draws(copy.deepcopy(data), fitted, sampler, keep, thin, dim)
    groups["posterior"] |= posterior
    groups["observed_data"] = {"x": (dim, np.array(data.x[data.seen]))}
    groups["constant_data"] = fitted.constants(data)
    return groups | {"mixture": fitted.variables(sampler.chains)}, coords


def _deferred_draws(
    data: Data, fitted: Fitted, sampler: Sampler, keep: bool, thin: int, dim: str
) -> dict[str, Any]:
    """Replicas for one draw in `thin`, and theta and the log-likelihood if they are to `keep`."""
    rows = np.arange(len(fitted.rows)).reshape(sampler.chains, -1)
    few = rows[:, ::thin]

    @functools.cache
    def drawn() -> tuple[np.ndarray, np.ndarray]:
        used = fitted if keep else fitted[few.ravel()]
        return _draw_each(used, data, sampler.rng(2), sampler.progress)

    def replicas() -> np.ndarray:
        theta = (drawn()[0][few.ravel()] if keep else drawn()[0])[:, data.seen]
        values, rng = fitted.units.values(data).take(data.seen), sampler.rng(3)
        if values.df is None:
            noise = rng.standard_normal(theta.shape)
        else:
            noise = rng.standard_t(np.minimum(values.df, 1e6), theta.shape)
        return theta + noise * fitted.units.unit * fitted.scale[few.ravel(), None] * values.errors

    def variable(draws: np.ndarray, axis: str, make: Callable[[], np.ndarray]) -> tuple[Any, Any]:
        size = len(data.x) if axis == "unit" else int(data.measured.sum())
        return (*DRAW_DIMS, axis), Deferred((*draws.shape, size), make)

    groups: dict[str, Any] = {}
    if keep:
        groups["posterior"] = {"theta": variable(rows, "unit", lambda: drawn()[0])}
        groups["log_likelihood"] = {"x": variable(rows, dim, lambda: drawn()[1])}
    return groups | {"posterior_predictive": {"x": variable(few, dim, replicas), "draw": few[0]}}


def _draw_each(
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
    log_density -= np.log(fitted.units.unit)
    return theta, log_density


def log_likelihood(result: Result, draws: int) -> Result:
    """What ArviZ's LOO needs, for about so many draws, from a result that did not keep it."""
    fitted = Fitted.from_result(result)
    few = fitted[:: max(1, len(fitted.rows) // draws)]
    log_density = _draw_each(few, fitted.data_of(result), np.random.default_rng(0))[1]
    pointwise = xr.Dataset({"x": ((*DRAW_DIMS, "unit"), log_density[None])})
    return container({"log_likelihood": pointwise}, {})
