"""How much sets of values borrow from each other, and where the strata of errors part.

Both are judged in a working family of priors, which needs no sampling: an atom and a slab, on a
grid over the slab's share, scale and tails.
"""

import math

import numpy as np
from scipy.special import expit, logsumexp, ndtri, softmax, stdtr

from ..mixture.binning import Values, find_bins, pool
from ..mixture.likelihood import Kernel, Likelihood, log_marginal
from ..mixture.normals import Mixture

_SHARES = expit(np.linspace(-7, 5, 17))
# The slab's log sd has a hyperbolic secant law: a horseshoe at the rate 1, and nearly normal at 8.
_TAIL_RATES = np.array([1, 2, 8])
_SD_STEP, _MOST_SDS = 0.4, 50
# The working family is only near the truth, so a set counts as at most so many values. A cut must
# then be worth about 0.002 in log likelihood for each value, which can change an estimate.
_MOST_VALUES = 3000
# Risks within so many noise variances are tied, as one parameter's worth of Stein's estimate.
_TIED_RISK = 2
# A stratum may end at so many quantiles of log(se), and as many evenly spaced places. With these
# prior odds against each, about 1 in 100 data sets is cut when precision says nothing.
_PLACES, _ODDS_AGAINST_CUT = 16, 100


def find_power(values: Values, member: np.ndarray, signed: bool) -> float:
    """The power of the other sets' likelihood with the least squared error, by Stein's estimate.

    `member` numbers each value's set. 1 pools the sets, and 0 fits them apart. A `signed` prior can
    tell sets apart by the side of their effects.
    """
    sets = np.count_nonzero(np.bincount(member))
    if sets < 2:
        return 1.0
    if values.df is not None:
        # Stein's estimate needs normal noise, so these are the z-scores of the t statistics.
        tail = stdtr(values.df, -np.abs(values.z / values.errors)).clip(1e-300)
        values = Values(np.copysign(ndtri(tail), values.z) * values.errors, values.se)
    family, typical, counts = _tabulate(values, member, signed)
    counts *= min(1, sets * _MOST_VALUES / len(member))
    kernel = Kernel.of(family, typical)
    likelihood = Likelihood.of(family, kernel)
    change = (kernel.effect[..., 0] - typical.z[:, None]) / typical.errors[:, None]
    density, mean, square = (
        likelihood.weight @ (likelihood.by_component * moment).T
        for moment in (1, change, change**2 + (kernel.sd[..., 0] / typical.errors[:, None]) ** 2)
    )
    own, mean, square = counts @ np.log(density).T, mean / density, square / density

    def risk(power: float) -> float:
        """The squared change to each value plus twice its posterior variance, less a constant."""
        chance = softmax(own + power * (own.sum(axis=0) - own), axis=1)
        return np.sum(counts * (2 * chance @ square - (chance @ mean) ** 2))

    # Halving until less than one value is borrowed.
    powers = [*0.5 ** np.arange(math.log2(len(member)) + 1), 0]
    risks = np.array([risk(power) for power in powers])
    return float(powers[np.argmax(risks <= risks.min() + _TIED_RISK)])


def find_strata(values: Values, signed: bool) -> tuple[np.ndarray, float]:
    """The errors that part the most probable strata, and their power. Pooled strata are one."""
    log_se, levels = np.log(values.errors), np.linspace(0, 1, _PLACES + 2)[1:-1]
    low, high, *quantiles = np.quantile(log_se, [0.01, 0.99, *levels])
    slot = np.searchsorted(np.sort([*quantiles, *(low + levels * (high - low))]), log_se)
    slot = np.cumsum(np.bincount(slot) > 0)[slot] - 1
    family, typical, counts = _tabulate(values, slot, signed)
    own = min(1, _MOST_VALUES / len(slot)) * counts @ log_marginal(family, typical).T
    running = np.cumsum(np.vstack([0 * own[0], own]), axis=0)
    cost = math.log(len(family) * _ODDS_AGAINST_CUT)
    # For the slots below each end: the best log posterior, and the slots that start its strata.
    best, starts = [0.0], [list[int]()]
    for end in range(1, len(running)):
        scores = best + logsumexp(running[end] - running[:end], axis=1) - cost
        last = int(scores.argmax())
        best.append(scores[last])
        starts.append([*starts[last], last])
    cuts = starts[-1][1:]
    power = find_power(values, np.searchsorted(cuts, slot, "right"), signed)
    # Halfway between the errors on either side, which matters for new values.
    edges = [(log_se[slot < at].max() + log_se[slot >= at].min()) / 2 for at in cuts if power < 1]
    return np.exp(edges), power


def _tabulate(
    values: Values, member: np.ndarray, signed: bool
) -> tuple[Mixture, Values, np.ndarray]:
    """The working priors as draws, typical values, and their counts in each set."""
    lowest = math.log(np.quantile(values.errors, 0.05) / 4)
    highest = math.log(2 * max(np.abs(values.z).max(), np.median(values.errors)))
    log_sd = np.arange(lowest, highest + _SD_STEP, _SD_STEP)[:_MOST_SDS]
    # A value beyond the widest slab counts as one at its end.
    z = values.z.clip(-math.exp(log_sd[-1]), math.exp(log_sd[-1]))
    values = values._replace(z=z if signed else np.abs(z))
    bins = find_bins(values, 6, 4)
    counts = np.zeros((member.max() + 1, bins.max() + 1))
    np.add.at(counts, (member, bins), 1)
    offsets = _TAIL_RATES[:, None, None] * (log_sd - log_sd[:, None])
    # Each side's mean and sd, in units of the slab's scale.
    sides = np.array([(0, 1), (1, 0.5), (-1, 0.5)] if signed else [(0, 1)])
    slabs = np.kron(np.eye(len(sides)), np.vstack(softmax(-np.logaddexp(offsets, -offsets), 2)))
    weight = np.vstack([np.insert(share * slabs, 0, 1 - share, axis=1) for share in _SHARES])
    location, sd = (
        np.broadcast_to(np.append(0, np.outer(each, np.exp(log_sd))), weight.shape)
        for each in sides.T
    )
    fixed = np.ones(len(weight)), np.zeros(len(weight))
    family = Mixture(np.log(weight + 1e-300), sd**2, *fixed, location)
    return family, pool(values, bins)[0], counts
