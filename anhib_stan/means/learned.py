"""The prior that a fit of normal means has learned, for one group and standard error or for any."""

from typing import Any

import numpy as np
import pandas as pd

from ..inputs import check_number
from ..mixture.draws import draw_from_prior
from ..result import Result, group, pooled, setup_of
from .fitted import Fitted


class LearnedPrior:
    """`mixture` and `se` are in the fit's units. A `group` or `sigma` of None stands for any."""

    def __init__(self, result: Result, group: Any = None, sigma: float | None = None) -> None:
        if (setup := setup_of(result)) != "means":
            raise ValueError(f"Only a fit of means stands for a prior, not a {setup} fit.")
        self._result, self.fitted = result, Fitted.from_result(result)
        self.origin, self.unit, _ = self.fitted.units
        self.se = member = stratum = None
        if group is not None:
            member = int(self.fitted.group_of(pd.Index([group], tupleize_cols=False))[0])
        if sigma is not None:
            self.se = check_number("sigma", sigma) / self.unit
            stratum = int(np.searchsorted(self.fitted.edges, self.se))
        self._shares = self.fitted.shares(member, stratum)
        mixture = self.fitted.blend(member, stratum)
        self.mixture = mixture if sigma is None else mixture.with_known_noise()

    def log_variance_density(self, u: np.ndarray) -> np.ndarray:
        """Of u = log(lambda^2), within the range that the data could tell apart."""
        if self.mixture.location is not None:
            raise ValueError("This prior is no scale mixture, so it has no kappa or lambda2.")
        total = np.zeros(len(u))
        for subgroup, share in self._shares.items():
            mixture = self.fitted.mixture(*subgroup).thinned()
            # The end components stand for whole tails.
            inner = slice(mixture.tail + 1, -1)
            for log_weight, variance in zip(mixture.log_weight, mixture.variance, strict=True):
                nodes = np.log(variance[inner])
                heights = log_weight[inner] - np.log(np.maximum(np.gradient(nodes), 1e-12))
                found = np.interp(u, nodes, heights, -np.inf, -np.inf)
                total += share * np.exp(found) / len(mixture)
        return total

    def draws(self, size: int, rng: np.random.Generator) -> pd.DataFrame:
        """A row for each new mean, with the hyperparameters that it was drawn under."""
        counts = rng.multinomial(size, list(self._shares.values()))
        posterior, parts = group(self._result, "posterior"), []
        for (member, stratum), count in zip(self._shares, counts, strict=True):
            if not count:
                continue
            mixture = self.fitted.mixture(member, stratum)
            theta, variance = draw_from_prior(mixture, 1 + count // len(mixture), rng)
            rows, columns = np.divmod(rng.choice(theta.size, count, replace=False), theta.shape[1])
            part = {"theta": self.origin + self.unit * theta[rows, columns]}
            if mixture.location is None:
                part["lambda2"] = variance[rows, columns]
                part["kappa"] = 1 / (1 + part["lambda2"])
            # Format 2 calls a stratum a band.
            own = posterior.isel(group=member, stratum=stratum, band=stratum, missing_dims="ignore")
            part |= {str(name): pooled(own, str(name))[rows] for name in own if name != "theta"}
            parts.append(pd.DataFrame(part))
        return pd.concat(parts).iloc[rng.permutation(size)].reset_index(drop=True)
