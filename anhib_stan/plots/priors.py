"""Plots of priors."""

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from ..inputs import check_name
from ..means.fitted import Fitted
from ..means.learned import LearnedPrior
from ..mixture.normals import Mixture
from ..priors import Priors, as_prior, named
from ..result import Result
from ..theory import is_fit, prior_density, shrinkage_curve
from .canvas import legend, new_axes
from .means import bulk

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_CURVES = 8
_DENSITY_AXES = {
    "theta": (np.linspace(-4, 4, 400), r"$\theta$"),
    "kappa": (np.linspace(0.002, 0.998, 250), r"$\kappa$"),
    "lambda2": (np.linspace(0.01, 4, 250), r"$\lambda^2$"),
}


def plot_prior(
    priors: Priors | Result = "anhib", of: str = "theta", at: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """The densities of "theta", "kappa" or "lambda2" under priors, or those that fits learned."""
    points, symbol = _DENSITY_AXES[check_name("of", of, _DENSITY_AXES)]
    shown = _labelled(priors)
    if at is not None:
        points = at
    elif of == "theta":
        points = _span(shown, points)
    curves = {}
    for label, (prior, which) in shown.items():
        if is_fit(prior) and (zero := _atom(LearnedPrior(prior, **which).mixture)):
            label = f"{label} ({zero:.0%} at centre)"
        curves[label] = prior_density(prior, points, of, **which)
    ax = _curves(new_axes(ax), points, curves)
    # A pole would flatten everything else.
    heights = np.array(list(curves.values()))
    top = min(heights.max() * 1.05, 2 * np.quantile(heights, 0.95, axis=1, method="lower").max())
    ax.set(xlabel=symbol, ylabel="density", ylim=(0, top or 1))
    return ax


def plot_shrinkage(
    priors: Priors | Result = "anhib", x: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """E[theta | x] for one observation, under priors, or those that fits learned."""
    shown = _labelled(priors)
    points = _span(shown, np.linspace(-8, 8, 161)) if x is None else x
    curves = {k: shrinkage_curve(prior, points, **which) for k, (prior, which) in shown.items()}
    ax = _curves(new_axes(ax), points, curves)
    ax.plot(points, points, ":", color="0.4", zorder=0)
    ax.set(xlabel="$x$", ylabel=r"$E[\theta \mid x]$")
    return ax


def _labelled(priors: Priors | Result) -> dict[str, tuple[Any, dict[str, Any]]]:
    """What each curve shows. A lone fit gets one for each of a few groups, or for each stratum."""
    if is_fit(priors):
        parts = _parts(LearnedPrior(priors).fitted)
        if 1 < len(parts) <= _MOST_CURVES:
            return {label: (priors, which) for label, which in parts.items()}
        priors = [priors]
    if isinstance(priors, list | tuple) and any(map(is_fit, priors)):
        priors = {
            f"{at + 1}: " * (len(priors) > 1) + _name(prior): prior
            for at, prior in enumerate(priors)
        }
    priors = getattr(priors, "fits", priors)
    return {
        k: (prior if is_fit(prior) else as_prior(prior), {}) for k, prior in named(priors).items()
    }


def _parts(fitted: Fitted) -> dict[str, dict[str, Any]]:
    """The arguments that pick each group, or else each stratum, under labels."""
    if fitted.groups is not None:
        return {str(label): {"group": label} for label in fitted.groups}
    edges = fitted.units.unit * fitted.edges
    ends = np.concatenate([edges[:1] / 2, edges, edges[-1:] * 2])
    middles = np.sqrt(ends[:-1] * ends[1:])
    return {label: {"sigma": se} for label, se in zip(fitted.strata, middles, strict=True)}


def _atom(mixture: Mixture) -> float:
    return float(np.sum(np.exp(mixture.log_weight) * (mixture.variance == 0)) / len(mixture))


def _name(prior: Any) -> str:
    return prior.attrs["prior"].partition("(")[0] if is_fit(prior) else str(prior)


def _span(shown: dict[str, tuple[Any, Any]], usual: np.ndarray) -> np.ndarray:
    """Points across the bulk of the fits' data, or the usual ones if there is no fit."""
    ends = [bulk(prior) for prior, _ in shown.values() if is_fit(prior)]
    return np.linspace(np.min(ends), np.max(ends), len(usual)) if ends else usual


def _curves(ax: "Axes", points: Any, curves: dict[str, np.ndarray]) -> "Axes":
    styles = zip(curves.values(), itertools.cycle(["-", "--", "-."]))
    legend(ax, [ax.plot(points, curve, style)[0] for curve, style in styles], curves)
    return ax
