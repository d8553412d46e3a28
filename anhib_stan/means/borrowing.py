"""How much sets of values borrow from each other, and where the strata of errors part.

Both are judged by marginal likelihood in a working family of priors, which needs no sampling: an
atom and a slab, on a grid over the slab's share, scale and tails.
"""

import math

import numpy as np
from scipy import sparse
from scipy.special import expit, logsumexp, ndtr, softmax

from ..mixture.binning import Values, find_bins, pool
from ..mixture.likelihood import Kernel, Likelihood
from ..mixture.normals import Mixture

_SHARES = expit(np.linspace(-7, 5, 17))
# The slab's log sd has a hyperbolic secant law: a horseshoe at the rate 1, and nearly normal at 8.
_TAIL_RATES = np.array([1, 2, 8])
_SD_STEP, _MOST_SDS = 0.4, 50
# The working family is only near the truth, so a set counts as at most so many values. A difference
# must then be worth about 0.002 in log likelihood for each value, which can change an estimate.
_MOST_VALUES = 3000
# A stratum may end at so many quantiles of log(se), and as many evenly spaced places.
_PLACES = 16


def find_power(values: Values, member: np.ndarray, signed: bool) -> float:
    """The power of the other sets' likelihood under which each set's values are best predicted.

    `member` numbers each value's set. 1 pools the sets, and 0 fits them apart. A `signed` prior can
    tell sets apart by the side of their effects.
    """
    sets = np.count_nonzero(np.bincount(member))
    if sets < 2:
        return 1.0
    own = _log_likelihood(values, member, signed) * min(1, sets * _MOST_VALUES / len(member))
    others = own.sum(axis=0) - own
    # Halving until less than one value is borrowed.
    powers = [*0.5 ** np.arange(math.log2(len(member)) + 1), 0]
    scores = [np.sum(logsumexp(own + p * others, 1) - logsumexp(p * others, 1)) for p in powers]
    return float(powers[np.argmax(scores)])


def find_edges(values: Values, signed: bool) -> np.ndarray:
    """The standard errors that part the most probable strata, which is usually none.

    Each stratum has a prior of its own, and one cut is expected a priori.
    """
    if values.se is None:
        return np.empty(0)
    log_se, levels = np.log(values.se), np.linspace(0, 1, _PLACES + 2)[1:-1]
    low, high, *quantiles = np.quantile(log_se, [0.01, 0.99, *levels])
    places = np.sort([*quantiles, *(low + levels * (high - low))])
    slot = np.searchsorted(places, log_se)
    slot = np.cumsum(np.bincount(slot) > 0)[slot] - 1
    own = _log_likelihood(values, slot, signed) * min(1, _MOST_VALUES / len(slot))
    running = np.cumsum(np.vstack([0 * own[0], own]), axis=0)
    cost = math.log(own.shape[1] * len(places))
    # For the slots below each end: the best log posterior, and the slots that start its strata.
    best, starts = [0.0], [list[int]()]
    for end in range(1, len(running)):
        scores = best + logsumexp(running[end] - running[:end], axis=1) - cost
        last = int(scores.argmax())
        best.append(scores[last])
        starts.append([*starts[last], last])
    # Halfway between the errors on either side, which matters for new values.
    ends = [(log_se[slot < at].max(), log_se[slot >= at].min()) for at in starts[-1][1:]]
    return np.exp([(below + above) / 2 for below, above in ends])


def _log_likelihood(values: Values, member: np.ndarray, signed: bool) -> np.ndarray:
    """Less a constant for each set, with axes (set, working prior)."""
    values = values if signed else values._replace(z=np.abs(values.z))
    bins = find_bins(values, 6, 4)
    typical, _ = pool(values, bins)
    lowest = math.log(np.quantile(values.errors, 0.05) / 4)
    highest = math.log(2 * max(np.abs(values.z).max(), np.median(values.errors)))
    log_sd = np.arange(lowest, highest + _SD_STEP, _SD_STEP)[:_MOST_SDS]
    variance = np.append(0, np.exp(2 * log_sd))[None]
    normals = Mixture(np.zeros_like(variance), variance, np.ones(1), np.zeros(1))
    kernel = Kernel.of(normals, typical)
    by_node = Likelihood.of(normals, kernel).by_node
    atom, sides = by_node[:, 0].sum(axis=1), [by_node[:, 1:].sum(axis=2)]
    if signed:
        positive = ndtr(kernel.effect[:, 1:] / kernel.sd[:, 1:])
        sides += [2 * np.vecdot(by_node[:, 1:], side) for side in (positive, 1 - positive)]
    offsets = _TAIL_RATES[:, None, None] * (log_sd - log_sd[:, None])
    weights = softmax(-np.logaddexp(offsets, -offsets), axis=2).reshape(-1, len(log_sd))
    slabs = np.hstack([side @ weights.T for side in sides])
    density = np.hstack([(1 - share) * atom[:, None] + share * slabs for share in _SHARES])
    return sparse.csr_array((np.ones(len(bins)), (member, bins))) @ np.log(density)
