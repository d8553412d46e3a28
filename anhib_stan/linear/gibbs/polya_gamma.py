"""Exact Polya-Gamma draws for whole numbers of trials (Polson, Scott and Windle 2013)."""

import math

import numpy as np

from .jit import exported, lean

# Where the two series for the density meet. Devroye (2009) shows that this rejects least.
_CUT = 0.64


@exported
def draw_polya_gamma(trials: np.ndarray, logit: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    weight = np.zeros(len(trials))
    for i in range(len(trials)):
        tilt = abs(logit[i]) / 2
        rate = math.pi**2 / 8 + tilt**2 / 2
        right, drawn = _chance_of_right(tilt, rate), 0
        while drawn < trials[i]:
            x = (
                _CUT + rng.standard_exponential() / rate
                if rng.random() < right
                else _left(tilt, rng)
            )
            if _is_accepted(x, rng.random()):
                weight[i] += x / 4
                drawn += 1
    return weight


@lean
def _chance_of_right(tilt: float, rate: float) -> float:
    """The envelope's share of mass beyond the cut."""
    # From here on it is below 1e-100, and the terms would soon overflow.
    if tilt > 30:
        return 0.0
    right, root = math.pi / (2 * rate) * math.exp(-rate * _CUT), math.sqrt(2 * _CUT)
    left = math.exp(-tilt) * math.erfc((1 - _CUT * tilt) / root)
    left += math.exp(tilt) * math.erfc((1 + _CUT * tilt) / root)
    return right / (left + right)


@lean
def _left(tilt: float, rng: np.random.Generator) -> float:
    """An inverse Gaussian with the mean 1 / tilt and the shape 1, below the cut."""
    while True:
        if tilt * _CUT < 1:
            depth = rng.standard_exponential()
            x = _CUT / (1 + _CUT * depth) ** 2
            if (_CUT * depth**2 + tilt**2 * x) / 2 < rng.standard_exponential():
                return x
        else:
            half = rng.standard_normal() ** 2 / (2 * tilt)
            ratio = 1 + half + math.sqrt(half * (2 + half))
            x = (ratio if rng.random() * (1 + ratio) < 1 else 1 / ratio) / tilt
            if x < _CUT:
                return x


@lean
def _is_accepted(x: float, uniform: float) -> bool:
    """The density over its envelope is an alternating series, which soon settles the matter."""
    decay, total, term = math.pi**2 * x / 2 if x > _CUT else 2 / x, 1.0, 0
    while True:
        term += 1
        total -= (2 * term + 1) * math.exp(-term * (term + 1) * decay)
        if uniform <= total:
            return True
        term += 1
        total += (2 * term + 1) * math.exp(-term * (term + 1) * decay)
        if uniform > total:
            return False
