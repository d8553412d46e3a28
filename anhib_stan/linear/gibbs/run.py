"""Run the chains: find the clear effects, sample the hyperparameters, warm up, and converge."""

import math
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
from tqdm.auto import tqdm

from ...backend.build import executable
from ...backend.diagnostics import Diagnostic, failures, superseded
from ...backend.sampler import Run, Sampler
from ...backend.threads import one_blas_thread
from ...priors import Prior, Problem
from ..task import Task
from .ensemble import Ensemble
from .hyperparameters import Hyperparameters
from .record import Record

# The pilot's three stages each have this many iterations.
_PILOT_ITERATIONS = 10
# How many hyperparameter samples warm-up may try.
_MOST_SAMPLES = 6
# The budget: iterations for each draw go up to the first, and times the cells up to the second.
MOST_THINNING, MOST_CELLS_PER_DRAW = 64, 100_000_000


def sample(
    task: Task,
    predictor: np.ndarray,
    names: list[str],
    prior: Prior,
    problem: Problem,
    sampler: Sampler,
) -> tuple[Run, str]:
    """Draws of beta for the task's columns and of the scalars `names`, and the route taken.

    The run also has the mean shrinkage. `predictor` has the user's number for each column.
    """
    workers = sampler.options.get("parallel_chains") or joblib.cpu_count()
    hidden, rng = None if sampler.progress else True, sampler.rng(2)
    with (
        # The chains fill the cores, and their matrices are too small to share out.
        one_blas_thread(),
        tqdm(desc="Sampling", total=0, leave=False, delay=3, disable=hidden) as bar,
        ThreadPoolExecutor(min(workers, sampler.chains)) as threads,
    ):
        ensemble = Ensemble(task, rng.spawn(sampler.chains), threads, bar)
        hyperparameters = Hyperparameters(prior, problem, sampler, ensemble.chains, rng)
        try:
            _warm_up(ensemble, hyperparameters, sampler.warmup)
            run = _converge(ensemble, hyperparameters, sampler, names, predictor)
        finally:
            ensemble.stopped.set()
    return run, ensemble.plan.route


def _warm_up(ensemble: Ensemble, hyperparameters: Hyperparameters, warmup: int) -> None:
    """Until the chains have settled in a hyperparameter sample that covers the posterior."""
    # On a first call, the prior's Stan program is built while numba compiles the pilot.
    with ThreadPoolExecutor(1) as builder:
        if ensemble.task.shrunk:
            builder.submit(executable, hyperparameters.prior.stan_file, "means")
        ensemble.warm(_PILOT_ITERATIONS, climbing=True)
        ensemble.warm(_PILOT_ITERATIONS)
        hyperparameters.observe(ensemble.warm(_PILOT_ITERATIONS))
    for attempt in range(_MOST_SAMPLES):
        hyperparameters.renew(attempt)
        ensemble.warm(warmup // 3)
        hyperparameters.observe(ensemble.warm(warmup - warmup // 3, judge=True))
        if hyperparameters.is_ample:
            break


def _converge(
    ensemble: Ensemble,
    hyperparameters: Hyperparameters,
    sampler: Sampler,
    names: list[str],
    predictor: np.ndarray,
) -> Run:
    """Double the run until it has converged or its budget is spent."""
    record = Record(ensemble.chains, sampler.total_draws // sampler.chains, names)
    thin, stages = sampler.options.get("thin") or 1, []
    most = min(MOST_THINNING, MOST_CELLS_PER_DRAW / max(ensemble.task.matrix.size, 1))
    most = most if sampler.may_lengthen else thin
    checks: tuple[Diagnostic, ...] = ()

    def keep(at: int, step: int) -> None:
        record.keep(at, record.filled + step, hyperparameters.sample)

    while True:
        beta, uncapped = ensemble.advance(record.length - record.filled, thin, keep)
        hyperparameters.observe(uncapped)
        last = 2 * thin > most
        found = record.diagnose(predictor, thorough=last) + hyperparameters.diagnose_coverage()
        checks = superseded(checks) + found
        stages.append(
            {
                "iterations_per_draw": thin,
                "route": ensemble.plan.route,
                "progress": ensemble.progress,
                "particles_used": hyperparameters.share_used,
                "faults": "; ".join(row.text for row in failures(found)),
            }
        )
        if last or not failures(found):
            break
        record.halve()
        thin *= 2
        # The hyperparameter sample's part of the error must fall too.
        hyperparameters.renew(1, growth=math.sqrt(thin))
        ensemble.warm(sampler.warmup // 3, judge=True, earlier=beta)
    means = {
        "kappa": record.shrinkage(sampler.rng(3)),
        "kappa_at_zero": hyperparameters.shrinkage_at_zero(),
    }
    return Run(
        record.draws | means,
        {"diverging": record.diverging},
        checks + hyperparameters.diagnostics,
        records={"stages": stages} | hyperparameters.records,
    )
