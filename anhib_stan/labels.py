"""Keep a pandas index in forms that netCDF and ArviZ accept."""

import contextlib
import datetime
import decimal
import json
from typing import Any

import dateutil.tz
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
    """Variables along `dim`, from which `decode_labels` rebuilds the index."""
    variables: dict[str, xr.Variable] = {}
    for position in range(labels.nlevels):
        variables |= _encode(labels.get_level_values(position), f"{dim}_label_{position}", dim)
    return variables


def decode_labels(dataset: xr.Dataset, dim: str) -> pd.Index:
    """The index that `encode_labels` stored in a dataset."""
    levels: list[pd.Index] = []
    while (name := f"{dim}_label_{len(levels)}") in dataset:
        levels.append(_decode(dataset, name))
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)


def _encode(level: pd.Index, name: str, dim: str) -> dict[str, xr.Variable]:
    """One level as the variable `name`, and the indexes that it is made of as further ones."""
    attrs: dict[str, Any] = {"level_name": dump_label(level.name), "level_type": str(level.dtype)}
    parts = {}
    if isinstance(level.dtype, pd.ArrowDtype):
        import pyarrow

        # Few of Arrow's types can be rebuilt from their names.
        schema = pyarrow.schema([("label", level.dtype.pyarrow_dtype)])
        attrs["arrow_schema"] = schema.serialize().to_pybytes().hex()
        level = pd.Index(level.tolist(), dtype=object, tupleize_cols=False)
    if isinstance(level, pd.CategoricalIndex):
        values, form = level.codes, "ordered" if level.ordered else "unordered"
        parts = _encode(level.categories, f"{name}_categories", f"{name}_category")
    elif isinstance(level, pd.IntervalIndex):
        values, form = np.zeros(len(level), np.int8), "intervals"
        attrs["closed"] = level.closed
        parts = _encode(level.left, f"{name}_left", dim)
        parts |= _encode(level.right, f"{name}_right", dim)
    elif isinstance(level, pd.DatetimeIndex | pd.TimedeltaIndex | pd.PeriodIndex):
        values, form, tick_type = level.asi8, "ticks", level.dtype
        if isinstance(level.dtype, pd.DatetimeTZDtype):
            attrs["time_zone"], tick_type = _dump_zone(level.dtype.tz), level.dtype.base
        attrs |= {"tick_type": str(tick_type), "frequency": level.freqstr or ""}
    elif isinstance(level.dtype, np.dtype) and level.dtype.kind in "iuf":
        values, form = level.to_numpy(), "plain"
    elif level.inferred_type == "string" and not level.hasnans:
        values, form = level.to_numpy(dtype=object), "plain"
    else:
        values, form = np.array([dump_label(label) for label in level], dtype=object), "json"
    return {name: xr.Variable(dim, values, attrs | {"form": form})} | parts


def _decode(dataset: xr.Dataset, name: str) -> pd.Index:
    values, attrs = dataset[name].to_numpy(), dataset[name].attrs
    level: pd.Index
    if attrs["form"] in ("ordered", "unordered"):
        categories = _decode(dataset, f"{name}_categories")
        level = pd.Index(pd.Categorical.from_codes(values, categories, attrs["form"] == "ordered"))
    elif attrs["form"] == "intervals":
        left, right = _decode(dataset, f"{name}_left"), _decode(dataset, f"{name}_right")
        level = pd.IntervalIndex.from_arrays(left, right, attrs["closed"])
    elif attrs["form"] == "ticks":
        level = _from_ticks(values, attrs)
    else:
        labels = [load_label(text) for text in values] if attrs["form"] == "json" else values
        if "arrow_schema" in attrs:
            level = _as_arrow(labels, attrs["arrow_schema"])
        else:
            kind = object if attrs["form"] == "json" else None
            level = pd.Index(labels, dtype=kind, tupleize_cols=False).astype(attrs["level_type"])
    return level.rename(load_label(attrs["level_name"]))


def _as_arrow(labels: Any, schema: str) -> pd.Index:
    import pyarrow

    kind = pyarrow.ipc.read_schema(pyarrow.py_buffer(bytes.fromhex(schema))).types[0]
    plain = kind.value_type if pyarrow.types.is_dictionary(kind) else kind
    array = pyarrow.array(labels, plain)
    array = array if plain is kind else array.dictionary_encode().cast(kind)
    return pd.Index(pd.arrays.ArrowExtensionArray(array))


def _from_ticks(ticks: np.ndarray, attrs: dict[str, Any]) -> pd.Index:
    dtype = pd.api.types.pandas_dtype(attrs["tick_type"])
    if isinstance(dtype, pd.PeriodDtype):
        return pd.PeriodIndex.from_ordinals(ticks, freq=attrs["frequency"])
    level = pd.Index(ticks).astype(dtype)
    if "time_zone" in attrs:
        level = pd.DatetimeIndex(level, tz="UTC").tz_convert(_load_zone(attrs["time_zone"]))
    # A selection from the result may no longer be regular.
    with contextlib.suppress(ValueError):
        level = type(level)(level, freq=attrs["frequency"] or None)
    return level


def _dump_zone(zone: Any) -> str:
    """JSON for a name that pandas knows, or for an offset. Other zones become UTC."""
    if isinstance(zone, dateutil.tz.tzfile):
        return json.dumps("dateutil/" + repr(zone).split("'")[1].rpartition("zoneinfo/")[2])
    if isinstance(zone, dateutil.tz.tzlocal):
        return json.dumps("tzlocal()")
    name, offset = getattr(zone, "key", getattr(zone, "zone", None)), zone.utcoffset(None)
    if name or offset is None:
        return json.dumps(name or "UTC")
    return json.dumps([offset.total_seconds(), isinstance(zone, dateutil.tz.tzoffset)])


def _load_zone(text: str) -> Any:
    if isinstance(zone := json.loads(text), str):
        return zone
    offset, of_dateutil = datetime.timedelta(seconds=zone[0]), zone[1]
    return dateutil.tz.tzoffset(None, offset) if of_dateutil else datetime.timezone(offset)


def dump_label(label: Any) -> str:
    """A label, or nested sequences of labels, as JSON."""

    def tagged(value: Any) -> Any:
        if value is pd.NA or value is pd.NaT:
            return None
        if isinstance(value, datetime.timedelta | np.timedelta64):
            return {"duration": str(pd.Timedelta(value))}
        if isinstance(value, np.datetime64):
            return tagged(pd.Timestamp(value))
        if isinstance(value, np.generic):
            return value.item()
        if isinstance(value, pd.Interval):
            return {"interval": [value.left, value.right, value.closed]}
        if isinstance(value, datetime.date):
            return {"time" if isinstance(value, datetime.datetime) else "date": value.isoformat()}
        if isinstance(value, datetime.time):
            return {"clock": value.isoformat()}
        if isinstance(value, pd.Period):
            return {"period": [value.ordinal, value.freqstr]}
        if isinstance(value, decimal.Decimal):
            return {"decimal": str(value)}
        return {"bytes": value.hex()} if isinstance(value, bytes) else str(value)

    return json.dumps(label, default=tagged)


def load_label(text: str) -> Any:
    """The inverse of `dump_label`. Sequences come back as tuples."""
    readers: dict[str, Any] = {
        "interval": lambda parts: pd.Interval(*map(untagged, parts)),
        "time": pd.Timestamp,
        "date": datetime.date.fromisoformat,
        "clock": datetime.time.fromisoformat,
        "duration": pd.Timedelta,
        "period": lambda parts: pd.Period(ordinal=parts[0], freq=parts[1]),
        "decimal": decimal.Decimal,
        "bytes": bytes.fromhex,
    }

    def untagged(value: Any) -> Any:
        if isinstance(value, dict):
            ((tag, content),) = value.items()
            return readers[tag](content)
        return tuple(map(untagged, value)) if isinstance(value, list) else value

    return untagged(json.loads(text))
