"""The table of a regression's coefficients."""

import numpy as np
import pandas as pd
import scipy.sparse

from ...labels import decode_labels
from ...result import Result, group, pooled
from ..design.reading import saved_design
from ..draws import BLOCK, describe, joined


def estimates_table(
    result: Result, prob: float, threshold: float = 0.0, by: str | None = None
) -> pd.DataFrame:
    """A row for each predictor, in the user's units, or for each group."""
    posterior, predictors = group(result, "posterior"), group(result, "predictors")
    beta, shrinkage = pooled(posterior, "beta"), predictors["shrinkage"].to_numpy()
    constants, exact_zeros = group(result, "constant_data"), result.attrs.get("exact_zeros", 0)
    if by is None:
        index = saved_design(constants).predictors
    elif "membership" in predictors:
        index, membership = decode_labels(constants, "group"), predictors["membership"].to_numpy()
        places = np.arange(len(membership)), membership
        sums = scipy.sparse.csc_array((predictors["direction"].to_numpy(), places))
        members = pd.Series(membership).groupby(membership).groups.values()
        doubt = np.array([_doubt(beta[:, at.to_numpy()]) for at in members])
        beta = np.vstack([part @ sums for part in np.array_split(beta, -(-beta.size // BLOCK))])
        shrinkage = np.bincount(membership, shrinkage) / np.bincount(membership)
    else:
        raise ValueError("by='group' needs a fit that was given groups or a formula.")

    def summarize(draws: np.ndarray, shrinkage: np.ndarray) -> dict[str, np.ndarray]:
        draws = np.array(draws.T, float, order="C")
        found = {"shrinkage": shrinkage, "lfsr": lfsr(draws, threshold)}
        if exact_zeros:
            found["inclusion"] = np.mean(draws != 0, axis=1)
        covers = found["lfsr"] > (1 - prob) / 2 if exact_zeros and not threshold else False
        summary = describe(draws, prob)
        # Rounding must not lift an end that lies on the atom off it.
        np.minimum(summary["lower"], 0, out=summary["lower"], where=covers)
        np.maximum(summary["upper"], 0, out=summary["upper"], where=covers)
        return summary | found

    width = max(1, BLOCK // len(beta))
    blocks = [slice(at, at + width) for at in range(0, len(index), width)]
    table = pd.DataFrame(joined([summarize(beta[:, at], shrinkage[at]) for at in blocks]), index)
    if by is not None:
        # The direction was chosen by the data, so in many dimensions even noise has a clear sign.
        table["lfsr"] = np.maximum(table["lfsr"], doubt)
    elif (own := result.attrs.get("intercept_predictor")) is not None:
        table.iloc[own] = np.ravel(
            list(summarize(pooled(posterior, "intercept")[:, None], np.zeros(1)).values())
        )
    table.attrs = {"shrinkage_at_zero": float(result.attrs["shrinkage_at_zero"])}
    return table


def _doubt(draws: np.ndarray) -> float:
    """Half the chance of lying further from the mean than 0 does. For one normal, its lfsr."""
    if draws.shape[1] == 1:
        return 0.0
    mean, sd = draws.mean(axis=0, dtype=float), draws.std(axis=0, dtype=float) + 1e-300
    points = np.vstack([-mean, draws - mean]) / sd
    precision = np.linalg.pinv(points[1:].T @ points[1:], hermitian=True)
    distance = np.vecdot(points @ precision, points)
    return float(np.mean(distance[1:] >= distance[0]) / 2)


def lfsr(draws: np.ndarray, threshold: float = 0.0) -> np.ndarray:
    """The local false sign rate, along the last axis."""
    return np.minimum(np.mean(draws <= threshold, axis=-1), np.mean(draws >= -threshold, axis=-1))
