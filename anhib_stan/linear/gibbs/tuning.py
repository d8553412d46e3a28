"""The tables that the moves read, and the choices that affect only their speed."""

import dataclasses
import math

import numpy as np
from scipy.interpolate import PchipInterpolator

from ...mixture.normals import Mixture, capped
from ..task import Task
from .state import LEAST_LOG_WEIGHT, Shortlist, Tables

# A column is active once its variance is this many times that of its estimate. Of 1, 4 and 15,
# the last two gave up to twice the ESS per second of the first on eyedata, and the same elsewhere.
_CLEAR = 8.0
# A sweep's cost grows with the active set, so the bar is raised where it would pass this size.
_MOST_ACTIVE = 96
# Where moves of the hyperparameters cut the mixture, on the scale of _CLEAR.
_CUTS = (0.1, 1, 3, 10, 100)
# The shortlist's length, and how many of its clearest columns bring in their neighbours.
_SHORTLIST, _SEEDS = 256, 32
# At this refinement a group's sd is resolved to about 3%, however large the group.
_MOST_REFINEMENT = 8


def pilot_tables(task: Task) -> Tables:
    """A spike, and a slab over every scale. Under these a chain finds the clear effects."""
    variance = np.exp(np.arange(64)) / task.information
    weight = min(0.3, 3 / max(task.shrunk, 1)) * 0.2 * 0.8 ** np.arange(len(variance))
    log_weight = np.log(np.append(1 - weight.sum(), weight))[None]
    return _tables(task, np.zeros(1), log_weight, np.append(0, variance)[None], 0.0)


def least_squares_start(task: Task, collinear: list[np.ndarray]) -> np.ndarray:
    """Components of the pilot's under which few columns, or else the collinear ones, are free."""
    is_free = np.full(task.shrunk, task.shrunk <= min(_MOST_ACTIVE, task.observations / 2))
    for members in collinear:
        is_free[members] = True
    # So large a variance is a ridge of 1e-11, which still keeps exact copies apart.
    return 26 * is_free


def refined(mixture: Mixture, group_size: int) -> Mixture:
    """With further components between Stan's, if a group pins its variance down more finely.

    The log variance of m coefficients has an sd of at least sqrt(2 / m), and the trapezoid rule
    needs a step of at most twice that.
    """
    # The components at the ends stand for whole tails.
    inner = slice(mixture.tail + 1, -1)
    log_variance, log_weight = np.log(mixture.variance[:, inner]), mixture.log_weight[:, inner]
    step = np.diff(log_variance[0]).max()
    factor = min(math.ceil(step / math.sqrt(8 / group_size)), _MOST_REFINEMENT)
    if factor <= 1:
        return mixture
    nodes = np.arange(log_weight.shape[1])
    both = PchipInterpolator(nodes, [log_variance, np.maximum(log_weight, -1e100)], axis=2)
    log_variance, log_weight = both(np.arange(factor * nodes[-1] + 1) / factor)
    log_weight -= math.log(factor)
    log_weight[:, [0, -1]] += math.log((factor + 1) / 2)

    def spliced(whole: np.ndarray, middle: np.ndarray) -> np.ndarray:
        return np.hstack([whole[:, : inner.start], middle, whole[:, -1:]])

    return dataclasses.replace(
        mixture,
        log_weight=spliced(mixture.log_weight, log_weight),
        variance=spliced(mixture.variance, np.exp(log_variance)),
    )


def particle_tables(
    task: Task, mixture: Mixture, log_mass: np.ndarray, variances: np.ndarray
) -> Tables:
    """One chain's particles. `variances` are those that its coefficients have now."""
    log_weight = mixture.log_weight.copy()
    if task.cap < np.inf:
        # Stan discounts what lies past its grid for being spread thin, which a cap prevents.
        rest = np.maximum(1 - np.exp(log_weight).sum(axis=1), 1e-300)
        log_weight[:, -1] = np.logaddexp(log_weight[:, -1], np.log(rest))
    crowd = np.sort(variances)[-2 * _MOST_ACTIVE] if len(variances) > 2 * _MOST_ACTIVE else 0.0
    return _tables(task, log_mass, log_weight, mixture.resolved().variance, crowd)


def _tables(
    task: Task, log_mass: np.ndarray, log_weight: np.ndarray, variance: np.ndarray, crowd: float
) -> Tables:
    """Variances up to `crowd` are too common for the active set."""
    variance = np.ascontiguousarray(capped(variance, task.cap**2))
    log_weight = np.ascontiguousarray(
        np.maximum(log_weight - task.variance_penalty * variance, -1e200)
    )
    weight = np.exp(np.maximum(log_weight, LEAST_LOG_WEIGHT))
    onward = np.cumsum(weight[:, ::-1], axis=1)[:, ::-1]
    above = np.hstack([onward[:, 1:], np.zeros((len(weight), 1))])
    faint = variance <= max(_CLEAR / task.information, crowd)
    active_from = np.sum(faint | (task.shrunk * onward > _MOST_ACTIVE), axis=1)
    cuts = np.searchsorted(np.median(variance, axis=0)[:-2], np.divide(_CUTS, task.information))
    below = np.cumsum(weight, axis=1)
    return Tables(np.array(log_mass), variance, weight, log_weight, below, above, active_from, cuts)


def shortlist(task: Task, shrinkage: np.ndarray) -> Shortlist:
    """Of the columns in no group, the least shrunk, and those that could stand in for them."""
    members = alone = np.flatnonzero(task.group_size == 1)
    kept = 1 - shrinkage
    if len(alone) > _SHORTLIST:
        seeds = alone[np.argsort(-kept[alone])[:_SEEDS]]
        likeness = task.correlations(slice(None), seeds)[alone] ** 2
        score = kept[alone] + (likeness**4 * kept[seeds] ** 2).max(axis=1)
        members = np.sort(alone[np.argsort(-score)[:_SHORTLIST]])
    likeness = task.correlations(members, members) ** 2
    # Near twins are proposed 50 times as often as columns that share half their variance.
    affinity = likeness / (1.02 - likeness) + 1e-9
    np.fill_diagonal(affinity, 0)
    place = np.full(task.shrunk, -1)
    place[members] = np.arange(len(members))
    return Shortlist(members, place, np.ascontiguousarray(np.cumsum(affinity, axis=1)))
