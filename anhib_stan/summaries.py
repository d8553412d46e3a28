"""Estimates, selection and prediction, from a result alone."""

import math
from typing import Any

import pandas as pd

from . import linear, means, wavelets
from .inputs import check_name, check_number
from .result import Result, setup_of


def estimates(
    idata: Result, prob: float = 0.95, threshold: float = 0, by: str | None = None
) -> pd.DataFrame:
    """Posterior `mean` and `sd`, and the `lower` and `upper` ends of equal-tailed intervals.

    There is a row for each mean, time point, pixel or predictor, with your labels and units.
    Means and predictors also get `shrinkage`, which is E[kappa], and `lfsr`, the local false sign
    rate. Under spike and slab they get `inclusion`, the probability of not being zero.

    Args:
        idata: The result of a fit.
        prob: The probability of the intervals.
        threshold: The smallest effect that matters, in your units. `lfsr` is then 1 less the larger
            of P(effect > threshold) and P(effect < -threshold).
        by: "group" gives a row for each group of a regression's columns.
    """
    setup, prob = setup_of(idata), check_number("prob", prob, 0, 1)
    asked: dict[str, Any] = {}
    if check_number("threshold", threshold, -math.inf) < 0:
        raise ValueError(f"threshold is a size, and cannot be {threshold}.")
    if threshold:
        asked["threshold"] = float(threshold)
    if by is not None:
        asked["by"] = check_name("by", by, ["group"])
    if setup == "regression":
        return linear.estimates_table(idata, prob, **asked)
    if by is not None:
        raise ValueError(f"by is for a regression's groups of columns, and idata is a {setup} fit.")
    if setup == "means":
        return means.estimates_table(idata, prob, **asked)
    if threshold:
        raise ValueError("idata is a wavelet fit, which has no effects to set a threshold for.")
    return wavelets.estimates_table(idata, prob)


def select(
    idata: Result,
    rule: str = "lfsr",
    level: float = 0.05,
    threshold: float = 0,
    by: str | None = None,
) -> pd.Series:
    """Which means differ from the centre, or which coefficients from zero, by over `threshold`.

    "lfsr" takes those whose local false sign rate is at most `level`; "interval" those whose
    1 - `level` interval leaves out the centre; "shrinkage" those with 1 - E[kappa] >= 1/2.
    """
    check_name("rule", rule, ["lfsr", "interval", "shrinkage"])
    level = check_number("level", level, 0, 1)
    if setup_of(idata) == "wavelet":
        raise ValueError("idata is a wavelet fit, which has nothing to select. Use estimates.")
    if rule == "shrinkage" and threshold:
        raise ValueError("rule='shrinkage' takes no threshold. Use rule='lfsr'.")
    table = estimates(idata, 1 - level, threshold, by)
    if rule == "lfsr":
        chosen = table["lfsr"] <= level
    elif rule == "interval":
        center = table.attrs.get("center", 0.0)
        chosen = (table["lower"] > center + threshold) | (table["upper"] < center - threshold)
    else:
        # Strawderman-Berger lies exactly on the line, so allow for quadrature error.
        if table.attrs["shrinkage_at_zero"] < 0.505:
            raise ValueError(
                f"rule='shrinkage' cannot be used with this fit of {idata.attrs['prior']}: even a "
                "value of exactly zero would be selected. Use rule='lfsr'."
            )
        chosen = table["shrinkage"] <= 0.5
    return pd.Series(chosen.to_numpy(), index=table.index, name="selected")


def predict(
    idata: Result, X_new: Any, prob: float = 0.95, interval: str | None = None, **keywords: Any
) -> pd.DataFrame:
    """`mean`, `sd`, `lower` and `upper` of a regression's response at each row of X_new."""
    return linear.predict(idata, X_new, prob, interval, **keywords)
