"""The posterior of a noise level that may change with place, or with the signal's height.

Where the data grow louder, the cause may be the noise or the signal. Noise raises every level
alike, and signal raises a coarser level more. So each pattern of loudness is tried as both.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.special import logsumexp, softmax

from .likelihood import LOG_VARIANCES, by_segment, expected_share, grid_index
from .views import View

# Prior probabilities. "counts" have the Poisson variance. The last three leave the noise constant.
_VARYING = {"place": 0.1, "height": 0.05, "counts": 0.05}
_PRIOR = _VARYING | {"constant": 0.4, "signal by place": 0.2, "signal by height": 0.2}
# The energy in the details of a spike doubles with each level, and that of a jump quadruples.
# The textures of a photograph range more widely.
_GROWTHS = {1: [3.0], 2: [1.7, 4.0]}
# The most segments along a signal, and along each axis of an image. Each is 8 points or more long.
_SEGMENTS = {1: 96, 2: 24}
# Over the whole length, the log variance drifts by one of these sds, and jumps about once.
_DRIFTS = np.array([0.3, 1.5, 4.5])
# The variance at one end of the heights, over that at the other; and how many heights are used.
_RATIOS, _HEIGHTS = np.geomspace(2, 3000, 16), 40


class Level(NamedTuple):
    # The most probable of "place", "height", "counts", and "" for a constant.
    follows: str
    # The probability that it is not constant.
    varying: float
    # The finest level's sd at each point, from its mean precision over the kinds.
    sd: np.ndarray


class Variation(NamedTuple):
    # The log of the Bayes factor against a constant level.
    weight: float
    # An estimate of the finest level's log variance.
    log_variance: np.ndarray


def fit_level(
    view: View, density: float, heights: np.ndarray, one_count: float | None, kind: str
) -> Level:
    """From a whitened view. If the `heights` could be counts, `one_count` is 1 in its units."""
    shape = tuple(min(_SEGMENTS[heights.ndim], length // 8) for length in heights.shape)
    zoom = np.divide(heights.shape, shape)
    axes = [(np.arange(length) + 0.5) / by for length, by in zip(heights.shape, zoom, strict=True)]
    along = np.meshgrid(*axes, indexing="ij", copy=False)
    labels = [np.ravel_multi_index([b.average(x).astype(int) for x in along], shape) for b in view]
    noise, signal, constant = _tables(view, density, labels, math.prod(shape))
    weight, coarse = _by_place(noise.reshape(*shape, -1))
    field = ndimage.zoom(coarse, zoom, order=1, mode="nearest", grid_mode=True)
    found = {"constant": Variation(0.0, constant), "place": Variation(weight, field)}
    found["signal by place"] = Variation(_by_place(signal.reshape(*shape, -1)).weight, constant)

    # The nodes are close both in rank and in value, since most points can lie on a baseline.
    smooth, means = ndimage.gaussian_filter(heights, 1), [b.average(heights) for b in view]
    ranked = np.quantile(means[0], np.linspace(0, 1, _HEIGHTS // 2))
    nodes = np.unique([ranked, np.linspace(smooth.min(), smooth.max(), _HEIGHTS // 2)])
    labels = [np.searchsorted((nodes[1:] + nodes[:-1]) / 2, each) for each in means]
    noise, signal, _ = _tables(view, density, labels, len(nodes))
    laws = _laws(nodes, ranked[0], ranked[-1])
    found["signal by height"] = Variation(_by_height(signal, laws).weight, constant)
    weight, law = _by_height(noise, laws)
    found["height"] = Variation(weight, np.interp(smooth, nodes, law))
    if one_count is not None:
        # Whole numbers hide any variance below that of rounding.
        law = np.log(np.maximum(nodes, 1 / 12) * one_count**2)
        weight = noise[np.arange(len(nodes)), grid_index(law)].sum()
        # It has no level to find, where the other kinds have a flat prior over the grid.
        weight += math.log(len(LOG_VARIANCES))
        found["counts"] = Variation(weight, np.interp(smooth, nodes, law))

    names = [name for name in found if kind == "auto" or name in _VARYING]
    weights = [math.log(_PRIOR[name]) + found[name].weight for name in names]
    chance = dict(zip(names, softmax(weights), strict=True))
    precision = sum(chance[name] * np.exp(-found[name].log_variance) for name in names)
    varying = {name: chance[name] for name in names if name in _VARYING}
    total = sum(varying.values())
    follows = max(varying, key=varying.__getitem__) if total > 0.5 else ""
    return Level(follows, total, precision**-0.5)


def _tables(
    view: View, density: float, labels: list[np.ndarray], count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each segment's log likelihood of LOG_VARIANCES, if any excess is noise and if it is signal.

    Both are relative to the evidence for a constant log variance, whose mean comes last.
    """
    levels = [
        by_segment(blocks, label, count, expected_share(blocks, density).mean())
        for blocks, label in zip(view, labels, strict=True)
    ]
    noise = np.sum(levels, axis=0)
    constant = softmax(noise.sum(axis=0)) @ LOG_VARIANCES
    excess = np.maximum(np.expm1(LOG_VARIANCES - constant), 0)
    by_growth = [
        sum(
            table[:, grid_index(constant + np.log1p(growth**level * excess))]
            for level, table in enumerate(levels)
        )
        for growth in _GROWTHS[view[0].gain.shape[1]]
    ]
    signal = np.logaddexp.reduce(np.array(by_growth)) - math.log(len(by_growth))
    base = logsumexp(noise.sum(axis=0)) / count
    return noise - base, signal - base, constant


def _laws(nodes: np.ndarray, low: float, high: float) -> np.ndarray:
    """log(1 + b r) and log(1 + b r^2), where r is the distance from the foot, the top or zero."""
    distances = [nodes - low, high - nodes, *[np.abs(nodes)] * int(low < 0 < high)]
    r = np.maximum(distances, 0) / (high - low or 1)
    return np.log1p(np.multiply.outer(_RATIOS - 1, np.vstack([r, r**2]))).reshape(-1, len(nodes))


def _by_height(table: np.ndarray, laws: np.ndarray) -> Variation:
    floors = LOG_VARIANCES[np.abs(LOG_VARIANCES + 1) < 5][::2]
    fit = table[np.arange(len(table)), grid_index(laws[:, None] + floors[:, None])].sum(axis=-1)
    chance = softmax(fit)
    # Each floor stands for two steps of the grid, as each state of a chain does for three.
    mean = chance.sum(axis=1) @ laws + chance.sum(axis=0) @ floors
    return Variation(logsumexp(fit) + math.log(2 / len(laws)), mean)


def _by_place(table: np.ndarray) -> Variation:
    """A hidden Markov chain through the segments. An image has one along each row and column."""
    low, high = np.quantile(table.argmax(axis=-1), [0.02, 0.98]).astype(int)
    kept = slice(max(0, low - 25), high + 25, 3)
    states, top = LOG_VARIANCES[kept], table[..., kept].max(axis=-1, keepdims=True)
    likelihood, steps = np.exp(table[..., kept] - top), np.subtract.outer(states, states)
    belief, evidence = likelihood[..., None, :], top.sum()
    for axis, length in enumerate(table.shape[:-1]):
        drift = softmax(-0.5 * length * (steps / _DRIFTS[:, None, None]) ** 2, axis=-1)
        moves = (1 - 1 / length) * drift + 1 / length / len(states)
        lines = np.moveaxis(likelihood, axis, 0)
        before, total = _forward(lines, moves)
        belief = belief * np.moveaxis(before * _forward(lines[::-1], moves)[0][::-1], 0, axis)
        evidence = evidence + total / (table.ndim - 1)
    mean = np.log(belief @ np.exp(states) / belief.sum(axis=-1) @ softmax(evidence))
    return Variation(logsumexp(evidence) + math.log(3 * len(states) / len(_DRIFTS)), mean)


def _forward(lines: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each step's state given those before it, and the log likelihood, under each of `moves`."""
    steps = lines.reshape(len(lines), -1, lines.shape[-1])
    beliefs = np.full((len(steps) + 1, len(moves), *steps.shape[1:]), 1 / steps.shape[-1])
    masses = np.empty((len(steps), len(moves), steps.shape[1], 1))
    for at, step in enumerate(steps):
        joint = beliefs[at] * step
        masses[at] = joint.sum(axis=-1, keepdims=True)
        beliefs[at + 1] = joint / masses[at] @ moves
    before = beliefs[:-1].swapaxes(1, 2).reshape(*lines.shape[:-1], len(moves), -1)
    return before, np.log(masses).sum(axis=(0, 2, 3))
