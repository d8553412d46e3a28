"""Wavelet denoising: beside scikit-image, under other noise, and with gaps and channels."""

import functools
import itertools

import numpy as np
import pandas as pd
import pywt
import skimage.data
from scipy.stats import poisson
from skimage.restoration import cycle_spin, denoise_wavelet

import anhib_stan as ah

from .signals import (
    SIGNALS,
    autoregressive,
    hard_threshold,
    pink,
    quick_fit,
    rates,
    score,
    signal,
    tripled,
)

CASES = list(itertools.product(SIGNALS, (512, 2048), (3, 7)))
# The chirps are left out where a rate must be resolved by few counts, or a gap be bridged.
LOCAL = SIGNALS[:7]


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
    error, inside = score(idata, f)
    return {
        "error over BayesShrink's": error.mean() / best_bayes_shrink(y, f),
        "coverage": inside.mean(),
        "divergences": int(idata["sample_stats"]["diverging"].sum()),
    }


def accuracy() -> list[pd.DataFrame]:
    rng = np.random.default_rng(7)
    cases = pd.DataFrame(
        {"signal": name} | _case(signal(name, n, ratio), 1, rng) for name, n, ratio in CASES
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


def _summary(rows: list[dict], *keys: str) -> pd.DataFrame:
    """Geometric means of the error ratios, and means of the rest."""
    table = pd.DataFrame(rows)
    ratios = [name for name in table if name.startswith("error")]
    table[ratios] = np.log(table[ratios])
    means = table.groupby(list(keys), sort=False).mean()
    means[ratios] = np.exp(means[ratios])
    return means.reset_index()


def noise_models() -> list[pd.DataFrame]:
    rng = np.random.default_rng(7)
    return [_correlated(rng), _varying(rng), _counts(rng)]


def _correlated(rng: np.random.Generator) -> pd.DataFrame:
    noises = {f"AR({phi})": functools.partial(autoregressive, phi) for phi in (0.5, 0.7)}
    rows = []
    for kind, noise in (noises | {"1/f": pink}).items():
        for name, n, ratio in CASES:
            y = (f := signal(name, n, ratio)) + noise(n, rng)
            error, inside = score(idata := quick_fit(y), f)
            levels = idata.attrs["levels"]
            samples = np.array([noise(n, rng) for _ in range(30)])
            true = np.std(pywt.swt(samples, "sym4", levels, trim_approx=True)[:0:-1], axis=(1, 2))
            rivals = {
                "MAD, 4 levels": hard_threshold(y, 4),
                "MAD, all levels": hard_threshold(y, levels),
                "true sds": hard_threshold(y, levels, true),
            }
            rows.append(
                {"noise": kind, "n": n, "found": "correlated" in idata.attrs["noise"]}
                | {f"error: {k}": error.mean() / np.mean((v - f) ** 2) for k, v in rivals.items()}
                | {"coverage": inside.mean()}
            )
    return _summary(rows, "noise", "n")


def _varying(rng: np.random.Generator) -> pd.DataFrame:
    rows = []
    for kind, (name, n, ratio) in itertools.product(("tripled", "waves"), CASES):
        f = signal(name, n, ratio)
        sd = tripled(n) if kind == "tripled" else np.exp(0.7 * np.sin(12 * np.arange(n) / n))
        y, loud = f + sd * rng.standard_normal(n), sd > 1
        error, inside = score(idata := quick_fit(y), f)
        rows.append(
            {"noise": kind, "n": n, "found": "varying" in idata.attrs["noise"]}
            | {"error over that with true sds": error.mean() / _error(y, f, sigma=sd)}
            | {"coverage, quiet": inside[~loud].mean(), "coverage, loud": inside[loud].mean()}
        )
    return _summary(rows, "noise", "n")


def _counts(rng: np.random.Generator) -> pd.DataFrame:
    rows = []
    for peak, name, n in itertools.product((0.3, 3, 8, 128), LOCAL, (1024, 1024, 4096)):
        y = rng.poisson(f := rates(name, n, peak))
        error, inside = score(quick_fit(y, family="poisson"), f)
        stable = quick_fit(2 * np.sqrt(y + 3 / 8), sigma=1, noise="white")
        root = ah.estimates(stable)["mean"].to_numpy()
        # The unbiased inverse is the rate whose transformed counts have this mean.
        grid, counts = np.linspace(0, (3 * peak + 9) ** 0.5, 400) ** 2, np.arange(5 * peak + 50)
        means = poisson.pmf(counts, grid[:, None]) @ (2 * np.sqrt(counts + 3 / 8))
        rivals = {"plain": root**2 / 4 - 3 / 8, "unbiased": np.interp(root, means, grid)}
        high = f >= np.quantile(f, 0.9)
        rows.append(
            {"peak rate": peak}
            | {f"error: {k}": error.mean() / np.mean((v - f) ** 2) for k, v in rivals.items()}
            | {"coverage": inside.mean(), "coverage, top tenth": inside[high].mean()}
        )
    return _summary(rows, "peak rate")


def _error(y: np.ndarray, f: np.ndarray, **options: object) -> float:
    return score(quick_fit(y, **options), f)[0].mean()


def layouts() -> list[pd.DataFrame]:
    rng, n = np.random.default_rng(7), 1024
    holes = {
        "20% at random": lambda: rng.random(n) < 0.2,
        "50% at random": lambda: rng.random(n) < 0.5,
        "3 gaps of 50": lambda: np.isin(
            np.arange(n), rng.integers(n - 49, size=(3, 1)) + np.arange(50)
        ),
    }
    gaps = []
    for (kind, hole), name, ratio in itertools.product(holes.items(), LOCAL, (3, 7)):
        f, missing = signal(name, n, ratio), hole()
        y = f + rng.standard_normal(n)
        error, inside = score(quick_fit(np.where(missing, np.nan, y)), f)
        whole = score(quick_fit(y), f)[0]
        gaps.append(
            {"missing": kind, "error where seen": error[~missing].mean() / whole[~missing].mean()}
            | {"coverage, seen": inside[~missing].mean(), "coverage, gaps": inside[missing].mean()}
        )
    uneven = []
    for name, ratio in itertools.product(LOCAL, (3, 7)):
        time = np.sort(rng.random(n))
        f = signal(name, 32 * n, ratio)[(32 * n * time).astype(int)]
        y = f + rng.standard_normal(n)
        error, inside = score(quick_fit(pd.Series(y, time)), f)
        uneven.append(
            {"times": "random", "error over row order's": error.mean() / _error(y, f)}
            | {"coverage": inside.mean()}
        )
    return [_summary(gaps, "missing"), _summary(uneven, "times"), _colours()]


def _colours() -> pd.DataFrame:
    rng, colours = np.random.default_rng(7), []
    for name in ("astronaut", "chelsea", "coffee", "rocket"):
        f = getattr(skimage.data, name)() * 1.0
        y = f + 20 * rng.standard_normal(f.shape)
        error, inside = score(quick_fit(y, channel_axis=-1), f)
        apart = np.mean([_error(y[..., at], f[..., at]) for at in range(3)])
        colours.append(
            {"photograph": name, "error over that apart": error.mean() / apart}
            | {"coverage": inside.mean()}
        )
    return pd.DataFrame(colours)
