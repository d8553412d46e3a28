"""Exact draws of the one component that the columns of a group share."""

import numpy as np

from .columns import add, add_column, column_dot, dot
from .core import Core, absorb, build, enter, leave, outside_view, release, settle, slot_of
from .jit import compiled, exported
from .state import Model, State, Tables, Tally
from .sweep import draw_beta, log_gain, pick_by_logs


@exported
def sweep_groups(
    model: Model, tables: Tables, state: State, tally: Tally, rng: np.random.Generator
) -> None:
    absorb(model, tables, state)
    core, start = build(model, tables, state), 0
    while start < len(model.grouped):
        size = model.group_size[model.grouped[start]]
        if core.size[0] + size > len(core.members):
            core = build(model, tables, state)
        _visit(core, model, tables, state, model.grouped[start : start + size], tally, rng)
        start += size
    release(core, model, state, rng)


@compiled
def _visit(
    core: Core,
    model: Model,
    tables: Tables,
    state: State,
    members: np.ndarray,
    tally: Tally,
    rng: np.random.Generator,
) -> None:
    entry, sigma, size = state.entry[0], state.sigma[0], len(members)
    if state.component[members[0]] >= tables.core_from[entry]:
        for j in members:
            leave(core, slot_of(core, j), 1 / tables.variance[entry, state.component[j]])
    for j in members:
        settle(core, model, state, j, 0.0)
    products, gram, pull = np.zeros((size, core.size[0])), np.empty((size, size)), np.empty(size)
    for at, j in enumerate(members):
        gram[at, at], pull[at] = outside_view(core, model, state, j)
        add(products[at], 1.0, core.products[: core.size[0]])
        column = np.zeros(len(state.residual))
        add_column(column, 1.0, model.columns, j)
        for earlier in range(at):
            cross = column_dot(model.columns, members[earlier], model.weight, column)
            cross -= dot(products[at], products[earlier])
            gram[at, earlier] = gram[earlier, at] = cross

    # Along the eigenvectors, the group is so many independent columns.
    information, vectors = np.linalg.eigh(gram)
    axes, log_weight = vectors.T, tables.log_weight[entry].copy()
    along = np.empty(size)
    for axis in range(size):
        # Rounding leaves a trace in directions that the data cannot see.
        seen = information[axis] > 1e-12 * model.squares[members[0]]
        information[axis], along[axis] = information[axis] * seen, dot(axes[axis], pull) * seen
        for k, variance in enumerate(tables.variance[entry]):
            log_weight[k] += log_gain(variance, information[axis], along[axis] / sigma)
    new = pick_by_logs(log_weight, rng)
    variance, beta = tables.variance[entry, new], np.zeros(size)
    for axis in range(size):
        add(beta, draw_beta(variance, information[axis], along[axis], sigma, rng), axes[axis])
    for at, j in enumerate(members):
        state.component[j] = new
        tally.visits[j] += 1
        if new >= tables.core_from[entry]:
            enter(core, model, state, j, 1 / variance)
            for axis in range(size):
                tally.shrinkage[j] += axes[axis, at] ** 2 / (1 + variance * information[axis])
        else:
            tally.shrinkage[j] += 1 / (1 + variance * gram[at, at])
            settle(core, model, state, j, beta[at])
