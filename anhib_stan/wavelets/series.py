"""A channel's points without holes or a trend, from which its noise can be read."""

from typing import Any

import numpy as np
import pywt
from scipy import ndimage
from scipy.interpolate import BSpline, make_lsq_spline

from .gaps import interpolate
from .grid import Grid

# Uneven steps that are rarer than this leave most blocks of every level untouched.
_RARE = 0.01


class Series:
    """`values` are a signal's points that are not missing, in order; or an image, filled in.

    The noise is read from so many `levels` of the `residuals` about a trend.
    """

    def __init__(self, points: np.ndarray, grid: Grid) -> None:
        present = ~np.isnan(points)
        self.rows: Any = ...
        self.values = self.residuals = _filled(points, present) if points.ndim == 2 else points
        self.levels, self.even = 3, True
        if points.ndim == 2:
            return
        self.places = np.arange(len(points)) if grid.places is None else grid.places
        self.rows = np.flatnonzero(present)
        if grid.places is not None:
            # Ties go in an order that follows neither the user's order nor the size of the values.
            by_size = self.rows[np.argsort(points[present], stable=True)]
            shuffled = np.random.default_rng(0).permutation(by_size)
            self.rows = shuffled[np.argsort(self.places[shuffled], stable=True)]
        self.values, places = points[self.rows], self.places[self.rows]
        # Uneven steps make a smooth signal rough, so the trend must then follow it more closely.
        self.even = np.mean(np.diff(places) != 1) < _RARE
        self.levels = 5 if self.even else 3
        self.residuals = self.values - self.trend(2 ** (self.levels + 1))(places)
        self.levels = max(1, min(self.levels, len(places).bit_length() - 4))

    def trend(self, spacing: int) -> BSpline:
        """A signal's least squares cubic spline, with a knot in every `spacing` points."""
        distinct, which = np.unique(self.places[self.rows], return_inverse=True)
        counts = np.bincount(which)
        pieces = max(1, min(len(which) // spacing, len(distinct) // 4))
        degree = min(3, len(distinct) - 1)
        knots = np.pad(np.quantile(distinct, np.linspace(0, 1, pieces + 1)), degree, "edge")
        means = np.bincount(which, self.values) / counts
        # The default method's time grows as the square of the length.
        return make_lsq_spline(distinct, means, knots, degree, counts**0.5, method="norm-eq")

    def finest_details(self, wavelet: pywt.Wavelet) -> np.ndarray:
        """Those (for an image, diagonal) that do not touch the boundary."""
        values = self.values if self.even else self.residuals
        details = pywt.dwtn(values, wavelet, "zero")["d" * values.ndim]
        inner = tuple(slice(wavelet.dec_len // 2 - 1, length // 2) for length in values.shape)
        # Some filters are tabulated to 12 digits, which must not pass for noise.
        return (details * (np.abs(details) > 1e-10 * np.median(np.abs(self.values))))[inner].ravel()

    def spread(self, field: np.ndarray) -> np.ndarray:
        """From a field over the values to one over all points. Tied points get the same."""
        if field.ndim == 2:
            return field
        distinct, which = np.unique(self.places[self.rows], return_inverse=True)
        return np.interp(self.places, distinct, np.bincount(which, field) / np.bincount(which))


def _filled(image: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Missing pixels get a smooth guess, plus noise like that in the whole squares of 2 x 2."""
    if present.all():
        return image
    sigma = np.nanmedian(np.abs(np.diff(np.diff(image, axis=0), axis=1))) / 2 / 0.6745
    guess = ndimage.gaussian_filter(interpolate(image, present), 1)
    return np.where(present, image, guess + np.random.default_rng(0).normal(0, sigma, image.shape))
