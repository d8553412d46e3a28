"""Credible sets: groups of correlated predictors of which at least one has an effect."""

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from ...inputs import check_number
from ...result import Result, group, pooled
from ..design.predictors import Design
from ..draws import lfsr
from .posterior import family_of


def credible_sets(idata: Result, level: float = 0.05, min_correlation: float = 0.5) -> pd.DataFrame:
    """Sets of correlated predictors, each of which holds an effect with probability 1 - `level`.

    There is a row for each member, with the number of its `set`, the `lfsr` of that set's summed
    effect, the member's `probability` of being the effect's owner and its `share` of the sum, the
    set's `purity` (its least absolute correlation) and the member's `position` among the
    predictors. The clearest set comes first.

    Args:
        idata: The result of `regression`.
        level: The most that a set may risk, both of a wrong sign and of missing the owner.
        min_correlation: The least purity of a set.
    """
    family_of(idata)
    level = check_number("level", level, 0, 1)
    least = check_number("min_correlation", min_correlation, 0, 1)
    predictors = group(idata, "predictors")
    if "correlation" not in predictors:
        raise ValueError("idata is of format 1, which keeps no correlations. Fit it again.")
    positions, correlation = (
        predictors[name].to_numpy() for name in ("candidate_predictor", "correlation")
    )
    # A column that the unshrunk ones span has no length left, and is stored with 0 here.
    correlation = np.maximum(correlation, 2 * np.eye(len(positions)) - 1)
    beta = pooled(group(idata, "posterior"), "beta")[:, positions]
    effects = np.ascontiguousarray((beta * predictors["spread"].to_numpy()[positions]).T)

    signals, sets = _search(effects, correlation, level, least), []
    for rivals in _rivals(correlation, signals, least):
        rows = _covering_set(effects, correlation, rivals, level)
        if rows["lfsr"].iloc[0] <= level and rows["purity"].iloc[0] >= least:
            sets.append(rows)
    sets.sort(key=lambda rows: (rows["lfsr"].iloc[0], -rows["clarity"].iloc[0]))
    columns = {"set": int, "lfsr": float, "share": float, "purity": float}
    columns |= {"position": int, "probability": float}
    parts = [
        rows.assign(set=at + 1, position=positions[rows.index]) for at, rows in enumerate(sets)
    ]
    table = (pd.concat(parts) if parts else pd.DataFrame(columns=list(columns)))[
        list(columns)
    ].astype(columns)
    return table.set_axis(
        Design.from_dataset(group(idata, "constant_data")).predictors[table["position"].to_numpy()]
    )


def _rivals(correlation: np.ndarray, signals: list[np.ndarray], least: float) -> list[np.ndarray]:
    """Each signal's members, and then the other predictors that resemble it most, and enough."""
    if not signals:
        return []
    likeness = np.abs(correlation[[members[0] for members in signals]])
    nearest = np.where(likeness.max(axis=0) >= least, likeness.argmax(axis=0), -1)
    nearest[np.concatenate(signals)] = -1
    return [np.append(own, np.flatnonzero(nearest == at)) for at, own in enumerate(signals)]


def _covering_set(
    effects: np.ndarray, correlation: np.ndarray, rivals: np.ndarray, level: float
) -> pd.DataFrame:
    """The fewest rivals that own the effect in enough draws, and whose sum has a clear sign.

    In each draw the owner is the one with the largest effect in the signal's direction.
    """
    aligned = _aligned(effects, correlation, rivals)
    aligned *= np.sign(aligned.sum())
    owners = aligned.argmax(axis=0)[aligned.max(axis=0) > 0]
    chance = np.bincount(owners, minlength=len(rivals)) / len(owners)
    order = np.argsort(-chance, kind="stable")
    rates = lfsr(np.cumsum(aligned[order], axis=0))
    last = np.argmax((np.cumsum(chance[order]) >= 1 - level) & (rates <= level))
    kept = order[: last + 1]
    total, members = aligned[kept].sum(axis=0), rivals[kept]
    columns = {
        "lfsr": rates[last],
        "clarity": total.mean() / total.std(),
        "probability": chance[kept],
        "share": aligned[kept].mean(axis=1) / total.mean(),
        "purity": np.abs(correlation[np.ix_(members, members)]).min(),
    }
    return pd.DataFrame(columns, members)


def _search(
    effects: np.ndarray, correlation: np.ndarray, level: float, least: float
) -> list[np.ndarray]:
    """The signals: sets whose sum is clear. Each is taken out of the clusters above it."""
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
