"""Outcomes that are the linear predictor plus sigma times noise."""

import abc
import dataclasses
import math
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import scipy.linalg
from scipy import special

from ...inputs import check_name, check_number
from ..design.rows import Rows
from ..design.scaling import Scaled
from ..draws import describe, even_chances
from ..metropolis import walk
from ..task import SigmaPrior, Task, dense
from .base import Drawn, Family, Model, Options, design_data, group_data

# The default prior of sigma^2 is flat above this multiple of the outcome's spread.
_LEAST_SIGMA = 1e-6
# With fewer residual degrees of freedom, that would leave beta without a fourth moment.
_FEWEST_FOR_FLAT = 7
# A normal prior this many times wider than the outcome is as good as flat.
_FLAT = 1e6
_FACTOR_BLOCK = 8192


class _Continuous(Family):
    takes = ("sigma",)
    is_linear = True

    def check(self, rows: Rows, labels: pd.Index | None) -> None:
        y = (rows.y - rows.offset)[rows.weight > 0]
        if np.ptp(y) <= 1e-14 * np.abs(y).max():
            raise ValueError(
                f"y is constant ({y[0]:g} in {len(y):,} sample(s)), so there is nothing to explain."
            )

    def mean(self, linear: np.ndarray, trials: Any) -> np.ndarray:
        return linear

    def foresee(
        self, linear: np.ndarray, trials: np.ndarray, drawn: Drawn, prob: float
    ) -> dict[str, np.ndarray]:
        noise = self._noise_quantiles(even_chances(linear.shape[1]), drawn)
        return describe(linear, prob, drawn["sigma"] * noise)

    @abc.abstractmethod
    def _noise_quantiles(self, chances: np.ndarray, drawn: Drawn) -> np.ndarray: ...


class Gaussian(_Continuous):
    clearest_for_nuts = 50.0

    def model(self, scaled: Scaled, rows: Rows, leader: np.ndarray, options: Options) -> Model:
        y = rows.y - rows.offset
        origin = float(np.average(y, weights=rows.weight)) * scaled.is_intercept.any()
        unit = _spread(y - origin, rows.weight)
        task, least_squares = _task(scaled, (y - origin) / unit, rows.weight, leader), math.inf
        (n, width), stored = task.matrix.shape, task.matrix.size
        if width < n and width**2 <= max(stored, _FACTOR_BLOCK * width):
            factor = _triangular_factor(task)
            least_squares = abs(factor[-1, -1]) / math.sqrt(max(task.observations - width, 1))
            task = dataclasses.replace(
                task,
                matrix=np.asfortranarray(factor[:, :-1]),
                response=factor[:, -1],
                weight=np.ones(len(factor)),
            )
        task = _with_sigma(task, options.sigma, unit, least_squares)
        grouped = task.scales < task.shrunk

        def stan_data() -> dict[str, Any]:
            root = np.sqrt(task.weight)
            data = (
                design_data(task, root) | _sigma_data(task) | (group_data(task) if grouped else {})
            )
            return data | {"y": root * task.response, "observations": task.observations}

        # Enough digits to leave the posterior spread of beta unrounded.
        smallest = task.sigma if least_squares < math.inf else min(task.sigma, _LEAST_SIGMA)
        digits = int(np.clip(6 + math.log10(math.sqrt(task.observations) / smallest), 8, 17))
        # With beta integrated out the posterior is near a standard normal, where long steps pay.
        tuning = {"adapt_delta": 0.6, "sig_figs": digits}
        setup = "grouped" if grouped else "regression"
        return Model(task, setup, stan_data, tuning, _known_sigma(task, options), origin, unit)

    def log_density(
        self, y: np.ndarray, linear: np.ndarray, trials: Any, drawn: Drawn
    ) -> np.ndarray:
        sigma = drawn["sigma"]
        return -0.5 * ((y - linear) / sigma) ** 2 - np.log(sigma * math.sqrt(2 * math.pi))

    def replicate(
        self, linear: np.ndarray, trials: Any, drawn: Drawn, rng: np.random.Generator
    ) -> np.ndarray:
        return linear + drawn["sigma"] * rng.standard_normal(linear.shape)

    def _noise_quantiles(self, chances: np.ndarray, drawn: Drawn) -> np.ndarray:
        return special.ndtri(chances)


class StudentT(_Continuous):
    """The degrees of freedom are `df`, with df - 1 ~ Gamma(2, rate 0.1), so that y has a mean."""

    parameters = ("df",)
    clearest_for_nuts = 20.0

    def model(self, scaled: Scaled, rows: Rows, leader: np.ndarray, options: Options) -> Model:
        def median(values: np.ndarray) -> float:
            return float(np.quantile(values, 0.5, weights=rows.weight, method="inverted_cdf"))

        y = rows.y - rows.offset
        origin = median(y) * scaled.is_intercept.any()
        unit = median(np.abs(y - origin)) / special.ndtri(0.75) or _spread(y - origin, rows.weight)
        task = _task(scaled, (y - origin) / unit, rows.weight, leader)
        task = _with_sigma(task, options.sigma, unit, math.inf)
        task = dataclasses.replace(task, weighting=_GammaWeights(task.response, rows.weight))

        def stan_data() -> dict[str, Any]:
            data = design_data(task) | _sigma_data(task) | group_data(task)
            data |= {"y": task.response, "weights": task.weight, "offsets": 0 * task.weight}
            flat = np.full(data["q"], _FLAT)
            return data | {"unshrunk_scale": flat, "sigma_guess": _typical_residual(task)}

        tuning = {"adapt_delta": 0.9, "sig_figs": 12}
        return Model(
            task, "student_t", stan_data, tuning, _known_sigma(task, options), origin, unit
        )

    def log_density(
        self, y: np.ndarray, linear: np.ndarray, trials: Any, drawn: Drawn
    ) -> np.ndarray:
        return _t_log_density(((y - linear) / drawn["sigma"]) ** 2, drawn["df"]) - np.log(
            drawn["sigma"]
        )

    def replicate(
        self, linear: np.ndarray, trials: Any, drawn: Drawn, rng: np.random.Generator
    ) -> np.ndarray:
        return linear + drawn["sigma"] * rng.standard_t(drawn["df"], linear.shape)

    def _noise_quantiles(self, chances: np.ndarray, drawn: Drawn) -> np.ndarray:
        return special.stdtrit(drawn["df"], chances)


@dataclasses.dataclass(frozen=True)
class _GammaWeights:
    """Student's t is a normal whose precision is gamma."""

    separable: ClassVar[bool] = False
    y: np.ndarray
    count: np.ndarray

    @property
    def start(self) -> dict[str, float]:
        return {"df": 4.0}

    def move(
        self,
        linear: np.ndarray,
        sigma: float,
        own: dict[str, float],
        sigma_prior: SigmaPrior,
        rng: np.random.Generator,
    ) -> tuple[dict[str, float], float]:
        def paired(excess: float) -> float:
            """The data tie sigma to df in about this way, so the two move together."""
            return (
                sigma * math.exp(0.8 * (1 / own["df"] - 1 / (1 + excess))) if sigma_prior else sigma
            )

        def log_density(excess: float) -> float:
            prior = (
                2 * math.log(excess)
                - 0.1 * excess
                + (sigma_prior(paired(excess)) if sigma_prior else 0)
            )
            return prior + self.log_likelihood(linear, paired(excess), {"df": 1 + excess})

        # A row says far less about df than about a location.
        excess = walk(log_density, own["df"] - 1, self.count.sum() / 5, rng)
        return {"df": 1 + excess}, paired(excess)

    def draw(
        self, linear: np.ndarray, sigma: float, own: dict[str, float], rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        df, squares = own["df"], ((self.y - linear) / sigma) ** 2
        return self.y, rng.gamma(self.count * (df + 1) / 2, 2 / (df + squares))

    def log_likelihood(self, linear: np.ndarray, sigma: float, own: dict[str, float]) -> float:
        squares = ((self.y - linear) / sigma) ** 2
        return self.count @ (_t_log_density(squares, own["df"]) - math.log(sigma))

    def information(self, linear: np.ndarray, own: dict[str, float]) -> np.ndarray:
        return self.count * (own["df"] + 1) / (own["df"] + 3)


def _t_log_density(squares: np.ndarray, df: Any) -> np.ndarray:
    return -(df + 1) / 2 * np.log1p(squares / df) - (special.betaln(df / 2, 0.5) + 0.5 * np.log(df))


def _spread(deviations: np.ndarray, weight: np.ndarray) -> float:
    size = np.abs(deviations).max()
    return float(size * np.sqrt(np.average((deviations / size) ** 2, weights=weight)))


def _typical_residual(task: Task) -> float:
    """A guess at sigma, from least squares where that leaves enough residuals."""
    if task.sigma_prior is None or 2 * task.matrix.shape[1] > len(task.response):
        return task.sigma
    matrix = dense(task.matrix)
    residual = task.response - matrix @ np.linalg.lstsq(matrix, task.response)[0]
    return float(np.clip(np.median(np.abs(residual)) / special.ndtri(0.75), _LEAST_SIGMA, 1))


def _task(scaled: Scaled, response: np.ndarray, weight: np.ndarray, leader: np.ndarray) -> Task:
    count, flat = float(weight.sum()), np.zeros(len(scaled.is_intercept))
    information = count * float(np.median(scaled.spreads**2))
    return Task(scaled.matrix, response, weight, count, flat, leader, information)


def _with_sigma(task: Task, sigma: Any, unit: float, least_squares: float) -> Task:
    """`least_squares` is that fit's residual sd, or infinity if there is none."""
    guess = float(np.clip(least_squares, _LEAST_SIGMA, 1))
    if isinstance(sigma, str):
        check_name("sigma", sigma, ["jeffreys"])
        if least_squares < 1e-10:
            raise ValueError(
                "sigma='jeffreys' has no proper posterior, since y is exactly linear in X. "
                "Leave sigma=None, or pass the noise level."
            )
        return dataclasses.replace(task, sigma=guess, sigma_prior=(0.0, guess))
    if sigma is not None:
        return dataclasses.replace(task, sigma=check_number("sigma", sigma, 1e-12 * unit) / unit)
    ample = task.observations - len(task.unshrunk_precision) >= _FEWEST_FOR_FLAT
    return dataclasses.replace(
        task, sigma=guess, sigma_prior=(-2.0, _LEAST_SIGMA) if ample else (1.0, guess)
    )


def _sigma_data(task: Task) -> dict[str, Any]:
    df, scale = task.sigma_prior or (0.0, task.sigma)
    return {"learn_sigma": int(task.sigma_prior is not None), "noise_scale": scale, "noise_df": df}


def _known_sigma(task: Task, options: Options) -> dict[str, float]:
    return {} if task.sigma_prior else {"sigma": float(options.sigma)}


def _triangular_factor(task: Task) -> np.ndarray:
    """A square table with the cross-products of [matrix, response], after which n is free."""
    n, width = task.matrix.shape
    factor, height = np.empty((0, width + 1)), _FACTOR_BLOCK + 4 * width
    for start in range(0, n, height):
        part = slice(start, start + height)
        stacked = np.empty((len(factor) + len(task.response[part]), width + 1), order="F")
        stacked[: len(factor)], block = factor, stacked[len(factor) :]
        block[:, :-1], block[:, -1] = dense(task.matrix[part]), task.response[part]
        block *= np.sqrt(task.weight[part, None])
        factor = scipy.linalg.qr(stacked, overwrite_a=True, mode="raw", check_finite=False)[1]
    return factor
