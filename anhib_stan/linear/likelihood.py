"""What the Gibbs sampler asks of an outcome."""

import abc
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

# The family's parameters, by name. "sigma" is among them, and is 1 where it has no meaning.
Parameters = dict[str, Any]
# The log density of log sigma before the likelihood, or None if sigma is known.
SigmaPrior = Callable[[float], float] | None


class Marginal(abc.ABC):
    """A likelihood with its parameters integrated out, which ties the rows together."""

    @abc.abstractmethod
    def log_likelihood(self, linear: np.ndarray) -> float: ...

    @abc.abstractmethod
    def surrogate(
        self, matrix: np.ndarray, draws: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The columns, response and weights of a Gaussian regression that is like it.

        That has its slope and curvature, averaged over `draws` of the coefficients.
        """


class Likelihood(abc.ABC):
    """Row by row, as a function of the linear predictor without its offset."""

    # Whether it is log-concave and has no sigma, so that a Gaussian surrogate can stand for it.
    has_surrogate: ClassVar[bool] = True
    # Whether adding a constant to every linear predictor changes nothing.
    is_shift_invariant: ClassVar[bool] = False

    @property
    def start(self) -> Parameters:
        """First values of the parameters that `move` changes, besides sigma."""
        return {}

    @property
    def augmentation(self) -> str | None:
        """The name of the weights that `augment` draws, if it can."""
        return None

    @property
    def marginal(self) -> Marginal | None:
        return None

    @abc.abstractmethod
    def log_density(self, linear: np.ndarray, parameters: Parameters) -> np.ndarray:
        """Of each row, times its weight, less any term that is free of the linear predictor."""

    @abc.abstractmethod
    def derivatives(
        self, linear: np.ndarray, parameters: Parameters
    ) -> tuple[np.ndarray, np.ndarray]:
        """The slope of `log_density`, and its curvature as a positive number."""

    def information(self, linear: np.ndarray, parameters: Parameters) -> np.ndarray:
        """Each row's Fisher information, times sigma^2."""
        return self.derivatives(linear, parameters)[1] * parameters["sigma"] ** 2

    def move(
        self,
        linear: np.ndarray,
        parameters: Parameters,
        sigma_prior: SigmaPrior,
        rng: np.random.Generator,
    ) -> Parameters:
        """A Markov step of the parameters, given the linear predictor."""
        return parameters

    def review(self, linear: np.ndarray) -> None:
        """Warn if draws of the linear predictor, a row for each, show that y is of another kind."""
        return

    def augment(
        self, linear: np.ndarray, parameters: Parameters, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """A response and random weights, given which the model is exactly Gaussian."""
        raise NotImplementedError


def working_weight(slope: np.ndarray, curvature: np.ndarray) -> np.ndarray:
    """The curvature, but not so near 0 that slope / weight would swamp the other rows' digits."""
    return np.maximum(curvature, 1e-6 * np.abs(slope) + 1e-100)
