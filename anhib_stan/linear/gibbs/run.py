"""Run the chains: find the clear effects, draw a bank, warm up, and sample until converged."""

import functools
import math
import threading
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController
from tqdm.auto import tqdm

from ...backend.build import executable
from ...backend.diagnostics import Diagnostic, diagnose, failures, superseded
from ...backend.sampler import Run, Sampler
from ...mixture.bank import Bank, BankPosterior, PseudoData, resolved_variance
from ...priors import Prior, Problem
from ..task import Task
from . import tuning
from .chain import Chain, model_of
from .record import Record, tallied_shrinkage
from .state import Shortlist

# The share of a bank that the posterior should use, and how many banks warm-up may try for that.
_LEAST_USED, _MOST_BANKS = 0.2, 6
# The pseudo-data's weight in the first bank. The best was 0.2 to 0.7 on the benchmarks' data, and
# too little costs less than too much.
_FIRST_WEIGHT = 0.2
_PILOT_ITERATIONS = 30
# Draws of each chain from which the pseudo-data are made.
_PSEUDO_DRAWS = 12
# The budget: iterations for each draw go up to the first, and times the cells up to the second.
MOST_THINNING, MOST_CELLS_PER_DRAW = 64, 100_000_000

# Finding the BLAS libraries takes milliseconds.
_blas = functools.cache(ThreadpoolController)


def sample(
    task: Task, predictor: np.ndarray, prior: Prior, problem: Problem, sampler: Sampler
) -> Run:
    """Draws of beta for the task's columns and of all parameters, and the mean shrinkage.

    `predictor` has the user's number for each column.
    """
    workers = sampler.options.get("parallel_chains") or joblib.cpu_count()
    hidden = None if sampler.progress else True
    with (
        # The chains fill the cores, and their matrices are too small to share out.
        _blas().limit(limits=1, user_api="blas"),
        tqdm(desc="Sampling", total=0, leave=False, delay=3, disable=hidden) as bar,
        ThreadPoolExecutor(min(workers, sampler.chains)) as threads,
    ):
        team = _Team(task, prior, problem, sampler, threads, bar)
        try:
            return team.sample(team.warm_up(), predictor)
        finally:
            team.stopped.set()


class _Team:
    """The chains, and what they share between stages."""

    def __init__(
        self,
        task: Task,
        prior: Prior,
        problem: Problem,
        sampler: Sampler,
        threads: Executor,
        bar: tqdm,
    ) -> None:
        self.task, self.prior, self.problem, self.sampler = task, prior, problem, sampler
        self.threads, self.bar, self.stopped = threads, bar, threading.Event()
        self.rng, self.model, pilot = sampler.rng(2), model_of(task), tuning.pilot_tables(task)
        self.chains = [
            Chain(task, self.model, pilot, rng) for rng in self.rng.spawn(sampler.chains)
        ]
        # At first every column is listed, and none trades.
        self.shortlist = Shortlist(self.model.alone, np.full(task.shrunk, -1), np.empty((0, 0)))

    def warm_up(self) -> Bank:
        """A bank that covers the posterior, with each chain settled in it."""
        # On a first call, the bank's Stan program is built while numba compiles the pilot.
        with ThreadPoolExecutor(1) as builder:
            built = builder.submit(executable, self.prior.stan_file, "means")
            self._warm(_PILOT_ITERATIONS // 3)
            data = self._warm(_PILOT_ITERATIONS - _PILOT_ITERATIONS // 3)
            built.result()
        bank = self._renew(data, _FIRST_WEIGHT)
        for attempt in range(1, _MOST_BANKS + 1):
            self._warm(self.sampler.warmup // 3)
            data = self._warm(self.sampler.warmup - self.sampler.warmup // 3)
            reaches = self.task.cap < math.inf or data.sizes.max() < 2 * bank.span[1]
            posterior = bank.posterior(data)
            if attempt == _MOST_BANKS or (reaches and posterior.share_used >= _LEAST_USED):
                break
            bank = self._renew(data, posterior.next_weight(attempt))
        return bank

    def sample(self, bank: Bank, predictor: np.ndarray) -> Run:
        """Double the run until it has converged or its budget is spent."""
        sampler, stages = self.sampler, []
        record = Record(
            self.chains, sampler.total_draws // sampler.chains, list(self.prior.learned)
        )
        thin = sampler.options.get("thin") or 1
        most = min(MOST_THINNING, MOST_CELLS_PER_DRAW / self.model.columns.values.size)
        if not sampler.may_lengthen:
            most = thin
        checks: tuple[Diagnostic, ...] = ()
        while True:
            data, last = self._fill(record, bank, thin), 2 * thin > most
            checks = superseded(checks) + record.diagnose(predictor, thorough=last)
            faults = failures(checks)
            found = {"faults": "; ".join(fault.text for fault in faults)}
            posterior = bank.posterior(data)
            stages.append({"iterations_per_draw": thin, "bank_used": posterior.share_used} | found)
            if last or not faults:
                break
            record.halve()
            thin *= 2
            # The bank's part of the error must fall too.
            bank = self._renew(data, posterior.next_weight(1), growth=math.sqrt(thin))
            self._warm(sampler.warmup // 3)
        stats = {"diverging": record.diverging}
        means = {"kappa": record.shrinkage, "kappa_at_zero": self._shrinkage_at_zero(posterior)}
        return Run(
            {"beta": record.beta} | record.scalars | means,
            stats,
            checks + diagnose("Gibbs", {}, stats),
            records={"stages": stages},
        )

    def _advance(
        self, steps: int, iterations: int, after: Callable[[int, int], None]
    ) -> PseudoData:
        """Advance each chain in steps, with after(chain, step). A few steps give pseudo-data."""

        def work(at: int) -> list[np.ndarray]:
            seen = []
            for step in range(steps):
                if self.stopped.is_set():
                    break
                self.chains[at].advance(self.shortlist, iterations)
                after(at, step)
                if (steps - 1 - step) % -(-steps // _PSEUDO_DRAWS) == 0:
                    seen.append(self.chains[at].uncapped_coefficients())
                self.bar.update(iterations)
            return seen

        self.bar.total += steps * iterations * len(self.chains)
        seen = np.concatenate(list(self.threads.map(work, range(len(self.chains)))))
        return PseudoData.of(seen, self.task.information**-0.5, self.rng)

    def _warm(self, iterations: int) -> PseudoData:
        """Advance without keeping draws, and choose the shortlist again."""
        for chain in self.chains:
            chain.forget()
        data = self._advance(max(iterations, 1), 1, lambda *_: None)
        self.shortlist = tuning.shortlist(
            self.task, self.model.alone, tallied_shrinkage(self.chains)
        )
        return data

    def _fill(self, record: Record, bank: Bank, thin: int) -> PseudoData:
        start, record.filled = record.filled, record.length
        return self._advance(
            record.length - start, thin, lambda at, step: record.keep(at, start + step, bank)
        )

    def _renew(self, data: PseudoData, weight: float, growth: float = 1) -> Bank:
        """Draw a bank, and move each chain to its own part of it."""
        task, sampler = self.task, self.sampler
        # So low that all the variances below the grid are together too small to see.
        smallest = data.se * min(1, 3 / task.shrunk**0.25)
        largest = 3 * (task.cap if task.cap < math.inf else max(data.sizes.max(), 1))
        options = {name: value for name, value in sampler.options.items() if name != "thin"}
        size, seed = int(np.clip(growth * sampler.draws, 250, 4000)), int(self.rng.integers(2**31))
        nuts = Sampler(sampler.chains, size, 150, seed, False, options)
        bank = Bank.draw(self.prior, self.problem, nuts, data, weight, (smallest, largest))
        chance = bank.posterior(data).by_draw.reshape(len(self.chains), -1, *bank.log_mass.shape)
        for at, chain in enumerate(self.chains):
            mixture, own = bank.mixture[at * size : (at + 1) * size], chance[at, -1, at] + 1e-300
            tables = tuning.bank_tables(task, mixture, bank.log_mass[at], chain.variances)
            chain.adopt(
                tables, resolved_variance(mixture), self.rng.choice(size, p=own / own.sum())
            )
        return bank

    def _shrinkage_at_zero(self, posterior: BankPosterior) -> np.ndarray:
        """E[kappa] of a coefficient whose estimate is 0."""
        variance = np.concatenate([chain.tables.variance for chain in self.chains])
        weight = np.concatenate([chain.tables.weight for chain in self.chains])
        kappa = 1 / (1 + variance * self.task.information)
        return posterior.chance @ np.average(kappa, 1, weight * np.sqrt(kappa))
