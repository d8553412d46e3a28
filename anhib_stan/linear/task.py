"""A regression as both samplers see it: scaled, and in a family's working terms."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse

from .likelihood import Likelihood

# Cells that are copied at once.
_BLOCK = 500_000
# The scale of the half-Cauchy prior of a random intercepts' sd, which is also brms's default.
RANDOM_SD_SCALE = 2.5
# Rows that are factorised at once.
_FACTOR_BLOCK = 8192
# From this many dummies on, a factor is drawn as a diagonal block. The design is sparse from the
# same number.
_LARGE_FACTOR = 50


@dataclass(frozen=True)
class Task:
    """About response ~ N(matrix @ beta, sigma^2 / weight); exactly so without a `likelihood`."""

    # In Fortran order or sparse by columns, with the unshrunk columns last.
    matrix: Any
    response: np.ndarray
    weight: np.ndarray
    # How many observations the rows stand for.
    observations: float
    # Of each unshrunk coefficient's prior; 0 is flat.
    unshrunk_precision: np.ndarray
    # For each shrunk column, its group, which goes by the position of its first column.
    group_index: np.ndarray
    # The precision, in units of 1 / sigma^2, with which the data measure a typical coefficient.
    information: float
    # sigma, or a guess at it.
    sigma: float = 1.0
    # The degrees of freedom and the scale of its prior, or None if it is known.
    sigma_prior: tuple[float, float] | None = None
    # A bound on each lambda.
    cap: float = np.inf
    # The prior is multiplied by exp(-variance_penalty * the sum of lambda^2).
    variance_penalty: float = 0.0
    likelihood: Likelihood | None = None
    # For each term of random intercepts, every row's level.
    levels: tuple[np.ndarray, ...] = ()

    @property
    def shrunk(self) -> int:
        return len(self.group_index)

    @property
    def scales(self) -> int:
        """How many local scales there are."""
        return len(np.unique(self.group_index))

    @functools.cached_property
    def group_size(self) -> np.ndarray:
        """For each shrunk column."""
        return np.bincount(self.group_index)[self.group_index]

    @functools.cached_property
    def large_factors(self) -> list[np.ndarray]:
        """The groups of many sparse columns that share no row."""
        if not scipy.sparse.issparse(self.matrix) or self.levels:
            return []
        large = np.unique(self.group_index[self.group_size >= _LARGE_FACTOR])
        groups = [np.flatnonzero(self.group_index == index) for index in large]
        return [
            group
            for group in groups
            if np.bincount(self.matrix[:, group].indices).max(initial=0) <= 1
        ]

    def correlations(self, first: slice | np.ndarray, second: np.ndarray) -> np.ndarray:
        """Between two sets of columns, once the unshrunk columns have explained what they can."""
        explained, lengths = self._unshrunk_fit
        products = -explained[first] @ explained[second].T
        n = len(self.weight)
        height = n if scipy.sparse.issparse(self.matrix) else _BLOCK // max(len(second), 1)
        for rows in (slice(start, start + height) for start in range(0, n, height)):
            weighted = scipy.sparse.diags_array(self.weight[rows]) @ self.matrix[rows, second]
            products += dense(self.matrix[rows, first].T @ weighted)
        return np.clip(products / np.outer(lengths[first], lengths[second]), -1, 1)

    @functools.cached_property
    def _unshrunk_fit(self) -> tuple[np.ndarray, np.ndarray]:
        """Each column's coordinates within the unshrunk ones, and the length of what is left."""
        root = np.sqrt(self.weight)[:, None]
        basis = np.linalg.qr(root * dense(self.matrix[:, self.shrunk :]))[0]
        explained, whole = (
            self.matrix.T @ (root * basis),
            weighted_squares(self.matrix, self.weight),
        )
        rest = whole - np.sum(explained**2, axis=1)
        return explained, np.sqrt(np.maximum(rest, 1e-12 * whole + 1e-100))


def is_reducible(matrix: Any) -> bool:
    """Whether a triangular factor would be smaller than the matrix, or at least small."""
    n, width = matrix.shape
    return bool(width < n and width**2 <= max(matrix.size, _FACTOR_BLOCK * width))


def triangular_factor(matrix: Any, response: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """A table with the weighted cross-products of [matrix, response], after which n is free."""
    n, width = matrix.shape
    factor, height = np.empty((0, width + 1)), _FACTOR_BLOCK + 4 * width
    for start in range(0, n, height):
        part = slice(start, start + height)
        stacked = np.empty((len(factor) + len(response[part]), width + 1), order="F")
        stacked[: len(factor)], block = factor, stacked[len(factor) :]
        block[:, :-1], block[:, -1] = dense(matrix[part]), response[part]
        block *= np.sqrt(weight[part, None])
        factor = scipy.linalg.qr(stacked, overwrite_a=True, mode="raw", check_finite=False)[1]
    return factor


def dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if scipy.sparse.issparse(matrix) else matrix


def weighted_squares(matrix: Any, weight: np.ndarray) -> np.ndarray:
    """The sum down each column, without a copy of a dense matrix."""
    if scipy.sparse.issparse(matrix):
        return weight @ matrix.power(2)
    return np.einsum("ij,ij,i->j", matrix, matrix, weight)
