"""From one channel's points and their noise to wavelet coefficients and theirs."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from .gaps import Gaps, interpolate, nearest
from .grid import Grid
from .noise import NoiseModel
from .sight import Sight, pilot
from .transform import Band, Transform

# Dips in precision up to this many cells wide are bridged by the points beside them.
_BRIDGED = 9
# Stretches with more than this many times the usual variance are weighted down, so that their
# noise stays out of the quiet ones. Without it, a hundredfold sd gave these five times the error.
_MOST_VARIANCE_RATIO = 25.0
# A point whose sd is this many times the range of the more precise points counts as missing.
_USELESS = 100.0
# A count's variance is taken this far from the pilot's rate towards the count itself, so that a
# lone count is never many sds. Any share from a half to 1 gave the same error.
_OWN_COUNTS = 0.5
# Coefficients over fewer expected counts, in the emptier parts, would only teach the prior zeros.
_FEW_COUNTS = 4


@dataclasses.dataclass(frozen=True)
class Coefficients:
    """The `details` of `values` on the grid."""

    values: np.ndarray
    details: dict[Band, np.ndarray]
    # The noise of each band, the scaling one too: a number, or one for each coefficient.
    sd: dict[Band, Any]
    # Which coefficients the data inform, or None for all.
    seen: dict[Band, np.ndarray] | None = None
    # The noise variance in each cell, if it follows the signal's height.
    peaked_variance: np.ndarray | None = None


class Channel(NamedTuple):
    coefficients: Coefficients
    # The noise sd at each point.
    sd: np.ndarray | float = 1.0
    gaps: Gaps | None = None
    # How far the signal at each point lies above that in its cell.
    offsets: np.ndarray | float = 0.0


def prepare(points: np.ndarray, grid: Grid, noise: NoiseModel, transform: Transform) -> Channel:
    """`points` are about the centre and in units of `noise.sigma`, and so is the result."""
    colour, present = noise.colour(transform), ~np.isnan(points)
    if grid.cells is None and present.all() and not noise.varies:
        return Channel(Coefficients(points, transform.analyze(points), colour))

    sd = 1.0 if noise.profile is None else noise.profile
    if noise.profile is not None:
        best = present & (sd <= np.quantile(noise.profile[present], 0.25))
        present &= sd < _USELESS * (np.ptp(points[best]) + noise.profile[best].max())
    weights = np.where(present, 1 / np.square(sd), 0)
    precision = grid.sums(weights)
    share, variance = _split(precision)

    def cell_means(values: np.ndarray) -> np.ndarray:
        return grid.sums(np.where(present, weights * values, 0)) / np.maximum(precision, 1e-300)

    def sight_at(heights: np.ndarray) -> Sight:
        field = variance if noise.law is None else variance * noise.law(heights) ** 2
        return Sight(transform, share, field, colour, variance if noise.count else None)

    means = cell_means(points)
    signal = interpolate(means, share > 1 / _MOST_VARIANCE_RATIO**1.2)
    sight = sight_at(signal if noise.count else ndimage.gaussian_filter(signal, 1))
    if not sight.complete or noise.law is not None:
        signal = pilot(sight, means, signal)
    offsets = grid.offsets(signal)
    if np.any(offsets):
        means = cell_means(points - offsets)
        signal = pilot(sight, means, signal)
    seen, peaked = sight.seen, None
    if noise.law is not None:
        sight = sight_at(signal + _OWN_COUNTS * noise.count * share * (means - signal))
        sd, peaked = grid.at_points(noise.law(signal)), variance * noise.law(signal) ** 2
    if noise.count:
        seen = {
            band: (rate >= min(_FEW_COUNTS / band.stride**rate.ndim, 0.9 * signal.mean()))
            & (seen is None or seen[band])
            for band, rate in transform.averages(signal).items()
        }
    if sight.complete:
        found = Coefficients(means, transform.analyze(means), sight.sd, seen, peaked)
        return Channel(found, sd, None, offsets)

    details, steps = transform.analyze(signal), sight.steps(means, signal)
    gaps = None if present.all() else Gaps.of(transform, signal, precision > 0, details, sight.sd)
    values = signal + transform.superpose(steps.items(), invariant=True)
    details = {band: details[band] + steps[band] for band in details}
    return Channel(Coefficients(values, details, sight.sd, seen, peaked), sd, gaps, offsets)


def _split(precision: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's precision as a share of that around it, and the variance at a full share."""
    around = ndimage.grey_closing(nearest(precision, precision > 0), _BRIDGED, mode="nearest")
    around = np.maximum(around, np.quantile(around, 0.9) / _MOST_VARIANCE_RATIO)
    share = precision / around
    # Weighting gains little when no share is below a half.
    return (np.ones_like(share), 1 / precision) if share.min() > 0.5 else (share, 1 / around)
