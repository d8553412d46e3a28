"""The likelihood of a band's noise variance, when signal may add to any of its blocks.

A quiet block's mean square is the noise variance times a chi-square over its degrees of freedom.
A loud block's is a larger multiple. Signal may also be dense, and raise every block of the band.
"""

import functools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter
from scipy.special import expit, logit, softmax

from .views import Blocks

# The grid of log variances, in units of a first guess at the finest level's.
STEP, ORIGIN = 0.04, 300
LOG_VARIANCES = STEP * np.arange(-ORIGIN, ORIGIN + 1)
# The prior of the log of a loud block's variance over the noise's is exponential, from 0.5 on.
_LOG_RATIOS, _MEAN_LOG_RATIO = np.arange(0.5, 24, 0.25), 4.0
# The density of a block that the model cannot explain, such as a stretch that was clipped.
_OUTLIER = 1e-5
# A band's share of loud blocks is logit-normal about the expected share, with this sd.
_SHARES, _SHARE_SD = expit(np.arange(-8.0, 5)), 1.5
# The rise in log variance under a dense signal is exponential: slight, or by several times.
_RISES = (0.15, 1.5)
# The chance that a patch of a photograph has a texture, which is dense there. At 0.75, the grass
# in a photograph passed for louder noise.
_TEXTURED = 0.9


def grid_index(log_variance: np.ndarray) -> np.ndarray:
    """The nearest place in LOG_VARIANCES."""
    return np.rint(log_variance / STEP).astype(int).clip(-ORIGIN, ORIGIN) + ORIGIN


def expected_share(blocks: Blocks, density: np.ndarray | float) -> np.ndarray:
    """The prior guess at the share of loud blocks, for each density of features and each band."""
    return np.minimum(-np.expm1(-np.multiply.outer(density, np.pi / blocks.frequency)), 0.99)


def by_band(blocks: Blocks, expected: np.ndarray) -> tuple[np.ndarray, float]:
    """The coefficients' log density, with axes (band, density, LOG_VARIANCES), and a constant."""
    table, found = _table(blocks.freedom), []
    for energy in blocks.energy:
        bins, counts = np.unique(_bins(energy), return_counts=True)
        found.append(blocks.weight * counts @ table[:, bins])
    top = np.max(found, axis=(1, 2), keepdims=True)
    prior = softmax(-0.5 * ((logit(_SHARES) - logit(expected.T)[..., None]) / _SHARE_SD) ** 2, -1)
    mixed = _or_dense(prior @ _exp(found - top), expected.T[..., None] ** blocks.gain.shape[1])
    return mixed, top.sum() - blocks.weight * blocks.freedom / 2 * np.log(blocks.energy).sum()


def by_segment(blocks: Blocks, segment: np.ndarray, count: int, expected: float) -> np.ndarray:
    """Up to a constant, with axes (segment, LOG_VARIANCES). All bands have the one variance."""
    bins, which = np.unique(_bins(blocks.energy), return_inverse=True)
    tally = np.bincount((segment * len(bins) + which).ravel(), minlength=count * len(bins))
    table = _table(blocks.freedom)[2::3, bins]
    found = blocks.weight * tally.reshape(count, -1) @ table
    prior = softmax(-0.5 * ((logit(_SHARES[2::3]) - logit(expected)) / (2 * _SHARE_SD)) ** 2)
    found -= found.max(axis=(0, 2), keepdims=True)
    chance = expected if blocks.gain.shape[1] == 1 else _TEXTURED
    return _or_dense(np.tensordot(prior, _exp(found), 1), chance)


def _bins(energy: np.ndarray) -> np.ndarray:
    """The rows of `_table`."""
    return 3 * ORIGIN - np.rint(np.log(energy) / STEP).clip(-ORIGIN, 3 * ORIGIN).astype(int)


@functools.cache
def _table(freedom: float) -> np.ndarray:
    """The log density of a block's log mean square, with axes (share, bin, LOG_VARIANCES)."""
    excess = STEP * np.arange(4 * ORIGIN, -2 * ORIGIN - 1, -1) - np.r_[0, _LOG_RATIOS][:, None]
    # The chi-square's constant is left out, so that views with other blocks can be compared.
    density = np.exp(freedom / 2 * (excess - np.exp(excess)))
    loud = softmax(-_LOG_RATIOS / _MEAN_LOG_RATIO) @ density[1:]
    mixed = np.outer(1 - _SHARES, density[0]) + np.outer(_SHARES, loud) + _OUTLIER * density.max()
    return sliding_window_view(np.log(mixed), len(LOG_VARIANCES), axis=1)


def _exp(logs: np.ndarray) -> np.ndarray:
    """Never 0, so that its log is finite."""
    return np.exp(np.maximum(logs, -600))


def _or_dense(likelihood: np.ndarray, chance: np.ndarray | float) -> np.ndarray:
    """The log likelihood, when the signal is dense with this chance."""
    decays = np.exp(-STEP / np.array(_RISES))
    dense = np.mean([lfilter([1 - d], [1, -d], likelihood[..., ::-1]) for d in decays], axis=0)
    return np.log((1 - chance) * likelihood + chance * dense[..., ::-1])
