"""Turn predictors as users hold them into a matrix, the same way for fitting and predicting."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse
import xarray as xr

from ..inputs import as_floats, labels_of, places
from ..labels import decode_labels, dump_label, encode_labels, load_label

MAX_PREDICTORS = 20_000
MAX_CELLS = 200_000_000
_NUMBER_AS_TEXT = r"\s*[-+−<>(]?\s*[$€£]?\s*[.,]?\d[\d\s.,'_]*([eE][-+]?\d+)?\s*[%$€£)]?\s*"


@dataclass(frozen=True)
class Coding:
    """The columns that a fit was given. A categorical one has levels; the first is its baseline."""

    columns: pd.Index
    levels: dict[int, tuple[Any, ...]]
    # Whether the columns came with names, by which later data are matched.
    named: bool

    @classmethod
    def learn(cls, X: pd.DataFrame | np.ndarray) -> Self:
        if isinstance(X, np.ndarray):
            return cls(pd.RangeIndex(X.shape[1]), {}, named=False)
        others = [at for at, kind in enumerate(X.dtypes) if kind.kind == "O"]
        found = {at: _levels(X.iloc[:, at]) for at in others}
        return cls(X.columns, {at: levels for at, levels in found.items() if levels}, named=True)

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        levels = enumerate(map(load_label, dataset["column_levels"].to_numpy()))
        named = bool(dataset["column_levels"].attrs["named"])
        return cls(decode_labels(dataset, "column"), {at: v for at, v in levels if v}, named)

    def variables(self) -> dict[str, xr.Variable]:
        """The coding as variables of a result."""
        levels = [dump_label(self.levels.get(at, ())) for at in range(len(self.columns))]
        stored = xr.Variable("column", np.array(levels, dtype=object), {"named": int(self.named)})
        return encode_labels(self.columns, "column") | {"column_levels": stored}

    @property
    def sources(self) -> np.ndarray:
        """The position of the column that each predictor comes from."""
        widths = [len(self._coded(at)) or 1 for at in range(len(self.columns))]
        return np.repeat(np.arange(len(widths)), widths)

    @property
    def predictors(self) -> pd.Index:
        if not self.levels:
            return self.columns
        names = [
            name
            for at, column in enumerate(self.columns)
            for name in [f"{column}[{level}]" for level in self._coded(at)] or [column]
        ]
        return pd.Index(names, tupleize_cols=False)

    def _coded(self, at: int) -> tuple[Any, ...]:
        return self.levels.get(at, ())[1:]

    def mask(self, argument: str, names: Any) -> np.ndarray:
        """Which predictors come from the named columns."""
        names = (
            list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
        )
        if unknown := [
            name for name in names if isinstance(name, bool) or name not in self.columns
        ]:
            raise ValueError(
                f"{argument} names {listing(unknown)}, but the columns of X are "
                f"{listing(self.columns)}."
            )
        return np.array([column in names for column in self.columns])[self.sources]

    def matrix(self, argument: str, X: pd.DataFrame | np.ndarray) -> np.ndarray:
        """A column of finite floats for each predictor."""
        check_size(argument, len(X), len(self.sources))
        if isinstance(X, pd.DataFrame) and self.named:
            X = self._in_order(argument, X)
        if X.shape[1] != len(self.columns):
            raise ValueError(
                f"{argument} has shape {X.shape}, and the fit had {len(self.columns)} columns."
            )
        if isinstance(X, np.ndarray) and not self.levels:
            return X
        table = pd.DataFrame(X)
        if not self.levels and all(
            isinstance(k, np.dtype) and k.kind in "biuf" for k in table.dtypes
        ):
            values = table.to_numpy(float)
            if np.isfinite(values).all():
                return values
        return np.column_stack(
            [
                _code(f"{argument} column {name!r}", table.iloc[:, at], self.levels.get(at))
                for at, name in enumerate(self.columns)
            ]
        )

    def _in_order(self, argument: str, X: pd.DataFrame) -> pd.DataFrame:
        if X.columns.equals(self.columns):
            return X
        if missing := [name for name in self.columns if name not in X.columns]:
            raise ValueError(f"{argument} lacks the column {listing(missing)}.")
        X = X.loc[:, X.columns.isin(self.columns)]
        if not (X.columns.is_unique and self.columns.is_unique):
            if X.columns.equals(self.columns):
                return X
            raise ValueError(
                f"{argument} cannot be matched by name, since some names occur twice. "
                "Give it the columns of the fit, in the same order."
            )
        return X.reindex(columns=self.columns)


def as_table(argument: str, X: Any) -> tuple[pd.DataFrame | np.ndarray, pd.Index | None]:
    """A DataFrame, or a matrix of finite floats, and the row labels if there are any."""
    shape: tuple[int, ...] = getattr(X, "shape", ())
    if len(shape) == 2:
        check_size(argument, shape[0], 0 if isinstance(X, pd.DataFrame) else shape[1])
    labelled = not isinstance(X, dict)
    if scipy.sparse.issparse(X):
        X = X.toarray()
    elif isinstance(X, xr.DataArray) and X.ndim == 2 and X.indexes:
        X = X.to_pandas()
    elif isinstance(X, dict | pd.Series) or getattr(getattr(X, "dtype", None), "names", None):
        X = pd.DataFrame(X)
    if not isinstance(X, pd.DataFrame):
        X = as_floats(argument, X)
        X = X[:, None] if X.ndim == 1 else X
    if X.ndim != 2 or 0 in X.shape:
        raise ValueError(f"{argument} must have rows and columns, not the shape {X.shape}.")
    return X, labels_of(X) if labelled else None


def check_size(argument: str, rows: int, predictors: int) -> None:
    if predictors > MAX_PREDICTORS or rows * predictors > MAX_CELLS:
        raise ValueError(
            f"{argument} has {rows:,} rows and {predictors:,} predictors. The limits are "
            f"{MAX_PREDICTORS:,} predictors and {MAX_CELLS:,} cells."
        )


def listing(names: Any) -> str:
    """The first few names, for a message."""
    shown = [repr(name) for name in pd.Index(list(names)[:9], tupleize_cols=False).tolist()]
    return ", ".join(shown[:8]) + ", ..." * (len(shown) > 8)


def _levels(column: pd.Series) -> tuple[Any, ...]:
    """The levels that occur in a categorical or text column; () for any other."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return tuple(column.cat.remove_unused_categories().cat.categories)
    present = column.dropna()
    if pd.api.types.infer_dtype(present) != "string":
        return ()
    numeric = present.astype(str).str.fullmatch(_NUMBER_AS_TEXT)
    if numeric.mean() > 0.5:
        raise TypeError(
            f"X column {column.name!r} holds numbers as text, such as "
            f"{present[numeric].iloc[0]!r}. Convert it to numbers, or with astype('category') "
            "if they are codes."
        )
    if len(present) > 10 and present.is_unique:
        raise ValueError(
            f"X column {column.name!r} has different text in every row, like an identifier. "
            "Drop it, or make it the index."
        )
    return tuple(sorted(present.unique()))


def _code(argument: str, column: pd.Series, levels: tuple[Any, ...] | None) -> np.ndarray:
    if levels is None:
        return as_floats(argument, column, column.index)
    if (missing := column.isna().to_numpy()).any():
        raise ValueError(
            f"{argument} has missing values: {places(missing, column.index)}. "
            "Remove or replace them."
        )
    codes = pd.Index(levels, dtype=object, tupleize_cols=False).get_indexer(column.astype(object))
    if (codes < 0).any():
        raise ValueError(
            f"{argument} has the level {listing(column[codes < 0].unique())}, which the fit did "
            f"not see. It saw {listing(levels)}."
        )
    # A column with one level stays, as a constant.
    return (codes[:, None] == np.arange(1, max(len(levels), 2))).astype(float)
