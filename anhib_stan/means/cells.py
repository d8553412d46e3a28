"""Hyperparameters for each cell: a group of the user's, within a band of standard errors.

A group's likelihood is that of its own values, times that of the band's other values to a small
power. So it borrows a number of values, and few of them if the groups are plainly different.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc, softmax
from tqdm.auto import tqdm

from ..backend.sampler import Run
from ..mixture.binning import Values
from ..mixture.likelihood import log_marginal
from ..mixture.normals import Mixture

# Groups are pooled unless they differ at this level of significance.
_LEVEL = 0.01
# Fewer values than this say less than the hyperprior does, and small groups then lose to pooling.
_FEWEST_BORROWED = 30
# A group reweights the draws of the borrowed values if it has at most so many times as many values,
# and if the effective share of the draws is then at least this. Otherwise it gets its own run.
_REWEIGHT_UP_TO, _LEAST_EFFECTIVE = 20, 0.05

# Samples the hyperparameters of values that count so many times each.
Sample = Callable[[Values, np.ndarray | float], tuple[Run, Mixture]]


class Cells(NamedTuple):
    """A cell's draws are the `rows` of the run and the mixture at its `source`."""

    runs: list[Run]
    mixtures: list[Mixture]
    # Axes (group, band), and (draw, group, band).
    source: np.ndarray
    rows: np.ndarray

    def draws_of(self, name: str) -> np.ndarray:
        """A hyperparameter, with axes (chain, draw, group, band)."""
        by_run = np.array([run.variables[name].ravel() for run in self.runs])
        shape = self.runs[0].stats["lp"].shape
        return by_run[self.source, self.rows].reshape(*shape, *self.source.shape)

    def one_run(self) -> Run:
        """The first run, with the divergences, records and diagnostics of all."""
        first = self.runs[0]
        if len(self.runs) == 1:
            return first
        diverging = np.any([run.stats["diverging"] for run in self.runs], axis=0)
        records: dict[str, list[dict]] = {}
        for source, run in enumerate(self.runs):
            for name, rows in run.records.items():
                records.setdefault(name, []).extend(row | {"source": source} for row in rows)
        stats = first.stats | {"diverging": diverging}
        checks = tuple(row for run in self.runs for row in run.diagnostics)
        return dataclasses.replace(first, stats=stats, diagnostics=checks, records=records)


def sample_cells(
    sample: Sample,
    values: Values,
    group: np.ndarray,
    band: np.ndarray,
    shape: tuple[int, ...],
    rng: np.random.Generator,
    progress: bool,
) -> Cells:
    """From each value's group and band, of which there are `shape`."""
    fits: list[tuple[Run, Mixture]] = []
    source, rows = np.empty(shape, np.int32), {}
    hidden = None if progress and source.size > 1 else True
    with tqdm(desc="Priors", total=source.size, leave=False, disable=hidden, delay=2) as bar:
        for b in range(shape[1]):
            inside = slice(None) if shape[1] == 1 else band == b
            own, member = values.take(inside), group[inside]
            size, borrowed = len(member), _values_to_borrow(own, member)
            share, bank = min(1, max(borrowed, _FEWEST_BORROWED) / size), None
            for g in range(shape[0]):
                mine, chosen = member == g, None
                if share == 1 or mine.sum() <= _REWEIGHT_UP_TO * share * size:
                    if bank is None:
                        bank = len(fits)
                        fits.append(sample(own, share))
                    chosen = _reweight(fits[bank][1], own.take(mine), 1 - share, rng)
                    source[g, b] = bank
                if chosen is None:
                    source[g, b] = len(fits)
                    fits.append(sample(own, np.where(mine, 1, borrowed / size)))
                    chosen = np.arange(len(fits[-1][1]))
                rows[g, b] = chosen
                bar.update()
    stacked = np.array([rows[cell] for cell in np.ndindex(shape)], np.int32).T.reshape(-1, *shape)
    return Cells([run for run, _ in fits], [mixture for _, mixture in fits], source, stacked)


def _values_to_borrow(values: Values, member: np.ndarray) -> float:
    """Bühlmann's credibility constant: the variance within groups over that between them.

    It is the least over three features, which follow the signals' share, size and side.
    """
    sizes = np.bincount(member)
    total, groups = len(member), np.count_nonzero(sizes)
    if not 1 < groups < total:
        return math.inf
    ratio, borrowed = values.z / values.errors, math.inf
    typical_size = (total - sizes @ sizes / total) / (groups - 1)
    for feature in (np.exp(-(ratio**2) / 16), np.log1p(ratio**2 / 4), np.arcsinh(ratio / 2)):
        means = np.bincount(member, feature) / np.maximum(sizes, 1)
        between = sizes @ (means - feature.mean()) ** 2 / (groups - 1)
        within = np.sum((feature - means[member]) ** 2) / (total - groups) + 1e-12
        if between > within and fdtrc(groups - 1, total - groups, between / within) < _LEVEL / 3:
            borrowed = min(borrowed, typical_size * within / (between - within))
    return borrowed


def _reweight(
    bank: Mixture, values: Values, power: float, rng: np.random.Generator
) -> np.ndarray | None:
    """Rows of the bank drawn by the values' likelihood to a power, unless too few would count."""
    if not power or not len(values.z):
        return np.arange(len(bank))
    chance = softmax(power * log_marginal(bank, values).sum(axis=1))
    if 1 / (chance @ chance) < _LEAST_EFFECTIVE * len(bank):
        return None
    return rng.choice(len(bank), len(bank), p=chance)
