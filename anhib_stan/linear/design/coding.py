"""A table's columns and the levels of its factors, by which later tables are matched."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from ...inputs import as_floats, places
from ...labels import decode_labels, dump_label, encode_labels, load_label
from ..task import dense
from .frames import check_size, listing, refuse_dates
from .terms import Factor

_NUMBER_AS_TEXT = r"\s*[-+−<>(]?\s*[$€£]?\s*[.,]?\d[\d\s.,'_]*([eE][-+]?\d+)?\s*[%$€£)]?\s*"
# What patsy, formulaic, statsmodels and R call their column of ones.
_INTERCEPT_NAMES = ("intercept", "(intercept)", "const")


@dataclass(frozen=True)
class Coding:
    """The columns that a fit was given, with the levels of the categorical ones."""

    columns: pd.Index
    levels: dict[int, tuple[Any, ...]]
    # Whether the columns came with names, by which later data are matched.
    named: bool

    @classmethod
    def learn(cls, X: Any) -> Self:
        if not isinstance(X, pd.DataFrame):
            return cls(pd.RangeIndex(X.shape[1]), {}, named=False)
        others = [at for at, kind in enumerate(X.dtypes) if kind.kind in "OUMm"]
        found = {at: levels_of(f"X column {X.columns[at]!r}", X.iloc[:, at]) for at in others}
        return cls(X.columns, {at: levels for at, levels in found.items() if levels}, named=True)

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        stored = dataset["column_levels"]
        texts = enumerate(stored.to_numpy())
        levels = {at: load_label(text) for at, text in texts if text != "[]"}
        return cls(decode_labels(dataset, "column"), levels, bool(stored.attrs["named"]))

    def variables(self) -> dict[str, xr.Variable]:
        """The coding as variables of a result."""
        levels = np.full(len(self.columns), "[]", dtype=object)
        levels[list(self.levels)] = [dump_label(labels) for labels in self.levels.values()]
        stored = xr.Variable("column", levels, {"named": int(self.named)})
        return encode_labels(self.columns, "column") | {"column_levels": stored}

    def factor(self, start: int, width: int) -> Factor:
        """The factor that these columns make. A lone level stays as a constant."""
        count = len(self.levels.get(start, ()))
        return Factor(start, count, "levels") if count > 1 else Factor(start, width)

    def position(self, at: int, level: Any, default: int) -> int:
        """Where a level stands among those of a column."""
        levels = self.levels[at]
        if level is not None and level not in levels:
            raise ValueError(
                f"{self.columns[at]} names {level!r}, but the levels are {listing(levels)}."
            )
        return default % len(levels) if level is None else levels.index(level)

    def values(self, argument: str, X: Any) -> Any:
        """The columns as finite floats, with each level's position in place of the level."""
        if isinstance(X, pd.DataFrame):
            check_size(argument, len(X) * len(self.columns), len(self.columns))
            X = self._in_order(argument, X) if self.named else X
        if X.shape[1] != len(self.columns):
            raise ValueError(
                f"{argument} has shape {X.shape}, and the fit had {len(self.columns)} columns."
            )
        if not (isinstance(X, pd.DataFrame) or self.levels):
            return X
        table = pd.DataFrame(dense(X))
        if not self.levels and all(
            isinstance(k, np.dtype) and k.kind in "biuf" for k in table.dtypes.unique()
        ):
            values = table.to_numpy(float)
            if np.isfinite(values).all():
                return values
        return np.column_stack(
            [
                self._code(f"{argument} column {name!r}", table.iloc[:, at], at)
                for at, name in enumerate(self.columns)
            ]
        )

    def _code(self, argument: str, column: pd.Series, at: int) -> np.ndarray:
        if at not in self.levels:
            return as_floats(argument, column, column.index)
        levels, values = self.levels[at], column.astype(object)
        if (missing := values.isna().to_numpy()).any():
            raise ValueError(
                f"{argument} has missing values: {places(missing, column.index)}. "
                "Remove or replace them."
            )
        codes = pd.Index(levels, dtype=object, tupleize_cols=False).get_indexer(values)
        if (codes < 0).any():
            raise ValueError(
                f"{argument} has the level {listing(values[codes < 0].unique())}, which the fit "
                f"did not see. It saw {listing(levels)}."
            )
        return codes.astype(float) if len(levels) > 1 else np.ones(len(codes))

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


def intercept_column(X: Any) -> int | None:
    """Where a design has its own intercept: a column of ones that is named as one."""
    for at, name in enumerate(getattr(X, "columns", ())):
        if str(name).lower() in _INTERCEPT_NAMES and np.array_equal(X.iloc[:, at], np.ones(len(X))):
            return at
    return None


def levels_of(argument: str, column: pd.Series) -> tuple[Any, ...]:
    """The levels that occur in a categorical or text column; () for any other."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return tuple(column.cat.remove_unused_categories().cat.categories)
    refuse_dates(argument, column)
    present = column.astype(object).dropna()
    if pd.api.types.infer_dtype(present) != "string":
        return ()
    numeric = present.astype(str).str.fullmatch(_NUMBER_AS_TEXT)
    if numeric.mean() > 0.5:
        raise TypeError(
            f"{argument} holds numbers as text, such as "
            f"{present[numeric].iloc[0]!r}. Convert it to numbers, or with astype('category') "
            "if they are codes."
        )
    if len(present) > 10 and present.is_unique:
        raise ValueError(
            f"{argument} has different text in every row, like an identifier. "
            "Drop it, or make it the index."
        )
    return tuple(sorted(present.unique()))
