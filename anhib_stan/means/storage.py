"""The groups of a result of normal means."""

from collections.abc import Collection
from typing import Any

import numpy as np
import xarray as xr

from ..backend.sampler import Sampler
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
    """From hyperparameters with axes (chain, draw, group, band).

    "sigma" and "center" join them if they are `unknown`, and theta does if it is to `keep`.
    """

    def by_chain(draws: np.ndarray, *dims: str) -> tuple[Any, np.ndarray]:
        return (*DRAW_DIMS, *dims), draws.reshape(sampler.chains, -1, *draws.shape[1:])

    units, first, rng = fitted.units, fitted.mixtures[0], sampler.rng(2)
    single = {"group": fitted.groups is None, "band": not len(fitted.edges)}
    dropped = {dim: 0 for dim in single if single[dim]}
    posterior: dict[str, Any] = {
        name: xr.Variable((*DRAW_DIMS, *single), draws).isel(dropped)
        for name, draws in hyperparameters.items()
    }
    frame = {"sigma": units.unit * first.scale, "center": units.origin + units.unit * first.shift}
    posterior |= {name: by_chain(frame[name]) for name in unknown}

    # What ArviZ compares with the data has only the rows that were measured.
    dim, seen = "unit" if data.measured.all() else "measured_unit", data.seen
    groups: dict[str, Any] = {"posterior": posterior}
    if keep:
        theta, log_density = draw_each(fitted, data, rng, sampler.progress)
        groups["posterior"] = {"theta": by_chain(theta, "unit"), **posterior}
        groups["log_likelihood"] = {"x": by_chain(log_density, dim)}
    rows = fitted.draws.reshape(sampler.chains, -1)
    thin = 1 if asked_to_keep else -(-rows.size * len(data.x) // _MOST_REPLICAS)
    if (keep or asked_to_keep is None) and thin <= rows.shape[1]:
        few = rows[:, ::thin].ravel()
        means = theta[few] if keep else draw_each(fitted.thinned(few), data, rng)[0]
        replicas = add_noise(
            means[:, seen], units.values(data).take(seen), frame["sigma"][few], rng
        )
        groups["posterior_predictive"] = {"x": by_chain(replicas, dim), "draw": rows[0, ::thin]}
    return groups | {
        "observed_data": {"x": (dim, np.array(data.x[seen]))},
        "constant_data": _constants(data, fitted),
        "mixture": fitted.variables(sampler.chains),
    }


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
    """A band goes by the standard error at which it starts."""
    coords = {"unit": coordinate(data.labels)}
    if not data.measured.all():
        coords["measured_unit"] = coords["unit"][data.measured]
    if fitted.groups is not None:
        coords["group"] = coordinate(fitted.groups)
    if len(fitted.edges):
        coords["band"] = fitted.units.unit * np.append(0, fitted.edges)
    return coords
