"""The Gaussian regression that the moves of the coefficients see, whatever the family."""

from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse

from ..task import Task, is_reducible, triangular_factor
from .columns import as_columns, weigh_squares
from .state import WorkingModel

# Columns that can enter an active set before it has to be built anew.
_SPARE = 16
# New weights get a new triangular factor up to this many columns, at which its n p^2 operations are
# about those of the moves on all rows.
_WIDEST_REFACTORED = 150
# Rows that are copied at once.
_BLOCK = 8192


class Design:
    """The task's columns, or with random intercepts those of `Terms.centered`."""

    def __init__(self, task: Task, matrix: Any) -> None:
        self.matrix, self.columns = matrix, as_columns(matrix)
        n, width = matrix.shape
        self._is_reducible = is_reducible(matrix) and not task.large_factors
        self._refactors = (
            task.likelihood is not None
            and not scipy.sparse.issparse(matrix)
            and 0 < width <= min(n / 2, _WIDEST_REFACTORED)
            and _suits_cholesky(matrix)
        )
        self._template = _template(task, n - len(task.response))

    def model(self, response: np.ndarray, weight: np.ndarray) -> WorkingModel:
        """On all rows."""
        return self._model(self.columns, response, weight)

    def lasting_model(self, matrix: Any, response: np.ndarray, weight: np.ndarray) -> WorkingModel:
        """For use in many iterations, so on as few rows as can be. `matrix` is of like shape."""
        if not self._is_reducible:
            columns = self.columns if matrix is self.matrix else as_columns(matrix)
            return self._model(columns, response, weight)
        factor = triangular_factor(matrix, response, weight)
        return self._model(as_columns(factor[:, :-1]), factor[:, -1], np.ones(len(factor)))

    def passing_model(
        self, residual: np.ndarray, weight: np.ndarray, beta: np.ndarray, fitted: np.ndarray
    ) -> tuple[WorkingModel, np.ndarray]:
        """For use in one iteration, with its residual at beta. `fitted` is matrix @ beta."""
        if not self._refactors:
            return self.model(fitted + residual, weight), residual
        root, gram = np.sqrt(weight), np.zeros((len(beta) + 1, len(beta) + 1))
        for start in range(0, len(root), _BLOCK):
            rows = slice(start, start + _BLOCK)
            table = np.empty((len(root[rows]), len(gram)), order="F")
            np.multiply(self.matrix[rows], root[rows, None], out=table[:, :-1])
            # The residual, unlike the response, loses no digits to a close fit.
            table[:, -1] = root[rows] * residual[rows]
            gram += table.T @ table
        gram.flat[:: len(gram) + 1] *= 1 + 1e-13
        factor = scipy.linalg.lapack.dpotrf(gram)[0]
        response = factor @ np.append(beta, 1)
        return self._model(as_columns(factor[:, :-1]), response, np.ones(len(gram))), factor[:, -1]

    def _model(self, columns: Any, response: np.ndarray, weight: np.ndarray) -> WorkingModel:
        squares, weight = np.empty(self.matrix.shape[1]), np.array(weight, float)
        weigh_squares(columns, weight, squares)
        return WorkingModel(columns, np.array(response, float), weight, squares, *self._template)


def _suits_cholesky(matrix: np.ndarray) -> bool:
    """That factor is quick, but loses twice the digits. Exact collinearity has none to lose."""
    sizes = np.linalg.eigvalsh(matrix.T @ matrix)
    return not np.any((1e-14 * sizes[-1] < sizes) & (sizes < 1e-8 * sizes[-1]))


def _template(task: Task, levels: int) -> tuple[Any, ...]:
    """The fields of a working model that no weight changes."""
    size, may_enter = task.group_size, np.ones(task.shrunk, bool)
    for members in task.large_factors:
        may_enter[members] = False
    by_group = np.argsort(task.group_index, kind="stable")
    grouped = by_group[((size > 1) & may_enter)[by_group]]
    noise_df = noise_squares = 0.0
    if task.sigma_prior:
        df, scale = task.sigma_prior
        noise_df = task.observations + levels - np.count_nonzero(task.unshrunk_precision == 0) + df
        noise_squares = abs(df) * scale**2
    return (
        task.unshrunk_precision,
        task.group_index,
        size,
        may_enter,
        np.flatnonzero(size == 1),
        grouped,
        _SPARE + int(size[may_enter].max(initial=0)),
        noise_df,
        noise_squares,
    )
