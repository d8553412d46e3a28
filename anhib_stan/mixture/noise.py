"""The default noise level: that of the values near the centre, with the signals set aside."""

import dataclasses
import logging
import math
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, digamma, gammaln

from .engine import pool
from .normals import Mixture

ASK = "Pass the noise level as sigma."

# The working model: noise, plus bumps of signals at these multiples of sigma on either side.
_BUMPS = 2.0 * 1.25 ** np.arange(29)
_MEANS = np.concatenate([[0], _BUMPS, -_BUMPS])
_SDS = np.maximum(1, 0.15 * np.abs(_MEANS))
# Its Dirichlet prior makes each bump earn its place.
_CONCENTRATION = np.where(_MEANS == 0, 1.0, 0.05)[:, None]
# Candidates for log sigma, in units of the lower quartile of the sizes.
_CANDIDATES = np.arange(-0.7, 3.4, 0.11)
_COARSE_VALUES = 5000
_MOST_TIED = 0.15
# Signals that fall between the bumps move log sigma by this much, however many values there are.
_MODEL_ERROR = 0.005

log = logging.getLogger("anhib_stan.noise")


class Noise(NamedTuple):
    sigma: float
    log_sd: float


def find_mode(values: np.ndarray) -> float:
    """The middle of the shortest interval that holds a third of the values."""
    ordered = np.sort(values)
    span = len(ordered) // 3
    start = int(np.argmin(ordered[span:] - ordered[: len(ordered) - span]))
    return float(np.mean(ordered[start : start + span + 1]))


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
    """The geometric mean of sigma's posterior under the working model, and the sd of its log."""
    rough = rough_scale(deviations)
    sizes = np.abs(deviations)
    unit = max(float(np.quantile(sizes, 0.25)), 0.1 * rough * (len(sizes) < 20)) or rough
    z = np.clip(deviations, -600 * unit, 600 * unit) / unit
    count, points = pool(np.floor(32 * np.arcsinh(z)), z)

    grid = _CANDIDATES
    # With more values, missing sigma by half a step would cost more than building noise of bumps.
    chance = _posterior(points, count * min(1, _COARSE_VALUES / len(z)), grid)
    # Taking signals for noise costs several times the error of no shrinkage, and the opposite
    # mistake less than that. So a much lower reading wins as soon as it is plausible.
    low = grid < chance @ grid - 0.45
    if chance[low].sum() > 0.1:
        chance = chance * low / chance[low].sum()
    while True:
        log_sigma, step = chance @ grid, grid[1] - grid[0]
        log_sd = math.sqrt(chance @ (grid - log_sigma) ** 2)
        if log_sd > 0.6 * step or step < 1e-4:
            break
        grid = log_sigma + np.linspace(-2 * step, 2 * step, 17)
        chance = _posterior(points, count, grid)

    log_sd = math.hypot(max(log_sd, 1 / math.sqrt(2 * len(sizes))), _MODEL_ERROR)
    return Noise(unit * math.exp(log_sigma), log_sd)


def draw_noise(mixtures: list[Mixture], log_sd: float, rng: np.random.Generator) -> list[Mixture]:
    """The mixtures, each draw with its own estimated sigma in place of the typical one."""
    # Drawn apart from the prior, whose peak would otherwise soak up the noise.
    scale = np.exp(log_sd * rng.standard_normal(len(mixtures[0])))
    return [dataclasses.replace(mixture, scale=scale) for mixture in mixtures]


def review_noise(z: np.ndarray, sigma: float) -> None:
    """Refuse, or remark on, data that do not bear out their estimated noise level."""
    # Noise alone puts 38% of values within sigma / 2; this allows for 60% of them being signals.
    if bdtr(np.count_nonzero(np.abs(z) < 0.5), len(z), 0.15) < 1e-3:
        raise ValueError(
            "Too few values of x lie near the centre to show the noise level. Pass it as sigma, "
            "or center='estimate' if they gather elsewhere."
        )
    if z @ z < 1.15 * len(z):
        log.warning(
            "Nearly all the spread of x was taken for noise (sigma = %.3g). If a third or more of "
            "the values may be small signals, they cannot be told from noise: pass sigma.",
            sigma,
        )


def _posterior(points: np.ndarray, count: np.ndarray, log_sigma: np.ndarray) -> np.ndarray:
    """Each candidate's probability, with the weights integrated out by variational Bayes."""
    sigma = np.exp(log_sigma)[:, None, None]
    distance = (points[:, None] / sigma - _MEANS) / _SDS
    # Axes are (candidate, point, component).
    kernel = np.exp(-0.5 * np.minimum(distance**2, 400)) / (sigma * _SDS)
    weight = np.where(_MEANS == 0, 0.8, 0.2 / len(_MEANS))[:, None]
    total = digamma(count.sum() + _CONCENTRATION.sum())
    for iteration in range(40):
        seen = _CONCENTRATION + weight * (kernel.mT @ (count[:, None] / (kernel @ weight)))
        # Plain EM comes first, so that no bump is dropped before it has gathered its values.
        log_weight = (np.log(seen) if iteration < 10 else digamma(seen)) - total
        weight = np.exp(log_weight)
    bound = np.log(kernel @ weight)[..., 0] @ count
    bound += (gammaln(seen) - (seen - _CONCENTRATION) * log_weight).sum(axis=(1, 2))
    chance = np.exp(bound - bound.max())
    return chance / chance.sum()
