"""Tell from draws whether a density has modes that a chain seldom leaves, and weigh them."""

import numpy as np
import scipy.linalg
from scipy.special import gammaincinv, logsumexp

# Fewer distinct draws than this cannot describe a mode.
_FEWEST_DRAWS = 40
# Chains that forget their side faster than this, per draw, find the sides' shares themselves.
_QUICK_CROSSING = 0.2
# At a barrier, the density is at most this share of that at the centre of either side.
_DEPTH = 0.5
# Larger ellipsoids reach where a skewed mode has no draws, and smaller ones waste draws.
_ELLIPSOID_MASS = 0.75


def find_modes(points: np.ndarray, chain: np.ndarray) -> list[np.ndarray]:
    """The rows of `points` in each mode. `chain` labels the rows, which are in order of drawing."""
    rows, steps = np.arange(len(points)), chain[1:] == chain[:-1]
    if steps.sum() < 2 * _FEWEST_DRAWS or not np.ptp(points, axis=0).all():
        return [rows]
    # The direction in which the chains move least for its spread is the one across a barrier.
    spread, moves = (np.atleast_2d(np.cov(x.T)) for x in (points, np.diff(points, axis=0)[steps]))
    ridge = 1e-12 * np.diag(np.diag(spread))
    position = points @ scipy.linalg.eigh(moves, spread + ridge)[1][:, 0]
    cut = _cut(position)
    above = position > cut
    crossing = np.mean((above[1:] != above[:-1])[steps]) / (2 * above.var())
    sides = [rows[above], rows[~above]]
    if crossing > _QUICK_CROSSING or not all(_falls_to(cut, position[at]) for at in sides):
        return [rows]
    return [at[inner] for at in sides for inner in find_modes(points[at], chain[at])]


def _cut(values: np.ndarray) -> float:
    """The point between two clusters that is as many sds from the one as from the other."""
    cut = values.min() / 2 + values.max() / 2
    for _ in range(10):
        low, high = values[values <= cut], values[values > cut]
        cut = low.mean() / 2 + high.mean() / 2
    sds = [side.std() + 1e-9 * np.ptp(values) for side in (high, low)]
    return float(np.average([low.mean(), high.mean()], weights=sds))


def _falls_to(cut: float, side: np.ndarray) -> bool:
    """Whether the density of one side's draws is low at the cut."""
    width = abs(side.mean() - cut) / 3
    at_cut, at_centre = np.sum(abs(side - cut) < width), np.sum(abs(side - side.mean()) < width)
    return len(np.unique(side)) >= _FEWEST_DRAWS and 2 * at_cut < _DEPTH * at_centre


def log_mass(points: np.ndarray, log_density: np.ndarray) -> float:
    """The log integral of a density over one mode, less a constant, from draws in that mode.

    For any density q there, the mean of q / density is 1 / integral (Gelfand & Dey 1994). Here q
    is a normal fitted to the draws, cut to an ellipsoid so that the ratio stays bounded.
    """
    center, root = points.mean(axis=0), np.linalg.cholesky(np.atleast_2d(np.cov(points.T)))
    squares = np.sum(np.linalg.solve(root, (points - center).T) ** 2, axis=0)
    inside = squares < 2 * gammaincinv(len(center) / 2, _ELLIPSOID_MASS)
    log_q = -0.5 * squares - np.log(np.diag(root)).sum()
    return float(np.log(len(points)) - logsumexp((log_q - log_density)[inside]))
