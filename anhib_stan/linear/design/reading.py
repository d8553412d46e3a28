"""The data arguments of a regression, checked and in one form."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ...inputs import align, as_vector, brief
from .coding import Coding, intercept_column, mask
from .formula import Formula
from .frames import as_table, listing
from .rows import Rows, per_row, require

Design = Coding | Formula


class Data(NamedTuple):
    design: Design
    # A column for each predictor, in the user's units.
    matrix: Any
    rows: Rows
    labels: pd.Index
    # A mask of the predictors.
    unshrunk: np.ndarray
    intercept: bool
    # The predictor that is the design's own column of ones.
    own_intercept: int | None


def read(
    X: Any, y: Any, unshrunk: Any, intercept: bool, offset: Any, weights: Any, trials: Any
) -> Data:
    """From X and y, or from a formula and its data."""
    design: Design
    name = "data" if isinstance(X, str) else "X"
    if y is None:
        raise TypeError("regression needs X and y, or a formula and its data.")
    table, labels = as_table(name, y if isinstance(X, str) else X)
    if not isinstance(X, str):
        design = Coding.learn(table)
    elif isinstance(table, pd.DataFrame):
        design, y = Formula.learn(X, table)
        intercept = intercept and design.intercept
    else:
        raise TypeError(f"data must have named columns, for the formula {X!r}.")
    response, own_labels = as_vector("y", align("y", y, name, labels))
    if len(response) != table.shape[0]:
        raise ValueError(f"{name} has shape {table.shape} and y has shape {response.shape}.")

    own = None if isinstance(X, str) else intercept_column(table)
    flat, intercept = mask("unshrunk", unshrunk, design.terms), intercept or own is not None
    design = design.with_baselines(flat, intercept)
    matrix, labels = (
        design.matrix(name, table),
        own_labels if labels is None and isinstance(y, pd.Series) else labels,
    )

    def column(argument: str, values: Any, usual: float) -> np.ndarray:
        return per_row(argument, usual if values is None else values, name, table, labels)

    offsets = column("offset", offset, 0) + design.offset(name, table)
    rows = Rows(
        response,
        offsets,
        column("weights", weights, 1),
        column("trials", trials, 1),
        np.ones(len(response)),
        np.empty((len(response), 0), int),
    )
    require("weights", "0 or more", rows.weight, rows.weight >= 0, labels)
    if not rows.weight.any():
        raise ValueError("weights are all zero.")
    own = None if own is None else int(np.searchsorted(design.sources, own))
    labels = own_labels if labels is None else labels
    return Data(design, matrix, rows, labels, flat[design.sources], intercept, own)


def saved_design(constants: xr.Dataset) -> Design:
    """The design in a result's `constant_data`. Nothing is evaluated."""
    return (
        Formula.from_dataset(constants)
        if "formula" in constants
        else Coding.from_dataset(constants)
    )


def read_groups(groups: Any, design: Design) -> tuple[np.ndarray, pd.Index] | None:
    """Each predictor's group, and the groups' labels. A term without a label is on its own."""
    terms = design.terms
    if groups is None:
        return (design.sources, terms) if isinstance(design, Formula) else None
    if isinstance(groups, pd.Series) and groups.index.is_unique and groups.index.isin(terms).all():
        groups = groups.to_dict()
    if isinstance(groups, Mapping):
        mask("groups", list(groups), terms)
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
    return codes[design.sources], pd.Index(names, tupleize_cols=False)
