"""The moves of a Gaussian regression, in their order."""

import math

import numpy as np

from .factors import redraw_factor
from .groups import sweep_groups
from .jumps import jump
from .plan import Plan
from .rounds import run_rounds
from .state import State, Tables, Tally, WorkingModel

# Moves of the hyperparameters, each a pass over the data: the most in a round, and about the number
# in an iteration. At 100 x 500 more gave more ESS per second; on riboflavin 8 did as well as 32.
_MOVES_PER_ROUND, _MOVES_PER_ITERATION = 5, 8
# A jump costs about as much as a small iteration, so only this share of them try one.
_JUMP_SHARE = 0.25


def rounds_per_iteration(plan: Plan) -> int:
    """The first round visits every column, and the others the shortlist."""
    alone = int(np.count_nonzero(plan.task.group_size == 1))
    return round(math.sqrt(max(alone, 1) / max(len(plan.shortlist.members), 1)))


def move(
    plan: Plan,
    model: WorkingModel,
    tables: Tables,
    state: State,
    tally: Tally,
    whole: np.ndarray,
    rng: np.random.Generator,
    backward: bool = False,
    brief: bool = False,
) -> State:
    """A round for each flag in `whole`, which says to visit every column.

    With sigma known each move is reversible, and so is the whole if a coin sets `backward`.
    A `brief` round has one move of the hyperparameters.
    """
    tries = min(_MOVES_PER_ROUND, round(_MOVES_PER_ITERATION / rounds_per_iteration(plan)))
    tries = (1 if brief else max(tries, 1)) * (len(tables.log_mass) > 1)

    def jumps() -> None:
        if plan.collinear and rng.random() < _JUMP_SHARE:
            jump(model, tables, state, plan.collinear[rng.integers(len(plan.collinear))], rng)

    def factors() -> None:
        for factor in plan.factors[:: -1 if backward else 1]:
            redraw_factor(model, tables, state, tally, factor, rng)

    def groups() -> None:
        if len(model.grouped):
            sweep_groups(model, tables, state, tally, backward, rng)

    def rounds() -> None:
        nonlocal state
        flags = whole[::-1].copy() if backward else whole
        state = run_rounds(model, tables, plan.shortlist, state, tally, flags, tries, backward, rng)

    order = [jumps, factors, groups, rounds] if whole[0] else [rounds]
    for step in order[:: -1 if backward else 1]:
        step()
    return state
