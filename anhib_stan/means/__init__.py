"""Normal means."""

from .description import describe
from .fit import normal_means
from .storage import log_likelihood
from .table import estimates_table, measured, predict_table

__all__ = [
    "describe",
    "estimates_table",
    "log_likelihood",
    "measured",
    "normal_means",
    "predict_table",
]
