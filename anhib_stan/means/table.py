"""The tables that are read from a fit of normal means, or from several that are stacked."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..inputs import check_number
from ..mixture.binning import Values
from ..mixture.engine import check_reach
from ..mixture.posterior import Summary, summarize
from ..result import Result, group
from .data import Data, read_data
from .fitted import Fitted, by_number

# Fits of the same data, each with its weight.
Stack = Sequence[tuple[Result, float]]
# A row that was not measured is read as a value whose error is so many times the prior's widest sd.
_UNINFORMATIVE = 1e6


def estimates_table(stack: Stack, prob: float | None, threshold: float = 0.0) -> pd.DataFrame:
    """A row for each mean, in the user's units. Without `prob` there are no intervals."""
    fitted = Fitted.from_result(stack[0][0])
    data = fitted.data_of(stack[0][0])
    table = _table(stack, data, prob, threshold, new=False)
    # The most precise value is the one that is shrunk least.
    values = fitted.units.values(data)
    best = np.argmin(np.where(data.measured, values.errors, math.inf), keepdims=True)
    prior = fitted.prior_of(fitted.subgroup_of(data, values)[best[0]])
    _, se, df = values.take(best)
    at_zero = summarize(prior, prior.shift.mean(keepdims=True), se, df=df)
    table.attrs["shrinkage_at_zero"] = float(at_zero["shrinkage"][0])
    return table


def measured(result: Result) -> np.ndarray | bool:
    """Which rows had a value and a finite error."""
    constants = group(result, "constant_data")
    return constants["measured"].to_numpy().astype(bool) if "measured" in constants else True


def predict_table(
    stack: Stack,
    x_new: Any,
    prob: float | None,
    threshold: float = 0.0,
    sigma: Any = None,
    df: Any = None,
    groups: Any = None,
) -> pd.DataFrame:
    """The same table for new estimates, under the fitted prior."""
    data = read_data("x_new", x_new, sigma, df, groups)
    fitted_se = group(stack[0][0], "constant_data").get("se")
    if sigma is None and fitted_se is not None and fitted_se.min() < fitted_se.max():
        raise ValueError("The fit had unequal standard errors, so x_new needs its own as sigma.")
    if sigma is not None and data.se is None:
        data = data._replace(se=np.full(len(data.x), check_number("sigma", sigma)))
    return _table(stack, data, prob, threshold, new=True)


def _table(
    stack: Stack, data: Data, prob: float | None, threshold: float, new: bool
) -> pd.DataFrame:
    fits = [(Fitted.from_result(result), weight) for result, weight in stack]
    units = fits[0][0].units
    values = units.values(data)
    check_reach(values.z[data.measured])
    numbers = [fitted.subgroup_of(data, values) for fitted, _ in fits]
    number = numbers[0] if len(fits) == 1 else np.unique(numbers, axis=1, return_inverse=True)[1]
    summary: Summary = {}
    for _, at in by_number(2 * number + data.measured):
        own, first = values.take(at), 0 if isinstance(at, slice) else at[0]
        priors = [fitted.prior_of(of[first]) for (fitted, _), of in zip(fits, numbers, strict=True)]
        if new and data.se is not None:
            priors = [prior.with_known_noise() for prior in priors]
        if not data.measured[first]:
            widest = math.sqrt(max(prior.variance.max() for prior in priors))
            own = Values(np.zeros(1), np.array([_UNINFORMATIVE * widest]))
        elif new:
            priors = [prior.reaching(own.z) for prior in priors]
        stacked = [(prior, weight) for prior, (_, weight) in zip(priors, fits, strict=True)]
        found = summarize(stacked, own.z, own.se, prob, own.df, threshold / units.unit)
        # Only a column that every subgroup has is kept.
        summary = {n: summary.get(n, np.empty(len(number))) for n in summary or found if n in found}
        for name, column in summary.items():
            column[at] = found[name]

    center = sum(weight * fitted.shift.mean() for fitted, weight in fits)
    if prob is not None:
        # An interval's end often lies in the peak, where only the lfsr says on which side.
        covers, margin = summary["lfsr"] > (1 - prob) / 2, threshold / units.unit
        np.minimum(summary["lower"], center + margin, out=summary["lower"], where=covers)
        np.maximum(summary["upper"], center - margin, out=summary["upper"], where=covers)
    for name in summary.keys() & {"mean", "lower", "upper"}:
        summary[name] = units.origin + units.unit * summary[name]
    summary["sd"] *= units.unit
    if not all(result.attrs.get("prior_has_variance", 1) for result, _ in stack):
        summary["sd"][~data.measured] = np.nan
    table = pd.DataFrame(summary, index=data.labels, copy=False)
    table.attrs = {"center": float(units.origin + units.unit * center)}
    return table
