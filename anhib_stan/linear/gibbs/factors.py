"""A joint draw of a large factor's coefficients and the active set's, in time linear in the levels.

The factor's columns share no row, so their block of X'WX is diagonal. If they are a group, their
one component moves too, with all those coefficients integrated out.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from .columns import as_matrix
from .state import State, Tables, Tally, WorkingModel, active_columns


class Factor(NamedTuple):
    members: np.ndarray
    # Its columns, and their transpose.
    columns: Any
    transposed: Any
    is_group: bool


def redraw_factor(
    model: WorkingModel,
    tables: Tables,
    state: State,
    tally: Tally,
    factor: Factor,
    rng: np.random.Generator,
) -> None:
    members, sigma, particle = factor.members, state.sigma[0], state.particle[0]
    others, precision = active_columns(model, tables, state, without=members)
    columns, diagonal = as_matrix(model)[:, others].toarray(), model.squares[members]
    rest = state.residual + columns @ state.beta[others] + factor.columns @ state.beta[members]
    weighted = model.weight[:, None] * columns
    gram, cross = columns.T @ weighted + np.diag(precision), factor.transposed @ weighted
    score, own_score = rest @ weighted / sigma, factor.transposed @ (model.weight * rest) / sigma

    def collapsed(variance: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
        """The log evidence; the levels' variances given the others; and the others' posterior."""
        spread = variance / (1 + variance * diagonal)
        root = np.linalg.cholesky(gram - cross.T @ (spread[:, None] * cross))
        whitened = np.linalg.solve(root, score - (spread * own_score) @ cross)
        fit = spread @ own_score**2 + whitened @ whitened - np.log1p(variance * diagonal).sum()
        return 0.5 * fit - np.log(root.diagonal()).sum(), spread, root, whitened

    variance, log_weight = tables.variance[particle], tables.log_weight[particle]
    evidence, spread, root, whitened = collapsed(variance[state.component[members]])
    if factor.is_group:
        # Half the proposals are a neighbour, and the others reach across the grid.
        old, reach = state.component[members[0]], rng.choice([1, len(variance)])
        new = (old + rng.choice([-1, 1]) * rng.integers(1, reach + 1)) % len(variance)
        other = collapsed(variance[new])
        if other[0] + log_weight[new] - evidence - log_weight[old] > -rng.standard_exponential():
            state.component[members], (_, spread, root, whitened) = new, other
        explained = np.vecdot(cross, scipy.linalg.solve(gram, cross.T).T)
        tally.shrinkage[members] += 1 / (
            1 + variance[state.component[members]] * (diagonal - explained)
        )
        tally.visits[members] += 1

    beta = np.linalg.solve(root.T, whitened + rng.standard_normal(len(others)))
    own = spread * (own_score - cross @ beta) + np.sqrt(spread) * rng.standard_normal(len(members))
    state.beta[others], state.beta[members] = sigma * beta, sigma * own
    state.residual[:] = rest - sigma * (columns @ beta + factor.columns @ own)
