"""A Metropolis move of one positive number."""

import math
from collections.abc import Callable

import numpy as np


def walk(
    log_density: Callable[[float], float], value: float, count: float, rng: np.random.Generator
) -> float:
    """Metropolis steps in the log of a parameter that `count` observations inform.

    `log_density` is that of the log. Steps range from its least possible sd up to 2.
    """
    current, narrowest = log_density(value), min(3 / math.sqrt(count), 1.0)
    for share, normal, chance in zip(
        rng.random(3), rng.standard_normal(3), rng.standard_exponential(3), strict=True
    ):
        proposed = value * math.exp(narrowest * (2 / narrowest) ** share * normal)
        if (found := log_density(proposed)) - current > -chance:
            value, current = proposed, found
    return value
