"""Linear and logistic regression."""

from .fit import regression
from .table import estimates_table, predict

__all__ = ["estimates_table", "predict", "regression"]
