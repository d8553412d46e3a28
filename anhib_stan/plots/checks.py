"""A regression's data against what the fit predicts for them."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..inputs import check_number
from ..linear.design.rows import Rows
from ..linear.families.survival import RiskSets
from ..linear.results.groups import indicators
from ..linear.results.posterior import Posterior, is_survival
from ..result import Result, group, pooled
from .canvas import MOST_MARKS, check_setup, legend, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_REPLICATES, _BINS, _COUNT_BINS = 200, 10, 30
_RISK_GROUPS = ("lower", "middle", "upper")


def plot_check(idata: Result, prob: float = 0.95, ax: "Axes | None" = None) -> "Axes":
    """A posterior predictive check that suits a regression's family.

    It is a calibration curve for 0/1 and binomial outcomes, a rootogram for counts, residuals for
    continuous outcomes, and Kaplan-Meier against the fitted curves for survival times. The bands
    hold `prob` of what the fit predicts.
    """
    check_setup(idata, "regression", "plot_check")
    prob, rng = check_number("prob", prob, 0, 1), np.random.default_rng(0)
    posterior, constants = Posterior.of(idata), group(idata, "constant_data")
    family, y = posterior.family, group(idata, "observed_data")["y"].to_numpy()
    weight, trials, event = (
        np.asarray(constants.get(name, np.ones(len(y)))) for name in ("weights", "trials", "event")
    )
    rows = Rows(y, np.zeros(len(y)), weight, trials, event, np.empty((len(y), 0), int))
    if "fitted" not in idata:
        raise ValueError("idata is of a format that keeps no fitted values. Fit it again.")
    linear, fixed = (group(idata, "fitted")[name].to_numpy() for name in ("linear", "fixed"))
    some = np.linspace(0, len(posterior) - 1, _REPLICATES, dtype=int)
    tiled = np.broadcast_to(linear, (_REPLICATES, len(y)))
    if "posterior_predictive" in idata:
        replicates = pooled(group(idata, "posterior_predictive"), "y")[some]
    elif not is_survival(family):
        # So many rows leave little doubt in the linear predictor, next to the noise.
        drawn = {name: values[some, None] for name, values in posterior.parameters().items()}
        replicates = family.replicate(tiled, trials, drawn, rng)

    ax, ends = new_axes(ax), [(1 - prob) / 2, (1 + prob) / 2]
    # Rows are binned without their random intercepts, which follow their own outcomes.
    if is_survival(family):
        marks = _survival(ax, rows, fixed, tiled, ends, rng)
    elif family.is_linear:
        marks = _residuals(ax, rows, linear, replicates, ends)
    elif family.predicts_mean(has_trials=False):
        marks = _calibration(ax, rows, fixed, replicates, ends)
    else:
        marks = _rootogram(ax, rows, replicates, ends)
    legend(ax, list(marks.values()), [text.format(f"{100 * prob:g}%") for text in marks])
    return ax


def _bins(values: np.ndarray, count: int) -> np.ndarray:
    """Codes for up to `count` bins of about equal size, which keep ties together."""
    ranks = pd.Series(values).rank().to_numpy() - 0.5
    return np.unique((count * ranks / len(values)).astype(int), return_inverse=True)[1]


def _residuals(
    ax: "Axes", rows: Rows, fitted: np.ndarray, replicates: np.ndarray, ends: list[float]
) -> dict[str, Any]:
    residual, bins = rows.y - fitted, _bins(fitted, _BINS)
    members = indicators(bins) * rows.weight[:, None]
    centers, means = np.stack([fitted, residual]) @ members / members.sum(axis=0)
    noise = replicates - fitted
    band = np.array([np.quantile(noise[:, bins == at], ends) for at in range(len(centers))])
    reach = np.r_[fitted.min(), centers, fitted.max()]
    ax.set(xlabel="fitted value", ylabel="residual")
    ax.axhline(0, color="0.6", linewidth=0.8, linestyle="--")
    limits = np.pad(band, [(1, 1), (0, 0)], "edge").T
    many = len(fitted) > MOST_MARKS
    return {
        "residuals": ax.plot(fitted, residual, ".", color="0.3", ms=3, rasterized=many)[0],
        "their mean, in bins": ax.plot(centers, means, "o-", color="C1", ms=4)[0],
        "{} of replicates": ax.fill_between(reach, *limits, color="C0", alpha=0.2, linewidth=0),
    }


def _calibration(
    ax: "Axes", rows: Rows, fixed: np.ndarray, replicates: np.ndarray, ends: list[float]
) -> dict[str, Any]:
    members = indicators(_bins(fixed, _BINS)) * rows.weight[:, None]
    trials = np.maximum(rows.trials @ members, np.finfo(float).tiny)
    observed, expected = rows.y @ members / trials, replicates @ members / trials
    centers, (lower, upper) = expected.mean(axis=0), np.quantile(expected, ends, axis=0)
    ax.set(xlabel="fitted probability", ylabel="observed proportion")
    return {
        "observed, in bins": ax.plot(centers, observed, "o-", color="0.2", ms=4)[0],
        "{} of replicates": ax.vlines(centers, lower, upper, "C0", alpha=0.4, linewidth=6),
        "equality": ax.axline((centers[0],) * 2, slope=1, color="0.6", linewidth=0.8, ls="--"),
    }


def _rootogram(ax: "Axes", rows: Rows, replicates: np.ndarray, ends: list[float]) -> dict[str, Any]:
    """Past `_COUNT_BINS` counts the bins widen, evenly in the square root of the count."""
    low, high = np.quantile(np.append(rows.y, replicates[0]), [0.005, 0.995]).round()
    roots = np.linspace(np.sqrt(low), np.sqrt(high), _COUNT_BINS)
    starts = np.arange(low, high + 1) if high - low < _COUNT_BINS else np.unique(np.round(roots**2))

    def frequencies(counts: np.ndarray) -> np.ndarray:
        return np.bincount(np.searchsorted(starts[1:], counts, "right"), rows.weight, len(starts))

    expected, at = np.array([frequencies(each) for each in replicates]), np.arange(len(starts))
    lower, upper = np.quantile(expected, ends, axis=0)
    marks = {
        "observed": ax.bar(at, frequencies(rows.y), color="0.8"),
        "expected": ax.plot(at, expected.mean(axis=0), "o-", color="C0", ms=3)[0],
        "{} of replicates": ax.vlines(at, lower, upper, "C0"),
    }
    ax.set_yscale("function", functions=(lambda y: np.sqrt(np.maximum(y, 0)), np.square))
    ticks = at[:: -(len(at) // 10 + 1)][::-1]
    ax.set_xticks(ticks, [f"{starts[tick]:.4g}" + "+" * int(tick == at[-1]) for tick in ticks])
    ax.set(xlabel="count", ylabel="frequency, on a square-root scale", ylim=(0, None))
    return marks


def _survival(
    ax: "Axes",
    rows: Rows,
    fixed: np.ndarray,
    tiled: np.ndarray,
    ends: list[float],
    rng: np.random.Generator,
) -> dict[str, Any]:
    """For thirds of the rows by risk, with the baseline drawn given the fitted linear predictor."""
    risk, marks = RiskSets(rows.y, rows.event, rows.weight), {}
    kept = np.unique(np.linspace(0, len(risk.event_times) - 1, _REPLICATES, dtype=int))
    times = np.r_[0, risk.event_times[kept]]
    hazard = np.pad(risk.draw_cumulative_hazard(tiled, rng)[:, kept], [(0, 0), (1, 0)])
    thirds = _bins(fixed, len(_RISK_GROUPS))
    names = {1: ["all rows"], 2: ["lower risk", "upper risk"]}.get(thirds.max() + 1)
    for at, name in enumerate(names or [f"{third} third of risk" for third in _RISK_GROUPS]):
        own, color = rows.take(thirds == at), f"C{at}"
        # Even quantiles stand for the group's rows.
        typical = np.quantile(
            tiled[0, thirds == at],
            np.arange(0.01, 1, 0.02),
            weights=own.weight,
            method="inverted_cdf",
        )
        curves = np.exp(-hazard[..., None] * np.exp(typical)).mean(axis=2)
        lower, upper = np.quantile(curves, ends, axis=0)
        ax.fill_between(times, lower, upper, step="post", color=color, alpha=0.2, linewidth=0)
        ax.step(times, curves.mean(axis=0), "--", where="post", color=color, linewidth=1)
        marks[name] = ax.step(*_kaplan_meier(own), where="post", color=color)[0]
    ax.set(xlabel="time", ylabel="survival", xlim=(0, None))
    return marks | {
        "Kaplan-Meier": ax.plot([], [], color="0.3")[0],
        "fitted, with {} band": ax.plot([], [], "--", color="0.3", linewidth=1)[0],
    }


def _kaplan_meier(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    times, same = np.unique(rows.y, return_inverse=True)
    at_risk = np.cumsum(np.bincount(same, rows.weight)[::-1])[::-1]
    survival = np.cumprod(1 - np.bincount(same, rows.weight * rows.event) / at_risk)
    return np.r_[0, times], np.r_[1, survival]
