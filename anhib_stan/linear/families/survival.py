"""Right-censored survival times under Cox's proportional hazards, with Efron's ties."""

import dataclasses
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from ..design.rows import Rows, require
from ..likelihood import Likelihood, Marginal, Parameters, SigmaPrior, working_weight
from .counts import LogLinear
from .linked import Linked

# Efron's likelihood has a term for each event, as weights count them.
MAX_EVENTS = 50_000_000


class RiskSets:
    """Who is at risk at each time with an event. A row counts `weight` times.

    Linear predictors have the rows on their last axis.
    """

    def __init__(self, time: np.ndarray, event: np.ndarray, weight: np.ndarray) -> None:
        self._weight, self._events = weight, weight * event
        self.event_times = np.unique(time[self._events > 0])
        # How many of those times a row lives to see.
        self._seen = np.searchsorted(self.event_times, time, "right")
        self.order = np.argsort(self._seen, kind="stable")
        numbers = np.arange(len(self.event_times))
        self._first_row = np.searchsorted(self._seen[self.order], numbers + 1)
        # The d events at one time give d terms, in which 0, 1/d, 2/d, ... of them have left.
        tied = self._by_time(self._events)
        terms = np.ceil(tied).astype(int)
        self._time, self._first_term = np.repeat(numbers, terms), np.cumsum(terms) - terms
        rank = np.arange(len(self._time)) - self._first_term[self._time]
        self._left, self._power = rank / tied[self._time], np.minimum(1, tied[self._time] - rank)

    def log_partial_likelihood(self, linear: np.ndarray) -> np.ndarray:
        linear = linear - linear.max(axis=-1, keepdims=True)
        return linear @ self._events - np.log(self._risks(linear)) @ self._power

    def draw_cumulative_hazard(self, linear: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The baseline at each event time. Its jumps have flat priors on their logs."""
        return self._cumulative(self._draw_jumps(linear, rng))

    def draw_exposure(self, linear: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Each row's cumulative baseline hazard, given which its event is a Poisson count."""
        return self._exposure(self._draw_jumps(linear, rng))

    def mean_exposure(self, linear: np.ndarray) -> np.ndarray:
        return self._exposure(self._power / self._risks(linear))

    def _by_time(self, values: np.ndarray) -> np.ndarray:
        """Sums over the rows for which each event time is the last."""
        return np.add.reduceat(values[..., self.order], self._first_row, axis=-1)

    def _risks(self, linear: np.ndarray) -> np.ndarray:
        hazard = np.exp(np.clip(linear, -600, 600))
        at_risk = np.cumsum(self._by_time(hazard * self._weight)[..., ::-1], axis=-1)[..., ::-1]
        tied = self._by_time(hazard * self._events)
        return at_risk[..., self._time] - self._left * tied[..., self._time]

    def _draw_jumps(self, linear: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        risks = self._risks(linear)
        return rng.standard_gamma(self._power, risks.shape) / risks

    def _cumulative(self, jumps: np.ndarray) -> np.ndarray:
        return np.cumsum(np.add.reduceat(jumps, self._first_term, axis=-1), axis=-1)

    def _exposure(self, jumps: np.ndarray) -> np.ndarray:
        missed = np.append(0, np.add.reduceat(self._left * jumps, self._first_term))
        whole = np.append(0, self._cumulative(jumps))
        return whole[self._seen] - (self._events > 0) * missed[self._seen]


class Cox(Linked):
    """y is the time. The mean is the relative hazard."""

    takes = ("slab_scale", "event")
    title = "Cox regression"
    statement = (
        "The hazard is an unspecified baseline times exp(η), and the likelihood is Cox's partial "
        "likelihood for right-censored times, with Efron's method for ties"
    )
    ratio = "hazard ratio"
    stan_code = 6
    has_intercept = False
    _stan_columns = ("event",)

    def check(self, rows: Rows, labels: pd.Index | None) -> None:
        require("y", "times of 0 or more for family='cox'", rows.y, rows.y >= 0, labels)
        wanted = "1 for an event and 0 for a censored time"
        require("event", wanted, rows.event, (rows.event == 0) | (rows.event == 1), labels)
        wanted = "a log hazard ratio, between -50 and 50"
        require("offset", wanted, rows.offset, np.abs(rows.offset) < 50, labels)
        if (events := self._events(rows)) == 0:
            raise ValueError("event is 0 in every row, so there is no event to explain.")
        if events > MAX_EVENTS:
            raise ValueError(
                f"event counts {events:,.0f} events with the weights, and the limit is "
                f"{MAX_EVENTS:,}. Scale survey weights to their effective number of rows."
            )

    def mean(self, linear: np.ndarray, trials: Any) -> np.ndarray:
        return np.exp(linear)

    def predicts_mean(self, has_trials: bool) -> bool:
        return True

    def _events(self, rows: Rows) -> float:
        return float(rows.weight @ rows.event)

    def _null_information(self, rows: Rows) -> float:
        return self._events(rows)

    def _linked(self, rows: Rows) -> np.ndarray:
        """The offset plus the martingale residuals of a model without predictors."""
        exposure = RiskSets(rows.y, rows.event, rows.weight).mean_exposure(rows.offset)
        return rows.offset + rows.event - exposure * np.exp(rows.offset)

    def _likelihood(self, rows: Rows) -> Likelihood:
        events, exposure = rows.weight * rows.event, rows.weight * np.exp(rows.offset)
        return _GivenBaseline(
            events, exposure, rows.offset, RiskSets(rows.y, rows.event, rows.weight)
        )


@dataclasses.dataclass(frozen=True)
class _GivenBaseline(LogLinear):
    """1 / risk is the integral of exp(-jump * risk), so drawing the jumps changes no posterior."""

    is_shift_invariant: ClassVar[bool] = True
    offset: np.ndarray
    risk_sets: RiskSets

    @property
    def start(self) -> Parameters:
        return {"baseline": self.risk_sets.mean_exposure(self.offset)}

    def move(
        self,
        linear: np.ndarray,
        parameters: Parameters,
        sigma_prior: SigmaPrior,
        rng: np.random.Generator,
    ) -> Parameters:
        return parameters | {"baseline": self.risk_sets.draw_exposure(linear + self.offset, rng)}

    @property
    def marginal(self) -> Marginal:
        return _Partial(self)

    def information(self, linear: np.ndarray, parameters: Parameters) -> np.ndarray:
        """The expected number of events."""
        return self._mean(linear, {"baseline": self.risk_sets.mean_exposure(linear + self.offset)})

    def _mean(self, linear: np.ndarray, parameters: Parameters) -> np.ndarray:
        return parameters["baseline"] * super()._mean(linear, parameters)


@dataclasses.dataclass(frozen=True)
class _Partial(Marginal):
    given: _GivenBaseline

    def log_likelihood(self, linear: np.ndarray) -> float:
        return float(self.given.risk_sets.log_partial_likelihood(linear + self.given.offset))

    def surrogate(
        self, matrix: np.ndarray, draws: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The Hessian sums the covariances of nested risk sets.

        By Welford's recursion, that is a sum over the rows of the square of each one's distance
        from the mean of those who outlive it. So those distances are the regression's rows.
        """
        given, order, center = self.given, self.given.risk_sets.order, draws.mean(axis=0)
        expected = np.zeros(len(matrix))
        for beta in draws:
            expected += given.information(matrix @ beta, {}) / len(draws)
        linear, matrix = matrix @ center, matrix[order]
        hazard = (given.exposure * np.exp(np.maximum(linear - linear.max(), -600)))[order]
        at_risk = np.cumsum(hazard[::-1])[::-1]
        later = np.cumsum((hazard[:, None] * matrix)[:0:-1], axis=0)[::-1]
        matrix[:-1] -= later / at_risk[1:, None]
        matrix[-1] = 0
        residual = (given.events - expected)[order]
        slope = residual + hazard / at_risk * (np.cumsum(residual) - residual)
        weight = working_weight(slope, expected[order] * np.append(at_risk[1:], 0) / at_risk)
        return matrix, matrix @ center + slope / weight, weight
