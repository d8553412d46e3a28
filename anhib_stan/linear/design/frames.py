"""Predictors as users hold them, as a pandas DataFrame, an array or a sparse array."""

from typing import Any

import narwhals
import numpy as np
import pandas as pd
import scipy.sparse
import xarray as xr

from ...inputs import as_floats, labels_of

MAX_PREDICTORS = 200_000
MAX_CELLS = 500_000_000
# A sparse matrix of up to this many cells is made dense, which takes 16 MB and is quicker.
_SMALL = 2_000_000


def as_table(argument: str, X: Any, missing: bool = False) -> tuple[Any, pd.Index | None]:
    """A DataFrame, or a matrix of floats that are finite or `missing`, and any row labels."""
    if scipy.sparse.issparse(X):
        return _from_sparse(argument, X, missing), None
    rows = labels_of(X)
    X = with_names(X)
    if not isinstance(X, pd.DataFrame):
        shape: tuple[int, ...] = getattr(X, "shape", ())
        if len(shape) == 2:
            check_size(argument, shape[0] * shape[1], shape[1])
        X = as_floats(argument, X, missing=missing)
        X = X[:, None] if X.ndim == 1 else X
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"{argument} must have rows and columns, not the shape {X.shape}.")
    return X, rows


def take_rows(table: Any, rows: np.ndarray) -> Any:
    """The rows in a mask, with no copy if that is all of them."""
    return table if rows.all() else table[rows]


def refuse_dates(argument: str, values: Any) -> None:
    kinds = ("date", "datetime", "datetime64", "timedelta", "timedelta64", "period")
    if isinstance(values, pd.Series) and pd.api.types.infer_dtype(values) in kinds:
        raise TypeError(
            f"{argument} holds dates or durations. Add it to the data as a number, such as "
            "(date - date.min()).dt.days, or as a category, such as its month."
        )


def check_size(argument: str, cells: int, predictors: int) -> None:
    if predictors > MAX_PREDICTORS or cells > MAX_CELLS:
        raise ValueError(
            f"{argument} has {predictors:,} predictors and {cells:,} cells. The limits are "
            f"{MAX_PREDICTORS:,} predictors and {MAX_CELLS:,} cells."
        )


def listing(names: Any) -> str:
    """The first few names, for a message."""
    shown = [repr(name) for name in pd.Index(list(names)[:9], tupleize_cols=False).tolist()]
    return ", ".join(shown[:8]) + ", ..." * (len(shown) > 8)


def with_names(X: Any) -> Any:
    """A DataFrame if the columns of X have names, and otherwise X."""
    if isinstance(X, pd.DataFrame):
        # formulaic wraps its frames in a proxy, which this takes off.
        return pd.DataFrame(X)
    if isinstance(X, xr.DataArray) and X.ndim == 2 and X.indexes:
        return X.to_pandas()
    if isinstance(X, dict | pd.Series) or getattr(getattr(X, "dtype", None), "names", None):
        return pd.DataFrame(X)
    if hasattr(X, "design_info"):
        return pd.DataFrame(np.asarray(X), columns=X.design_info.column_names)
    frame = narwhals.from_native(X, allow_series=True, pass_through=True)
    if isinstance(frame, narwhals.Series):
        frame = frame.to_frame()
    if isinstance(frame, narwhals.DataFrame | narwhals.LazyFrame):
        columns = frame.lazy().collect().iter_columns()
        return pd.DataFrame({column.name: _values(column) for column in columns})
    return X


def _values(column: narwhals.Series) -> Any:
    """Without narwhals' own to_pandas, which needs pyarrow."""
    if isinstance(column.dtype, narwhals.Enum):
        return pd.Categorical(column.to_list(), list(column.dtype.categories))
    if column.dtype == narwhals.Categorical:
        return pd.Categorical(column.to_list())
    return column.to_numpy()


def _from_sparse(argument: str, X: Any, missing: bool) -> Any:
    X = X.reshape(-1, 1) if X.ndim == 1 else X
    if X.shape[0] * X.shape[1] <= _SMALL:
        return as_table(argument, X.toarray(), missing)[0]
    check_size(argument, X.nnz, X.shape[1])
    # A copy, since SciPy sorts a matrix's indices in place whenever it needs them so.
    X = scipy.sparse.csc_array(X, copy=True)
    X.data = as_floats(f"{argument}, among its stored entries,", X.data, missing=missing)
    X.sum_duplicates()
    return X
