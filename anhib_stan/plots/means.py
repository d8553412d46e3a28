"""Plots of normal means."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..means.fitted import Fitted
from ..mixture.likelihood import log_marginal
from ..result import Result, group
from ..summaries import estimates
from .canvas import MOST_MARKS, check_setup, legend, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Past this many values, only so many of them get an interval.
_MOST_INTERVALS, _SOME_INTERVALS = 300, 60
# The values whose errors and groups stand for all, each under a draw of its own.
_TYPICAL_VALUES = 400


def plot_estimates(idata: Result, prob: float = 0.95, ax: "Axes | None" = None) -> "Axes":
    """The posterior means and intervals of normal means, against the observations.

    Among many values only a few get an interval, and unequal standard errors show as colour.
    """
    check_setup(idata, "means", "plot_estimates")
    data = Fitted.from_result(idata).data_of(idata)
    table = estimates(idata, prob)
    center, x = table.attrs["center"], data.x[data.measured]
    mean, lower, upper = (
        table[name].to_numpy()[data.measured] for name in ("mean", "lower", "upper")
    )
    crowded = len(x) > _MOST_INTERVALS
    shown = _one_per_cell(400, x, mean) if len(x) > MOST_MARKS else np.arange(len(x))
    barred = _one_per_cell(_SOME_INTERVALS, x) if crowded else shown

    ax = new_axes(ax)
    marks: dict[str, Any] = {}
    (marks["no shrinkage"],) = ax.plot(*[[x.min(), x.max()]] * 2, ":", color="0.4")
    ax.axhline(center, color="0.8", linewidth=0.8, zorder=0)
    marks[f"{100 * prob:g}% interval"] = ax.vlines(
        x[barred], lower[barred], upper[barred], "0.5", linewidth=1, alpha=0.5, zorder=1
    )
    if crowded and data.se is not None and np.ptp(se := data.se[data.measured]) > 0:
        dots = ax.scatter(x[shown], mean[shown], 5, se[shown], norm="log", linewidths=0, zorder=2)
        ax.figure.colorbar(dots, ax=ax, label="standard error", format="%g")
    else:
        ax.plot(x[shown], mean[shown], ".", color="navy", ms=3 if crowded else 5)
    ax.set(xlabel="observation", ylabel="posterior mean")
    legend(ax, list(marks.values()), marks)
    return ax


def plot_marginal(idata: Result, bins: Any = None, ax: "Axes | None" = None) -> "Axes":
    """The density of the observations that a fit of normal means implies, over their histogram.

    `bins` is a number of bins across the bulk of the data, or their edges.
    """
    check_setup(idata, "means", "plot_marginal")
    x = group(idata, "observed_data")["x"].to_numpy()
    bins = int(np.clip(2 * np.sqrt(len(x)), 10, 120)) if bins is None else bins
    counts, edges = np.histogram(x, bins, bulk(idata))
    points = np.linspace(edges[0], edges[-1], 300)
    with_signals, without = _replicated_density(idata, points)
    ax = new_axes(ax)
    # Over all the values, those out of sight too, so that it is on the scale of the curves.
    heights = counts / (len(x) * np.diff(edges))
    marks = {
        "observations": ax.stairs(heights, edges, fill=True, color="0.8"),
        "fitted": ax.plot(points, with_signals, color="C0")[0],
        "noise alone": ax.plot(points, without, ":", color="0.3")[0],
    }
    ax.set(xlabel="observation", ylabel="density")
    ax.set_ylim(0, 1.3 * max(heights.max(), with_signals.max()))
    legend(ax, list(marks.values()), marks)
    return ax


def _replicated_density(idata: Result, points: np.ndarray) -> np.ndarray:
    """The density of a value picked at random from a fit's data, and that of its noise alone."""
    from scipy import stats

    fitted = Fitted.from_result(idata)
    data, (origin, unit, _) = fitted.data_of(idata), fitted.units
    values, z = fitted.units.values(data), (points - origin) / unit
    subgroup, rows = fitted.subgroup_of(data, values), np.flatnonzero(data.measured)
    rows = rows[np.lexsort([values.errors[rows], subgroup[rows]])]
    total = np.zeros((2, len(z)))
    for place in (np.arange(_TYPICAL_VALUES) + 0.5) / _TYPICAL_VALUES:
        row, draw = rows[int(place * len(rows))], int(place * len(fitted.rows))
        prior = fitted[draw : draw + 1].prior_of(subgroup[row])
        own = values.take(np.full(len(z), row))._replace(z=z)
        df = np.inf if own.df is None else own.df[0]
        total[0] += np.exp(log_marginal(prior, own))[0]
        total[1] += stats.t.pdf(z, df, prior.shift, prior.scale * own.errors)
    return total / (_TYPICAL_VALUES * unit)


def bulk(idata: Result) -> tuple[float, float]:
    """A range that holds the centre and the values of a fit of means, but for far outliers."""
    check_setup(idata, "means", "this plot")
    x = group(idata, "observed_data")["x"].to_numpy()
    center, noise = idata.attrs["origin"], idata.attrs["noise_scale"]
    reach = 10 * max(noise, np.median(np.abs(x - center)))
    low, high = np.clip(np.quantile(x - center, [0.002, 0.998]), -2 * reach, 2 * reach)
    return center + min(low, -2 * noise) - noise, center + max(high, 2 * noise) + noise


def _one_per_cell(cells: int, *axes: np.ndarray) -> np.ndarray:
    """A point from each occupied cell of a grid over the picture, so that no outlier is lost."""
    places = [(cells * (axis - axis.min()) / (np.ptp(axis) or 1)).astype(int) for axis in axes]
    return np.unique(np.ravel_multi_index(places, [cells + 1] * len(axes)), return_index=True)[1]
