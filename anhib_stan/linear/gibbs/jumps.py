"""A Metropolis move of all the components of a collinear set at once.

No single column can cross between the modes with and without such a set. The proposal mixes the
prior with what the set's principal-component fits of each rank, up to least squares, imply.
"""

import numpy as np
from scipy.special import log_softmax

from ..task import dense
from .columns import as_matrix
from .state import State, Tables, WorkingModel


def jump(
    model: WorkingModel, tables: Tables, state: State, members: np.ndarray, rng: np.random.Generator
) -> None:
    """With the members' coefficients integrated out, and then drawn again."""
    columns, sigma = dense(as_matrix(model)[:, members]), state.sigma[0]
    variance, log_weight = tables.variance[state.particle[0]], tables.log_weight[state.particle[0]]
    rest = state.residual + columns @ state.beta[members]
    left, sizes, directions = np.linalg.svd(np.sqrt(model.weight)[:, None] * columns, False)
    along = left.T @ (np.sqrt(model.weight) * rest) / sigma

    # Axes are (rank, member, component).
    inverse = directions / np.maximum(sizes, 1e-12 * sizes[0])[:, None]
    estimate = np.cumsum(along[:, None] * inverse, axis=0)[..., None]
    total = variance + np.cumsum(inverse**2, axis=0)[..., None] + 1e-100
    implied = -0.5 * (np.log(total) + estimate**2 / total)
    log_proposal = log_softmax(log_weight + np.vstack([0 * implied[:1], implied]), axis=2)

    def posterior(components: np.ndarray) -> tuple[float, np.ndarray]:
        """The log of the target over the proposal, and a draw of the coefficients."""
        sd = np.sqrt(variance[components])
        axes, lengths, back = np.linalg.svd(sizes[:, None] * directions * sd)
        seen, kappa = axes.T @ along, 1 / (1 + lengths**2)
        log_target = log_weight[components].sum() + 0.5 * np.sum(np.log(kappa) - kappa * seen**2)
        proposed = log_proposal[:, np.arange(len(members)), components].sum(axis=1)
        standard = kappa * lengths * seen + np.sqrt(kappa) * rng.standard_normal(len(members))
        return log_target - np.logaddexp.reduce(proposed), sigma * sd * (standard @ back)

    chosen = log_proposal[rng.integers(len(log_proposal))]
    components = np.argmax(chosen + rng.gumbel(size=chosen.shape), axis=1)
    log_ratio, beta = posterior(components)
    if log_ratio - posterior(state.component[members])[0] > -rng.standard_exponential():
        state.component[members], state.beta[members] = components, beta
        state.residual[:] = rest - columns @ beta
