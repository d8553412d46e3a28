"""Outcomes that are counts, under a logit or a log link."""

import abc
import dataclasses
import math
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from polyagamma import random_polyagamma
from scipy import special

from ...inputs import check_number
from ..design.rows import Rows, require, require_counts
from ..design.scaling import Scaled
from ..draws import even_chances
from ..metropolis import walk
from ..task import SigmaPrior, Task, Weighting
from .base import Drawn, Family, Model, Options, design_data, group_data

# The default slab's bounds. At the upper one, 10 logits for each sd are hardly shrunk.
_SLABS = (1.0, 15.0)
# As in stan/glm/transformed_data.stan. From 0.5 to 6, the held-out log loss on ovarian and colon
# moved by under 0.04; without it, their chains do not mix.
_RESTRAINT = 2.0
# The sds of the priors of the intercept, and at the least of a standardised unshrunk column.
_INTERCEPT_SCALE, _COVARIATE_SCALE = 100.0, 5.0
# exp() of more would be a count past what NumPy can draw.
_LARGEST_LOG_MEAN = 36.0


class _Counts(Family):
    takes: ClassVar[tuple[str, ...]] = ("slab_scale",)
    clearest_for_nuts = 6.0

    def model(self, scaled: Scaled, rows: Rows, leader: np.ndarray, options: Options) -> Model:
        # The more events there are, the steeper the slopes that they can measure.
        slab = float(np.clip(math.sqrt(self._events(rows)), *_SLABS))
        if options.slab_scale is not None:
            slab = check_number("slab_scale", options.slab_scale)
        count, cap = float(rows.weight.sum()), slab / scaled.spreads.min()
        sds = np.where(scaled.is_intercept, _INTERCEPT_SCALE, max(_COVARIATE_SCALE, slab))
        task = Task(
            scaled.matrix,
            self._linked(rows) - rows.offset,
            rows.weight,
            count,
            sds**-2,
            leader,
            self._null_information(rows) * float(np.median(scaled.spreads**2)),
            cap=cap,
            restraint=_RESTRAINT * scaled.shrunk / (scaled.shrunk + count) / cap**2,
            weighting=self._weighting(rows),
        )
        setup, outcome = self._stan(task, rows)

        def stan_data() -> dict[str, Any]:
            return design_data(task) | outcome | {"unshrunk_scale": sds, "scale_cap": task.cap}

        described = {"slab_scale": slab}
        return Model(task, setup, stan_data, {"adapt_delta": 0.95}, described)

    def foresee(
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

    def _weighting(self, rows: Rows) -> Weighting | None:
        return None

    @abc.abstractmethod
    def _events(self, rows: Rows) -> float:
        """How many observations there are of the kind that informs a slope."""

    @abc.abstractmethod
    def _linked(self, rows: Rows) -> np.ndarray:
        """About the outcome on the linear predictor's scale."""

    @abc.abstractmethod
    def _null_information(self, rows: Rows) -> float:
        """The Fisher information of all rows about an intercept."""

    @abc.abstractmethod
    def _variance(self, mean: np.ndarray, trials: Any, drawn: Drawn) -> np.ndarray: ...

    @abc.abstractmethod
    def _stan(self, task: Task, rows: Rows) -> tuple[str, dict[str, Any]]:
        """The setup, and the data that are its own."""


class Binomial(_Counts):
    takes: ClassVar[tuple[str, ...]] = ("slab_scale", "trials")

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
        return ways + _logit_kernel(y, trials, linear)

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

    def _weighting(self, rows: Rows) -> Weighting:
        return _BinomialWeights(rows.weight * rows.y, rows.weight * rows.trials, rows.offset)

    def _stan(self, task: Task, rows: Rows) -> tuple[str, dict[str, Any]]:
        plain = (rows.trials == 1) & (rows.weight == 1) & (rows.offset == 0)
        if plain.all() and task.scales == task.shrunk:
            return "logistic", {"outcome": rows.y.astype(int)}
        outcome = {"successes": rows.y.astype(int), "trials": rows.trials.astype(int)}
        return "binomial", _row_data(task, rows) | outcome


class Bernoulli(Binomial):
    takes = ("slab_scale",)

    def check(self, rows: Rows, labels: pd.Index | None) -> None:
        wanted = "0 or 1 for family='bernoulli'"
        require("y", wanted, rows.y, (rows.y == 0) | (rows.y == 1), labels)
        super().check(rows, labels)


class Poisson(_Counts):
    has_gibbs = False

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

    def _stan(self, task: Task, rows: Rows) -> tuple[str, dict[str, Any]]:
        return "poisson", _row_data(task, rows) | {"counts": rows.y.astype(int)}


class NegativeBinomial(Poisson):
    """The variance is mean + mean^2 / phi, with 1 / sqrt(phi) ~ Exponential(1)."""

    parameters = ("phi",)
    has_gibbs = True

    def log_density(
        self, y: np.ndarray, linear: np.ndarray, trials: Any, drawn: Drawn
    ) -> np.ndarray:
        return _negative_binomial(y, linear, drawn["phi"])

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

    def _weighting(self, rows: Rows) -> Weighting:
        return _NegativeBinomialWeights(rows)

    def _stan(self, task: Task, rows: Rows) -> tuple[str, dict[str, Any]]:
        return "negative_binomial", _row_data(task, rows) | {"overdispersed": rows.y.astype(int)}


@dataclasses.dataclass(frozen=True)
class _BinomialWeights:
    separable: ClassVar[bool] = True
    successes: np.ndarray
    trials: np.ndarray
    offset: np.ndarray

    @property
    def start(self) -> dict[str, float]:
        return {}

    def move(
        self,
        linear: np.ndarray,
        sigma: float,
        own: dict[str, float],
        sigma_prior: SigmaPrior,
        rng: np.random.Generator,
    ) -> tuple[dict[str, float], float]:
        return own, sigma

    def draw(
        self, linear: np.ndarray, sigma: float, own: dict[str, float], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """By the Polya-Gamma method of Polson, Scott and Windle (2013)."""
        weight = random_polyagamma(self.trials, linear + self.offset, random_state=rng)
        return (self.successes - self.trials / 2) / weight - self.offset, weight

    def log_likelihood(self, linear: np.ndarray, sigma: float, own: dict[str, float]) -> float:
        return _logit_kernel(self.successes, self.trials, linear + self.offset).sum()

    def information(self, linear: np.ndarray, own: dict[str, float]) -> np.ndarray:
        chance = special.expit(linear + self.offset)
        return self.trials * chance * (1 - chance)


@dataclasses.dataclass(frozen=True)
class _NegativeBinomialWeights:
    """Given phi, the likelihood is that of y successes and phi failures."""

    separable: ClassVar[bool] = False
    rows: Rows

    @property
    def start(self) -> dict[str, float]:
        return {"phi": 1.0}

    def move(
        self,
        linear: np.ndarray,
        sigma: float,
        own: dict[str, float],
        sigma_prior: SigmaPrior,
        rng: np.random.Generator,
    ) -> tuple[dict[str, float], float]:
        def log_density(phi: float) -> float:
            return (
                self.log_likelihood(linear, sigma, {"phi": phi}) - 0.5 * math.log(phi) - phi**-0.5
            )

        return {"phi": walk(log_density, own["phi"], self.rows.weight.sum(), rng)}, sigma

    def draw(
        self, linear: np.ndarray, sigma: float, own: dict[str, float], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        y, count, phi = self.rows.y, self.rows.weight, own["phi"]
        binomial = _BinomialWeights(count * y, count * (y + phi), self.rows.offset - math.log(phi))
        return binomial.draw(linear, sigma, own, rng)

    def log_likelihood(self, linear: np.ndarray, sigma: float, own: dict[str, float]) -> float:
        return self.rows.weight @ _negative_binomial(
            self.rows.y, linear + self.rows.offset, own["phi"]
        )

    def information(self, linear: np.ndarray, own: dict[str, float]) -> np.ndarray:
        phi = own["phi"]
        return self.rows.weight * phi * special.expit(linear + self.rows.offset - math.log(phi))


def _logit_kernel(successes: Any, trials: Any, logit: np.ndarray) -> np.ndarray:
    return successes * logit - trials * (np.maximum(logit, 0) + np.log1p(np.exp(-np.abs(logit))))


def _negative_binomial(y: np.ndarray, log_mean: np.ndarray, phi: Any) -> np.ndarray:
    ways = special.gammaln(y + phi) - special.gammaln(phi) - special.gammaln(y + 1)
    return ways + _logit_kernel(y, y + phi, log_mean - np.log(phi))


def _row_data(task: Task, rows: Rows) -> dict[str, Any]:
    return group_data(task) | {"offsets": rows.offset, "weights": rows.weight}
