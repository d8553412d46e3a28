"""The columns as the samplers see them: centred, scaled, and with the unshrunk ones last."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse

from ..task import dense, weighted_squares
from .frames import listing
from .reading import Data

# Cells that are copied at once, which fit in the CPU's cache.
_BLOCK = 65_536


@dataclass(frozen=True)
class Scaled:
    """`matrix` has the shrunk columns, the intercept's ones and the unshrunk columns.

    Each is (the user's column - mean) / scale. In a sparse matrix only full columns are centred.
    A factor's columns share one scale and one spread, so a rare level has the prior of any other.
    A column may then be all zeros, for a cell without rows.
    """

    matrix: Any
    # For each column, the user's predictor; -1 for the intercept. Constant ones have no column.
    predictor: np.ndarray
    means: np.ndarray
    scales: np.ndarray
    # The root mean square of each shrunk column, about its mean if there is an intercept.
    spreads: np.ndarray
    # How many predictors the user has.
    width: int

    @classmethod
    def of(
        cls, given: Data, matrix: Any, weight: np.ndarray, standardize: bool, ones: bool
    ) -> Self:
        """Without `ones`, the likelihood has no use for an intercept, though the coding has one."""
        design, intercept = given.fitted_design, given.intercept and ones
        names, unshrunk, pools = design.predictors, given.unshrunk[design.sources], design.pools
        low, high = (dense(end).ravel() for end in (matrix.min(axis=0), matrix.max(axis=0)))
        size = np.zeros(len(pools))
        np.maximum.at(size, pools, np.maximum(high, -low))
        varies = high - low > 1e-14 * size[pools] if given.intercept else size[pools] > 0
        used = np.bincount(pools, varies)[pools] > 0
        shrunk, flat = np.flatnonzero(used & ~unshrunk), np.flatnonzero(used & unshrunk)
        if weight.sum() <= intercept + len(flat):
            counted = ", as weights count," if (weight != 1).any() else ""
            raise ValueError(
                f"X has{counted} {weight.sum():g} sample(s), too few for the intercept and "
                "unshrunk columns."
            )
        if constant := list(names[~used & (design.sources != given.own_intercept)]):
            warnings.warn(
                f"X has constant columns, whose coefficients are 0: {listing(constant)}.",
                stacklevel=3,
            )
        predictor = np.concatenate([shrunk, [-1] * intercept, flat]).astype(int)
        is_ones = predictor < 0
        pools = np.append(pools, len(pools))[predictor]
        # First to a largest size of 1, so that no square overflows or underflows.
        size = np.append(size, 1.0)[pools]
        arrange = _arrange_sparse if scipy.sparse.issparse(matrix) else _arrange_dense
        centred = given.intercept & ~is_ones
        columns, means, squares = arrange(matrix, predictor, size, weight / weight.sum(), centred)
        spreads = size * np.sqrt(np.bincount(pools, squares)[pools] / np.bincount(pools)[pools])
        spreads[is_ones] = 1
        scales = np.where(standardize | (np.arange(len(size)) >= len(shrunk)), spreads, 1.0)
        _multiply(columns, size / scales)
        scaled = cls(
            columns, predictor, means * size, scales, (spreads / scales)[: len(shrunk)], len(names)
        )
        others = dense(columns[:, len(shrunk) :])
        if len(flat) and np.linalg.matrix_rank(others, rtol=1e-10) < others.shape[1]:
            raise ValueError(
                "The columns in unshrunk are collinear, so they cannot be told apart. Leave one "
                "out, or let it be shrunk. An interaction with an empty cell must be shrunk."
            )
        return scaled

    @property
    def shrunk(self) -> int:
        return len(self.spreads)

    @property
    def is_intercept(self) -> np.ndarray:
        """For each unshrunk column."""
        return self.predictor[self.shrunk :] < 0

    def by_predictor(self, values: np.ndarray, constant: float = 0.0) -> np.ndarray:
        """Values whose last axis is by column, put in the user's order; a view if that is so."""
        if np.array_equal(self.predictor[: self.width], np.arange(self.width)):
            return values[..., : self.width]
        arranged = np.full((*values.shape[:-1], self.width + 1), constant, values.dtype)
        arranged[..., self.predictor] = values
        return arranged[..., :-1]

    def coefficients(self, drawn: np.ndarray, unit: float) -> tuple[np.ndarray, np.ndarray]:
        """The user's intercept and coefficients, from draws by column, which are overwritten."""
        drawn *= unit / self.scales
        weights = np.where(self.predictor < 0, 1.0, -self.means)
        return np.einsum("...j,j->...", drawn, weights), self.by_predictor(drawn)


def _arrange_dense(
    matrix: Any, predictor: np.ndarray, size: np.ndarray, share: np.ndarray, centred: np.ndarray
) -> tuple[Any, np.ndarray, np.ndarray]:
    """The columns over `size`, the means that were taken off, and the mean squares about them."""
    columns = np.ones((len(matrix), len(predictor)), order="F")
    height, own = max(64, _BLOCK // (len(predictor) or 1)), predictor >= 0
    for start in range(0, len(matrix), height):
        columns[start : start + height, own] = matrix[start : start + height, predictor[own]]
    columns /= size
    means = centred * (share @ columns)
    columns -= means
    return columns, means, weighted_squares(columns, share)


def _arrange_sparse(
    matrix: Any, predictor: np.ndarray, size: np.ndarray, share: np.ndarray, centred: np.ndarray
) -> tuple[Any, np.ndarray, np.ndarray]:
    ones = scipy.sparse.csc_array(np.ones((len(share), 1)))
    columns = scipy.sparse.hstack([matrix, ones], format="csc")[:, predictor]
    columns.sum_duplicates()
    _multiply(columns, 1 / size)
    means, counts = centred * (share @ columns), np.diff(columns.indptr)
    taken = means * (counts == len(share))
    columns.data -= np.repeat(taken, counts)
    squares = weighted_squares(columns, share)
    return columns, taken, np.maximum(squares - (means - taken) ** 2, 1e-14 * squares)


def _multiply(columns: Any, factors: np.ndarray) -> None:
    if scipy.sparse.issparse(columns):
        columns.data *= np.repeat(factors, np.diff(columns.indptr))
    else:
        columns *= factors


def root_mean_square(values: np.ndarray) -> np.ndarray:
    """Of each column, without overflow or underflow."""
    size = np.maximum(np.maximum(values.max(axis=0), -values.min(axis=0)), np.finfo(float).tiny)
    scaled = values / size
    return size * np.sqrt(np.einsum("i...,i...->...", scaled, scaled) / len(values))
