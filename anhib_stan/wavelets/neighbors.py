"""What a coefficient's neighbours say about its centre and its scale.

Only coefficients of the same shift are consulted. Their noise is independent of the coefficient's
own, so it remains a normal mean given them.
"""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy import fft

from .transform import Band, Transform


class Relation(NamedTuple):
    weight: float
    reach: float


# Scales are powers of this, so that each level has few distinct priors.
SCALE_STEP = 2.0
# The constants below are tuned values, not derived ones. Judge a change to any of them by the
# `wavelets` part of the benchmarks.
LEAST_POWER, _MOST_POWER = -1, 8
# How much each kind of relative counts towards a scale, and how many strides away it is heard.
_SAME_BAND = Relation(weight=1.75, reach=3.5)
_SAME_LEVEL = Relation(weight=0.5, reach=2.0)
_COARSER = Relation(weight=1.0, reach=2.0)
_FINER = Relation(weight=1.0, reach=2.5)
# Near the noise, the relatives' mean size understates the signal. So the scale grows as the square
# of that size up to this many times the noise's, and in proportion beyond.
_SQUARED_UP_TO = 4.0
# How many coefficients on either side predict a centre, in a signal and in an image.
_PREDICTORS_EACH_SIDE = {1: 4, 2: 2}
# The most coefficients that a prediction's slopes are fitted to, which bounds its time.
_MOST_FITTED = 8192
# A prediction must cut the mean of log(2 + z^2) by this much more than its slopes would by chance.
_LEAST_GAIN = 0.1
# Relatives that share this much of a coefficient's noise would gain that by predicting the noise.
_MOST_SHARED = 0.25

# A prediction's slope on each band at each offset.
Slopes = dict[tuple[Band, tuple[int, ...]], float]


def adapted(
    transform: Transform, z: dict[Band, np.ndarray], power: np.ndarray | None
) -> tuple[dict[Band, np.ndarray], dict[Band, np.ndarray], dict[Band, float]]:
    """Each coefficient less its prior's centre; the power of SCALE_STEP that stretches that prior;
    and, in each band that has a centre, the variance that the neighbours' noise gives to it.

    `power` is the noise's spectrum, or None if that is known to be white.
    """
    powers = _scale_powers(transform, z, {})
    slopes = {band: found for band in z if (found := _slopes(transform, band, z, powers[band]))}
    if slopes and power is not None:
        slopes = {
            b: terms
            for b, terms in slopes.items()
            if _shared(transform, power, b, terms) < _MOST_SHARED
        }
    if not slopes:
        return z, powers, {}
    residuals = dict(z)
    for band, terms in slopes.items():
        center = sum(slope * _moved(z[other], offsets) for (other, offsets), slope in terms.items())
        residuals[band] = z[band] - center
    noise = {band: sum(slope**2 for slope in terms.values()) for band, terms in slopes.items()}
    return residuals, _scale_powers(transform, residuals, slopes), noise


def _shared(transform: Transform, power: np.ndarray, band: Band, terms: Slopes) -> float:
    """The sum of the squared correlations between a coefficient's noise and its predictors'."""
    atoms = {
        other: power**0.5 * transform.spectrum(other) for other in {band, *(b for b, _ in terms)}
    }
    covariance = {
        b: fft.irfftn(atoms[band] * atom.conj(), transform.circle) for b, atom in atoms.items()
    }
    variance = {
        b: fft.irfftn(np.abs(atom) ** 2, transform.circle).flat[0] for b, atom in atoms.items()
    }
    return sum(covariance[b][at] ** 2 / variance[b] for b, at in terms) / variance[band]


def _moved(values: np.ndarray, offsets: tuple[int, ...]) -> np.ndarray:
    """At each index, the value at that index plus the offsets."""
    return np.roll(values, np.negative(offsets), range(values.ndim))


def _relatives(transform: Transform, band: Band) -> Iterator[tuple[Band, float, float]]:
    """The bands that inform a band, each with a weight and a reach in strides."""
    for other in transform.bands:
        if other.level == band.level:
            yield other, *(_SAME_BAND if other == band else _SAME_LEVEL)
        elif other.kind == band.kind and abs(other.level - band.level) == 1:
            yield other, *(_COARSER if other.level > band.level else _FINER)


def _taps(transform: Transform, band: Band, other: Band, reach: float) -> list[dict[int, float]]:
    """For each axis, offsets to the nearby coefficients of `other`, and triangular weights."""
    stride = min(band.stride, other.stride)
    middles = (transform.center(band) - transform.center(other)) / stride
    taps = []
    for middle, around in zip(middles, transform.circle, strict=True):
        steps = np.arange(math.floor(middle - reach) + 1, math.ceil(middle + reach))
        heights = reach - np.abs(steps - middle)
        # On a small circle, several steps can lead to the same coefficient.
        offsets, same = np.unique(steps * stride % around, return_inverse=True)
        weights = np.bincount(same, heights) / heights.sum()
        taps.append(dict(zip(offsets.tolist(), weights.tolist(), strict=True)))
    return taps


def _blur(values: np.ndarray, weights: dict[int, float], axis: int) -> np.ndarray:
    total = np.zeros_like(values)
    for offset, weight in weights.items():
        total += weight * np.roll(values, -offset, axis)
    return total


def _size(values: np.ndarray) -> np.ndarray:
    """Measured against pure noise, and capped where the scale has long reached its own cap."""
    return (np.minimum(np.abs(values), 1e4) / math.sqrt(2 / math.pi)).astype(np.float32)


def _scale_powers(
    transform: Transform, z: Mapping[Band, np.ndarray], slopes: Mapping[Band, Slopes]
) -> dict[Band, np.ndarray]:
    """From the sizes of the relatives, which are residuals in the bands that have `slopes`."""
    size, powers = {band: _size(values) for band, values in z.items()}, {}
    for band in transform.bands:
        total, total_weight = np.zeros_like(size[band]), 0.0
        for other, weight, reach in _relatives(transform, band):
            taps, blurred = _taps(transform, band, other, reach), size[other]
            for axis, weights in enumerate(taps):
                blurred = _blur(blurred, weights, axis)
            own = math.prod(weights[0] for weights in taps) if other == band else 0.0
            total += weight * (blurred - own * size[band])
            total_weight += weight * (1 - own)
            # A relative that was predicted from this coefficient is predicted from its centre
            # instead. Otherwise the coefficient would reach its own prior through that residual.
            for (source, offsets), slope in slopes.get(other, {}).items():
                back = tuple(np.negative(offsets) % transform.circle)
                share = math.prod(w.get(at, 0) for w, at in zip(taps, back, strict=True))
                if source == band and share:
                    residual = _moved(z[other], back)
                    total += weight * share * (_size(residual + slope * z[band]) - _size(residual))
        activity = np.maximum(total / total_weight, 0.1)
        scale = activity * np.minimum(activity, _SQUARED_UP_TO)
        power = np.rint(np.log(scale) / math.log(SCALE_STEP))
        powers[band] = np.clip(power, LEAST_POWER, _MOST_POWER).astype(np.int8)
    return powers


def _slopes(
    transform: Transform, band: Band, z: Mapping[Band, np.ndarray], powers: np.ndarray
) -> Slopes:
    """A linear prediction of the band from its relatives, or none unless it is clearly better.

    It pays for sustained oscillation, which is not sparse in a wavelet basis.
    """
    dimensions = len(transform.shape)
    side = _PREDICTORS_EACH_SIDE[dimensions]
    terms = [
        (other, offsets)
        for other, _, _ in _relatives(transform, band)
        for offsets in itertools.product(
            *_taps(transform, band, other, (side if other == band else side / 2) + 0.5)
        )
        if other != band or any(offsets)
    ]
    points = math.prod(transform.shape)
    independent = min(points / band.stride**dimensions, _MOST_FITTED)
    if independent < 2 * len(terms):
        return {}
    # An odd step visits every shift.
    at = transform.inside(band, int((points / _MOST_FITTED) ** (1 / dimensions)) | 1)

    def moved(offsets: tuple[int, ...]) -> tuple[np.ndarray, ...]:
        axes = zip(at, offsets, transform.circle, strict=True)
        return tuple((index + offset) % around for index, offset, around in axes)

    design = np.column_stack([z[other][moved(offsets)].ravel() for other, offsets in terms])
    target = z[band][at].ravel()
    weight = SCALE_STEP ** (-np.maximum(powers[at].ravel(), 0) / 2)
    slopes = np.linalg.lstsq(design * weight[:, None], target * weight)[0]
    # Judged on a heavy-tailed loss, since least squares would trade many zeros for a few peaks.
    gain = np.mean(np.log((2 + target**2) / (2 + (target - design @ slopes) ** 2)))
    if gain < _LEAST_GAIN + len(terms) / independent:
        return {}
    return dict(zip(terms, slopes.tolist(), strict=True))
