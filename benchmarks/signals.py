"""Test signals, kinds of noise, and scores, for the wavelet benchmarks and tests."""

from typing import Any

import numpy as np
import pywt
from scipy.signal import lfilter

import anhib_stan as ah
from anhib_stan.result import Result

SIGNALS = [
    "Blocks",
    "Bumps",
    "HeaviSine",
    "Doppler",
    "Ramp",
    "Piece-Regular",
    "Piece-Polynomial",
    "MishMash",
    "LinChirp",
]


def signal(name: str, n: int, sd: float = 5) -> np.ndarray:
    f = pywt.data.demo_signal(name, n)[:n]
    return sd * f / f.std()


def rates(name: str, n: int, peak: float) -> np.ndarray:
    """A signal scaled to run from 1 / peak to peak, or from peak / 10 if that is less."""
    f, least = signal(name, n), min(1 / peak, peak / 10)
    return least + (peak - least) * (f - f.min()) / np.ptp(f)


def autoregressive(phi: float, n: int, rng: np.random.Generator) -> np.ndarray:
    """AR(1) noise with sd 1."""
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.standard_normal(n + 200))[200:]


def pink(n: int, rng: np.random.Generator) -> np.ndarray:
    """1/f noise with mean 0 and sd 1."""
    amplitude = np.append(0, np.arange(1, n // 2 + 1) ** -0.5)
    noise = np.fft.irfft(amplitude * np.fft.rfft(rng.standard_normal(n)), n)
    return noise / noise.std()


def tripled(n: int) -> np.ndarray:
    """A noise sd of 1 that is 3 in the last 30%."""
    return np.where(np.arange(n) < 0.7 * n, 1.0, 3.0)


def hard_threshold(y: np.ndarray, levels: int, sds: np.ndarray | None = None) -> np.ndarray:
    """The translation-invariant universal threshold. A level's sd is given, or is its MAD."""
    smooth, *details = pywt.swt(y, "sym4", levels, trim_approx=True)
    for at, d in enumerate(details[::-1]):
        sd = np.median(np.abs(d)) / 0.6745 if sds is None else sds[at]
        d *= np.abs(d) > sd * np.sqrt(2 * np.log(len(y)))
    return pywt.iswt([smooth, *details], "sym4")


def quick_fit(y: Any, **options: Any) -> Result:
    """The default model from one short chain. Its estimates are averaged exactly over the draws."""
    short = {"chains": 1, "warmup": 60, "draws": 40, "adapt_delta": 0.7, "keep_draws": False}
    return ah.wavelet(y, seed=1, progress=False, **short | options)


def score(idata: Result, f: Any, **options: Any) -> tuple[np.ndarray, np.ndarray]:
    """At each point, the squared error and whether the 95% band holds f."""
    table, truth = ah.estimates(idata, **options), np.ravel(f)
    mean, lower, upper = (table[name].to_numpy() for name in ("mean", "lower", "upper"))
    return (mean - truth) ** 2, (lower <= truth) & (truth <= upper)
