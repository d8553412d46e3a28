"""Estimates, their errors and their groups, read as users hold them."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inputs import align, as_vector, check_number, labels_of, places

MAX_VALUES = 50_000_000
MAX_SE_RATIO = 1e12


class Data(NamedTuple):
    """In the user's units. Only the `measured` rows have a finite value and error."""

    x: np.ndarray
    labels: pd.Index
    measured: np.ndarray
    # None unless they were given, and `se` for each value.
    se: np.ndarray | None
    df: np.ndarray | None
    groups: pd.Index | None

    @property
    def seen(self) -> slice | np.ndarray:
        """Picks the measured rows, and makes no copy if that is all of them."""
        return slice(None) if self.measured.all() else self.measured


def read_data(name: str, x: Any, sigma: Any, df: Any, groups: Any) -> Data:
    """The argument `name`, and those that go with it row by row."""
    values, labels = as_vector(name, x, missing=True)
    if len(values) > MAX_VALUES:
        raise ValueError(f"{name} has {len(values):,} values, and the limit is {MAX_VALUES:,}.")
    own_labels = labels if isinstance(x, Mapping) else labels_of(x)

    def beside(argument: str, given: Any) -> Any:
        given = pd.Series(given) if isinstance(given, Mapping) else given
        if len(given) != len(labels):
            raise ValueError(
                f"{argument} has shape {np.shape(given)} and {name} has shape {labels.shape}. "
                "Give one entry per value."
            )
        return align(argument, given, name, own_labels)

    measured, se = ~np.isnan(values), None
    if _is_many(sigma):
        se = _with_infinities("sigma", beside("sigma", sigma))
        if (wrong := measured & (se <= 0)).any():
            raise ValueError(f"sigma must be positive, and is not: {places(wrong, labels)}.")
        se = np.where(se > 0, se, np.nan)
        measured &= np.isfinite(se)
        if measured.any() and se[measured].max() > MAX_SE_RATIO * se[measured].min():
            gap = np.abs(np.log(se / np.median(se[measured])))
            raise ValueError(
                f"The largest sigma is over {MAX_SE_RATIO:g} times the smallest. Correct the "
                "extreme ones, or set them to NaN: "
                f"{places(measured & (gap >= math.log(MAX_SE_RATIO) / 2), labels)}."
            )
    if df is not None:
        if sigma is None or isinstance(sigma, str):
            raise ValueError("df describes standard errors, so it needs them as sigma.")
        if _is_many(df):
            df = _with_infinities("df", beside("df", df))
        else:
            df = np.full(len(values), df if df == math.inf else check_number("df", df))
        if (wrong := measured & ~(df >= 1)).any():
            raise ValueError(f"df must be at least 1, and is not: {places(wrong, labels)}.")
    if groups is not None:
        if not _is_many(groups):
            raise TypeError(f"groups must hold a label for each value of {name}.")
        if isinstance(groups, Mapping):
            groups = [groups.get(label) for label in labels]
        groups = beside("groups", groups)
        if getattr(groups, "shape", ())[1:] == (1,):
            groups = pd.DataFrame(groups).iloc[:, 0]
        groups = pd.Index(groups, tupleize_cols=False)
        if (wrong := groups.to_series().isna().to_numpy() & measured).any():
            raise ValueError(f"groups has missing labels: {places(wrong, labels)}. Name them too.")
    return Data(values, labels, measured, se, df, groups)


def _is_many(given: Any) -> bool:
    return pd.api.types.is_list_like(given) and getattr(given, "ndim", 1) > 0


def _with_infinities(argument: str, given: Any) -> np.ndarray:
    """A vector that may hold NaN and positive infinity."""
    raw = np.asarray(given)
    if raw.dtype.kind == "O":
        raw = np.where(pd.isna(raw), np.nan, raw)
    infinite = raw == math.inf if raw.dtype.kind in "fO" else np.zeros(raw.shape, bool)
    if not infinite.any():
        return as_vector(argument, given, missing=True)[0]
    finite = np.ma.array(np.where(infinite, np.nan, raw), mask=np.ma.getmask(given))
    return np.where(infinite.ravel(), math.inf, as_vector(argument, finite, missing=True)[0])
