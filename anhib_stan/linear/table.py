"""The tables that are read from a regression."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from ..inputs import check_name, check_number
from ..result import Result, group, pooled, setup_of
from .design import Coding, as_table
from .scaling import root_mean_square

# Rows times draws that are worked on at once.
_BLOCK = 1_000_000


def estimates_table(result: Result, prob: float) -> pd.DataFrame:
    """A row for each predictor, in the user's units."""
    beta = pooled(group(result, "posterior"), "beta")
    table = pd.DataFrame(
        _describe(np.array(beta.T, order="C"), prob),
        index=Coding.from_dataset(group(result, "constant_data")).predictors,
    )
    table["shrinkage"] = group(result, "predictors")["shrinkage"].to_numpy()
    table["lfsr"] = np.minimum(np.mean(beta <= 0, axis=0), np.mean(beta >= 0, axis=0))
    table.attrs = {"shrinkage_at_zero": float(result.attrs["shrinkage_at_zero"])}
    return table


def predict(
    idata: Result, X_new: Any, prob: float = 0.95, interval: str | None = None
) -> pd.DataFrame:
    """`mean`, `sd`, `lower` and `upper` of the response at each row of X_new.

    Args:
        idata: The result of `regression`.
        X_new: Predictors like those of the fit. Named columns are matched by name.
        prob: The probability of the interval.
        interval: "observation" describes a new response, noise included, and "mean" its expected
            value. The default is "observation", and for a 0/1 outcome "mean", the probability.
    """
    if setup_of(idata) != "regression":
        raise ValueError(f"idata must be a regression, not a {setup_of(idata)} fit.")
    prob, binary = check_number("prob", prob, 0, 1), idata.attrs["family"] == "bernoulli"
    kinds = ["mean", "observation"] if binary else ["observation", "mean"]
    noisy = check_name("interval", interval or kinds[0], kinds) == "observation"
    table, rows = as_table("X_new", X_new)
    matrix = Coding.from_dataset(group(idata, "constant_data")).matrix("X_new", table)

    posterior = group(idata, "posterior")
    beta = pooled(posterior, "beta")
    level = pooled(posterior, "intercept") if "intercept" in posterior else 0.0
    sigma = pooled(posterior, "sigma") if "sigma" in posterior else idata.attrs.get("sigma", 0.0)
    # Evenly spread normal quantiles in a fixed order, so that predictions are repeatable.
    noise = sigma * ndtri((np.random.default_rng(0).permutation(len(beta)) + 0.5) / len(beta))
    parts, size = [], max(1, _BLOCK // len(beta))
    for start in range(0, len(matrix), size):
        draws = matrix[start : start + size] @ beta.T + level
        if not binary:
            parts.append(_describe(draws, prob, noise if noisy else None))
        elif noisy:
            chance, tail = expit(draws).mean(axis=1), (1 - prob) / 2
            ends = {"lower": 1.0 * (chance > 1 - tail), "upper": 1.0 * (chance > tail)}
            parts.append({"mean": chance, "sd": np.sqrt(chance * (1 - chance))} | ends)
        else:
            parts.append(_describe(expit(draws), prob))
    return pd.DataFrame({name: np.concatenate([p[name] for p in parts]) for name in parts[0]}, rows)


def _describe(
    draws: np.ndarray, prob: float, noise: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Summaries of each row of draws, with `noise` added if given. This overwrites the draws."""
    mean = draws.mean(axis=1)
    draws -= mean[:, None]
    sd = root_mean_square(draws.T)
    if noise is not None:
        draws += noise
        sd = np.hypot(sd, root_mean_square(noise))
    # NumPy sorts with vector instructions, which beats its own selection.
    draws.sort(axis=1)
    at = (draws.shape[1] - 1) * np.array([1 - prob, 1 + prob]) / 2
    ends = draws[:, np.floor(at).astype(int)] * (1 - at % 1) + draws[:, np.ceil(at).astype(int)] * (
        at % 1
    )
    return {"mean": mean, "sd": sd, "lower": mean + ends[:, 0], "upper": mean + ends[:, 1]}
