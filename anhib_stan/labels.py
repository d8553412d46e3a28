"""Keep a pandas index in forms that netCDF and ArviZ accept."""

import contextlib
import datetime
import json
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr


def coordinate(labels: pd.Index) -> np.ndarray:
    """What ArviZ shows: the labels where they are unique and of a plain type, else positions."""
    if labels.is_unique and not labels.hasnans if labels.nlevels == 1 else False:
        if isinstance(labels.dtype, np.dtype) and labels.dtype.kind in "iufM":
            return labels.to_numpy()
        if labels.inferred_type == "string":
            return labels.to_numpy(dtype=object)
    return np.arange(len(labels))


def encode_labels(labels: pd.Index, dim: str) -> dict[str, xr.Variable]:
    """Variables along `dim`, one per level, from which `decode_labels` rebuilds the index."""
    variables = {}
    for position in range(labels.nlevels):
        level = labels.get_level_values(position)
        attrs = {"level_name": dump_label(level.name), "level_type": str(level.dtype)}
        if isinstance(level, pd.CategoricalIndex):
            level = pd.Index(np.asarray(level))
        if isinstance(level, pd.DatetimeIndex | pd.TimedeltaIndex | pd.PeriodIndex):
            values, form = level.asi8, "ticks"
            attrs |= {"tick_type": str(level.dtype), "frequency": level.freqstr or ""}
        elif isinstance(level.dtype, np.dtype) and level.dtype.kind in "iuf":
            values, form = level.to_numpy(), "plain"
        elif level.inferred_type == "string" and not level.hasnans:
            values, form = level.to_numpy(dtype=object), "plain"
        else:
            values, form = np.array([dump_label(label) for label in level], dtype=object), "json"
        variables[f"{dim}_label_{position}"] = xr.Variable(dim, values, attrs | {"form": form})
    return variables


def decode_labels(dataset: xr.Dataset, dim: str) -> pd.Index:
    """The index that `encode_labels` stored in a dataset."""
    levels: list[pd.Index] = []
    while (name := f"{dim}_label_{len(levels)}") in dataset:
        values, attrs = dataset[name].to_numpy(), dataset[name].attrs
        if attrs["form"] == "ticks":
            level = _from_ticks(values, attrs["tick_type"], attrs["frequency"])
        elif attrs["form"] == "json":
            level = pd.Index(
                [load_label(text) for text in values], dtype=object, tupleize_cols=False
            )
        else:
            level = pd.Index(values)
        levels.append(level.astype(attrs["level_type"]).rename(load_label(attrs["level_name"])))
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)


def _from_ticks(ticks: np.ndarray, tick_type: str, frequency: str) -> pd.Index:
    dtype = pd.api.types.pandas_dtype(tick_type)
    if isinstance(dtype, pd.PeriodDtype):
        return pd.PeriodIndex.from_ordinals(ticks, freq=frequency)
    level = pd.Index(ticks).astype(dtype)
    # A selection from the result may no longer be regular.
    with contextlib.suppress(ValueError):
        level = type(level)(level, freq=frequency or None)
    return level


def dump_label(label: Any) -> str:
    """A label, or nested sequences of labels, as JSON."""

    def tagged(value: Any) -> Any:
        if value is pd.NA or value is pd.NaT:
            return None
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, pd.Interval):
            return {"interval": [value.left, value.right, value.closed]}
        if isinstance(value, datetime.date):
            return {"time" if isinstance(value, datetime.datetime) else "date": value.isoformat()}
        return str(value)

    return json.dumps(label, default=tagged)


def load_label(text: str) -> Any:
    """The inverse of `dump_label`. Sequences come back as tuples."""
    readers: dict[str, Any] = {
        "interval": lambda parts: pd.Interval(*map(untagged, parts)),
        "time": pd.Timestamp,
        "date": datetime.date.fromisoformat,
    }

    def untagged(value: Any) -> Any:
        if isinstance(value, dict):
            ((tag, content),) = value.items()
            return readers[tag](content)
        return tuple(map(untagged, value)) if isinstance(value, list) else value

    return untagged(json.loads(text))
