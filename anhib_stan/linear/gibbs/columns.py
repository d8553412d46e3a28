"""The few products that the moves need, for dense and for sparse columns."""

from typing import Any

import numpy as np
import scipy.sparse

from .jit import compiled, exported, inlined, lean
from .state import Columns, WorkingModel


def as_columns(matrix: Any) -> Columns:
    """An array, which is not copied if it is in Fortran order, or a sparse array."""
    if scipy.sparse.issparse(matrix):
        matrix = matrix.tocsc()
        return Columns(
            matrix.data,
            matrix.indptr.astype(np.int64),
            matrix.indices.astype(np.int32, copy=False),
            False,
        )
    starts = np.arange(matrix.shape[1] + 1) * len(matrix)
    return Columns(matrix.ravel("F"), starts, np.empty(0, np.int32), True)


def as_matrix(model: WorkingModel) -> Any:
    """The model's columns as NumPy or SciPy holds them."""
    columns, shape = model.columns, (len(model.response), len(model.squares))
    if columns.dense:
        return columns.values.reshape(shape, order="F")
    return scipy.sparse.csc_array(
        (columns.values, columns.rows, columns.starts.astype(np.int32)), shape
    )


@inlined
def dot(first: np.ndarray, second: np.ndarray) -> float:
    """Over the length of `first`. A loop, since short vectors do not repay a call to BLAS."""
    total = 0.0
    for i in range(len(first)):
        total += first[i] * second[i]
    return total


@inlined
def add(target: np.ndarray, factor: float, vector: np.ndarray) -> None:
    """target += factor * vector, over the length of `vector`."""
    for i in range(len(vector)):
        target[i] += factor * vector[i]


@lean
def add_rows(target: np.ndarray, factors: np.ndarray, rows: np.ndarray) -> None:
    """target += factors @ rows, over the length of `target`."""
    for at in range(0, len(rows) - 3, 4):
        first, second, third, fourth = (
            factors[at],
            factors[at + 1],
            factors[at + 2],
            factors[at + 3],
        )
        for i in range(len(target)):
            target[i] += (
                first * rows[at, i]
                + second * rows[at + 1, i]
                + third * rows[at + 2, i]
                + fourth * rows[at + 3, i]
            )
    for at in range(len(rows) - len(rows) % 4, len(rows)):
        add(target, factors[at], rows[at, : len(target)])


@inlined
def column_dot(columns: Columns, j: int, weight: np.ndarray, vector: np.ndarray) -> float:
    """The sum of column j times weight times vector."""
    values, total = columns.values[columns.starts[j] : columns.starts[j + 1]], 0.0
    if columns.dense:
        for i in range(len(values)):
            total += values[i] * weight[i] * vector[i]
    else:
        for i in range(len(values)):
            row = columns.rows[columns.starts[j] + i]
            total += values[i] * weight[row] * vector[row]
    return total


@inlined
def plain_dot(columns: Columns, j: int, vector: np.ndarray) -> float:
    """The sum of column j times vector."""
    values, total = columns.values[columns.starts[j] : columns.starts[j + 1]], 0.0
    if columns.dense:
        return dot(values, vector)
    for i in range(len(values)):
        total += values[i] * vector[columns.rows[columns.starts[j] + i]]
    return total


@inlined
def add_column(target: np.ndarray, factor: float, columns: Columns, j: int) -> None:
    """target += factor * column j."""
    values = columns.values[columns.starts[j] : columns.starts[j + 1]]
    if columns.dense:
        add(target, factor, values)
    else:
        for i in range(len(values)):
            target[columns.rows[columns.starts[j] + i]] += factor * values[i]


@lean
def project_column(columns: Columns, j: int, basis: np.ndarray, products: np.ndarray) -> None:
    """Fill `products` with those of column j and each row of `basis`."""
    values = columns.values[columns.starts[j] : columns.starts[j + 1]]
    if not columns.dense:
        for at in range(len(basis)):
            products[at] = 0.0
            for i in range(len(values)):
                products[at] += values[i] * basis[at, columns.rows[columns.starts[j] + i]]
        return
    # Most of the sampler's time is spent here. Four rows at once are as fast as BLAS on blocks.
    for at in range(0, len(basis) - 3, 4):
        first = second = third = fourth = 0.0
        for i in range(len(values)):
            first += values[i] * basis[at, i]
            second += values[i] * basis[at + 1, i]
            third += values[i] * basis[at + 2, i]
            fourth += values[i] * basis[at + 3, i]
        products[at], products[at + 1] = first, second
        products[at + 2], products[at + 3] = third, fourth
    for at in range(len(basis) - len(basis) % 4, len(basis)):
        products[at] = dot(values, basis[at])


@exported
def weigh_squares(columns: Columns, weight: np.ndarray, squares: np.ndarray) -> None:
    """Fill `squares` with each column's weighted sum of squares."""
    for j in range(len(squares)):
        values, total = columns.values[columns.starts[j] : columns.starts[j + 1]], 0.0
        if columns.dense:
            total = column_dot(columns, j, weight, values)
        else:
            for i in range(len(values)):
                total += values[i] ** 2 * weight[columns.rows[columns.starts[j] + i]]
        squares[j] = total


@compiled
def combine(columns: Columns, beta: np.ndarray, height: int) -> np.ndarray:
    """columns @ beta, at the cost of its non-zero terms."""
    total = np.zeros(height)
    for j in range(len(beta)):
        if beta[j] != 0:
            add_column(total, beta[j], columns, j)
    return total
