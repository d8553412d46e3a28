"""The chains together: advancing them in threads, and what they learn in warm-up."""

import dataclasses
import threading
from collections.abc import Callable
from concurrent.futures import Executor

import numpy as np
from tqdm.auto import tqdm

from ...backend.threads import wait_for
from ..task import Task
from . import tuning
from .chain import Chain
from .plan import SURROGATE, Plan
from .record import tallied_shrinkage

# Draws of each chain and stage that give the pseudo-data and the surrogate.
_SUMMARY_DRAWS = 25
# Random weights take over if a transition under the surrogate goes less than this share of the way.
# It is about 0.1 on ovarian, and over 0.6 on separable 150 x 20 data.
_LEAST_PROGRESS = 0.25


class Ensemble:
    """The chains begin far apart: every other one at a least-squares fit, and the rest at 0."""

    def __init__(
        self, task: Task, rngs: list[np.random.Generator], threads: Executor, bar: tqdm
    ) -> None:
        self.task, self.threads, self.bar, self.stopped = task, threads, bar, threading.Event()
        self.plan, pilot = Plan.first(task), tuning.pilot_tables(task)
        self.chains = [Chain(self.plan, pilot, rng) for rng in rngs]
        for chain in self.chains[1::2]:
            chain.state.component[:] = tuning.least_squares_start(task, self.plan.collinear)

    @property
    def progress(self) -> float:
        """See `Stride.progress`."""
        return float(np.mean([chain.stride.progress for chain in self.chains]))

    def advance(
        self, steps: int, iterations: int, after: Callable[[int, int], None]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Advance each chain in steps, with after(chain, step).

        For a few steps, returns the coefficients and `Chain.uncapped_coefficients`.
        """

        def work(at: int) -> list[tuple[np.ndarray, np.ndarray]]:
            chain, seen = self.chains[at], []
            for step in range(steps):
                if self.stopped.is_set():
                    break
                chain.advance(iterations)
                after(at, step)
                if (steps - 1 - step) % -(-steps // _SUMMARY_DRAWS) == 0:
                    seen.append((chain.state.beta.copy(), chain.uncapped_coefficients()))
                self.bar.update(iterations)
            return seen

        self.bar.total += steps * iterations * len(self.chains)
        working = [self.threads.submit(work, at) for at in range(len(self.chains))]
        seen = [pair for own in wait_for(working) for pair in own]
        return np.array([beta for beta, _ in seen]), np.array([uncapped for _, uncapped in seen])

    def warm(
        self,
        iterations: int,
        *,
        climbing: bool = False,
        judge: bool = False,
        earlier: np.ndarray | None = None,
    ) -> np.ndarray:
        """Advance without keeping draws, and plan the next stage. Returns uncapped coefficients.

        While `climbing` no surrogate is fixed yet. With `judge`, one that did badly is given up.
        `earlier` are further draws of the coefficients to take it over.
        """
        for chain in self.chains:
            chain.forget()
            chain.is_adapting = True
        beta, uncapped = self.advance(max(iterations, 1), 1, lambda *_: None)
        plan = self.plan
        if plan.route == SURROGATE and judge and self.progress < _LEAST_PROGRESS:
            plan = plan.given_weights()
        if plan.terms:
            weight = np.mean([chain.information() for chain in self.chains], axis=0)
            scales = [chain.intercepts.scales for chain in self.chains if chain.intercepts]
            plan = plan.recentered(weight, np.median(scales, axis=0))
        if plan.route == SURROGATE and not climbing:
            plan = plan.expanded(beta if earlier is None else np.vstack([earlier, beta[::4]]))
        shortlist = tuning.shortlist(self.task, tallied_shrinkage(self.chains))
        self.plan = dataclasses.replace(plan, shortlist=shortlist)
        for chain in self.chains:
            chain.follow(self.plan)
            chain.is_adapting = False
        return uncapped
