"""What short blocks of the finest details say about the noise, though any may hold signal."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.special import gammainc, gammaln

from . import probes
from .transform import Band

# How many values of the log sd are tried.
STATES = 80
_SIDE, _MOST_BLOCKS = 8, 4096
# Of the undecimated finest details along an axis, this share are as good as independent.
_INDEPENDENT = 0.58
# Jumps and peaks grow with the level, and spikes stand alone. So a block is suspect if its growth
# is this many times the usual, or its mean square this many times that of the blocks around it.
_SUSPECT_GROWTH, _SUSPECT_SQUARE = 3.0, 4.0
# The chance that signal raises an ordinary block, and a suspect one; and the mean rise in log sd.
_RAISED, _SUSPECT_RAISED, _RISE = 0.03, 0.9, 1.0
# A peak in a frame's spectrum is this many times the noise, as 1 in 400 frequencies is by chance.
_PEAK = 6.0
# A tone fills the finest level if that has this many times the power between the peaks.
_TONAL = 1.6
# The degrees of freedom that each point gives to a spectrogram without peaks.
_FREEDOM_IN_FRAMES = 0.25


class Blocks(NamedTuple):
    # Along each axis, the middles of the blocks.
    middles: list[np.ndarray]
    log_sd: np.ndarray
    # Each block's log likelihood of each log_sd, which is the last axis.
    fit: np.ndarray
    heights: np.ndarray
    # The mean square of levels 2 and 3 over that of level 1.
    growth: np.ndarray


def read_blocks(values: np.ndarray) -> Blocks:
    side = _SIDE if values.size >= 32 * _SIDE else _SIDE // 2
    skip = math.ceil((values.size / side**values.ndim / _MOST_BLOCKS) ** (1 / values.ndim))
    starts = [np.arange(0, length - side + 1, side * skip) for length in values.shape]
    middles = [start + (side - 1) / 2 for start in starts]

    def per_block(field: np.ndarray, summary: Callable = np.mean, margin: int = 0) -> np.ndarray:
        window = (side + 2 * margin,) * field.ndim
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(field, margin, "edge"), window)
        return summary(windows[np.ix_(*starts)], axis=tuple(range(-field.ndim, 0)))

    fine, second, third = (probes.energy(values, level) for level in (1, 2, 3))
    square = per_block(fine)
    # Flat stretches have no noise at all.
    square = np.maximum(square, 1e-6 * np.quantile(square, 0.75) + 1e-100)
    growth = per_block((second + third) / 2, margin=_SIDE - 2)
    growth /= per_block(fine, margin=_SIDE - 2) + 0.01 * square
    around = ndimage.median_filter(square, 11 if values.ndim == 1 else 3, mode="mirror")
    suspect = growth > _SUSPECT_GROWTH * np.quantile(growth, 0.35)
    suspect |= square > _SUSPECT_SQUARE * around
    freedom = np.full(square.shape, (_INDEPENDENT * side) ** values.ndim)
    if frames := probes.spectrogram(values):
        tonal, between, clear = _between_tones(frames, middles[0])
        square = np.where(tonal, between, square)
        freedom = np.where(tonal, _FREEDOM_IN_FRAMES * clear * side, freedom)
        suspect &= ~tonal
    low, high = 0.5 * np.log(np.quantile(square, [0.01, 0.99]))
    log_sd = np.linspace(low - 0.2, high + 0.2, STATES)
    raised = np.where(suspect, _SUSPECT_RAISED, _RAISED)[..., None]
    fit = _log_likelihood(0.5 * np.log(square)[..., None] - log_sd, freedom[..., None], raised)
    return Blocks(middles, log_sd, fit, per_block(values, np.median), growth)


def _between_tones(
    frames: probes.Spectrogram, at: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At some places: whether there is a tone, the finest level's noise variance as read between
    the spectrum's peaks, and the share of frequencies that lie between them.
    """
    bins = len(frames.background)
    gain = probes.response(probes.PROBE, 1, "d", np.linspace(0, math.pi, bins))
    finest = np.average(frames.power, axis=1, weights=gain * frames.background)
    power = frames.power[:, bins // 8 : -1]
    # The power of noise is exponential.
    level = np.quantile(power, 0.25, axis=1, keepdims=True) / -math.log(0.75)
    for _ in range(6):
        peaks = ndimage.maximum_filter1d(power > _PEAK * level, 3, axis=1)
        clear = ~peaks | (power == power.min(axis=1, keepdims=True))
        level = np.mean(power, 1, where=clear, keepdims=True) / (1 - _PEAK / math.expm1(_PEAK))
    tonal = ndimage.median_filter(finest / level[:, 0], 5, mode="nearest") > _TONAL
    near = np.interp(at, frames.middles, np.arange(len(power))).round().astype(int)
    variance = level[near, 0] * frames.variance(Band(1, "d"))
    return ndimage.binary_dilation(tonal)[near], variance, clear.mean(axis=1)[near]


def _log_likelihood(excess: np.ndarray, freedom: np.ndarray, raised: np.ndarray) -> np.ndarray:
    """The log density of a block's log rms, which lies `excess` above the noise's log sd."""
    half = freedom / 2
    scaled = half * np.exp(2 * excess)
    noise = 2 * np.exp(half * np.log(scaled) - scaled - gammaln(half))
    signal = gammainc(half, scaled) * np.exp(-np.maximum(excess, 0) / _RISE) / _RISE
    return np.log((1 - raised) * noise + raised * signal + 1e-30)
