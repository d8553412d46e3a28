"""Regressions that are compared on the same rows, and their K-fold cross-validation."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..result import Result, group
from .design.predictors import Design
from .design.reading import Given, mask, spelled_as


def options_by_formula(
    formulas: Mapping[str, str], data: Any, options: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    """Options that give every formula the same rows, and name only the terms that it has."""
    givens = {label: Given.of(formula, data, options) for label, formula in formulas.items()}
    designs = {}
    for label, given in givens.items():
        assert given.formula
        usable = given.usable(options.get("missing") == "drop")[0]
        designs[label] = Design.of_formula(given.formula, usable.table)
    if len({given.formula.response for given in givens.values() if given.formula}) > 1:
        raise ValueError(
            "The formulas must have the same response, or their scores differ in kind."
        )
    if gaps := [rows for given in givens.values() for rows in given.gaps().values()]:
        weights = given.vectors["weights"]
        # A row without a weight is dropped as missing.
        options = options | {"weights": np.where(np.any(gaps, 0) & (weights != 0), np.nan, weights)}

    found = {label: dict(options) for label in designs}
    every = designs[label].terms.append([design.terms for design in designs.values()]).unique()
    for argument in ("unshrunk", "groups"):
        if (named := options.get(argument)) is None or isinstance(named, bool):
            continue
        if argument == "groups" and not isinstance(named, Mapping):
            raise TypeError("groups must be a dict of terms, when several formulas are compared.")
        mask(argument, named, every)
        for label, design in designs.items():
            names = spelled_as(design.terms, named)
            values = named.values() if argument == "groups" else names
            pairs = zip(names, values, strict=True)
            found[label][argument] = {name: value for name, value in pairs if name in design.terms}
    return found


def assign_folds(result: Result, given: Given, folds: int) -> np.ndarray:
    """Each given row's fold, or -1 if it was dropped. The folds have like outcomes."""
    y = group(result, "observed_data")["y"].to_numpy()
    used = (given.vectors["weights"] != 0) & ~np.any(list(given.gaps().values()), axis=0)
    rng = np.random.default_rng(result.attrs["seed"])
    order = np.lexsort([rng.random(len(y)), y, given.vectors["event"][used]])
    # Each run of neighbours in that order is dealt out at random.
    dealt = rng.permuted(np.tile(np.arange(folds), (-(-len(y) // folds), 1)), axis=1)
    assigned = np.full(len(used), -1)
    assigned[np.flatnonzero(used)[order]] = dealt.ravel()[: len(y)]
    return assigned


def cross_validate(fit: Callable[..., Result], assigned: np.ndarray) -> np.ndarray:
    """The log predictive densities of each fold in turn, from a fit to the others."""
    with warnings.catch_warnings():
        # A rare value may fall wholly in the fold.
        warnings.filterwarnings("ignore", "X has constant columns")
        folds = range(assigned.max() + 1)
        fits = (fit(held_out=assigned == fold, keep_draws=False) for fold in folds)
        return np.concatenate([group(each, "held_out")["log_density"] for each in fits])
