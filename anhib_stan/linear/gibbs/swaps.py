"""Let a column in the active set trade its component with a correlated column outside it."""

import math

import numpy as np

from .active import ActiveSet, enter, inside_view, leave, outside_view, set_beta
from .envelope import draw_beta, log_gain, pick
from .jit import lean
from .state import Shortlist, State, Tables, WorkingModel


@lean
def _pair_gain(
    large: float,
    small: float,
    first: tuple[float, float],
    second: tuple[float, float],
    shared: float,
) -> float:
    """`log_gain` for two columns, each given as (information, score), with their cross-product."""
    slope = shared * large / (1 + large * first[0])
    rest = log_gain(small, max(second[0] - slope * shared, 0.0), second[1] - slope * first[1])
    return log_gain(large, first[0], first[1]) + rest


@lean
def swap(
    active: ActiveSet,
    model: WorkingModel,
    tables: Tables,
    state: State,
    shortlist: Shortlist,
    tries: int,
    rng: np.random.Generator,
) -> None:
    """Metropolis steps, `tries` for each member, with the beta of both columns integrated out."""
    particle, sigma, affinity = state.particle[0], state.sigma[0], shortlist.affinity
    for _ in range(tries * active.size[0]):
        slot = int(rng.random() * active.size[0])
        j = active.members[slot]
        if j >= len(state.component) or shortlist.place[j] < 0:
            continue
        here = shortlist.place[j]
        there = pick(affinity[here], rng.random() * affinity[here, -1])
        other = shortlist.members[there]
        if state.component[other] >= tables.active_from[particle]:
            continue
        large = tables.variance[particle, state.component[j]]
        small = tables.variance[particle, state.component[other]]

        # Both columns as the active set without j sees them, once the other's beta is put back.
        precision, score = inside_view(active, slot)
        information, other_score = outside_view(active, model, state, other)
        slope = 0.0
        for row in range(active.size[0]):
            slope += active.root[row, slot] * active.products[row]
        shared = slope * precision
        information += slope * shared
        other_score += slope * score + information * state.beta[other]
        own = max(precision - 1 / large, 0.0), (score + shared * state.beta[other]) / sigma
        rival = information, other_score / sigma

        log_ratio = _pair_gain(large, small, rival, own, shared)
        log_ratio -= _pair_gain(large, small, own, rival, shared)
        if math.exp(log_ratio) * affinity[here, -1] > rng.random() * affinity[there, -1]:
            state.component[j], state.component[other] = state.component[other], state.component[j]
            set_beta(active, model, state, other, 0.0)
            leave(active, slot, 1 / large)
            enter(active, model, state, other, 1 / large)
            if small > 0:
                information, score = outside_view(active, model, state, j)
                set_beta(active, model, state, j, draw_beta(small, information, score, sigma, rng))
