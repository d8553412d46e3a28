"""The size of each group's part of the linear predictor, and the evidence that it has one.

A part's size is its sd over the rows of the fit. The distance between two parts is the size of
their difference. The evidence is the posterior probability that the true part lies further from
the fitted one than zero does. Under a flat prior that is a p-value, however large the group is.
"""

from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
import xarray as xr

from ..draws import BLOCK, describe, lfsr
from ..task import dense


def group_roots(
    matrix: Any, share: np.ndarray, membership: np.ndarray, spread: np.ndarray
) -> dict[str, Any]:
    """Variables that hold, for each group of columns, a square root of their mean products."""
    several = np.flatnonzero(np.bincount(membership)[membership] > 1)
    rows, columns, values, first = [np.empty(0, int)], [np.empty(0, int)], [np.empty(0)], 0
    for members in pd.Index(several).groupby(pd.Index(membership[several])).values():
        members = np.asarray(members)
        root = scipy.sparse.diags_array(np.sqrt(share)) @ matrix[:, members] / spread[members]
        # The columns are a root themselves, and the smaller one if they are many or sparse.
        if (root != 0).sum() > len(members) ** 2:
            squares, axes = np.linalg.eigh(dense(root.T @ root))
            root = (axes * np.sqrt(np.maximum(squares, 0))).T
        root = scipy.sparse.coo_array(root)
        rows.append(first + root.row)
        columns.append(members[root.col])
        values.append(root.data)
        first += root.shape[0]
    parts = {"root_row": rows, "root_predictor": columns, "root": values}
    found = {name: ("root_entry", np.concatenate(part)) for name, part in parts.items()}
    return found if first else {}


def group_table(
    beta: np.ndarray, predictors: xr.Dataset, prob: float, threshold: float
) -> dict[str, np.ndarray]:
    """The columns of `estimates` for each group, but for those about the prior."""
    mean, spread = beta.mean(axis=0, dtype=float), predictors["spread"].to_numpy()
    # In units in which no square overflows.
    unit = np.abs(mean * spread).max(initial=0) or 1.0
    sizes = _Sizes(predictors)
    size = unit * sizes(mean[None] * spread / unit)[0]
    parts = np.array_split(beta, 1 + beta.size // BLOCK)
    distance = np.vstack([sizes((part - mean) * spread / unit) for part in parts])
    radius = unit * np.quantile(distance, prob, axis=0)
    return {
        "mean": size,
        "sd": unit * np.sqrt(np.mean(distance**2, axis=0)),
        "lower": np.maximum(size - radius, 0),
        "upper": size + radius,
        # A draw of exactly zero lies at that very distance, which rounding must not hide.
        "lfsr": np.mean(distance >= ((1 - 1e-9) * size - threshold) / unit, axis=0),
    }


class _Sizes:
    """Gives each group's size, for rows of standardised coefficients."""

    def __init__(self, predictors: xr.Dataset) -> None:
        membership = predictors["membership"].to_numpy()
        row, column, value = (
            predictors[name].to_numpy() if name in predictors else np.empty(0, int)
            for name in ("root_row", "root_predictor", "root")
        )
        self.alone = np.bincount(membership)[membership] == 1
        self.center = ~self.alone * (predictors["center"] / predictors["spread"]).to_numpy()
        self.members = indicators(membership)
        _, first, row = np.unique(row, return_index=True, return_inverse=True)
        self.root = scipy.sparse.csc_array((value, (column, row)), (len(membership), len(first)))
        self.owners = self.members[column[first]]

    def __call__(self, beta: np.ndarray) -> np.ndarray:
        squares = (beta @ self.root) ** 2 @ self.owners + (self.alone * beta**2) @ self.members
        return np.sqrt(np.maximum(squares - (self.center * beta @ self.members) ** 2, 0))


def indicators(codes: np.ndarray) -> scipy.sparse.csr_array:
    """A row for each code, with a 1 in that column."""
    return scipy.sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))


def format_2_group_table(
    beta: np.ndarray, predictors: xr.Dataset, prob: float, threshold: float
) -> dict[str, np.ndarray]:
    """That format keeps only the weights that give a group's effect along its own mean fit."""
    membership = predictors["membership"].to_numpy()
    effects = ((beta * predictors["direction"].to_numpy()) @ indicators(membership)).T
    rates = lfsr(effects, threshold)
    # The data chose that direction, so the rate is at least half the mass outside an ellipsoid.
    for at in np.flatnonzero(np.bincount(membership) > 1):
        draws = beta[:, membership == at].astype(float)
        mean = draws.mean(axis=0)
        points = np.vstack([-mean, draws - mean]) / (draws.std(axis=0) + 1e-300)
        precision = np.linalg.pinv(points[1:].T @ points[1:], hermitian=True)
        distance = np.vecdot(points @ precision, points)
        rates[at] = max(rates[at], np.mean(distance[1:] >= distance[0]) / 2)
    return describe(effects, prob) | {"lfsr": rates}
