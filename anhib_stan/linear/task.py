"""A regression as both samplers see it: scaled, and in a family's working terms."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

import numpy as np
import scipy.sparse

# Cells that are copied at once.
_BLOCK = 2_000_000

# The log density of log sigma before the likelihood, or None if sigma is known.
SigmaPrior = Callable[[float], float] | None


class Weighting(Protocol):
    """An outcome that is Gaussian given random weights. `own` holds the family's parameters."""

    # Whether the predictors can separate the outcome.
    separable: ClassVar[bool]

    @property
    def start(self) -> dict[str, float]: ...

    def move(
        self,
        linear: np.ndarray,
        sigma: float,
        own: dict[str, float],
        sigma_prior: SigmaPrior,
        rng: np.random.Generator,
    ) -> tuple[dict[str, float], float]:
        """New values of `own` and sigma, with the weights integrated out."""

    def draw(
        self, linear: np.ndarray, sigma: float, own: dict[str, float], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """A working response and its weights."""

    def log_likelihood(self, linear: np.ndarray, sigma: float, own: dict[str, float]) -> float:
        """With the weights integrated out."""

    def information(self, linear: np.ndarray, own: dict[str, float]) -> np.ndarray:
        """Each row's Fisher information about its linear predictor, times sigma^2."""


@dataclass(frozen=True)
class Task:
    """About response ~ N(matrix @ beta, sigma^2 / weight); exactly so without a `weighting`."""

    # In Fortran order or sparse by columns, with the unshrunk columns last.
    matrix: Any
    response: np.ndarray
    weight: np.ndarray
    # How many observations the rows stand for.
    observations: float
    # Of each unshrunk coefficient's prior; 0 is flat.
    unshrunk_precision: np.ndarray
    # For each shrunk column, the first column of its group.
    leader: np.ndarray
    # The precision, in units of 1 / sigma^2, with which the data measure a typical coefficient.
    information: float
    # sigma, or a guess at it.
    sigma: float = 1.0
    # The degrees of freedom and the scale of its prior, or None if it is known.
    sigma_prior: tuple[float, float] | None = None
    # A bound on each lambda.
    cap: float = np.inf
    # The prior is multiplied by exp(-restraint * the sum of lambda^2).
    restraint: float = 0.0
    weighting: Weighting | None = None

    @property
    def shrunk(self) -> int:
        return len(self.leader)

    @property
    def scales(self) -> int:
        """How many local scales there are."""
        return len(np.unique(self.leader))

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


def dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if scipy.sparse.issparse(matrix) else matrix


def weighted_squares(matrix: Any, weight: np.ndarray) -> np.ndarray:
    """The sum down each column, without a copy of a dense matrix."""
    if scipy.sparse.issparse(matrix):
        return weight @ matrix.power(2)
    return np.einsum("ij,ij,i->j", matrix, matrix, weight)
