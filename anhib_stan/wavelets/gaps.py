"""Cells without data: a first guess at them, and the uncertainty that they add."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import fft, ndimage

from .transform import Band, Transform

# A band is wholly unknown from this many of its strides away from the data. Nearer, its share
# goes as the square of the distance. The cube left the edges of gaps too narrow.
_REACH = 0.5
# A band's usual energy counts for this much beside its energy nearby.
_USUAL_WEIGHT = 0.1


def nearest(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The value in the nearest known cell."""
    if known.all():
        return values
    return values[tuple(ndimage.distance_transform_edt(~known, None, False, True))]


def interpolate(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The known values, joined by lines in a signal, and spread and blurred in an image."""
    if known.all():
        return values
    if values.ndim == 1:
        return np.interp(np.arange(len(values)), np.flatnonzero(known), values[known])
    filled, distance = nearest(values, known), ndimage.distance_transform_edt(~known)
    for width in 2.0 ** np.arange(np.log2(distance.max()).round(), -1, -1):
        filled = np.where(known, values, ndimage.gaussian_filter(filled, width))
    return filled


class Gaps(NamedTuple):
    """What the signal may do unseen: its `sd` in each cell, and its `amplitude` by frequency."""

    sd: np.ndarray
    amplitude: np.ndarray
    circle: tuple[int, ...]

    @classmethod
    def of(
        cls,
        transform: Transform,
        signal: np.ndarray,
        known: np.ndarray,
        details: dict[Band, np.ndarray],
        noise: dict[Band, Any],
    ) -> Self:
        """Each band may hold as much in a gap as it does in the data, chiefly those nearby."""
        distance = ndimage.distance_transform_edt(~known)
        seen = transform.averages(known * 1.0)
        variance, power = np.zeros(known.shape), 0
        for band, values in details.items():
            energy = transform.over_data(band, values**2 + 0.01 * noise[band] ** 2)
            weight = transform.over_data(band, seen[band])
            usual = np.average(energy, weights=weight)
            nearby = [
                ndimage.uniform_filter(field, 6 * band.stride + 1)
                for field in (energy * weight, weight)
            ]
            energy = (nearby[0].clip(0) + _USUAL_WEIGHT * usual) / (nearby[1] + _USUAL_WEIGHT)
            unknown = np.minimum(distance / (_REACH * band.stride), 1) ** 2
            added = unknown * energy / band.stride**known.ndim
            variance += added
            power += added.mean() * np.abs(transform.spectrum(band)) ** 2
        amplitude = np.sqrt(power / variance.mean())
        if known.ndim == 1:
            # Past either end of the data, the signal may move as it did over as many cells inside.
            first, last = np.flatnonzero(known)[[0, -1]]
            inner, widths = signal[first : last + 1], (first, len(known) - 1 - last)
            variance += (np.pad(inner, widths, "reflect") - np.pad(inner, widths, "edge")) ** 2
        return cls(np.sqrt(variance), amplitude, transform.circle)

    def add_draws(self, signals: np.ndarray, rng: np.random.Generator) -> None:
        """Give each of the signals a deviation, which is 0 wherever there are data."""
        data = tuple(map(slice, self.sd.shape))
        for signal in signals:
            white = fft.rfftn(rng.standard_normal(self.circle))
            signal += self.sd * fft.irfftn(white * self.amplitude, self.circle)[data]
