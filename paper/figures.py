"""Figures 1 to 4."""

import dataclasses

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import anhib_stan as ah
from anhib_stan.result import Result

from .designs import PRIORS

_SHAPES = (0.25, 0.5, 0.75)


def shapes() -> Figure:
    """Figure 1: a sets the tails of HIB(a, b, 1, 0), and b its peak."""
    figure, axes = plt.subplots(2, 2, figsize=(9, 7), layout="constrained")
    tails = {f"a = {a}, b = 0.5": ah.HIB(a, 0.5, tau=1) for a in _SHAPES}
    peaks = {f"a = 0.5, b = {b}": ah.HIB(0.5, b, tau=1) for b in _SHAPES}
    ah.plot_prior(tails, "lambda2", np.linspace(5, 50, 100), axes[0, 0])
    ah.plot_prior(tails, "theta", np.linspace(3, 10, 100), axes[0, 1])
    ah.plot_prior(peaks, "lambda2", np.linspace(0.002, 0.5, 200), axes[1, 0])
    ah.plot_prior(peaks, "theta", np.linspace(-1, 1, 400), axes[1, 1])
    return figure


def densities() -> Figure:
    """Figure 2: the six priors, with tau = 1."""
    priors = {name: dataclasses.replace(prior, tau=1) for name, prior in PRIORS.items()}
    figure, axes = plt.subplot_mosaic("AB;CC", figsize=(9, 7), layout="constrained")
    ah.plot_prior(priors, "theta", np.linspace(-3, 3, 400), axes["A"])
    ah.plot_prior(priors, "theta", np.linspace(3, 8, 100), axes["B"])
    ah.plot_prior(priors, "kappa", ax=axes["C"])
    return figure


def electrocardiogram(readings: np.ndarray) -> Figure:
    """Figure 3: the first 256 readings, at 180 a second."""
    figure, ax = plt.subplots(figsize=(8, 3.5), layout="constrained")
    ax.plot(np.arange(256) / 180, readings[:256])
    ax.set(xlabel="seconds", ylabel="millivolts")
    return figure


def coefficients(fits: dict[str, Result], others: pd.DataFrame) -> Figure:
    """Figure 4: the prostate coefficients under every method."""
    figure, ax = plt.subplots(figsize=(8, 7), layout="constrained")
    legend = ah.plot_coefficients(fits, ax=ax).get_legend()
    marks = [
        ax.plot(others[name], range(len(others)), marker, color="black", ms=9)[0]
        for name, marker in zip(others, "+x", strict=True)
    ]
    ax.legend([*legend.legend_handles[: len(fits)], *marks], [*fits, *others], loc="lower right")
    return figure
