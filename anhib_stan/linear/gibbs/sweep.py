"""Exact draws of one column's component, with its beta and the active set's integrated out."""

import numpy as np

from .active import (
    ActiveSet,
    enter,
    inside_view,
    leave,
    outside_view,
    reweigh,
    set_beta,
    settle,
    slot_of,
)
from .columns import plain_dot
from .envelope import Envelope, draw_beta, draw_component
from .jit import lean
from .screen import chance_of_looking, draw_screened, unexplained
from .state import State, Tally, WorkingModel

# Columns that are 0 are screened if the prior has at most this share elsewhere.
_SPARSE_ENOUGH = 0.1


@lean
def sweep(
    active: ActiveSet,
    model: WorkingModel,
    state: State,
    prior: Envelope,
    members: np.ndarray,
    tally: Tally,
    rng: np.random.Generator,
) -> int:
    """Visit each of `members`, until the active set is full. Returns how many were visited."""
    sigma, active_from = state.sigma[0], prior.active_from
    screens, is_stale = prior.share_above_zero < _SPARSE_ENOUGH, True
    # The row after the last that may be in use is free.
    rest = active.basis[len(active.members)]
    for at, j in enumerate(members):
        if active.size[0] == len(active.members):
            return at
        old = state.component[j]
        tally.visits[j] += 1
        if screens and old == 0:
            if is_stale:
                unexplained(active, model, state, rest)
                is_stale = False
            score = plain_dot(model.columns, j, rest) / sigma
            if rng.random() > chance_of_looking(prior, model.squares[j], score):
                tally.shrinkage[j] += 1
                continue
        if old >= active_from:
            precision, score = inside_view(active, slot_of(active, j))
            information = max(precision - 1 / prior.variance[old], 0.0)
        else:
            information, score = outside_view(active, model, state, j)
            score += information * state.beta[j]
        if screens:
            looking = chance_of_looking(prior, model.squares[j], score / sigma)
            new = draw_screened(prior, old, information, score / sigma, looking, rng)
        else:
            new = draw_component(prior, information, score / sigma, rng)
        state.component[j], variance = new, prior.variance[new]
        is_stale = is_stale or old > 0 or new > 0
        tally.shrinkage[j] += 1 / (1 + variance * information)
        value = draw_beta(variance, information, score, sigma, rng) if new < active_from else 0.0
        if old >= active_from and new >= active_from:
            if new != old:
                reweigh(active, slot_of(active, j), 1 / prior.variance[old], 1 / variance)
        elif old >= active_from:
            leave(active, slot_of(active, j), 1 / prior.variance[old])
            settle(active, model, state, j, value)
        else:
            set_beta(active, model, state, j, value)
            if new >= active_from:
                enter(active, model, state, j, 1 / variance)
    return len(members)
