"""One channel's noise, averaged over its spectrum and over how its level varies."""

import dataclasses
import math

import numpy as np
import pywt

from ..mixture.noise import rough_scale
from .grid import Grid
from .series import Series
from .spectrum import Spectrum, fit_spectrum
from .transform import Band, Transform
from .variation import fit_level
from .views import in_units, views, wavelet_gain

# Fewer points along an axis have too few blocks in level 2 to show more than one noise level.
_FEWEST_POINTS = 48
# A kind of noise that is less probable than this hardly moves the average, and is left out.
_NEGLIGIBLE = 0.1


@dataclasses.dataclass(frozen=True)
class NoiseModel:
    """The noise sd at a point is `sigma`, times any `profile`."""

    sigma: float
    # The sd of the log of an estimated sigma.
    log_sd: float = 0.0
    profile: np.ndarray | None = None
    # What the level most probably follows: "place", "height" or nothing.
    follows: str = ""
    spectrum: Spectrum | None = None
    # Whether the points are Poisson counts, whose centre is 0. Others' is their median.
    count: bool = False
    # The posterior probability of "correlated" and of "varying", where the data were asked.
    chances: dict[str, float] = dataclasses.field(default_factory=dict)

    def by_band(self, transform: Transform) -> tuple[dict[Band, float], dict[Band, float]]:
        """Each band's noise sd over `sigma`, and its expected variance over that sd's square."""
        bands = [*transform.bands, transform.scaling]
        if self.spectrum is None:
            return dict.fromkeys(bands, 1.0), dict.fromkeys(bands, 1.0)
        gain = np.array([wavelet_gain(transform.wavelet, *band) for band in bands])
        sd, doubt = self.spectrum.in_bands(gain)
        return dict(zip(bands, sd, strict=True)), dict(zip(bands, doubt, strict=True))


POISSON = NoiseModel(1.0, follows="height", count=True)


def estimated_noise(points: np.ndarray, grid: Grid, wavelet: pywt.Wavelet, kind: str) -> NoiseModel:
    center = np.nanmedian(points)
    series = Series(points - center, grid)
    kind, counts = _possible(kind, series), np.nanmin(points) >= 0 and not (points % 1 > 0).any()
    try:
        rough_scale(series.finest_details(wavelet))
    except ValueError as error:
        # Rare counts are mostly tied, yet show their noise. Only the wavelets allow for ties.
        if counts and series.values.any() and _posterior(series, center, kind, counts, 1).count:
            return POISSON
        hint = " If y holds counts, pass family='poisson'." if counts else ""
        raise ValueError(f"{error}{hint}") from None
    return _posterior(series, center, kind, counts)


def _posterior(
    series: Series, center: float, kind: str, counts: bool, most_views: int = 3
) -> NoiseModel:
    """The spectrum under a constant level; the level given that spectrum; the spectrum again."""
    correlated = {"auto": None, "correlated": True}.get(kind, False)
    # In these units no square overflows.
    scale = np.abs(series.residuals).max()
    steps = np.diff(np.unique(series.values.flat[:: series.values.size // 10**5 | 1])) / scale
    found = views(series.residuals / scale, series.levels, steps.min(initial=1))[:most_views]
    found, unit = in_units(found)
    fit = fit_spectrum(found, correlated)
    chances, profile, follows = {}, None, ""
    if kind in ("auto", "varying"):
        one_count = 1 / (unit * scale) if counts else None
        level = fit_level(fit.whitened, fit.density, series.values + center, one_count, kind)
        if level.follows == "counts":
            return POISSON
        chances["varying"], follows = level.varying, level.follows
        if level.varying > _NEGLIGIBLE:
            found, again = in_units(found, level.sd)
            fit, typical = fit_spectrum(found, correlated), math.sqrt(np.mean(level.sd**2))
            unit, profile = unit * again * typical, series.spread(level.sd / typical)
    log_sigma, log_sd = fit.spectrum.at_a_point()
    chances["correlated"] = fit.spectrum.correlated
    sigma = scale * unit * math.exp(log_sigma)
    return NoiseModel(sigma, log_sd, profile, follows, fit.spectrum, chances=chances)


def given_noise(points: np.ndarray, grid: Grid, sds: np.ndarray, kind: str) -> NoiseModel:
    """The model for noise of a known sd, which may yet be correlated."""
    known = sds[~np.isnan(points)]
    model = NoiseModel(sigma := float(np.median(known)))
    if known.min() < known.max():
        model = NoiseModel(sigma, profile=np.where(sds > 0, sds / sigma, 1.0), follows="place")
    series = Series((points - np.nanmedian(points)) / sigma, grid)
    if _possible(kind, series) in ("white", "varying"):
        return model
    profile = None if model.profile is None else model.profile[series.rows]
    found, unit = in_units(views(series.residuals, series.levels, 0), profile)
    spectrum = fit_spectrum(found, kind == "correlated" or None, -math.log(unit)).spectrum
    kept = spectrum if spectrum.correlated > _NEGLIGIBLE else None
    return dataclasses.replace(model, spectrum=kept, chances={"correlated": spectrum.correlated})


def white_level(values: np.ndarray) -> float:
    """The sd of the white noise in a sequence, which is not taken to be 0 even if they are."""
    found, unit = in_units(views(values, min(3, len(values).bit_length() - 4), 1e-5)[:2])
    return unit * math.exp(fit_spectrum(found, False).spectrum.at_a_point()[0])


def _possible(kind: str, series: Series) -> str:
    if (length := min(series.values.shape)) >= _FEWEST_POINTS:
        return kind
    if kind not in ("auto", "white"):
        raise ValueError(
            f"noise={kind!r} needs {_FEWEST_POINTS} points along each axis, and y has {length}."
        )
    return "white"
