"""What the compiled moves work on."""

from typing import NamedTuple

import numpy as np

# `Tables.weight` stops at exp of this.
LEAST_LOG_WEIGHT = -600.0


class Columns(NamedTuple):
    """A matrix by columns: column j is values[starts[j] : starts[j + 1]]."""

    values: np.ndarray
    starts: np.ndarray
    # The row of each value, or nothing if the matrix is dense.
    rows: np.ndarray
    dense: bool


class WorkingModel(NamedTuple):
    """response ~ N(columns @ beta, sigma^2 / weight). The unshrunk columns come last."""

    columns: Columns
    response: np.ndarray
    weight: np.ndarray
    # Each column's weighted sum of squares.
    squares: np.ndarray
    # The prior precision of each unshrunk coefficient; 0 is flat.
    unshrunk_precision: np.ndarray
    # For each shrunk column, its group (the position of its first column) and the group's size.
    group_index: np.ndarray
    group_size: np.ndarray
    # False for the columns of a large factor, which are never integrated out.
    may_enter: np.ndarray
    # The columns that are in no group, and the others that may enter, one group after another.
    alone: np.ndarray
    grouped: np.ndarray
    # How many columns can enter a active set before it has to be built anew.
    spare: int
    # sigma's degrees of freedom, from data and prior together, or 0 if it is known.
    noise_df: float
    # The sum of squares that its prior adds.
    noise_squares: float


class Tables(NamedTuple):
    """A hyperparameter sample as the moves read it. Axes are (particle, component)."""

    log_mass: np.ndarray
    variance: np.ndarray
    weight: np.ndarray
    log_weight: np.ndarray
    # The weight up to and including a component, and the weight after it.
    below: np.ndarray
    above: np.ndarray
    # For each particle, the first component whose coefficients are integrated out.
    active_from: np.ndarray
    # The components at which a move of the hyperparameters may cut the mixture in two.
    cuts: np.ndarray


class Shortlist(NamedTuple):
    """The columns that matter most, which are visited more often and may trade components."""

    members: np.ndarray
    # Each shrunk column's place in the list, or -1.
    place: np.ndarray
    # For each member, running sums of how readily it trades with each other member.
    affinity: np.ndarray


class State(NamedTuple):
    """One point of a chain. While a coefficient is integrated out, its beta is 0."""

    component: np.ndarray
    beta: np.ndarray
    residual: np.ndarray
    # These two have one element each, so that a move can change them.
    sigma: np.ndarray
    particle: np.ndarray


class Tally(NamedTuple):
    """Sums over the visits to each shrunk column."""

    visits: np.ndarray
    shrinkage: np.ndarray


def active_columns(
    model: WorkingModel, tables: Tables, state: State
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the active set's columns, and their prior precisions."""
    particle, shrunk = state.particle[0], len(state.component)
    is_active = (state.component >= tables.active_from[particle]) & model.may_enter
    (large,) = is_active.nonzero()
    precision = 1 / tables.variance[particle, state.component[large]]
    members = np.append(large, np.arange(shrunk, len(state.beta)))
    return members, np.append(precision, model.unshrunk_precision)
