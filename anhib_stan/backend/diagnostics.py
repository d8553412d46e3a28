"""The record of a fit's diagnostics, and the one warning that follows from it."""

import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import scipy.fft
from scipy.special import ndtri

MAX_RHAT = 1.01
MIN_ESS_PER_CHAIN = 100
# Stan's own threshold.
MIN_BFMI = 0.3
# A few trajectories that are cut short cost nothing; this share of them slows a chain down.
MAX_SATURATED = 0.05
FEWEST_DRAWS = 8
# The numbers that are ranked at once, which fit in a core's cache.
_BLOCK = 2**16


class ConvergenceWarning(UserWarning):
    """The sampler's draws may not represent the posterior."""


class Diagnostic(NamedTuple):
    """One check of one run, whether it passed or failed."""

    # The run that was checked, such as "NUTS".
    source: str
    # "R-hat", "ESS", "divergences", ...
    kind: str
    value: float
    failed: bool
    text: str
    # What to try, to follow the word "Try".
    remedy: str
    # Whose value it is, such as "beta[3]".
    variable: str = ""
    # False once another run has taken this one's place.
    kept: bool = True


def diagnose(
    source: str,
    draws: Mapping[str, np.ndarray],
    stats: Mapping[str, np.ndarray] | None = None,
    labels: Mapping[str, Sequence[str]] | None = None,
) -> tuple[Diagnostic, ...]:
    """Check each element of `draws`, which have axes (chain, draw, ...), and the sampler's `stats`.

    `labels` names the elements of a variable, where their positions would mean nothing to a user.
    """
    draws = {name: values for name, values in draws.items() if values.size}
    rows = _check_transitions(source, stats or {})
    return tuple(rows + _check_mixing(source, draws, labels or {}) if draws else rows)


def superseded(rows: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    """The rows of a run whose draws are not used."""
    return tuple(row._replace(kept=False) for row in rows)


def part_of(source: str, rows: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    """The rows of a run that serves the larger step `source`."""
    return tuple(row._replace(source=f"{source}, {row.source}") for row in rows)


def failures(rows: Iterable[Diagnostic]) -> list[Diagnostic]:
    """The failed checks of the runs that are kept."""
    return [row for row in rows if row.failed and row.kept]


def count_divergences(rows: Iterable[Diagnostic]) -> int:
    """In the runs that are kept."""
    return int(sum(row.value for row in rows if row.kept and row.kind == "divergences"))


def warning_text(rows: Iterable[Diagnostic]) -> str:
    """The first failure of each kind and what to try, or ""."""
    first: dict[str, Diagnostic] = {}
    for row in failures(rows):
        first.setdefault(row.kind, row)
    if not first:
        return ""
    found = "; ".join(f"{row.text} ({row.source})" for row in first.values())
    remedies = dict.fromkeys(part for row in first.values() for part in row.remedy.split(" and "))
    return (
        f"The fit may not have converged: {found}. "
        f"Try {' and '.join(remedies)}, and look at arviz.plot_trace."
    )


def _check_transitions(source: str, stats: Mapping[str, np.ndarray]) -> list[Diagnostic]:
    rows = []
    if "diverging" in stats:
        count = int(stats["diverging"].sum())
        text = f"{count} of {stats['diverging'].size} transitions diverged"
        remedy = "an adapt_delta nearer 1"
        rows.append(Diagnostic(source, "divergences", count, count > 0, text, remedy))
    if "reached_max_treedepth" in stats:
        share = float(stats["reached_max_treedepth"].mean())
        text = f"{share:.0%} of transitions reached the maximum tree depth"
        remedy = "a larger max_treedepth"
        rows.append(Diagnostic(source, "tree depth", share, share > MAX_SATURATED, text, remedy))
    energy = stats.get("energy", np.zeros((1, 1)))
    # A program without parameters has a constant energy.
    if energy.shape[1] >= FEWEST_DRAWS and np.ptp(energy, axis=1).all():
        # The energy fraction of missing information (Betancourt 2016).
        bfmi = float(np.min(np.mean(np.diff(energy) ** 2, axis=1) / energy.var(axis=1)))
        text = f"the lowest E-BFMI of a chain is {bfmi:.2f}"
        rows.append(Diagnostic(source, "E-BFMI", bfmi, bfmi < MIN_BFMI, text, "a longer warmup"))
    return rows


def _check_mixing(
    source: str, draws: Mapping[str, np.ndarray], labels: Mapping[str, Sequence[str]]
) -> list[Diagnostic]:
    chains, length = next(iter(draws.values())).shape[:2]
    if length < FEWEST_DRAWS:
        text = f"{length} draws per chain are too few to check"
        return [Diagnostic(source, "length", length, True, text, "more draws")]

    def label(name: str, at: int) -> str:
        if name in labels:
            return str(labels[name][at])
        index = [int(each) for each in np.unravel_index(at, draws[name].shape[2:])]
        return f"{name}{index}" if draws[name][0, 0].size > 1 else name

    highest, lowest = [], []
    for name, values in draws.items():
        rhats, sizes = rhat_and_ess(values.reshape(chains, length, -1))
        highest.append((float(rhats.max()), label(name, int(rhats.argmax()))))
        lowest.append((float(sizes.min()), label(name, int(sizes.argmin()))))
    (rhat, apart), (ess, slow) = max(highest), min(lowest)
    # One constant series has mixed, but chains in which nothing moves are stuck at their start.
    if all(x[0, 0].all() and not np.ptp(x, axis=1).any() for x in draws.values()):
        rhat = np.inf
    wanted = MIN_ESS_PER_CHAIN * min(chains, 4)
    rhat_text, rhat_remedy = f"the R-hat of {apart} is {rhat:.3f}", "a longer warmup and more draws"
    ess_text = f"the bulk ESS of {slow} is {ess:.0f}" + f", below {wanted}" * (ess < wanted)
    return [
        Diagnostic(source, "R-hat", rhat, rhat > MAX_RHAT, rhat_text, rhat_remedy, apart),
        Diagnostic(source, "ESS", ess, ess < wanted, ess_text, "more draws", slow),
    ]


def rhat_and_ess(draws: np.ndarray) -> np.ndarray:
    """Two rows, for draws with axes (chain, draw, series): R-hat and the bulk ESS.

    They are rank-normalised and split (Vehtari et al. 2021), and equal ArviZ's, which take
    milliseconds for each series. A constant series has mixed, and one with a NaN has not.
    """
    width = max(1, _BLOCK // (draws.shape[0] * draws.shape[1]))
    if draws.shape[2] <= width:
        return _rhat_and_ess(draws)
    blocks = (draws[..., at : at + width] for at in range(0, draws.shape[2], width))
    with ThreadPoolExecutor(min(os.cpu_count() or 1, len(draws))) as threads:
        return np.hstack(list(threads.map(_rhat_and_ess, blocks)))


def _rhat_and_ess(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[1] // 2
    size = 2 * half * len(draws)
    split = np.hstack([draws[:, :half], draws[:, -half:]])
    series = np.ascontiguousarray(split.reshape(size, -1).T, float)
    starts = size * np.arange(len(series))[:, None]
    order = np.argsort(series) + starts
    ordered = series.take(order)
    bulk = _normal_scores(ordered, order, half)
    distance = np.abs(ordered - ordered[:, size // 2 - 1 : size // 2 + 1].mean(1, keepdims=True))
    outward = np.argsort(distance, kind="stable") + starts
    folded = _normal_scores(distance.take(outward), order.take(outward), half)
    with np.errstate(divide="ignore", invalid="ignore"):
        within, total = _variances(bulk)
        folded_within, folded_total = _variances(folded)
        rhat = np.sqrt(np.fmax(total / within, folded_total / folded_within))
        found = np.array([rhat, _ess(bulk, within, total)], float)
    found[:, ordered[:, 0] == ordered[:, -1]] = [[1], [size]]
    found[:, np.isnan(ordered[:, -1])] = [[np.inf], [0]]
    return found


def _normal_scores(ordered: np.ndarray, order: np.ndarray, length: int) -> np.ndarray:
    """Normal quantiles of the ranks, with axes (series, chain, draw). Ties share a rank."""
    size = ordered.shape[1]
    is_new = np.ones(ordered.shape, bool)
    is_new[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    first = np.flatnonzero(is_new)
    tied = np.diff(first, append=ordered.size)
    twice_the_rank = 2 * np.broadcast_to(np.arange(size), ordered.shape)[is_new] + tied - 1
    quantiles = ndtri((np.arange(2 * size - 1) / 2 + 5 / 8) / (size + 1 / 4)).astype(np.float32)
    scores = np.empty(ordered.size, np.float32)
    scores[order.ravel()] = quantiles[twice_the_rank].repeat(tied)
    return scores.reshape(len(ordered), size // length, length)


def _variances(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Within chains, and in all."""
    length, spread = scores.shape[2], scores.var(axis=2).mean(axis=1)
    return spread * length / (length - 1), spread + scores.mean(axis=2).var(axis=1, ddof=1)


def _ess(scores: np.ndarray, within: np.ndarray, total: np.ndarray) -> np.ndarray:
    """By Geyer's initial monotone sequence of sums of two autocorrelations."""
    series, chains, length = scores.shape
    padded = scipy.fft.next_fast_len(2 * length, real=True)
    spectrum = scipy.fft.rfft(scores - scores.mean(axis=2, keepdims=True), padded)
    covariance = scipy.fft.irfft(np.mean(np.abs(spectrum) ** 2, axis=1), padded) / length
    lags = max(2, (length - 1) // 2 * 2)
    correlation = 1 - (within[:, None] - covariance[:, :lags]) / total[:, None]
    correlation[:, 0] = 1
    pairs = np.minimum.accumulate(correlation[:, ::2] + correlation[:, 1::2], axis=1)[:, :-1]
    after_last = correlation[np.arange(series), 2 * np.sum(pairs > 0, axis=1)]
    time = 2 * np.maximum(pairs, 0).sum(axis=1) - 1 + np.maximum(after_last, 0)
    return chains * length / np.maximum(time, 1 / np.log10(chains * length))
