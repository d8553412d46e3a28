"""Signals and images as users hold them."""

import math
import numbers
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np
import pandas as pd

from ..inputs import align, as_floats, check_count, check_number, labels_of, places

MAX_POINTS = 2**24
_AXES = {1: ["time"], 2: ["row", "column"]}


class Recording(NamedTuple):
    # With a first axis of channels, even for one. Missing points are NaN.
    values: np.ndarray
    # The name and labels of each axis, in the user's order.
    axes: dict[str, pd.Index]
    channel_axis: int | None

    def as_given(self, values: np.ndarray) -> np.ndarray:
        """Values whose last axes are like `self.values`, with those axes as the user had them."""
        first = values.ndim - self.values.ndim
        if self.channel_axis is None:
            return values.squeeze(first)
        return np.moveaxis(values, first, first + self.channel_axis)

    def as_channels(self, values: np.ndarray) -> np.ndarray:
        """The inverse of `as_given`."""
        if self.channel_axis is None:
            return values[None]
        return np.moveaxis(values, self.channel_axis, 0)


def read(y: Any, channel_axis: int | None) -> Recording:
    """A table's columns are channels, and any other 2-D y is an image unless told otherwise."""
    _check_size(getattr(y, "shape", ()))
    y = pd.Series(y) if isinstance(y, dict) else y
    table = nw.from_native(y, eager_only=True, pass_through=True)
    is_table = isinstance(table, nw.DataFrame) or isinstance(y, pd.DataFrame)
    if is_table and not isinstance(y, pd.DataFrame):
        y = pd.DataFrame({name: table[name].to_numpy() for name in table.columns})
    values = as_floats("y", y, labels_of(y), missing=True)
    _check_size(values.shape)
    labels = _labels(y, values.shape)
    if channel_axis is not None:
        channel_axis = check_count("channel_axis", channel_axis, -values.ndim, values.ndim - 1)
        channel_axis %= values.ndim
    elif values.ndim == 2 and values.shape[1] == 1:
        values, labels = values[:, 0], labels[:1]
    elif is_table:
        channel_axis = 1
    names = list(_AXES.get(values.ndim - (channel_axis is not None), []))
    if not names or not values.size:
        hint = " If an axis holds colour channels, name it in channel_axis." * (values.ndim == 3)
        raise ValueError(
            f"y must be a signal or an image, with at most one more axis of channels, not of "
            f"shape {values.shape} with channel_axis={channel_axis}.{hint}"
        )
    if channel_axis is not None:
        names.insert(channel_axis, "channel")
    recording = Recording(values, dict(zip(names, labels, strict=True)), channel_axis)
    return recording._replace(values=recording.as_channels(values))


def _check_size(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MAX_POINTS:
        raise ValueError(f"y has shape {shape}, and the limit is {MAX_POINTS:,} points.")


def _labels(y: Any, shape: tuple[int, ...]) -> list[pd.Index]:
    if isinstance(y, pd.Series | pd.DataFrame):
        return list(y.axes)
    named = zip(getattr(y, "dims", [None] * len(shape)), shape, strict=True)
    return [getattr(y, "indexes", {}).get(dim, pd.RangeIndex(length)) for dim, length in named]


def read_sigma(sigma: Any, y: Any, recording: Recording) -> np.ndarray:
    """A given sd for all points, each channel or each point, shaped like `recording.values`."""
    shape = recording.values.shape
    if isinstance(sigma, numbers.Number) or (np.ndim(sigma) == 0 and not isinstance(sigma, dict)):
        return np.broadcast_to(check_number("sigma", sigma), shape)
    sigma = pd.Series(sigma) if isinstance(sigma, dict) else sigma
    given, channels = recording.as_given(recording.values).shape, recording.axes.get("channel")
    by_channel = channels is not None and np.shape(sigma) == shape[:1]
    if isinstance(y, pd.Series | pd.DataFrame | dict):
        rows = channels if by_channel else next(iter(recording.axes.values()))
        sigma = align("sigma", sigma, "y", rows)
        if isinstance(sigma, pd.DataFrame) and isinstance(y, pd.DataFrame) and channels is not None:
            sigma = align("sigma", sigma.T, "y", y.columns).T
    sds = as_floats("sigma", sigma, labels_of(sigma), missing=True)
    if sds.shape == given:
        sds = recording.as_channels(sds)
    elif by_channel:
        sds = sds.reshape(-1, *[1] * (len(shape) - 1))
    elif sds.shape in (shape[1:], (*shape[1:], 1)):
        sds = sds.reshape(shape[1:])
    else:
        each = "each point" + " or each channel" * (channels is not None)
        raise ValueError(
            f"sigma has shape {sds.shape} and y has {given}. Pass a number, or one for {each}."
        )
    sds = np.broadcast_to(sds, shape)
    if (wrong := ~(sds > 0) & ~np.isnan(recording.values)).any():
        where = places(recording.as_given(wrong), labels_of(y))
        raise ValueError(f"sigma must be positive wherever y is not missing, and is not: {where}.")
    return sds
