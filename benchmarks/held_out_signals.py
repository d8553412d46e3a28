"""Signals on which no part of the wavelet fit was developed. Do not tune anything on them."""

from collections.abc import Callable

import numpy as np
import pywt
import skimage.data
from scipy.interpolate import CubicSpline
from statsmodels.datasets import co2, sunspots

_FORMULAS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "two waves": lambda t: 2 * np.cos(4 * np.pi * t) + np.cos(24 * np.pi * t),
    "blip": lambda t: 2 * t + np.exp(-100 * (t - 0.3) ** 2) - 2 * (t > 0.8),
    "cusps": lambda t: np.sqrt(np.abs(t - 0.37)) - 0.6 * np.abs(t - 0.72),
    "spectral lines": lambda t: sum(
        height / (1 + ((t - at) / width) ** 2)
        for at, width, height in [
            (0.2, 0.02, 2),
            (0.47, 0.006, 3),
            (0.52, 0.01, 1),
            (0.8, 0.004, 4),
        ]
    ),
    "sawtooth": lambda t: 5.3 * t % 1,
    "ringdown": lambda t: (t > 0.25) * np.exp(-6 * t) * np.sin(130 * (t - 0.25)),
    "tone": lambda t: np.sin(0.9 * len(t) * t),
    "falling chirp": lambda t: np.sin(np.pi * t) * np.cos(0.6 * len(t) * (1 - t) ** 3),
}
_RECORDS: dict[str, Callable[[], np.ndarray]] = {
    "electrocardiogram": pywt.data.ecg,
    "carbon dioxide": lambda: co2.load_pandas().data["co2"].interpolate().to_numpy(),
    "sunspots": lambda: sunspots.load_pandas().data["SUNACTIVITY"].to_numpy(),
    "scan line": lambda: skimage.data.coins()[118:123].mean(axis=0),
}
HELD_OUT = [*_FORMULAS, *_RECORDS]
PHOTOGRAPHS = ["coins", "moon", "text", "clock"]


def held_out(name: str, n: int, sd: float = 5) -> np.ndarray:
    """A record gives its first n values, or all of them interpolated if it has fewer."""
    if name in _FORMULAS:
        f = _FORMULAS[name]((np.arange(n) + 0.5) / n)
    else:
        record = _RECORDS[name]()[:n]
        f = CubicSpline(np.linspace(0, 1, len(record)), record)(np.linspace(0, 1, n))
    return sd * (f - f.mean()) / f.std()
