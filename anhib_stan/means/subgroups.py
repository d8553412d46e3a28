"""Hyperparameters for each subgroup: a group of the user's, within a stratum of standard errors.

A set's likelihood is that of its own values, times that of the other sets' values to a power. This
holds among the strata, and again among the groups of each stratum.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax
from tqdm.auto import tqdm

from ..backend.diagnostics import Diagnostic, part_of
from ..backend.sampler import Run
from ..mixture.binning import Group, Values, find_bins, pool
from ..mixture.likelihood import log_marginal
from ..mixture.normals import Mixture
from .borrowing import find_power

# A group reweights the draws of a run on the borrowed values, unless the effective share of them
# would be below this. That is not tried with over 20 times the values that the run knows of.
_LEAST_EFFECTIVE = 0.05
# About how many values a hyperprior is worth.
_HYPERPRIOR_VALUES = 10


class Subgroups(NamedTuple):
    """A subgroup's draws are the `rows` of the run and the mixture at its `source`."""

    runs: list[Run]
    mixtures: list[Mixture]
    # Axes (group, stratum), and (draw, group, stratum).
    source: np.ndarray
    rows: np.ndarray
    # The power among the groups of each stratum.
    powers: list[float]

    def draws_of(self, name: str) -> np.ndarray:
        """A hyperparameter, with axes (draw, group, stratum)."""
        return np.array([run.variables[name].ravel() for run in self.runs])[self.source, self.rows]

    def one_run(self) -> Run:
        """The first run, with the divergences, records and diagnostics of all."""
        first = self.runs[0]
        if len(self.runs) == 1:
            return first
        records: dict[str, list[dict]] = {}
        checks: list[Diagnostic] = []
        for source, run in enumerate(self.runs):
            checks += part_of(f"run {source + 1} of {len(self.runs)}", run.diagnostics)
            for name, rows in run.records.items():
                records.setdefault(name, []).extend(row | {"source": source} for row in rows)
        stats = first.stats | {"diverging": np.any([r.stats["diverging"] for r in self.runs], 0)}
        return dataclasses.replace(first, stats=stats, diagnostics=tuple(checks), records=records)


def sample_subgroups(
    sample: Callable[[Group], tuple[Run, Mixture]],
    values: Values,
    group: np.ndarray,
    stratum: np.ndarray,
    counts: np.ndarray,
    strata_power: float,
    signed: bool,
    rng: np.random.Generator,
    progress: bool,
) -> Subgroups:
    """From each value's group and stratum, and the `counts` of those pairs."""
    if counts.size == 1:
        run, mixture = sample(Group(values.z, values.se, 1.0, values.df))
        every = np.arange(len(mixture))[:, None, None]
        return Subgroups([run], [mixture], np.zeros((1, 1), np.int32), every, [1.0])
    # Where only sizes matter, the tables are half as long.
    values = values if signed else values._replace(z=np.abs(values.z))
    runs, mixtures, powers = [], [], []
    source, rows = np.empty(counts.shape, np.int32), {}

    def add_run(own: np.ndarray, weight: np.ndarray, unit: float) -> int:
        run, mixture = sample(_with_borrowed(values, own, weight, unit))
        runs.append(run)
        mixtures.append(mixture.stretched(unit))
        return len(runs) - 1

    bar = tqdm(None, "Priors", counts.size, leave=False, disable=not progress or None, delay=2)
    for s, sizes in enumerate(counts.T):
        inside = stratum == s
        unit = float(np.median(values.errors[inside]))
        powers.append(power := find_power(values.take(inside), group[inside], signed))
        borrowed, shared = power * np.where(inside, 1, strata_power), None
        known = borrowed.sum() + _HYPERPRIOR_VALUES
        for g, size in enumerate(sizes):
            own, chosen = inside & (group == g), None
            if size * _LEAST_EFFECTIVE <= known:
                shared = add_run(inside, borrowed, unit) if shared is None else shared
                source[g, s] = shared
                chosen = _reweight(mixtures[shared], values.take(own), 1 - power, rng)
            if chosen is None:
                source[g, s] = add_run(own, np.where(own, 1, borrowed), unit)
            rows[g, s] = np.arange(len(mixtures[0])) if chosen is None else chosen
            bar.update()
    bar.close()
    stacked = np.array([rows[at] for at in np.ndindex(counts.shape)], np.int32).T
    return Subgroups(runs, mixtures, source, stacked.reshape(-1, *counts.shape), powers)


def _with_borrowed(values: Values, own: np.ndarray, weight: np.ndarray, unit: float) -> Group:
    """The weighted values in a stratum's units. Those not its `own` need only wide bins."""
    # Stan takes no count of 0.
    kept, count = values.take(own), np.maximum(weight[own], 1e-9)
    if (lent := ~own & (weight > 0)).any():
        others = values.take(lent)
        typical, lent_count = pool(others, find_bins(others, 3, 1), weight[lent])
        pairs: Any = zip(kept, typical, strict=True)
        kept = Values._make(None if a is None else np.append(a, b) for a, b in pairs)
        count = np.append(count, lent_count)
    return Group(kept.z / unit, None if kept.se is None else kept.se / unit, count, kept.df)


def _reweight(
    shared: Mixture, values: Values, power: float, rng: np.random.Generator
) -> np.ndarray | None:
    """Rows drawn by the values' likelihood to a power, unless too few would count."""
    if not power or not len(values.z):
        return np.arange(len(shared))
    typical, count = pool(values, find_bins(values, 16, 16))
    chance = softmax(power * log_marginal(shared, typical) @ count)
    if 1 / (chance @ chance) < _LEAST_EFFECTIVE * len(shared):
        return None
    return rng.choice(len(shared), len(shared), p=chance)
