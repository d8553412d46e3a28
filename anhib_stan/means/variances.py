"""Standard errors that were estimated, moderated as in Smyth (2004)."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, polygamma


class VariancePrior(NamedTuple):
    """The true variances are scaled inverse chi-square. With `df` = 0 nothing is known of them."""

    scale: float = 1.0
    df: float = 0.0

    @classmethod
    def fit(cls, se: np.ndarray, df: np.ndarray) -> Self:
        """By the mean and variance of the log variances."""
        se, half = se[np.isfinite(df)], df[np.isfinite(df)] / 2
        if len(se) < 3 or np.ptp(se) == 0:
            return cls()
        logs = 2 * np.log(se) - digamma(half) + np.log(half)
        by_chance = polygamma(1, half).mean()
        excess = logs.var(ddof=1) - by_chance
        # Errors that vary far less than their df imply have been pooled or moderated already.
        if excess < -4 * by_chance * math.sqrt(4 / len(se)):
            return cls()
        # The others cannot lend more degrees of freedom than they have.
        shape = half.sum() - half.max()
        if excess > polygamma(1, shape):
            shape = brentq(lambda a: polygamma(1, a) - excess, 1e-3, shape)
        log_variance = logs.mean() + digamma(shape) - math.log(shape)
        return cls(math.exp(log_variance / 2), 2 * float(shape))

    def moderate(self, se: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scale and the degrees of freedom of each value's t noise."""
        if not self.df:
            return se, df
        borrowed = self.df / (self.df + df)
        return np.hypot(np.sqrt(1 - borrowed) * se, np.sqrt(borrowed) * self.scale), self.df + df
