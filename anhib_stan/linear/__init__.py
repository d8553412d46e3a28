"""Regression, for continuous outcomes, counts and survival times."""

from .fit import regression
from .results.contrasts import contrast_table
from .results.description import describe
from .results.prediction import predict
from .results.sets import credible_sets
from .results.table import TABLES, estimates_table

__all__ = [
    "TABLES",
    "contrast_table",
    "credible_sets",
    "describe",
    "estimates_table",
    "predict",
    "regression",
]
