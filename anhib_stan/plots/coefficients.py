"""Plots of coefficients with their intervals, and of credible sets."""

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from ..inputs import check_count, check_flag, check_number
from ..linear import credible_sets
from ..linear.results.table import ratio_name
from ..result import Result, group, setup_of
from ..summaries import estimates
from .canvas import legend, new_axes, shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_coefficients(
    fits: Result | Mapping[str, Result],
    prob: float = 0.95,
    most: int = 30,
    ax: "Axes | None" = None,
    *,
    sort: bool = False,
    standardize: bool = False,
    exponentiate: bool = False,
    level: float = 0.05,
) -> "Axes":
    """Coefficients, or means, with intervals: from one fit, a dict of fits, or a comparison.

    Args:
        fits: Regressions, or fits of normal means.
        prob: The probability of the intervals.
        most: Of more rows than this, those furthest from the centre for their sd are shown.
        ax: Where to draw.
        sort: Whether the largest effects come first, in place of the data's order.
        standardize: Whether to show a regression's coefficients for one sd of each predictor.
        exponentiate: Whether to show odds, rate or hazard ratios, by their medians on a log axis.
        level: A mark is filled if its local false sign rate is at most this.
    """
    fits = getattr(fits, "fits", fits)
    fits = fits if isinstance(fits, dict) else {"": fits}
    if not fits or "wavelet" in map(setup_of, fits.values()):
        raise ValueError(
            "fits must be regressions or normal means. Use plot_signal for a wavelet fit."
        )
    level, standardize = check_number("level", level, 0, 1), check_flag("standardize", standardize)
    tables = [_table(result, prob, standardize, exponentiate) for result in fits.values()]
    if not all(table.index.equals(tables[0].index) for table in tables):
        if not all(table.index.is_unique for table in tables):
            raise ValueError("fits must have the same predictors, or no name twice.")
        index = pd.concat(tables).index.unique()
        tables = [table.reindex(index) for table in tables]
    first = tables[0]
    if first.empty:
        raise ValueError("fits have no coefficients to show.")
    center = first.attrs.get("center", 0.0)
    clarity = np.fmax.reduce([table["clarity"].to_numpy() for table in tables])
    rows = np.sort(np.argsort(-clarity)[: check_count("most", most, 1, 1000)])
    if check_flag("sort", sort):
        rows = rows[np.argsort(-np.abs(first["mean"].to_numpy()[rows] - center), kind="stable")]

    ax = new_axes(ax, (7, 1.7 + len(rows) * (0.15 + 0.09 * len(tables))))
    if exponentiate:
        _ratio_axis(ax, pd.concat([table.iloc[rows] for table in tables]))
        for table in tables:
            table[["mean", "lower", "upper"]] = np.exp(table[["mean", "lower", "upper"]])
    reference = ax.axvline(
        1 if exponentiate else center, color="0.6", linewidth=0.8, linestyle="--"
    )
    offsets = (np.arange(len(tables)) - (len(tables) - 1) / 2) * 0.7 / len(tables)
    marks = []
    for at, (table, marker) in enumerate(zip(tables, itertools.cycle("osD^vP<>X"))):
        shown, height = table.iloc[rows], np.arange(len(rows)) + offsets[at]
        ax.hlines(height, shown["lower"], shown["upper"], f"C{at}", linewidth=1.2)
        mean, selected = shown["mean"].to_numpy(), shown["lfsr"].to_numpy() <= level
        ax.plot(mean, height, marker, color=f"C{at}", markerfacecolor="white", ms=4.5)
        marks += ax.plot(mean[selected], height[selected], marker, color=f"C{at}", ms=4.5)
    ax.set_yticks(range(len(rows)), [shorten(name) for name in first.index[rows]], parse_math=False)
    point = f"{ratio_name(next(iter(fits.values())))}: median" if exponentiate else "mean"
    label = f"{point} and {100 * prob:g}% interval" + ", for one sd of the predictor" * standardize
    ax.set(xlabel=label, ylim=(len(rows) - 0.5, -0.5))
    if len(rows) < len(first):
        ax.set_ylabel(f"the clearest {len(rows)} of {len(first):,}")
    names = list(fits) if len(fits) > 1 else []
    filled = ax.plot([], [], "o", color="0.3", ms=4.5) if names else []
    null = "no effect" if exponentiate else f"centre, {center:.3g}" if center else "zero"
    legend(ax, [*marks, *filled, reference], [*names, f"filled: lfsr ≤ {level:g}", null])
    return ax


def _ratio_axis(ax: "Axes", logs: pd.DataFrame) -> None:
    """A log axis with plain numbers, at 1, 2 and 5 in each decade if there is room."""
    from matplotlib import ticker

    decades = (max(logs["upper"].max(), 0) - min(logs["lower"].min(), 0)) / np.log(10)
    ax.set_xscale("log")
    ax.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if decades < 3 else (1,)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(ticker.NullFormatter())


def _table(result: Result, prob: float, standardize: bool, ratios: bool) -> pd.DataFrame:
    """For `ratios` it is still on the log scale, with the median in place of the mean."""
    table = estimates(result, prob)
    table["clarity"] = (table["mean"] - table.attrs.get("center", 0.0)).abs() / table["sd"]
    if check_flag("exponentiate", ratios):
        table["mean"] = np.log(estimates(result, prob, exponentiate=True)["median"].to_numpy())
    if standardize:
        if setup_of(result) != "regression" or "spread" not in group(result, "predictors"):
            raise ValueError("standardize needs a regression, of format 2 or later.")
        spread = group(result, "predictors")["spread"].to_numpy()
        table[["mean", "sd", "lower", "upper"]] *= spread[:, None]
    return table


def plot_credible_sets(idata: Result, level: float = 0.05, ax: "Axes | None" = None) -> "Axes":
    """Each predictor's evidence against its position, with the members of each set in colour."""
    sets, table = credible_sets(idata, level), estimates(idata)
    # One draw in all is the least rate that the draws can show.
    evidence = -np.log10(
        np.maximum(table["lfsr"].to_numpy(), 1 / idata["sample_stats"]["diverging"].size)
    )
    ax = new_axes(ax, (8, 4.5))
    ax.plot(evidence, ".", color="0.7", ms=3, rasterized=len(table) > 4000)
    marks = [ax.axhline(-np.log10(level), color="0.6", linewidth=0.8, linestyle="--")]
    labels = [f"lfsr of {level:g} on its own"]
    for (number, members), marker in zip(sets.groupby("set"), itertools.cycle("osD^vP<")):
        at = members["position"].to_numpy()
        marks += ax.plot(at, evidence[at], marker, markerfacecolor="none", ms=6)
        others = f" and {len(at) - 1} more" * (len(at) > 1)
        labels.append(f"{number}: {members.index[0]}{others}")
    ax.set(xlabel="position of the predictor", ylabel="−log₁₀ lfsr", ylim=(-0.1, None))
    # The clearest sets, since a longer legend would leave no room for the plot.
    legend(ax, marks[:12], labels[:12])
    return ax
