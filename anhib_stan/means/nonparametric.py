"""The prior that learns its own shape, which has a Stan program of its own."""

import dataclasses
import functools

import numpy as np

from ..backend.sampler import Run, Sampler
from ..mixture.binning import Group, Values, find_bins, pool
from ..mixture.normals import Mixture
from ..priors import Prior

# Bins of z / se are this wide near the centre, and a unit of log(se) has so many.
_Z_WIDTH, _SE_BINS = 0.4, 4
_TABULATE_FROM = 200


def sample_locations(group: Group, prior: Prior, sampler: Sampler) -> tuple[Run, Mixture]:
    """The run, and the mixture that it draws."""
    x, se, df, count = _tabulate(group)
    data = {"n": len(x), "x": x, "se": se, "df": df, "count": count, "draw_theta": 0}
    sample = functools.partial(
        sampler.sample,
        prior.stan_file,
        "means",
        data | dataclasses.asdict(prior),
        slow=count.sum() * sampler.iterations > 20_000_000,
    )
    names = [*prior.learned, "weight"]
    run = sampler.converge(sample, lambda drawn: {name: drawn[name] for name in names}, 0.85)
    weight, width, location = (
        run.variables[name].reshape(run.stats["lp"].size, -1)
        for name in ("weight", "width", "location")
    )
    fixed = np.ones(len(weight)), np.zeros(len(weight))
    mixture = Mixture(np.log(np.maximum(weight, 1e-300)), width**2, *fixed, location)
    learned = {name: run.variables[name][..., None] for name in prior.learned}
    return dataclasses.replace(run, variables=learned), mixture


def _tabulate(group: Group) -> list[np.ndarray]:
    """Values, errors, degrees of freedom and counts. Many values are pooled in bins."""
    values, count, narrowing = Values(group.z, group.se, group.df), group.weight, np.ones(1)
    if len(group.z) > _TABULATE_FROM:
        # Like the program's bumps, the bins widen from 8 standard errors on.
        bins = find_bins(values, 8 / _Z_WIDTH, _SE_BINS, knee=8)
        values, count = pool(values, bins, count)
        # Sheppard's correction: a bin's mean varies less than its members do.
        narrowing = np.sqrt(1 - _Z_WIDTH**2 / 12 * (1 - 1 / np.bincount(bins)))
    df = np.inf if values.df is None else values.df
    return list(np.broadcast_arrays(values.z, narrowing * values.errors, df, count))
