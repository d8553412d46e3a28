"""Estimates and selection, from a result alone."""

import pandas as pd

from . import linear, means, wavelets
from .inputs import check_name, check_number
from .result import Result, setup_of

_TABLES = {
    "means": means.estimates_table,
    "wavelet": wavelets.estimates_table,
    "regression": linear.estimates_table,
}


def estimates(idata: Result, prob: float = 0.95) -> pd.DataFrame:
    """Posterior `mean` and `sd`, and the `lower` and `upper` ends of equal-tailed intervals.

    There is a row for each mean, time point, pixel or predictor, with your labels and units.
    Means and predictors also get `shrinkage`, which is E[kappa], and `lfsr`, the local false sign
    rate. Under spike and slab they get `inclusion`, the probability of not being zero.
    """
    return _TABLES[setup_of(idata)](idata, check_number("prob", prob, 0, 1))


def select(idata: Result, rule: str = "lfsr", level: float = 0.05) -> pd.Series:
    """Which means differ from the centre, or which coefficients from zero.

    "lfsr" takes those whose local false sign rate is at most `level`; "interval" those whose
    1 - `level` interval leaves out the centre; "shrinkage" those with 1 - E[kappa] >= 1/2.
    """
    check_name("rule", rule, ["lfsr", "interval", "shrinkage"])
    level = check_number("level", level, 0, 1)
    if setup_of(idata) == "wavelet":
        raise ValueError("idata is a wavelet fit, which has nothing to select. Use estimates.")
    table = estimates(idata, prob=1 - level)
    if rule == "lfsr":
        chosen = table["lfsr"] <= level
    elif rule == "interval":
        center = table.attrs.get("center", 0.0)
        chosen = (table["lower"] > center) | (table["upper"] < center)
    else:
        # Strawderman-Berger lies exactly on the line, so allow for quadrature error.
        if table.attrs["shrinkage_at_zero"] < 0.505:
            raise ValueError(
                f"rule='shrinkage' cannot be used with this fit of {idata.attrs['prior']}: even a "
                "value of exactly zero would be selected. Use rule='lfsr'."
            )
        chosen = table["shrinkage"] <= 0.5
    return pd.Series(chosen.to_numpy(), index=table.index, name="selected")
