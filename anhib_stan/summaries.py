"""Estimates, selection, prediction and contrasts, from a result alone."""

import math
from typing import Any, Protocol, runtime_checkable

import pandas as pd

from . import linear, means, wavelets
from .inputs import check_flag, check_name, check_number
from .result import Result, setup_of


@runtime_checkable
class _Comparison(Protocol):
    table: pd.DataFrame
    fits: dict[str, Result]


def estimates(
    idata: Result,
    prob: float = 0.95,
    threshold: float = 0,
    by: str | None = None,
    *,
    exponentiate: bool = False,
    simultaneous: bool = False,
) -> pd.DataFrame:
    """Posterior `mean` and `sd`, and the `lower` and `upper` ends of equal-tailed intervals.

    There is a row for each mean, time point, pixel or predictor, with your labels and units.
    Means and predictors also get `shrinkage`, which is E[kappa], and `lfsr`, the local false sign
    rate. Under spike and slab they get `inclusion`, the probability of not being zero.

    Args:
        idata: The result of a fit, or a `Comparison`, whose fits are then stacked.
        prob: The probability of the intervals.
        threshold: The smallest effect that matters, in your units. `lfsr` is then 1 less the larger
            of P(effect > threshold) and P(effect < -threshold).
        by: For a regression, "group" gives a row for each group of columns, "random_sd" for each
            term of random intercepts, and "random_effect" for each of their levels.
        exponentiate: Whether to give a regression's odds, rate or hazard ratios, with their
            `median`. `threshold` stays on the log scale.
        simultaneous: Whether a wavelet fit's band should hold the whole curve at once.
    """
    stack, flags = _stack_of(idata), {}
    for name, value, setup in (
        ("exponentiate", exponentiate, "regression"),
        ("simultaneous", simultaneous, "wavelet"),
    ):
        if check_flag(name, value):
            if (found := setup_of(stack[0][0])) != setup:
                raise ValueError(f"{name} is for a {setup} fit, and idata is a {found} fit.")
            flags[name] = True
    return _estimates(stack, check_number("prob", prob, 0, 1), threshold, by, **flags)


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
    For means under a prior with no atom, "lfsr" doubles the rate, so that true zeros count in full.
    """
    check_name("rule", rule, ["lfsr", "interval", "shrinkage"])
    level = check_number("level", level, 0, 1)
    stack = _stack_of(idata)
    first, setup = stack[0][0], setup_of(stack[0][0])
    if setup == "wavelet":
        raise ValueError("idata is a wavelet fit, which has nothing to select. Use estimates.")
    if rule == "shrinkage" and threshold:
        raise ValueError("rule='shrinkage' takes no threshold. Use rule='lfsr'.")
    if by == "random_sd" or (by == "random_effect" and rule == "shrinkage"):
        raise ValueError(f"rule={rule!r} cannot select by={by!r}. Read them with estimates.")
    # Intervals are most of the work for means.
    prob = None if setup == "means" and rule != "interval" else 1 - level
    table = _estimates(stack, prob, threshold, by)
    if rule == "lfsr":
        chosen = table["lfsr"] <= level
    elif rule == "interval":
        center = table.attrs.get("center", 0.0)
        chosen = (table["lower"] > center + threshold) | (table["upper"] < center - threshold)
    else:
        # Strawderman-Berger lies exactly on the line, so allow for quadrature error.
        if table.attrs["shrinkage_at_zero"] < 0.505 and table["shrinkage"].any():
            raise ValueError(
                f"rule='shrinkage' cannot be used with this fit of {first.attrs['prior']}: even a "
                "value of exactly zero would be selected. Use rule='lfsr'."
            )
        chosen = table["shrinkage"] <= 0.5
        if setup == "regression":
            # An unshrunk term has no shrinkage to be judged by.
            chosen &= (table["shrinkage"] > 1e-9) | (table["lfsr"] <= level)
    if setup == "means":
        chosen &= means.measured(first)
    if setup == "means" and rule == "lfsr" and "inclusion" not in table:
        # Without an atom, the lfsr counts a true zero as a wrong sign only half the time.
        signs = _estimates(stack, None, 0, by) if threshold else table
        chosen &= 2 * signs["lfsr"] <= level
    return pd.Series(chosen.to_numpy(), index=table.index, name="selected")


def predict(
    idata: Result, X_new: Any, prob: float = 0.95, interval: str | None = None, **keywords: Any
) -> Any:
    """A regression's response at new rows, or new estimates shrunk under a fitted prior.

    A regression gives `mean`, `sd`, `lower` and `upper`, and normal means give the columns of
    `estimates`.

    Args:
        idata: The result of `regression` or `normal_means`, or a `Comparison` of such fits.
        X_new: Predictors like those of the fit, matched by name if they have names; or estimates.
        prob: The probability of the interval.
        interval: For a regression, "observation" describes a new response, noise included, and
            "mean" its expected value. The default is the former, and for a 0/1 outcome the latter.
        keywords: For a regression, `offset` and `trials`; `times`, at which a survival model gives
            the probability of surviving in place of the relative hazard; and `draws=True`, for a
            DataArray with the axes (chain, draw, row). For means, `sigma`, `df` and `groups` as in
            the fit, and `threshold` as in `estimates`.
    """
    stack = _stack_of(idata)
    setup = setup_of(stack[0][0])
    if setup == "regression":
        for name in keywords:
            check_name("keyword", name, ["offset", "trials", "times", "draws"])
        return linear.predict(stack, X_new, prob, interval, **keywords)
    if setup != "means":
        raise ValueError(f"idata must be a regression or a fit of means, not a {setup} fit.")
    if interval is not None:
        check_name("interval", interval, ["mean"])
    for name in keywords:
        check_name("keyword", name, ["sigma", "df", "groups", "threshold"])
    threshold = _check_threshold(keywords.pop("threshold", 0))
    return means.predict_table(
        stack, X_new, check_number("prob", prob, 0, 1), threshold, **keywords
    )


def contrast(
    idata: Result,
    data: Any,
    column: Any,
    values: Any,
    by: Any = None,
    scale: str = "difference",
    prob: float = 0.95,
    **keywords: Any,
) -> pd.DataFrame:
    """The mean outcome over the rows of data with a column set to each value, against the first.

    Args:
        idata: The result of `regression`, or a `Comparison` of such fits.
        data: The rows to average over, like X_new in `predict`.
        column: The name of the column to set.
        values: The reference value, and then those to compare with it.
        by: The name of a column, within each of whose values the rows are averaged.
        scale: "difference" or "ratio".
        prob: The probability of the intervals.
        keywords: `weights` for the rows, and `offset`, `trials` and `times` as in `predict`.
    """
    prob = check_number("prob", prob, 0, 1)
    return linear.contrast_table(
        _stack_of(idata), data, column, values, by, scale, prob, **keywords
    )


def _stack_of(idata: Result) -> list[tuple[Result, float]]:
    """The fits behind a result, with their weights, the heaviest first."""
    if not isinstance(idata, _Comparison):
        return [(idata, 1.0)]
    weights = idata.table["weight"].astype(float).sort_values(ascending=False)
    return [(idata.fits[str(label)], weight) for label, weight in weights[weights > 0].items()]


def _estimates(
    stack: list[tuple[Result, float]], prob: Any, threshold: float, by: str | None, **flags: bool
) -> pd.DataFrame:
    setup = setup_of(stack[0][0])
    asked: dict[str, Any] = dict(flags)
    if threshold := _check_threshold(threshold):
        asked["threshold"] = threshold
    if by is not None:
        asked["by"] = check_name("by", by, linear.TABLES)
    if setup == "regression":
        return linear.estimates_table(stack, prob, **asked)
    if by is not None:
        raise ValueError(f"by is for a regression's groups of columns, and idata is a {setup} fit.")
    if setup == "means":
        return means.estimates_table(stack, prob, threshold)
    if threshold:
        raise ValueError("idata is a wavelet fit, which has no effects to set a threshold for.")
    if len(stack) > 1:
        raise ValueError("idata compares wavelet fits. Its own `estimates` has them stacked.")
    return wavelets.estimates_table(stack[0][0], prob, **flags)


def _check_threshold(threshold: float) -> float:
    if check_number("threshold", threshold, -math.inf) < 0:
        raise ValueError(f"threshold is a size, and cannot be {threshold}.")
    return float(threshold)
