"""Fit several priors to one data set, rank them, and stack them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from .inputs import check_number
from .linear import regression
from .means import log_likelihood, normal_means
from .priors import Prior, Priors, as_prior, named
from .result import Result, group, pooled, setup_of
from .summaries import estimates

DEFAULT_PRIORS = ("anhib", "horseshoe", "spike_and_slab", "laplace")
# Past this many means, one value moves the hyperparameters so little that a few draws give its LOO
# density, and the fits' own draws of each value stay unread.
_MANY_MEANS, _LOO_DRAWS = 1000, 250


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
        data: x for normal means, or X and y, or a formula and its data, for regression.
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
    if fit is not normal_means:
        options["keep_draws"] = True
    # The priors that may refuse these data come first, so that no long work is lost.
    order = sorted(candidates, key=lambda label: candidates[label].scale_mixture)
    fits = {label: fit(*data, prior=candidates[label], **options) for label in order}
    fits = {label: fits[label] for label in candidates}
    scores = {label: _loo(result) for label, result in fits.items()}
    # ArviZ's own stacking underflows on a point that every prior finds very unlikely.
    table = arviz.compare(scores, method="pseudo-BMA")
    weights = _stacking_weights(np.column_stack([_pointwise(score) for score in scores.values()]))
    table["weight"] = pd.Series(weights, list(fits))
    if setup_of(fits[order[0]]) == "wavelet":
        return Comparison(table, _stack_signals(list(fits.values()), weights, prob), fits)
    return Comparison(table, estimates(Comparison(table, pd.DataFrame(), fits), prob), fits)


def _loo(result: Result) -> Any:
    import arviz

    if setup_of(result) == "means" and (
        "log_likelihood" not in result or group(result, "observed_data")["x"].size > _MANY_MEANS
    ):
        result = log_likelihood(result, _LOO_DRAWS)
    # Given reff, ArviZ skips the ESS of every coordinate, which would take longer than the fits.
    return arviz.loo(result, pointwise=True, reff=1.0)


def _pointwise(score: Any) -> np.ndarray:
    return np.ravel(score.loo_i if hasattr(score, "loo_i") else score.elpd_i)


def _stacking_weights(log_density: np.ndarray) -> np.ndarray:
    """The mixture of the columns that best predicts the rows (Yao et al. 2018)."""
    density = np.exp(np.maximum(log_density - log_density.max(axis=1, keepdims=True), -100))
    count = density.shape[1]

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        # With this penalty the best weights sum to 1 by themselves.
        mixed = density @ weights + 1e-12
        return len(mixed) * weights.sum() - np.log(mixed).sum(), len(mixed) - (1 / mixed) @ density

    limits = {"bounds": [(0, None)] * count, "tol": 1e-14}
    weights = minimize(loss, np.full(count, 1 / count), jac=True, method="L-BFGS-B", **limits).x
    return weights / weights.sum()


def _lists_priors(value: Any) -> bool:
    """Whether a second argument is the priors and not a response."""
    items = value.values() if isinstance(value, dict) else value
    return isinstance(value, list | tuple | dict) and all(isinstance(v, str | Prior) for v in items)


def _stack_signals(fits: list[Result], weights: np.ndarray, prob: float) -> pd.DataFrame:
    """The estimates under a mixture of the fits' posteriors."""
    tables = [estimates(result, prob) for result in fits]
    columns = {name: np.array([table[name] for table in tables]) for name in tables[0]}
    stacked = {name: weights @ values for name, values in columns.items()}
    stacked["sd"] = np.sqrt(
        weights @ (columns["sd"] ** 2 + (columns["mean"] - stacked["mean"]) ** 2)
    )
    draws = []
    for result, weight in zip(fits, weights, strict=True):
        values = pooled(group(result, "posterior"), "f")
        share = np.linspace(0, len(values) - 1, round(weight * len(values))).astype(int)
        draws.append(values.reshape(len(values), -1)[share])
    stacked["lower"], stacked["upper"] = np.quantile(
        np.concatenate(draws), [(1 - prob) / 2, (1 + prob) / 2], axis=0
    )
    return pd.DataFrame(stacked, index=tables[0].index)
