"""Which sampler runs, and the run under NUTS."""

import dataclasses
import functools
import logging
import math
from typing import Any, NamedTuple

import numpy as np

from ..backend.diagnostics import failures, superseded
from ..backend.sampler import Run, Sampler, climb
from ..priors import Prior, Problem
from .collinear import collinear_sets
from .design.frames import check_size
from .design.scaling import Scaled
from .families import Family, Specification
from .task import Task, dense

# "auto" starts with NUTS up to these sizes.
NUTS_PREDICTORS, NUTS_OBSERVATIONS = 15, 2000
# NUTS starts at 0 on the link's scale, and took 30 to 130 s to reach and sample counts of 1e8.
_FARTHEST_FOR_NUTS = 7.0
# NUTS is refused past these, where a gradient takes tenths of a second.
MAX_NUTS_PREDICTORS, MAX_NUTS_SIDE = 20_000, 2000
MAX_NUTS_CELLS, MAX_NUTS_DRAWS = 200_000_000, 100_000_000
# Past this many cells NUTS shows its progress, and past this many predictors it is not repeated
# and takes at most 2^8 steps for a draw.
_SLOW_CELLS, _MANY_PREDICTORS = 10_000, 200
# A mode this far below the highest, in log density, gets no chain.
_NEGLIGIBLE_DROP = 20.0
# The most numbers that the Gibbs sampler keeps for beta: 1.6 GB in single precision.
MAX_COEFFICIENT_DRAWS = 401_000_000

log = logging.getLogger("anhib_stan")


class Choice(NamedTuple):
    sampler: str
    reason: str
    may_switch: bool = False


def choose(
    asked: str, family: Family, prior: Prior, task: Task, sampler: Sampler, draws_asked: bool
) -> Choice:
    """The sampler to start with, once the problem is known to be within its limits."""
    choice = _choose(asked, family, prior, task)
    if task.levels:
        check_size(
            "X, which random intercepts make dense,", math.prod(task.matrix.shape), task.shrunk
        )
    if choice.sampler == "nuts":
        check_nuts(task, sampler)
    else:
        _thin_to_fit(
            sampler,
            task.matrix.shape[1] + sum(int(codes.max()) + 1 for codes in task.levels),
            draws_asked,
        )
    return choice


def _thin_to_fit(settings: Sampler, width: int, asked: bool) -> None:
    """Keep fewer draws where those of beta would not fit."""
    most = max(1, MAX_COEFFICIENT_DRAWS // (max(width, 1) * settings.chains))
    if settings.total_draws > most * settings.chains:
        log.warning("Each chain keeps %d draws, since more of beta would pass 1.6 GB.", most)
        if asked:
            settings.options["thin"] = -(-settings.draws // most)
        else:
            settings.draws = most


def _choose(asked: str, family: Family, prior: Prior, task: Task) -> Choice:
    """The sampler to start with."""
    if asked != "auto":
        return Choice(asked, "it was asked for")
    if task.levels:
        return Choice("gibbs", "there are random intercepts")
    if not task.shrunk:
        return Choice("gibbs", "no column is shrunk")
    if prior.has_atom:
        return Choice("gibbs", "the prior has an atom at zero")
    if task.scales < task.shrunk:
        return Choice("gibbs", "there are groups")
    if task.shrunk > NUTS_PREDICTORS or 2 * task.matrix.shape[1] > task.observations:
        return Choice("gibbs", "there are many predictors")
    if task.observations > NUTS_OBSERVATIONS:
        return Choice("gibbs", "there are many rows")
    if _largest_t(task) > family.clearest_for_nuts:
        return Choice("gibbs", "an effect is very clear")
    if task.cap < math.inf and np.abs(task.response).max() > _FARTHEST_FOR_NUTS:
        return Choice("gibbs", "the counts are large")
    if collinear_sets(task):
        return Choice("gibbs", "nearly collinear predictors matter")
    return Choice("nuts", "the problem is small", may_switch=True)


def _largest_t(task: Task) -> float:
    root = np.sqrt(task.weight)
    matrix, response = root[:, None] * dense(task.matrix), root * task.response
    inverse = np.linalg.pinv(matrix)
    beta = inverse @ response
    sigma = np.linalg.norm(response - matrix @ beta) / np.sqrt(task.observations - len(beta))
    if task.likelihood is None and task.sigma_prior is None:
        sigma = task.sigma
    errors = np.linalg.norm(inverse, axis=1) * max(sigma, 1e-100)
    return float(np.abs(beta / errors)[: task.shrunk].max())


def check_nuts(task: Task, sampler: Sampler) -> None:
    """Refuse what NUTS would take hours over, or could not read back."""
    n, p = task.matrix.shape[0], task.shrunk
    if task.levels or not p:
        cause = "random intercepts" if task.levels else "a model with no shrunk column"
        raise ValueError(f"sampler='nuts' does not serve {cause}. Leave sampler='auto'.")
    if p > MAX_NUTS_PREDICTORS or min(n, p) > MAX_NUTS_SIDE or n * p > MAX_NUTS_CELLS:
        raise ValueError(
            f"X has {n:,} rows and {p:,} predictors. The limits of NUTS are "
            f"{MAX_NUTS_PREDICTORS:,} predictors, {MAX_NUTS_SIDE:,} for the smaller of the two, "
            f"and {MAX_NUTS_CELLS:,} cells. Use the Gibbs sampler."
        )
    if (size := p * sampler.total_draws) > MAX_NUTS_DRAWS:
        raise ValueError(
            f"{p:,} predictors times {sampler.total_draws:,} draws would take "
            f"{size * 60 / 1e9:.0f} GB to read, and the limit is {MAX_NUTS_DRAWS:,} numbers. "
            "Pass fewer draws, or thin."
        )


def sample(
    choice: Choice,
    family: Family,
    scaled: Scaled,
    model: Specification,
    prior: Prior,
    sampler: Sampler,
) -> tuple[Run, dict[str, str | int]]:
    """A run whose `beta` has every column of the task, and the sampler that made it."""
    task = model.task
    problem = Problem(task.scales, max(1, round(task.observations)), task.information)
    names = [*prior.learned * bool(task.shrunk), *family.parameters]
    names += ["sigma"] * (task.sigma_prior is not None)
    described: dict[str, str | int] = {"exact_zeros": 0}
    run = None
    if choice.sampler == "nuts":
        run = _nuts(scaled, model, names, prior, problem, sampler, retry=not choice.may_switch)
        failed = failures(run.diagnostics) and (sampler.is_ample or run.stats["diverging"].any())
        if failed and choice.may_switch:
            choice = Choice("gibbs", "NUTS did not converge")
    if choice.sampler == "gibbs":
        # numba takes a third of a second to import.
        from .gibbs.run import sample as gibbs

        later, described["route"] = gibbs(task, scaled.predictor, names, prior, problem, sampler)
        run = _after(run, later) if run else later
        described["exact_zeros"] = int(bool(task.shrunk) and prior.has_atom)
    assert run
    if task.shrunk:
        described["prior_definition"] = prior.definition(problem)
    if task.likelihood:
        task.likelihood.review(_linear_predictors(task, run))
    return run, described | {"sampler": choice.sampler, "sampler_reason": choice.reason}


def _after(failed: Run, run: Run) -> Run:
    """`run`, with the record of the one that it replaces."""
    runs = [row | {"kept": 0} for row in failed.records["runs"]] + run.records["runs"]
    diagnostics = superseded(failed.diagnostics) + run.diagnostics
    return dataclasses.replace(run, diagnostics=diagnostics, records=run.records | {"runs": runs})


def _linear_predictors(task: Task, run: Run) -> np.ndarray:
    """A row for each of a few draws."""
    few = 0, slice(None, None, -(-run.stats["diverging"].shape[1] // 10))
    linear, start = (task.matrix @ run.variables["beta"][few].T).T, 0
    for codes in task.levels:
        linear += run.variables["random_effect"][few][:, start + codes]
        start += codes.max() + 1
    return linear


def _starts(task: Task, prior: Prior, setup: str, data: dict[str, Any]) -> list[dict[str, Any]]:
    """The modes that matter, reached from 0 and from least squares on any collinear columns."""
    if not (sets := collinear_sets(task)):
        return []
    scales = np.unique(task.group_index)
    is_free = np.isin(scales, np.concatenate(sets))
    # The local scales' parameters are about standard normal, so the last start is far in the tail.
    found = climb(
        prior.stan_file, setup, data, [{"w": size * is_free} for size in (0.0, 6.0, 12.0)]
    )
    highest = max(height for height, _ in found)
    return [place for height, place in found if height > highest - _NEGLIGIBLE_DROP]


def _nuts(
    scaled: Scaled,
    model: Specification,
    names: list[str],
    prior: Prior,
    problem: Problem,
    sampler: Sampler,
    retry: bool,
) -> Run:
    task = model.task
    data = prior.stan_data(problem) | model.stan_data()
    many, tuning = task.shrunk > _MANY_PREDICTORS, dict(model.tuning)
    # A long run is not repeated if it diverges, so it starts out careful.
    adapt_delta = max(prior.regression_adapt_delta, tuning.pop("adapt_delta"), 0.8 * many)
    tuning |= {"slow": task.matrix.size > _SLOW_CELLS, "max_treedepth": 8 if many else 10}
    if starts := _starts(task, prior, model.setup, data):
        tuning["inits"] = [starts[at % len(starts)] for at in range(sampler.chains)]

    def gathered(drawn: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        parts = [drawn["beta"], *[drawn["unshrunk"] for _ in task.unshrunk_precision[:1]]]
        scalars = {name: drawn[name].reshape(parts[0].shape[:2]) for name in names}
        return {"beta": np.concatenate(parts, axis=2)} | scalars

    def watched(drawn: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        found = gathered(drawn)
        level = found["beta"][..., scaled.predictor < 0].sum(axis=2)
        return found | {"beta": scaled.by_predictor(found["beta"]), "intercept": level}

    run = sampler.converge(
        functools.partial(sampler.sample, prior.stan_file, model.setup, data, **tuning),
        watched,
        adapt_delta,
        retry=retry and not many,
    )
    means = {name: run.variables[name].mean(axis=(0, 1)) for name in ("kappa", "kappa_at_zero")}
    return dataclasses.replace(run, variables=gathered(run.variables) | means)
