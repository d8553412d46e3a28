"""Exact draws of a component and a coefficient, given what the data say of one column."""

import math
from typing import NamedTuple

import numpy as np

from .jit import compiled, inlined, lean
from .state import Tables

# Rejection gives way to a sum over all components past this many failures, or at these odds.
_MOST_TRIES, _MOST_EXCESS = 6, 3.0


class Envelope(NamedTuple):
    """One particle's mixture, with a bound on what a column's likelihood adds to each weight."""

    variance: np.ndarray
    log_weight: np.ndarray
    below: np.ndarray
    # The most of its estimate that a component keeps, and running sums of that times the weight.
    kept: np.ndarray
    kept_below: np.ndarray
    share_above_zero: float
    active_from: int
    scratch: np.ndarray


@inlined
def pick(running: np.ndarray, threshold: float) -> int:
    """The first index whose running sum is above the threshold, or else the last."""
    if threshold < running[0]:
        return 0
    low, count = 0, len(running) - 1
    while count > 1:
        half = count // 2
        low += half * (running[low + half] <= threshold)
        count -= half
    return low + count


@lean
def pick_by_logs(log_weight: np.ndarray, rng: np.random.Generator) -> int:
    """An index drawn with these log weights, which are overwritten."""
    top, total = -math.inf, 0.0
    for value in log_weight:
        top = max(top, value)
    for at in range(len(log_weight)):
        total += math.exp(log_weight[at] - top) if log_weight[at] > top - 40 else 0.0
        log_weight[at] = total
    return pick(log_weight, rng.random() * total)


@inlined
def log_gain(variance: float, information: float, score: float) -> float:
    """The log Bayes factor of a variance against 0. `score` is in units of sigma."""
    spread = 1 + variance * information
    return 0.5 * (variance * score**2 / spread - math.log(spread))


@compiled
def envelope_of(tables: Tables, particle: int, most: float) -> Envelope:
    """`most` is the largest sum of squares of any shrunk column."""
    variance, weight = tables.variance[particle], tables.weight[particle]
    total = 0.0
    kept, kept_below = np.empty(len(weight)), np.empty(len(weight))
    for k in range(len(weight)):
        kept[k] = variance[k] * most / (1 + variance[k] * most)
        total += weight[k] * kept[k]
        kept_below[k] = total
    return Envelope(
        variance,
        tables.log_weight[particle],
        tables.below[particle],
        kept,
        kept_below,
        tables.above[particle, 0] / tables.below[particle, -1],
        tables.active_from[particle],
        np.empty(len(weight)),
    )


@inlined
def draw_component(
    prior: Envelope, information: float, score: float, rng: np.random.Generator
) -> int:
    """From weight * exp(log_gain). For an estimate near 0 this seldom looks at two components."""
    half_square = 0.5 * score**2 / (information + 1e-300)
    # By convexity, exp(kept * half_square) is at most 1 + kept * excess.
    excess = math.exp(min(half_square, 100.0)) - 1
    plain, boosted = prior.below[-1], excess * prior.kept_below[-1]
    if half_square < 100 and boosted < _MOST_EXCESS * plain:
        for _ in range(_MOST_TRIES):
            point = rng.random() * (plain + boosted)
            if point < plain:
                k = pick(prior.below, point)
            else:
                k = pick(prior.kept_below, (point - plain) / excess)
            if prior.variance[k] == 0:
                return k
            signal = prior.variance[k] * information
            height = rng.random() * (1 + prior.kept[k] * excess)
            if height < 1 - 0.5 * signal:
                return k
            if height * math.sqrt(1 + signal) < math.exp(half_square * signal / (1 + signal)):
                return k
    # Exponents are measured from that of the largest variance, which keeps them small.
    largest, top, total = prior.variance[-1], -math.inf, 0.0
    slope = 0.5 * score**2 / (1 + largest * information)
    for k, variance in enumerate(prior.variance):
        shortfall = slope * (largest - variance) / (1 + variance * information)
        prior.scratch[k] = prior.log_weight[k] - shortfall
        top = max(top, prior.scratch[k])
    for k, variance in enumerate(prior.variance):
        if prior.scratch[k] > top - 60:
            total += math.exp(prior.scratch[k] - top) / math.sqrt(1 + variance * information)
        prior.scratch[k] = total
    return pick(prior.scratch, rng.random() * total)


@inlined
def draw_beta(
    variance: float, information: float, score: float, sigma: float, rng: np.random.Generator
) -> float:
    if variance == 0:
        return 0.0
    spread = variance / (1 + variance * information)
    return spread * score + sigma * math.sqrt(spread) * rng.standard_normal()
