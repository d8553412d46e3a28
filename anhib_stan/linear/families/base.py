"""What a family supplies."""

import abc
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from ..design.rows import Rows
from ..design.scaling import Scaled
from ..task import Task, dense

# Draws of sigma and of a family's own parameters, which broadcast against the linear predictor.
Drawn = Mapping[str, Any]
# A normal prior this many times wider than the outcome is as good as flat.
_FLAT = 1e6


class Options(NamedTuple):
    """The arguments of a fit that only some families take."""

    sigma: Any
    slab_scale: Any
    trials: Any
    event: Any = None


class Specification(NamedTuple):
    """A family's regression, for either sampler. Those see (y - origin) / unit."""

    task: Task
    # The Stan setup, and a function that gives its data.
    setup: str
    stan_data: Callable[[], dict[str, Any]]
    # CmdStanPy's options.
    tuning: dict[str, Any]
    # What the fit settled for itself or was given, for the result's attributes.
    described: dict[str, Any]
    origin: float = 0.0
    unit: float = 1.0


class Family(abc.ABC):
    # The fields of `Options` that it takes.
    takes: ClassVar[tuple[str, ...]]
    # Its parameters besides sigma, under the same names in Stan and in the posterior.
    parameters: ClassVar[tuple[str, ...]] = ()
    # For a summary: its name, the likelihood with the priors of `parameters`, and exp(beta).
    title: ClassVar[str]
    statement: ClassVar[str]
    ratio: ClassVar[str | None] = None
    # Its number in stan/glm/setup/data.stan.
    stan_code: ClassVar[int]
    has_intercept: ClassVar[bool] = True
    # Whether the mean of y is the linear predictor itself.
    is_linear: ClassVar[bool] = False
    # The largest least-squares t statistic at which NUTS is still quick.
    clearest_for_nuts: ClassVar[float]

    @abc.abstractmethod
    def check(self, rows: Rows, labels: pd.Index | None) -> None:
        """Refuse an outcome that is impossible, or has nothing to explain."""

    @abc.abstractmethod
    def model(
        self, scaled: Scaled, rows: Rows, group_index: np.ndarray, options: Options
    ) -> Specification:
        """`group_index` is as in `Task`."""

    @abc.abstractmethod
    def mean(self, linear: np.ndarray, trials: Any) -> np.ndarray: ...

    # A family with a partial likelihood has none of the next three.

    def log_density(
        self, y: np.ndarray, linear: np.ndarray, trials: Any, drawn: Drawn
    ) -> np.ndarray:
        raise NotImplementedError

    def replicate(
        self, linear: np.ndarray, trials: Any, drawn: Drawn, rng: np.random.Generator
    ) -> np.ndarray:
        raise NotImplementedError

    def predictive_summary(
        self, linear: np.ndarray, trials: np.ndarray, drawn: Drawn, prob: float
    ) -> dict[str, np.ndarray]:
        """The mean, sd and interval of a new outcome, for each row of draws of `linear`.

        A row's result depends on nothing but that row.
        """
        raise NotImplementedError

    def predicts_mean(self, has_trials: bool) -> bool:
        """Whether `predict` by default describes the expected value, not a new outcome."""
        return False


def design_data(task: Task, row_scale: np.ndarray | float = 1.0) -> dict[str, Any]:
    """The part of the data block that all regression setups have."""
    matrix = (dense(task.matrix).T * row_scale).T
    n, p, q = len(matrix), task.shrunk, matrix.shape[1] - task.shrunk
    return {
        "n": n,
        "p": p,
        "q": q,
        "X": matrix[:, :p],
        "U": matrix[:, p:] if q else [],
        "pointwise": 0,
    }


def glm_data(family: Family, task: Task) -> dict[str, Any]:
    """The data block of the `glm` setup, with values that suit a family which ignores them."""
    return design_data(task) | {
        "family": family.stan_code,
        "scales": task.scales,
        "scale_of": np.unique(task.group_index, return_inverse=True)[1] + 1,
        "unshrunk_scale": np.maximum(task.unshrunk_precision, _FLAT**-2) ** -0.5,
        "y": task.response,
        "offsets": np.zeros(len(task.weight)),
        "weights": task.weight,
        "observations": task.observations,
        "trials": [],
        "event": [],
        "scale_cap": min(task.cap, _FLAT),
        "sigma_guess": task.sigma,
        **sigma_data(task),
    }


def sigma_data(task: Task) -> dict[str, Any]:
    df, scale = task.sigma_prior or (0.0, task.sigma)
    return {"learn_sigma": int(task.sigma_prior is not None), "noise_scale": scale, "noise_df": df}


def typical_square(scaled: Scaled) -> float:
    """The mean square of a typical shrunk column, which turns a row's information into its own."""
    return float(np.median(scaled.spreads**2)) if scaled.shrunk else 1.0
