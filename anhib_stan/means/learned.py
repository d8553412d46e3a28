"""The densities, curves and draws of a fitted prior, in the user's units."""

from typing import Any

import numpy as np
import pandas as pd

from ..inputs import check_number
from ..mixture.binning import Values
from ..mixture.draws import draw_from_prior
from ..mixture.likelihood import density, log_marginal
from ..mixture.normals import Mixture
from ..mixture.posterior import summarize
from ..result import Result, group, pooled, setup_of
from .fitted import Fitted, by_number, reaching, stored_data, with_known_noise

# The draws that a density averages over, and the values whose errors stand for all in a plot.
_DENSITY_DRAWS, _TYPICAL_VALUES = 400, 400


class LearnedPrior:
    """The prior of a value in some group and with some standard error. None stands for any."""

    def __init__(self, result: Result, group: Any = None, sigma: float | None = None) -> None:
        if setup_of(result) != "means":
            raise ValueError(
                f"Only a fit of means stands for a prior, not a {setup_of(result)} fit."
            )
        self._result, self._fitted = result, Fitted.from_result(result)
        self._origin, self._unit = self._fitted.units.origin, self._fitted.units.unit
        self._se = None if sigma is None else check_number("sigma", sigma) / self._unit
        self._group = self._stratum = None
        if group is not None:
            self._group = int(self._fitted.group_of(pd.Index([group], tupleize_cols=False))[0])
        if self._se is not None:
            self._stratum = int(np.searchsorted(self._fitted.edges, self._se))
        mixture = self._fitted.blend(self._group, self._stratum)
        self._mixture = mixture if sigma is None else with_known_noise(mixture)

    def parts(self) -> dict[str, dict[str, Any]]:
        """The arguments that pick each group, or else each stratum, under labels."""
        if self._fitted.groups is not None:
            return {str(label): {"group": label} for label in self._fitted.groups}
        edges = self._unit * self._fitted.edges
        ends = np.concatenate([edges[:1] / 2, edges, edges[-1:] * 2])
        middles = np.sqrt(ends[:-1] * ends[1:])
        return {
            label: {"sigma": se} for label, se in zip(self._fitted.strata, middles, strict=True)
        }

    def share_at_center(self) -> float:
        """The mass of the atom."""
        return float(
            np.sum(np.exp(self._mixture.log_weight) * (self._mixture.variance == 0), 1).mean()
        )

    def density(self, points: np.ndarray) -> np.ndarray:
        """Of theta, without any atom."""
        z = (points - self._origin) / self._unit
        return density(self._few_draws(reaching(self._mixture, np.abs(z).max())), z) / self._unit

    def log_variance_density(self, u: np.ndarray) -> np.ndarray:
        """Of u = log(lambda^2), within the range that the data could tell apart."""
        if self._mixture.location is not None:
            raise ValueError("This prior is no scale mixture, so it has no kappa or lambda2.")
        total = np.zeros(len(u))
        for subgroup, share in self._fitted.shares(self._group, self._stratum).items():
            mixture = self._few_draws(self._fitted.mixture(*subgroup))
            # The end components stand for whole tails.
            inner = slice(mixture.tail + 1, -1)
            for log_weight, variance in zip(mixture.log_weight, mixture.variance, strict=True):
                nodes = np.log(variance[inner])
                heights = log_weight[inner] - np.log(np.maximum(np.gradient(nodes), 1e-12))
                found = np.interp(u, nodes, heights, -np.inf, -np.inf)
                total += share * np.exp(found) / len(mixture)
        return total

    def marginal_density(self, points: np.ndarray) -> np.ndarray:
        mixture, values = self._observing(points)
        found = np.exp(log_marginal(self._few_draws(mixture), values)).mean(axis=0)
        return found.reshape(points.shape) / self._unit

    def posterior_mean(self, points: np.ndarray) -> np.ndarray:
        mixture, values = self._observing(points)
        mean = summarize(mixture, values.z, values.se)["mean"]
        return self._origin + self._unit * mean.reshape(points.shape)

    def draws(self, size: int, rng: np.random.Generator) -> pd.DataFrame:
        """A row for each new mean, with the hyperparameters that it was drawn under."""
        shares = self._fitted.shares(self._group, self._stratum)
        posterior, parts = group(self._result, "posterior"), []
        for subgroup, count in zip(
            shares, rng.multinomial(size, list(shares.values())), strict=True
        ):
            if not count:
                continue
            mixture = self._fitted.mixture(*subgroup)
            theta, variance = draw_from_prior(mixture, 1 + count // len(mixture), rng)
            part = {"theta": self._origin + self._unit * theta}
            if mixture.location is None:
                part |= {"lambda2": variance, "kappa": 1 / (1 + variance)}
            rows, columns = np.divmod(rng.choice(theta.size, count, replace=False), theta.shape[1])
            part = {name: drawn[rows, columns] for name, drawn in part.items()}
            own = posterior.isel(
                group=subgroup[0], stratum=subgroup[1], band=subgroup[1], missing_dims="ignore"
            )
            part |= {str(name): pooled(own, str(name))[rows] for name in own if name != "theta"}
            parts.append(pd.DataFrame(part))
        return pd.concat(parts).iloc[rng.permutation(size)].reset_index(drop=True)

    def _observing(self, points: np.ndarray) -> tuple[Mixture, Values]:
        z = (points.ravel() - self._origin) / self._unit
        se = None if self._se is None else np.full(len(z), self._se)
        return reaching(self._mixture, np.abs(z).max()), Values(z, se)

    @staticmethod
    def _few_draws(mixture: Mixture) -> Mixture:
        return mixture[:: max(1, len(mixture) // _DENSITY_DRAWS)]


def replicated_density(result: Result, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The density of a value picked at random from a fit's data, and that of its noise alone."""
    from scipy import stats

    fitted = Fitted.from_result(result)
    data, unit = stored_data(result, fitted), fitted.units.unit
    values, z = fitted.units.values(data), (points - fitted.units.origin) / unit
    subgroup, rows = fitted.subgroup_of(data, values), np.flatnonzero(data.measured)
    rows = rows[np.lexsort([values.errors[rows], subgroup[rows]])]
    rows = rows[((np.arange(_TYPICAL_VALUES) + 0.5) * len(rows) / _TYPICAL_VALUES).astype(int)]
    total = np.zeros((2, len(z)))
    for key, at in by_number(subgroup[rows]):
        prior = fitted.prior_of(key)
        # Each value gets a draw of its own.
        for place in np.arange(len(rows))[at]:
            draw = prior[np.array([place * len(prior) // len(rows)])]
            own = values.take(np.full(len(z), rows[place]))._replace(z=z)
            df = np.inf if own.df is None else own.df[0]
            total[0] += np.exp(log_marginal(draw, own))[0]
            total[1] += stats.t.pdf(z, df, draw.shift, draw.scale * own.errors)
    return total[0] / (len(rows) * unit), total[1] / (len(rows) * unit)
