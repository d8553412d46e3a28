"""The active set: the unshrunk columns and those with large components, with beta integrated out.

With A its columns, W the weights and D their prior precisions, root' root is the inverse of
A' W A + D. Precisions, unlike variances, stay accurate however large the coefficients are.
"""

import math
from typing import NamedTuple

import numpy as np

from .columns import add, add_column, add_rows, column_dot, combine, dot, project_column
from .jit import compiled, inlined, lean
from .state import State, Tables, WorkingModel


class ActiveSet(NamedTuple):
    """Each array has room for more columns than the `size[0]` that are in use."""

    size: np.ndarray
    # Of the posterior precision over the prior's, which is what integrating out costs.
    log_determinant: np.ndarray
    members: np.ndarray
    root: np.ndarray
    # root A' W
    basis: np.ndarray
    # basis @ residual, so that the posterior mean of beta is root' whitened.
    whitened: np.ndarray
    # basis @ column, for the column that was last viewed from outside.
    products: np.ndarray


@inlined
def _is_active(model: WorkingModel, tables: Tables, state: State, j: int) -> bool:
    if j >= len(state.component):
        return True
    return state.component[j] >= tables.active_from[state.particle[0]] and model.may_enter[j]


@compiled
def build(model: WorkingModel, tables: Tables, state: State) -> ActiveSet:
    particle, shrunk = state.particle[0], len(state.component)
    size = 0
    for j in range(len(state.beta)):
        size += _is_active(model, tables, state, j)
    room = size + model.spare
    active = ActiveSet(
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
        elif _is_active(model, tables, state, j):
            precision = 1 / tables.variance[particle, state.component[j]]
        else:
            continue
        enter(active, model, state, j, precision)
    return active


@inlined
def outside_view(
    active: ActiveSet, model: WorkingModel, state: State, j: int
) -> tuple[float, float]:
    """What the data say of a change in beta[j]: its precision, and that times its estimate.

    Both are for sigma = 1.
    """
    project_column(model.columns, j, active.basis[: active.size[0]], active.products)
    used = active.products[: active.size[0]]
    information = max(model.squares[j] - dot(used, used), 0.0)
    score = column_dot(model.columns, j, model.weight, state.residual) - dot(used, active.whitened)
    return information, score


@lean
def inside_view(active: ActiveSet, slot: int) -> tuple[float, float]:
    """A member's posterior precision, and that times its posterior mean."""
    variance = mean = 0.0
    for row in range(active.size[0]):
        variance += active.root[row, slot] ** 2
        mean += active.root[row, slot] * active.whitened[row]
    return 1 / variance, mean / variance


@lean
def slot_of(active: ActiveSet, j: int) -> int:
    slot = 0
    while active.members[slot] != j:
        slot += 1
    return slot


@inlined
def set_beta(active: ActiveSet, model: WorkingModel, state: State, j: int, value: float) -> None:
    """Change the coefficient of the column that was last viewed from outside."""
    if value != state.beta[j]:
        add_column(state.residual, state.beta[j] - value, model.columns, j)
        add(active.whitened, state.beta[j] - value, active.products[: active.size[0]])
        state.beta[j] = value


@lean
def settle(active: ActiveSet, model: WorkingModel, state: State, j: int, value: float) -> None:
    """Change the coefficient of any column outside the active set."""
    if value != state.beta[j]:
        project_column(model.columns, j, active.basis[: active.size[0]], active.products)
        set_beta(active, model, state, j, value)


@lean
def enter(active: ActiveSet, model: WorkingModel, state: State, j: int, precision: float) -> None:
    """Add column j, whose beta is 0, with this prior precision."""
    last, products = active.size[0], active.products
    information, score = outside_view(active, model, state, j)
    scale = 1 / math.sqrt(information + precision)
    root, basis = active.root[last], active.basis[last]
    for i in range(len(basis)):
        basis[i] = 0.0
    add_column(basis, scale, model.columns, j)
    for i in range(len(basis)):
        basis[i] *= model.weight[i]
    for row in range(last):
        root[row] = active.root[row, last] = 0.0
        products[row] *= -scale
    add_rows(root[:last], products, active.root[:last])
    add_rows(basis, products, active.basis[:last])
    root[last], active.whitened[last], active.members[last] = scale, scale * score, j
    active.size[0] += 1
    active.log_determinant[0] += math.log1p(information / precision) if precision > 0 else 0.0


@lean
def _reflect(rows: np.ndarray, along: np.ndarray, scale: float, total: np.ndarray) -> None:
    """rows += scale * outer(along, along) @ rows, over the length of the scratch `total`."""
    for i in range(len(total)):
        total[i] = 0.0
    add_rows(total, along, rows)
    for row in range(len(rows)):
        add(rows[row], scale * along[row], total)


@lean
def _isolate(active: ActiveSet, slot: int) -> float:
    """Confine a member to the last row, by a Householder reflection. Returns its precision."""
    size, last = active.size[0], active.size[0] - 1
    precision = inside_view(active, slot)[0]
    length = math.copysign(1 / math.sqrt(precision), active.root[last, slot])
    along = active.products
    for row in range(size):
        along[row] = active.root[row, slot]
    along[last] += length
    scale = -1 / (length * along[last])
    # The row after the last is free for a sum.
    _reflect(active.root[:size], along, scale, active.root[size, :size])
    _reflect(active.basis[:size], along, scale, active.basis[size])
    add(active.whitened, scale * dot(along[:size], active.whitened), along[:size])
    return precision


@lean
def reweigh(active: ActiveSet, slot: int, old: float, new: float) -> None:
    """Change a member's prior precision."""
    before, last = _isolate(active, slot), active.size[0] - 1
    after = max(before - old, 0.0) + new
    active.log_determinant[0] += math.log(after * old / (before * new))
    factor = math.sqrt(before / after)
    for row in range(last):
        active.root[row, slot] = 0.0
    for i in range(last + 1):
        active.root[last, i] *= factor
    for i in range(active.basis.shape[1]):
        active.basis[last, i] *= factor
    active.whitened[last] *= factor


@lean
def leave(active: ActiveSet, slot: int, precision: float) -> None:
    """Remove a member that has this prior precision."""
    active.log_determinant[0] -= math.log(_isolate(active, slot) / precision)
    last = active.size[0] = active.size[0] - 1
    for row in range(last):
        active.root[row, slot] = active.root[row, last]
    active.members[slot] = active.members[last]


@compiled
def solve(active: ActiveSet, whitened: np.ndarray) -> np.ndarray:
    """root' whitened"""
    size = active.size[0]
    beta = np.zeros(size)
    add_rows(beta, whitened, active.root[:size])
    return beta


@compiled
def absorb(model: WorkingModel, tables: Tables, state: State) -> None:
    """Forget the active set's coefficients, and compute the residual afresh."""
    for j in range(len(state.beta)):
        if _is_active(model, tables, state, j):
            state.beta[j] = 0.0
    fitted = combine(model.columns, state.beta, len(state.residual))
    for i in range(len(fitted)):
        state.residual[i] = model.response[i] - fitted[i]


@compiled
def release(active: ActiveSet, model: WorkingModel, state: State, rng: np.random.Generator) -> None:
    """Draw the active set's coefficients, which uses the active set up."""
    for row in range(active.size[0]):
        active.whitened[row] += state.sigma[0] * rng.standard_normal()
    for slot, value in enumerate(solve(active, active.whitened)):
        state.beta[active.members[slot]] = value
        add_column(state.residual, -value, model.columns, active.members[slot])
