"""Moves of what all coefficients share: sigma, and the hyperparameter sample's particle.

Given thousands of small coefficients neither could move, so those go along: each keeps its quantile
in the mixture, and its size in units of its own prior sd.
"""

import math
from typing import NamedTuple

import numpy as np

from .active import ActiveSet, build, solve
from .columns import add_column, combine, dot
from .envelope import pick_by_logs
from .jit import compiled, exported, inlined, lean
from .state import LEAST_LOG_WEIGHT, State, Tables, WorkingModel

# Particles that compete with the current one in a move.
_RIVALS = 64


class Evidence(NamedTuple):
    """In x = 1 / sigma, the log likelihood df log(x) + constant + cross x - squares x^2 / 2."""

    constant: float
    cross: float
    squares: float


@compiled
def evidence_of(active: ActiveSet, model: WorkingModel, tables: Tables, state: State) -> Evidence:
    """With the active set integrated out, and the other coefficients fixed in units of sigma."""
    size, sigma = active.size[0], state.sigma[0]
    # The fit of the small coefficients, and the response less the active set's fit of it.
    small, rest = np.empty(len(state.residual)), model.response.copy()
    for i in range(len(small)):
        small[i] = (model.response[i] - state.residual[i]) / sigma
    whitened, constant = np.empty(size), 0.0
    for row in range(size):
        whitened[row] = dot(model.response, active.basis[row])
        constant += 0.5 * dot(small, active.basis[row]) ** 2
    squares, cross = model.noise_squares, 0.0
    for slot, value in enumerate(solve(active, whitened)):
        j = active.members[slot]
        add_column(rest, -value, model.columns, j)
        if j < len(state.component):
            squares += value**2 / tables.variance[state.particle[0], state.component[j]]
        else:
            squares += value**2 * model.unshrunk_precision[j - len(state.component)]
    for i, weight in enumerate(model.weight):
        constant -= 0.5 * weight * small[i] ** 2
        cross += weight * small[i] * rest[i]
        squares += weight * rest[i] ** 2
    return Evidence(constant, cross, squares)


@compiled
def _log_density(evidence: Evidence, df: float, log_x: float) -> float:
    x = math.exp(log_x)
    return df * log_x + evidence.constant + evidence.cross * x - 0.5 * evidence.squares * x**2


@compiled
def _peak(evidence: Evidence, df: float) -> tuple[float, float]:
    """The mode of log(1 / sigma), and the sd that the curvature there implies."""
    root = math.sqrt(evidence.cross**2 + 4 * evidence.squares * df)
    x = (evidence.cross + root) / (2 * evidence.squares)
    return math.log(x), 1 / math.sqrt(df + evidence.squares * x**2)


@compiled
def _set_sigma(active: ActiveSet, model: WorkingModel, state: State, sigma: float) -> None:
    """Change sigma, and the coefficients outside the active set in proportion."""
    factor, state.sigma[0] = sigma / state.sigma[0], sigma
    for j in range(len(state.beta)):
        state.beta[j] *= factor
    for i, value in enumerate(model.response):
        state.residual[i] = value - factor * (value - state.residual[i])
    for row in range(active.size[0]):
        active.whitened[row] = dot(state.residual, active.basis[row])


@compiled
def move_sigma(
    active: ActiveSet, model: WorkingModel, tables: Tables, state: State, rng: np.random.Generator
) -> None:
    """One exact draw given the small coefficients, and one that takes them along."""
    evidence, sigma, df = evidence_of(active, model, tables, state), state.sigma[0], model.noise_df
    squares = evidence.squares - 2 * sigma * (evidence.cross + sigma * evidence.constant)
    count, variances = 0, tables.variance[state.particle[0]]
    for j, k in enumerate(state.component):
        if state.beta[j] != 0:
            count += 1
            squares += state.beta[j] ** 2 / variances[k]
    state.sigma[0] = math.sqrt(squares / (2 * rng.standard_gamma((df + count) / 2)))
    if count == 0:
        return
    factor = sigma / state.sigma[0]
    evidence = Evidence(0.0, evidence.cross * factor, evidence.squares)
    mode, sd = _peak(evidence, df)
    current = -math.log(state.sigma[0])
    # A Laplace proposal of about the same width, whose tails are the heavier.
    for _ in range(2):
        proposed = mode + 0.8 * sd * (rng.standard_exponential() - rng.standard_exponential())
        log_ratio = _log_density(evidence, df, proposed) - _log_density(evidence, df, current)
        log_ratio += (abs(proposed - mode) - abs(current - mode)) / (0.8 * sd)
        if log_ratio > -rng.standard_exponential():
            current = proposed
    _set_sigma(active, model, state, math.exp(-current))


@compiled
def _propose_particle(
    model: WorkingModel,
    tables: Tables,
    state: State,
    cut: int,
    hold: bool,
    rng: np.random.Generator,
) -> int:
    """An exact draw given which columns lie above the cut and, with `hold`, their components."""
    counts = np.zeros(tables.variance.shape[1])
    below_cut = 0
    for j, k in enumerate(state.component):
        below_cut += (k <= cut) & (model.group_index[j] == j)
    counts[cut] = below_cut
    for j, k in enumerate(state.component):
        if k > cut:
            counts[k] += model.group_index[j] == j
    held, upper = counts[cut + 1 :], 0.0
    for count in held:
        upper += count
    particles, log_weight = np.empty(_RIVALS + 1, np.int64), np.empty(_RIVALS + 1)
    for at in range(_RIVALS + 1):
        particle = particles[at] = (
            int(rng.random() * len(tables.log_mass)) if at else state.particle[0]
        )
        log_weight[at] = tables.log_mass[particle] + counts[cut] * math.log(
            tables.below[particle, cut]
        )
        if hold:
            log_weight[at] += dot(held, tables.log_weight[particle, cut + 1 :])
        elif upper > 0:
            log_weight[at] += upper * math.log(tables.above[particle, cut])
    return particles[pick_by_logs(log_weight, rng)]


@inlined
def _requantile(tables: Tables, old: int, new: int, k: int, cut: int, depth: float) -> int:
    """The component of particle `new` at the same quantile of k's side of the cut.

    `depth`, from 0 to 1, is the place within k's weight, counted from the top.
    """
    inside = depth * tables.weight[old, k]
    if k <= cut:
        running = tables.below[new]
        point = (tables.below[old, k] - inside) * running[cut] / tables.below[old, cut]
        while k > 0 and running[k - 1] >= point:
            k -= 1
        while k < cut and running[k] < point:
            k += 1
    else:
        running = tables.above[new]
        point = (tables.above[old, k] + inside) * running[cut] / tables.above[old, cut]
        while k > cut + 1 and running[k - 1] <= point:
            k -= 1
        while k < len(running) - 1 and running[k] > point:
            k += 1
    return k


@inlined
def _lowest_share(tables: Tables, particle: int, cut: int) -> float:
    return tables.below[particle, 0] / tables.below[particle, cut]


@inlined
def _draw_gap(chance: float, rng: np.random.Generator) -> int:
    """The failures before a success."""
    if chance < 1e-15:
        return 2**62
    return int(-rng.standard_exponential() / math.log1p(-min(chance, 1 - 1e-16)))


@exported
def propose(
    model: WorkingModel, tables: Tables, state: State, collapsed: bool, rng: np.random.Generator
) -> State:
    """A state with another particle, to be accepted on the ratio of likelihoods alone."""
    cut, hold = tables.cuts[int(rng.random() * len(tables.cuts))], collapsed and rng.random() < 0.7
    old = state.particle[0]
    # Far out in a light tail the weights underflow, and there are no quantiles to keep.
    hold = hold or tables.log_weight[old, state.component.max()] < LEAST_LOG_WEIGHT
    new = _propose_particle(model, tables, state, cut, hold, rng)
    if new == old:
        return state
    residual = np.empty(len(state.residual))
    other = State(
        state.component.copy(), state.beta.copy(), residual, state.sigma.copy(), np.full(1, new)
    )
    _carry_over(model, tables, state, other, cut, hold, collapsed, rng)
    for i, value in enumerate(combine(model.columns, other.beta, len(residual))):
        residual[i] = model.response[i] - value
    return other


@lean
def _carry_over(
    model: WorkingModel,
    tables: Tables,
    state: State,
    other: State,
    cut: int,
    hold: bool,
    collapsed: bool,
    rng: np.random.Generator,
) -> None:
    """Change the components and coefficients of `other`, a copy, to suit its particle."""
    old, new, component, beta = state.particle[0], other.particle[0], other.component, other.beta
    # Few columns leave the lowest component, so only the gaps between those are drawn.
    leaving = 1 - _lowest_share(tables, new, cut) / _lowest_share(tables, old, cut)
    gap = _draw_gap(leaving, rng)
    for j, k in enumerate(state.component):
        if model.group_index[j] != j:
            component[j] = component[model.group_index[j]]
        elif k == 0 and gap > 0:
            gap -= 1
            continue
        elif k == 0:
            component[j] = _requantile(tables, old, new, k, cut, leaving * rng.random())
            gap = _draw_gap(leaving, rng)
        elif k <= cut or not hold:
            component[j] = _requantile(tables, old, new, k, cut, rng.random())
        # An active coefficient has no value to carry over, like one that is 0.
        may_enter = collapsed and model.may_enter[j]
        sd, old_sd = (
            math.sqrt(tables.variance[new, component[j]]),
            math.sqrt(tables.variance[old, k]),
        )
        if sd == 0 or (may_enter and component[j] >= tables.active_from[new]):
            beta[j] = 0.0
        elif old_sd == 0 or (may_enter and k >= tables.active_from[old]):
            beta[j] = state.sigma[0] * sd * rng.standard_normal()
        else:
            beta[j] *= sd / old_sd


@compiled
def move_particle(
    active: ActiveSet,
    model: WorkingModel,
    tables: Tables,
    state: State,
    tries: int,
    rng: np.random.Generator,
) -> tuple[State, ActiveSet]:
    """Metropolis steps in which sigma keeps its place within its own conditional posterior."""
    evidence, df = evidence_of(active, model, tables, state), model.noise_df
    for _ in range(tries):
        other = propose(model, tables, state, True, rng)
        if other.particle[0] == state.particle[0]:
            continue
        other_active = build(model, tables, other)
        other_evidence = evidence_of(other_active, model, tables, other)
        log_ratio = 0.5 * (active.log_determinant[0] - other_active.log_determinant[0])
        current = proposed = -math.log(state.sigma[0])
        if df > 0:
            mode, sd = _peak(evidence, df)
            other_mode, other_sd = _peak(other_evidence, df)
            proposed = other_mode + other_sd / sd * (current - mode)
            log_ratio += math.log(other_sd / sd)
        log_ratio += _log_density(other_evidence, df, proposed) - _log_density(
            evidence, df, current
        )
        if log_ratio > -rng.standard_exponential():
            state, active, evidence = other, other_active, other_evidence
            if df > 0:
                _set_sigma(active, model, state, math.exp(-proposed))
    return state, active
