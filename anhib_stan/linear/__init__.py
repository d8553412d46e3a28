"""Regression, for continuous outcomes and for counts."""

from .fit import regression
from .prediction import predict
from .sets import credible_sets
from .table import estimates_table

__all__ = ["credible_sets", "estimates_table", "predict", "regression"]
