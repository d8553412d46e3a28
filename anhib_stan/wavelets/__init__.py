"""Wavelet denoising of signals and images."""

from .fit import wavelet
from .table import estimates_table, shrinkage_by_level

__all__ = ["estimates_table", "shrinkage_by_level", "wavelet"]
