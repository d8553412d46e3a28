"""Wavelet denoising: beside scikit-image, under other noise, and with gaps and channels."""

import functools
import itertools
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pywt
import skimage.data
from scipy.stats import poisson
from skimage.restoration import cycle_spin, denoise_wavelet

import anhib_stan as ah

from .held_out_signals import HELD_OUT, PHOTOGRAPHS, held_out
from .signals import (
    SIGNALS,
    autoregressive,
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
NOISES = {
    "white": lambda n, rng: rng.standard_normal(n),
    "AR(0.6)": functools.partial(autoregressive, 0.6),
    "1/f": pink,
    "tripled": lambda n, rng: tripled(n) * rng.standard_normal(n),
}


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


def held_out_cases(repeats: int = 5) -> Iterator[tuple[dict, np.ndarray, np.ndarray]]:
    """The labels, the signal and the noise of each data set."""
    rng = np.random.default_rng(7)
    for n, kind, name in itertools.product((128, 512, 2048, 8192), NOISES, HELD_OUT):
        for _ in range(repeats):
            yield {"noise": kind, "n": n, "signal": name}, held_out(name, n), NOISES[kind](n, rng)
    for name, sigma in itertools.product(PHOTOGRAPHS, (10, 25)):
        f = getattr(skimage.data, name)() * 1.0
        labels = {"noise": f"white, {sigma}", "n": "image", "signal": name}
        yield labels, f, sigma * rng.standard_normal(f.shape)


def held_out_row(f: np.ndarray, noise: np.ndarray) -> dict[str, float]:
    idata = quick_fit(f + noise, draws=100, keep_draws=f.ndim == 1)
    error, inside = score(idata, f)
    whole = score(idata, f, simultaneous=True)[1].all() if f.ndim == 1 else np.nan
    row = {"error over raw": error.mean() / np.mean(noise**2), "coverage": inside.mean()}
    return row | {"whole curve": 1.0 * whole, "mean sd": float(idata["signal"]["sd"].mean())}


def noise_models() -> list[pd.DataFrame]:
    rows = [labels | held_out_row(f, noise) for labels, f, noise in held_out_cases()]
    cases = _summary(rows, "noise", "n", "signal")
    table = _summary(cases.drop(columns="signal").to_dict("records"), "noise", "n")
    return [table, cases[cases["error over raw"] > 1], _counts(np.random.default_rng(7))]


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
