"""Simulated regressions with a known truth."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

TRIALS = 10
EFFECTS = np.array([0.8, -0.6, 0.4, -0.3, 0.2])
Design = Callable[[np.random.Generator, int], tuple[np.ndarray, np.ndarray]]


def independent(n: int, p: int, seed: int = 7) -> tuple[np.ndarray, np.ndarray]:
    """Effects of 2, -1 and 0.5, with logistic noise."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return X, X[:, :3] @ [2, -1, 0.5] + rng.logistic(size=n)


def autoregressive(
    n: int, p: int, seed: int = 7, correlation: float = 0.9
) -> tuple[np.ndarray, np.ndarray]:
    """AR(1) columns, and ten effects from 0.15 to 0.6 times the noise."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((p, n)).T
    for j in range(1, p):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    return X, X[:, :: p // 10] @ np.linspace(0.15, 0.6, 10) + rng.standard_normal(n)


def genotypes(rng: np.random.Generator, n: int, p: int) -> np.ndarray:
    """Counts of 0, 1 or 2, in correlated blocks of ten columns."""
    shared = np.repeat(rng.standard_normal((2, n, p // 10)), 10, axis=2)
    return np.sum(0.95 * shared + 0.31 * rng.standard_normal((2, n, p)) > 0.4, axis=0) * 1.0


def _with_effects(
    p: int, effects: list[float], columns: Callable[..., np.ndarray] | None = None
) -> Design:
    def design(rng: np.random.Generator, n: int) -> tuple[np.ndarray, np.ndarray]:
        X = columns(rng, n, p) if columns else rng.standard_normal((n, p))
        return X, X[:, : len(effects)] @ np.array(effects) + rng.standard_normal(n)

    return design


# The rows to fit, and a design whose sigma is 1.
NOISE = {
    "50 × 200, effects of 1,000 and 3": (50, _with_effects(200, [1000, 3])),
    "50 × 200, pure noise": (50, _with_effects(200, [0])),
    "30 × 120, correlated blocks": (30, _with_effects(120, [1.5], genotypes)),
    "100 × 300, 20 effects of ±1": (100, _with_effects(300, [1, -1] * 10)),
    "20 × 10, effects of 3 and −2": (20, _with_effects(10, [3, -2])),
}


def outcome(family: str, linear: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Student's t has 4 degrees of freedom, and the negative binomial has phi = 2."""
    draw: dict[str, Callable[[], np.ndarray]] = {
        "gaussian": lambda: linear + rng.standard_normal(len(linear)),
        "student_t": lambda: linear + rng.standard_t(4, len(linear)),
        "bernoulli": lambda: rng.random(len(linear)) < expit(linear),
        "binomial": lambda: rng.binomial(TRIALS, expit(linear)),
        "poisson": lambda: rng.poisson(np.exp(linear)),
        "negative_binomial": lambda: rng.poisson(np.exp(linear) * rng.gamma(2, 0.5, len(linear))),
    }
    return draw[family]().astype(float)


def of_family(family: str, n: int, p: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """An intercept of 1, and five effects from 0.8 down to 0.2."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return X, outcome(family, 1 + X[:, :5] @ EFFECTS, rng)


def survival(n: int, p: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """X, times and events, with the effects of `of_family`. Over a third are censored."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    time, end = rng.exponential(np.exp(-X[:, :5] @ EFFECTS)), rng.exponential(2, n)
    return X, np.minimum(time, end), 1.0 * (time < end)
