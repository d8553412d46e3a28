"""What a coefficient's neighbours say about its centre and its scale.

Only coefficients of the same shift are consulted. Their noise is independent of the coefficient's
own, so it remains a normal mean given them.
"""

import itertools
import math
from collections.abc import Iterator, Mapping

import numpy as np

from .transform import Band, Transform

# Scales are powers of this, so that each level has few distinct priors.
SCALE_STEP = 2.0
_SCALE_POWERS = (-1, 8)
_FITTED_POINTS = 8192
_OWN = (1.75, 3.5)
_SIBLING = (0.5, 2.0)
_PARENT = (1.0, 2.0)
_CHILD = (1.0, 2.5)
_KNEE = 4.0
_POWER = 2.0
_REACH = (4, 2)
_GAIN = 0.1


def _relatives(transform: Transform, band: Band) -> Iterator[tuple[Band, float, float]]:
    """The bands that inform a band, each with a weight and a reach in strides."""
    for other in transform.bands:
        if other.level == band.level:
            yield other, *(_OWN if other == band else _SIBLING)
        elif other.kind == band.kind and abs(other.level - band.level) == 1:
            yield other, *(_PARENT if other.level > band.level else _CHILD)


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


def scale_powers(transform: Transform, z: Mapping[Band, np.ndarray]) -> dict[Band, np.ndarray]:
    """The power of SCALE_STEP by which each coefficient's prior is stretched."""
    # Measured against pure noise, and capped where the scale has long reached its own cap.
    size = {
        band: (np.minimum(np.abs(values), 1e4) / math.sqrt(2 / math.pi)).astype(np.float32)
        for band, values in z.items()
    }
    powers = {}
    for band in transform.bands:
        total, total_weight = np.zeros_like(size[band]), 0.0
        for other, weight, reach in _relatives(transform, band):
            taps, blurred = _taps(transform, band, other, reach), size[other]
            for axis, weights in enumerate(taps):
                blurred = sum(w * np.roll(blurred, -at, axis) for at, w in weights.items())
            own = math.prod(weights[0] for weights in taps) if other == band else 0.0
            total += weight * (blurred - own * size[band])
            total_weight += weight * (1 - own)
        activity = np.maximum(total / total_weight, 0.1)
        # Near the noise the activity understates the signal, so the scale grows faster there.
        scale = activity * np.minimum(activity, _KNEE) ** (_POWER - 1)
        power = np.rint(np.log(scale) / math.log(SCALE_STEP))
        powers[band] = np.clip(power, *_SCALE_POWERS).astype(np.int8)
    return powers


def prediction(
    transform: Transform, band: Band, z: Mapping[Band, np.ndarray], powers: np.ndarray
) -> np.ndarray | float:
    """A linear prediction of the band from its neighbours, or 0 unless that is clearly better.

    It pays for sustained oscillation, which is not sparse in a wavelet basis.
    """
    dimensions = len(transform.shape)
    terms = [
        (other, offsets)
        for other, _, _ in _relatives(transform, band)
        for offsets in itertools.product(
            *_taps(
                transform,
                band,
                other,
                _REACH[dimensions - 1] + 0.5 if other == band else _REACH[dimensions - 1] / 2 + 0.5,
            )
        )
        if other != band or any(offsets)
    ]
    points = math.prod(transform.shape)
    independent = min(points / band.stride**dimensions, _FITTED_POINTS)
    if independent < 2 * len(terms):
        return 0.0
    # An odd step visits every shift.
    at = transform.inside(band, int((points / _FITTED_POINTS) ** (1 / dimensions)) | 1)

    def moved(offsets: tuple[int, ...]) -> tuple[np.ndarray, ...]:
        axes = zip(at, offsets, transform.circle, strict=True)
        return tuple((index + offset) % around for index, offset, around in axes)

    design = np.column_stack([z[other][moved(offsets)].ravel() for other, offsets in terms])
    target = z[band][at].ravel()
    weight = SCALE_STEP ** (-np.maximum(powers[at].ravel(), 0) / _POWER)
    slopes = np.linalg.lstsq(design * weight[:, None], target * weight)[0]
    # Judged on a heavy-tailed loss, since least squares would trade many zeros for a few peaks.
    gain = np.mean(np.log((2 + target**2) / (2 + (target - design @ slopes) ** 2)))
    if gain < _GAIN + len(terms) / independent:
        return 0.0
    return sum(
        slope * np.roll(z[other], np.negative(offsets), range(dimensions))
        for slope, (other, offsets) in zip(slopes, terms, strict=True)
    )
