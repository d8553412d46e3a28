"""Every kind of pandas index comes back from netCDF as it went in."""

import datetime
import decimal

import dateutil.tz
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import xarray as xr

from anhib_stan.labels import coordinate, decode_labels, encode_labels

DAYS = pd.date_range("2021-03-27", periods=3)
ZONES = [
    "UTC",
    "+05:30",
    "Europe/Oslo",
    "dateutil/Europe/Oslo",
    dateutil.tz.tzutc(),
    dateutil.tz.tzlocal(),
    dateutil.tz.tzoffset(None, -3600),
    datetime.timezone(datetime.timedelta(hours=2), "summer"),
]
ARROW = [
    pa.array(["b", "a", "b"]).dictionary_encode(),
    pa.array([3, None, 1]).dictionary_encode(),
    pa.array(["b", None, "c"], pa.large_string()),
    pa.array([decimal.Decimal("1.50"), decimal.Decimal("2.25")]),
    pa.array(DAYS.tz_localize("Europe/Oslo")),
    pa.array(DAYS.date),
    pa.array(DAYS - DAYS[0]),
]
GRADES = pd.CategoricalIndex(["low", "high", None], ["low", "mid", "high"], True, name="grade")
LABELS = [
    *(DAYS.tz_localize(zone) for zone in ZONES),
    *(pd.Index(pd.arrays.ArrowExtensionArray(array)) for array in ARROW),
    GRADES,
    pd.MultiIndex.from_arrays([GRADES, DAYS.tz_localize("dateutil/Asia/Tokyo")]),
    pd.Index(pd.cut([1, 5, 2], [0, 3, 6, 9])),
    pd.IntervalIndex.from_breaks(DAYS - DAYS[0], "left"),
    pd.IntervalIndex.from_breaks(DAYS.tz_localize("+01:00")),
    pd.Index([datetime.timedelta(1), datetime.time(9), b"x", pd.Period("2020Q1"), 2]),
    pd.Index([1, None], "Int64"),
    pd.Index([True, False]),
    pd.DatetimeIndex(["2020-01-01", None]).as_unit("s"),
]


@pytest.mark.parametrize("labels", LABELS, ids=lambda labels: str(labels.dtype))
def test_labels_survive_netcdf(labels, tmp_path):
    variables = encode_labels(labels, "unit") | {"x": ("unit", np.ones(len(labels)))}
    xr.Dataset(variables, {"unit": coordinate(labels)}).to_netcdf(tmp_path / "labels.nc")
    found = decode_labels(xr.load_dataset(tmp_path / "labels.nc"), "unit")
    pd.testing.assert_index_equal(found, labels)
