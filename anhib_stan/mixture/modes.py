"""The two modes of ANHIB's hyperparameters, between which NUTS cannot cross.

Signals far above the noise fit a small tau with very heavy tails, and also a tau of their own size
with a tiny b. The prior on a + b leaves a deep valley between the two.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import expit, gammaincinv, logsumexp

from ..backend.diagnostics import MAX_RHAT, rhat
from ..backend.sampler import Run, Sampler

# A value this many standard errors out is taken for a signal, and this many for a far one.
_CLEAR, _FAR = 4.5, 12.0
# From this many far signals up, the mode with the large tau usually has more of the mass.
_MANY_FAR = 7
_FEWEST_DRAWS = 40
_ELLIPSOID_MASS = 0.75


def across_modes(
    sample: Callable[..., Run], tables: Sequence[np.ndarray], sampler: Sampler
) -> Callable[..., Run]:
    """`sample`, made to find both modes of one group, or the likelier mode of each of several."""
    far, share, size = np.transpose([_signals(*table) for table in tables])

    def start(large: Any) -> dict[str, Any]:
        return {
            "a": np.where(large, 0.9, 0.4),
            "signal_log_odds": np.log(share) - large * np.log(size) / 2,
            "tau_learned": np.where(large, size, 0.3),
        }

    if len(tables) > 1:
        return functools.partial(sample, inits=start(far >= _MANY_FAR))
    starts = [start(np.array([True])), start(np.array([False]))]

    def sample_both(**tuning: Any) -> Run:
        # One chain can only tell the modes apart by two runs, which near signals do not need.
        if sampler.chains > 1 or far < 1:
            run = sample(inits=(starts * sampler.chains)[: sampler.chains], **tuning)
            if sampler.chains == 1 or rhat(run.variables["tau"][..., 0]) <= MAX_RHAT:
                return run
        return _weigh([sample(inits=each, **tuning) for each in starts], sampler.rng(1))

    return sample_both


def _signals(z: np.ndarray, se: np.ndarray, count: np.ndarray) -> tuple[float, float, float]:
    """How many signals are far; and the share and typical size of all, each kept above 0."""
    clarity = np.abs(z) / np.maximum(se, 1)
    clear = count * ((clarity > _CLEAR) + 1e-12)
    size = np.exp(np.average(np.log1p(np.abs(z)), weights=clear))
    return count @ (clarity > _FAR), (clear.sum() + 1) / (count.sum() + 1), size


def _weigh(runs: Sequence[Run], rng: np.random.Generator) -> Run:
    """From a run started in each mode, one run that visits each in proportion to its mass."""
    shape = runs[0].stats["lp"].shape

    def joined(parts: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        return {name: np.concatenate([c for p in parts for c in p[name]]) for name in parts[0]}

    variables, stats = joined([run.variables for run in runs]), joined([run.stats for run in runs])
    log_tau = np.log(variables["tau"])
    # The space in which Stan's log density is a density. The first axis is 0 in the valley.
    points = np.hstack(
        [log_tau - _valley(log_tau), np.log(variables["a"])]
        + [
            variables[name]
            for name in ("signal_log_odds", "shift", "log_scale")
            if name in variables
        ]
    )
    large, small = (np.flatnonzero(side) for side in (points[:, 0] > 0, points[:, 0] <= 0))
    if min(len(np.unique(log_tau[at])) for at in (large, small)) < _FEWEST_DRAWS:
        return runs[len(small) > len(large)]
    mass = [_log_mass(points[at], stats["lp"][at], rng) for at in (large, small)]
    in_large, rows = rng.random(shape) < expit(mass[0] - mass[1]), np.empty(shape, int)
    rows[in_large] = np.resize(large, in_large.sum())
    rows[~in_large] = np.resize(small, (~in_large).sum())
    return Run({k: v[rows] for k, v in variables.items()}, {k: v[rows] for k, v in stats.items()})


def _valley(values: np.ndarray) -> float:
    """The point halfway between the means of the values on either side of it."""
    cut = values.min() / 2 + values.max() / 2
    for _ in range(10 * (np.ptp(values) > 0)):
        cut = values[values <= cut].mean() / 2 + values[values > cut].mean() / 2
    return float(cut)


def _log_mass(points: np.ndarray, log_density: np.ndarray, rng: np.random.Generator) -> float:
    """The log integral of a density over one side of the valley, from draws on that side.

    For any density q there, the mean of q / density is 1 / integral. Here q is a normal fitted to
    the draws, cut to an ellipsoid so that the ratio stays bounded.
    """
    center, root = points.mean(axis=0), np.linalg.cholesky(np.cov(points.T))
    reach = 2 * gammaincinv(len(center) / 2, _ELLIPSOID_MASS)
    squares = np.sum(np.linalg.solve(root, (points - center).T) ** 2, axis=0)
    normal = rng.standard_normal((20_000, len(center)))
    kept = (np.sum(normal**2, axis=1) < reach) & (1 + normal @ root[0] / center[0] > 0)
    log_q = -0.5 * squares - np.log(np.diag(root)).sum() - np.log(kept.mean())
    return float(np.log(len(points)) - logsumexp((log_q - log_density)[squares < reach]))
