"""Let a column in the core trade its component with a correlated column outside it."""

import math

import numpy as np

from .core import Core, enter, inside_view, leave, outside_view, set_beta
from .jit import lean
from .state import Model, Shortlist, State, Tables
from .sweep import draw_beta, log_gain, pick


@lean
def _pair_gain(
    large: float,
    small: float,
    first: tuple[float, float],
    second: tuple[float, float],
    shared: float,
) -> float:
    """`log_gain` for two columns, each given as (information, pull), with their cross-product."""
    slope = shared * large / (1 + large * first[0])
    rest = log_gain(small, max(second[0] - slope * shared, 0.0), second[1] - slope * first[1])
    return log_gain(large, first[0], first[1]) + rest


@lean
def swap(
    core: Core,
    model: Model,
    tables: Tables,
    state: State,
    shortlist: Shortlist,
    tries: int,
    rng: np.random.Generator,
) -> None:
    """Metropolis steps, `tries` for each member, with the beta of both columns integrated out."""
    entry, sigma, affinity = state.entry[0], state.sigma[0], shortlist.affinity
    for _ in range(tries * core.size[0]):
        slot = int(rng.random() * core.size[0])
        j = core.members[slot]
        if j >= len(state.component) or shortlist.place[j] < 0:
            continue
        here = shortlist.place[j]
        there = pick(affinity[here], rng.random() * affinity[here, -1])
        other = shortlist.members[there]
        if state.component[other] >= tables.core_from[entry]:
            continue
        large = tables.variance[entry, state.component[j]]
        small = tables.variance[entry, state.component[other]]

        # Both columns as the core without j sees them, once the other's beta is put back.
        precision, pull = inside_view(core, slot)
        information, other_pull = outside_view(core, model, state, other)
        slope = 0.0
        for row in range(core.size[0]):
            slope += core.root[row, slot] * core.products[row]
        shared = slope * precision
        information += slope * shared
        other_pull += slope * pull + information * state.beta[other]
        own = max(precision - 1 / large, 0.0), (pull + shared * state.beta[other]) / sigma
        rival = information, other_pull / sigma

        log_ratio = _pair_gain(large, small, rival, own, shared)
        log_ratio -= _pair_gain(large, small, own, rival, shared)
        if math.exp(log_ratio) * affinity[here, -1] > rng.random() * affinity[there, -1]:
            state.component[j], state.component[other] = state.component[other], state.component[j]
            set_beta(core, model, state, other, 0.0)
            leave(core, slot, 1 / large)
            enter(core, model, state, other, 1 / large)
            if small > 0:
                information, pull = outside_view(core, model, state, j)
                set_beta(core, model, state, j, draw_beta(small, information, pull, sigma, rng))
