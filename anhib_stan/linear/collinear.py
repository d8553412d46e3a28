"""Sets of nearly collinear columns that explain the outcome together, and not one by one.

Such a set gives the posterior a second mode, which a sampler must be shown. What is found here
changes where chains start and which moves they try, and never the posterior.
"""

import numpy as np
from scipy.spatial import KDTree

from .task import Task, dense, triangular_factor

# A direction is hidden from single columns if it has under this share of a column's variance.
# Below the lower bound it is rounding.
_HIDDEN = (1e-15, 0.05)
# It matters from about this t statistic, below which it cannot pay for two large coefficients.
_CLEAR = 3.5
# The most columns that are factorised, and the most in a set.
_CANDIDATES, _MEMBERS = 256, 12
# Among more, near twins are found in a random projection, within this distance (r = 0.99).
_DIMENSIONS, _TWINS = 10, 0.14


def collinear_sets(task: Task) -> list[np.ndarray]:
    """The positions of each set's columns. Columns in a group already move together."""
    flat = np.arange(task.shrunk, task.matrix.shape[1])
    candidates = np.flatnonzero(task.group_size == 1)
    most = min(
        _CANDIDATES, int(task.observations - len(flat)) // 2, len(task.weight) - len(flat) - 1
    )
    if len(candidates) > most:
        candidates = _near_twins(task, candidates)[: max(most, 0)]
    if len(candidates) < 2:
        return []
    columns = np.append(flat, candidates)
    factor = _factor(task, columns)[len(flat) :, len(flat) :]
    lengths = np.linalg.norm(factor[:, :-1], axis=0) + 1e-300
    left, sizes, directions = np.linalg.svd(factor[:, :-1] / lengths)
    fitted = left.T @ factor[:, -1]
    sigma = np.linalg.norm(fitted[len(sizes) :]) / np.sqrt(task.observations - len(columns))
    is_hidden = (_HIDDEN[0] < sizes**2) & (sizes**2 < _HIDDEN[1])
    sets = set()
    for loadings in np.abs(directions[is_hidden & (np.abs(fitted[: len(sizes)]) > _CLEAR * sigma)]):
        largest = np.argsort(-loadings)[:_MEMBERS]
        sets.add(tuple(np.sort(candidates[largest[loadings[largest] > loadings.max() / 20]])))
    return [np.array(members) for members in sorted(sets)]


def _factor(task: Task, columns: np.ndarray) -> np.ndarray:
    """Of some columns and the response. Where those are most columns, X is not copied."""
    if 2 * len(columns) < task.matrix.shape[1]:
        return triangular_factor(task.matrix[:, columns], task.response, task.weight)
    whole = triangular_factor(task.matrix, task.response, task.weight)
    return triangular_factor(whole[:, columns], whole[:, -1], np.ones(len(whole)))


def _near_twins(task: Task, columns: np.ndarray) -> np.ndarray:
    """Those that have a near twin or its negative, the nearest first."""
    root = np.sqrt(task.weight)[:, None]
    axes = np.random.default_rng(0).standard_normal((len(root), _DIMENSIONS))
    flat = np.linalg.qr(root * dense(task.matrix[:, task.shrunk :]))[0]
    points = (task.matrix.T @ (root * (axes - flat @ (flat.T @ axes))))[columns]
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-300
    # Exact copies hide nothing, and many of them would slow the search.
    points, first = np.unique(points.round(9), axis=0, return_index=True)
    tree = KDTree(np.vstack([points, -points]))
    distance = tree.query(points, [2], distance_upper_bound=_TWINS)[0][:, 0]
    return columns[first[np.argsort(distance)[: np.isfinite(distance).sum()]]]
