"""The data arguments of a regression, checked and in one form."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import scipy.sparse

from ...inputs import align, as_vector, brief, labels_of, places
from .coding import intercept_column, levels_of
from .expressions import columns_in
from .formula import Formula
from .frames import as_table, listing, take_rows, with_names
from .intercepts import RandomIntercepts
from .predictors import Design
from .rows import Rows, per_row, require
from .terms import conventional, exchangeable

# The arguments with a number for each row, and what each is when it is not given.
PER_ROW = {"offset": 0, "weights": 1, "trials": 1, "event": 1, "held_out": 0}


@dataclass(frozen=True)
class Given:
    """The rows as the user gave them, which may have missing values."""

    table: Any
    formula: Formula | None
    # The response, unless the formula has it, and the arguments in PER_ROW.
    vectors: dict[str, Any]
    labels: pd.Index

    @classmethod
    def of(cls, X: Any, y: Any, arguments: Mapping[str, Any]) -> Self:
        """From X and y, or from a formula and its data."""
        if X is None or y is None:
            raise TypeError("regression needs X and y, or a formula and its data.")
        name = "data" if isinstance(X, str) else "X"
        table, labels = as_table(name, y if isinstance(X, str) else X, missing=True)
        vectors: dict[str, Any] = {}
        positions: pd.Index = pd.RangeIndex(table.shape[0])
        if not isinstance(X, str):
            y = pd.Series(y) if isinstance(y, dict) else align("y", y, name, labels)
            vectors["y"] = _as_column(y)
            if len(vectors["y"]) != table.shape[0]:
                raise ValueError(f"X has shape {table.shape} and y has shape {vectors['y'].shape}.")
            if labels is None and (own := labels_of(y)) is not None:
                labels, positions = own if isinstance(y, pd.Series) else None, own
        for argument, usual in PER_ROW.items():
            values = usual if arguments.get(argument) is None else arguments[argument]
            vectors[argument] = per_row(argument, values, name, table, labels, missing=True)
        # These are not predictors, so a dot or a table must not make them so.
        apart = [v for v in map(arguments.get, ("event", "held_out")) if isinstance(v, str)]
        formula = None
        if isinstance(X, str):
            formula = Formula.parse(X, [c for c in getattr(table, "columns", ()) if c not in apart])
        elif apart:
            table = table.drop(columns=apart)
        return cls(table, formula, vectors, positions if labels is None else labels)

    def gaps(self) -> dict[str, np.ndarray]:
        """For each argument or column that is used and has missing values, a mask of those rows."""
        table, found = self.table, {}
        if self.formula:
            evaluate = self.formula.interpreter("data", table)
            response = [evaluate.column(name).isna() for name in columns_in(self.formula.response)]
            found["y"] = np.any(response, axis=0)
            table = table.loc[:, table.columns.map(str).isin(self.formula.columns)]
        if isinstance(table, pd.DataFrame):
            name, absent = "data" if self.formula else "X", table.isna().to_numpy()
            for at in np.flatnonzero(absent.any(axis=0)):
                found[f"{name} column {table.columns[at]!r}"] = absent[:, at]
        elif scipy.sparse.issparse(table):
            found["X"] = np.isin(np.arange(table.shape[0]), table.indices[np.isnan(table.data)])
        else:
            found["X"] = np.isnan(table.min(axis=1))
        found |= {name: np.asarray(pd.isna(values)) for name, values in self.vectors.items()}
        return {name: rows for name, rows in found.items() if rows.any()}

    def take(self, rows: np.ndarray) -> Self:
        if rows.all():
            return self
        vectors = {name: values[rows] for name, values in self.vectors.items()}
        table = take_rows(self.table, rows)
        return replace(self, table=table, vectors=vectors, labels=self.labels[rows])

    def usable(self, drop_missing: bool) -> tuple[Self, dict[str, int]]:
        """Without rows of weight 0 or with missing values, and how many there were of each."""
        weight = self.vectors["weights"]
        require("weights", "0 or more", weight, ~(weight < 0), self.labels)
        if not weight.any():
            raise ValueError("weights are all zero.")
        incomplete = np.zeros(len(weight), bool)
        for name, rows in self.gaps().items():
            incomplete |= (rows := rows & (weight != 0))
            if rows.any() and not drop_missing:
                raise ValueError(
                    f"{name} has missing (NaN, NA or masked) values: {places(rows, self.labels)}. "
                    "Replace them, or pass missing='drop' to leave those rows out."
                )
        if not (kept := (weight != 0) & ~incomplete).any():
            raise ValueError("Every row has a missing value. Leave out the emptiest columns.")
        counts = {"rows_missing": incomplete.sum(), "rows_of_weight_0": np.sum(weight == 0)}
        return self.take(kept), {name: int(count) for name, count in counts.items()}


class Data(NamedTuple):
    """The rows that are used, with their predictors in the user's units."""

    # In the conventional coding, which results have.
    design: Design
    matrix: Any
    # In the exchangeable coding, which the prior is put on.
    fitted_design: Design
    fitted_matrix: Any
    random: RandomIntercepts
    rows: Rows
    labels: pd.Index
    # A mask of the rows that are scored and not fitted.
    held_out: np.ndarray
    # A mask of the terms.
    unshrunk: np.ndarray
    intercept: bool
    # The term that is the design's own column of ones.
    own_intercept: int | None
    # The two levels of an outcome that came as labels. The second is the event.
    outcome_levels: tuple[Any, ...]


def read(
    given: Given, unshrunk: Any, intercept: bool, has_baseline: bool, binary: bool | None
) -> Data:
    """Code the rows.

    With `has_baseline` the likelihood absorbs any constant, so the coding is as with an intercept.
    `binary` is whether the family is for 0/1 outcomes, or None if it has not been chosen.
    """
    table, formula, vectors = given.table, given.formula, given.vectors
    if formula:
        name, design, own = "data", Design.of_formula(formula, table), None
        y = _as_column(formula.interpreter(name, table)(formula.response))
        offset = vectors["offset"] + formula.offset(name, table)
        intercept = has_baseline or (intercept and formula.intercept)
        if not (intercept or formula.products or formula.random):
            raise ValueError(f"The formula {formula.text!r} has neither predictors nor intercept.")
    else:
        name, design, own = "X", Design.of_table(table), intercept_column(table)
        y, offset = vectors["y"], vectors["offset"]
        intercept = has_baseline or intercept or own is not None
    response, outcome_levels = _response(y, binary, given.labels)
    held_out = vectors["held_out"] != 0
    if held_out.all():
        raise ValueError("held_out leaves no row to fit.")

    flat = mask("unshrunk", unshrunk, design.terms)
    reported = replace(design, blocks=conventional(design.blocks, intercept))
    fitted = replace(design, blocks=exchangeable(design.blocks, intercept, flat))
    values = design.values(name, table)
    matrix = reported.matrix(name, values)
    random = RandomIntercepts.learn(formula, take_rows(table, ~held_out))
    levels = random.codes(formula, name, table)
    return Data(
        reported,
        matrix,
        fitted,
        matrix if fitted.blocks == reported.blocks else fitted.matrix(name, values),
        random,
        Rows(response, offset, vectors["weights"], vectors["trials"], vectors["event"], levels),
        given.labels,
        held_out,
        flat,
        intercept,
        own,
        outcome_levels,
    )


def _as_column(y: Any) -> Any:
    """A Series if y holds text or categories, and otherwise floats, which may be missing."""
    column = with_names(y)
    if isinstance(column, list | tuple):
        column = np.array(column, object)
    if isinstance(column, np.ndarray | pd.api.extensions.ExtensionArray) and column.ndim in (1, 2):
        column = pd.DataFrame(column)
    if isinstance(column, pd.DataFrame) and column.shape[1] == 1:
        column = column.iloc[:, 0]
        if column.dtype == "category" or pd.api.types.infer_dtype(column) == "string":
            return column
    return as_vector("y", y, missing=True)[0]


def _response(y: Any, binary: bool | None, labels: pd.Index) -> tuple[np.ndarray, tuple[Any, ...]]:
    """Numbers, and the labels that 0 and 1 stand for if it came as labels."""
    levels = levels_of("y", y) if isinstance(y, pd.Series) else ()
    if not levels or not (binary or any(isinstance(level, str) for level in levels)):
        return as_vector("y", pd.Series(y).set_axis(labels))[0], ()
    if len(levels) != 2 or binary is False:
        raise ValueError(
            f"y has the level(s) {listing(levels)}. An outcome of labels needs exactly two, and "
            "family='bernoulli'. Otherwise convert it to numbers."
        )
    return (y == levels[1]).to_numpy(float), levels


def term_key(name: Any) -> Any:
    """A term's name, whatever its spaces, its quotes and the order of its factors."""
    return frozenset(re.sub("[ `'\"]", "", name).split(":")) if isinstance(name, str) else name


def spelled_as(terms: pd.Index, names: Any) -> list[Any]:
    """One name or several, each as `terms` has it if it is there."""
    names = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if all(name in terms for name in names):
        return names
    keys = {term_key(term): term for term in terms}
    return [name if name in terms else keys.get(term_key(name), name) for name in names]


def mask(argument: str, names: Any, terms: pd.Index) -> np.ndarray:
    """Which terms are named. True names them all."""
    if isinstance(names, bool | np.bool_):
        return np.full(len(terms), names)
    names = spelled_as(terms, names)
    if unknown := [name for name in names if isinstance(name, bool) or name not in terms]:
        raise ValueError(
            f"{argument} names {listing(unknown)}, but the columns of X are {listing(terms)}."
        )
    return np.asarray(terms.isin(names)) if names else np.zeros(len(terms), bool)


def read_groups(groups: Any, design: Design) -> tuple[np.ndarray, pd.Index] | None:
    """Each term's group, and the groups' labels. A term without a label is on its own."""
    terms = design.terms
    if groups is None:
        return (np.arange(len(terms)), terms) if design.formula or design.coding.levels else None
    if isinstance(groups, pd.Series) and groups.index.is_unique and groups.index.isin(terms).all():
        groups = groups.to_dict()
    if isinstance(groups, Mapping):
        mask("groups", list(groups), terms)
        groups = dict(zip(spelled_as(terms, groups), groups.values(), strict=True))
        groups = [groups.get(term) for term in terms]
    if isinstance(groups, str) or not hasattr(groups, "__len__"):
        raise TypeError(f"groups must be a label for each column, not {brief(groups)}.")
    if len(groups) != len(terms):
        raise ValueError(
            f"groups has {len(groups)} labels for the {len(terms)} columns {listing(terms)}."
        )
    given = pd.Series(list(groups), dtype=object)
    if not given.map(pd.api.types.is_hashable).all():
        raise TypeError("groups must give each column a label, as in {'age': 'person'}, not lists.")
    # A term on its own goes by its name, but joins no group that has the same label.
    alone = given.isna().to_numpy()
    codes = pd.factorize(np.where(alone, -1 - np.arange(len(terms)), pd.factorize(given)[0]))[0]
    names = [terms[at] if alone[at] else given[at] for at in np.unique(codes, return_index=True)[1]]
    return codes, pd.Index(names, tupleize_cols=False)
