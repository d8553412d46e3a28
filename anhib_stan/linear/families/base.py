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


class Options(NamedTuple):
    """The arguments of a fit that only some families take."""

    sigma: Any
    slab_scale: Any
    trials: Any


class Model(NamedTuple):
    """A family's regression, for either sampler. Those see (y - origin) / unit."""

    task: Task
    # The Stan setup, and a function that gives its data.
    setup: str
    stan_data: Callable[[], dict[str, Any]]
    # CmdStanPy's options.
    tuning: dict[str, Any]
    # What the fit settled for itself or was given, for the result's attributes.
    described: dict[str, float]
    origin: float = 0.0
    unit: float = 1.0


class Family(abc.ABC):
    # The fields of `Options` that it takes.
    takes: ClassVar[tuple[str, ...]]
    # Its parameters besides sigma, under the same names in Stan and in the posterior.
    parameters: ClassVar[tuple[str, ...]] = ()
    # Whether it is a Gaussian model with random weights, as the Gibbs sampler needs.
    has_gibbs: ClassVar[bool] = True
    # Whether the mean of y is the linear predictor itself.
    is_linear: ClassVar[bool] = False
    # The largest least-squares t statistic at which NUTS is still quick.
    clearest_for_nuts: ClassVar[float]

    @abc.abstractmethod
    def check(self, rows: Rows, labels: pd.Index | None) -> None:
        """Refuse an outcome that is impossible, or has nothing to explain."""

    @abc.abstractmethod
    def model(self, scaled: Scaled, rows: Rows, leader: np.ndarray, options: Options) -> Model:
        """`leader` is as in `Task`."""

    @abc.abstractmethod
    def mean(self, linear: np.ndarray, trials: Any) -> np.ndarray: ...

    @abc.abstractmethod
    def log_density(
        self, y: np.ndarray, linear: np.ndarray, trials: Any, drawn: Drawn
    ) -> np.ndarray: ...

    @abc.abstractmethod
    def replicate(
        self, linear: np.ndarray, trials: Any, drawn: Drawn, rng: np.random.Generator
    ) -> np.ndarray: ...

    @abc.abstractmethod
    def foresee(
        self, linear: np.ndarray, trials: np.ndarray, drawn: Drawn, prob: float
    ) -> dict[str, np.ndarray]:
        """The mean, sd and interval of a new outcome, for each row of draws of `linear`.

        A row's result depends on nothing but that row.
        """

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


def group_data(task: Task) -> dict[str, Any]:
    """Which local scale each column has, for the setups that take groups."""
    return {"scales": task.scales, "scale_of": np.unique(task.leader, return_inverse=True)[1] + 1}
