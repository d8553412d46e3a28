"""Plots of wavelet fits."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..result import Result, group
from ..summaries import estimates
from .canvas import MOST_MARKS, check_setup, new_axes, shorten

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_signal(idata: Result, prob: float = 0.95, ax: "Axes | None" = None) -> "Axes":
    """A denoised signal with its band over the data, or a denoised image."""
    check_setup(idata, "wavelet", "plot_signal")
    table, y = estimates(idata, prob), group(idata, "observed_data")["y"].to_numpy()
    ax = new_axes(ax, (8, 4) if y.ndim == 1 else (6, 5))
    if y.ndim == 2:
        ax.figure.colorbar(ax.imshow(table["mean"].to_numpy().reshape(y.shape), "gray"), ax=ax)
        return ax
    time = table.index.to_timestamp() if isinstance(table.index, pd.PeriodIndex) else table.index
    if time.dtype.kind not in "iufM" or time.hasnans:
        time = pd.RangeIndex(len(y))
    starts = np.arange(0, len(y), -(-len(y) // MOST_MARKS))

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
    ax.set_xlabel(shorten(time.name or "time"), parse_math=False)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return ax
