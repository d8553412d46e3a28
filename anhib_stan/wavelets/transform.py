"""Every shift of an orthogonal wavelet transform at once, in one or two dimensions."""

import functools
import itertools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pywt
from scipy import fft


class Band(NamedTuple):
    """A level (1 is the finest) and, for each axis, "d" for detail or "a" for approximation."""

    level: int
    kind: str

    @property
    def stride(self) -> int:
        """Coefficients this far apart belong to one shift, so their noise is independent."""
        return 2**self.level


class Transform:
    """The undecimated transform, on a circle that holds the data and any padding after them.

    A band has a coefficient at every point. Those at `shift + stride * k` are the coefficients
    that PyWavelets' periodized transform gives for the circle rolled back by `shift`.
    """

    def __init__(
        self, shape: tuple[int, ...], wavelet: pywt.Wavelet, levels: int, periodic: bool
    ) -> None:
        self.shape, self.wavelet, self.levels, self.periodic = shape, wavelet, levels, periodic
        self.circle = tuple(self._circumference(length) for length in shape)
        self.data = tuple(slice(length) for length in shape)
        smooth, *kinds = map("".join, itertools.product("ad", repeat=len(shape)))
        self.scaling = Band(levels, smooth)
        self.bands = [Band(level, kind) for level in range(1, levels + 1) for kind in kinds]
        atom = self._atom = functools.cache(functools.partial(_atom, wavelet))
        self._fourier = functools.cache(
            lambda kind, length, letter, level, power: kind(atom(length, level, letter)[0] ** power)
        )

    def _circumference(self, length: int) -> int:
        stride = 2**self.levels
        if self.periodic and length % stride == 0:
            return length
        # Enough to keep the seam, where the two paddings meet, out of the widest atom's bulk.
        padding = min(max(2, self.wavelet.dec_len // 2) * stride, length)
        return stride * fft.next_fast_len(-(-(length + padding) // stride), real=True)

    def spectrum(self, band: Band, power: int = 1) -> np.ndarray:
        """The real Fourier transform of the band's atom to a power."""
        *others, last = zip(self.circle, band.kind, strict=True)
        factors = [self._fourier(fft.fft, *axis, band.level, power) for axis in others]
        factors.append(self._fourier(fft.rfft, *last, band.level, power))
        return functools.reduce(np.multiply.outer, factors)

    def center(self, band: Band) -> np.ndarray:
        """How far along each axis a coefficient's atom lies from the coefficient's index."""
        axes = zip(self.circle, band.kind, strict=True)
        return np.array([self._atom(length, band.level, letter)[1] for length, letter in axes])

    def inside(self, band: Band, step: int) -> tuple[np.ndarray, ...]:
        """An index of the coefficients at multiples of `step` whose atoms lie over the data."""
        kept = []
        for length, around, center in zip(self.shape, self.circle, self.center(band), strict=True):
            at = np.arange(0, around, step)
            kept.append(at[(at + round(center)) % around < length])
        return np.ix_(*kept)

    def over_data(self, band: Band, values: np.ndarray) -> np.ndarray:
        """At each point of the data, the band's value whose atom lies over it."""
        return np.roll(values, self.center(band).round().astype(int), range(values.ndim))[self.data]

    def analyze(
        self, values: np.ndarray, scaling: bool = False, power: int = 1
    ) -> dict[Band, np.ndarray]:
        """The products of the data with the details' atoms to a power, and the scaling band's."""
        extra = np.subtract(self.circle, self.shape)
        widths = np.column_stack([extra // 2, extra - extra // 2])
        padded = np.pad(values, widths, "wrap" if self.periodic else "symmetric")
        spectrum = fft.rfftn(np.roll(padded, -widths[:, 0], range(values.ndim)))
        return {
            band: fft.irfftn(spectrum * self.spectrum(band, power).conj(), self.circle)
            for band in self.bands + [self.scaling] * scaling
        }

    def averages(self, field: np.ndarray) -> dict[Band, np.ndarray]:
        """The mean of a field under each squared atom. Of variances, that is the coefficient's."""
        means = self.analyze(field, scaling=True, power=2)
        return {band: mean.clip(field.min(), field.max()) for band, mean in means.items()}

    def superpose(
        self, bands: Iterable[tuple[Band, np.ndarray]], invariant: bool, power: int = 1
    ) -> np.ndarray:
        """Coefficients times atoms to a power, summed: over all shifts on average, or shift 0."""
        total = 0
        for band, values in bands:
            if invariant:
                weighted = values / band.stride**values.ndim
            else:
                weighted = np.zeros(self.circle)
                lattice = (slice(None, None, band.stride),) * values.ndim
                weighted[lattice] = values[lattice]
            total += fft.rfftn(weighted) * self.spectrum(band, power)
        return fft.irfftn(total, self.circle)[self.data]

    def decimate(self, band: Band, values: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        """A band's coefficients in each shift, along a new first axis. `shifts` has a row each."""
        # No shift reaches the coarsest stride, so that much wrapping is enough.
        wrapped = np.pad(values, (0, self.scaling.stride), "wrap")
        windows = np.lib.stride_tricks.sliding_window_view(wrapped, self.circle)
        lattice: Any = (..., *[slice(None, None, band.stride)] * values.ndim)
        return windows[lattice][tuple(shifts.T)]

    def invert(self, bands: Mapping[Band, np.ndarray], shifts: np.ndarray) -> np.ndarray:
        """The signals whose coefficients are laid out as by `decimate`. Missing bands are 0."""
        axes = tuple(range(1, len(self.shape) + 1))
        rolled: Any = bands.get(self.scaling)
        for level in range(self.levels, 0, -1):
            parts = {band.kind: bands[band] for band in self.bands if band.level == level}
            parts[self.scaling.kind] = rolled
            rolled = pywt.idwtn(parts, self.wavelet, "periodization", axes)
        signals = np.empty((len(shifts), *self.shape))
        for row, shift in enumerate(shifts):
            signals[row] = np.roll(rolled[row], shift, range(len(axes)))[self.data]
        return signals


def _atom(wavelet: pywt.Wavelet, length: int, level: int, letter: str) -> tuple[np.ndarray, float]:
    """The basis function of the first coefficient on a circle, and the centre of its energy."""
    values = np.eye(1, length >> level)[0]
    for step in range(level):
        pair = (None, values) if step == 0 and letter == "d" else (values, None)
        values = pywt.idwt(*pair, wavelet, "periodization")
    position = (np.arange(length) + length // 2) % length - length // 2
    return values, float(position @ values**2)
