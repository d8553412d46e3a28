"""Fit a vector of noisy estimates."""

import logging
from typing import Any

import numpy as np
import pandas as pd

from ..backend.sampler import Run, Sampler
from ..inputs import check_flag
from ..mixture.binning import Group
from ..mixture.engine import check_reach, sample_groups
from ..mixture.noise import even_normals
from ..mixture.normals import Mixture
from ..priors import Prior, Problem, as_prior
from ..result import Result, keeps_draws, make_result
from .borrowing import find_strata
from .data import Data, read_data
from .fitted import Fitted, Units
from .location_scale import LocationScale, find_location_scale
from .nonparametric import sample_locations
from .storage import result_groups
from .subgroups import sample_subgroups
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
        bands: Whether strata of the standard errors may get their own hyperparameters.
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

    found, units = _find_units(data, sigma, center, moderate)
    values, member = units.values(data).take(data.seen), member[data.seen]
    check_reach(values.z)
    signed = not prior.scale_mixture
    edges, power = np.empty(0), 1.0
    if bands and prior.learned and values.se is not None:
        edges, power = find_strata(values, signed)
    stratum = np.searchsorted(edges, values.errors)
    counts = np.zeros((1 if group_labels is None else len(group_labels), len(edges) + 1), int)
    np.add.at(counts, (member, stratum), 1)
    find_center = isinstance(center, str)
    learn_center = (
        find_center
        and prior.scale_mixture
        and counts.size == 1
        and values.df is None
        and (learn_sigma or len(values.z) <= _JOINT_CENTER_UP_TO)
        and abs(found.imbalance) <= _MOST_IMBALANCE
    )
    settings: dict[str, Any] = {"learn_sigma": learn_sigma, "learn_center": learn_center}
    settings["problem"] = Problem(len(member), len(member))

    def sample(group: Group) -> tuple[Run, Mixture]:
        if not prior.scale_mixture:
            return sample_locations(group, prior, sampler)
        run, (mixture,) = sample_groups([group], prior, sampler, **settings)
        return run, mixture

    rng = sampler.rng()
    drawn = sample_subgroups(sample, values, member, stratum, counts, power, signed, rng, progress)
    scale, shift = drawn.mixtures[0].scale, drawn.mixtures[0].shift
    # What NUTS did not sample is drawn apart from the prior, whose peak would soak up the noise.
    if found.log_unit_sd:
        scale = np.exp(found.log_unit_sd * even_normals(len(scale), rng))
    if find_center and not learn_center:
        shift = found.origin_sd / found.unit * even_normals(len(shift), rng)
    fitted = Fitted(
        units, drawn.mixtures, drawn.source, drawn.rows, scale, shift, group_labels, edges, counts
    )

    hyperparameters = {name: drawn.draws_of(name) for name in prior.learned}
    unknown = ["sigma"] * (sigma is None or learn_sigma) + ["center"] * find_center
    stored, coords = result_groups(
        data, fitted, hyperparameters, unknown, sampler, keep, keep_draws
    )
    attrs: dict[str, Any] = {"origin": units.origin, "noise_scale": units.unit}
    attrs["prior_has_variance"] = int(all(mixture.has_variance for mixture in drawn.mixtures))
    attrs["prior_definition"] = prior.definition(Problem(len(member), len(member)))
    if "sigma" in unknown:
        attrs["sigma_method"] = "jeffreys" if learn_sigma else "null"
    if find_center:
        attrs["center_method"] = "flat" if learn_center else "null"
    if df is not None:
        attrs |= {f"se_prior_{name}": value for name, value in units.variances._asdict().items()}
    if len(edges):
        attrs["strata_power"] = power
        log.getChild("noise").warning(
            "Precision predicts the size of the effects, so these strata get their own "
            "hyperparameters: %s. Pass bands=False for one set of them.",
            ", ".join(fitted.strata),
        )
    if groups is not None:
        attrs["group_power"] = drawn.powers
    return make_result("means", prior, sampler, drawn.one_run(), stored, coords, **attrs)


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
    data: Data, sigma: Any, center: float | str, moderate: bool
) -> tuple[LocationScale, Units]:
    missing = np.count_nonzero(~data.measured)
    if missing == len(data.x):
        raise ValueError("x has no row with both a value and a finite standard error.")
    variances, seen = VariancePrior(), data.seen
    if data.se is not None:
        sigma = data.se[seen]
        if data.df is not None and moderate:
            variances = VariancePrior.fit(sigma, data.df[seen])
            sigma = variances.moderate(sigma, data.df[seen])[0]
    found = find_location_scale(data.x[seen], sigma, center)
    if missing:
        log.warning(
            "%s of %s rows lack a value or a finite standard error. They get the fitted prior, and "
            "are never selected.",
            f"{missing:,}",
            f"{len(data.x):,}",
        )
    return found, Units(found.origin, found.unit, variances)
