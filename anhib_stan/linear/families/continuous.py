"""Outcomes that are the linear predictor plus sigma times noise."""

import abc
import dataclasses
import math
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy import special

from ...inputs import check_name, check_number
from ..design.rows import Rows
from ..design.scaling import Scaled
from ..draws import describe, even_chances
from ..likelihood import Likelihood, Parameters, SigmaPrior
from ..metropolis import walk
from ..task import Task, dense, is_reducible, triangular_factor
from .base import (
    Drawn,
    Family,
    Options,
    Specification,
    design_data,
    glm_data,
    sigma_data,
    typical_square,
)

# The default prior of sigma^2 is flat above this multiple of the outcome's spread.
_LEAST_SIGMA = 1e-6
# With fewer residual degrees of freedom, that would leave beta without a fourth moment.
_FEWEST_FOR_FLAT = 7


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

    def predictive_summary(
        self, linear: np.ndarray, trials: np.ndarray, drawn: Drawn, prob: float
    ) -> dict[str, np.ndarray]:
        noise = self._noise_quantiles(even_chances(linear.shape[1]), drawn)
        return describe(linear, prob, drawn["sigma"] * noise)

    @abc.abstractmethod
    def _noise_quantiles(self, chances: np.ndarray, drawn: Drawn) -> np.ndarray: ...


class Gaussian(_Continuous):
    title = "Linear regression"
    statement = "y is normal, with the mean η and the sd σ"
    stan_code = 1
    clearest_for_nuts = 50.0

    def model(
        self, scaled: Scaled, rows: Rows, group_index: np.ndarray, options: Options
    ) -> Specification:
        y = rows.y - rows.offset
        origin = float(np.average(y, weights=rows.weight)) * scaled.is_intercept.any()
        unit = _spread(y - origin, rows.weight)
        task, least_squares = _task(scaled, rows, (y - origin) / unit, group_index), math.inf
        if task.levels:
            task = dataclasses.replace(task, likelihood=_Normal(task.response, task.weight))
        elif is_reducible(task.matrix) and not task.large_factors:
            factor = triangular_factor(task.matrix, task.response, task.weight)
            residual_df = max(task.observations - task.matrix.shape[1], 1)
            least_squares = abs(factor[-1, -1]) / math.sqrt(residual_df)
            task = dataclasses.replace(
                task,
                matrix=np.asfortranarray(factor[:, :-1]),
                response=factor[:, -1],
                weight=np.ones(len(factor)),
            )
        task = _with_sigma(task, options.sigma, unit, least_squares)
        grouped = task.scales < task.shrunk

        def stan_data() -> dict[str, Any]:
            if grouped:
                return glm_data(self, task)
            root = np.sqrt(task.weight)
            outcome = {"y": root * task.response, "observations": task.observations}
            return design_data(task, root) | sigma_data(task) | outcome

        # Enough digits to leave the posterior spread of beta unrounded.
        smallest = task.sigma if least_squares < math.inf else min(task.sigma, _LEAST_SIGMA)
        digits = int(np.clip(6 + math.log10(math.sqrt(task.observations) / smallest), 8, 17))
        # With beta integrated out the posterior is near a standard normal, where long steps pay.
        tuning = {"adapt_delta": 0.6, "sig_figs": digits}
        setup = "glm" if grouped else "regression"
        return Specification(
            task, setup, stan_data, tuning, _of_sigma(task, options, unit), origin, unit
        )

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
    title = "Robust regression"
    # Above 1 degree of freedom, y has a mean.
    statement = (
        "y is η plus σ times Student's t on df degrees of freedom, with df - 1 ~ Gamma(2, rate 0.1)"
    )
    stan_code = 2
    parameters = ("df",)
    clearest_for_nuts = 20.0

    def model(
        self, scaled: Scaled, rows: Rows, group_index: np.ndarray, options: Options
    ) -> Specification:
        def median(values: np.ndarray) -> float:
            return float(np.quantile(values, 0.5, weights=rows.weight, method="inverted_cdf"))

        y = rows.y - rows.offset
        if options.sigma is None or isinstance(options.sigma, str):
            _refuse_ties(y, rows.weight)
        origin = median(y) * scaled.is_intercept.any()
        unit = median(np.abs(y - origin)) / special.ndtri(0.75) or _spread(y - origin, rows.weight)
        task = _task(scaled, rows, (y - origin) / unit, group_index)
        task = _with_sigma(task, options.sigma, unit, math.inf)
        task = dataclasses.replace(task, likelihood=_Student(task.response, rows.weight))

        def stan_data() -> dict[str, Any]:
            return glm_data(self, task) | {"sigma_guess": _typical_residual(task)}

        tuning = {"adapt_delta": 0.9, "sig_figs": 12}
        return Specification(
            task, "glm", stan_data, tuning, _of_sigma(task, options, unit), origin, unit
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
class _Normal(Likelihood):
    has_surrogate: ClassVar[bool] = False
    y: np.ndarray
    count: np.ndarray

    @property
    def augmentation(self) -> str:
        return "exact"

    def log_density(self, linear: np.ndarray, parameters: Parameters) -> np.ndarray:
        return -0.5 / parameters["sigma"] ** 2 * self.count * (self.y - linear) ** 2

    def derivatives(
        self, linear: np.ndarray, parameters: Parameters
    ) -> tuple[np.ndarray, np.ndarray]:
        precision = self.count / parameters["sigma"] ** 2
        return precision * (self.y - linear), precision

    def augment(
        self, linear: np.ndarray, parameters: Parameters, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        return self.y, self.count


class _Student(_Normal):
    """Student's t is a normal whose precision is gamma."""

    @property
    def start(self) -> Parameters:
        return {"df": 4.0}

    @property
    def augmentation(self) -> str:
        return "gamma weights"

    def log_density(self, linear: np.ndarray, parameters: Parameters) -> np.ndarray:
        squares = ((self.y - linear) / parameters["sigma"]) ** 2
        return self.count * _t_log_density(squares, parameters["df"])

    def derivatives(
        self, linear: np.ndarray, parameters: Parameters
    ) -> tuple[np.ndarray, np.ndarray]:
        """The curvature is the expected one, since an outlier's is negative."""
        df, variance, residual = parameters["df"], parameters["sigma"] ** 2, self.y - linear
        slope = self.count * (df + 1) * residual / (df * variance + residual**2)
        return slope, self.count * ((df + 1) / (df + 3) / variance)

    def move(
        self,
        linear: np.ndarray,
        parameters: Parameters,
        sigma_prior: SigmaPrior,
        rng: np.random.Generator,
    ) -> Parameters:
        def paired(excess: float) -> Parameters:
            """The data tie sigma to df in about this way, so the two move together."""
            change = 0.8 * (1 / parameters["df"] - 1 / (1 + excess)) if sigma_prior else 0
            return {"df": 1 + excess, "sigma": parameters["sigma"] * math.exp(change)}

        def log_posterior(excess: float) -> float:
            sigma = paired(excess)["sigma"]
            prior = 2 * math.log(excess) - 0.1 * excess + (sigma_prior(sigma) if sigma_prior else 0)
            return prior + self.log_density(linear, paired(excess)).sum() - count * math.log(sigma)

        count = self.count.sum()
        # A row says far less about df than about a location.
        return paired(walk(log_posterior, parameters["df"] - 1, count / 5, rng))

    def augment(
        self, linear: np.ndarray, parameters: Parameters, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        df, squares = parameters["df"], ((self.y - linear) / parameters["sigma"]) ** 2
        return self.y, rng.gamma(self.count * (df + 1) / 2, 2 / (df + squares))


def _refuse_ties(y: np.ndarray, weight: np.ndarray) -> None:
    """With half the rows on one value, the likelihood at df near 1 is unbounded as sigma falls."""
    values, same = np.unique(y, return_inverse=True)
    tied = np.bincount(same, weight)
    if tied.max() >= max(2, weight.sum() / 2):
        raise ValueError(
            f"y is {values[tied.argmax()]:g} in {tied.max() / weight.sum():.0%} of the rows, so "
            "family='student_t' would take all the others for outliers and put sigma at 0. Use "
            "another family, or fit the other rows apart, or pass the noise level as sigma."
        )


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


def _task(scaled: Scaled, rows: Rows, response: np.ndarray, group_index: np.ndarray) -> Task:
    count, flat = float(rows.weight.sum()), np.zeros(len(scaled.is_intercept))
    information, levels = count * typical_square(scaled), tuple(rows.levels.T.copy())
    return Task(
        scaled.matrix, response, rows.weight, count, flat, group_index, information, levels=levels
    )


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


def _of_sigma(task: Task, options: Options, unit: float) -> dict[str, float | str]:
    """A known sigma or its prior, in the user's units."""
    if task.sigma_prior is None:
        return {"sigma": float(options.sigma)}
    df, scale = task.sigma_prior[0], task.sigma_prior[1] * unit
    if df == 0:
        return {"sigma_prior": "p(σ²) ∝ 1/σ²"}
    if df < 0:
        return {"sigma_prior": f"p(σ²) ∝ exp(-({scale:.3g}/σ)²), which is flat above that floor"}
    return {"sigma_prior": f"σ² is scaled inverse χ² with {df:g} df and the scale {scale:.4g}"}
