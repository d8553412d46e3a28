"""Turn a table's columns into predictors, the same way for fitting and predicting."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from ...inputs import as_floats, places
from ...labels import decode_labels, dump_label, encode_labels, load_label
from ..task import dense
from .frames import check_size, listing

_NUMBER_AS_TEXT = r"\s*[-+−<>(]?\s*[$€£]?\s*[.,]?\d[\d\s.,'_]*([eE][-+]?\d+)?\s*[%$€£)]?\s*"
# What patsy, formulaic, statsmodels and R call their column of ones.
_INTERCEPT_NAMES = ("intercept", "(intercept)", "const")


@dataclass(frozen=True)
class Coding:
    """The columns that a fit was given. A categorical one has a predictor for each level."""

    columns: pd.Index
    levels: dict[int, tuple[Any, ...]]
    # Whether the columns came with names, by which later data are matched.
    named: bool
    # The categorical columns whose first level is a baseline, with no predictor.
    baselines: frozenset[int] = frozenset()

    @classmethod
    def learn(cls, X: Any) -> Self:
        """With no baselines."""
        if not isinstance(X, pd.DataFrame):
            return cls(pd.RangeIndex(X.shape[1]), {}, named=False)
        others = [at for at, kind in enumerate(X.dtypes) if kind.kind in "OU"]
        found = {at: _levels(X.iloc[:, at]) for at in others}
        return cls(X.columns, {at: levels for at, levels in found.items() if levels}, named=True)

    def with_baselines(self, unshrunk: np.ndarray, intercept: bool) -> Self:
        """With a baseline only where its choice cannot matter, given a mask of `terms`.

        That is under a flat prior, and for two levels, where the other choice only flips a sign.
        """
        flat = [at for at in self.levels if unshrunk[at]]
        pairs = [at for at, levels in self.levels.items() if len(levels) == 2 and intercept]
        baselines = {*flat[0 if intercept else 1 :], *pairs}
        return type(self)(self.columns, self.levels, self.named, frozenset(baselines))

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        stored = dataset["column_levels"]
        texts = enumerate(stored.to_numpy())
        levels = {at: load_label(text) for at, text in texts if text != "[]"}
        # In format 1 every categorical column has a baseline.
        baselines = load_label(stored.attrs.get("baselines", dump_label(list(levels))))
        named = bool(stored.attrs["named"])
        return cls(decode_labels(dataset, "column"), levels, named, frozenset(baselines))

    def variables(self) -> dict[str, xr.Variable]:
        """The coding as variables of a result."""
        levels = np.full(len(self.columns), "[]", dtype=object)
        levels[list(self.levels)] = [dump_label(labels) for labels in self.levels.values()]
        attrs = {"named": int(self.named), "baselines": dump_label(sorted(self.baselines))}
        stored = xr.Variable("column", levels, attrs)
        return encode_labels(self.columns, "column") | {"column_levels": stored}

    @property
    def terms(self) -> pd.Index:
        """What `unshrunk` and `groups` refer to."""
        return self.columns

    @functools.cached_property
    def sources(self) -> np.ndarray:
        """The position of the term that each predictor comes from."""
        widths = np.ones(len(self.columns), int)
        widths[list(self.levels)] = [len(self._coded(at)) or 1 for at in self.levels]
        return np.repeat(np.arange(len(widths)), widths)

    @functools.cached_property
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
        """The levels that have a predictor. A lone level has none, and stays as a constant."""
        levels = self.levels.get(at, ())
        return levels[1:] if at in self.baselines or len(levels) == 1 else levels

    def matrix(self, argument: str, X: Any) -> Any:
        """A column of finite floats for each predictor."""
        if isinstance(X, pd.DataFrame):
            check_size(argument, len(X) * len(self.sources), len(self.sources))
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

    def offset(self, argument: str, X: Any) -> float:
        """Only a formula has an offset of its own."""
        return 0.0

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
        first = len(levels) - (len(self._coded(at)) or 1)
        return (codes[:, None] == np.arange(first, len(levels))).astype(float)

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


def mask(argument: str, names: Any, terms: pd.Index) -> np.ndarray:
    """Which terms are named."""
    names = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if unknown := [name for name in names if isinstance(name, bool) or name not in terms]:
        raise ValueError(
            f"{argument} names {listing(unknown)}, but the columns of X are {listing(terms)}."
        )
    return np.asarray(terms.isin(names)) if names else np.zeros(len(terms), bool)


def intercept_column(X: Any) -> int | None:
    """Where a design has its own intercept: a column of ones that is named as one."""
    for at, name in enumerate(getattr(X, "columns", ())):
        if str(name).lower() in _INTERCEPT_NAMES and np.array_equal(X.iloc[:, at], np.ones(len(X))):
            return at
    return None


def _levels(column: pd.Series) -> tuple[Any, ...]:
    """The levels that occur in a categorical or text column; () for any other."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return tuple(column.cat.remove_unused_categories().cat.categories)
    present = column.astype(object).dropna()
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
