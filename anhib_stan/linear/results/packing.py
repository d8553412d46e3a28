"""From a run to the groups of a result, in the user's units and the conventional coding."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from ...backend.sampler import Run
from ...labels import coordinate, encode_labels
from ...result import DRAW_DIMS
from ..design.frames import take_rows
from ..design.reading import Data
from ..design.scaling import Scaled, root_mean_square
from ..design.terms import recode
from ..draws import BLOCK
from ..families import Family, Specification
from ..task import Task
from .groups import group_roots
from .pointwise import baseline_hazard, held_out_density, log_likelihood_and_replicates
from .posterior import Posterior, is_survival

# Credible sets are sought among this many predictors, whose correlations the result keeps.
MOST_CANDIDATES = 500
# The last axis of each variable that has more than one entry in a draw.
_AXES = {
    "beta": "predictor",
    "random_sd": "random_term",
    "random_effect": "random_level",
    "cumulative_hazard": "event_time",
}


def pack(
    given: Data,
    grouping: tuple[np.ndarray, pd.Index] | None,
    scaled: Scaled,
    family: Family,
    model: Specification,
    run: Run,
    rng: np.random.Generator,
    pointwise: bool,
) -> tuple[dict[str, Any], dict[str, np.ndarray], dict[str, Any]]:
    """The result's groups, coordinates and attributes."""
    drawn, used = dict(run.variables), ~given.held_out
    kappa, at_zero = drawn.pop("kappa"), drawn.pop("kappa_at_zero")
    matrix, rows, labels = take_rows(given.matrix, used), given.rows.take(used), given.labels[used]
    share, shape = rows.weight / rows.weight.sum(), drawn["beta"].shape[:2]
    center, spread = _moments(matrix, share, given.intercept)
    draws = _in_users_terms(given, scaled, family, model, drawn)
    origin = None if family.has_intercept else center
    posterior = Posterior(family, draws, model.described, given.random, origin)

    by_predictor = {
        "shrinkage": _shrinkage(given, scaled, kappa),
        "center": center,
        "spread": spread,
        "unshrunk": given.unshrunk[given.design.sources].astype(np.int8),
    }
    constants: dict[str, Any] = given.design.variables() | given.random.variables()
    constants |= encode_labels(labels, "observation")
    predictors = _candidates(given, model.task, scaled, draws["beta"], spread)
    if grouping and len(spread):
        by_predictor["membership"] = membership = grouping[0][given.design.sources]
        constants |= encode_labels(grouping[1], "group")
        predictors |= group_roots(matrix, share, membership, spread)
    predictors |= {name: ("predictor", values) for name, values in by_predictor.items()}
    per_row = {
        "offset": (rows.offset, 0),
        "weights": (rows.weight, 1),
        "trials": (rows.trials, 1),
        "event": (rows.event, 1),
    }
    constants |= {
        name: ("observation", v) for name, (v, usual) in per_row.items() if (v != usual).any()
    }
    means = {name: v.mean(axis=0, keepdims=True, dtype=float) for name, v in draws.items()}
    mean = Posterior(family, means, {}, given.random, origin)
    parts = {"linear": rows, "fixed": replace(rows, levels=rows.levels[:, :0])}
    groups = {
        "observed_data": {"y": ("observation", rows.y)},
        "constant_data": constants,
        "predictors": predictors,
        "fitted": {
            name: ("observation", mean.linear(matrix, v)[:, 0]) for name, v in parts.items()
        },
    }
    coords = {
        "predictor": coordinate(given.design.predictors),
        "observation": coordinate(labels),
        "random_term": coordinate(pd.Index(list(given.random.levels))),
        "random_level": coordinate(given.random.names),
    }
    described: dict[str, Any] = model.described | {"shrinkage_at_zero": float(at_zero)}
    if given.own_intercept is not None:
        described["intercept_predictor"] = int(
            np.argmax(given.design.sources == given.own_intercept)
        )

    def by_chain(values: np.ndarray, *axes: str) -> tuple[tuple[str, ...], np.ndarray]:
        return (*DRAW_DIMS, *axes)[: values.ndim + 1], values.reshape(*shape, *values.shape[1:])

    if given.held_out.any():
        groups["held_out"] = {"log_density": ("unit", held_out_density(posterior, given))}
    if is_survival(family):
        coords["event_time"], draws["cumulative_hazard"] = baseline_hazard(
            posterior, matrix, rows, rng
        )
        described["last_time"] = float(rows.y.max())
    elif pointwise:
        log_density, replicates = log_likelihood_and_replicates(posterior, matrix, rows, rng)
        groups["log_likelihood"] = {"y": by_chain(log_density, "observation")}
        groups["posterior_predictive"] = {"y": by_chain(replicates, "observation")}
    variables = {name: by_chain(values, _AXES.get(name, "")) for name, values in draws.items()}
    return {"posterior": variables} | groups, coords, described


def _in_users_terms(
    given: Data, scaled: Scaled, family: Family, model: Specification, drawn: dict[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """The draws with their chains joined. Those of beta are overwritten."""
    count = np.prod(drawn["beta"].shape[:2])
    draws = {name: values.reshape(count, *values.shape[2:]) for name, values in drawn.items()}
    for name in draws.keys() & {"sigma", "random_sd", "random_effect"}:
        draws[name] = model.unit * draws[name]
    level, beta = scaled.coefficients(draws.pop("beta"), model.unit)
    shift, beta = recode(beta, given.fitted_design.blocks, given.design.blocks)
    has_intercept = given.intercept and family.has_intercept
    intercept = {"intercept": level + shift + model.origin} if has_intercept else {}
    return {"beta": beta} | intercept | draws


def _moments(matrix: Any, share: np.ndarray, centred: bool) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean, or 0, and its root mean square about that, or 1 if it is constant."""
    center = centred * (share @ matrix)
    if scipy.sparse.issparse(matrix):
        size = abs(matrix).max(axis=0).toarray().ravel() + np.finfo(float).tiny
        squares = share @ (matrix * (1 / size)).power(2) - (center / size) ** 2
        spread = size * np.sqrt(np.maximum(squares, 0))
    else:
        root = np.sqrt(len(share) * share)[:, None]
        count = min(1 + matrix.size // BLOCK, max(len(center), 1))
        blocks = zip(*(np.array_split(each, count, -1) for each in (matrix, center)), strict=True)
        spread = np.concatenate([root_mean_square(root * (part - mean)) for part, mean in blocks])
    return center, np.where(spread > 1e-14 * np.abs(center), spread, 1.0)


def _shrinkage(given: Data, scaled: Scaled, kappa: np.ndarray) -> np.ndarray:
    """A term with factors has one figure: the share of its degrees of freedom that it has lost."""
    fitted, reported = given.fitted_design.sources, given.design.sources
    kappa = scaled.by_predictor(np.append(kappa, np.zeros(len(scaled.is_intercept))), 1.0)
    lost = 1 - np.bincount(fitted, 1 - kappa)[reported] / np.bincount(reported)[reported]
    lost[given.unshrunk[reported] & (lost < 1)] = 0
    first, second = _counterparts(given)
    lost[first] = kappa[second]
    return lost.clip(0)


def _counterparts(given: Data) -> tuple[np.ndarray, np.ndarray]:
    """The predictors of terms that have the same columns in both codings, but for their origin."""
    fitted, reported = given.fitted_design.sources, given.design.sources
    same = np.bincount(fitted) == np.bincount(reported)
    for block in given.fitted_design.blocks:
        same[block.term] &= all(
            each.coding != "helmert" or each.size == 2 for each in block.factors
        )
    return np.flatnonzero(same[reported]), np.flatnonzero(same[fitted])


def _candidates(
    given: Data, task: Task, scaled: Scaled, beta: np.ndarray, spread: np.ndarray
) -> dict[str, Any]:
    """The shrunk predictors with the largest effects, with their correlations.

    The contrasts of a factor with three or more levels are taken to stand in for no other column.
    """
    columns = np.full(scaled.width, -1)
    columns[scaled.predictor[: scaled.shrunk]] = np.arange(scaled.shrunk)
    column, (first, second) = np.full(len(spread), -1), _counterparts(given)
    column[first] = columns[second]
    is_shrunk = np.isin(given.design.sources, given.fitted_design.sources[columns >= 0])
    size = root_mean_square(beta[:: -(-len(beta) // 200)]) * spread
    shrunk = np.flatnonzero(is_shrunk)
    chosen = np.sort(shrunk[np.argsort(-size[shrunk])[:MOST_CANDIDATES]])
    correlation, own = np.eye(len(chosen), dtype=np.float32), column[chosen]
    if (known := own >= 0).any():
        correlation[np.ix_(known, known)] = task.correlations(own[known], own[known])
    return {
        "candidate_predictor": ("candidate", chosen),
        "correlation": (("candidate", "other_candidate"), correlation),
    }
