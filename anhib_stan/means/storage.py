"""The groups of a result of normal means."""

import copy
import functools
from collections.abc import Callable, Collection
from typing import Any

import numpy as np
import xarray as xr

from ..backend.sampler import Sampler
from ..deferred import Deferred
from ..labels import coordinate, encode_labels
from ..result import DRAW_DIMS
from .data import Data
from .fitted import Fitted
from .replicas import add_noise, draw_each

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
) -> dict[str, Any]:
    """From hyperparameters with axes (draw, group, stratum).

    "sigma" and "center" join them if they are `unknown`, and theta does if it is to `keep`.
    """
    units, shape = fitted.units, (sampler.chains, -1, *fitted.source.shape)
    single = {"group": fitted.groups is None, "stratum": not len(fitted.edges)}
    dropped = {dim: 0 for dim in single if single[dim]}
    posterior: dict[str, Any] = {
        name: xr.Variable((*DRAW_DIMS, *single), draws.reshape(shape)).isel(dropped)
        for name, draws in hyperparameters.items()
    }
    drawn = {"sigma": units.unit * fitted.scale, "center": units.origin + units.unit * fitted.shift}
    posterior |= {name: (DRAW_DIMS, drawn[name].reshape(shape[:2])) for name in unknown}
    groups: dict[str, Any] = {"posterior": posterior}
    if keep or asked_to_keep is None:
        thin = 1 if asked_to_keep else -(-sampler.total_draws * len(data.x) // _MOST_REPLICAS)
        groups = _draws_of_each_value(data, fitted, sampler, keep, thin)
        groups["posterior"] = groups.get("posterior", {}) | posterior
    return groups | {
        "observed_data": {"x": (_measured_dim(data), np.array(data.x[data.seen]))},
        "constant_data": _constants(data, fitted),
        "mixture": fitted.variables(sampler.chains),
    }


def _measured_dim(data: Data) -> str:
    """What ArviZ compares with the data has only the rows that were measured."""
    return "unit" if data.measured.all() else "measured_unit"


def _draws_of_each_value(
    data: Data, fitted: Fitted, sampler: Sampler, keep: bool, thin: int
) -> dict[str, Any]:
    """Replicas for one draw in `thin`, and theta and the log-likelihood if they are to `keep`."""
    rows = np.arange(len(fitted.rows)).reshape(sampler.chains, -1)
    if not keep and thin > rows.shape[1]:
        return {}
    # The user may change their arrays before these draws are read.
    data, few = copy.deepcopy(data), rows[:, ::thin]

    @functools.cache
    def drawn() -> tuple[np.ndarray, np.ndarray]:
        used = fitted if keep else fitted[few.ravel()]
        return draw_each(used, data, sampler.rng(2), sampler.progress)

    def replicas() -> np.ndarray:
        theta = drawn()[0][few.ravel()] if keep else drawn()[0]
        sigma = fitted.units.unit * fitted.scale[few.ravel()]
        values = fitted.units.values(data).take(data.seen)
        return add_noise(theta[:, data.seen], values, sigma, sampler.rng(3))

    def variable(draws: np.ndarray, dim: str, make: Callable[[], np.ndarray]) -> tuple[Any, Any]:
        size = len(data.x) if dim == "unit" else int(data.measured.sum())
        return (*DRAW_DIMS, dim), Deferred((*draws.shape, size), make)

    groups: dict[str, Any] = {}
    dim = _measured_dim(data)
    if keep:
        groups["posterior"] = {"theta": variable(rows, "unit", lambda: drawn()[0])}
        groups["log_likelihood"] = {"x": variable(rows, dim, lambda: drawn()[1])}
    return groups | {"posterior_predictive": {"x": variable(few, dim, replicas), "draw": few[0]}}


def _constants(data: Data, fitted: Fitted) -> dict[str, Any]:
    by_row = {"se": data.se, "df": data.df}
    if data.groups is not None:
        by_row["member"] = fitted.group_of(data.groups)
    if not data.measured.all():
        by_row |= {"measured": data.measured.astype(np.int8), "x_given": data.x}
    stored = {
        name: ("unit", column.copy()) for name, column in by_row.items() if column is not None
    }
    return encode_labels(data.labels, "unit") | stored


def coordinates(data: Data, fitted: Fitted) -> dict[str, np.ndarray]:
    coords = {"unit": coordinate(data.labels)}
    if not data.measured.all():
        coords["measured_unit"] = coords["unit"][data.measured]
    if fitted.groups is not None:
        coords["group"] = coordinate(fitted.groups)
    if len(fitted.edges):
        coords["stratum"] = np.array(fitted.strata)
    return coords
