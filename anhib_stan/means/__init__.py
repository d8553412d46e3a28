"""Normal means."""

from .fit import normal_means
from .table import estimates_table

__all__ = ["estimates_table", "normal_means"]
