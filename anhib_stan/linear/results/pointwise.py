"""What a result keeps of the linear predictor's draws at the rows of the fit."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from ..design.reading import Data
from ..design.rows import Rows
from ..draws import BLOCK
from ..families.survival import RiskSets
from .posterior import Posterior, is_survival

# Each block of draws takes a pass over X, which so many draws make up for.
_FEWEST_AT_ONCE = 100
# Past this many event times, the baseline hazard is kept at evenly spaced ones among them.
_MOST_EVENT_TIMES = 500


def log_likelihood_and_replicates(
    posterior: Posterior, matrix: Any, rows: Rows, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each with the axes (draw, row)."""
    family = posterior.family
    log_density, replicates = (np.empty((len(posterior), len(rows.y))) for _ in range(2))
    for at, linear, drawn in _blocks(posterior, matrix, rows):
        log_density[at] = rows.weight * family.log_density(rows.y, linear, rows.trials, drawn)
        replicates[at] = family.replicate(linear, rows.trials, drawn, rng)
    return log_density, replicates


def baseline_hazard(
    posterior: Posterior, matrix: Any, rows: Rows, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Event times, and the cumulative hazard at the predictors' means with axes (draw, time)."""
    risk = RiskSets(rows.y, rows.event, rows.weight)
    last = len(risk.event_times) - 1
    kept = np.unique(np.linspace(0, last, _MOST_EVENT_TIMES).round().astype(int))
    blocks = _blocks(posterior, matrix, rows)
    parts = [risk.draw_cumulative_hazard(linear, rng)[:, kept] for _, linear, _ in blocks]
    return risk.event_times[kept], np.concatenate(parts)


def held_out_density(posterior: Posterior, given: Data) -> np.ndarray:
    """The log predictive density of each held-out row.

    A partial likelihood has no factor for each row. It gives one number, for what those rows add
    to it (Verweij and van Houwelingen 1993).
    """
    rows, held_out = given.rows, given.held_out
    if is_survival(posterior.family):
        whole, fitted = (RiskSets(r.y, r.event, r.weight) for r in (rows, rows.take(~held_out)))
        parts = [
            whole.log_partial_likelihood(linear)[:, None]
            - fitted.log_partial_likelihood(linear[:, ~held_out])[:, None]
            for _, linear, _ in _blocks(posterior, given.matrix, rows)
        ]
        return special.logsumexp(np.concatenate(parts), axis=0) - np.log(len(posterior))
    rows = rows.take(held_out)
    sums = [
        special.logsumexp(posterior.family.log_density(rows.y, linear, rows.trials, drawn), axis=0)
        for _, linear, drawn in _blocks(posterior, given.matrix[held_out], rows)
    ]
    return rows.weight * (special.logsumexp(sums, axis=0) - np.log(len(posterior)))


def _blocks(
    posterior: Posterior, matrix: Any, rows: Rows
) -> Iterator[tuple[slice, np.ndarray, dict[str, np.ndarray]]]:
    """Some draws at a time: the linear predictor with the axes (draw, row), and the parameters."""
    height = max(_FEWEST_AT_ONCE, BLOCK // len(rows.y))
    for start in range(0, len(posterior), height):
        part = posterior.take(at := slice(start, start + height))
        drawn = {name: values[:, None] for name, values in part.parameters().items()}
        yield at, part.linear(matrix, rows).T, drawn
