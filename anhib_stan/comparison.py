"""Fit several priors to one data set, rank them, and stack them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .inputs import check_number
from .linear import regression
from .means import normal_means
from .priors import Prior, Priors, as_prior, named
from .result import Result, group, pooled
from .summaries import estimates

DEFAULT_PRIORS = ("anhib", "horseshoe", "spike_and_slab", "laplace")


@dataclass(frozen=True, repr=False)
class Comparison:
    """`table` is ArviZ's ranking, `estimates` the stacked estimates, and `fits` each result."""

    table: pd.DataFrame
    estimates: pd.DataFrame
    fits: dict[str, Result]

    def __repr__(self) -> str:
        return repr(self.table)


def fit_for(data: tuple[Any, ...]) -> Callable[..., Result]:
    """The usual fit for one data argument, or for two."""
    if len(data) not in (1, 2):
        raise TypeError(f"The data must be x, or X and y, not {len(data)} arguments.")
    return normal_means if len(data) == 1 else regression


def compare(
    *data: Any,
    priors: Priors = DEFAULT_PRIORS,
    fit: Callable[..., Result] | None = None,
    prob: float = 0.95,
    **options: Any,
) -> Comparison:
    """Rank priors by leave-one-out cross-validation, and average them with stacking weights.

    Args:
        data: x for normal means, or X and y for regression.
        priors: Names or prior objects, or a dict of them under labels of your own.
        fit: `wavelet` for a signal. The default follows from the data.
        prob: The probability of the stacked intervals.
        options: Passed to each fit.
    """
    import arviz

    if fit is None and len(data) == 2 and _lists_priors(data[1]):
        priors, data = data[1], data[:1]
    candidates = {label: as_prior(prior) for label, prior in named(priors).items()}
    if len(candidates) < 2:
        raise ValueError("priors must hold at least two priors to compare.")
    prob, fit = check_number("prob", prob, 0, 1), fit or fit_for(data)
    options |= {"keep_draws": True}
    fits = {label: fit(*data, prior=prior, **options) for label, prior in candidates.items()}
    # Given reff, ArviZ skips the ESS of every coordinate, which would take longer than the fits.
    scores = {label: arviz.loo(result, pointwise=True, reff=1.0) for label, result in fits.items()}
    table = arviz.compare(scores, method="stacking")
    weights = table["weight"][list(fits)].to_numpy(float)
    return Comparison(table, _stack(list(fits.values()), weights / weights.sum(), prob), fits)


def _lists_priors(value: Any) -> bool:
    """Whether a second argument is the priors and not a response."""
    items = value.values() if isinstance(value, dict) else value
    return isinstance(value, list | tuple | dict) and all(isinstance(v, str | Prior) for v in items)


def _stack(fits: list[Result], weights: np.ndarray, prob: float) -> pd.DataFrame:
    """The estimates under a mixture of the fits' posteriors."""
    tables = [estimates(result, prob) for result in fits]
    columns = {
        name: np.array([table[name] for table in tables])
        for name in tables[0]
        if name != "inclusion"
    }
    stacked = {name: weights @ values for name, values in columns.items()}
    stacked["sd"] = np.sqrt(
        weights @ (columns["sd"] ** 2 + (columns["mean"] - stacked["mean"]) ** 2)
    )
    draws = []
    for result, weight in zip(fits, weights, strict=True):
        posterior = group(result, "posterior")
        values = pooled(posterior, next(v for v in ("theta", "f", "beta") if v in posterior))
        share = np.linspace(0, len(values) - 1, round(weight * len(values))).astype(int)
        draws.append(values.reshape(len(values), -1)[share])
    stacked["lower"], stacked["upper"] = np.quantile(
        np.concatenate(draws), [(1 - prob) / 2, (1 + prob) / 2], axis=0
    )
    return pd.DataFrame(stacked, index=tables[0].index)
