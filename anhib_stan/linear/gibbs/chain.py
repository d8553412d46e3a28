"""One chain: its state, and the order of its moves."""

import math
from collections.abc import Callable

import numpy as np

from ..metropolis import walk
from ..task import Task, Weighting
from .columns import as_columns, weigh_squares
from .groups import sweep_groups
from .rounds import run_rounds
from .scales import propose
from .slab import redraw_slab
from .state import Model, Shortlist, State, Tables, Tally

# Moves of the hyperparameters, each a pass over the data: the most in a round, and about the number
# in an iteration. At 100 x 500 more gave more ESS per second; on riboflavin 8 did as well as 32.
_MOVES_PER_ROUND, _MOVES_PER_ITERATION = 5, 8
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
        moves = max(1, min(_MOVES_PER_ROUND, round(_MOVES_PER_ITERATION / rounds)))
        if not (weighting or len(self.model.grouped)):
            return self._run(shortlist, whole, moves)
        wide = self.task.shrunk > len(self.task.response)
        # On wide data `_stretch` does more for the hyperparameters than further moves would.
        moves = 1 if weighting and wide else moves
        for at in range(len(whole)):
            if weighting:
                self._reweigh(weighting)
            if whole[at] and len(self.model.grouped):
                sweep_groups(self.model, self.tables, self.state, self.tally, self.rng)
            # On tall data the weights cost the most, so each draw of them serves two rounds.
            self._run(shortlist, whole[[at] if wide else [at, at]], moves)
            if weighting:
                self._stretch(weighting)
            if weighting and weighting.separable:
                self._steepen(weighting)

    def _run(self, shortlist: Shortlist, whole: np.ndarray, entry_moves: int) -> None:
        self.state = run_rounds(
            self.model, self.tables, shortlist, self.state, self.tally, whole, entry_moves, self.rng
        )
        redraw_slab(self.model, self.tables, self.state, self.rng)

    def _reweigh(self, weighting: Weighting) -> None:
        sigma_prior = self._sigma_prior() if self.model.noise_df else None
        self.own, self.state.sigma[0] = weighting.move(
            self.linear, self.state.sigma[0], self.own, sigma_prior, self.rng
        )
        response, weight = weighting.draw(self.linear, self.state.sigma[0], self.own, self.rng)
        squares = np.empty(len(self.model.squares))
        weigh_squares(self.model.columns, weight, squares)
        self.model = self.model._replace(response=response, weight=weight, squares=squares)

    def _sigma_prior(self) -> Callable[[float], float]:
        """The log density of log sigma given the coefficients."""
        variances, beta = self.variances, self.state.beta[: self.task.shrunk]
        used = variances > 0
        squares = self.model.noise_squares + np.sum(beta[used] ** 2 / variances[used])
        power = used.sum() + (self.task.sigma_prior or (0, 0))[0]
        return lambda sigma: -power * math.log(sigma) - 0.5 * squares / sigma**2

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
