"""Two views of the data in which noise is everywhere and most signals are in few places.

Jumps and peaks are sparse in wavelet details. Tones and chirps are sparse in a spectrogram.
Signal can only raise a reading of the noise, so a clearly lower reading is the better one.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
import pywt
from scipy import fft, ndimage
from scipy.special import gammainc, gammaincinv

from .transform import Band

PROBE = pywt.Wavelet("sym4")
_DEEPEST = 10
# Adjacent values of a view overlap, and those at even distances have nearly independent noise.
_NEIGHBORS = np.array([1, 0, 1, 0, 1, 0, 0, 0, 1, 0, 1, 0, 1]) / 6
# A value is quiet if its neighbours' mean square is below this many noise variances, as for four
# in five values of pure noise, and if it is not itself among this share of noise's largest.
_QUIET, _CUT = 1.5, 0.0027
_FEWEST_VALUES, _MOST_VALUES = 8, 2**16
# A running median over this many frequencies removes tones, which are about 7 wide, and keeps the
# slopes and edges of filtered noise.
_BACKGROUND_BINS = 21


class Floor(NamedTuple):
    """A reading of the noise's log sd, its standard error, and the share of quiet values."""

    log_sd: float
    error: float
    quiet: float
    # Whether it was read between tones.
    tonal: bool = False


class Spectrogram(NamedTuple):
    middles: np.ndarray
    # Axes are (frame, frequency from 0 to pi). It is relative to the `background`.
    power: np.ndarray
    # The usual power at each frequency, with narrow peaks removed.
    background: np.ndarray

    def variance(self, band: Band) -> float:
        """That of the probe's coefficients, under noise with the background's spectrum."""
        gain = response(PROBE, band.level, "d", np.linspace(0, math.pi, len(self.background)))
        return float(np.average(self.background, weights=gain))

    def floor(self, band: Band, bins: slice) -> Floor:
        """The band's floor, as read in some frequencies with and without the background.

        The higher reading holds: the first is too low if tones have raised the background, and
        the second if a filter has emptied some of the frequencies.
        """
        relative = floor(self.power[:, bins], freedom=2)
        scaled = relative._replace(log_sd=relative.log_sd + math.log(self.variance(band)) / 2)
        return max(scaled, floor((self.power * self.background)[:, bins], freedom=2))


def floors(values: np.ndarray, profile: np.ndarray | None = None) -> dict[Band, Floor]:
    """The noise floor of each band, in units of the `profile` if the noise follows one."""
    found = {}
    for band, part in _details(values).items():
        if profile is not None:
            # Each level has lost the same margin at both ends.
            at = [
                ((length - 1) / 2 + (np.arange(kept) - (kept - 1) / 2) * band.stride / 2)
                for length, kept in zip(values.shape, part.shape, strict=True)
            ]
            part = part / profile[np.ix_(*(each.astype(int) for each in at))]
        found[band] = floor(part**2)
    if not (frames := spectrogram(values)):
        return found
    if profile is not None:
        frames.power[:] /= profile[frames.middles.astype(int), None] ** 2
    top = len(frames.background) - 1
    for band, usual in found.items():
        if top >> band.level >= 4:
            other = frames.floor(band, slice(top >> band.level, top >> (band.level - 1)))
            drop, error = usual.log_sd - other.log_sd, math.hypot(usual.error, other.error)
            # A chirp can also leave the details a right floor, but very few quiet values.
            clearer = usual.quiet < min(0.4, other.quiet - 0.1) and drop > -error
            if drop > 0.1 + 1.5 * error or clearer:
                found[band] = other._replace(error=1.3 * other.error, tonal=True)
    return found


def floor(squares: np.ndarray, freedom: int = 1) -> Floor:
    """The sd of the values whose neighbours look like noise. Each is a mean of `freedom` squares.

    Choosing a value by its neighbours, and not by its own size, leaves pure noise unbiased.
    """
    around = sum(
        ndimage.convolve1d(squares, _NEIGHBORS / squares.ndim, axis, mode="wrap")
        for axis in range(squares.ndim)
    )
    step, shape = squares.size // _MOST_VALUES | 1, freedom / 2
    own, around = squares.ravel()[::step], np.ravel(around)[::step]
    cut = gammaincinv(shape, 1 - _CUT) / shape
    mean_below_cut = gammainc(shape + 1, shape * cut) / (1 - _CUT)
    # Approached from above, so that it does not settle in a lull.
    variance = 1.3 * np.quantile(own, 0.3) * shape / gammaincinv(shape, 0.3)
    quiet = np.ones(len(own), bool)
    for _ in range(12):
        chosen = (around < _QUIET * variance) & (own < cut * variance)
        if chosen.sum() < max(_FEWEST_VALUES, 0.05 * len(own)):
            variance *= 1.5
        else:
            quiet, variance = chosen, own[chosen].mean() / mean_below_cut
    # Matched to the spread of floors in simulations. It grows faster than the count falls.
    error = 1 / math.sqrt(len(own) * quiet.mean() ** 1.5)
    return Floor(0.5 * math.log(variance + 1e-100), error, float(quiet.mean()))


def _details(values: np.ndarray) -> dict[Band, np.ndarray]:
    """Two shifts of each band along each axis, interleaved, and clear of the boundary."""
    filters = {"a": PROBE.dec_lo, "d": PROBE.dec_hi}
    half = PROBE.dec_len // 2
    found: dict[Band, np.ndarray] = {}
    for level in range(1, _DEEPEST + 1):
        if min(values.shape) < PROBE.dec_len + _FEWEST_VALUES:
            break
        parts = {"": values}
        for axis in range(values.ndim):
            inner = (slice(None),) * axis + (slice(half - 1, -half),)
            parts = {
                kind + letter: ndimage.convolve1d(part, filters[letter], axis)[inner]
                for (kind, part), letter in itertools.product(parts.items(), "ad")
            }
        values = parts.pop("a" * values.ndim)[(slice(None, None, 2),) * values.ndim]
        found |= {Band(level, kind): part for kind, part in parts.items()}
    return found


def energy(values: np.ndarray, level: int) -> np.ndarray:
    """The squares of a level's (diagonal) details, each at the point that it lies over."""
    taps = np.array(PROBE.dec_hi)
    for _ in range(level - 1):
        taps = np.convolve(np.kron(taps, [1, 0])[:-1], PROBE.dec_lo)
    middle = round(np.arange(len(taps)) @ taps**2)
    for axis in range(values.ndim):
        values = ndimage.correlate1d(values, taps, axis, origin=middle - len(taps) // 2)
    return values**2


def response(wavelet: pywt.Wavelet, level: int, letter: str, frequencies: np.ndarray) -> np.ndarray:
    """How much of the power at each frequency reaches a level's details or approximations."""
    gain = np.ones(len(frequencies))
    for step in range(level):
        taps = wavelet.dec_hi if letter == "d" and step == level - 1 else wavelet.dec_lo
        gain *= np.abs(np.polyval(taps, np.exp(1j * 2**step * frequencies))) ** 2
    return gain


def spectrogram(values: np.ndarray) -> Spectrogram | None:
    """None for an image, or a signal too short to have one."""
    if values.ndim > 1 or len(values) < 128:
        return None
    # A chirp that sweeps all frequencies is sharpest in frames that go as the root of the length.
    length = 8 * round(min(2.5 * math.sqrt(len(values)), 512) / 8)
    window = np.kaiser(length, 6)
    hop = max(length // 4, len(values) * length // (8 * _MOST_VALUES))
    frames = np.lib.stride_tricks.sliding_window_view(values, length)[::hop]
    # A frame's own level would leak into all its frequencies.
    frames = frames - np.average(frames, axis=1, weights=window, keepdims=True)
    power = np.abs(fft.rfft(frames * window)) ** 2 / (window @ window) + 1e-100
    # The last frequency has one degree of freedom, not two.
    usual = np.pad(np.quantile(power[:, :-1], 0.4, axis=0), (0, 1), "edge")
    background = ndimage.median_filter(usual, _BACKGROUND_BINS, mode="nearest")
    middles = hop * np.arange(len(frames)) + (length - 1) / 2
    return Spectrogram(middles, power / background, background)
