"""R-hat and bulk ESS of every coefficient, as Vehtari et al. (2021) define them.

ArviZ gives the same numbers, at milliseconds for each.
"""

import math

import numpy as np
from scipy.special import ndtri

from .columns import dot
from .jit import exported, lean


def rhat_and_ess(draws: np.ndarray) -> np.ndarray:
    """Two rows, for draws with axes (chain, draw, series). A constant series has mixed."""
    half = draws.shape[1] // 2
    series = np.hstack([draws[:, :half], draws[:, -half:]]).reshape(-1, draws.shape[2]).T
    series = np.ascontiguousarray(series, float)
    size = series.shape[1]
    # Indexed by the sum of a tie's first and last place.
    normal_scores = ndtri((np.arange(2 * size - 1) / 2 + 5 / 8) / (size + 1 / 4))
    return _judge(series, np.argsort(series, axis=1), normal_scores, half)


@exported
def _judge(
    series: np.ndarray, orders: np.ndarray, normal_scores: np.ndarray, length: int
) -> np.ndarray:
    size = series.shape[1]
    found, scores = np.empty((2, len(series))), np.empty(size)
    distance, outward = np.empty(size), np.empty(size, np.int64)
    for at in range(len(series)):
        values, order = series[at], orders[at]
        within, total = _center(values, order, normal_scores, length, scores)
        if total < 1e-20:
            found[0, at], found[1, at] = 1.0, math.inf
            continue
        found[0, at], found[1, at] = math.sqrt(total / within), _ess(scores, length, within, total)
        # The order by distance from the median merges the two halves of the first order.
        low, high = size // 2 - 1, size // 2
        median = (values[order[low]] + values[order[high]]) / 2
        for i in range(size):
            distance[i] = abs(values[i] - median)
        for i in range(size):
            if high == size or (low >= 0 and distance[order[low]] < distance[order[high]]):
                outward[i], low = order[low], low - 1
            else:
                outward[i], high = order[high], high + 1
        within, total = _center(distance, outward, normal_scores, length, scores)
        if total > 1e-20:
            found[0, at] = max(found[0, at], math.sqrt(total / within))
    return found


@lean
def _center(
    values: np.ndarray,
    order: np.ndarray,
    normal_scores: np.ndarray,
    length: int,
    scores: np.ndarray,
) -> tuple[float, float]:
    """Fill `scores` by rank, less each chain's mean. Returns the variance within and in all."""
    first = 0
    for last in range(len(order)):
        if last + 1 == len(order) or values[order[last + 1]] != values[order[last]]:
            for tied in order[first : last + 1]:
                scores[tied] = normal_scores[first + last]
            first = last + 1
    chains, means, squares = len(order) // length, 0.0, 0.0
    for start in range(0, len(order), length):
        chain, mean = scores[start : start + length], 0.0
        for i in range(length):
            mean += chain[i] / length
        for i in range(length):
            chain[i] -= mean
        means, squares = means + mean, squares + mean**2
    within = dot(scores, scores) / (len(order) - chains)
    return within, within * (length - 1) / length + (squares - means**2 / chains) / (chains - 1)


@lean
def _ess(scores: np.ndarray, length: int, within: float, total: float) -> float:
    """By Geyer's initial monotone sequence of pairs of autocorrelations."""
    time, least = -1.0, math.inf
    for lag in range(0, length - 2, 2):
        even = odd = 0.0
        for start in range(0, len(scores), length):
            chain = scores[start : start + length]
            even, odd = even + dot(chain[lag:], chain), odd + dot(chain[lag + 1 :], chain)
        even = 1 - (within - even / len(scores)) / total if lag else 1.0
        pair = even + 1 - (within - odd / len(scores)) / total
        if pair <= 0 or lag >= length - 4:
            time += max(even, 0.0)
            break
        least = min(least, pair)
        time += 2 * least
    return len(scores) / max(time, 1 / math.log10(len(scores)))
