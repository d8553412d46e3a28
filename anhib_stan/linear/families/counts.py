"""Outcomes that are counts, under a logit or a log link."""

import abc
import dataclasses
import functools
import math
import warnings
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import special

from ..design.rows import Rows, require, require_counts
from ..draws import even_chances
from ..likelihood import Likelihood, Parameters, SigmaPrior
from ..metropolis import walk
from .base import Drawn
from .linked import Linked

# exp() of more would be a count past what NumPy can draw.
_LARGEST_LOG_MEAN = 36.0
# A Polya-Gamma weight is a sum over its trials, which past so many a row costs more than all else.
_MOST_TRIALS = 100
# A Poisson fit warns of extra variance at this z (p = 0.0002), if it widens errors by a twentieth.
_CLEAR_EXCESS, _HARMFUL_EXCESS = 3.5, 0.1


class _Counts(Linked):
    def predictive_summary(
        self, linear: np.ndarray, trials: np.ndarray, drawn: Drawn, prob: float
    ) -> dict[str, np.ndarray]:
        means = self.mean(linear, trials[:, None])
        variance = means.var(axis=1) + self._variance(means, trials[:, None], drawn).mean(axis=1)
        counts = self._new_counts(linear, trials, drawn)
        ends = np.quantile(counts, [(1 - prob) / 2, (1 + prob) / 2], axis=1, method="inverted_cdf")
        return {
            "mean": means.mean(axis=1),
            "sd": np.sqrt(variance),
            "lower": ends[0],
            "upper": ends[1],
        }

    def _new_counts(self, linear: np.ndarray, trials: np.ndarray, drawn: Drawn) -> np.ndarray:
        rows = zip(linear, trials, strict=True)
        return np.array([self.replicate(*row, drawn, np.random.default_rng(0)) for row in rows])

    @abc.abstractmethod
    def _variance(self, mean: np.ndarray, trials: Any, drawn: Drawn) -> np.ndarray: ...


class Binomial(_Counts):
    takes: ClassVar[tuple[str, ...]] = ("slab_scale", "trials")
    title = "Binomial regression"
    statement = "y is binomial, and η is the log odds of a success"
    ratio = "odds ratio"
    stan_code = 3
    _stan_columns = ("trials",)

    def check(self, rows: Rows, labels: pd.Index | None) -> None:
        require_counts("trials", rows.trials, labels)
        require_counts("y", rows.y, labels)
        require(
            "y", "at most `trials`, which is 1 unless given", rows.y, rows.y <= rows.trials, labels
        )
        if self._events(rows) == 0:
            kind = "successes" if rows.weight @ rows.y else "failures"
            raise ValueError(f"y has only one class ({kind}), so there is nothing to explain.")

    def mean(self, linear: np.ndarray, trials: Any) -> np.ndarray:
        return trials * special.expit(linear)

    def log_density(
        self, y: np.ndarray, linear: np.ndarray, trials: Any, drawn: Drawn
    ) -> np.ndarray:
        ways = -np.log1p(trials) - special.betaln(y + 1, trials - y + 1)
        return ways + _logit_kernel(y, trials - y, linear)

    def replicate(
        self, linear: np.ndarray, trials: Any, drawn: Drawn, rng: np.random.Generator
    ) -> np.ndarray:
        return rng.binomial(np.asarray(trials, int), special.expit(linear)).astype(float)

    def predicts_mean(self, has_trials: bool) -> bool:
        return not has_trials

    def _new_counts(self, linear: np.ndarray, trials: np.ndarray, drawn: Drawn) -> np.ndarray:
        # One trial is a success with the mean probability, which needs no simulation.
        counts = 1.0 * (even_chances(linear.shape[1]) < special.expit(linear).mean(axis=1)[:, None])
        if (others := trials != 1).any():
            counts[others] = super()._new_counts(linear[others], trials[others], drawn)
        return counts

    def _events(self, rows: Rows) -> float:
        return float(min(rows.weight @ rows.y, rows.weight @ (rows.trials - rows.y)))

    def _linked(self, rows: Rows) -> np.ndarray:
        return special.logit((rows.y + 0.5) / (rows.trials + 1))

    def _null_information(self, rows: Rows) -> float:
        events = self._events(rows)
        return events * (1 - events / (rows.weight @ rows.trials))

    def _variance(self, mean: np.ndarray, trials: Any, drawn: Drawn) -> np.ndarray:
        return mean * (1 - mean / np.maximum(trials, 1))

    def _likelihood(self, rows: Rows) -> Likelihood:
        return _Logit(rows.weight * rows.y, rows.weight * (rows.trials - rows.y), rows.offset)


class Bernoulli(Binomial):
    takes = ("slab_scale",)
    title = "Logistic regression"
    statement = "y is Bernoulli, and η is the log odds of the event"

    def check(self, rows: Rows, labels: pd.Index | None) -> None:
        wanted = "0 or 1 for family='bernoulli'"
        require("y", wanted, rows.y, (rows.y == 0) | (rows.y == 1), labels)
        super().check(rows, labels)


class Poisson(_Counts):
    title = "Poisson regression"
    statement = "y is Poisson, with the mean exp(η)"
    ratio = "rate ratio"
    stan_code = 4

    def check(self, rows: Rows, labels: pd.Index | None) -> None:
        require_counts("y", rows.y, labels)
        wanted = "the log of an exposure, between -50 and 50"
        require("offset", wanted, rows.offset, np.abs(rows.offset) < 50, labels)
        if self._events(rows) == 0:
            raise ValueError("y is all zeros, so there is nothing to explain.")

    def mean(self, linear: np.ndarray, trials: Any) -> np.ndarray:
        return np.exp(np.minimum(linear, _LARGEST_LOG_MEAN))

    def log_density(
        self, y: np.ndarray, linear: np.ndarray, trials: Any, drawn: Drawn
    ) -> np.ndarray:
        return y * linear - self.mean(linear, trials) - special.gammaln(y + 1)

    def replicate(
        self, linear: np.ndarray, trials: Any, drawn: Drawn, rng: np.random.Generator
    ) -> np.ndarray:
        return rng.poisson(self.mean(linear, trials)).astype(float)

    def _events(self, rows: Rows) -> float:
        return float(rows.weight @ (rows.y > 0))

    def _linked(self, rows: Rows) -> np.ndarray:
        return np.log(rows.y + 0.5)

    def _null_information(self, rows: Rows) -> float:
        return float(rows.weight @ rows.y)

    def _variance(self, mean: np.ndarray, trials: Any, drawn: Drawn) -> np.ndarray:
        return mean

    def _likelihood(self, rows: Rows) -> Likelihood:
        return _Poisson(rows.weight * rows.y, rows.weight * np.exp(rows.offset), rows)


class NegativeBinomial(Poisson):
    title = "Negative binomial regression"
    statement = (
        "y is negative binomial, with the mean μ = exp(η) and the variance μ + μ²/φ, where "
        "1/√φ ~ Exponential(1)"
    )
    stan_code = 5
    parameters = ("phi",)

    def log_density(
        self, y: np.ndarray, linear: np.ndarray, trials: Any, drawn: Drawn
    ) -> np.ndarray:
        phi = drawn["phi"]
        return _log_ways(y, phi) + _logit_kernel(y, phi, linear - np.log(phi))

    def replicate(
        self, linear: np.ndarray, trials: Any, drawn: Drawn, rng: np.random.Generator
    ) -> np.ndarray:
        spread = rng.standard_gamma(drawn["phi"], linear.shape) / drawn["phi"]
        return super().replicate(linear + np.log(spread + 1e-300), trials, drawn, rng)

    def _null_information(self, rows: Rows) -> float:
        # At phi = 2, since phi is not known yet.
        return float(rows.weight @ (rows.y / (1 + rows.y / 2)))

    def _variance(self, mean: np.ndarray, trials: Any, drawn: Drawn) -> np.ndarray:
        return mean + mean**2 / drawn["phi"]

    def _likelihood(self, rows: Rows) -> Likelihood:
        return _Overdispersed(rows)


@dataclasses.dataclass(frozen=True)
class _Logit(Likelihood):
    successes: np.ndarray
    failures: np.ndarray
    offset: np.ndarray

    @functools.cached_property
    def _trials(self) -> np.ndarray:
        return self.successes + self.failures

    @property
    def augmentation(self) -> str | None:
        """Only for whole trials, since only those are drawn exactly."""
        is_quick = self._trials.mean() <= _MOST_TRIALS
        return "Polya-Gamma weights" if is_quick and not (self._trials % 1).any() else None

    def log_density(self, linear: np.ndarray, parameters: Parameters) -> np.ndarray:
        # In place, since on tall data this is half of an iteration.
        logit = linear + self.offset
        normalizer = _softplus(logit)
        normalizer *= self._trials
        logit *= self.successes
        logit -= normalizer
        return logit

    def derivatives(
        self, linear: np.ndarray, parameters: Parameters
    ) -> tuple[np.ndarray, np.ndarray]:
        odds = np.exp(np.clip(linear + self.offset, -100, 100))
        rest = 1 / (1 + odds)
        return (self.successes - self.failures * odds) * rest, self._trials * odds * rest**2

    def augment(
        self, linear: np.ndarray, parameters: Parameters, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """By the method of Polson, Scott and Windle (2013)."""
        # numba takes a third of a second to import.
        from ..gibbs.polya_gamma import draw_polya_gamma

        weight = draw_polya_gamma(self._trials, linear + self.offset, rng)
        return (self.successes - self.failures) / (2 * weight) - self.offset, weight


@dataclasses.dataclass(frozen=True)
class LogLinear(Likelihood):
    """Poisson counts of `events`, whose means are `exposure` times exp(linear)."""

    events: np.ndarray
    exposure: np.ndarray

    def log_density(self, linear: np.ndarray, parameters: Parameters) -> np.ndarray:
        return self.events * linear - self._mean(linear, parameters)

    def derivatives(
        self, linear: np.ndarray, parameters: Parameters
    ) -> tuple[np.ndarray, np.ndarray]:
        mean = self._mean(linear, parameters)
        return self.events - mean, mean

    def _mean(self, linear: np.ndarray, parameters: Parameters) -> np.ndarray:
        return self.exposure * np.exp(np.minimum(linear, 200))


@dataclasses.dataclass(frozen=True)
class _Poisson(LogLinear):
    rows: Rows

    def review(self, linear: np.ndarray) -> None:
        """By the score test of Dean and Lawless (1989), averaged over the draws."""
        rows, mean = self.rows, np.exp(linear + self.rows.offset)
        excess = np.mean(((rows.y - mean) ** 2 - rows.y) @ rows.weight)
        # Without the 2, a single count of 2 among tiny means would be enough.
        error = math.sqrt(2 + 2 * np.mean(mean**2 @ rows.weight))
        share = excess / (rows.weight @ rows.y)
        if excess > _CLEAR_EXCESS * error and share > _HARMFUL_EXCESS:
            warnings.warn(
                f"y varies {1 + share:.3g} times as much about the fit as Poisson counts do, so "
                "the intervals are too narrow and noise may be selected. Use the negative "
                "binomial, with family='negative_binomial'.",
                stacklevel=4,
            )


@dataclasses.dataclass(frozen=True)
class _Overdispersed(Likelihood):
    """Given phi, the likelihood is that of y successes and phi failures."""

    rows: Rows

    @property
    def start(self) -> Parameters:
        return {"phi": 1.0}

    def log_density(self, linear: np.ndarray, parameters: Parameters) -> np.ndarray:
        return self._given(parameters["phi"]).log_density(linear, parameters)

    def derivatives(
        self, linear: np.ndarray, parameters: Parameters
    ) -> tuple[np.ndarray, np.ndarray]:
        return self._given(parameters["phi"]).derivatives(linear, parameters)

    def information(self, linear: np.ndarray, parameters: Parameters) -> np.ndarray:
        given = self._given(parameters["phi"])
        return given.failures * special.expit(linear + given.offset)

    def move(
        self,
        linear: np.ndarray,
        parameters: Parameters,
        sigma_prior: SigmaPrior,
        rng: np.random.Generator,
    ) -> Parameters:
        values, counts = self._tally

        def log_posterior(phi: float) -> float:
            kernel = self.log_density(linear, {"phi": phi}).sum()
            return kernel + counts @ _log_ways(values, phi) - 0.5 * math.log(phi) - phi**-0.5

        return parameters | {"phi": walk(log_posterior, parameters["phi"], counts.sum(), rng)}

    def _given(self, phi: float) -> _Logit:
        rows = self.rows
        return _Logit(rows.weight * rows.y, rows.weight * phi, rows.offset - math.log(phi))

    @functools.cached_property
    def _tally(self) -> tuple[np.ndarray, np.ndarray]:
        values, same = np.unique(self.rows.y, return_inverse=True)
        return values, np.bincount(same, self.rows.weight)


def _softplus(x: np.ndarray) -> np.ndarray:
    """log(1 + exp(x)), several times as fast as logaddexp."""
    found = np.minimum(x, 40.0)
    np.log1p(np.exp(found, out=found), out=found)
    return np.maximum(found, x, out=found)


def _logit_kernel(successes: Any, failures: Any, logit: np.ndarray) -> np.ndarray:
    return successes * logit - (successes + failures) * _softplus(logit)


def _log_ways(y: np.ndarray, phi: Any) -> np.ndarray:
    """The negative binomial's coefficient, in a form that stays accurate as phi grows."""
    return -special.betaln(y + 1, phi) - np.log(y + phi)
