"""Fit a vector of noisy estimates."""

import dataclasses
import functools
import logging
from typing import Any

import numpy as np
import pandas as pd

from ..backend.sampler import Run, Sampler
from ..inputs import check_flag
from ..mixture.binning import Group, Values
from ..mixture.engine import check_reach, sample_groups
from ..mixture.noise import draw_noise, even_normals
from ..mixture.normals import Mixture
from ..priors import Nonparametric, Prior, Problem, as_prior
from ..result import Result, keeps_draws, make_result
from .bands import find_edges, sample_band
from .cells import sample_cells
from .data import Data, read_data
from .fitted import Fitted, Units
from .frame import Frame, find_frame
from .nonparametric import sample_locations
from .storage import coordinates, result_groups
from .variances import VariancePrior

MAX_GROUPS = 2000
# Up to this many values the centre depends on the hyperparameters enough to be sampled with them.
_JOINT_CENTER_UP_TO = 100
# Past this excess of signals on one side, a symmetric prior drags the centre by over sigma / 10.
_MOST_IMBALANCE = 0.15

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
            they are kept up to 25 million numbers each. They are made when first read, and
            `estimates` does not need them.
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

    frame, units = _find_units(data, sigma, center, moderate)
    values, member = units.values(data).take(data.seen), member[data.seen]
    check_reach(values.z)
    edges = find_edges(values, member) if bands and prior.learned else np.empty(0)
    band = np.searchsorted(edges, values.errors)
    counts = np.zeros((1 if group_labels is None else len(group_labels), len(edges) + 1), int)
    np.add.at(counts, (member, band), 1)
    find_center = isinstance(center, str)
    learn_center = (
        find_center
        and prior.scale_mixture
        and counts.size == 1
        and _suits_a_joint_center(values, frame, learn_sigma)
    )

    learn: dict[str, Any] = {"learn_sigma": learn_sigma, "learn_center": learn_center}
    problem = Problem(len(band), len(band))
    sample = functools.partial(_sample, prior, sampler, problem=problem, **learn)
    if len(edges):
        _report_bands(units.unit * edges)
        reshape = functools.partial(_sample, Nonparametric(), sampler)
        sample = functools.partial(sample_band, sample, reshape)
    rng = sampler.rng()
    cells = sample_cells(sample, values, member, band, counts.shape, rng, progress)
    mixtures, every_draw = cells.mixtures, np.arange(len(cells.rows))
    if frame.log_unit_sd:
        mixtures = draw_noise(mixtures, frame.log_unit_sd, rng)
    if find_center and not learn_center:
        shift = frame.origin_sd / frame.unit * even_normals(len(every_draw), rng)
        mixtures = [dataclasses.replace(mixture, shift=shift) for mixture in mixtures]
    fitted = Fitted(
        units, mixtures, cells.source, cells.rows, group_labels, edges, counts, every_draw
    )

    hyperparameters = {name: cells.draws_of(name) for name in prior.learned}
    unknown = ["sigma"] * (sigma is None or learn_sigma) + ["center"] * find_center
    stored = result_groups(data, fitted, hyperparameters, unknown, sampler, keep, keep_draws)
    described = {"origin": units.origin, "noise_scale": units.unit}
    if df is not None:
        described |= {"se_prior_scale": units.variances.scale, "se_prior_df": units.variances.df}
    coords = coordinates(data, fitted)
    return make_result("means", prior, sampler, cells.one_run(), stored, coords, **described)


def _suits_a_joint_center(values: Values, frame: Frame, learn_sigma: bool) -> bool:
    """Whether NUTS should sample the centre. Otherwise the working model's posterior stands."""
    return (
        (learn_sigma or len(values.z) <= _JOINT_CENTER_UP_TO)
        and abs(frame.imbalance) <= _MOST_IMBALANCE
        and values.df is None
    )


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


def _find_units(data: Data, sigma: Any, center: float | str, moderate: bool) -> tuple[Frame, Units]:
    missing = np.count_nonzero(~data.measured)
    if missing == len(data.x):
        raise ValueError("x has no row with both a value and a finite standard error.")
    variances, seen = VariancePrior(), data.seen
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
