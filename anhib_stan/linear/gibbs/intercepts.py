"""Random intercepts: each term's levels are N(0, (sigma * scale)^2), with scale ~ C+(0, 2.5).

Given all else the levels of a term are independent, so every move here is linear in their number.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from ..likelihood import Likelihood, Parameters
from ..metropolis import walk
from ..task import RANDOM_SD_SCALE


class Terms:
    """Which row has which level. Vectors over levels have the terms one after another."""

    def __init__(self, levels: Sequence[np.ndarray]) -> None:
        self.levels, self.sizes = levels, [int(codes.max()) + 1 for codes in levels]
        ends = np.cumsum([0, *self.sizes])
        self.parts = [slice(*pair) for pair in itertools.pairwise(ends.tolist())]
        self.count = int(ends[-1])
        # For each pair of terms, the clusters of levels that rows link to one another.
        self.clusters = {
            pair: self._clusters(*pair) for pair in itertools.combinations(range(len(levels)), 2)
        }

    def by_row(self, effects: np.ndarray) -> np.ndarray:
        pairs = zip(self.parts, self.levels, strict=True)
        return np.sum([effects[part][codes] for part, codes in pairs], axis=0)

    def centered(self, matrix: np.ndarray, weight: np.ndarray, scales: np.ndarray) -> np.ndarray:
        """The matrix less its shrunken level means, and then a row of those means for each level.

        When a coefficient moves along such a column, the levels give way as far as the data let
        them. That is valid for any means, and for these it is as if the levels were integrated out.
        """
        n = len(matrix)
        stacked = np.zeros((n + self.count, matrix.shape[1]), order="F")
        rest, means = stacked[:n], stacked[n:]
        rest[:] = matrix
        # Backfitting, the coarsest term first. Three passes are near enough.
        for term in np.tile(np.argsort(self.sizes), 3):
            codes, part, precision = self.levels[term], self.parts[term], scales[term] ** -2
            sums = scipy.sparse.csr_array((weight, (codes, np.arange(n)))) @ rest
            change = sums - precision * means[part]
            change /= (np.bincount(codes, weight) + precision)[:, None]
            means[part] += change
            rest -= change[codes]
        return stacked

    def _clusters(self, first: int, second: int) -> list[np.ndarray]:
        size = self.sizes[first] + self.sizes[second]
        ends = self.levels[first], self.sizes[first] + self.levels[second]
        links = scipy.sparse.coo_array((np.ones(len(ends[0])), ends), (size, size))
        return np.split(connected_components(links, directed=False)[1], [self.sizes[first]])


class Intercepts:
    """One chain's effects and scales."""

    def __init__(self, terms: Terms, likelihood: Likelihood, rng: np.random.Generator) -> None:
        self.terms, self.likelihood, self.rng = terms, likelihood, rng
        self.effects, self.scales = np.zeros(terms.count), np.exp(rng.normal(size=len(terms.sizes)))

    @property
    def precisions(self) -> np.ndarray:
        """Of each level's prior, at sigma = 1."""
        return np.repeat(self.scales**-2, self.terms.sizes)

    def move(self, linear: np.ndarray, parameters: Parameters, climbing: bool) -> np.ndarray:
        """Returns the new linear predictor. While `climbing`, any gain is accepted."""
        for term in range(len(self.scales)):
            linear = self._move_levels(term, linear, parameters, climbing)
            if not climbing:
                linear = self._move_scale(term, linear, parameters)
        for pair, clusters in self.terms.clusters.items():
            self._trade(pair, clusters, parameters["sigma"])
        if self.likelihood.is_shift_invariant:
            for part, size, scale in zip(
                self.terms.parts, self.terms.sizes, self.scales, strict=True
            ):
                shift = self.rng.normal(0, scale / math.sqrt(size)) - self.effects[part].mean()
                self.effects[part] += shift
                linear = linear + shift
        return linear

    def _move_levels(
        self, term: int, linear: np.ndarray, parameters: Parameters, climbing: bool
    ) -> np.ndarray:
        """A Metropolis step for each level, from Newton's proposal, which is exact for a normal."""
        codes, effects = self.terms.levels[term], self.effects[self.terms.parts[term]]
        prior = (parameters["sigma"] * self.scales[term]) ** -2
        # Newton's proposal cannot leave a flat tail, so one step in ten is short.
        step = np.where(self.rng.random(len(effects)) < 0.1, 0.1, 1.0)

        def view(values: np.ndarray, linear: np.ndarray) -> tuple[np.ndarray, ...]:
            """The log density, and the mean and precision of the proposal from here."""
            slope, curvature = self.likelihood.derivatives(linear, parameters)
            density = np.bincount(codes, self.likelihood.log_density(linear, parameters))
            precision = np.bincount(codes, curvature) + prior
            newton = np.clip((np.bincount(codes, slope) - prior * values) / precision, -3, 3)
            density -= 0.5 * prior * values**2
            return density, values + step * newton, precision / (step * (2 - step))

        density, mean, precision = view(effects, linear)
        normal = self.rng.standard_normal(len(effects))
        proposed = mean + normal / np.sqrt(precision)
        after, back, back_precision = view(proposed, linear + (proposed - effects)[codes])
        reverse = np.log(back_precision / precision) - back_precision * (effects - back) ** 2
        log_ratio = after - density + (0 if climbing else 0.5 * (reverse + normal**2))
        change = (proposed - effects) * (log_ratio > -self.rng.standard_exponential(len(effects)))
        effects += change
        return linear + change[codes]

    def _move_scale(self, term: int, linear: np.ndarray, parameters: Parameters) -> np.ndarray:
        """Once given the effects, and once taking them along (Yu and Meng 2011)."""
        effects = self.effects[self.terms.parts[term]]
        # A half-Cauchy scale is an inverse gamma variance whose rate is gamma.
        rate = self.rng.exponential(1 / (RANDOM_SD_SCALE**-2 + self.scales[term] ** -2))
        rate += 0.5 * (effects @ effects) / parameters["sigma"] ** 2
        scale = math.sqrt(rate / self.rng.standard_gamma((len(effects) + 1) / 2))
        part = effects[self.terms.levels[term]] / scale

        def log_posterior(value: float) -> float:
            density = self.likelihood.log_density(linear + (value - scale) * part, parameters)
            return density.sum() + math.log(value / (RANDOM_SD_SCALE**2 + value**2))

        self.scales[term] = walk(log_posterior, scale, 4 * len(linear), self.rng)
        effects *= self.scales[term] / scale
        return linear + (self.scales[term] - scale) * part

    def _trade(self, pair: tuple[int, int], clusters: list[np.ndarray], sigma: float) -> None:
        """Within a cluster, move a constant from one term to the other. No row notices."""
        sides = list(zip(pair, clusters, (1, -1), strict=True))
        precision = score = np.zeros(1)
        for term, cluster, sign in sides:
            prior = (sigma * self.scales[term]) ** -2
            precision = precision + prior * np.bincount(cluster)
            score = score - sign * prior * np.bincount(
                cluster, self.effects[self.terms.parts[term]]
            )
        shift = self.rng.normal(score / precision, precision**-0.5)
        for term, cluster, sign in sides:
            self.effects[self.terms.parts[term]] += sign * shift[cluster]
