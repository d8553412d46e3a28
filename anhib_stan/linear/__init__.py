"""Regression, for continuous outcomes and for counts."""

from .fit import regression
from .results.prediction import predict
from .results.sets import credible_sets
from .results.table import TABLES, estimates_table

__all__ = ["TABLES", "credible_sets", "estimates_table", "predict", "regression"]
