"""E[kappa] of a Gaussian fit, allowing for all the other columns.

A sweep tallies kappa at no cost, but allows only for the active set. A few draws, worked out in
full, give the difference.
"""

import numpy as np
import scipy.linalg
import scipy.sparse.linalg

from ..task import Task, dense, weighted_squares

# Each draw costs about rows^2 columns. All may cost this much, which is about a second, and where
# that buys fewer draws than the least, the difference is simulated.
_MOST_WORK, _FEWEST_DRAWS = 4e9, 8
# A variance this many times that of an estimate is as good as flat, and still factorises.
_FLAT = 1e7


def correction(
    task: Task, draws: list[tuple[np.ndarray, np.ndarray]], rng: np.random.Generator
) -> np.ndarray:
    """What to add to the tally. A draw is the shrunk columns' variances and which are active."""
    n, width = task.matrix.shape
    count = min(len(draws), int(_MOST_WORK / (n**2 * max(n, width))))
    if count < _FEWEST_DRAWS:
        return np.mean([_simulated(task, *draw, rng) for draw in draws], axis=0)
    matrix = np.sqrt(task.weight)[:, None] * dense(task.matrix)
    flat, total = _FLAT / np.maximum((matrix**2).sum(axis=0), 1e-100), np.zeros(width)
    for at in np.linspace(0, len(draws) - 1, count).astype(int):
        variance = np.minimum(np.append(draws[at][0], flat[task.shrunk :]), flat)
        is_active = np.append(draws[at][1], np.ones(width - task.shrunk, bool))
        total += _kappa(matrix, variance, variance > 0) - _kappa(matrix, variance, is_active)
    return total[: task.shrunk] / count


def _simulated(
    task: Task, variance: np.ndarray, is_active: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """An unbiased estimate of the difference, from some dozens of passes over the data.

    By the law of total variance, it is the variance of a coefficient's mean given the small ones.
    One draw of those about their mean, by conjugate gradients, gives a square with that average.
    """
    matrix, weight, shrunk = task.matrix, task.weight, task.shrunk
    active = np.append(np.flatnonzero(is_active), np.arange(shrunk, matrix.shape[1]))
    precision = np.append(1 / variance[is_active], task.unshrunk_precision)
    sd = np.pad(np.sqrt(variance) * ~is_active, (0, matrix.shape[1] - shrunk))
    cross = matrix.T @ (weight[:, None] * dense(matrix[:, active]))
    slopes = np.linalg.solve(cross[active] + np.diag(precision), cross.T)

    def posterior_precision(standard: np.ndarray) -> np.ndarray:
        """Of the small coefficients in their prior sds, with the active ones integrated out."""
        beta = sd * standard
        return standard + sd * (matrix.T @ (weight * (matrix @ beta)) - cross @ (slopes @ beta))

    information = weighted_squares(matrix, weight) - np.vecdot(cross, slopes.T)
    diagonal = 1 + sd**2 * np.maximum(information, 0)
    score = matrix.T @ (np.sqrt(weight) * rng.standard_normal(len(weight)))
    active_score = score[active] + np.sqrt(precision) * rng.standard_normal(len(active))
    noise = rng.standard_normal(len(sd)) + sd * (score - active_score @ slopes)
    operator = scipy.sparse.linalg.LinearOperator((len(sd), len(sd)), posterior_precision)
    jacobi = scipy.sparse.diags_array(1 / diagonal)
    standard = scipy.sparse.linalg.cg(operator, noise, rtol=1e-3, maxiter=200, M=jacobi)[0]
    squares = (standard - noise / diagonal) ** 2
    squares[active] = (slopes @ (sd * standard)) ** 2 * precision
    return squares[:shrunk]


def _kappa(matrix: np.ndarray, variance: np.ndarray, integrated: np.ndarray) -> np.ndarray:
    """Each column's posterior over its prior variance, with some others `integrated` out."""
    scaled = matrix[:, integrated] * np.sqrt(variance[integrated])
    root = np.linalg.cholesky(np.eye(len(matrix)) + scaled @ scaled.T)
    whitened = scipy.linalg.solve_triangular(root, matrix, lower=True, check_finite=False)
    seen = variance * np.einsum("ij,ij->j", whitened, whitened)
    return np.where(integrated, 1 - seen, 1 / (1 + seen))
