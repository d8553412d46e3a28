"""The default noise level: that of the values near the centre, with the signals set aside."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from .normals import Mixture
from .null import Null, fit_null

ASK = "Pass the noise level as sigma."

_MOST_TIED = 0.15
# Signals that fall between the bumps move log sigma by this much, however many values there are.
_MODEL_ERROR = 0.01


class Noise(NamedTuple):
    """The geometric mean of sigma's posterior, and the sd of its log."""

    sigma: float
    log_sd: float


def rough_scale(deviations: np.ndarray) -> float:
    """The median size over that of a standard normal, if the data can show a noise level."""
    if len(deviations) < 3:
        raise ValueError(f"{len(deviations)} values cannot show their own noise level. {ASK}")
    sample = deviations[:: len(deviations) // 100_000 | 1]
    sizes = np.abs(sample)
    middle = np.median(sizes)
    tied = np.unique(sample[sizes <= middle], return_counts=True)[1].max()
    if middle == 0 or tied > max(2, _MOST_TIED * len(sample)):
        raise ValueError(
            f"{tied / len(sample):.0%} of the values near the centre are exactly equal, as in "
            f"padded, coarsely rounded or noiseless data, which hides the noise level. {ASK}"
        )
    return float(middle / 0.6745)


def jeffreys_scale(deviations: np.ndarray, learn_center: bool = False) -> float:
    """A first guess at sigma, once it is clear that Jeffreys' prior has a proper posterior."""
    unit = rough_scale(deviations)
    if learn_center:
        exact = len(deviations) - len(np.unique(deviations))
    else:
        exact = int(np.count_nonzero(deviations == 0))
    if exact:
        raise ValueError(
            f"sigma='jeffreys' needs continuous data, but {exact:,} values are exactly "
            f"{'tied' if learn_center else 'at the centre'}, which can make its posterior "
            "improper. Pass the noise level as sigma, or leave sigma=None."
        )
    return unit


def estimate_noise(deviations: np.ndarray) -> Noise:
    """The noise level of values whose null is known to lie at 0."""
    rough_scale(deviations)
    return noise_of([fit_null(deviations, free=False)], np.ones(1))


def noise_of(nulls: list[Null], chance: np.ndarray) -> Noise:
    """The noise level under working models that have these probabilities."""
    logs, sds = np.transpose([(null.log_spread, null.log_spread_sd) for null in nulls])
    log_sigma = chance @ logs
    variance = chance @ (sds**2 + (logs - log_sigma) ** 2)
    return Noise(math.exp(log_sigma), math.sqrt(variance + _MODEL_ERROR**2))


def draw_noise(mixtures: list[Mixture], log_sd: float, rng: np.random.Generator) -> list[Mixture]:
    """The mixtures, each draw with its own estimated sigma in place of the typical one."""
    # Drawn apart from the prior, whose peak would otherwise soak up the noise.
    scale = np.exp(log_sd * even_normals(len(mixtures[0]), rng))
    return [dataclasses.replace(mixture, scale=scale) for mixture in mixtures]


def even_normals(count: int, rng: np.random.Generator) -> np.ndarray:
    """Standard normal quantiles in random order, whose mean has no Monte Carlo error."""
    return ndtri((rng.permutation(count) + 0.5) / count)
