"""Three views of the data, in each of which noise is everywhere and some signals are sparse.

Jumps and peaks are sparse in wavelets, chirps in a spectrogram, and tones in a periodogram.
"""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pywt
from scipy import fft, signal

from .transform import Transform

_WAVELET = pywt.Wavelet("sym4")
# A block spans this many independent details along each axis.
_BLOCK = 4
FREQUENCIES = (np.arange(1024) + 0.5) * math.pi / 1024
# Power below this share of the upper quartile of a spectrum is not modelled.
STOP_BAND = 0.003


class Blocks(NamedTuple):
    """Blocks of coefficients, in bands of frequency that are all divided up alike."""

    # The mean square in each block. The first axis is the band.
    energy: np.ndarray
    freedom: float
    # Blocks overlap, so each counts for this much.
    weight: float
    # The share of a band's power from each of FREQUENCIES, with axes (band, axis, frequency).
    gain: np.ndarray
    # The mean over each block of a field that has the data's shape.
    average: Callable[[np.ndarray], np.ndarray]

    @property
    def frequency(self) -> np.ndarray:
        """Each band's mean distance from frequency 0."""
        return np.linalg.norm(self.gain @ FREQUENCIES, axis=1)


View = list[Blocks]


def views(values: np.ndarray, levels: int, resolution: float) -> list[View]:
    """Each covers the frequencies of these levels. An image has only the wavelets.

    Rounding to a `resolution` leaves blocks of details at 0, though the noise there is not.
    """
    found = [_wavelet_view(values, levels, resolution**2 / 12)]
    if values.ndim == 1 and levels > 2:
        # A chirp that sweeps all frequencies is sharpest in frames of about twice the root of n.
        hop = 2**levels * max(1, round(math.sqrt(len(values)) / 2**levels))
        starts = np.linspace(0, len(values) - hop, round(len(values) / hop)).astype(int)
        window = signal.windows.cosine(2 * hop)
        found += [_fourier_view(values, levels, window, hop // 2, starts)]
        found += [_periodogram(values, found[0])]
    return found


def in_units(found: list[View], profile: np.ndarray | None = None) -> tuple[list[View], float]:
    """The views over any profile of sds and a guess at the finest level's sd, and that guess."""

    def divided(by: Callable[[Blocks], np.ndarray | float]) -> list[View]:
        return [[b._replace(energy=b.energy / by(b)) for b in view] for view in found]

    if profile is not None:
        found = divided(lambda blocks: blocks.average(profile**2))
    # The quiet stretches set it. A tone can fill the finest level, but not in a Fourier view.
    guesses = [max(np.median(b.energy) for b in view[:2]) for view in found[1:]]
    variance = min([np.quantile(found[0][0].energy[-1], 0.15), *guesses])
    return divided(lambda _: variance), math.sqrt(variance)


def wavelet_gain(wavelet: pywt.Wavelet, level: int, kind: str) -> np.ndarray:
    """The `gain` of one band of a wavelet transform."""
    return np.array([_gain(tuple(wavelet.dec_lo), level, letter) for letter in kind])


@functools.cache
def _gain(low_pass: tuple[float, ...], level: int, letter: str) -> np.ndarray:
    # A deep level needs a finer grid, which is then pooled.
    fine = max(1, 2**level // 256)
    frequencies = (np.arange(fine * len(FREQUENCIES)) + 0.5) * 2 * FREQUENCIES[0] / fine
    gain = np.ones(len(frequencies))
    for step in range(level):
        low = np.abs(np.polyval(low_pass, np.exp(1j * 2**step * frequencies))) ** 2
        gain *= 2 - low if letter == "d" and step == level - 1 else low
    return gain.reshape(-1, fine).sum(axis=1) / gain.sum()


def _wavelet_view(values: np.ndarray, levels: int, least: float) -> View:
    transform = Transform(values.shape, _WAVELET, levels, periodic=False)
    details, view = transform.analyze(values), []
    for level in range(1, levels + 1):
        bands = [band for band in details if band.level == level]
        average = functools.partial(_block_means, side=_BLOCK * 2**level)
        energy = np.array([average(transform.over_data(b, details.pop(b)) ** 2) for b in bands])
        gain = np.array([wavelet_gain(_WAVELET, *band) for band in bands])
        # Satterthwaite's degrees of freedom, since the shifts' details are correlated.
        freedom = round(np.prod(_BLOCK * 2**level / len(FREQUENCIES) / np.sum(gain[-1] ** 2, 1)))
        weight = values.size / 2 ** (level * values.ndim) / (freedom * energy[0].size)
        view.append(Blocks(np.maximum(energy, least + 1e-30), freedom, weight, gain, average))
    return view


def _block_means(field: np.ndarray, side: int) -> np.ndarray:
    """Over blocks that overlap by half."""
    for length in field.shape:
        edges = np.linspace(0, length, max(2, round(2 * length / side)) + 1).astype(int)
        halves = np.add.reduceat(field, edges[:-1]).T
        means = (halves[..., 1:] + halves[..., :-1]) / (edges[2:] - edges[:-2])
        # The next axis comes to the front.
        field = np.moveaxis(means.T, 0, -1)
    return field


def _periodogram(values: np.ndarray, wavelets: View) -> View:
    """Its taper hides the ends of the data, so for those it borrows the wavelets' blocks."""
    window = signal.windows.tukey(len(values), 0.3)
    shown = np.mean(window**2)
    view = _fourier_view(values, len(wavelets), window, 0, np.zeros(1, int))
    view = [blocks._replace(weight=blocks.weight * shown) for blocks in view]
    for energy, freedom, weight, gain, average in wavelets:
        each = math.ceil((1 - shown) * energy.size / 2)
        ends, share = np.r_[-each:each], (1 - shown) * energy.size / (2 * each)
        at_ends = functools.partial(_some_blocks, average, ends)
        view.append(Blocks(energy[:, ends], freedom, weight * share, gain, at_ends))
    return view


def _some_blocks(average: Callable, which: np.ndarray, field: np.ndarray) -> np.ndarray:
    return average(field)[which]


def _fourier_view(
    values: np.ndarray, levels: int, window: np.ndarray, margin: int, starts: np.ndarray
) -> View:
    """Equal bands of frequency, in frames that start at these places of the padded values."""
    bands, window = 2**levels, window / np.linalg.norm(window)
    hop = bands * math.ceil(len(window) / 2 / bands)

    def frames(field: np.ndarray) -> np.ndarray:
        padded = np.pad(field, margin, "reflect")
        return np.lib.stride_tricks.sliding_window_view(padded, len(window))[starts]

    # Frequencies lie halfway between the usual ones, so that each has two degrees of freedom.
    turned = window * np.exp(-0.5j * math.pi * np.arange(len(window)) / hop)
    power = np.abs(fft.fft(frames(values) * turned, 2 * hop)[:, :hop].T) ** 2
    power = np.maximum(power, STOP_BAND * np.quantile(power, 0.75) + 1e-30)
    energy, weight = power.reshape(bands, -1, len(starts)), len(values) / (2 * power.size)
    width = len(FREQUENCIES) // bands
    gain = np.repeat(np.eye(bands) / width, width, axis=1)[:, None]
    octaves = [slice(bands >> level, 2 * bands >> level) for level in range(1, levels + 1)]
    return [
        Blocks(energy[at], 2, weight, gain[at], lambda x: frames(x) @ window**2) for at in octaves
    ]
