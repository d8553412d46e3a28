"""An exact draw of the hyperparameter sample's particle given the few coefficients that are not 0.

Under an atom the slab's scale is tied to the components of those few, so the other moves barely
shift it. Here the components are integrated out, and then drawn again.
"""

import numpy as np

from .state import State, Tables, WorkingModel

# The atom and the prior's left tail, which both have the variance 0.
_ZEROS = 2
# Particles that compete with the current one, and the most coefficients that keep this cheap.
_RIVALS, _MOST_NONZERO = 48, 64
# The draw costs about as much as an iteration over this many cells, so smaller data get it less
# often, down to this share of iterations.
_CELLS, _LEAST_SHARE = 300_000, 0.1


def redraw_slab(
    model: WorkingModel, tables: Tables, state: State, rng: np.random.Generator
) -> None:
    """Does nothing without an atom. Which coefficients are 0 does not change."""
    if tables.variance[0, _ZEROS - 1] > 0 or len(tables.log_mass) == 1:
        return
    (nonzero,) = (state.component >= _ZEROS).nonzero()
    share = max(len(model.columns.values) / _CELLS, _LEAST_SHARE)
    if len(nonzero) > _MOST_NONZERO or rng.random() > share:
        return
    groups, group = np.unique(model.group_index[nonzero], return_inverse=True)
    squares = np.bincount(group, (state.beta[nonzero] / state.sigma[0]) ** 2)[:, None, None]
    particles = np.append(state.particle, rng.integers(len(tables.log_mass), size=_RIVALS))
    variance = tables.variance[particles, _ZEROS:]
    # Axes are (group, particle, component).
    joint = model.group_size[groups, None, None] * np.log(variance) + squares / variance
    joint = tables.log_weight[particles, _ZEROS:] - 0.5 * joint
    top = joint.max(axis=2, keepdims=True)
    running = np.cumsum(np.exp(np.maximum(joint - top, -50)), axis=2)
    zeros = np.count_nonzero(model.group_index == np.arange(len(model.group_index))) - len(groups)
    log_chance = tables.log_mass[particles] + zeros * np.log(tables.below[particles, _ZEROS - 1])
    log_chance += np.sum(top[..., 0] + np.log(running[..., -1]), axis=0)

    at = int(np.argmax(log_chance + rng.gumbel(size=len(particles))))
    particle = state.particle[0] = particles[at]
    in_tail = (
        rng.random(len(model.group_index)) * tables.below[particle, 1] > tables.weight[particle, 0]
    )
    state.component[:] = in_tail[model.group_index]
    points = rng.random((len(groups), 1)) * running[:, at, -1:]
    state.component[nonzero] = (_ZEROS + np.sum(running[:, at] < points, axis=1))[group]
