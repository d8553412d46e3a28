"""What a setup says of one of its fits, for `summary`."""

from typing import NamedTuple

import pandas as pd


class Description(NamedTuple):
    """Plain text, made from the result alone."""

    # Such as "Logistic regression".
    title: str
    # The data's size, and any rows that were dropped.
    data: str
    # The model in a few short lines, under labels such as "Likelihood" and "Noise".
    model: dict[str, str]
    # All that the fit decided for itself, a sentence each.
    decisions: list[str]
    # The leading rows of its table, and its own parameters.
    table: pd.DataFrame
    # Sentences that state the model, but for the law of lambda, the sampler and the versions.
    methods: str
    # The papers that `methods` cites.
    references: list[str]
