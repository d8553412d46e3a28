"""Fit a vector of noisy estimates."""

import dataclasses
import functools
import logging
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..backend.sampler import Run, Sampler
from ..inputs import check_flag
from ..labels import coordinate, encode_labels
from ..mixture.engine import Group, check_reach, sample_groups
from ..mixture.noise import draw_noise
from ..mixture.normals import Mixture
from ..mixture.strata import Values
from ..priors import Nonparametric, Prior, Problem, as_prior
from ..result import DRAW_DIMS, Result, keeps_draws, make_result
from .bands import find_edges, sample_band
from .cells import Cells, sample_cells
from .data import Data, read_data
from .fitted import Fitted, Units
from .frame import Frame, find_frame
from .nonparametric import sample_locations
from .replicas import add_noise, draw_each
from .variances import VariancePrior

MAX_GROUPS = 2000
# Up to this many values the centre depends on the hyperparameters enough to be sampled with them.
_JOINT_CENTER_UP_TO = 100
# Past this excess of signals on one side, a symmetric prior drags the centre by over sigma / 10.
_MOST_IMBALANCE = 0.15
# About how many replicated values are kept unasked: enough for a plot, and quick to draw.
_MOST_REPLICAS = 1_000_000

log = logging.getLogger("anhib_stan")


def normal_means(
    x: Any,
    prior: str | Prior = "anhib",
    sigma: Any = None,
    center: float | str = 0.0,
    seed: int | None = None,
    *,
    df: Any = None,
    groups: Any = None,
    moderate: bool = True,
    bands: bool = True,
    chains: int = 4,
    draws: int = 1000,
    warmup: int = 250,
    keep_draws: bool | None = None,
    progress: bool = True,
    **options: Any,
) -> Result:
    """The posterior of theta, where x[i] ~ N(theta[i], sigma^2) and most theta[i] are near center.

    Args:
        x: The values. A pandas index is kept. A row whose value or error is missing, or whose error
            is infinite, gets the fitted prior.
        prior: A name from `PRIORS`, "nonparametric", or a prior object.
        sigma: The noise sd; or one standard error per value; or "jeffreys" for
            p(sigma^2) = 1 / sigma^2; or None to estimate it from the values near the centre.
        center: What the values are shrunk towards, or "estimate".
        seed: Makes the result repeatable.
        df: The degrees of freedom of the standard errors: a number, or one per value.
        groups: A label per value. Each group gets its own hyperparameters.
        moderate: Whether errors with `df` are first pulled towards each other.
        bands: Whether the prior may vary with the standard error, if the data show that it does.
        keep_draws: Whether to keep draws of theta and the pointwise log-likelihood. By default
            they are kept up to 25 million numbers each. `estimates` does not need them.
        progress: Whether long work shows a progress bar.
        options: Passed to CmdStanPy's `sample`.
    """
    prior = as_prior(prior)
    sampler = Sampler(chains, draws, warmup, seed, progress, options)
    moderate, bands = check_flag("moderate", moderate), check_flag("bands", bands)
    data = read_data("x", x, sigma, df, groups)
    keep = keeps_draws(keep_draws, len(data.x), sampler.total_draws, "theta")
    member, group_labels = _number_groups(data, prior)
    learn_sigma = isinstance(sigma, str)
    if learn_sigma and (groups is not None or not prior.scale_mixture):
        cause = "groups" if prior.scale_mixture else f"{prior}, which could mimic any noise"
        raise ValueError(f"sigma={sigma!r} cannot be used with {cause}. Leave sigma=None.")

    seen = slice(None) if data.measured.all() else data.measured
    frame, units = _find_units(data, seen, sigma, center, moderate)
    every = units.values(data)
    values = every.take(seen)
    check_reach(values.z)
    edges = find_edges(values, member[seen]) if bands and prior.learned else np.empty(0)
    band = np.searchsorted(edges, values.errors)
    shape = (1 if group_labels is None else len(group_labels), len(edges) + 1)
    learn_center = (
        isinstance(center, str)
        and prior.scale_mixture
        and shape == (1, 1)
        and values.df is None
        and (learn_sigma or len(band) <= _JOINT_CENTER_UP_TO)
        and abs(frame.imbalance) <= _MOST_IMBALANCE
    )

    learn: dict[str, Any] = {"learn_sigma": learn_sigma, "learn_center": learn_center}
    sample = functools.partial(
        _sample, prior, sampler, problem=Problem(len(band), len(band)), **learn
    )
    if len(edges):
        _report_bands(units.unit * edges)
        reshape = functools.partial(_sample, Nonparametric(), sampler)
        sample = functools.partial(sample_band, sample, reshape)
    rng = sampler.rng()
    cells = sample_cells(sample, values, member[seen], band, shape, rng, progress)
    mixtures = cells.mixtures
    if frame.log_unit_sd:
        mixtures = draw_noise(mixtures, frame.log_unit_sd, rng)
    if isinstance(center, str) and not learn_center:
        shift = frame.origin_sd / frame.unit * rng.standard_normal(len(mixtures[0]))
        mixtures = [dataclasses.replace(mixture, shift=shift) for mixture in mixtures]
    counts = np.bincount(member[seen] * shape[1] + band, minlength=np.prod(shape)).reshape(shape)
    fitted = Fitted(
        units,
        mixtures,
        cells.source,
        cells.rows,
        group_labels,
        edges,
        counts,
        np.arange(len(cells.rows)),
    )

    posterior = _hyperparameters(prior, cells, group_labels is not None)
    if sigma is None or learn_sigma:
        posterior["sigma"] = _by_chain(units.unit * mixtures[0].scale, sampler)
    if isinstance(center, str):
        posterior["center"] = _by_chain(units.origin + units.unit * mixtures[0].shift, sampler)
    cell = fitted.cell_of(data, every)
    # What ArviZ compares with the data has only the rows that were measured.
    dim = "unit" if data.measured.all() else "measured_unit"
    stored: dict[str, Any] = {"posterior": posterior}
    if keep:
        theta, log_density = draw_each(fitted, every, cell, data.measured, rng, progress)
        stored["posterior"] = {"theta": _by_chain(theta, sampler, "unit"), **posterior}
        stored["log_likelihood"] = {"x": _by_chain(log_density, sampler, dim)}
    per_chain = len(cells.rows) // sampler.chains
    thin = 1 if keep_draws else -(-len(cells.rows) * len(band) // _MOST_REPLICAS)
    if (keep_draws or keep_draws is None) and thin <= per_chain:
        rows = np.arange(len(cells.rows)).reshape(sampler.chains, -1)[:, ::thin]
        few = rows.ravel()
        means = (
            theta[few]
            if keep
            else draw_each(fitted.thinned(few), every, cell, data.measured, rng)[0]
        )
        replicas = add_noise(means[:, seen], values, units.unit * mixtures[0].scale[few], rng)
        stored["posterior_predictive"] = {"x": _by_chain(replicas, sampler, dim), "draw": rows[0]}
    stored |= {
        "observed_data": {"x": (dim, np.array(data.x[seen]))},
        "constant_data": _constants(data, member),
        "mixture": fitted.variables(sampler.chains),
    }
    described = {"origin": units.origin, "noise_scale": units.unit}
    if df is not None:
        described |= {"se_prior_scale": units.variances.scale, "se_prior_df": units.variances.df}
    coords = _coordinates(data, fitted)
    return make_result("means", prior, sampler, cells.one_run(), stored, coords, **described)


def _number_groups(data: Data, prior: Prior) -> tuple[np.ndarray, pd.Index | None]:
    """Each row's position among the groups, and their labels."""
    if data.groups is None:
        return np.zeros(len(data.x), np.intp), None
    if not prior.learned:
        raise ValueError(f"{prior} learns nothing, so groups would make no difference.")
    member, labels = data.groups.factorize(sort=isinstance(data.groups, pd.CategoricalIndex))
    if len(labels) > MAX_GROUPS:
        raise ValueError(
            f"groups has {len(labels):,} labels, and the limit is {MAX_GROUPS:,}. "
            "Cut a continuous covariate into bins first, as with pandas.qcut."
        )
    return member, pd.Index(np.asarray(labels), tupleize_cols=False).infer_objects()


def _find_units(
    data: Data, seen: slice | np.ndarray, sigma: Any, center: float | str, moderate: bool
) -> tuple[Frame, Units]:
    missing = np.count_nonzero(~data.measured)
    if missing == len(data.x):
        raise ValueError("x has no row with both a value and a finite standard error.")
    variances = VariancePrior()
    if data.se is not None:
        sigma = data.se[seen]
        if data.df is not None and moderate:
            variances = VariancePrior.fit(sigma, data.df[seen])
            sigma = variances.moderate(sigma, data.df[seen])[0]
    frame = find_frame(data.x[seen], sigma, center)
    if missing:
        log.warning(
            "%s of %s rows lack a value or a finite standard error. They get the fitted prior, and "
            "are never selected.",
            f"{missing:,}",
            f"{len(data.x):,}",
        )
    return frame, Units(frame.origin, frame.unit, variances)


def _report_bands(edges: np.ndarray) -> None:
    logging.getLogger("anhib_stan.noise").warning(
        "Precision predicts the size of the effects, so the prior changes where the standard error "
        "passes %s. Pass bands=False for one prior.",
        ", ".join(f"{edge:.3g}" for edge in edges),
    )


def _sample(
    prior: Prior, sampler: Sampler, values: Values, weight: np.ndarray | float, **settings: Any
) -> tuple[Run, Mixture]:
    group = Group(values.z, values.se, weight, values.df)
    if not prior.scale_mixture:
        return sample_locations(group, prior, sampler)
    run, (mixture,) = sample_groups([group], prior, sampler, **settings)
    return run, mixture


def _by_chain(draws: np.ndarray, sampler: Sampler, *dims: str) -> tuple[Any, np.ndarray]:
    return (*DRAW_DIMS, *dims), draws.reshape(sampler.chains, -1, *draws.shape[1:])


def _hyperparameters(prior: Prior, cells: Cells, grouped: bool) -> dict[str, Any]:
    unused = {
        dim: 0
        for dim, used in (("group", grouped), ("band", cells.source.shape[1] > 1))
        if not used
    }
    dims = (*DRAW_DIMS, "group", "band")
    return {name: xr.Variable(dims, cells.draws_of(name)).isel(unused) for name in prior.learned}


def _constants(data: Data, member: np.ndarray) -> dict[str, Any]:
    by_row = {"se": data.se, "df": data.df}
    if data.groups is not None:
        by_row["member"] = member
    if not data.measured.all():
        by_row |= {"measured": data.measured.astype(np.int8), "x_given": data.x}
    stored = {
        name: ("unit", column.copy()) for name, column in by_row.items() if column is not None
    }
    return encode_labels(data.labels, "unit") | stored


def _coordinates(data: Data, fitted: Fitted) -> dict[str, np.ndarray]:
    coords = {"unit": coordinate(data.labels)}
    if not data.measured.all():
        coords["measured_unit"] = coords["unit"][data.measured]
    if fitted.groups is not None:
        coords["group"] = coordinate(fitted.groups)
    if len(fitted.edges):
        coords["band"] = fitted.units.unit * np.append(0, fitted.edges)
    return coords
