"""What `summary` says of a fit of normal means."""

import numpy as np

from ..description import Description
from ..result import Result, group
from .fitted import Fitted
from .table import estimates_table

_LEADING_ROWS = 10
_METHODS = {
    "given": "given",
    "median": "the median standard error",
    "null": "estimated from the values near the centre, apart from the prior",
    "jeffreys": "sampled under Jeffreys' prior",
    "flat": "sampled under a flat prior",
}
_SMYTH = (
    "Smyth (2004). Linear models and empirical Bayes methods for assessing differential expression "
    "in microarray experiments. Statistical Applications in Genetics and Molecular Biology 3, 3."
)


def describe(result: Result) -> Description:
    fitted, attrs = Fitted.from_result(result), result.attrs
    data, law = fitted.data_of(result), fitted.units.variances
    table = estimates_table([(result, 1.0)], 0.95)
    size = f"{len(data.x):,} values"
    if missing := np.count_nonzero(~data.measured):
        size += f", with {missing:,} missing"

    def how(name: str, value: float, otherwise: str) -> str:
        # Earlier formats record only whether it was estimated.
        guess = "estimated" if name in group(result, "posterior") else _METHODS[otherwise]
        return f"{value:.4g}, {_METHODS.get(attrs.get(f'{name}_method'), guess)}"

    sigma = fitted.units.unit * np.median(fitted.scale)
    noise = "normal" if data.df is None else "Student's t"
    model = {
        "Likelihood": f"{noise}, about each value's own mean",
        "Sigma": how("sigma", sigma, "given" if data.se is None else "median"),
        "Centre": how("center", table.attrs["center"], "given"),
    }
    decisions = []
    if law.df and data.se is not None and data.df is not None:
        decisions.append(
            "The variances were moderated towards a scaled inverse chi-square law (Smyth 2004), "
            f"fitted with scale {law.scale:.3g}² and {law.df:.3g} degrees of freedom."
        )
        if outliers := law.is_outlier(data.se[data.seen], data.df[data.seen]).sum():
            decisions.append(f"That law does not describe {outliers:,} of the standard errors.")
    elif data.df is not None:
        decisions.append("The standard errors were not moderated.")
    if len(fitted.edges):
        sizes = zip(fitted.strata, fitted.counts.sum(axis=0), strict=True)
        model["Strata"] = "; ".join(f"{label} ({count:,} values)" for label, count in sizes)
        decisions.append(
            f"The standard errors fall into {len(fitted.strata)} strata with their own "
            "hyperparameters, each in units of its median error."
        )
    if fitted.groups is not None:
        model["Groups"] = f"{len(fitted.groups):,}, with their own hyperparameters"
    if "strata_power" in attrs:
        decisions.append(_borrowing("stratum", attrs["strata_power"]))
    if "group_power" in attrs:
        decisions.append(_borrowing("group", attrs["group_power"]))

    stated = [f"{name}: {text}." for name, text in model.items() if name != "Likelihood"]
    opening = (
        f"The data ({size}) were modelled as means plus independent {noise} noise. "
        "The means were shrunk towards a centre, in units of the noise level sigma."
    )
    methods = " ".join([opening, *stated, *decisions])
    # Far values tie at an lfsr of 0, and then the clearest come first.
    clarity = np.abs(table["mean"] - table.attrs["center"]) / table["sd"]
    leading = table.iloc[np.lexsort([-clarity, table["lfsr"], ~data.measured])[:_LEADING_ROWS]]
    references = [_SMYTH] if law.df else []
    return Description("Normal means", size, model, decisions, leading, methods, references)


def _borrowing(kind: str, powers: float | np.ndarray) -> str:
    listed = ", ".join(f"{power:.2g}" for power in np.atleast_1d(powers))
    return (
        f"Each {kind} borrows the likelihood of the others to the power {listed}"
        f"{' (by stratum)' * (np.size(powers) > 1)}, which has the least estimated error. "
        "A power of 1 pools them."
    )
