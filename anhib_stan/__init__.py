"""Sparse shrinkage priors in Stan, for normal means, wavelet denoising and regression."""

import importlib.metadata

from .diagnostics import ConvergenceWarning
from .linear import predict, regression
from .means import normal_means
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
    NormalGamma,
    NormalJeffreys,
    Prior,
    RegularizedHorseshoe,
    SpikeAndSlab,
    StrawdermanBerger,
    StudentT,
    ThreeParameterBeta,
)
from .summaries import estimates, select
from .toolchain import ToolchainError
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
    "ConvergenceWarning",
    "DirichletLaplace",
    "Horseshoe",
    "HorseshoePlus",
    "Laplace",
    "NormalGamma",
    "NormalJeffreys",
    "Prior",
    "RegularizedHorseshoe",
    "SpikeAndSlab",
    "StrawdermanBerger",
    "StudentT",
    "ThreeParameterBeta",
    "ToolchainError",
    "estimates",
    "normal_means",
    "predict",
    "regression",
    "select",
    "shrinkage_by_level",
    "wavelet",
]
