"""Fit several priors or formulas to one data set, rank them, and stack them."""

import functools
import logging
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from .inputs import check_count, check_number
from .linear import regression
from .linear.design.reading import Given
from .linear.validation import assign_folds, cross_validate, options_by_formula
from .means import log_likelihood, normal_means
from .priors import Prior, Priors, as_prior, named
from .result import Result, group, pooled, setup_of
from .summaries import estimates

DEFAULT_PRIORS = ("anhib", "horseshoe", "spike_and_slab", "laplace")
# Past this many means, one value moves the hyperparameters so little that a few draws give its LOO
# density, and the fits' own draws of each value stay unread.
_MANY_MEANS, _LOO_DRAWS = 1000, 250
# When they are not asked for. Each costs a fit of every model.
_FOLDS = 5
_LOO = "leave-one-out cross-validation"

log = logging.getLogger("anhib_stan")


@dataclass(frozen=True, repr=False)
class Comparison:
    """`table` is the ranking, by `method`; `estimates` are stacked; and `fits` has each result."""

    table: pd.DataFrame
    estimates: pd.DataFrame
    fits: dict[str, Result]
    method: str = _LOO

    def __repr__(self) -> str:
        return f"Ranked by {self.method}.\n{self.table!r}"


def fit_for(data: tuple[Any, ...]) -> Callable[..., Result]:
    """The usual fit for one data argument, or for two."""
    if len(data) not in (1, 2):
        raise TypeError(f"The data must be x, or X and y, not {len(data)} arguments.")
    return normal_means if len(data) == 1 else regression


def compare(
    *data: Any,
    priors: Priors | None = None,
    fit: Callable[..., Result] | None = None,
    prob: float = 0.95,
    folds: int | None = None,
    **options: Any,
) -> Comparison:
    """Rank priors or formulas by cross-validation, and average them with stacking weights.

    Args:
        data: x for normal means. For regression X and y, or a formula and its data, or a list or
            dict of formulas and their data.
        priors: Names or prior objects, or a dict of them under labels of your own. By default
            there are four, and for several formulas only ANHIB.
        fit: `wavelet` for a signal. The default follows from the data.
        prob: The probability of the stacked intervals.
        folds: For K-fold cross-validation of a regression. By default it leaves one row out, by
            importance sampling, and takes 5 folds where that cannot be trusted.
        options: Passed to each fit.
    """
    data += tuple(options.pop(name) for name in ("formula", "data") if name in options)
    if fit is None and len(data) == 2 and _lists_priors(*data):
        priors, data = data[1], data[:1]
    prob, fit = check_number("prob", prob, 0, 1), fit or fit_for(data)
    if "held_out" in options:
        raise ValueError("compare chooses the rows to hold out. Pass folds in place of held_out.")
    if folds is not None and fit is not regression:
        raise ValueError("folds is for regressions. Leave it out.")
    if folds is not None:
        check_count("folds", folds, 2, len(Given.of(*_first(data), options).labels))
    elif fit is not normal_means:
        options["keep_draws"] = True
    calls = _calls(fit, data, priors, options)
    # The priors that may refuse these data come first, so that no long work is lost.
    order = sorted(calls, key=lambda label: calls[label].keywords["prior"].scale_mixture)
    fits = {label: calls[label]() for label in order}
    fits = {label: fits[label] for label in calls}

    table, densities, method = _ranking(calls, fits, folds)
    weights = _stacking_weights(np.column_stack(densities))
    table["weight"] = pd.Series(weights, list(fits))
    if setup_of(fits[order[0]]) == "wavelet":
        return Comparison(table, _stack_signals(list(fits.values()), weights, prob), fits)
    return Comparison(table, estimates(Comparison(table, table, fits), prob), fits, method)


def _formulas(data: tuple[Any, ...]) -> dict[str, str]:
    """Under their labels, if the first of the data is several formulas."""
    if len(data) != 2 or not isinstance(data[0], list | tuple | dict):
        return {}
    if isinstance(data[0], dict):
        return data[0] if all(isinstance(each, str) for each in data[0].values()) else {}
    return {each: each for each in data[0]} if all(isinstance(e, str) for e in data[0]) else {}


def _first(data: tuple[Any, ...]) -> tuple[Any, Any]:
    return next(iter(_formulas(data).values()), data[0]), data[1]


def _calls(
    fit: Callable[..., Result],
    data: tuple[Any, ...],
    priors: Priors | None,
    options: dict[str, Any],
) -> dict[str, functools.partial[Result]]:
    """The fit of each model, under its label."""
    formulas = _formulas(data)
    if priors is None:
        priors = DEFAULT_PRIORS[:1] if formulas else DEFAULT_PRIORS
    chosen = {label: as_prior(prior) for label, prior in named(priors).items()}
    if len(chosen) * max(len(formulas), 1) < 2:
        raise ValueError("priors must hold at least two priors, or the data at least two formulas.")
    if not formulas:
        return {
            label: functools.partial(fit, *data, prior=prior, **options)
            for label, prior in chosen.items()
        }
    own = options_by_formula(formulas, data[1], options)
    return {
        label + f", {name}" * (len(chosen) > 1): functools.partial(
            fit, formula, data[1], prior=prior, **own[label]
        )
        for label, formula in formulas.items()
        for name, prior in chosen.items()
    }


def _ranking(
    calls: dict[str, functools.partial[Result]], fits: dict[str, Result], folds: int | None
) -> tuple[pd.DataFrame, list[np.ndarray], str]:
    """The table, each model's held-out log densities, and how those were found."""
    import arviz

    call, first, reason = next(iter(calls.values())), next(iter(fits.values())), ""
    if call.func is regression and not folds and "log_likelihood" not in first:
        reason = ", since the likelihood has no term for each row"
    elif not folds:
        with warnings.catch_warnings():
            if call.func is regression:
                # K-fold cross-validation is the remedy.
                warnings.filterwarnings("ignore", "Estimated shape parameter of Pareto")
            scores = {label: _loo(result) for label, result in fits.items()}
        if not (call.func is regression and any(score.warning for score in scores.values())):
            # ArviZ's own stacking underflows on a point that every prior finds very unlikely.
            table = arviz.compare(scores, method="pseudo-BMA")
            return table, [_pointwise(score) for score in scores.values()], _LOO
        largest = max(float(score.pareto_k.max()) for score in scores.values())
        reason = f", since a Pareto k of {largest:.2f} shows that leave-one-out is unreliable"
    folds = min(folds or _FOLDS, group(first, "observed_data")["y"].size)
    method = f"{folds}-fold cross-validation{reason}"
    if reason:
        log.warning("compare uses %s.", method)
    assigned = assign_folds(first, Given.of(call.args[0], call.args[1], call.keywords), folds)
    densities = pd.DataFrame({label: cross_validate(calls[label], assigned) for label in fits})
    return _k_fold_table(densities), list(densities.to_numpy().T), method


def _k_fold_table(densities: pd.DataFrame) -> pd.DataFrame:
    """With the columns of ArviZ's ranking that apply."""
    losses = densities.rsub(densities[densities.sum().idxmax()], axis=0)
    root = np.sqrt(len(densities))
    columns = {"elpd": densities.sum(), "elpd_diff": losses.sum(), "weight": np.nan}
    table = pd.DataFrame(columns | {"se": root * densities.std(), "dse": root * losses.std()})
    table = table.sort_values("elpd_diff")
    table.insert(0, "rank", range(len(table)))
    return table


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


def _lists_priors(first: Any, second: Any) -> bool:
    """Whether a second argument is the priors, and not a response, which may be text too."""
    items = list(second.values()) if isinstance(second, dict) else second
    if not (isinstance(items, list | tuple) and all(isinstance(v, str | Prior) for v in items)):
        return False
    return not len(set(map(repr, items))) < len(items) == np.shape(first)[0]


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
