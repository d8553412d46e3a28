"""A joint draw of a large factor's coefficients and the active set's, in time linear in the levels.

The factor's columns share no row, so their block of X'WX is diagonal. Their one
component moves too, with all those coefficients integrated out.
"""

from typing import Any, NamedTuple

import numpy as np

from .columns import as_matrix
from .state import State, Tables, Tally, WorkingModel, active_columns


class Factor(NamedTuple):
    members: np.ndarray
    # Its columns, and their transpose.
    columns: Any
    transposed: Any


def redraw_factor(
    model: WorkingModel,
    tables: Tables,
    state: State,
    tally: Tally,
    factor: Factor,
    rng: np.random.Generator,
) -> None:
    members, sigma, particle = factor.members, state.sigma[0], state.particle[0]
    others, precision = active_columns(model, tables, state)
    columns, diagonal = as_matrix(model)[:, others].toarray(), model.squares[members]
    rest = state.residual + columns @ state.beta[others] + factor.columns @ state.beta[members]
    # Within and between the levels apart, so that nothing cancels when the levels are nearly free.
    table = np.column_stack([columns, rest / sigma])
    cross = factor.transposed @ (model.weight[:, None] * table)
    means = cross / (diagonal[:, None] + 1e-300)
    within = np.sqrt(model.weight)[:, None] * (table - factor.columns @ means)
    within = within.T @ within + np.diag(np.append(precision, 1))

    def collapsed(variance: float) -> tuple[float, np.ndarray, np.ndarray]:
        """The log evidence, each level's kappa, and a factor of the others' posterior."""
        kappa = 1 / (1 + variance * diagonal)
        gram = within + cross.T @ (kappa[:, None] * means)
        gram.flat[:: len(gram) + 1] *= 1 + 1e-13
        root = np.linalg.cholesky(gram).T
        log_determinant = np.log(root.diagonal()[:-1]).sum() - 0.5 * np.log(kappa).sum()
        return -log_determinant - 0.5 * root[-1, -1] ** 2, kappa, root

    variance, log_weight = tables.variance[particle], tables.log_weight[particle]
    evidence, kappa, root = collapsed(variance[state.component[members[0]]])
    # Two proposals are a neighbour, and one reaches across the grid.
    for reach in (1, len(variance), 1):
        old = state.component[members[0]]
        new = (old + rng.choice([-1, 1]) * rng.integers(1, reach + 1)) % len(variance)
        other = collapsed(variance[new])
        if other[0] + log_weight[new] - evidence - log_weight[old] > -rng.standard_exponential():
            state.component[members], (evidence, kappa, root) = new, other
    slopes = np.linalg.solve(within[:-1, :-1] + (cross.T @ means)[:-1, :-1], cross.T[:-1])
    information = diagonal - np.vecdot(cross[:, :-1], slopes.T)
    tally.shrinkage[members] += 1 / (1 + variance[state.component[members]] * information.clip(0))
    tally.visits[members] += 1

    beta = np.linalg.solve(root[:-1, :-1], root[:-1, -1] + rng.standard_normal(len(others)))
    spread = variance[state.component[members]] * kappa
    own = spread * (cross @ np.append(-beta, 1)) + np.sqrt(spread) * rng.standard_normal(
        len(members)
    )
    state.beta[others], state.beta[members] = sigma * beta, sigma * own
    state.residual[:] = rest - sigma * (columns @ beta + factor.columns @ own)
