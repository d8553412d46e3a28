"""Where each point lies on the even grid that a wavelet transform needs."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import ndimage

from ..inputs import places

# Steps this near to whole multiples of one step are even: months, or days across a clock change.
_TOLERANCE = 0.12
# The most cells for each point. Gaps are shortened to fit, which loses no row.
_MOST_CELLS = 4
# Off a lattice, a cell is this share of the mean step. At random times, a half gave the same error
# and a whole step a fifth more.
_CELL = 0.75
# Cells follow the steps where their mean over this many points strays this far from the usual.
_NEARBY, _STRAY = 33, 2.0

log = logging.getLogger("anhib_stan")


class Grid(NamedTuple):
    """An image, or a signal that is sorted and even, is its own grid, and has no `cells`."""

    shape: tuple[int, ...]
    # Each point's cell, and its exact place in units of cells. Tied points share both.
    cells: np.ndarray | None = None
    places: np.ndarray | None = None
    # Whether the index placed the points, and not the order of the rows.
    indexed: bool = True

    def sums(self, values: np.ndarray) -> np.ndarray:
        """The total of the points in each cell."""
        return values if self.cells is None else np.bincount(self.cells, values, self.shape[0])

    def at_points(self, values: np.ndarray) -> np.ndarray:
        """The value in each point's cell, along the last axis."""
        return values if self.cells is None else values[..., self.cells]


def as_times(labels: pd.Index) -> pd.Index | None:
    """The labels as numbers, dates, periods or durations, or None if they are only names."""
    if isinstance(labels, pd.MultiIndex | pd.CategoricalIndex):
        return None
    if isinstance(labels, pd.IntervalIndex):
        return labels.mid
    if not isinstance(labels.dtype, np.dtype) and labels.dtype.kind in "iuf":
        return pd.Index(labels.to_numpy(float, na_value=np.nan), name=labels.name)
    if labels.dtype.kind in "iufmM" or isinstance(labels, pd.PeriodIndex):
        return {"M": pd.DatetimeIndex, "m": pd.TimedeltaIndex}.get(labels.dtype.kind, pd.Index)(
            labels
        )
    if labels.inferred_type in ("integer", "floating", "mixed-integer-float", "decimal"):
        return labels.astype(float)
    if labels.inferred_type in ("date", "datetime", "string"):
        dates = pd.to_datetime(labels, format="ISO8601", errors="coerce", utc=True)
        return None if dates.hasnans else dates.tz_localize(None)
    return None


def make_grid(axes: dict[str, pd.Index], values: np.ndarray) -> Grid:
    """The grid for channels of values, from the index of a signal."""
    own = Grid(values.shape[1:])
    labels = axes.get("time")
    if labels is None or (isinstance(labels, pd.RangeIndex) and labels.step > 0):
        return own
    if (times := as_times(labels)) is None:
        return own._replace(indexed=False)
    ticks = _ticks(times)
    if _are_row_numbers(labels, ticks, values[0]):
        log.warning(
            "The index of y looks like shuffled row numbers, so the rows are taken in order."
        )
        return own._replace(indexed=False)
    distinct, which = np.unique(ticks, return_inverse=True)
    if len(distinct) < 2:
        raise ValueError("The index of y gives every point the same time. Pass y.to_numpy().")
    exact = _places(np.diff(distinct).astype(float))
    # Each distinct time gets its own cell: the mean of pushing crowded ones forward and back.
    slack = exact - np.arange(len(exact))
    slack = np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]
    cells = np.floor(slack / 2 + 0.5).astype(int) + np.arange(len(exact))
    cells, exact = cells[which] - cells[0], exact[which] - cells[0]
    if np.array_equal(exact, np.arange(len(exact))):
        return own
    return Grid((int(cells.max()) + 1,), cells, exact)


def _ticks(times: pd.Index) -> np.ndarray:
    """Numbers in which the calendar's even steps are about equal."""
    wrong = np.isinf(times) | times.isna() if times.dtype.kind == "f" else times.isna()
    if wrong.any():
        raise ValueError(f"The index of y has missing times: {places(wrong)}. Drop those rows.")
    if times.dtype.kind in "iuf":
        return times.to_numpy()
    if isinstance(times, pd.DatetimeIndex):
        if times.freq is not None:
            return np.argsort(np.argsort(times.asi8))
        clock = times.tz_localize(None)
        days = clock.to_numpy().astype("datetime64[D]")
        daily = (clock - clock.normalize()).nunique() == 1
        if daily and np.is_busday(days).all():
            return np.busday_count(days.min(), days)
    return times.asi8


def _are_row_numbers(labels: pd.Index, ticks: np.ndarray, values: np.ndarray) -> bool:
    """Whether an index is what `sort_values` or `concat` leaves behind, and not a time."""
    if labels.name is not None or labels.dtype.kind not in "iu":
        return False
    present = ~np.isnan(values)
    steps = np.diff(values[present])
    if labels.is_monotonic_increasing or (steps >= 0).all() or (steps <= 0).all():
        return False
    by_index = np.diff(values[present][np.argsort(ticks[present], kind="stable")])
    return bool(np.abs(steps).mean() < 0.8 * np.abs(by_index).mean())


def _places(steps: np.ndarray) -> np.ndarray:
    """From the steps between distinct times to their places, in cells."""
    single = steps[steps < 1.5 * steps.min()].mean()
    whole = np.rint(steps / single)
    off = np.abs(steps / single - whole) > _TOLERANCE * np.sqrt(whole)
    if not off.any() and np.median(whole) < 2:
        widths = whole
    else:
        # The cap keeps a pause in the recording from passing for sparse sampling around it.
        capped = np.minimum(steps, 5 * ndimage.percentile_filter(steps, 75, _NEARBY, mode="mirror"))
        nearby = ndimage.uniform_filter1d(capped, _NEARBY, mode="mirror")
        usual = np.clip(np.median(nearby), nearby / _STRAY, nearby * _STRAY)
        widths = steps / (_CELL * usual)
    longest = widths.max()
    while np.minimum(widths, longest).sum() > _MOST_CELLS * len(widths):
        longest = np.floor(0.8 * longest)
    return np.append(0, np.cumsum(np.minimum(widths, longest)))
