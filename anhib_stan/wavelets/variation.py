"""Noise whose level changes from place to place, or with the height of the signal."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.special import logsumexp, softmax

from .blocks import STATES, Blocks, read_blocks

# Blocks are pooled into this many segments along a signal, and along each axis of an image.
_MOST_SEGMENTS = {1: 256, 2: 24}
# The drifts in log sd over the whole length that are tried. Jumps are allowed with each.
_DRIFTS = np.array([0.01, 0.35, 0.7, 1.4, 2.8])
# The rises in variance over the range of heights that are tried, as multiples of the least.
_SLOPES = np.geomspace(0.5, 3000, 20)
_HEIGHT_BINS = 24
# A law of height carries over to narrow peaks, so it wins unless it trails by this log factor.
_HEIGHT_FAVOUR = 3.0
# In an image the sd must span this ratio. Where it is high, the details may grow with the level
# this many times as fast as where it is low, and this many times as fast as white noise. Set on
# the grey photographs of PyWavelets and scikit-image, with white and with varying noise.
_LEAST_IMAGE_RANGE, _MOST_RELATIVE_GROWTH, _MOST_GROWTH = 1.25, 1.1, 2.0


class Variation(NamedTuple):
    # The log Bayes factor against a constant level.
    evidence: float
    # The noise sd of the finest details at each point, given the signal's heights.
    sd: Callable[[np.ndarray], np.ndarray]
    by_height: bool


def fit_variation(values: np.ndarray, zero: float) -> Variation:
    """The better of the two models. One that a picture's texture could explain has no evidence.

    `zero` is the value that stands for 0 in the user's units.
    """
    blocks = read_blocks(values)
    constant = logsumexp(blocks.fit.reshape(-1, STATES).sum(axis=0)) - math.log(STATES)
    found = [_by_place(blocks, values.shape), _by_height(blocks, zero)]
    best = max(found, key=lambda each: each.evidence + _HEIGHT_FAVOUR * each.by_height)
    evidence = best.evidence - constant
    if values.ndim == 2 and evidence > 0 and _may_be_texture(best, blocks, values):
        evidence = 0.0
    return best._replace(evidence=evidence)


def _may_be_texture(found: Variation, blocks: Blocks, image: np.ndarray) -> bool:
    """Louder noise hides more of a picture, so the details grow less. Under a texture, more."""
    middles = np.ix_(*(at.astype(int) for at in blocks.middles))
    sd = found.sd(ndimage.uniform_filter(image, 3))[middles]
    low, high = np.quantile(sd, [0.02, 0.98])
    if high < _LEAST_IMAGE_RANGE * low:
        return True
    loud = sd > math.sqrt(low * high)
    growth, usual = (np.quantile(blocks.growth[where], 0.25) for where in (loud, ~loud))
    return bool(growth > min(_MOST_RELATIVE_GROWTH * usual, _MOST_GROWTH))


def _by_place(blocks: Blocks, shape: tuple[int, ...]) -> Variation:
    """A hidden Markov chain of log sds along each axis. The evidence is its log likelihood."""
    fit, middles = blocks.fit, []
    for axis, at in enumerate(blocks.middles):
        starts = np.arange(0, len(at), -(-len(at) // _MOST_SEGMENTS[len(shape)]))
        fit = np.add.reduceat(fit, starts, axis)
        middles.append(np.add.reduceat(at, starts) / np.diff(starts, append=len(at)))
    peaks = fit.max(axis=-1, keepdims=True)
    lines = [np.moveaxis(np.exp(fit - peaks), axis, 0) for axis in range(len(shape))]
    moves = [_moves(blocks.log_sd, len(line)) for line in lines]
    support = np.mean([_forward(*each)[1] for each in zip(lines, moves, strict=True)], axis=0)

    def sd(_: np.ndarray) -> np.ndarray:
        best, belief = [int(support.argmax())], fit.copy()
        for axis, (line, move) in enumerate(zip(lines, moves, strict=True)):
            before, after = _forward(line, move[best])[0], _forward(line[::-1], move[best])[0]
            belief += np.moveaxis(np.log(before * after[::-1]).reshape(line.shape), 0, axis)
        log_sd = np.log(softmax(belief, axis=-1) @ np.exp(2 * blocks.log_sd)) / 2
        where = [
            np.interp(np.arange(length), at, np.arange(len(at)))
            for length, at in zip(shape, middles, strict=True)
        ]
        points = np.meshgrid(*where, indexing="ij")
        return np.exp(ndimage.map_coordinates(log_sd, points, order=1, mode="nearest"))

    return Variation(logsumexp(support) - math.log(len(support)) + peaks.sum(), sd, False)


def _moves(log_sd: np.ndarray, steps: int) -> np.ndarray:
    """A transition matrix for each drift, with about one jump expected in all the steps."""
    distance, jump = np.subtract.outer(log_sd, log_sd), 1 / (steps + 1)
    drift = softmax(-0.5 * steps * (distance / _DRIFTS[:, None, None]) ** 2, axis=-1)
    return (1 - jump) * drift + jump / STATES


def _forward(lines: np.ndarray, moves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each step's state given those before it, and the log likelihood, under each of `moves`."""
    lines = lines.reshape(len(lines), -1, STATES)
    beliefs = np.full((len(lines) + 1, len(moves), *lines.shape[1:]), 1 / STATES)
    totals = np.empty((*beliefs[1:].shape[:-1], 1))
    for step, likelihood in enumerate(lines):
        joint = beliefs[step] * likelihood
        totals[step] = joint.sum(axis=-1, keepdims=True)
        beliefs[step + 1] = joint / totals[step] @ moves
    return beliefs[:-1], np.log(totals).sum(axis=(0, 2, 3))


def _by_height(blocks: Blocks, zero: float) -> Variation:
    """Variances a + b r and a + b r^2, where r is the height from the foot, the top or zero.

    The evidence is their log likelihood.
    """
    order = np.argsort(blocks.heights, axis=None)
    heights, fit = blocks.heights.ravel()[order], blocks.fit.reshape(-1, STATES)[order]
    # Bins are narrow both in rank and in value, since most blocks can lie on a baseline.
    span = np.ptp(heights) + 1e-100
    along = np.arange(len(order)) / len(order) + (heights - heights[0]) / span
    starts = np.unique(np.floor(_HEIGHT_BINS * along), return_index=True)[1]
    fit = np.add.reduceat(fit, starts)
    heights = np.add.reduceat(heights, starts) / np.diff(starts, append=len(order))
    rises: list[Callable] = [lambda h: h - heights[0], lambda h: heights[-1] - h]
    if heights[0] < zero < heights[-1]:
        rises.append(lambda h: np.abs(h - zero))
    laws = [(rise, power) for rise in rises for power in (1, 2)]

    def log_shape(rise: Callable, power: int, slope: np.ndarray, h: np.ndarray) -> np.ndarray:
        # Beyond the blocks' heights lie only narrow peaks, where the variance goes on in a line.
        r, most = np.maximum(rise(h), 0) / span, rise(heights).max() / span
        return 0.5 * np.log1p(slope * r * np.minimum(r, most) ** (power - 1))

    shapes = np.array([log_shape(*law, _SLOPES[:, None], heights) for law in laws])
    least, step = shapes.min(axis=-1), blocks.log_sd[1] - blocks.log_sd[0]
    offsets = np.rint((shapes - least[..., None]) / step).astype(int)
    states = np.minimum(offsets[..., None] + np.arange(STATES), STATES - 1)
    # Axes are (law, slope, lowest log sd).
    joint = fit[np.arange(len(heights))[:, None], states].sum(axis=2)
    law, slope, lowest = np.unravel_index(joint.argmax(), joint.shape)
    base = blocks.log_sd[lowest] - least[law, slope]

    def sd(h: np.ndarray) -> np.ndarray:
        return np.exp(base + log_shape(*laws[law], _SLOPES[slope], h))

    return Variation(logsumexp(joint) - math.log(joint.size), sd, True)
