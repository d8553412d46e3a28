"""Plots of normal means."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..result import Result, group
from ..summaries import estimates
from .canvas import MOST_MARKS, check_setup, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_estimates(idata: Result, prob: float = 0.95, ax: "Axes | None" = None) -> "Axes":
    """The posterior means and intervals of normal means, against the observations."""
    check_setup(idata, "means", "plot_estimates")
    table, x = estimates(idata, prob), group(idata, "observed_data")["x"].to_numpy()
    shown = np.arange(len(x))
    if len(x) > MOST_MARKS:
        # One point for each small cell of the picture, so that no outlier is lost.
        cells = [(500 * (v - v.min()) / (np.ptp(v) or 1)).astype(int) for v in (x, table["mean"])]
        shown = np.unique(501 * cells[0] + cells[1], return_index=True)[1]
    x, table, crowded = x[shown], table.iloc[shown], len(shown) > 300
    ax = new_axes(ax)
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
