"""Predict new rows from a regression."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
import xarray as xr

from ...inputs import as_vector, check_flag, check_name, check_number
from ...labels import coordinate
from ...result import DRAW_DIMS, Result, group
from ..design.frames import as_table
from ..design.predictors import Design
from ..design.rows import Rows, per_row, require, require_counts
from ..draws import BLOCK, describe, joined
from .posterior import Posterior, Stack, family_of, is_survival, shares


def predict(
    stack: Stack,
    X_new: Any,
    prob: float = 0.95,
    interval: str | None = None,
    *,
    draws: bool = False,
    **keywords: Any,
) -> pd.DataFrame | xr.DataArray:
    """A table of the response at each row of X_new, or its draws. `keywords` go to `NewRows`."""
    prob, (table, labels) = check_number("prob", prob, 0, 1), as_table("X_new", X_new)
    new = NewRows(stack, "X_new", table, labels, **keywords)
    family, drawn = new.family, new.parameters()
    kinds = ["mean"] if is_survival(family) else ["observation", "mean"]
    usual = "mean" if family.predicts_mean(new.has_trials) else kinds[0]
    noisy = check_name("interval", interval or usual, kinds) == "observation"
    labels = pd.RangeIndex(table.shape[0]) if labels is None else labels

    if check_flag("draws", draws):
        rng = np.random.default_rng(0)
        parts = [
            family.replicate(linear, new.trials[rows, None], drawn, rng)[:, None]
            if noisy
            else new.expected(rows, linear)
            for rows, linear in new.blocks()
        ]
        chains = group(stack[0][0], "posterior").sizes["chain"] if len(stack) == 1 else 1
        values = np.concatenate(parts).reshape(len(labels), parts[0].shape[1], chains, -1)
        array = xr.DataArray(values, {"row": coordinate(labels)}, ("row", "time", *DRAW_DIMS))
        array = array.squeeze("time") if new.times is None else array.assign_coords(time=new.times)
        return array.transpose(*DRAW_DIMS, ...)
    summaries = [
        family.predictive_summary(linear, new.trials[rows], drawn, prob)
        if noisy
        else describe(new.expected(rows, linear).reshape(-1, linear.shape[1]), prob)
        for rows, linear in new.blocks()
    ]
    return pd.DataFrame(joined(summaries), new.with_times(labels))


class NewRows:
    """Rows coded as each fit of a stack coded its own."""

    def __init__(
        self,
        stack: Stack,
        argument: str,
        table: Any,
        labels: pd.Index | None,
        *,
        offset: Any = None,
        trials: Any = None,
        times: Any = None,
    ) -> None:
        self.family, attrs = family_of(stack[0][0]), stack[0][0].attrs
        offset = attrs.get("offset_column") if offset is None else offset
        if offset is None and attrs.get("needs_offset"):
            raise ValueError("The fit had an offset, so predict needs one. Pass offset=0 for none.")
        column = attrs.get("trials_column")
        if trials is None and column and column in getattr(table, "columns", ()):
            trials = column
        for name, value, needed in (("trials", trials, "trials"), ("times", times, "event")):
            if value is not None and needed not in self.family.takes:
                raise ValueError(
                    f"{name} has no meaning for family={attrs['family']!r}. Leave it out."
                )
        offsets = per_row("offset", 0 if offset is None else offset, argument, table, labels)
        self.has_trials = trials is not None
        self.trials = per_row("trials", 1 if trials is None else trials, argument, table, labels)
        require_counts("trials", self.trials, labels)

        self.fits, fits = [], shares(stack)
        for result, posterior in fits:
            design = Design.from_dataset(group(result, "constant_data"))
            matrix = design.matrix(argument, design.values(argument, table))
            matrix = scipy.sparse.csr_array(matrix) if scipy.sparse.issparse(matrix) else matrix
            own = design.formula.offset(argument, table) if design.formula else 0
            levels = posterior.random.codes(design.formula, argument, table)
            ones = np.ones(len(offsets))
            rows = Rows(ones, offsets + own, ones, self.trials, ones, levels)
            self.fits.append((posterior, matrix, rows))
        self.times = None if times is None else _checked_times(times, attrs["last_time"])
        if self.times is not None:
            self.hazard = np.hstack([_cumulative_hazard(*fit, self.times) for fit in fits])

    def parameters(self) -> dict[str, np.ndarray]:
        return joined([posterior.parameters() for posterior, _, _ in self.fits])

    def blocks(self) -> Iterator[tuple[slice, np.ndarray]]:
        """Some rows at a time, with their linear predictor's draws."""
        first = self.fits[0][0]
        width = sum(len(fit[0]) for fit in self.fits) * (
            1 if self.times is None else len(self.times)
        )
        height = max(1, max(BLOCK, first.draws["beta"].size // 20) // width)
        for at in (slice(start, start + height) for start in range(0, len(self.trials), height)):
            parts = [each.linear(matrix[at], rows.take(at)) for each, matrix, rows in self.fits]
            yield at, parts[0] if len(parts) == 1 else np.hstack(parts)

    def expected(self, rows: slice, linear: np.ndarray) -> np.ndarray:
        """The mean outcome, or survival at each of the times, with the axes (row, time, draw)."""
        mean = self.family.mean(linear, self.trials[rows, None])[:, None]
        return mean if self.times is None else np.exp(-mean * self.hazard)

    def with_times(self, labels: pd.Index) -> pd.Index:
        """Each label once for each time."""
        if self.times is None:
            return labels
        repeated = labels.repeat(len(self.times))
        levels = [repeated.get_level_values(level) for level in range(labels.nlevels)]
        times = pd.Index(np.tile(self.times, len(labels)), name="time")
        return pd.MultiIndex.from_arrays([*levels, times])


def _checked_times(values: Any, last: float) -> np.ndarray:
    times = as_vector("times", values)[0]
    require("times", "0 or more", times, times >= 0, None)
    if times.max() > last:
        warnings.warn(
            f"times goes past the end of follow-up at {last:g}, where survival is held level.",
            stacklevel=5,
        )
    return times


def _cumulative_hazard(result: Result, posterior: Posterior, times: np.ndarray) -> np.ndarray:
    """The baseline's step function, with the axes (time, draw)."""
    steps = np.searchsorted(group(result, "posterior")["event_time"].to_numpy(), times, "right")
    return (steps > 0)[:, None] * posterior.draws["cumulative_hazard"].T[steps - 1]


def for_prediction(offset: Any, trials: Any) -> dict[str, Any]:
    """The attributes by which `predict` repeats a fit's arguments, or knows to ask for them."""
    given = {"offset_column": offset, "trials_column": trials}
    columns = {name: value for name, value in given.items() if isinstance(value, str)}
    return columns | {"needs_offset": int(offset is not None)}
