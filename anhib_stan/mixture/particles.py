"""A hyperparameter sample: particles that, with their masses, stand for the hyperprior.

NUTS proposes them from down-weighted pseudo-data, so that they lie where the posterior does. The
mass of each is 1 over its pseudo-likelihood, which takes the pseudo-data out again.
"""

import dataclasses
import functools
from typing import NamedTuple, Self

import numpy as np
from scipy.special import logsumexp, softmax

from ..backend.sampler import Run, Sampler
from ..priors import Prior, Problem
from .binning import Group, Values, find_bins
from .engine import sample_groups
from .likelihood import log_marginal
from .normals import Mixture

# Bins per unit of asinh(size / se): few enough that Stan keeps each as it is.
_BINS = 4
# The count of a row that is only there to widen Stan's grid.
_NEXT_TO_NOTHING = 1e-9
_WEIGHTS = 2.0 ** np.arange(-9, 1.1, 0.5)


class PseudoData(NamedTuple):
    """Noisy copies of the coefficients in several draws, as a histogram for each draw."""

    sizes: np.ndarray
    se: float
    counts: np.ndarray

    @classmethod
    def of(cls, coefficients: np.ndarray, se: float, rng: np.random.Generator) -> Self:
        """From a row for each draw. Given such a copy, the hyperparameters need no other data."""
        sizes = np.abs(coefficients + se * rng.standard_normal(coefficients.shape))
        bins = find_bins(Values(sizes.ravel() / se), _BINS)
        counts = np.array(
            [np.bincount(row, minlength=bins.max() + 1) for row in bins.reshape(sizes.shape)]
        )
        return cls(np.sqrt(np.bincount(bins, sizes.ravel() ** 2) / counts.sum(axis=0)), se, counts)

    def log_likelihood(self, mixture: Mixture) -> np.ndarray:
        """With axes (draw, particle)."""
        values = Values(self.sizes, np.full(len(self.sizes), self.se))
        return self.counts @ log_marginal(mixture.resolved(), values, exact=True).T


@dataclasses.dataclass(frozen=True)
class HyperparameterSample:
    """Arrays have the axes (chain, particle), and `mixture` has the chains one after another.

    Each chain has particles of its own, so that the sample's error shows in R-hat.
    """

    mixture: Mixture
    log_mass: np.ndarray
    hyperparameters: dict[str, np.ndarray]
    diverging: np.ndarray
    span: tuple[float, float]

    @classmethod
    def draw(
        cls,
        prior: Prior,
        problem: Problem,
        sampler: Sampler,
        data: PseudoData,
        weight: float,
        span: tuple[float, float],
    ) -> tuple[Self, Run]:
        """Under the data's likelihood to the power `weight`, on a grid that covers `span` in sd."""
        group = Group(
            np.append(data.sizes, [0, 0]),
            np.append(np.full(len(data.sizes), data.se), span),
            np.append(weight * data.counts.mean(axis=0), [_NEXT_TO_NOTHING] * 2),
        )
        run, (mixture,) = sample_groups([group], prior, sampler, problem=problem)
        diverging = run.stats["diverging"]
        log_mass = -weight * data.log_likelihood(mixture).mean(axis=0).reshape(diverging.shape)
        drawn = {name: run.variables[name][..., 0] for name in prior.learned}
        return cls(mixture, log_mass - log_mass.max(), drawn, diverging, span), run

    @functools.cached_property
    def tail(self) -> int:
        return self.mixture.tail

    @functools.cached_property
    def tail_sd(self) -> np.ndarray:
        """For each particle a draw of lambda within that tail, which single precision can hold."""
        return np.sqrt(self.mixture.variance[:, self.tail]).clip(1e-20).reshape(self.log_mass.shape)

    def posterior(self, data: PseudoData) -> "ParticlePosterior":
        return ParticlePosterior(self.log_mass.ravel(), data.log_likelihood(self.mixture))


class ParticlePosterior(NamedTuple):
    """Over the particles of all chains, given each draw of some pseudo-data."""

    log_mass: np.ndarray
    log_likelihood: np.ndarray

    @property
    def by_draw(self) -> np.ndarray:
        """The probability of each particle, with a row for each draw."""
        return softmax(self.log_mass + self.log_likelihood, axis=1)

    @property
    def chance(self) -> np.ndarray:
        return self.by_draw.mean(axis=0)

    @property
    def share_used(self) -> float:
        """The effective number of particles, over their number."""
        return float(1 / np.sum(self.chance**2) / len(self.log_mass))

    def next_weight(self, attempt: int) -> float:
        """A little under the weight at which the data would propose closest to the posterior."""
        tilted = self.log_mass + np.outer(_WEIGHTS, self.log_likelihood.mean(axis=0))
        log_proposal = tilted - logsumexp(tilted, axis=1, keepdims=True)
        chance = self.chance
        used = chance > 0
        # The second moment of the importance weights.
        log_moment = logsumexp(2 * np.log(chance[used]) - log_proposal[:, used], axis=1)
        best = float(_WEIGHTS[log_moment.argmin()])
        # No posterior is sharper than the whole likelihood. One that seems so is pressed against
        # the sample's edge, and the next one must be wider each time, to reach it.
        return 0.7 * best if best < _WEIGHTS[-1] else 0.4**attempt
