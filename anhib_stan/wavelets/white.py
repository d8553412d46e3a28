"""The level of white noise in a signal or an image."""

import math

import numpy as np
import pywt
from scipy import fft

from ..mixture.noise import ASK, Noise, estimate_noise
from . import probes
from .transform import Band

_FEWEST_DETAILS = 4
_MOST_DETAILS = 200_000
# A spectrogram's floor must lie this far below the details' reading, in log sd, beyond its error.
_TONAL_MARGIN = 0.15


def finest_details(values: np.ndarray, wavelet: pywt.Wavelet) -> np.ndarray:
    """The finest (for an image, diagonal) details that do not touch the boundary."""
    details = pywt.dwtn(values, wavelet, "zero")["d" * values.ndim]
    details = details[tuple(slice(wavelet.dec_len // 2 - 1, n // 2) for n in values.shape)]
    # Some filters are tabulated to 12 digits, which must not pass for noise.
    return np.where(np.abs(details) > 1e-10 * np.median(np.abs(values)), details, 0.0)


def white_noise(values: np.ndarray, wavelet: pywt.Wavelet) -> Noise:
    """The noise level of centred data, from the finest details of two shifts."""
    shifted = values[(slice(1, None),) * values.ndim]
    shifts = [finest_details(part, wavelet) for part in (values, shifted)]
    if shifts[1].size < _FEWEST_DETAILS:
        raise ValueError(f"y is too short to show its noise level under {wavelet.name}. {ASK}")
    usual = pooled_noise(shifts)
    # Signal can only raise the estimate. A tone or a chirp that fills the finest level is sparse
    # in cosines, over the whole length or over short blocks, while white noise stays white.
    readings = [pooled_noise([_cosines(part, power) for part in shifts]) for power in (0.5, 1)]
    if frames := probes.spectrogram(values / usual.sigma):
        floor = frames.floor(Band(1, "d"), slice(len(frames.background) // 4, -1))
        if floor.log_sd < -_TONAL_MARGIN - floor.error:
            readings.append(Noise(usual.sigma * math.exp(floor.log_sd), floor.error))
    lowest = min(readings)
    return lowest if math.log(usual.sigma / lowest.sigma) > 2 * usual.log_sd else usual


def pooled_noise(shifts: list[np.ndarray]) -> Noise:
    samples = [part.ravel()[:: part.size // _MOST_DETAILS | 1] for part in shifts]
    # With one sign for y and -y, both get the very same level.
    found = [estimate_noise(math.copysign(1, sample.sum()) * sample) for sample in samples]
    return Noise(*np.mean(found, axis=0).tolist())


def _cosines(details: np.ndarray, power: float) -> np.ndarray:
    """The orthonormal cosine transform in blocks whose sides are the lengths to a power."""
    for axis, length in enumerate(details.shape):
        blocks = np.array_split(details, round(length ** (1 - power)), axis)
        details = np.concatenate([fft.dct(b, axis=axis, norm="ortho") for b in blocks], axis)
    return details
