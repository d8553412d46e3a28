"""Choose a model for one channel's noise, and estimate it."""

import dataclasses
import math
from collections.abc import Callable

import numpy as np
import pywt
from scipy import ndimage

from ..mixture.noise import jeffreys_scale
from . import probes
from .correlation import MISFIT, Spectrum, fit_spectrum
from .grid import Grid
from .sequence import Sequence
from .transform import Band, Transform
from .variation import fit_variation
from .white import finest_details, white_noise

# Fewer points along an axis cannot show more than one noise level.
_FEWEST_POINTS = 48
# The log Bayes factor from which "auto" takes noise to vary. With white noise, the benchmark's
# signals stayed below it. Correlated noise is weak in the finest level, where signal then shows.
_VARYING, _VARYING_IF_CORRELATED = 12.0, 18.0
# If the noise of level 2 is this many times that of level 1, the latter cannot show variation.
_FILTERED = 2.5
# A given sigma that makes the floors this much less likely, in logs, does not describe the noise.
_SIGMA_MISMATCH = 5.0


@dataclasses.dataclass(frozen=True)
class NoiseModel:
    """The noise sd at a point is `sigma`, times its `profile` or a `law` of the signal's height."""

    sigma: float
    # The sd of the log of an estimated sigma.
    log_sd: float = 0.0
    profile: np.ndarray | None = None
    # Takes heights about the centre, in units of sigma.
    law: Callable[[np.ndarray], np.ndarray] | None = None
    spectrum: Spectrum | None = None
    # Whether the points are Poisson counts, whose centre is 0. Others' is their median.
    count: bool = False

    @property
    def varies(self) -> bool:
        return self.profile is not None or self.law is not None

    def colour(self, transform: Transform) -> dict[Band, float]:
        """The noise sd in each band over that at a point."""
        bands = [*transform.bands, transform.scaling]
        if self.spectrum is None:
            return dict.fromkeys(bands, 1.0)
        return self.spectrum.relative_sd(transform.wavelet, bands)


POISSON = NoiseModel(1.0, law=lambda rate: np.sqrt(np.maximum(rate, 0)), count=True)


def estimated_noise(
    points: np.ndarray, grid: Grid, wavelet: pywt.Wavelet, choice: str
) -> NoiseModel:
    """The model that was chosen, or under "auto" the simplest that the points allow."""
    if choice in ("auto", "varying") and _looks_poisson(points, grid):
        return POISSON
    center = np.nanmedian(points)
    sequence = Sequence(points - center, grid)
    values = sequence.evened()
    try:
        white = white_noise(values, wavelet)
    except ValueError as error:
        if _are_counts(points):
            raise ValueError(f"{error} If y holds counts, pass family='poisson'.") from None
        raise
    if choice == "white" or not _long_enough(values, choice):
        return NoiseModel(white.sigma, white.log_sd)
    # In these units no square overflows.
    values = values / white.sigma

    def correlation(profile: np.ndarray | None) -> Spectrum | None:
        if choice == "varying":
            return None
        spectrum = fit_spectrum(probes.floors(values, profile), values.shape)
        return spectrum if choice == "correlated" or spectrum.evident else None

    spectrum = correlation(None)
    if choice != "correlated" and not (spectrum and _is_filtered(spectrum, values.ndim)):
        zero = -center / white.sigma
        found = fit_variation(values, zero)
        needed = _VARYING_IF_CORRELATED if spectrum else _VARYING
        if choice == "varying" or found.evidence > needed:
            field = found.sd(ndimage.gaussian_filter(values, 1))
            typical = math.sqrt(np.mean(field**2))
            spectrum = correlation(field / typical)
            unit = spectrum.sigma if spectrum else typical
            model = NoiseModel(white.sigma * unit, white.log_sd, spectrum=spectrum)
            if found.by_height:
                return dataclasses.replace(model, law=lambda h: found.sd(unit * h) / typical)
            return dataclasses.replace(model, profile=sequence.spread(field / typical))
    if spectrum:
        log_sd = max(white.log_sd, MISFIT)
        return NoiseModel(white.sigma * spectrum.sigma, log_sd, spectrum=spectrum)
    return NoiseModel(white.sigma, white.log_sd)


def given_noise(points: np.ndarray, grid: Grid, sds: np.ndarray, choice: str) -> NoiseModel:
    """The model for noise of a known sd, which may yet be correlated."""
    known = sds[~np.isnan(points)]
    sigma, equal = float(np.median(known)), known.min() == known.max()
    model = NoiseModel(sigma, profile=None if equal else np.where(sds > 0, sds / sigma, 1.0))
    if choice in ("white", "varying") or (points.ndim == 2 and known.size < points.size):
        return model
    sequence = Sequence((points - np.nanmedian(points)) / sigma, grid)
    if not _long_enough(sequence.values, choice):
        return model
    profile = None if model.profile is None else model.profile[sequence.rows]
    floors, shape = probes.floors(sequence.evened(), profile), sequence.values.shape
    spectrum = fit_spectrum(floors, shape, 1.0)
    if choice == "auto":
        # A sigma that does not match the noise is the user's choice, and no sign of correlation.
        free = fit_spectrum(floors, shape)
        matches = spectrum.log_mass > free.log_mass - _SIGMA_MISMATCH
        if not (spectrum.evident and free.evident and matches):
            return model
    return dataclasses.replace(model, spectrum=spectrum)


def jeffreys_noise(points: np.ndarray, grid: Grid, wavelet: pywt.Wavelet) -> NoiseModel:
    """White noise, whose `sigma` is a first guess."""
    values = Sequence(points - np.nanmedian(points), grid).evened()
    return NoiseModel(jeffreys_scale(finest_details(values, wavelet).ravel()))


def _are_counts(points: np.ndarray) -> bool:
    return np.nanmin(points) >= 0 and not (points % 1 > 0).any()


def _looks_poisson(points: np.ndarray, grid: Grid) -> bool:
    """Whether the points are counts whose variance is their mean, where low and where high."""
    if not _are_counts(points):
        return False
    values = points if points.ndim == 2 else Sequence(points, grid).values
    if len(values) < 4:
        return False
    windows = np.lib.stride_tricks.sliding_window_view(values, 4, axis=0)
    total = windows.sum(axis=-1)
    # A third difference squared, over the counts' own estimate of its variance. Its mean is
    # about 1 at any rate, even where the rate has a steep slope.
    windows, taps = windows[total > 0], np.array([1, -3, 3, -1])
    spread = (windows @ taps) ** 2 / (windows @ taps**2)
    if len(spread) < _FEWEST_POINTS:
        return False
    # Capped where chance hardly reaches, so that a jump in the rate counts for little.
    ordered = np.minimum(spread[np.argsort(total[total > 0], stable=True)], 8)
    low, high = (half.mean() - 1 for half in np.array_split(ordered, 2))
    slack = 0.05 + min(2.5 * math.sqrt(6 / len(spread)), 0.3)
    # Where counts are high, the signal itself adds to the differences.
    return bool(abs(low) < slack and -slack < high < slack + 0.15)


def _long_enough(values: np.ndarray, choice: str) -> bool:
    if min(values.shape) < _FEWEST_POINTS and choice != "auto":
        raise ValueError(
            f"noise={choice!r} needs {_FEWEST_POINTS} points along each axis, and y has "
            f"{min(values.shape)}."
        )
    return min(values.shape) >= _FEWEST_POINTS


def _is_filtered(spectrum: Spectrum, dimensions: int) -> bool:
    bands = [Band(level, "d" * dimensions) for level in (1, 2)]
    first, second = spectrum.relative_sd(probes.PROBE, bands).values()
    return second > _FILTERED * first
