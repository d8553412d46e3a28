"""What a regression knows of each row besides its predictors."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse

from ...inputs import align, as_vector, places

# Equal rows are looked for in up to this many cells, which takes a few milliseconds.
_MOST_MERGED = 200_000


@dataclass(frozen=True)
class Rows:
    """A row counts `weight` times."""

    y: np.ndarray
    offset: np.ndarray
    weight: np.ndarray
    trials: np.ndarray
    # For survival times: 1 where the event was seen, and 0 where the time is censored.
    event: np.ndarray
    # With a column for each term of random intercepts: the row's level, counted from 0.
    levels: np.ndarray

    def take(self, rows: np.ndarray | slice) -> Self:
        return type(self)(*(values[rows] for values in vars(self).values()))

    def merged(self, matrix: Any) -> tuple[Self, Any]:
        """Without rows that say nothing, and if the data are small, with equal rows as one.

        Those are sorted too, so that a seed gives the same draws for weights as for repeated rows.
        """
        rows = self
        if not (used := self.weight * self.trials > 0).all():
            rows, matrix = self.take(used), matrix[used]
        if scipy.sparse.issparse(matrix) or matrix.size > _MOST_MERGED:
            return rows, matrix
        columns = [rows.y, rows.offset, rows.trials, rows.event, rows.levels, matrix]
        # Adding 0 makes -0 the same bytes as 0.
        table = np.add(np.column_stack(columns), 0.0, order="C")
        as_bytes = table.view(f"V{table[0].nbytes}").ravel()
        _, first, same = np.unique(as_bytes, return_index=True, return_inverse=True)
        return replace(rows.take(first), weight=np.bincount(same, rows.weight)), matrix[first]


def per_row(
    argument: str,
    values: Any,
    other: str,
    table: Any,
    labels: pd.Index | None,
    missing: bool = False,
) -> np.ndarray:
    """A number for each row of a table, from one number, a vector, or the name of a column."""
    if isinstance(values, str):
        if not isinstance(table, pd.DataFrame) or values not in table:
            raise ValueError(f"{argument} is {values!r}, which is not a column of {other}.")
        values = table[values]
    numbers = as_vector(argument, align(argument, values, other, labels), missing=missing)[0]
    if np.ndim(values) == 0 and len(numbers) == 1:
        return np.full(table.shape[0], numbers[0])
    if len(numbers) != table.shape[0]:
        raise ValueError(
            f"{other} has shape {table.shape} and {argument} has shape {numbers.shape}."
        )
    return numbers


def require(
    argument: str, wanted: str, values: np.ndarray, right: np.ndarray, labels: pd.Index | None
) -> None:
    """Refuse values that are not `right`."""
    if not right.all():
        raise ValueError(
            f"{argument} must be {wanted}, and has other values, such as {values[~right][0]:g}: "
            f"{places(~right, labels)}."
        )


def require_counts(argument: str, values: np.ndarray, labels: pd.Index | None) -> None:
    whole = (values >= 0) & (values % 1 == 0) & (values < 2**53)
    require(argument, "counts, which are whole, not negative and below 2^53", values, whole, labels)
