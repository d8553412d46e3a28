"""The centre and the spread of the values that are not signals, apart from any prior.

A working model describes the data as a normal null, plus bumps of signals on either side.
Variational Bayes integrates out the weights, and a grid the null's centre and spread.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import digamma, gammaln, logsumexp

from .binning import Values, find_bins, pool

# The bumps lie at these multiples of the null's typical sd. Nearer ones could not be told from it.
_BUMPS = 2.0 * 1.25 ** np.arange(29)
_BUMP_WIDTH = 0.15
# The Dirichlet prior of the weights, in values. Each bump has to earn its place. The null's count
# keeps a few values that happen to lie close from passing for it, and its share of n keeps the
# bumps off the shoulders of a null that is not quite normal. docs/means.md has the trade.
_BUMP_COUNT, _NULL_COUNT, _NULL_SHARE = 0.05, 6.0, 0.02
# No real null is normal enough to bear out the confidence of more values than this.
_MOST_VALUES = 20_000
# The log of the null's sd is sought in this range, in units of the lower quartile of the sizes.
_LOG_SD_RANGE = (-0.7, 3.4)
# Its centre is sought within so many of its sds of the median.
_CENTER_RANGE = (-2.0, 2.0)
# Grid points this far below the best in log density are left out of the next, finer grid.
_NEGLIGIBLE = 7.0
_PLAIN_STEPS, _STEPS = 10, 30


class Null(NamedTuple):
    """Posterior means and sds of the null's centre and of the log of its spread."""

    center: float
    center_sd: float
    log_spread: float
    log_spread_sd: float
    # The share of signals above the centre, less that below.
    imbalance: float
    log_evidence: float


def fit_null(values: np.ndarray, se: np.ndarray | None = None, *, free: bool) -> Null:
    """The null N(centre, spread^2 + se^2). Its centre is 0 unless it is `free`.

    The prior is flat in the log of the null's sd. The evidence of a free centre is for a density
    of 1 / sd.
    """
    origin = 0.0
    if free:
        origin = float(np.median(values if se is None else values[se <= np.median(se)]))
    sizes = np.abs(values - origin)
    typical_se = 0.0 if se is None else float(np.quantile(se, 0.25))
    # Among a few values, the lowest sizes can be tiny by chance.
    unit = max(np.quantile(sizes, 0.25), 0.15 * np.median(sizes), typical_se / 8)
    count, points, errors = _binned((values - origin) / unit, None if se is None else se / unit)
    discount = min(1, _MOST_VALUES / len(values))

    def evaluate(log_spread: np.ndarray, offset: np.ndarray) -> tuple[np.ndarray, ...]:
        spread = np.exp(log_spread)
        typical_sd = np.hypot(spread, typical_se / unit)
        z = points / typical_sd[:, None] - offset[:, None]
        sd = np.hypot(spread[:, None], errors) / typical_sd[:, None]
        bound, imbalance = _evidence(z, sd, discount * count)
        bound += np.log(spread / typical_sd) - discount * len(values) * np.log(unit * typical_sd)
        return bound, offset * typical_sd, log_spread, imbalance

    # Known errors may leave no spread at all.
    lowest = _LOG_SD_RANGE[0] if se is None else math.log(np.quantile(se, 0.05) / unit / 5)
    box = np.array([(min(lowest, _LOG_SD_RANGE[0]), _LOG_SD_RANGE[1]), _CENTER_RANGE])
    log_mass, *found = _integrate(evaluate, box * [[1], [free]], (13, 9) if free else (41, 1))
    chance = np.exp(log_mass - logsumexp(log_mass))
    means = np.array(found) @ chance
    center, log_spread, imbalance = means.tolist()
    sds = np.sqrt(discount * (np.array(found) - means[:, None]) ** 2 @ chance)
    return Null(
        origin + unit * center,
        unit * sds[0],
        math.log(unit) + log_spread,
        sds[1],
        imbalance,
        float(logsumexp(log_mass)),
    )


def _binned(z: np.ndarray, se: np.ndarray | None) -> list[np.ndarray]:
    """Counts, values and standard errors, in bins that are narrow beside the null."""
    if se is None:
        values = Values(np.clip(z, -600, 600))
        bins = find_bins(values, 16, knee=2)
    else:
        values = Values(np.clip(z, -600 * np.maximum(se, 1), 600 * np.maximum(se, 1)), se)
        bins = find_bins(values, 4, 2)
    typical, count = pool(values, bins)
    return [count, typical.z, typical.errors * (se is not None)]


def _integrate(
    evaluate: Callable[..., tuple[np.ndarray, ...]], box: np.ndarray, shape: tuple[int, int]
) -> list[np.ndarray]:
    """`evaluate` on a grid that has closed in on the mass. Its first output becomes log masses."""
    while True:
        axes = [np.linspace(low, high, size) for (low, high), size in zip(box, shape, strict=True)]
        grid = np.array(np.meshgrid(*axes, indexing="ij")).reshape(2, -1)
        log_density, *others = evaluate(*grid)
        width = box[:, 1] - box[:, 0]
        step = width / np.maximum(np.array(shape) - 1, 1)
        # A narrow peak between grid points is higher than they show, by up to a quarter of the
        # fall from one point to the next.
        best = log_density.argmax()
        beside = (np.abs(grid.T - grid[:, best]) <= 1.01 * step).all(axis=1)
        unseen = (log_density[best] - log_density[beside].mean()) / 4
        kept = grid[:, log_density >= log_density[best] - _NEGLIGIBLE - unseen]
        ends = np.column_stack([kept.min(axis=1) - 0.8 * step, kept.max(axis=1) + 0.8 * step])
        box = np.clip(ends, box[:, :1], box[:, 1:])
        if unseen < 0.03 or (box[:, 1] - box[:, 0] >= 0.8 * width).all() or step.max() < 1e-6:
            return [log_density + np.log(step[step > 0]).sum(), *others]


def _evidence(z: np.ndarray, sd: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of values and their null sds, a bound on the log evidence, and the imbalance."""
    bumps = _BUMPS[: np.searchsorted(_BUMPS, np.abs(z).max()) + 1]
    means = np.concatenate([[0], bumps, -bumps]).astype(np.float32)
    # Axes are (candidate, component, point). Single precision halves the time.
    sds = np.maximum(sd.astype(np.float32)[:, None], _BUMP_WIDTH * np.abs(means[:, None]))
    distance = (z.astype(np.float32)[:, None] - means[:, None]) / sds
    kernel = np.exp(-0.5 * np.minimum(distance**2, 80)) / sds
    prior = np.where(means == 0, _NULL_COUNT + _NULL_SHARE * count.sum(), _BUMP_COUNT)
    # The bumps that were left out above count too.
    prior_total = prior[0] + 2 * len(_BUMPS) * _BUMP_COUNT
    total = digamma(count.sum() + prior_total)
    weight = np.tile(np.where(means == 0, 0.8, 0.2 / len(_BUMPS)), (len(z), 1))
    for step in range(_STEPS):
        shares = count.astype(np.float32) / (weight.astype(np.float32)[:, None] @ kernel)
        seen = weight * (kernel @ shares.mT)[..., 0]
        # Plain EM comes first, so that no bump is dropped before it has gathered its values.
        log_weight = (np.log if step < _PLAIN_STEPS else digamma)(prior + seen) - total
        weight = np.exp(log_weight)
    bound = np.log(weight[:, None] @ kernel)[:, 0] @ count
    bound += (gammaln(prior + seen) - gammaln(prior) - seen * log_weight).sum(axis=1)
    bound += gammaln(prior_total) - gammaln(prior_total + count.sum())
    return bound, seen @ np.sign(means) / count.sum()
