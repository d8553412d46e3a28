"""Wavelet denoising of signals and images."""

from .description import describe
from .fit import wavelet
from .table import estimates_table, shrinkage_by_level

__all__ = ["describe", "estimates_table", "shrinkage_by_level", "wavelet"]
