"""Plots of results and of priors. Each draws on `ax`, or on a new figure, and returns the axes."""

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from .inputs import check_count, check_name
from .priors import Priors, as_prior, named
from .result import Result, group, setup_of
from .summaries import estimates
from .theory import prior_density, shrinkage_curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# More marks than a figure has pixels only cost time.
_MOST_MARKS = 4000
_LONGEST_LABEL = 40
_DENSITY_AXES = {
    "theta": (np.linspace(-4, 4, 400), r"$\theta$"),
    "kappa": (np.linspace(0.002, 0.998, 250), r"$\kappa$"),
    "lambda2": (np.linspace(0.01, 4, 250), r"$\lambda^2$"),
}


def plot_estimates(idata: Result, prob: float = 0.95, ax: "Axes | None" = None) -> "Axes":
    """The posterior means and intervals of normal means, against the observations."""
    _check_setup(idata, "means", "plot_estimates")
    table, x = estimates(idata, prob), group(idata, "observed_data")["x"].to_numpy()
    shown = np.arange(len(x))
    if len(x) > _MOST_MARKS:
        # One point for each small cell of the picture, so that no outlier is lost.
        cells = [(500 * (v - v.min()) / (np.ptp(v) or 1)).astype(int) for v in (x, table["mean"])]
        shown = np.unique(501 * cells[0] + cells[1], return_index=True)[1]
    x, table, crowded = x[shown], table.iloc[shown], len(shown) > 300
    ax = _axes(ax)
    ax.plot(*[[x.min(), x.max()]] * 2, ":", color="0.4", label="no shrinkage")
    ax.axhline(table.attrs["center"], color="0.8", linewidth=0.8, zorder=0)
    interval: dict[str, Any] = {
        "alpha": 0.2 if crowded else 0.4,
        "label": f"{100 * prob:g}% interval",
    }
    ax.vlines(x, table["lower"], table["upper"], "C0", linewidth=1, **interval)
    ax.plot(x, table["mean"], ".", color="navy", ms=2 if crowded else 5, label="posterior mean")
    ax.set(xlabel="observation", ylabel="estimate")
    ax.legend(loc="upper left")
    return ax


def plot_signal(idata: Result, prob: float = 0.95, ax: "Axes | None" = None) -> "Axes":
    """A denoised signal with its band over the data, or a denoised image."""
    _check_setup(idata, "wavelet", "plot_signal")
    table, y = estimates(idata, prob), group(idata, "observed_data")["y"].to_numpy()
    ax = _axes(ax, (8, 4) if y.ndim == 1 else (6, 5))
    if y.ndim == 2:
        ax.figure.colorbar(ax.imshow(table["mean"].to_numpy().reshape(y.shape), "gray"), ax=ax)
        return ax
    time = table.index.to_timestamp() if isinstance(table.index, pd.PeriodIndex) else table.index
    if time.dtype.kind not in "iufM" or time.hasnans:
        time = pd.RangeIndex(len(y))
    starts = np.arange(0, len(y), -(-len(y) // _MOST_MARKS))

    def envelope(low: Any, high: Any, **style: Any) -> None:
        ends = (
            np.minimum.reduceat(np.asarray(low), starts),
            np.maximum.reduceat(np.asarray(high), starts),
        )
        ax.fill_between(time[starts], *ends, **style)

    if len(starts) == len(y):
        ax.plot(time, y, ".", color="0.65", ms=2, label="data", zorder=0)
    else:
        envelope(y, y, color="0.85", linewidth=0, label="data")
    band = f"{100 * prob:g}% band"
    envelope(table["lower"], table["upper"], color="C0", alpha=0.4, linewidth=0, label=band)
    ax.plot(time, table["mean"], color="navy", linewidth=0.8, label="posterior mean")
    ax.set_xlabel(_shorten(time.name or "time"), parse_math=False)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return ax


def plot_coefficients(
    fits: Result | Mapping[str, Result],
    prob: float = 0.95,
    most: int = 30,
    ax: "Axes | None" = None,
) -> "Axes":
    """Coefficients, or means, with intervals: from one fit, a dict of fits, or a comparison.

    Of more than `most` rows, those furthest from the centre for their sd are shown.
    """
    fits = getattr(fits, "fits", fits)
    fits = fits if isinstance(fits, dict) else {"": fits}
    if not fits or "wavelet" in map(setup_of, fits.values()):
        raise ValueError(
            "fits must be regressions or normal means. Use plot_signal for a wavelet fit."
        )
    tables = [estimates(result, prob) for result in fits.values()]
    first = tables[0]
    if not all(table.index.equals(first.index) for table in tables):
        raise ValueError("fits must all have the same predictors, in the same order.")
    center = first.attrs.get("center", 0.0)
    clarity = np.fmax.reduce([((t["mean"] - center).abs() / t["sd"]).to_numpy() for t in tables])
    rows = np.sort(np.argsort(-clarity)[: check_count("most", most, 1, 1000)])
    ax = _axes(ax, (7, 1.3 + len(rows) * (0.15 + 0.09 * len(tables))))
    ax.axvline(center, color="0.7", linewidth=0.8)
    offsets = (np.arange(len(tables)) - (len(tables) - 1) / 2) * 0.7 / len(tables)
    marks = []
    for at, (table, marker) in enumerate(zip(tables, itertools.cycle("osD^vP<>X"))):
        shown, height = table.iloc[rows], np.arange(len(rows)) + offsets[at]
        ax.hlines(height, shown["lower"], shown["upper"], f"C{at}", linewidth=1.2)
        marks += ax.plot(shown["mean"], height, marker, color=f"C{at}", ms=4)
    ax.set_yticks(
        range(len(rows)), [_shorten(name) for name in first.index[rows]], parse_math=False
    )
    left_out = f"\n(the clearest {len(rows)} of {len(first):,})" * (len(rows) < len(first))
    ax.set(xlabel=f"mean and {100 * prob:g}% interval{left_out}", ylim=(len(rows) - 0.5, -0.5))
    if len(fits) > 1:
        _legend(ax, marks, fits)
    return ax


def plot_prior(
    priors: Priors = "anhib", of: str = "theta", at: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """The densities of "theta", "kappa" or "lambda2" under one prior or several."""
    usual, symbol = _DENSITY_AXES[check_name("of", of, _DENSITY_AXES)]
    points = usual if at is None else at
    priors = {label: as_prior(prior) for label, prior in named(priors).items()}
    curves = {label: prior_density(prior, points, of) for label, prior in priors.items()}
    ax = _curves(_axes(ax), points, curves)
    # A pole would flatten everything else.
    heights = np.array(list(curves.values()))
    top = min(heights.max() * 1.05, 2 * np.quantile(heights, 0.9, axis=1, method="lower").max())
    ax.set(xlabel=symbol, ylabel="density", ylim=(0, top or 1))
    return ax


def plot_shrinkage(priors: Priors = "anhib", x: Any = None, ax: "Axes | None" = None) -> "Axes":
    """E[theta | x] for one observation, under one prior or several."""
    points = np.linspace(-8, 8, 161) if x is None else x
    priors = {label: as_prior(prior) for label, prior in named(priors).items()}
    curves = {label: shrinkage_curve(prior, points) for label, prior in priors.items()}
    ax = _curves(_axes(ax), points, curves)
    ax.plot(points, points, ":", color="0.4", zorder=0)
    ax.set(xlabel="$x$", ylabel=r"$E[\theta \mid x]$")
    return ax


def _check_setup(idata: Result, wanted: str, plot: str) -> None:
    if setup_of(idata) != wanted:
        raise ValueError(f"idata is a {setup_of(idata)} fit, and {plot} needs a {wanted} fit.")


def _axes(ax: "Axes | None", size: tuple[float, float] = (6, 4.5)) -> "Axes":
    import matplotlib.pyplot as plt

    return plt.subplots(figsize=size, layout="constrained")[1] if ax is None else ax


def _curves(ax: "Axes", points: Any, curves: dict[str, np.ndarray]) -> "Axes":
    styles = zip(curves.values(), itertools.cycle(["-", "--", "-."]))
    _legend(ax, [ax.plot(points, curve, style)[0] for curve, style in styles], curves)
    return ax


def _legend(ax: "Axes", marks: list[Any], labels: Any) -> None:
    for text in ax.legend(
        marks, [_shorten(label) for label in labels], fontsize="small"
    ).get_texts():
        text.set_parse_math(False)


def _shorten(label: Any) -> str:
    """Long labels lose their middle, since they often differ only at the end."""
    text, half = str(label), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}"
