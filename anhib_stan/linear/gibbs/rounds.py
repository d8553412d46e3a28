"""The moves that need no new weights, in their order."""

import numpy as np

from .core import absorb, build, release
from .jit import exported
from .scales import move_entry, move_sigma
from .state import Model, Shortlist, State, Tables, Tally
from .swaps import swap
from .sweep import envelope_of, sweep

# Tries for each column in the core. From 1 to 3, the worst ESS per second hardly changed.
_SWAPS = 2


@exported
def run_rounds(
    model: Model,
    tables: Tables,
    shortlist: Shortlist,
    state: State,
    tally: Tally,
    whole: np.ndarray,
    entry_moves: int,
    rng: np.random.Generator,
) -> State:
    """A round for each flag in `whole`, which says to sweep all columns, not the shortlist."""
    absorb(model, tables, state)
    core = build(model, tables, state)
    for everything in whole:
        members = model.alone if everything else shortlist.members
        prior, done = envelope_of(model, tables, state.entry[0]), 0
        while done < len(members):
            if core.size[0] == len(core.members):
                core = build(model, tables, state)
            done += sweep(core, model, state, prior, members[done:], tally, rng)
        swap(core, model, tables, state, shortlist, _SWAPS, rng)
        state, core = move_entry(core, model, tables, state, entry_moves, rng)
        if model.noise_df > 0:
            move_sigma(core, model, tables, state, rng)
    release(core, model, state, rng)
    return state
