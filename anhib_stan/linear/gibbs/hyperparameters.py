"""The hyperparameter sample that the chains move in: drawing it, and judging what it covers."""

import math
from typing import Any

import numpy as np

from ...backend.diagnostics import MIN_ESS_PER_CHAIN, Diagnostic, part_of, superseded
from ...backend.sampler import Sampler
from ...mixture.particles import (
    HyperparameterSample,
    ParticlePosterior,
    PseudoData,
)
from ...priors import Prior, Problem
from . import tuning
from .chain import Chain

_SOURCE = "hyperparameter sample"
# Warm-up aims for a posterior that uses this share of the particles.
_AMPLE_SHARE = 0.2
# The pseudo-data's weight in the first sample. The best was 0.2 to 0.7 on the benchmarks' data, and
# too little costs less than too much.
_FIRST_WEIGHT = 0.2


class Hyperparameters:
    """A regression with no shrunk column has none, and then nothing here has any work."""

    def __init__(
        self,
        prior: Prior,
        problem: Problem,
        sampler: Sampler,
        chains: list[Chain],
        rng: np.random.Generator,
    ) -> None:
        self.prior, self.problem, self.sampler = prior, problem, sampler
        self.task, self.chains, self.rng = chains[0].task, chains, rng
        self.sample: HyperparameterSample | None = None
        # Of the NUTS runs behind all samples, and the tables of the last one.
        self.diagnostics: tuple[Diagnostic, ...] = ()
        self.records: dict[str, list[dict[str, Any]]] = {}
        self._data: PseudoData | None = None
        self._posterior: ParticlePosterior | None = None

    def observe(self, coefficients: np.ndarray) -> None:
        """Take note of where the chains are, from some draws."""
        if self.task.shrunk:
            self._data = PseudoData.of(coefficients, self.task.information**-0.5, self.rng)
            self._posterior = self.sample.posterior(self._data) if self.sample else None

    def renew(self, attempt: int, growth: float = 1) -> None:
        """Draw a sample about the chains, and move each to its own part of it."""
        if self._data is None:
            return
        task, sampler, data = self.task, self.sampler, self._data
        weight = self._posterior.next_weight(attempt) if self._posterior else _FIRST_WEIGHT
        # So low that all the variances below the grid are together too small to see.
        smallest = data.se * min(1, 3 / task.shrunk**0.25)
        largest = 3 * (task.cap if task.cap < math.inf else max(data.sizes.max(), 1))
        options = {name: value for name, value in sampler.options.items() if name != "thin"}
        size, seed = int(np.clip(growth * sampler.draws, 250, 4000)), int(self.rng.integers(2**31))
        nuts = Sampler(sampler.chains, size, 150, seed, False, options)
        sample, run = HyperparameterSample.draw(
            self.prior, self.problem, nuts, data, weight, (smallest, largest)
        )
        self.sample, self.records = sample, run.records
        self.diagnostics = superseded(self.diagnostics) + part_of(_SOURCE, run.diagnostics)
        chance = sample.posterior(data).by_draw.reshape(
            len(self.chains), -1, len(self.chains), size
        )
        for at, chain in enumerate(self.chains):
            mixture, own = sample.mixture[at * size : (at + 1) * size], chance[at, -1, at] + 1e-300
            mixture = tuning.refined(mixture, task.group_size.max())
            tables = tuning.particle_tables(task, mixture, sample.log_mass[at], chain.variances)
            chain.adopt(
                tables, mixture.resolved().variance, self.rng.choice(size, p=own / own.sum())
            )

    @property
    def share_used(self) -> float:
        return self._posterior.share_used if self._posterior else 1.0

    @property
    def is_ample(self) -> bool:
        return self.share_used >= _AMPLE_SHARE and self._overreach < 1

    def diagnose_coverage(self) -> tuple[Diagnostic, ...]:
        """Whether the posterior rests on enough particles, and lies within their grid."""
        if not self._posterior:
            return ()
        used = self.share_used * len(self._posterior.log_mass)
        wanted = MIN_ESS_PER_CHAIN * min(len(self.chains), 4)
        few = f"the posterior rests on {used:.0f} particles" + f", below {wanted}" * (used < wanted)
        reach = self._overreach
        far = f"the largest coefficient is {reach:.2g} times what the prior's grid resolves"
        return (
            Diagnostic(_SOURCE, "particles", used, used < wanted, few, "more draws"),
            Diagnostic(_SOURCE, "reach", reach, reach >= 1, far, "a longer warmup"),
        )

    def shrinkage_at_zero(self) -> np.ndarray:
        """E[kappa] of a coefficient whose estimate is 0."""
        if not self._posterior:
            return np.array(1.0)
        variance = np.concatenate([chain.tables.variance for chain in self.chains])
        weight = np.concatenate([chain.tables.weight for chain in self.chains])
        kappa = 1 / (1 + variance * self.task.information)
        return self._posterior.chance @ np.average(kappa, 1, weight * np.sqrt(kappa))

    @property
    def _overreach(self) -> float:
        """The largest coefficient over the most that the grid resolves. A cap is always within."""
        if self._data is None or self.sample is None or self.task.cap < math.inf:
            return 0.0
        return float(self._data.sizes.max() / (2 * self.sample.span[1]))
