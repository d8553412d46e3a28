"""The location and scale in which means are fitted: the centre, and the noise level."""

import logging
import math
from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, expit

from ..inputs import check_name, check_number
from ..mixture.engine import check_reach
from ..mixture.noise import jeffreys_scale, noise_of, rough_scale
from ..mixture.null import Null, fit_null

# The prior odds that the null lies off the given centre, by a Cauchy multiple of sigma.
_ODDS_OFF_CENTER = 0.2
# An offset below this many sigmas moves a selection too little to mention.
_SLIGHT_OFFSET = 0.2
# With known errors, an offset is mentioned from this many values and this many of its own sds.
_FEWEST_TO_REVIEW, _CLEAR_OFFSET = 30, 4
_OFF_CENTER = (
    "%s, so ordinary values will be taken for effects. If that is a bias, pass center='estimate'."
)

log = logging.getLogger("anhib_stan.noise")


class LocationScale(NamedTuple):
    """A centre and a noise level, with the sds of those that the working model estimated."""

    origin: float
    unit: float
    origin_sd: float = 0.0
    log_unit_sd: float = 0.0
    # The share of signals above an estimated centre, less that below.
    imbalance: float = 0.0


def find_location_scale(
    values: np.ndarray, sigma: np.ndarray | float | str | None, center: float | str
) -> LocationScale:
    """From the user's `sigma` and `center`. What Stan is to learn gets a first guess."""
    if isinstance(sigma, str):
        check_name("sigma", sigma, ["jeffreys"])
    elif sigma is not None and np.ndim(sigma) == 0:
        sigma = check_number("sigma", sigma)
    if isinstance(center, str):
        check_name("center", center, ["estimate"])
        found = _about_estimated_center(values, sigma)
    else:
        origin = check_number("center", center, -math.inf)
        if sigma is None:
            found = _about_given_center(values - origin, origin)
        elif isinstance(sigma, str):
            found = LocationScale(origin, jeffreys_scale(values - origin))
        else:
            found = LocationScale(origin, float(np.median(sigma)))
            _review_center(values - origin, np.broadcast_to(sigma, values.shape), found)
    if sigma is None:
        log.warning(
            "sigma is estimated as %.3g, which assumes that most means lie near the centre. If "
            "they may not, pass sigma.",
            found.unit,
        )
    return found


def _about_estimated_center(
    values: np.ndarray, sigma: np.ndarray | float | str | None
) -> LocationScale:
    if len(values) < 3:
        raise ValueError(f"center='estimate' needs at least 3 values, and x has {len(values)}.")
    if sigma is None or isinstance(sigma, str):
        null = _free_null(values)
        unit, log_sd = noise_of([null], np.ones(1))
        if sigma is not None:
            unit, log_sd = jeffreys_scale(values - null.center, learn_center=True), 0.0
    else:
        null = fit_null(values, np.broadcast_to(sigma, values.shape), free=True)
        unit, log_sd = float(np.median(sigma)), 0.0
    return LocationScale(null.center, unit, null.center_sd, log_sd, null.imbalance)


def _free_null(values: np.ndarray) -> Null:
    rough_scale(values - np.median(values))
    return fit_null(values, free=True)


def _about_given_center(deviations: np.ndarray, origin: float) -> LocationScale:
    """A null that is a little off centre must not pass for a narrower one beside a bump."""
    rough_scale(deviations)
    centered, free = fit_null(deviations, free=False), _free_null(deviations)
    offset = free.center / math.exp(free.log_spread)
    log_prior = math.log(_ODDS_OFF_CENTER / math.pi) - 2 * math.log(math.hypot(1, offset))
    off_center = expit(free.log_evidence - centered.log_evidence + log_prior)
    sigma, log_sd = noise_of([centered, free], np.array([1 - off_center, off_center]))

    # Noise alone puts 38% of values within sigma / 2; this allows for 80% of them being elsewhere.
    if bdtr(np.count_nonzero(np.abs(deviations) < sigma / 2), len(deviations), 0.075) < 1e-3:
        raise ValueError(
            f"Too few values lie near the centre to show the noise level: {_gathered(free, origin)}"
            ". Pass the noise level as sigma, or center='estimate'."
        )
    if off_center > 0.5 and abs(offset) > _SLIGHT_OFFSET:
        log.warning(_OFF_CENTER, _gathered(free, origin))
    return LocationScale(origin, sigma, log_unit_sd=log_sd)


def _review_center(deviations: np.ndarray, se: np.ndarray, found: LocationScale) -> None:
    check_reach(deviations / found.unit)
    if len(deviations) >= _FEWEST_TO_REVIEW:
        free = fit_null(deviations, se, free=True)
        if abs(free.center) > max(_SLIGHT_OFFSET * found.unit, _CLEAR_OFFSET * free.center_sd):
            log.warning(_OFF_CENTER, _gathered(free, found.origin))


def _gathered(free: Null, origin: float) -> str:
    return f"x gathers about {origin + free.center:.4g}, not about the centre {origin:.4g}"
