"""Standard errors that were estimated, moderated as in Smyth (2004) and Phipson et al. (2016)."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import betaln, digamma, polygamma

from ..mixture.binning import Values, find_bins, pool

# An outlier's log variance is Cauchy with this scale, which is flat wherever the others lie.
_OUTLIER_SCALE = 10.0
# A larger share is no longer outlying, and the law must cover it. limma winsorises as many.
_MOST_OUTLIERS = 0.05


class VariancePrior(NamedTuple):
    """The true variances are scaled inverse chi-square, but for a share of outliers.

    With `df` = 0 nothing is known of them.
    """

    scale: float = 1.0
    df: float = 0.0
    outlier_share: float = 0.0

    @classmethod
    def fit(cls, se: np.ndarray, df: np.ndarray) -> "VariancePrior":
        """By maximum likelihood."""
        se, df = se[np.isfinite(df)], df[np.isfinite(df)]
        if len(se) < 3 or np.ptp(se) == 0:
            return cls()
        errors, middle = Values(0 * se, se, df), np.median(se)
        (_, binned_se, binned_df), count = pool(errors, find_bins(errors, 1, 40))
        assert binned_se is not None and binned_df is not None

        def law(logs: np.ndarray) -> "VariancePrior":
            return cls(*(np.exp(logs) * [middle, 1, 1]).tolist())

        def loss(logs: np.ndarray) -> float:
            return -np.sum(count * np.logaddexp(*law(logs)._log_densities(binned_se, binned_df)))

        def optimum(start_df: float, most_outliers: float) -> np.ndarray:
            # The others cannot lend more degrees of freedom than they have.
            bounds = np.log([(1e-6, 1e6), (0.01, df.sum() - df.max()), (1e-9, most_outliers)])
            start = np.log([1, start_df, most_outliers / 10])
            return minimize(loss, start, method="SLSQP", bounds=bounds).x

        # A wide law without outliers and a narrow one with them can both be local optima.
        optima = optimum(1, 1e-8), optimum(min(30, len(se) - 1), 0.5)
        found = law(min((x for x in optima if law(x).outlier_share <= _MOST_OUTLIERS), key=loss))

        # Errors that vary far less than their df imply have been pooled or moderated already.
        usual = np.greater(*found._log_densities(se, df))
        logs, half = 2 * np.log(se[usual]), df[usual] / 2
        spread = np.var(logs - digamma(half) + np.log(half)) / polygamma(1, half).mean()
        return cls() if spread < 1 - 4 * math.sqrt(4 / len(se)) else found

    def moderate(self, se: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scale and the degrees of freedom of each value's t noise.

        A large outlier keeps its own. A small one is moderated, since it may be an artefact.
        """
        if not self.df:
            return se, df
        lent = np.where(self.is_outlier(se, df) & (se > self.scale), 0, self.df)
        borrowed = lent / (lent + df)
        return np.hypot(np.sqrt(1 - borrowed) * se, np.sqrt(borrowed) * self.scale), lent + df

    def is_outlier(self, se: np.ndarray, df: np.ndarray) -> np.ndarray:
        """Whether that is more probable than not."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.less(*self._log_densities(se, df))

    def _log_densities(self, se: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of log(se^2), jointly with following the F law and with being an outlier."""
        log_ratio, own, lent = 2 * np.log(se / self.scale), df / 2, self.df / 2
        log_odds = log_ratio + np.log(own / lent)
        usual = own * log_odds - (own + lent) * np.logaddexp(0, log_odds) - betaln(own, lent)
        outlier = _OUTLIER_SCALE / np.pi / (_OUTLIER_SCALE**2 + log_ratio**2)
        return usual + np.log1p(-self.outlier_share), np.log(self.outlier_share * outlier)
