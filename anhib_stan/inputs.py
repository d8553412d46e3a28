"""Check arguments, and turn data as users hold it into float64."""

import decimal
import difflib
import math
import numbers
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd


def brief(value: object) -> str:
    """A value for a one-line message: itself if it is short, and otherwise its type."""
    text = repr(value)
    return text if len(text) <= 60 and "\n" not in text else f"this {type(value).__name__}"


def check_name(argument: str, value: object, valid: Iterable[str]) -> str:
    """`value`, if it is one of the valid names."""
    names = list(valid)
    if isinstance(value, str) and value in names:
        return value
    close = difflib.get_close_matches(str(value).lower(), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise ValueError(f"Unknown {argument} {brief(value)}.{hint} Valid names: {', '.join(names)}.")


def check_flag(argument: str, value: object) -> bool:
    """`value`, if it is True or False."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{argument} must be True or False, not {brief(value)}.")
    return bool(value)


def check_count(argument: str, value: object, low: int, high: int) -> int:
    """`value`, if it is a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{argument} must be a whole number, not {brief(value)}.")
    if not low <= int(value) <= high:
        raise ValueError(f"{argument} must be from {low:,} to {high:,}, not {value}.")
    return int(value)


def check_number(argument: str, value: Any, low: float = 0, high: float = math.inf) -> float:
    """`value`, if it is a number strictly between `low` and `high`."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{argument} must be a number, not {brief(value)}.")
    if not low < float(value) < high:
        raise ValueError(f"{argument} must lie between {low:g} and {high:g}, not {value}.")
    return float(value)


def places(wrong: np.ndarray, labels: pd.Index | None = None) -> str:
    """How many entries of a mask are set, and where the first few are."""
    found = np.argwhere(wrong)
    shown = [str(where[0] if wrong.ndim == 1 else tuple(where)) for where in found[:5].tolist()]
    if labels is not None and not labels.equals(pd.RangeIndex(len(wrong))):
        shown = [f"{at} (label {labels[i]})" for at, i in zip(shown, found[:5, 0], strict=True)]
    more = ", ..." if len(found) > 5 else ""
    return f"{len(found):,} of {wrong.size:,}, at position {', '.join(shown)}{more}"


def as_floats(
    argument: str, values: Any, labels: pd.Index | None = None, *, missing: bool = False
) -> np.ndarray:
    """A finite float64 array of any shape. `labels` name the rows in messages.

    With `missing`, NaN, NA and masked entries are let through as NaN.
    """
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{argument} must be a rectangular array of numbers.") from error
    if array.ndim == 0:
        if array.dtype.kind not in "biuf":
            raise TypeError(f"{argument} must be an array of numbers, not {type(values).__name__}.")
        array = array.reshape(1)
    if array.dtype.kind in "OUS":
        array = np.where(pd.isna(array), np.nan, array.astype(object))
        is_number = np.frompyfunc(isinstance, 2, 1)(array, _NUMBER_TYPES).astype(bool)
        if not is_number.all():
            raise TypeError(
                f"{argument} holds text or other objects, such as {array[~is_number][0]!r}, in "
                f"place of numbers: {places(~is_number, labels)}. Convert them first."
            )
    elif array.dtype.kind not in "biuf":
        raise TypeError(f"{argument} must hold real numbers, not {array.dtype}.")
    floats = array.astype(np.float64, copy=False)
    if np.ma.isMaskedArray(values):
        floats = np.where(np.ma.getmaskarray(values), np.nan, floats)
    if (wrong := np.isinf(floats) if missing else ~np.isfinite(floats)).any():
        kind = "infinite" if missing else "missing (NaN, NA or masked) or infinite"
        raise ValueError(
            f"{argument} has {kind} values: {places(wrong, labels)}. Remove or replace them."
        )
    return floats


# Boxed, so that NumPy hands the whole tuple to each isinstance call.
_NUMBER_TYPES = np.empty((), dtype=object)
_NUMBER_TYPES[()] = (numbers.Real, decimal.Decimal, np.bool_)


def labels_of(values: Any) -> pd.Index | None:
    """The row labels that the user gave, if any."""
    if isinstance(values, pd.Series | pd.DataFrame):
        return values.index
    if getattr(values, "dims", None) and values.dims[0] in values.indexes:
        return values.indexes[values.dims[0]]
    return None


def as_vector(argument: str, values: Any, *, missing: bool = False) -> tuple[np.ndarray, pd.Index]:
    """A finite float64 vector and its labels, which are positions if the user gave none."""
    if isinstance(values, dict):
        values = pd.Series(values)
    labels = labels_of(values)
    floats = as_floats(argument, values, labels, missing=missing)
    if floats.ndim == 2 and floats.shape[1] == 1:
        floats = floats[:, 0]
    if floats.ndim != 1:
        raise ValueError(f"{argument} must be a vector or one column, not of shape {floats.shape}.")
    if len(floats) == 0:
        raise ValueError(f"{argument} is empty.")
    return floats, pd.RangeIndex(len(floats)) if labels is None else labels


def align(argument: str, values: Any, other: str, labels: pd.Index | None) -> Any:
    """Pandas `values` in the order of the labels that came with `other`."""
    if labels is None or not isinstance(values, pd.Series | pd.DataFrame):
        return values
    if len(values) != len(labels) or values.index.equals(labels):
        return values
    if not (labels.is_unique and values.index.is_unique and labels.isin(values.index).all()):
        raise ValueError(
            f"The indexes of {argument} and {other} disagree, and cannot be matched one to one. "
            f"Give both the same index, or pass {argument}.to_numpy() to pair them by position."
        )
    return values.reindex(labels)
