"""The columns as the sampler sees them: centred, scaled, and split by what the prior covers."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from .design import listing


@dataclass(frozen=True)
class Scaled:
    """`matrix` is (the user's columns - means) / scales. Constant ones are in neither mask."""

    matrix: np.ndarray
    means: np.ndarray
    scales: np.ndarray
    shrunk: np.ndarray
    unshrunk: np.ndarray
    intercept: bool

    @classmethod
    def of(
        cls,
        matrix: np.ndarray,
        names: pd.Index,
        unshrunk: np.ndarray,
        standardize: bool,
        intercept: bool,
    ) -> Self:
        low, high = matrix.min(axis=0), matrix.max(axis=0)
        size = np.maximum(high, -low)
        used = high - low > 1e-14 * size if intercept else size > 0
        shrunk, unshrunk = used & ~unshrunk, used & unshrunk
        if len(matrix) <= intercept + unshrunk.sum():
            raise ValueError(
                f"X has {len(matrix)} sample(s), too few for the intercept and unshrunk columns."
            )
        if not shrunk.any():
            raise ValueError("X has no column left to shrink: each is constant or in unshrunk.")
        if not used.all():
            warnings.warn(
                f"X has constant columns, whose coefficients are 0: {listing(names[~used])}.",
                stacklevel=3,
            )
        means = matrix.mean(axis=0) if intercept else np.zeros(len(names))
        centered = matrix - means
        scales = np.where(unshrunk | (shrunk & standardize), root_mean_square(centered), 1.0)
        centered /= scales
        scaled = cls(centered, means, scales, shrunk, unshrunk, intercept)
        if unshrunk.any() and np.linalg.matrix_rank(scaled.U, rtol=1e-10) < scaled.U.shape[1]:
            raise ValueError("The columns in unshrunk are collinear, so they cannot be told apart.")
        return scaled

    @property
    def X(self) -> np.ndarray:
        """The columns under the prior."""
        return self.matrix if self.shrunk.all() else self.matrix[:, self.shrunk]

    @property
    def U(self) -> np.ndarray:
        """The intercept's ones, and then the unshrunk columns."""
        ones = np.ones((len(self.matrix), int(self.intercept)))
        return np.column_stack([ones, self.matrix[:, self.unshrunk]])

    def coefficients(self, drawn: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """From Stan's draws, the intercept and a coefficient for every column of `matrix`."""
        beta = np.zeros((*drawn["beta"].shape[:2], len(self.means)))
        beta[..., self.shrunk] = drawn["beta"]
        if self.unshrunk.any():
            beta[..., self.unshrunk] = drawn["unshrunk"][..., self.intercept :]
        return drawn["unshrunk"][..., 0] if self.intercept else np.zeros(beta.shape[:2]), beta


def root_mean_square(values: np.ndarray) -> np.ndarray:
    """Of each column, without overflow or underflow."""
    size = np.maximum(np.maximum(values.max(axis=0), -values.min(axis=0)), np.finfo(float).tiny)
    scaled = values / size
    return size * np.sqrt(np.einsum("i...,i...->...", scaled, scaled) / len(values))
