"""From a run to the groups of a result, in the user's units."""

import itertools
from typing import Any

import numpy as np
import pandas as pd

from ...backend.sampler import Run
from ...labels import coordinate, encode_labels
from ...result import DRAW_DIMS
from ..design.reading import Data
from ..design.scaling import Scaled
from ..draws import BLOCK
from ..families import Family, Specification
from ..task import Task
from .prediction import linear_predictor

# Credible sets are sought among this many predictors, whose correlations the result keeps.
MOST_CANDIDATES = 500
# Each block of draws takes a pass over X, which so many draws make up for.
_FEWEST_AT_ONCE = 100


def pack(
    given: Data,
    grouping: tuple[np.ndarray, pd.Index] | None,
    scaled: Scaled,
    family: Family,
    model: Specification,
    run: Run,
    rng: np.random.Generator | None,
) -> tuple[dict[str, Any], dict[str, np.ndarray], dict[str, Any]]:
    """The result's groups, coordinates and attributes. With `rng` it has the pointwise groups."""
    task, drawn = model.task, dict(run.variables)
    columns, kappa, at_zero = (drawn.pop(name) for name in ("beta", "kappa", "kappa_at_zero"))
    shrinkage = np.append(kappa, np.zeros(len(scaled.is_intercept)))
    predictors = {"shrinkage": ("predictor", scaled.by_predictor(shrinkage, 1.0))}
    spreads = np.append(scaled.spreads, np.ones(len(scaled.is_intercept))) * scaled.scales
    predictors["spread"] = ("predictor", scaled.by_predictor(spreads, 1.0))
    predictors |= _candidates(task, scaled, columns)
    constants: dict[str, Any] = given.design.variables() | encode_labels(
        given.labels, "observation"
    )
    if grouping:
        constants |= encode_labels(grouping[1], "group")
        direction = _directions(task, scaled, grouping[0], columns.mean(axis=(0, 1), dtype=float))
        predictors |= {
            "membership": ("predictor", grouping[0]),
            "direction": ("predictor", direction),
        }

    level, beta = scaled.coefficients(columns, model.unit)
    level += model.origin
    if "sigma" in drawn:
        drawn["sigma"] = model.unit * drawn["sigma"]
    posterior: dict[str, Any] = {"beta": ((*DRAW_DIMS, "predictor"), beta)}
    if given.intercept:
        posterior["intercept"] = (DRAW_DIMS, level)
    per_row = {
        "offset": (given.rows.offset, 0),
        "weights": (given.rows.weight, 1),
        "trials": (given.rows.trials, 1),
    }
    constants |= {
        name: ("observation", values.copy())
        for name, (values, usual) in per_row.items()
        if (values != usual).any()
    }
    groups = {
        "posterior": posterior | {name: (DRAW_DIMS, values) for name, values in drawn.items()},
        "observed_data": {"y": ("observation", given.rows.y.copy())},
        "constant_data": constants,
        "predictors": predictors,
    }
    if rng:
        groups |= _pointwise(given, family, level, beta, drawn, model.described, rng)
    described: dict[str, Any] = model.described | {"shrinkage_at_zero": float(at_zero)}
    if given.own_intercept is not None:
        described["intercept_predictor"] = given.own_intercept
    coords = {
        "predictor": coordinate(given.design.predictors),
        "observation": coordinate(given.labels),
    }
    return groups, coords, described


def _pointwise(
    given: Data,
    family: Family,
    level: np.ndarray,
    beta: np.ndarray,
    drawn: dict[str, np.ndarray],
    known: dict[str, float],
    rng: np.random.Generator,
) -> dict[str, Any]:
    """The log-likelihood and a replicate of y for each draw, a block of draws at a time."""
    rows, dims = given.rows, (*DRAW_DIMS, "observation")
    log_density, replicates = (np.empty((*level.shape, len(rows.y))) for _ in range(2))
    height = max(_FEWEST_AT_ONCE, BLOCK // len(rows.y))
    for chain, start in itertools.product(range(len(level)), range(0, level.shape[1], height)):
        at = chain, slice(start, start + height)
        own = known | {name: values[at][:, None] for name, values in drawn.items()}
        linear = linear_predictor(given.matrix, beta[at]).T + level[at][:, None] + rows.offset
        log_density[at] = rows.weight * family.log_density(rows.y, linear, rows.trials, own)
        replicates[at] = family.replicate(linear, rows.trials, own, rng)
    return {
        "log_likelihood": {"y": (dims, log_density)},
        "posterior_predictive": {"y": (dims, replicates)},
    }


def _candidates(task: Task, scaled: Scaled, columns: np.ndarray) -> dict[str, Any]:
    """The predictors with the largest effects, with their correlations."""
    shrunk = columns[..., : task.shrunk]
    size = np.einsum("cdj,cdj->j", shrunk, shrunk) * scaled.spreads**2
    chosen = np.sort(np.argsort(-size)[:MOST_CANDIDATES])
    return {
        "candidate_predictor": ("candidate", scaled.predictor[chosen]),
        "correlation": (
            ("candidate", "other_candidate"),
            task.correlations(chosen, chosen).astype(np.float32),
        ),
    }


def _directions(task: Task, scaled: Scaled, membership: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Weights that sum a group's coefficients to its effect along its own mean fit.

    The mean of that effect is the sd, over the rows, of the group's part of the linear predictor.
    """
    direction, share = np.zeros(len(mean)), task.weight / task.observations
    ones = np.flatnonzero(scaled.predictor < 0)
    codes = pd.Series(membership[scaled.predictor]).drop(ones)
    level = task.matrix[:, ones] @ np.ones(len(ones))
    for members in codes.groupby(codes).groups.values():
        part = task.matrix[:, members.to_numpy()]
        fitted = part @ mean[members]
        if len(ones):
            fitted -= level * (share @ (level * fitted))
        direction[members] = part.T @ (share * fitted) / (np.sqrt(share @ fitted**2) or 1)
    return scaled.by_predictor(direction * scaled.scales)
