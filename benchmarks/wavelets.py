"""Wavelet denoising beside scikit-image."""

import numpy as np
import pandas as pd
import pywt
from skimage.restoration import cycle_spin, denoise_wavelet

import anhib_stan as ah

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


def best_bayes_shrink(y: np.ndarray, f: np.ndarray) -> float:
    """BayesShrink's mean squared error with sym4 and 16 shifts, at the depth that suits f best."""
    errors = []
    for levels in range(1, pywt.dwtn_max_level(y.shape, "sym4") + 1):
        settings = {"wavelet": "sym4", "wavelet_levels": levels}
        found = cycle_spin(
            y, denoise_wavelet, 15 if y.ndim == 1 else 3, func_kw=settings, workers=1
        )
        errors.append(np.mean((found - f) ** 2))
    return min(errors)


def _case(f: np.ndarray, sigma: float, rng: np.random.Generator) -> dict[str, float]:
    y = f + sigma * rng.standard_normal(f.shape)
    idata = ah.wavelet(y, seed=1, keep_draws=False, progress=False)
    table = ah.estimates(idata)
    return {
        "error over BayesShrink's": np.mean((table["mean"] - f.ravel()) ** 2)
        / best_bayes_shrink(y, f),
        "coverage": np.mean((table["lower"] < f.ravel()) & (f.ravel() < table["upper"])),
        "divergences": int(idata["sample_stats"]["diverging"].sum()),
    }


def accuracy() -> list[pd.DataFrame]:
    rng = np.random.default_rng(7)
    cases = pd.DataFrame(
        {"signal": name} | _case(f := pywt.data.demo_signal(name, n)[:n], f.std() / ratio, rng)
        for name in SIGNALS
        for n in (512, 2048)
        for ratio in (3, 7)
    )
    rules = dict(
        zip(cases.columns[1:], [lambda r: np.exp(np.log(r).mean()), "mean", "sum"], strict=True)
    )
    by_signal = (
        pd.concat([cases, cases.assign(signal="all")]).groupby("signal", sort=False).agg(rules)
    )
    images = pd.DataFrame(
        {"image": name, "sigma": sigma} | _case(getattr(pywt.data, name)() * 1.0, sigma, rng)
        for name in ("camera", "ascent", "aero")
        for sigma in (10, 25)
    )
    return [by_signal.reset_index(), images]
