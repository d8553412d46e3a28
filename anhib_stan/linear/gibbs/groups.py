"""Exact draws of the one component that the columns of a group share."""

import numpy as np

from .active import ActiveSet, absorb, build, enter, leave, outside_view, release, settle, slot_of
from .columns import add, add_column, column_dot, dot
from .envelope import draw_beta, log_gain, pick_by_logs
from .jit import compiled, exported
from .state import State, Tables, Tally, WorkingModel


@exported
def sweep_groups(
    model: WorkingModel,
    tables: Tables,
    state: State,
    tally: Tally,
    backward: bool,
    rng: np.random.Generator,
) -> None:
    absorb(model, tables, state)
    active, start = build(model, tables, state), 0
    order = model.grouped[:: -1 if backward else 1].copy()
    while start < len(order):
        size = model.group_size[order[start]]
        if active.size[0] + size > len(active.members):
            active = build(model, tables, state)
        _visit(active, model, tables, state, order[start : start + size], tally, rng)
        start += size
    release(active, model, state, rng)


@compiled
def _visit(
    active: ActiveSet,
    model: WorkingModel,
    tables: Tables,
    state: State,
    members: np.ndarray,
    tally: Tally,
    rng: np.random.Generator,
) -> None:
    particle, sigma, size = state.particle[0], state.sigma[0], len(members)
    if state.component[members[0]] >= tables.active_from[particle]:
        for j in members:
            leave(active, slot_of(active, j), 1 / tables.variance[particle, state.component[j]])
    for j in members:
        settle(active, model, state, j, 0.0)
    products, gram, score = np.zeros((size, active.size[0])), np.empty((size, size)), np.empty(size)
    for at, j in enumerate(members):
        gram[at, at], score[at] = outside_view(active, model, state, j)
        add(products[at], 1.0, active.products[: active.size[0]])
        column = np.zeros(len(state.residual))
        add_column(column, 1.0, model.columns, j)
        for earlier in range(at):
            cross = column_dot(model.columns, members[earlier], model.weight, column)
            cross -= dot(products[at], products[earlier])
            gram[at, earlier] = gram[earlier, at] = cross

    # Along the eigenvectors, the group is so many independent columns.
    information, vectors = np.linalg.eigh(gram)
    axes, log_weight = vectors.T, tables.log_weight[particle].copy()
    along, largest = np.empty(size), 0.0
    for j in members:
        largest = max(largest, model.squares[j])
    for axis in range(size):
        # Rounding leaves a trace in directions that the data cannot see.
        seen = information[axis] > 1e-12 * largest
        information[axis], along[axis] = information[axis] * seen, dot(axes[axis], score) * seen
        for k, variance in enumerate(tables.variance[particle]):
            log_weight[k] += log_gain(variance, information[axis], along[axis] / sigma)
    new = pick_by_logs(log_weight, rng)
    variance, beta = tables.variance[particle, new], np.zeros(size)
    for axis in range(size):
        add(beta, draw_beta(variance, information[axis], along[axis], sigma, rng), axes[axis])
    for at, j in enumerate(members):
        state.component[j] = new
        tally.visits[j] += 1
        if new >= tables.active_from[particle]:
            enter(active, model, state, j, 1 / variance)
            for axis in range(size):
                tally.shrinkage[j] += axes[axis, at] ** 2 / (1 + variance * information[axis])
        else:
            tally.shrinkage[j] += 1 / (1 + variance * gram[at, at])
            settle(active, model, state, j, beta[at])
