"""A channel's points without holes, from which its noise can be read."""

from typing import Any

import numpy as np
from scipy import ndimage

from .gaps import interpolate
from .grid import Grid
from .white import pooled_noise

# The trend of an uneven signal is this many rounds of smoothing, over about so many points.
_TREND_ROUNDS, _TREND_WIDTH = 3, 3.0


class Sequence:
    """`values` are a signal's points that are not missing, in order; or an image, filled in."""

    def __init__(self, points: np.ndarray, grid: Grid) -> None:
        present = ~np.isnan(points)
        self.rows: Any = ...
        self.places: np.ndarray | None = None
        if present.all() and grid.places is None:
            self.values = points
        elif points.ndim == 2:
            self.values = _with_noisy_fill(points, present)
        else:
            self.places = np.arange(len(points)) if grid.places is None else grid.places
            # Ties go in an order that follows neither the user's order nor the size of the values.
            rows = np.flatnonzero(present)
            rows = np.random.default_rng(0).permutation(rows[np.argsort(points[rows], stable=True)])
            self.rows = rows[np.argsort(self.places[rows], stable=True)]
            self.values = points[self.rows]

    def evened(self) -> np.ndarray:
        """The values, less the roughness that uneven steps give to a smooth signal."""
        if self.places is None or not np.ptp(np.diff(self.places[self.rows])):
            return self.values
        places = self.places[self.rows].astype(float)
        middles = ndimage.gaussian_filter1d(places, _TREND_WIDTH, mode="nearest")
        # The trend is taken off at the points' own places, and put back at evenly spread ones.
        rest, trend = self.values, np.zeros(len(places))
        for _ in range(_TREND_ROUNDS):
            more = ndimage.gaussian_filter1d(rest, _TREND_WIDTH, mode="nearest")
            rest, trend = rest - np.interp(places, middles, more), trend + more
        return rest + trend

    def spread(self, field: np.ndarray) -> np.ndarray:
        """From a field over the values to one over all points. Tied points get the same."""
        if self.places is None:
            return field
        distinct, which = np.unique(self.places[self.rows], return_inverse=True)
        return np.interp(self.places, distinct, np.bincount(which, field) / np.bincount(which))


def _with_noisy_fill(image: np.ndarray, present: np.ndarray) -> np.ndarray:
    """Missing pixels get a smooth guess, plus noise like that in the whole squares of 2 x 2."""
    corners = np.diff(np.diff(image, axis=0), axis=1) / 2
    sigma = pooled_noise([corners[~np.isnan(corners)]]).sigma
    guess = ndimage.gaussian_filter(interpolate(image, present), 1)
    return np.where(present, image, guess + np.random.default_rng(0).normal(0, sigma, image.shape))
