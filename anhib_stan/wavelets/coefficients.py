"""From one channel's points and their noise to wavelet coefficients and theirs."""

import dataclasses
import functools
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage, stats

from .gaps import Gaps, interpolate, nearest
from .grid import Grid
from .noise import NoiseModel
from .series import Series
from .sight import Sight, pilot
from .spectrum import Spectrum
from .transform import Band, Transform

# Dips in precision up to this many cells wide are bridged by the points beside them.
_BRIDGED = 9
# Stretches with more than this many times the usual variance are weighted down, so that their
# noise stays out of the quiet ones. Without it, a hundredfold sd gave these five times the error.
_MOST_VARIANCE_RATIO = 25.0
# A point whose sd is this many times the range of the more precise points counts as missing.
_USELESS = 100.0
# The points between the knots of a spline that follows the signal, but hardly the noise.
_KNOT_SPACING = 16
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
    # The expected noise variance in each band, over that which `sd` gives.
    doubt: dict[Band, float]
    spectrum: Spectrum | None
    # Which coefficients the data inform, or None for all.
    seen: dict[Band, np.ndarray] | None = None
    # The noise variance in each cell, for counts.
    peaked: np.ndarray | None = None


class Channel(NamedTuple):
    coefficients: Coefficients
    # The noise sd at each point.
    sd: np.ndarray | float = 1.0
    gaps: Gaps | None = None
    # How far the signal at each point lies above that in its cell.
    offsets: np.ndarray | float = 0.0


def prepare(points: np.ndarray, grid: Grid, noise: NoiseModel, transform: Transform) -> Channel:
    """`points` are about the centre and in units of `noise.sigma`, and so is the result."""
    (colour, doubt), present = noise.by_band(transform), ~np.isnan(points)
    found = functools.partial(Coefficients, doubt=doubt, spectrum=noise.spectrum)
    if grid.cells is None and present.all() and noise.profile is None and not noise.count:
        return Channel(found(points, transform.analyze(points), colour))

    sd = 1.0 if noise.profile is None else noise.profile
    if noise.profile is not None:
        best = present & (sd <= np.quantile(noise.profile[present], 0.25))
        present &= sd < _USELESS * (np.ptp(points[best]) + noise.profile[best].max())
    weights = np.where(present, 1 / np.square(sd), 0)
    precision = grid.sums(weights)
    share, variance = _split(precision)

    def sight_at(heights: np.ndarray) -> Sight:
        field = variance * np.maximum(heights, 0) if noise.count else variance
        return Sight(transform, share, field, colour, variance if noise.count else None)

    uneven = points.ndim == 1 and (np.any(grid.places != grid.cells) or not precision.all())
    offsets = _offsets(np.where(present, points, np.nan), grid, noise.count) if uneven else 0.0
    means = grid.sums(np.where(present, weights * (points - offsets), 0)) / (precision + 1e-300)
    signal = interpolate(means, share > 1 / _MOST_VARIANCE_RATIO**1.2)
    sight = sight_at(signal)
    if not sight.complete or noise.count:
        signal = pilot(sight, means, signal)
    seen, peaked = sight.seen, None
    if noise.count:
        sight = sight_at(signal + _OWN_COUNTS * share * (means - signal))
        rate = np.maximum(signal, 0)
        sd, peaked = grid.at_points(np.sqrt(rate)), variance * rate
        seen = {
            band: (rate >= min(_FEW_COUNTS / band.stride**rate.ndim, 0.9 * signal.mean()))
            & (seen is None or seen[band])
            for band, rate in transform.averages(signal).items()
        }
    values, details, gaps = means, transform.analyze(means if sight.complete else signal), None
    if not sight.complete:
        steps = sight.steps(means, signal)
        gaps = None if present.all() else Gaps.of(signal, precision > 0)
        values = signal + transform.superpose(steps.items(), invariant=True)
        details = {band: details[band] + steps[band] for band in details}
    return Channel(found(values, details, sight.sd, seen=seen, peaked=peaked), sd, gaps, offsets)


def _offsets(points: np.ndarray, grid: Grid, counts: bool) -> np.ndarray:
    """What a trend adds at each point. Left in, it would make a jump at every uneven step."""
    series = Series(points, grid)
    places = series.places[series.rows]
    line = stats.linregress(places, series.values)
    # As far as the line explains the data, and no further, it is trusted beyond their ends.
    slope = 0 if counts else line.slope * np.nan_to_num(line.rvalue) ** 2
    cells = grid.at_points(np.arange(grid.shape[0]))
    # The spline takes each point from its exact place to its cell.
    spline = series.trend(_KNOT_SPACING)
    moves = np.where(np.isnan(points), 0, spline(series.places) - spline(cells))
    return slope * (cells - places.mean()) + moves


def _split(precision: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's precision as a share of that around it, and the variance at a full share."""
    around = ndimage.grey_closing(nearest(precision, precision > 0), _BRIDGED, mode="nearest")
    around = np.maximum(around, np.quantile(around, 0.9) / _MOST_VARIANCE_RATIO)
    share = precision / around
    # Weighting gains little when no share is below a half.
    return (np.ones_like(share), 1 / precision) if share.min() > 0.5 else (share, 1 / around)
