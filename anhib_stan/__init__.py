"""Sparse shrinkage priors in Stan, for normal means, wavelet denoising and regression."""

import importlib.metadata

from .backend.diagnostics import ConvergenceWarning
from .backend.toolchain import ToolchainError
from .comparison import Comparison, compare
from .linear import credible_sets, regression
from .means import normal_means
from .plots.checks import plot_check
from .plots.coefficients import plot_coefficients, plot_credible_sets
from .plots.means import plot_estimates, plot_marginal
from .plots.priors import plot_prior, plot_shrinkage
from .plots.signals import plot_noise, plot_signal
from .prior_check import check_prior
from .priors import (
    ANHIB,
    GDP,
    HIB,
    NEG,
    PRIORS,
    R2D2,
    Cauchy,
    DirichletLaplace,
    Horseshoe,
    HorseshoePlus,
    Laplace,
    Nonparametric,
    NormalGamma,
    NormalJeffreys,
    Prior,
    RegularizedHorseshoe,
    SpikeAndSlab,
    StrawdermanBerger,
    StudentT,
    ThreeParameterBeta,
)
from .report import Summary, summary
from .simulation import study
from .summaries import contrast, estimates, predict, select
from .theory import marginal_density, prior_density, prior_draws, shrinkage_curve
from .wavelets import shrinkage_by_level, wavelet

__version__ = importlib.metadata.version("anhib-stan")

__all__ = [
    "ANHIB",
    "GDP",
    "HIB",
    "NEG",
    "PRIORS",
    "R2D2",
    "Cauchy",
    "Comparison",
    "ConvergenceWarning",
    "DirichletLaplace",
    "Horseshoe",
    "HorseshoePlus",
    "Laplace",
    "Nonparametric",
    "NormalGamma",
    "NormalJeffreys",
    "Prior",
    "RegularizedHorseshoe",
    "SpikeAndSlab",
    "StrawdermanBerger",
    "StudentT",
    "Summary",
    "ThreeParameterBeta",
    "ToolchainError",
    "check_prior",
    "compare",
    "contrast",
    "credible_sets",
    "estimates",
    "marginal_density",
    "normal_means",
    "plot_check",
    "plot_coefficients",
    "plot_credible_sets",
    "plot_estimates",
    "plot_marginal",
    "plot_noise",
    "plot_prior",
    "plot_shrinkage",
    "plot_signal",
    "predict",
    "prior_density",
    "prior_draws",
    "regression",
    "select",
    "shrinkage_by_level",
    "shrinkage_curve",
    "study",
    "summary",
    "wavelet",
]
