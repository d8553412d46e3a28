"""The prior that learns its own shape, which has a Stan program of its own."""

import dataclasses
import functools

import numpy as np

from ..backend.sampler import Run, Sampler
from ..mixture.binning import Group, pool
from ..mixture.located import Located
from ..priors import Prior

# Bins of z / se are this wide near the centre, and so are those of log(se) and of 1 / df.
_Z_WIDTH, _SE_WIDTH, _DF_WIDTH = 0.4, 0.25, 0.03
_TABULATE_FROM = 200


def sample_locations(group: Group, prior: Prior, sampler: Sampler) -> tuple[Run, Located]:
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
    mixture = Located(np.log(np.maximum(weight, 1e-300)), width**2, *fixed, location)
    learned = {name: run.variables[name][..., None] for name in prior.learned}
    return dataclasses.replace(run, variables=learned), mixture


def _tabulate(group: Group) -> list[np.ndarray]:
    """Values, errors, degrees of freedom and counts. Many values are pooled in bins."""
    z, se, df, count = np.broadcast_arrays(
        group.z,
        1.0 if group.se is None else group.se,
        np.inf if group.df is None else group.df,
        group.weight,
    )
    if len(z) <= _TABULATE_FROM:
        return [z, se, df, count]
    # Like the program's bumps, the bins widen from 8 standard errors on.
    bins = np.round(8 / _Z_WIDTH * np.arcsinh(z / se / 8))
    for other in (np.round(np.log(se) / _SE_WIDTH), np.floor(1 / df / _DF_WIDTH)):
        bins = bins * (np.ptp(other) + 1) + other
    members, weight, *sums = pool(bins, count, count * z / se, count * np.log(se), count / df)
    ratio, log_se, inverse_df = sums / weight
    # Sheppard's correction: a bin's mean varies less than its members do.
    narrowing = np.sqrt(1 - _Z_WIDTH**2 / 12 * (1 - 1 / members))
    with np.errstate(divide="ignore"):
        return [
            ratio * np.exp(log_se),
            narrowing * np.exp(log_se),
            1 / inverse_df,
            members * weight,
        ]
