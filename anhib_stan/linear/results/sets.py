"""Credible sets: groups of correlated predictors of which at least one has an effect."""

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from ...inputs import check_number
from ...result import Result, group, pooled, setup_of
from ..design.predictors import Design
from ..draws import lfsr


def credible_sets(idata: Result, level: float = 0.05, min_correlation: float = 0.5) -> pd.DataFrame:
    """The smallest sets of correlated predictors whose summed effect has a clear sign.

    There is a row for each member, with the number of its `set`, that set's `lfsr`, the member's
    `share` of the summed effect, and the set's `purity` (its least absolute correlation) and the
    member's `position` among the predictors. The clearest set comes first.
    A predictor that is clear on its own is a set of one.

    Args:
        idata: The result of `regression`.
        level: The largest local false sign rate of a set.
        min_correlation: The least purity of a set.
    """
    if setup_of(idata) != "regression":
        raise ValueError(f"idata must be a regression, not a {setup_of(idata)} fit.")
    level = check_number("level", level, 0, 1)
    least = check_number("min_correlation", min_correlation, 0, 1)
    predictors = group(idata, "predictors")
    if "correlation" not in predictors:
        raise ValueError("idata is of format 1, which keeps no correlations. Fit it again.")
    positions, correlation = (
        predictors[name].to_numpy() for name in ("candidate_predictor", "correlation")
    )
    beta = pooled(group(idata, "posterior"), "beta")[:, positions]
    effects = np.ascontiguousarray((beta * predictors["spread"].to_numpy()[positions]).T)

    sets = [
        _describe(effects, correlation, members)
        for members in _search(effects, correlation, level, least)
    ]
    sets.sort(key=lambda rows: (rows["lfsr"].iloc[0], -rows["clarity"].iloc[0]))
    columns = {"set": int, "lfsr": float, "share": float, "purity": float, "position": int}
    parts = [
        rows.assign(set=at + 1, position=positions[rows.index]) for at, rows in enumerate(sets)
    ]
    table = (pd.concat(parts) if parts else pd.DataFrame(columns=list(columns)))[
        list(columns)
    ].astype(columns)
    return table.set_axis(
        Design.from_dataset(group(idata, "constant_data")).predictors[table["position"].to_numpy()]
    )


def _describe(effects: np.ndarray, correlation: np.ndarray, members: np.ndarray) -> pd.DataFrame:
    aligned = _aligned(effects, correlation, members)
    total = aligned.sum(axis=0)
    columns = {
        "lfsr": lfsr(total),
        "clarity": abs(total.mean()) / total.std(),
        "share": aligned.mean(axis=1) / total.mean(),
        "purity": np.abs(correlation[np.ix_(members, members)]).min(),
    }
    return pd.DataFrame(columns, members)


def _search(
    effects: np.ndarray, correlation: np.ndarray, level: float, least: float
) -> list[np.ndarray]:
    """Up the tree of clusters, each set being taken out of those above it."""
    clusters = [np.array([at]) for at in range(len(effects))]
    merges = []
    if len(effects) > 1:
        distance = squareform(1 - np.abs(correlation.astype(float)), checks=False)
        merges = hierarchy.linkage(distance, "average")[:, :2].astype(int).tolist()
    found = []
    for at in range(len(effects) + len(merges)):
        if at >= len(effects):
            clusters.append(
                np.concatenate([clusters[child] for child in merges[at - len(effects)]])
            )
        members = _smallest_set(effects, correlation, clusters[at], level, least)
        if members is not None:
            found.append(members)
            clusters[at] = np.setdiff1d(clusters[at], members)
    return found


def _smallest_set(
    effects: np.ndarray, correlation: np.ndarray, cluster: np.ndarray, level: float, least: float
) -> np.ndarray | None:
    """The fewest of a cluster's largest effects that are clear together, if there are such."""
    if not len(cluster):
        return None
    ranked = cluster[np.argsort(-np.abs(effects[cluster].mean(axis=1)))]
    ranked = ranked[np.abs(correlation[ranked[0], ranked]) >= least]
    clear = lfsr(np.cumsum(_aligned(effects, correlation, ranked), axis=0)) <= level
    members = ranked[: clear.argmax() + 1]
    return (
        members
        if clear.any() and np.abs(correlation[np.ix_(members, members)]).min() >= least
        else None
    )


def _aligned(effects: np.ndarray, correlation: np.ndarray, members: np.ndarray) -> np.ndarray:
    """The members' effects, with the signs that they have in place of the first member."""
    return effects[members] * np.sign(correlation[members[0], members])[:, None]
