"""One chain: its state, and the order of its moves."""

import math

import numpy as np

from ..metropolis import walk
from ..task import Task, Weighting
from .columns import as_columns, weigh_squares
from .core import absorb, build, release
from .groups import sweep_groups
from .jit import exported
from .scales import move_entry, move_sigma, propose
from .state import Model, Shortlist, State, Tables, Tally
from .swaps import swap
from .sweep import envelope_of, sweep

# Swaps for each column in the core, and moves of the hyperparameters, in each round. From half to
# twice these, the worst ESS per second on the benchmarks' data changed by less than its own noise.
_SWAPS, _ENTRY_MOVES = 2, 4
# Columns that can enter a core before it has to be built anew.
_SPARE = 16


def model_of(task: Task) -> Model:
    columns, squares = as_columns(task.matrix), np.empty(task.matrix.shape[1])
    response, weight = np.array(task.response, float), np.array(task.weight, float)
    weigh_squares(columns, weight, squares)
    group_size, by_group = (
        np.bincount(task.leader)[task.leader],
        np.argsort(task.leader, kind="stable"),
    )
    noise_df = noise_squares = 0.0
    if task.sigma_prior:
        df, scale = task.sigma_prior
        noise_df = task.observations - np.count_nonzero(task.unshrunk_precision == 0) + df
        noise_squares = abs(df) * scale**2
    return Model(
        columns,
        response,
        weight,
        squares,
        task.unshrunk_precision,
        task.leader,
        group_size,
        np.flatnonzero(group_size == 1),
        by_group[group_size[by_group] > 1],
        _SPARE + int(group_size.max()),
        noise_df,
        noise_squares,
    )


@exported
def _run_rounds(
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


class Chain:
    """It starts with every coefficient at 0."""

    def __init__(self, task: Task, model: Model, tables: Tables, rng: np.random.Generator) -> None:
        self.task, self.model, self.tables, self.rng = task, model, tables, rng
        component, beta = np.zeros(task.shrunk, np.int64), np.zeros(task.matrix.shape[1])
        sigma, entry = np.array([task.sigma]), np.zeros(1, np.int64)
        self.state = State(component, beta, model.response.copy(), sigma, entry)
        # The family's parameters, and the variances without the family's cap.
        self.own = task.weighting.start if task.weighting else {}
        self.uncapped = tables.variance
        self.forget()

    def adopt(self, tables: Tables, uncapped: np.ndarray, entry: int) -> None:
        """Carry on from about the same variances, at an entry of other tables."""
        component = np.searchsorted(tables.variance[entry, :-1], self.variances * (1 - 1e-9))
        self.state = self.state._replace(component=component, entry=np.array([entry], np.int64))
        self.tables, self.uncapped = tables, uncapped

    def forget(self) -> None:
        """Start a new tally."""
        self.tally = Tally(np.zeros(self.task.shrunk), np.zeros(self.task.shrunk))

    @property
    def variances(self) -> np.ndarray:
        return self.tables.variance[self.state.entry[0], self.state.component]

    @property
    def linear(self) -> np.ndarray:
        return self.model.response - self.state.residual

    def uncapped_coefficients(self) -> np.ndarray:
        """One coefficient of each group, in units of sigma, and as if the family had no cap."""
        state, shrunk = self.state, self.task.shrunk
        stretch = np.sqrt(1 + self.uncapped[state.entry[0], state.component] / self.task.cap**2)
        return (state.beta[:shrunk] * stretch / state.sigma[0])[
            self.task.leader == np.arange(shrunk)
        ]

    def fisher_shrinkage(self, weighting: Weighting) -> np.ndarray:
        """1 / (1 + lambda^2 times the column's Fisher information)"""
        squares = np.empty(self.task.shrunk)
        weigh_squares(self.model.columns, weighting.information(self.linear, self.own), squares)
        return 1 / (1 + self.variances * squares)

    def advance(self, shortlist: Shortlist, iterations: int) -> None:
        """Each iteration visits every column once, and the shortlist's more often."""
        rounds = round(math.sqrt(max(len(self.model.alone), 1) / max(len(shortlist.members), 1)))
        whole = np.arange(iterations * rounds) % rounds == 0
        weighting = self.task.weighting
        if not (weighting or len(self.model.grouped)):
            return self._run(shortlist, whole)
        for at in range(len(whole)):
            if weighting:
                self._reweigh(weighting)
            if whole[at] and len(self.model.grouped):
                sweep_groups(self.model, self.tables, self.state, self.tally, self.rng)
            self._run(shortlist, whole[at : at + 1])
            if weighting:
                self._stretch(weighting)
            if weighting and weighting.separable:
                self._steepen(weighting)

    def _run(self, shortlist: Shortlist, whole: np.ndarray) -> None:
        # Under weights, `_stretch` does more for the hyperparameters than further moves would.
        entry_moves = 1 if self.task.weighting else _ENTRY_MOVES
        self.state = _run_rounds(
            self.model, self.tables, shortlist, self.state, self.tally, whole, entry_moves, self.rng
        )

    def _reweigh(self, weighting: Weighting) -> None:
        self.own, response, weight = weighting.draw(
            self.linear, self.state.sigma[0], self.own, self.rng
        )
        squares = np.empty(len(self.model.squares))
        weigh_squares(self.model.columns, weight, squares)
        self.model = self.model._replace(response=response, weight=weight, squares=squares)

    def _stretch(self, weighting: Weighting) -> None:
        """Move the hyperparameters without the weights, which hold them fast under separation."""
        other = propose(self.model, self.tables, self.state, False, self.rng)
        before, after = (
            weighting.log_likelihood(self.model.response - state.residual, state.sigma[0], self.own)
            for state in (self.state, other)
        )
        if after - before > -self.rng.standard_exponential():
            self.state = other

    def _steepen(self, weighting: Weighting) -> None:
        """Scale the core's coefficients together, which the weights also resist near separation."""
        state, shrunk = self.state, self.task.shrunk
        (large,) = (state.component >= self.tables.core_from[state.entry[0]]).nonzero()
        precision = np.append(1 / self.variances[large], self.task.unshrunk_precision)
        members = np.append(large, np.arange(shrunk, len(state.beta)))
        beta = state.beta[members]
        part, linear, squares = (
            self.task.matrix[:, members] @ beta,
            self.linear,
            beta**2 @ precision,
        )

        def log_density(factor: float) -> float:
            prior = len(beta) * math.log(factor) - 0.5 * factor**2 * squares
            return prior + weighting.log_likelihood(linear + (factor - 1) * part, 1.0, self.own)

        factor = walk(log_density, 1.0, self.task.observations, self.rng)
        state.beta[members] *= factor
        state.residual[:] -= (factor - 1) * part
