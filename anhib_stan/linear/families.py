"""What differs between a Gaussian and a 0/1 outcome: the checks, and the data for Stan."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg

from ..inputs import check_name, check_number, places
from .scaling import Scaled, root_mean_square

# sigma's default prior has one degree of freedom, and a scale within these multiples of sd(y).
_NOISE_SCALES = (1e-6, 0.1)
# The most that one sd of a predictor is expected to move the log odds.
SLAB_SCALE = 2.5
_COVARIATE_SCALE, _INTERCEPT_SCALE = 5.0, 100.0
_FACTOR_BLOCK = 8192


class Outcome(NamedTuple):
    """A family's part of the data block. Stan sees (y - origin) / unit."""

    setup: str
    data: dict[str, Any]
    origin: float
    unit: float
    # The precision, in units of 1 / sigma^2, with which the data measure a typical coefficient.
    information: float
    # About how many nanoseconds a gradient takes.
    cost: float
    adapt_delta: float
    # Significant digits that leave the coefficients' posterior spread unrounded.
    digits: int = 8


def gaussian(scaled: Scaled, y: np.ndarray, sigma: Any) -> Outcome:
    X, U, intercept = scaled.X, scaled.U, scaled.intercept
    (n, p), q = X.shape, U.shape[1]
    if np.ptp(y) <= 1e-14 * np.abs(y).max():
        raise ValueError(f"y is constant ({y[0]:g}), so there is nothing to explain.")
    origin = float(y.mean()) if intercept else 0.0
    unit = float(root_mean_square(y - origin))
    table = np.column_stack([U, X, (y - origin) / unit])
    least_squares = math.inf
    if n > q + p:
        table = _triangular_factor(table)
        least_squares = abs(table[-1, -1]) / math.sqrt(n - q - p)

    scale, df = float(np.clip(least_squares, *_NOISE_SCALES)), 1.0
    if isinstance(sigma, str):
        check_name("sigma", sigma, ["jeffreys"])
        df = 0.0
        if least_squares < 1e-10:
            raise ValueError(
                "sigma='jeffreys' has no proper posterior, since y is exactly linear in X. "
                "Leave sigma=None, or pass the noise level."
            )
    elif sigma is not None:
        scale = check_number("sigma", sigma, 1e-12 * unit) / unit
    data = {
        "n": len(table),
        "p": p,
        "q": q,
        "U": table[:, :q] if q else [],
        "X": table[:, q:-1],
        "y": table[:, -1],
        "observations": n,
        "learn_sigma": int(sigma is None or isinstance(sigma, str)),
        "noise_scale": scale,
        "noise_df": df,
    }
    digits = min(17, max(8, 6 + round(math.log10(math.sqrt(n) / scale))))
    # With beta integrated out the posterior is near a standard normal, where long steps pay.
    cost = p * (400 + min(n, p) ** 2 / 14)
    return Outcome("regression", data, origin, unit, _squares(X), cost, 0.6, digits)


def bernoulli(scaled: Scaled, y: np.ndarray, sigma: Any) -> Outcome:
    X, U, intercept = scaled.X, scaled.U, scaled.intercept
    if sigma is not None:
        raise ValueError("sigma has no meaning for family='bernoulli'. Leave it out.")
    if (other := (y != 0) & (y != 1)).any():
        raise ValueError(
            f"y must be 0 or 1 for family='bernoulli', and has {y[other][0]:g} and other values: "
            f"{places(other)}."
        )
    if np.ptp(y) == 0:
        raise ValueError(f"y has only one class ({y[0]:g}), so there is nothing to explain.")
    scales = [_INTERCEPT_SCALE] * intercept + [_COVARIATE_SCALE] * (U.shape[1] - intercept)
    data = {
        "n": len(y),
        "p": X.shape[1],
        "q": U.shape[1],
        "U": U if U.size else [],
        "X": X,
        "outcome": y.astype(int),
        "unshrunk_scale": scales,
        "scale_cap": SLAB_SCALE / root_mean_square(X).min(),
    }
    return Outcome(
        "logistic", data, 0.0, 1.0, y.var() * _squares(X), X.shape[1] * (500 + len(y) / 2), 0.95
    )


FAMILIES = {"gaussian": gaussian, "bernoulli": bernoulli}


def _squares(X: np.ndarray) -> float:
    return float(np.median(np.einsum("ij,ij->j", X, X)))


def _triangular_factor(table: np.ndarray) -> np.ndarray:
    """A square table with the same cross-products, so that Stan's work does not depend on n."""
    width = table.shape[1]
    factor = table[:0]
    for start in range(0, len(table), _FACTOR_BLOCK + 4 * width):
        stacked = np.vstack([factor, table[start : start + _FACTOR_BLOCK + 4 * width]])
        factor = scipy.linalg.qr(stacked, mode="raw", check_finite=False)[1]
    return factor
