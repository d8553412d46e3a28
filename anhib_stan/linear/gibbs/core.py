"""The core: the unshrunk columns and those with large components, with beta integrated out.

With A the core's columns, W the weights and D their prior precisions, root' root is the inverse of
A' W A + D. Precisions, unlike variances, stay accurate however large the coefficients are.
"""

import math
from typing import NamedTuple

import numpy as np

from .columns import add, add_column, add_rows, column_dot, combine, dot, project_column
from .jit import compiled, inlined, lean
from .state import Model, State, Tables


class Core(NamedTuple):
    """Each array has room for more columns than the `size[0]` that are in use."""

    size: np.ndarray
    # Of the posterior precision over the prior's, which is what integrating out costs.
    log_determinant: np.ndarray
    members: np.ndarray
    root: np.ndarray
    # root A' W
    basis: np.ndarray
    # basis @ residual, so that the posterior mean of beta is root' score.
    score: np.ndarray
    # basis @ column, for the column that was last viewed from outside.
    products: np.ndarray


@compiled
def build(model: Model, tables: Tables, state: State) -> Core:
    entry, shrunk = state.entry[0], len(state.component)
    size = len(model.unshrunk_precision)
    for k in state.component:
        size += k >= tables.core_from[entry]
    room = size + model.spare
    core = Core(
        np.zeros(1, np.int64),
        np.zeros(1),
        np.empty(room, np.int64),
        np.empty((room + 1, room)),
        np.empty((room + 1, len(state.residual))),
        np.empty(room),
        np.empty(room),
    )
    for j in range(len(state.beta)):
        if j >= shrunk:
            precision = model.unshrunk_precision[j - shrunk]
        elif state.component[j] >= tables.core_from[entry]:
            precision = 1 / tables.variance[entry, state.component[j]]
        else:
            continue
        enter(core, model, state, j, precision)
    return core


@inlined
def outside_view(core: Core, model: Model, state: State, j: int) -> tuple[float, float]:
    """What the data say of a change in beta[j]: its precision, and that times its estimate.

    Both are for sigma = 1.
    """
    project_column(model.columns, j, core.basis[: core.size[0]], core.products)
    used = core.products[: core.size[0]]
    information = max(model.squares[j] - dot(used, used), 0.0)
    pull = column_dot(model.columns, j, model.weight, state.residual) - dot(used, core.score)
    return information, pull


@lean
def inside_view(core: Core, slot: int) -> tuple[float, float]:
    """A member's posterior precision, and that times its posterior mean."""
    variance = mean = 0.0
    for row in range(core.size[0]):
        variance += core.root[row, slot] ** 2
        mean += core.root[row, slot] * core.score[row]
    return 1 / variance, mean / variance


@lean
def slot_of(core: Core, j: int) -> int:
    slot = 0
    while core.members[slot] != j:
        slot += 1
    return slot


@inlined
def set_beta(core: Core, model: Model, state: State, j: int, value: float) -> None:
    """Change the coefficient of the column that was last viewed from outside."""
    if value != state.beta[j]:
        add_column(state.residual, state.beta[j] - value, model.columns, j)
        add(core.score, state.beta[j] - value, core.products[: core.size[0]])
        state.beta[j] = value


@lean
def settle(core: Core, model: Model, state: State, j: int, value: float) -> None:
    """Change the coefficient of any column outside the core."""
    if value != state.beta[j]:
        project_column(model.columns, j, core.basis[: core.size[0]], core.products)
        set_beta(core, model, state, j, value)


@lean
def enter(core: Core, model: Model, state: State, j: int, precision: float) -> None:
    """Add column j, whose beta is 0, with this prior precision."""
    last, products = core.size[0], core.products
    information, pull = outside_view(core, model, state, j)
    scale = 1 / math.sqrt(information + precision)
    root, basis = core.root[last], core.basis[last]
    for i in range(len(basis)):
        basis[i] = 0.0
    add_column(basis, scale, model.columns, j)
    for i in range(len(basis)):
        basis[i] *= model.weight[i]
    for row in range(last):
        root[row] = core.root[row, last] = 0.0
        products[row] *= -scale
    add_rows(root[:last], products, core.root[:last])
    add_rows(basis, products, core.basis[:last])
    root[last], core.score[last], core.members[last] = scale, scale * pull, j
    core.size[0] += 1
    core.log_determinant[0] += math.log1p(information / precision) if precision > 0 else 0.0


@lean
def _reflect(rows: np.ndarray, along: np.ndarray, scale: float, total: np.ndarray) -> None:
    """rows += scale * outer(along, along) @ rows, over the length of the scratch `total`."""
    for i in range(len(total)):
        total[i] = 0.0
    add_rows(total, along, rows)
    for row in range(len(rows)):
        add(rows[row], scale * along[row], total)


@lean
def _isolate(core: Core, slot: int) -> float:
    """Confine a member to the last row, by a Householder reflection. Returns its precision."""
    size, last = core.size[0], core.size[0] - 1
    precision = inside_view(core, slot)[0]
    length = math.copysign(1 / math.sqrt(precision), core.root[last, slot])
    along = core.products
    for row in range(size):
        along[row] = core.root[row, slot]
    along[last] += length
    scale = -1 / (length * along[last])
    # The row after the last is free for a sum.
    _reflect(core.root[:size], along, scale, core.root[size, :size])
    _reflect(core.basis[:size], along, scale, core.basis[size])
    add(core.score, scale * dot(along[:size], core.score), along[:size])
    return precision


@lean
def reweigh(core: Core, slot: int, old: float, new: float) -> None:
    """Change a member's prior precision."""
    before, last = _isolate(core, slot), core.size[0] - 1
    after = max(before - old, 0.0) + new
    core.log_determinant[0] += math.log(after * old / (before * new))
    factor = math.sqrt(before / after)
    for row in range(last):
        core.root[row, slot] = 0.0
    for i in range(last + 1):
        core.root[last, i] *= factor
    for i in range(core.basis.shape[1]):
        core.basis[last, i] *= factor
    core.score[last] *= factor


@lean
def leave(core: Core, slot: int, precision: float) -> None:
    """Remove a member that has this prior precision."""
    core.log_determinant[0] -= math.log(_isolate(core, slot) / precision)
    last = core.size[0] = core.size[0] - 1
    for row in range(last):
        core.root[row, slot] = core.root[row, last]
    core.members[slot] = core.members[last]


@compiled
def solve(core: Core, score: np.ndarray) -> np.ndarray:
    """root' score"""
    size = core.size[0]
    beta = np.zeros(size)
    add_rows(beta, score, core.root[:size])
    return beta


@compiled
def absorb(model: Model, tables: Tables, state: State) -> None:
    """Forget the core's coefficients, and compute the residual afresh."""
    for j in range(len(state.beta)):
        if j >= len(state.component) or state.component[j] >= tables.core_from[state.entry[0]]:
            state.beta[j] = 0.0
    fitted = combine(model.columns, state.beta, len(state.residual))
    for i in range(len(fitted)):
        state.residual[i] = model.response[i] - fitted[i]


@compiled
def release(core: Core, model: Model, state: State, rng: np.random.Generator) -> None:
    """Draw the core's coefficients, which uses the core up."""
    for row in range(core.size[0]):
        core.score[row] += state.sigma[0] * rng.standard_normal()
    for slot, value in enumerate(solve(core, core.score)):
        state.beta[core.members[slot]] = value
        add_column(state.residual, -value, model.columns, core.members[slot])
