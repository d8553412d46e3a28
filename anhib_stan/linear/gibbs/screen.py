"""Under a sparse prior, pass over most columns that are 0 at the cost of one product each.

Such a column is looked at in full with a probability that depends on its score alone, and a column
returns to 0 only as readily as that allows. Wherever the probability is at least the true chance
of leaving 0, this is the Gibbs draw itself.
"""

import math

import numpy as np

from .active import ActiveSet
from .columns import add_rows
from .envelope import Envelope, log_gain, pick
from .jit import inlined, lean
from .state import State, WorkingModel

# A column's information is taken for this share of its sum of squares, and the odds that follow
# are raised by this factor. Both only err on the side of looking.
_TYPICAL_SHARE, _CAUTION = 0.7, 2.0


@lean
def unexplained(active: ActiveSet, model: WorkingModel, state: State, out: np.ndarray) -> None:
    """Fill `out` with the vector whose product with a column that is 0 is that column's score."""
    for i in range(len(out)):
        out[i] = -model.weight[i] * state.residual[i]
    add_rows(out, active.whitened, active.basis[: active.size[0]])
    for i in range(len(out)):
        out[i] = -out[i]


@inlined
def chance_of_looking(prior: Envelope, squares: float, score: float) -> float:
    """It may pass 1. `score` is in units of sigma."""
    excess = math.exp(min(0.5 * score**2 / (_TYPICAL_SHARE * squares + 1e-300), 50.0)) - 1
    return _CAUTION * (prior.share_above_zero + excess * prior.kept_below[-1] / prior.below[-1])


@lean
def draw_screened(
    prior: Envelope,
    old: int,
    information: float,
    score: float,
    looking: float,
    rng: np.random.Generator,
) -> int:
    """The next component of a column that is looked at, which at 0 had the chance `looking`."""
    running, top = prior.scratch, -math.inf
    for k, variance in enumerate(prior.variance):
        running[k] = prior.log_weight[k] + log_gain(variance, information, score)
        top = max(top, running[k])
    at_zero, total = math.exp(running[0] - top), 0.0
    running[0] = 0.0
    for k in range(1, len(running)):
        total += math.exp(running[k] - top) if running[k] > top - 40 else 0.0
        running[k] = total
    leaving, looking = total / (at_zero + total), min(looking, 1.0)
    if old == 0:
        to_zero = 1 - leaving / looking
    else:
        to_zero = (1 - leaving) * min(1.0, looking / (leaving + 1e-300))
    return 0 if rng.random() < to_zero else pick(running, rng.random() * total)
