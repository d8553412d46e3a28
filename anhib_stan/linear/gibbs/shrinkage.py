"""E[kappa] of a Gaussian fit, allowing for all the other columns.

A sweep tallies kappa at no cost, but allows only for the core. A few draws, worked out in full,
give the difference.
"""

import numpy as np
import scipy.linalg

from ..task import Task, dense

# Each draw costs about rows^2 columns. All may cost this much, which is about a second, and fewer
# draws than the least would add more noise than they remove.
_MOST_WORK, _FEWEST_DRAWS = 4e9, 8
# A variance this many times that of an estimate is as good as flat, and still factorises.
_FLAT = 1e7


def correction(task: Task, draws: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray | float:
    """What to add to the tally. A draw is the shrunk columns' variances and a mask of the core."""
    n, width = task.matrix.shape
    count = min(len(draws), int(_MOST_WORK / (n**2 * max(n, width))))
    if count < _FEWEST_DRAWS:
        return 0.0
    matrix = np.sqrt(task.weight)[:, None] * dense(task.matrix)
    flat, total = _FLAT / (matrix**2).sum(axis=0), np.zeros(width)
    for at in np.linspace(0, len(draws) - 1, count).astype(int):
        variance = np.minimum(np.append(draws[at][0], flat[task.shrunk :]), flat)
        in_core = np.append(draws[at][1], np.ones(width - task.shrunk, bool))
        total += _kappa(matrix, variance, variance > 0) - _kappa(matrix, variance, in_core)
    return total[: task.shrunk] / count


def _kappa(matrix: np.ndarray, variance: np.ndarray, integrated: np.ndarray) -> np.ndarray:
    """Each column's posterior over its prior variance, with some others `integrated` out."""
    scaled = matrix[:, integrated] * np.sqrt(variance[integrated])
    root = np.linalg.cholesky(np.eye(len(matrix)) + scaled @ scaled.T)
    whitened = scipy.linalg.solve_triangular(root, matrix, lower=True, check_finite=False)
    seen = variance * np.einsum("ij,ij->j", whitened, whitened)
    return np.where(integrated, 1 - seen, 1 / (1 + seen))
