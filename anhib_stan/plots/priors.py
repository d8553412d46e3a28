"""Plots of priors."""

import itertools
from typing import TYPE_CHECKING, Any

import numpy as np

from ..inputs import check_name
from ..priors import Priors, as_prior, named
from ..theory import prior_density, shrinkage_curve
from .canvas import legend, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DENSITY_AXES = {
    "theta": (np.linspace(-4, 4, 400), r"$\theta$"),
    "kappa": (np.linspace(0.002, 0.998, 250), r"$\kappa$"),
    "lambda2": (np.linspace(0.01, 4, 250), r"$\lambda^2$"),
}


def plot_prior(
    priors: Priors = "anhib", of: str = "theta", at: Any = None, ax: "Axes | None" = None
) -> "Axes":
    """The densities of "theta", "kappa" or "lambda2" under one prior or several."""
    usual, symbol = _DENSITY_AXES[check_name("of", of, _DENSITY_AXES)]
    points = usual if at is None else at
    priors = {label: as_prior(prior) for label, prior in named(priors).items()}
    curves = {label: prior_density(prior, points, of) for label, prior in priors.items()}
    ax = _curves(new_axes(ax), points, curves)
    # A pole would flatten everything else.
    heights = np.array(list(curves.values()))
    top = min(heights.max() * 1.05, 2 * np.quantile(heights, 0.9, axis=1, method="lower").max())
    ax.set(xlabel=symbol, ylabel="density", ylim=(0, top or 1))
    return ax


def plot_shrinkage(priors: Priors = "anhib", x: Any = None, ax: "Axes | None" = None) -> "Axes":
    """E[theta | x] for one observation, under one prior or several."""
    points = np.linspace(-8, 8, 161) if x is None else x
    priors = {label: as_prior(prior) for label, prior in named(priors).items()}
    curves = {label: shrinkage_curve(prior, points) for label, prior in priors.items()}
    ax = _curves(new_axes(ax), points, curves)
    ax.plot(points, points, ":", color="0.4", zorder=0)
    ax.set(xlabel="$x$", ylabel=r"$E[\theta \mid x]$")
    return ax


def _curves(ax: "Axes", points: Any, curves: dict[str, np.ndarray]) -> "Axes":
    styles = zip(curves.values(), itertools.cycle(["-", "--", "-."]))
    legend(ax, [ax.plot(points, curve, style)[0] for curve, style in styles], curves)
    return ax
