"""The tables of a regression's coefficients, groups and random intercepts."""

import functools

import numpy as np
import pandas as pd

from ...labels import decode_labels
from ...result import Result, group
from ..design.predictors import Design
from ..draws import BLOCK, describe, joined, lfsr
from .groups import format_2_group_table, group_table, indicators
from .posterior import Stack, family_of, shares

# What `estimates` can have a row for, besides predictors.
TABLES = ("group", "random_effect", "random_sd")


def estimates_table(
    stack: Stack,
    prob: float,
    threshold: float = 0.0,
    by: str | None = None,
    exponentiate: bool = False,
) -> pd.DataFrame:
    """A row for each predictor, in the user's units, or for each of `by`."""
    first = stack[0][0]
    if exponentiate and (by in ("group", "random_sd") or not ratio_name(first)):
        raise ValueError(
            "exponentiate needs effects on a log or logit scale, which those of "
            + (f"by={by!r}" if by in ("group", "random_sd") else "this family and response")
            + " are not. Leave it out."
        )
    exact_zeros = min(result.attrs.get("exact_zeros", 0) for result, _ in stack)
    if by in ("random_effect", "random_sd"):
        index, draws = _stacked(stack, by)
        if index.empty:
            raise ValueError(f"by={by!r} needs a formula with random intercepts, as in (1 | g).")
        table = summarize(draws, index, prob, threshold, exponentiate=exponentiate)
        return table.drop(columns="lfsr") if by == "random_sd" else table

    index, beta = _stacked(stack, "beta")
    shrinkage = np.ones(len(index))
    for result, weight in stack:
        kappa = group(result, "predictors")["shrinkage"].to_numpy()
        shrinkage[_places(_labels(result, "beta"), index)] -= weight * (1 - kappa)
    shrinkage = kappa if len(stack) == 1 else shrinkage.clip(0)
    if by == "group":
        table, membership = _by_group(stack, beta, prob, threshold)
        shrinkage = np.bincount(membership, shrinkage) / np.bincount(membership)
        if exact_zeros:
            table["inclusion"] = np.mean((beta != 0) @ indicators(membership) > 0, axis=0)
    else:
        table = summarize(beta, index, prob, threshold, exact_zeros, exponentiate)
        if (own := first.attrs.get("intercept_predictor")) is not None:
            level = np.concatenate([each.draws["intercept"] for _, each in shares(stack)])[:, None]
            row = summarize(level, index[[own]], prob, threshold, exact_zeros, exponentiate)
            table.iloc[own] = row.iloc[0]
            shrinkage = np.where(np.arange(len(index)) == own, 0.0, shrinkage)
    table.insert(list(table).index("lfsr"), "shrinkage", shrinkage)
    table.attrs = {"shrinkage_at_zero": float(first.attrs["shrinkage_at_zero"])}
    return table


def summarize(
    draws: np.ndarray,
    index: pd.Index,
    prob: float,
    threshold: float = 0.0,
    exact_zeros: bool = False,
    exponentiate: bool = False,
) -> pd.DataFrame:
    """A row for each column of draws. `lfsr` is about the draws themselves, not their exp."""

    def summary(block: np.ndarray) -> dict[str, np.ndarray]:
        block = np.array(block.T, float, order="C")
        found = {"lfsr": lfsr(block, threshold)}
        if exact_zeros:
            found["inclusion"] = np.mean(block != 0, axis=1)
        covers = found["lfsr"] > (1 - prob) / 2 if exact_zeros and not threshold else False
        ratios = {}
        if exponentiate:
            ratios = describe(_exp(block), prob) | {"median": _exp(np.median(block, axis=1))}
        table = describe(block, prob)
        # Rounding must not lift an end that lies on the atom off it.
        np.minimum(table["lower"], 0, out=table["lower"], where=covers)
        np.maximum(table["upper"], 0, out=table["upper"], where=covers)
        ends = {end: _exp(table[end]) for end in ("lower", "upper") if exponentiate}
        return table | ratios | ends | found

    blocks = np.array_split(draws, 1 + draws.size // BLOCK, axis=1)
    return pd.DataFrame(joined([summary(block) for block in blocks]), index)


def ratio_name(result: Result) -> str | None:
    """What exp(beta) is called, if it means anything."""
    response = result.attrs.get("response", "")
    is_logged = response.removeprefix("np.").startswith("log(")
    return family_of(result).ratio or ("ratio of geometric means" if is_logged else None)


def _exp(values: np.ndarray) -> np.ndarray:
    """Held below the size at which sums of it overflow."""
    return np.exp(np.minimum(values, 690))


def _by_group(
    stack: Stack, beta: np.ndarray, prob: float, threshold: float
) -> tuple[pd.DataFrame, np.ndarray]:
    """The table, and each predictor's group."""
    first = stack[0][0]
    predictors = group(first, "predictors")
    if "membership" not in predictors:
        raise ValueError("by='group' needs a fit that was given groups or a formula.")
    if not all(_labels(result, "beta").equals(_labels(first, "beta")) for result, _ in stack):
        raise ValueError("by='group' cannot stack different formulas. Pass one of the `fits`.")
    make = format_2_group_table if "direction" in predictors else group_table
    index = decode_labels(group(first, "constant_data"), "group")
    table = pd.DataFrame(make(beta, predictors, prob, threshold), index)
    return table, predictors["membership"].to_numpy()


def _stacked(stack: Stack, name: str) -> tuple[pd.Index, np.ndarray]:
    """Labels, and draws of a variable from each fit by its weight. What a fit lacks is 0."""
    labels = [_labels(result, name) for result, _ in stack]
    index = functools.reduce(lambda a, b: a if a.equals(b) else a.union(b, sort=False), labels)
    parts = []
    for result, posterior in shares(stack):
        own, values = (
            _labels(result, name),
            posterior.draws.get(name, np.empty((len(posterior), 0))),
        )
        if not own.equals(index):
            found, values = values, np.zeros((len(values), len(index)), values.dtype)
            values[:, _places(own, index)] = found
        parts.append(values)
    return index, parts[0] if len(parts) == 1 else np.concatenate(parts)


def _labels(result: Result, name: str) -> pd.Index:
    posterior = group(result, "posterior")
    if name == "beta":
        return Design.from_dataset(group(result, "constant_data")).predictors
    dim = {"random_effect": "random_level", "random_sd": "random_term"}[name]
    return posterior.indexes[dim].rename(None) if name in posterior else pd.Index([])


def _places(labels: pd.Index, index: pd.Index) -> np.ndarray:
    return np.arange(len(index)) if labels.equals(index) else index.get_indexer(labels)
