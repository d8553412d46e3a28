"""The moves of single columns and of what all columns share, in one compiled loop."""

import numpy as np

from .active import absorb, build, release
from .envelope import envelope_of
from .jit import exported
from .scales import move_particle, move_sigma
from .state import Shortlist, State, Tables, Tally, WorkingModel
from .swaps import swap
from .sweep import sweep

# Tries for each column in the active set. From 1 to 3, the worst ESS per second hardly changed.
_SWAPS = 2


@exported
def run_rounds(
    model: WorkingModel,
    tables: Tables,
    shortlist: Shortlist,
    state: State,
    tally: Tally,
    whole: np.ndarray,
    particle_moves: int,
    backward: bool,
    rng: np.random.Generator,
) -> State:
    """A round for each flag in `whole`, which says to sweep all columns, not the shortlist."""
    absorb(model, tables, state)
    active = build(model, tables, state)
    most = 0.0
    for j in range(len(state.component)):
        most = max(most, model.squares[j])
    for everything in whole:
        members = model.alone if everything else shortlist.members
        members = members[::-1].copy() if backward else members
        for stage in (2, 1, 0) if backward else (0, 1, 2):
            if stage == 0:
                prior, done = envelope_of(tables, state.particle[0], most), 0
                while done < len(members):
                    if active.size[0] == len(active.members):
                        active = build(model, tables, state)
                    done += sweep(active, model, state, prior, members[done:], tally, rng)
            elif stage == 1:
                swap(active, model, tables, state, shortlist, _SWAPS, rng)
            else:
                state, active = move_particle(active, model, tables, state, particle_moves, rng)
        if model.noise_df > 0:
            move_sigma(active, model, tables, state, rng)
    release(active, model, state, rng)
    return state
