"""Predict new rows from a regression."""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from ...inputs import check_name, check_number
from ...result import Result, group, pooled, setup_of
from ..design.frames import as_table
from ..design.reading import saved_design
from ..design.rows import per_row, require_counts
from ..draws import BLOCK, describe, joined
from ..families import FAMILIES


def predict(
    idata: Result,
    X_new: Any,
    prob: float = 0.95,
    interval: str | None = None,
    *,
    offset: Any = None,
    trials: Any = None,
) -> pd.DataFrame:
    """`mean`, `sd`, `lower` and `upper` of the response at each row of X_new.

    Args:
        idata: The result of `regression`.
        X_new: Predictors like those of the fit. Named columns are matched by name.
        prob: The probability of the interval.
        interval: "observation" describes a new response, noise included, and "mean" its expected
            value. The default is "observation", but the probability for one 0/1 outcome.
        offset: Needed if the fit was given one as a number or a vector.
        trials: For a binomial fit; by default 1.
    """
    if setup_of(idata) != "regression":
        raise ValueError(f"idata must be a regression, not a {setup_of(idata)} fit.")
    attrs, prob = idata.attrs, check_number("prob", prob, 0, 1)
    family = FAMILIES[attrs["family"]]
    table, labels = as_table("X_new", X_new)
    offset = attrs.get("offset_column") if offset is None else offset
    if offset is None and attrs.get("needs_offset"):
        raise ValueError("The fit had an offset, so predict needs one. Pass offset=0 for none.")
    column = attrs.get("trials_column")
    if trials is None and column and column in getattr(table, "columns", ()):
        trials = column
    if trials is not None and "trials" not in family.takes:
        raise ValueError(f"trials has no meaning for family={attrs['family']!r}. Leave it out.")
    usual = "mean" if family.predicts_mean(trials is not None) else "observation"
    noisy = check_name("interval", interval or usual, ["observation", "mean"]) == "observation"

    design = saved_design(group(idata, "constant_data"))
    matrix = design.matrix("X_new", table)
    matrix = scipy.sparse.csr_array(matrix) if scipy.sparse.issparse(matrix) else matrix
    offsets = per_row("offset", 0 if offset is None else offset, "X_new", table, labels)
    offsets = offsets + design.offset("X_new", table)
    counts = per_row("trials", 1 if trials is None else trials, "X_new", table, labels)
    require_counts("trials", counts, labels)

    posterior = group(idata, "posterior")
    beta = pooled(posterior, "beta")
    level = pooled(posterior, "intercept") if "intercept" in posterior else 0.0
    drawn = {
        name: pooled(posterior, name) if name in posterior else attrs.get(name)
        for name in ("sigma", *family.parameters)
    }
    parts, height = [], max(1, max(BLOCK, beta.size // 20) // len(beta))
    for rows in (slice(start, start + height) for start in range(0, len(counts), height)):
        linear = linear_predictor(matrix[rows], beta) + level + offsets[rows, None]
        if noisy:
            parts.append(family.predictive_summary(linear, counts[rows], drawn, prob))
        else:
            parts.append(describe(family.mean(linear, counts[rows, None]), prob))
    return pd.DataFrame(joined(parts), labels)


def for_prediction(offset: Any, trials: Any) -> dict[str, Any]:
    """The attributes by which `predict` repeats a fit's arguments, or knows to ask for them."""
    given = {"offset_column": offset, "trials_column": trials}
    columns = {name: value for name, value in given.items() if isinstance(value, str)}
    return columns | {"needs_offset": int(offset is not None)}


def linear_predictor(matrix: Any, beta: np.ndarray) -> np.ndarray:
    """matrix @ beta.T, a few draws at a time, since beta may be too large to copy."""
    count = -(-beta.size // (10 * BLOCK))
    return np.hstack([matrix @ part.T for part in np.array_split(beta, count)])
