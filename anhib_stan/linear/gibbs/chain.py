"""One chain: its state, and an iteration by each route."""

import math
from collections.abc import Callable

import numpy as np

from ..likelihood import Likelihood, Parameters
from ..metropolis import walk
from .columns import as_matrix, weigh_squares
from .intercepts import Intercepts
from .moves import move, rounds_per_iteration
from .plan import SURROGATE, Plan
from .scales import propose
from .slab import redraw_slab
from .state import State, Tables, Tally, WorkingModel, active_columns
from .surrogate import Expansion, Stride, tethered

# How fast the stride adapts, while climbing to the posterior and during the rest of warm-up.
_CLIMBING_GAIN, _GAIN = 5.0, 0.5
# On so few columns a round costs less than a pass over the rows, so each pass serves several.
_FEW_COLUMNS, _ROUNDS_OF_FEW_COLUMNS = 100, 3
# A surrogate that is rejected less often than this can bear a whole iteration at once.
_SELDOM = 0.25


class Chain:
    """It starts with every coefficient at 0.

    With random intercepts the design has a further row for each level, whose response is 0 and
    whose weight is the level's prior precision. `fitted` + `rest` is then the linear predictor,
    followed by minus the levels' effects.
    """

    def __init__(self, plan: Plan, tables: Tables, rng: np.random.Generator) -> None:
        self.plan, self.task, self.tables, self.rng = plan, plan.task, tables, rng
        (height, width), likelihood = plan.design.matrix.shape, plan.task.likelihood
        component, particle = np.zeros(self.task.shrunk, np.int64), np.zeros(1, np.int64)
        residual, sigma = np.array(self.task.response, float), np.array([self.task.sigma])
        self.state = State(component, np.zeros(width), residual, sigma, particle)
        self.fitted, self.rest = np.zeros(height), np.zeros(height)
        self.own = likelihood.start if likelihood else {}
        self.intercepts = plan.terms and likelihood and Intercepts(plan.terms, likelihood, rng)
        # The variances without the family's cap.
        self.uncapped = tables.variance
        self.stride, self.is_adapting, self._has_moved = Stride(), True, False
        # The true log density at `fitted`, where it is known.
        self._density: float | None = None
        self.forget()

    def follow(self, plan: Plan) -> None:
        redesigned, self.plan, self._density = plan.design is not self.plan.design, plan, None
        if redesigned:
            self.fitted = plan.design.matrix @ self.state.beta
            self._set_rest()

    def adopt(self, tables: Tables, uncapped: np.ndarray, particle: int) -> None:
        """Carry on from about the same variances, at a particle of other tables."""
        component = np.searchsorted(tables.variance[particle, :-1], self.variances * (1 - 1e-9))
        self.state = self.state._replace(component=component, particle=np.array([particle]))
        self.tables, self.uncapped = tables, uncapped

    def forget(self) -> None:
        """Start a new tally."""
        self.tally = Tally(np.zeros(self.task.shrunk), np.zeros(self.task.shrunk))
        self.stride.forget()

    @property
    def variances(self) -> np.ndarray:
        return self.tables.variance[self.state.particle[0], self.state.component]

    @property
    def linear(self) -> np.ndarray:
        return self._linear(self.fitted)

    @property
    def parameters(self) -> Parameters:
        return self.own | {"sigma": self.state.sigma[0]}

    def uncapped_coefficients(self) -> np.ndarray:
        """One coefficient of each group, in units of sigma, and as if the family had no cap."""
        state, shrunk = self.state, self.task.shrunk
        stretch = np.sqrt(1 + self.uncapped[state.particle[0], state.component] / self.task.cap**2)
        first = self.task.group_index == np.arange(shrunk)
        return (state.beta[:shrunk] * stretch / state.sigma[0])[first]

    def column_information(self) -> np.ndarray:
        """The Fisher information of each shrunk column."""
        weight, squares = self.information(), np.empty(self.task.shrunk)
        if self.intercepts:
            weight = np.append(weight, self.intercepts.precisions)
        weigh_squares(self.plan.design.columns, weight, squares)
        return squares

    def information(self) -> np.ndarray:
        return self._likelihood.information(self.linear, self.parameters)

    def advance(self, iterations: int) -> None:
        """Each iteration visits every column once, and the shortlist's more often."""
        plan, rounds = self.plan, rounds_per_iteration(self.plan)
        whole = np.arange(iterations * rounds) % rounds == 0
        if self.task.likelihood:
            transition = self._by_surrogate if plan.route == SURROGATE else self._given_weights
            for part in whole.reshape(-1, 1 if self._is_brief else rounds):
                self._move_the_rest()
                is_small = self.task.shrunk <= min(_FEW_COLUMNS, len(self.task.response) / 2)
                transition(np.tile(part, _ROUNDS_OF_FEW_COLUMNS) if is_small else part)
            return
        assert plan.model
        # Where only compiled moves are needed, one call makes them all.
        is_plain = not (plan.collinear or plan.factors or len(plan.model.grouped))
        for part in np.split(whole, 1 if is_plain else iterations):
            self.state = self._move(plan.model, self.state, part)
            redraw_slab(plan.model, self.tables, self.state, self.rng)

    @property
    def _likelihood(self) -> Likelihood:
        assert self.task.likelihood
        return self.task.likelihood

    @property
    def _is_climbing(self) -> bool:
        return self.plan.route == SURROGATE and not (self.plan.model or self.plan.expansion)

    @property
    def _is_brief(self) -> bool:
        """Whether wide data get new weights, or a new chance of acceptance, after every round.

        `_stretch` then does more for the hyperparameters than further Gaussian moves would.
        """
        is_close = self.plan.route == SURROGATE and self.stride.rejection < _SELDOM
        is_wide = self.task.shrunk > len(self.task.response)
        return bool(self.task.likelihood) and is_wide and not is_close

    def _move(
        self, model: WorkingModel, state: State, whole: np.ndarray, backward: bool = False
    ) -> State:
        shared = self.plan, model, self.tables, state, self.tally
        return move(*shared, whole, self.rng, backward, self._is_brief)

    def _move_the_rest(self) -> None:
        """The random intercepts and the family's parameters, on the true likelihood."""
        if self.plan.marginal or not (self.own or self.intercepts):
            return
        linear, self._density = self.linear, None
        if self.intercepts and self._has_moved:
            linear = self.intercepts.move(linear, self.parameters, self._is_climbing)
            self._set_rest()
        if self._has_moved:
            self.own = self._likelihood.move(linear, self.parameters, self._sigma_prior(), self.rng)
            self.state.sigma[0] = self.own["sigma"]

    def _given_weights(self, whole: np.ndarray) -> None:
        """Draw the likelihood's weights, and then the Gaussian regression that they give."""
        data = self._likelihood.augment(self.linear, self.parameters, self.rng)
        model, residual = self._working_model(*data)
        state = self._move(model, self.state._replace(residual=residual), whole)
        self._accept(state, self._fitted(model, state))
        redraw_slab(model, self.tables, self.state, self.rng)
        if self.plan.route != "exact":
            self._stretch(model)
        if self._likelihood.has_surrogate:
            self._steepen(model)

    def _by_surrogate(self, whole: np.ndarray) -> None:
        """Move under the surrogate, and accept on the ratio of the true likelihood to it."""
        model, residual = self._surrogate()
        step, old = self.stride.draw(self.rng) if self._has_moved else 1.0, self.state
        held, held_residual = tethered(model, residual, step, self.rng)
        start = State(old.component.copy(), old.beta.copy(), held_residual, old.sigma, old.particle)
        state = self._move(held, start, whole, backward=self.rng.random() < 0.5)
        fitted, after = self._fitted(held, state), state.residual + (model.response - held.response)
        expected = 0.5 * model.weight @ ((residual - after) * (residual + after))
        density, gain = self._log_density(fitted), _GAIN * self.is_adapting
        if self._is_climbing:
            # Newton's method in a trust region, which takes any gain.
            expected, gain = min(expected, 0), _CLIMBING_GAIN
        log_ratio = density - self._present_density() - expected if self._has_moved else 0.0
        self.stride.note(step, log_ratio, gain)
        if log_ratio >= -self.rng.standard_exponential():
            self._accept(state, fitted, density)
        redraw_slab(model, self.tables, self.state, self.rng)
        # A surrogate that is seldom rejected has no tail to get stuck in.
        if self.rng.random() < 3 * self.stride.rejection:
            self._stretch(model)
            self._steepen(model)

    def _surrogate(self) -> tuple[WorkingModel, np.ndarray]:
        """It depends on nothing that a transition changes, but while the chain is climbing."""
        if model := self.plan.model:
            return model, model.response - as_matrix(model) @ self.state.beta
        n = len(self.task.response)
        expansion = self.plan.expansion or Expansion(
            self.fitted[:n] if self._has_moved else self.task.response
        )
        data = expansion.working_data(self._likelihood, self.parameters, self.rest[:n])
        return self._working_model(*data)

    def _working_model(
        self, response: np.ndarray, weight: np.ndarray
    ) -> tuple[WorkingModel, np.ndarray]:
        residual = response - self.linear
        if self.intercepts:
            residual = np.append(residual, self.intercepts.effects)
            weight = np.append(weight, self.intercepts.precisions)
        return self.plan.design.passing_model(residual, weight, self.state.beta, self.fitted)

    def _fitted(self, model: WorkingModel, state: State) -> np.ndarray:
        if model.columns is self.plan.design.columns:
            return model.response - state.residual
        return self.plan.design.matrix @ state.beta

    def _linear(self, fitted: np.ndarray) -> np.ndarray:
        return (fitted + self.rest)[: len(self.task.response)] if self.intercepts else fitted

    def _effects(self, fitted: np.ndarray) -> np.ndarray:
        n = len(self.task.response)
        return -(fitted[n:] + self.rest[n:])

    def _log_density(self, fitted: np.ndarray) -> float:
        """The true likelihood, times the prior of any random intercepts."""
        if self.plan.marginal:
            return self.plan.marginal.log_likelihood(fitted)
        total = self._likelihood.log_density(self._linear(fitted), self.parameters).sum()
        if self.intercepts:
            standard = self._effects(fitted) / self.state.sigma[0]
            total -= 0.5 * self.intercepts.precisions @ standard**2
        return float(total)

    def _present_density(self) -> float:
        if self._density is None:
            self._density = self._log_density(self.fitted)
        return self._density

    def _accept(self, state: State, fitted: np.ndarray, density: float | None = None) -> None:
        self.state, self.fitted, self._density, self._has_moved = state, fitted, density, True
        if self.intercepts:
            self.intercepts.effects = self._effects(fitted)

    def _set_rest(self) -> None:
        assert self.intercepts
        centered = self.intercepts.effects + self.fitted[len(self.task.response) :]
        self.rest = np.append(self.intercepts.terms.by_row(centered), -centered)

    def _sigma_prior(self) -> Callable[[float], float] | None:
        """The log density of log sigma given the coefficients and the random intercepts."""
        if self.task.sigma_prior is None:
            return None
        (df, scale), variances = self.task.sigma_prior, self.variances
        (used,) = variances.nonzero()
        squares = abs(df) * scale**2 + np.sum(self.state.beta[used] ** 2 / variances[used])
        power = len(used) + df
        if self.intercepts:
            squares += self.intercepts.precisions @ self.intercepts.effects**2
            power += len(self.intercepts.effects)
        return lambda sigma: -power * math.log(sigma) - 0.5 * squares / sigma**2

    def _stretch(self, model: WorkingModel) -> None:
        """Move the hyperparameters on the true likelihood, since weights hold them fast."""
        if len(self.tables.log_mass) == 1:
            return
        other = propose(model, self.tables, self.state, False, self.rng)
        if other.particle[0] != self.state.particle[0]:
            fitted = self._fitted(model, other)
            density = self._log_density(fitted)
            if density - self._present_density() > -self.rng.standard_exponential():
                self._accept(other, fitted, density)

    def _steepen(self, model: WorkingModel) -> None:
        """Scale the active coefficients together, on the true likelihood.

        Near separation that has a long tail in this direction, which no Gaussian follows.
        """
        members, precision = active_columns(model, self.tables, self.state)
        beta = self.state.beta[members]
        if not beta.any():
            return
        part, squares = self.plan.design.matrix[:, members] @ beta, beta**2 @ precision

        def log_posterior(factor: float) -> float:
            prior = len(beta) * math.log(factor) - 0.5 * factor**2 * squares
            return prior + self._log_density(self.fitted + (factor - 1) * part)

        factor = walk(log_posterior, 1.0, self.task.observations, self.rng)
        self.state.beta[members] *= factor
        self._accept(self.state, self.fitted + (factor - 1) * part)
