"""Fit a sparse regression."""

from typing import Any

import numpy as np

from ..backend.sampler import Sampler
from ..inputs import check_flag, check_name
from ..labels import dump_label
from ..priors import Prior, Problem, as_prior
from ..result import Result, keeps_draws, make_result
from . import samplers
from .design.frames import take_rows
from .design.reading import Given, read, read_groups
from .design.scaling import Scaled
from .families import FAMILIES, Options
from .results.packing import pack
from .results.posterior import is_survival
from .results.prediction import for_prediction


def regression(
    X: Any = None,
    y: Any = None,
    prior: str | Prior = "anhib",
    sigma: float | str | None = None,
    family: str | None = None,
    standardize: bool = True,
    seed: int | None = None,
    *,
    formula: str | None = None,
    data: Any = None,
    offset: Any = None,
    weights: Any = None,
    trials: Any = None,
    event: Any = None,
    missing: str = "raise",
    held_out: Any = None,
    groups: Any = None,
    unshrunk: Any = (),
    intercept: bool = True,
    slab_scale: float | None = None,
    sampler: str = "auto",
    chains: int = 4,
    draws: int | None = None,
    warmup: int = 150,
    keep_draws: bool | None = None,
    progress: bool = True,
    **options: Any,
) -> Result:
    """The posterior of a regression in which most coefficients are near 0.

    Args:
        X: A matrix, a sparse matrix or a data frame of predictors; or a formula.
        y: The response, matched to X by label if both have a pandas index; or the formula's data.
        prior: A name from `PRIORS`, or a prior object.
        sigma: The noise sd; or "jeffreys" for p(sigma^2) = 1 / sigma^2; or None for a flat prior
            on sigma^2.
        family: "gaussian", "student_t", "bernoulli", "binomial", "poisson", "negative_binomial"
            or "cox". The default is "gaussian", or "bernoulli" for an outcome of two labels.
        standardize: Whether the prior applies to columns scaled to sd 1, or to them as they are.
            Results are in your units either way.
        seed: Makes the result repeatable.
        formula: The formula, if it is passed by name.
        data: The formula's data, if they are passed by name.
        offset: Added to the linear predictor, such as the log of an exposure.
        weights: How many times each row counts.
        trials: For the binomial family, where y counts the successes. Like `offset` and
            `weights`, it may be a number, a vector or the name of a column of the data.
        event: For survival times, 1 where the event was seen and 0 where y is censored.
        missing: "drop" leaves out the rows with a missing value, which are otherwise refused.
        held_out: A mask of rows to score and not to fit. Their log predictive densities go in the
            result's group `held_out`.
        groups: A label for each column or term, as a sequence or a mapping. The columns of a
            group share one local scale. By default each factor and each term is a group.
        unshrunk: Columns or terms to leave out of the prior, by name, or by position for a matrix.
            True leaves out all of them.
        intercept: Whether there is an intercept. It is never shrunk.
        slab_scale: For 0/1 outcomes and counts, the bound on the prior sd of a standardised
            coefficient. By default it is the square root of the number of events, from 1 to 15.
        sampler: "nuts", "gibbs", or "auto" to choose by the problem.
        draws: Draws per chain: by default 1,000, or as many as fit past 100,000 predictors.
        keep_draws: Whether to keep the pointwise log-likelihood and posterior predictive draws.
            By default they are kept up to 25 million numbers each.
        progress: Whether long work shows a progress bar.
        options: Passed to CmdStanPy's `sample`. The Gibbs sampler obeys `thin` and
            `parallel_chains`, and hands the others to the NUTS run that proposes its
            hyperparameters.
    """
    prior = as_prior(prior)
    # A prior that serves no regression says so here.
    if not prior.scale_mixture:
        prior.stan_data(Problem(1, 1))
    check_name("sampler", sampler, ["auto", "nuts", "gibbs"])
    if formula is not None and (X is not None or not isinstance(formula, str)):
        raise TypeError("formula must be text such as 'y ~ a + b', and goes in place of X.")
    X = X if formula is None else formula
    if data is not None and (y is not None or not isinstance(X, str)):
        raise TypeError("data goes with a formula, in place of y.")
    settings = Sampler(chains, 1000 if draws is None else draws, warmup, seed, progress, options)
    standardize = check_flag("standardize", standardize)
    named = None if family is None else FAMILIES[check_name("family", family, FAMILIES)]
    has_baseline = not (named is None or named.has_intercept)
    intercept = check_flag("intercept", intercept)

    per_row = dict(offset=offset, weights=weights, trials=trials, event=event, held_out=held_out)
    drop_missing = check_name("missing", missing, ["raise", "drop"]) == "drop"
    usable, dropped = Given.of(X, y if data is None else data, per_row).usable(drop_missing)
    binary = None if named is None else named.predicts_mean(has_trials=False)
    given = read(usable, unshrunk, intercept, has_baseline, binary)
    family = family or ("bernoulli" if given.outcome_levels else "gaussian")
    kind, own = FAMILIES[family], Options(sigma, slab_scale, trials, event=event)
    for name, value in own._asdict().items():
        if value is not None and name not in kind.takes:
            raise ValueError(f"{name} has no meaning for family={family!r}. Leave it out.")
    if is_survival(kind) and event is None:
        raise ValueError(f"family={family!r} needs event. Pass event=1 if no time is censored.")
    kind.check(given.rows, given.labels)
    grouping, used = read_groups(groups, given.design), ~given.held_out
    rows, matrix = given.rows.take(used).merged(take_rows(given.fitted_matrix, used))
    scaled = Scaled.of(given, matrix, rows.weight, standardize, kind.has_intercept)
    membership = grouping[0][given.fitted_design.sources] if grouping else np.arange(scaled.width)
    model = kind.model(scaled, rows, _group_index(scaled, membership), own)

    choice = samplers.choose(sampler, kind, prior, model.task, settings, draws is not None)
    keep = not is_survival(kind) and keeps_draws(
        keep_draws, len(given.labels), settings.total_draws, "the posterior predictive"
    )
    run, sampled = samplers.sample(choice, kind, scaled, model, prior, settings)

    variables, coords, described = pack(
        given, grouping, scaled, kind, model, run, settings.rng(), keep
    )
    described |= {"family": family, "standardize": int(standardize)} | sampled | dropped
    described |= {"rows_held_out": int(given.held_out.sum())} | for_prediction(offset, trials)
    described["local_scales"] = model.task.scales
    described["local_scales_by"] = "term or column" if groups is None else "group of terms"
    if usable.formula:
        described["response"] = usable.formula.response
    if given.outcome_levels:
        described["outcome_levels"] = dump_label(given.outcome_levels)
    return make_result("regression", prior, settings, run, variables, coords, **described)


def _group_index(scaled: Scaled, membership: np.ndarray) -> np.ndarray:
    """For each shrunk column, the first column of its group."""
    groups = membership[scaled.predictor[: scaled.shrunk]]
    _, first, same = np.unique(groups, return_index=True, return_inverse=True)
    return first[same]
