"""Plots of coefficients with their intervals."""

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ..inputs import check_count
from ..result import Result, setup_of
from ..summaries import estimates
from .canvas import legend, new_axes, shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes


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
    ax = new_axes(ax, (7, 1.3 + len(rows) * (0.15 + 0.09 * len(tables))))
    ax.axvline(center, color="0.7", linewidth=0.8)
    offsets = (np.arange(len(tables)) - (len(tables) - 1) / 2) * 0.7 / len(tables)
    marks = []
    for at, (table, marker) in enumerate(zip(tables, itertools.cycle("osD^vP<>X"))):
        shown, height = table.iloc[rows], np.arange(len(rows)) + offsets[at]
        ax.hlines(height, shown["lower"], shown["upper"], f"C{at}", linewidth=1.2)
        marks += ax.plot(shown["mean"], height, marker, color=f"C{at}", ms=4)
    ax.set_yticks(range(len(rows)), [shorten(name) for name in first.index[rows]], parse_math=False)
    left_out = f"\n(the clearest {len(rows)} of {len(first):,})" * (len(rows) < len(first))
    ax.set(xlabel=f"mean and {100 * prob:g}% interval{left_out}", ylim=(len(rows) - 0.5, -0.5))
    if len(fits) > 1:
        legend(ax, marks, fits)
    return ax
