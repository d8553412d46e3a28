"""A Gaussian surrogate for a log-concave likelihood, and the length of the steps taken under it.

A chain makes reversible moves under the surrogate, and accepts them on the ratio of the true
likelihood to it (Liu 2001, section 9.4). So a poor surrogate costs time, and never accuracy.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from ..likelihood import Likelihood, Parameters, working_weight
from .state import WorkingModel

# Gauss-Hermite's rule with three nodes.
_NODES, _MASSES = np.sqrt(3) * np.array([[-1], [0], [1]]), np.array([1, 4, 1]) / 6
# At this reach, nine steps in ten are whole.
_LONGEST_REACH = 30.0


class Expansion(NamedTuple):
    """The posterior mean and sd of what the coefficients add to each linear predictor."""

    mean: np.ndarray
    sd: np.ndarray | float = 0.0

    @classmethod
    def of(cls, matrix: Any, draws: np.ndarray) -> Self:
        """From a row of coefficients for each draw."""
        center = draws.mean(axis=0)
        squares = np.zeros(matrix.shape[0])
        for part in np.array_split(draws - center, -(-len(draws) // 8)):
            deviations = matrix @ part.T
            squares += np.vecdot(deviations, deviations)
        return cls(matrix @ center, np.sqrt(squares / len(draws)))

    def working_data(
        self, likelihood: Likelihood, parameters: Parameters, rest: np.ndarray | float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The response and weights that have each row's average slope and curvature.

        `rest` is the other part of the linear predictor.
        """
        center = self.mean + rest
        nodes, masses = (_NODES, _MASSES) if np.any(self.sd) else (np.zeros((1, 1)), np.ones(1))
        slopes, curvatures = likelihood.derivatives(center + self.sd * nodes, parameters)
        slope = masses @ slopes
        weight = working_weight(slope, masses @ curvatures)
        return center + slope / weight, weight


class Stride:
    """How far a transition goes, as a share of the way to an independent draw.

    Its `reach`, and the share of transitions that meet with `rejection`, are learned in warm-up.
    """

    def __init__(self) -> None:
        self.reach, self.rejection = _LONGEST_REACH, 0.5
        self.forget()

    def forget(self) -> None:
        self._progress, self._tries = 0.0, 0

    @property
    def progress(self) -> float:
        """The mean of the step times its chance of acceptance, since `forget`."""
        return self._progress / max(self._tries, 1)

    def draw(self, rng: np.random.Generator) -> float:
        """Now and then very short, which lets a chain leave a tail that the surrogate lacks."""
        return max(min(1.0, self.reach * math.exp(-1.5 * rng.standard_exponential())), 1e-9)

    def note(self, step: float, log_ratio: float, gain: float) -> None:
        """Count a transition, and with a `gain` move towards an acceptance of 0.4."""
        chance = math.exp(min(log_ratio, 0))
        self._progress, self._tries = self._progress + step * chance, self._tries + 1
        self.rejection += 0.03 * bool(gain) * (1 - chance - self.rejection)
        self.reach = min(self.reach * math.exp(gain * (chance - 0.4)), _LONGEST_REACH)


def tethered(
    model: WorkingModel, residual: np.ndarray, step: float, rng: np.random.Generator
) -> tuple[WorkingModel, np.ndarray]:
    """The model and its residual, given also a noisy copy of the present fit.

    The copy is an auxiliary variable. It holds the next draw within about `step` of this one, in
    variance, where the surrogate's error has changed less.
    """
    if step == 1:
        return model, residual.copy()
    noise = np.sqrt(step * (1 - step) / model.weight) * rng.standard_normal(len(residual))
    held = step * residual + noise
    response, weight, squares = model.response - residual + held, model.weight, model.squares
    return model._replace(response=response, weight=weight / step, squares=squares / step), held
