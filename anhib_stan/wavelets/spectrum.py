"""The posterior of the noise's spectrum and level, over a grid of candidates."""

import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from .likelihood import LOG_VARIANCES, ORIGIN, STEP, by_band, expected_share
from .views import FREQUENCIES, STOP_BAND, View

# The finest level's log variance is sought at these places in LOG_VARIANCES.
_SOUGHT = np.arange(ORIGIN - 125, ORIGIN + 75)
# The prior odds of correlated noise in a signal, and in an image. A texture can fit a candidate a
# few thousand times better than it fits white noise, as a photograph of gravel does.
_ODDS = {1: 1 / 2, 2: 1e-4}
# The prior falls at this rate with a spectrum's distance from white (Sorbye and Rue 2017).
_PENALTY = 2.0
# Unless the user says otherwise, a pattern that is correlated over more pixels is a texture.
_WIDEST_GRAIN = 4.0
# The white candidates come first. In each, a random signal adds (knee / frequency)^power, and half
# of their prior is on a knee of 0.
_KNEES = np.repeat(np.append(0, np.geomspace(0.15, 2.5, 20)), 3)[:, None]
_POWERS, _WHITE = np.resize([2, 3, 5], _KNEES.shape), len(_KNEES)
# Only a low-pass filter gives level 2 so many times the noise variance of level 1.
_FILTERED = 6.0
# A given sigma describes the noise with these odds, to within this in the log.
_TRUST, _TOLERANCE = 10, 0.05


class Spectrum(NamedTuple):
    """Each candidate's probability, with the mean and variance of the log sd at a point."""

    chance: np.ndarray
    log_sd: np.ndarray
    log_sd_variance: np.ndarray

    @property
    def correlated(self) -> float:
        return float(self.chance[_WHITE:].sum())

    def power(self, circle: tuple[int, ...]) -> np.ndarray | None:
        """The mean spectrum at a real Fourier transform's frequencies, unless probably white."""
        if self.correlated < 0.5:
            return None
        axes = [*map(np.fft.fftfreq, circle[:-1]), np.fft.rfftfreq(circle[-1])]
        means = np.tensordot(self.chance, candidates(len(circle))[0], 1)
        along = [
            np.interp(2 * math.pi * abs(x), FREQUENCIES, m)
            for x, m in zip(axes, means, strict=True)
        ]
        return functools.reduce(np.multiply.outer, along)

    def at_a_point(self) -> tuple[float, float]:
        """The posterior mean and sd of the log sd."""
        mean = self.chance @ self.log_sd
        return mean, math.sqrt(self.chance @ ((self.log_sd - mean) ** 2 + self.log_sd_variance))

    def in_bands(self, gain: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The sd to shrink by, and the expected variance over its square. The finest band is first.

        The sd is over that at a point. Shrinkage depends on precision, so that is what is averaged.
        """
        logs = log_variances(gain) + 2 * (self.log_sd - self.at_a_point()[0])[:, None]
        finest = logs[:, :1]
        variance = np.exp(self.chance @ finest) / (self.chance @ np.exp(finest - logs))
        expected = self.chance @ np.exp(logs + 2 * self.log_sd_variance[:, None])
        return np.sqrt(variance), np.maximum(expected / variance, 1)


class Fit(NamedTuple):
    spectrum: Spectrum
    # How thickly the signal's features lie: about the share of loud blocks in the finest level.
    density: float
    # The best view that has places, with each band scaled to the finest one's variance.
    whitened: View


@functools.cache
def candidates(dimensions: int) -> tuple[np.ndarray, np.ndarray]:
    """Spectra of variance 1, with axes (candidate, axis, frequency), and their prior."""
    phi, cycles = np.tanh(np.arange(0.2, 2.4, 0.05))[:, None], FREQUENCIES / (2 * math.pi)
    ar1 = 1 / (1 + phi**2 - 2 * phi * np.cos(FREQUENCIES))
    cutoffs = math.pi * 2 ** -np.arange(0.125, 3.1, 0.125)[:, None]
    filtered = [
        ar1[::3] ** 2,
        np.exp(-((np.geomspace(0.4, 3, 20)[:, None] * FREQUENCIES) ** 2)),  # Gaussian blur
        (np.sinc(np.arange(2, 11)[:, None] * cycles) / np.sinc(cycles)) ** 2,  # moving averages
        *(1 / (1 + (FREQUENCIES / cutoffs) ** order) for order in (4, 10, 40)),  # Butterworth
    ]
    families = [
        (0.5, ar1),
        (0.1, ar1[:20:2, ::-1]),
        (0.3, FREQUENCIES ** -np.arange(0.5, 1.45, 0.1)[:, None]),
        (0.1, np.vstack(filtered)),
    ]
    spectra = np.vstack([members for _, members in families])
    spectra += STOP_BAND * np.quantile(spectra, 0.75, axis=1, keepdims=True) + 1e-12
    spectra /= spectra.mean(axis=1, keepdims=True)
    prior = np.concatenate([np.full(len(members), w / len(members)) for w, members in families])
    prior *= np.exp(-_PENALTY * np.sqrt(-np.log(spectra).mean(axis=1)))
    # An image's noise is alike along both axes, or white along one.
    along = list(itertools.product([True, False], repeat=dimensions))[:-1]
    coloured = [np.where(np.c_[list(used)], spectra[:, None], 1) for used in along]
    prior, white = np.tile(prior, len(along)), np.where(_KNEES[:, 0], 1, 20)
    spectra = np.concatenate([np.ones((_WHITE, *coloured[0].shape[1:])), *coloured])
    return spectra, np.append(white / white.sum(), _ODDS[dimensions] * prior / prior.sum())


def log_variances(gain: np.ndarray) -> np.ndarray:
    """The log variance of each band under each candidate, with axes (candidate, band)."""
    spectra = candidates(gain.shape[1])[0]
    return np.log(spectra.swapaxes(0, 1) @ gain.transpose(1, 2, 0)).sum(axis=0)


def fit_spectrum(views: list[View], correlated: bool | None, known: float | None = None) -> Fit:
    """`correlated` is None if the data are to say. `known` is a given log sd at a point."""
    gain, size = views[0][0].gain, sum(b.weight * b.freedom * b.energy.size for b in views[0])
    finest, (spectra, prior) = log_variances(gain)[:, -1:], candidates(gain.shape[1])
    if gain.shape[1] == 2 and not correlated:
        prior = np.where(spectra[..., 0].min(axis=1) > _WIDEST_GRAIN, 1e-300, prior)
    allowed = {None: slice(None), False: slice(_WHITE), True: slice(_WHITE, None)}[correlated]
    # From about one feature in all, to as many as leave half the finest level quiet.
    densities = np.geomspace(min(6 / size ** (1 / gain.shape[1]), 0.1), 0.5, 6)
    evidence = np.array([_log_evidence(view, finest, allowed, densities) for view in views])
    # The views weigh the data differently, so their evidence differs by about this by chance.
    evidence[1:] -= math.sqrt(size)
    # The prior of the finest level's sd is flat.
    joint = softmax(evidence + np.log(prior[allowed, None]) + LOG_VARIANCES[_SOUGHT] / 2)
    chance = np.zeros((len(prior), len(_SOUGHT)))
    chance[allowed] = joint.sum(axis=(0, 1))
    log_sd = (LOG_VARIANCES[_SOUGHT] - finest) / 2
    if known is not None:
        odds = _TRUST * np.ptp(log_sd[0]) / (_TOLERANCE * math.sqrt(2 * math.pi))
        chance *= odds * (np.exp(-0.5 * ((log_sd - known) / _TOLERANCE) ** 2) + 1e-100)
        # A sigma that does not describe the noise is the user's choice, and no sign of correlation.
        chance[0, 0] += not correlated
        chance, log_sd = chance / chance.sum(), np.zeros_like(log_sd)
    total = chance.sum(axis=1) + 1e-300
    mean = np.vecdot(chance, log_sd) / total
    variance = np.vecdot(chance, (log_sd - mean[:, None]) ** 2) / total
    best = views[int(joint[0].sum() < joint[1:].sum())]
    # Where a filter has all but emptied the finest level, that shows the signal's changes only.
    second = log_variances(views[0][:2][-1].gain)[:, -1]
    first = int(total @ (second - finest[:, 0]) > math.log(_FILTERED))
    whitened = [
        b._replace(energy=(b.energy.T * (total @ np.exp(finest - log_variances(b.gain)))).T)
        for b in best[first : first + 3]
    ]
    density = math.exp(joint.sum(axis=(0, 2, 3)) @ np.log(densities))
    return Fit(Spectrum(total, mean, variance), density, whitened)


def _log_evidence(
    view: View, finest: np.ndarray, allowed: slice, densities: np.ndarray
) -> np.ndarray:
    """With axes (density of features, candidate, the finest level's variance)."""
    total = np.zeros((len(densities), len(finest[allowed]), len(_SOUGHT)), np.float32)
    constant = 0.0
    for blocks in view:
        table, more = by_band(blocks, expected_share(blocks, densities))
        rows = np.lib.stride_tricks.sliding_window_view(table.astype(np.float32), len(_SOUGHT), -1)
        relative = log_variances(blocks.gain) - finest
        relative[:_WHITE] += np.log1p((_KNEES / blocks.frequency) ** _POWERS)
        starts = _SOUGHT[0] + np.rint(relative[allowed] / STEP).astype(int)
        for band, start in zip(rows, starts.clip(0, rows.shape[2] - 1).T, strict=True):
            total += band[:, start]
        constant += more
    return total + np.float64(constant)
