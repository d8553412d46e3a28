"""Correlated noise: a spectrum from a small family, fitted to the noise floor of each level."""

import itertools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pywt
from scipy.special import log_ndtr, logsumexp, softmax

from . import probes
from .transform import Band


class Rise(NamedTuple):
    """How often signal raises a floor by a lot, and otherwise by a little; and the mean rises."""

    gross_chance: float
    slight_chance: float
    gross: float
    slight: float


# For levels 1, 2, ..., in log sd. Set by trial on the benchmark's signals.
_RISES = (
    Rise(0.01, 0.15, 1.0, 0.1),
    Rise(0.04, 0.25, 1.0, 0.1),
    Rise(0.15, 0.4, 1.5, 0.15),
    Rise(0.45, 0.6, 3.0, 0.25),
    Rise(0.7, 0.6, 3.0, 0.25),
    Rise(0.85, 0.6, 3.0, 0.25),
)
# As a level's quiet share falls between these, signal becomes likely to fill the next level,
# where each feature covers twice the length.
_CROWDED = (0.3, 0.55)
# Now and then a floor falls into a chance lull. This scales a heavy tail for that.
_LULL = 0.001
# No spectrum of the family is trusted to fit real noise more closely than this, in log sd.
MISFIT = 0.03
# Coarser levels are too often full of signal to be evidence against white noise.
_DECIDING_LEVELS = 3
# The log Bayes factor that a signal needs is 1, or this over its length if that is more. In short
# signals the features of the benchmark's crowd level 2, and reach up to 4 under white noise.
_SHORT = 768
# Photographs of textures with white noise reached 16, and blurred noise on them at least 24.
_IMAGE_EVIDENCE = 20.0
# A texture also goes on growing with the level. Noise grows at most this share as much from
# level 2 to 3 as from 1 to 2.
_IMAGE_EASING = 0.65
_FREQUENCIES = 400
# Signal at the coarse levels favours steep spectra, which would carry a mean far up. This quantile
# of the posterior is used: lower ones gave less error under AR(0.5), and less coverage under 1/f.
_QUANTILE = 0.4


class Spectrum(NamedTuple):
    """The posterior over candidate spectra, which are tabulated at `frequencies`."""

    frequencies: np.ndarray
    # Axes are (candidate, axis of the data, frequency). Each gives a point a variance of 1.
    density: np.ndarray
    chance: np.ndarray
    # The log sd of the noise at a point, under each candidate.
    log_sigma: np.ndarray
    # The log probability of the deciding floors, and whether that rules out white noise.
    log_mass: float
    evident: bool

    @property
    def sigma(self) -> float:
        return self._typical(self.log_sigma)

    def relative_sd(self, wavelet: pywt.Wavelet, bands: Iterable[Band]) -> dict[Band, float]:
        """The noise sd in each band over that at a point."""
        logs = {band: _log_sd(self.frequencies, self.density, wavelet, band) for band in bands}
        return {band: self._typical(self.log_sigma + logs[band]) / self.sigma for band in logs}

    def _typical(self, logs: np.ndarray) -> float:
        return math.exp(np.quantile(logs, _QUANTILE, weights=self.chance, method="inverted_cdf"))


def fit_spectrum(
    floors: dict[Band, probes.Floor], shape: tuple[int, ...], sigma: float | None = None
) -> Spectrum:
    """From the floors of the probe's bands, and the sd of a point's noise if that is known."""
    frequencies = np.geomspace(math.pi / max(shape), math.pi, _FREQUENCIES)
    density, prior = _candidates(frequencies, len(shape))
    expected = {band: _log_sd(frequencies, density, probes.PROBE, band) for band in floors}
    deciding = {band: floor for band, floor in floors.items() if band.level <= _DECIDING_LEVELS}
    # Axes are (candidate, sigma). A candidate's sigmas end where it just fits under the floors.
    error = max(MISFIT, min(floor.error for floor in floors.values()))
    highest = np.min([f.log_sd + 2 * f.error - expected[b] for b, f in deciding.items()], axis=0)
    log_sigma = highest[:, None] + error * np.arange(-11, 3, 0.7)
    fine, coarse = np.log(prior)[:, None] + np.zeros_like(log_sigma), np.zeros_like(log_sigma)
    if sigma is not None:
        fine -= 0.5 * ((log_sigma - math.log(sigma)) / (2 * error)) ** 2
    for band, floor in floors.items():
        finer = [f.quiet for b, f in floors.items() if 1 < b.level < band.level]
        # A floor's own share counts in full only if tones are known to be in its band.
        quiet = min([*finer, floor.quiet + 0.25 * (not floor.tonal)])
        total = fine if band in deciding else coarse
        total += _log_likelihood(floor, log_sigma + expected[band][:, None], band.level, quiet)
    log_mass, joint = logsumexp(fine[1:]), softmax((fine + coarse)[1:])
    chance = joint.sum(axis=1)
    means = np.sum(joint * log_sigma[1:], axis=1) / np.maximum(chance, 1e-300)
    evident = _is_evident(log_mass - logsumexp(fine[0]), floors, shape)
    return Spectrum(frequencies, density[1:], chance, means, log_mass, evident)


def _is_evident(evidence: float, floors: dict[Band, probes.Floor], shape: tuple[int, ...]) -> bool:
    if len(shape) == 1:
        return evidence > max(1, _SHORT / shape[0])
    rises = np.diff([floor.log_sd for band, floor in floors.items() if band.kind == "dd"])
    return evidence > _IMAGE_EVIDENCE and len(rises) > 1 and rises[1] < _IMAGE_EASING * rises[0]


def _candidates(frequencies: np.ndarray, dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """Spectra along each axis and their prior weights: white, then the rest, which sum to 1."""

    def autoregressive(phi: np.ndarray) -> np.ndarray:
        return 1 / (1 + phi[:, None] ** 2 - 2 * phi[:, None] * np.cos(frequencies))

    phi, cycles = np.tanh(np.arange(0.1, 2.6, 0.05)), frequencies / (2 * math.pi)
    pink = frequencies ** -np.arange(0.8, 1.21, 0.1)[:, None]
    slow = np.vstack([autoregressive(phi[8::3]), 1 / frequencies])
    cutoffs = math.pi * np.geomspace(0.1, 0.9, 20)[:, None]
    low_pass = [
        autoregressive(phi[::2]) ** 2,
        np.exp(-((np.geomspace(0.3, 3, 24)[:, None] * frequencies) ** 2)),  # Gaussian blur
        (np.sinc(np.arange(2, 11)[:, None] * cycles) / np.sinc(cycles)) ** 2,  # moving averages
        *(1 / (1 + (frequencies / cutoffs) ** order) for order in (4, 8, 16)),  # Butterworth
    ]
    families = [
        (0.56, autoregressive(phi)),
        (0.1, autoregressive(-phi[:24:2])),
        (0.23, pink),
        (0.02, frequencies ** -np.arange(0.2, 2.01, 0.1)[:, None]),
        (0.06, np.vstack(low_pass) + 1e-7),
        (0.03, np.vstack([slow / slow[:, -1:] + white for white in (0.5, 1.5, 4)])),
    ]
    spectra = np.vstack([members for _, members in families])
    spectra /= (spectra @ _widths(frequencies))[:, None] / math.pi
    prior = np.concatenate([np.full(len(members), w / len(members)) for w, members in families])
    # An image's noise is alike along both axes, or white along one.
    along = list(itertools.product([True, False], repeat=dimensions))[:-1]
    density = np.concatenate([np.where(np.c_[list(used)], spectra[:, None], 1) for used in along])
    prior = np.tile(prior, len(along)) / len(along)
    return np.concatenate([np.ones_like(density[:1]), density]), np.append(1.0, prior)


def _widths(frequencies: np.ndarray) -> np.ndarray:
    """How much of the range from 0 to pi each frequency stands for."""
    return np.diff([0, *(frequencies[1:] + frequencies[:-1]) / 2, math.pi])


def _log_sd(
    frequencies: np.ndarray, density: np.ndarray, wavelet: pywt.Wavelet, band: Band
) -> np.ndarray:
    """The log sd of a band's coefficients under each spectrum."""
    total = np.zeros(len(density))
    for axis, letter in enumerate(band.kind):
        weight = _widths(frequencies) * probes.response(wavelet, band.level, letter, frequencies)
        total += 0.5 * np.log(density[:, axis] @ weight / weight.sum())
    return total


def _log_likelihood(
    floor: probes.Floor, log_sd: np.ndarray, level: int, quiet: float
) -> np.ndarray:
    """A floor is the noise's log sd, plus a normal error, plus at times an exponential rise."""
    rise = _RISES[min(level, len(_RISES)) - 1]
    when_crowded = 0.7 if level <= _DECIDING_LEVELS else 0.99
    gross = np.interp(quiet, _CROWDED, [when_crowded, rise.gross_chance])
    slight = (1 - gross) * rise.slight_chance
    error = math.hypot(floor.error, MISFIT)
    excess = (floor.log_sd - log_sd) / error
    density = (1 - slight - gross) * np.exp(-(excess**2) / 2) / math.sqrt(2 * math.pi)
    for share, rate in ((slight, error / rise.slight), (gross, error / rise.gross)):
        density += share * rate * np.exp(rate * (rate / 2 - excess) + log_ndtr(excess - rate))
    return np.log(density + _LULL / (1 + (excess / 2) ** 2) ** 2)
