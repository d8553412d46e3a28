"""The effect of setting one column, averaged over rows of data."""

from typing import Any

import numpy as np
import pandas as pd

from ...inputs import brief, check_name, places
from ...result import Result, group
from ..design.frames import as_table, listing
from ..design.predictors import Design
from ..design.rows import per_row, require
from ..task import dense
from .groups import indicators
from .posterior import Stack, family_of
from .prediction import NewRows
from .table import summarize


def contrast_table(
    stack: Stack,
    data: Any,
    column: Any,
    values: Any,
    by: Any,
    scale: str,
    prob: float,
    weights: Any = None,
    **keywords: Any,
) -> pd.DataFrame:
    """A row for each later value, within each level of `by`. `keywords` go to `NewRows`."""
    family_of(stack[0][0])
    is_ratio = check_name("scale", scale, ["difference", "ratio"]) == "ratio"
    if isinstance(values, str) or np.ndim(values) != 1 or len(values) < 2:
        raise ValueError(
            f"values must list the reference and at least one more value, not {brief(values)}."
        )
    table, labels = as_table("data", data)
    table, values = pd.DataFrame(dense(table)), list(values)
    for argument, name in {"column": column, "by": column if by is None else by}.items():
        if not pd.api.types.is_hashable(name) or name not in table:
            raise ValueError(f"{argument} is {name!r}, but data has the columns {listing(table)}.")
    if len(stack) == 1 and not _reads(stack[0][0], column, table):
        raise ValueError(f"column is {column!r}, which the model does not use.")
    weight = per_row("weights", 1 if weights is None else weights, "data", table, labels)
    require("weights", "0 or more", weight, weight >= 0, labels)
    strata, levels = pd.factorize(np.zeros(len(table)) if by is None else table[by], sort=True)
    if (strata < 0).any():
        raise ValueError(f"by has missing values: {places(strata < 0, labels)}. Drop those rows.")
    if not (totals := np.bincount(strata, weight)).all():
        raise ValueError("weights are all zero, in data or in a level of by.")
    shares = (indicators(strata) * (weight / totals[strata])[:, None]).tocsr()

    means = []
    for value in values:
        changed = table.copy()
        changed[column] = value
        new = NewRows(stack, "data", changed, labels, **keywords)
        sums = (
            shares[rows].T @ new.expected(rows, linear).reshape(len(linear), -1)
            for rows, linear in new.blocks()
        )
        means.append(np.asarray(sum(sums)))
    # With the axes (level of by, later value, time and draw).
    first, later = means[0][:, None], np.stack(means[1:], axis=1)
    if is_ratio and min(first.min(), later.min()) <= 0:
        raise ValueError("scale='ratio' needs positive means. Use scale='difference'.")
    names = [f"{value} {'/' if is_ratio else '-'} {values[0]}" for value in values[1:]]
    index = pd.Index(names, name=column)
    if by is not None:
        index = pd.MultiIndex.from_product([pd.Index(levels, name=by), index])
    index = new.with_times(index)
    effects = np.log(later / first) if is_ratio else later - first
    return summarize(effects.reshape(len(index), -1).T, index, prob, exponentiate=is_ratio)


def _reads(result: Result, column: Any, table: pd.DataFrame) -> bool:
    design = Design.from_dataset(group(result, "constant_data"))
    if design.formula:
        return str(column) in design.formula.columns
    return column in (design.coding.columns if design.coding.named else table.columns)
