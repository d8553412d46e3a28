"""The levels of a formula's random intercepts."""

import zlib
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from ...inputs import places
from ...labels import dump_label, load_label
from .formula import Formula


@dataclass(frozen=True)
class RandomIntercepts:
    """For each term its levels, which have a label for each of the term's factors."""

    levels: dict[str, tuple[tuple[Any, ...], ...]]

    @classmethod
    def learn(cls, formula: Formula | None, data: Any) -> Self:
        levels = {}
        for term, labels in _row_levels(formula, "data", data).items():
            # By their codes, since numbers and text may be mixed.
            found = labels.unique()
            levels[term] = tuple(found[np.lexsort(found.codes[::-1])])
        if lone := [term for term, found in levels.items() if len(found) == 1]:
            raise ValueError(f"(1 | {lone[0]}) has one level, so it cannot vary. Leave it out.")
        return cls(levels)

    @classmethod
    def from_dataset(cls, constants: xr.Dataset) -> Self:
        if "random_levels" not in constants:
            return cls({})
        return cls(dict(load_label(constants["random_levels"].item())))

    def variables(self) -> dict[str, xr.Variable]:
        text = np.array(dump_label(list(self.levels.items())), object)
        return {"random_levels": xr.Variable((), text)} if self.levels else {}

    @property
    def sizes(self) -> list[int]:
        return [len(levels) for levels in self.levels.values()]

    @property
    def names(self) -> pd.Index:
        """Of all terms' levels, end to end."""
        return pd.Index(
            [
                f"{term}[{':'.join(map(str, level))}]"
                for term, levels in self.levels.items()
                for level in levels
            ]
        )

    def codes(self, formula: Formula | None, argument: str, data: Any) -> np.ndarray:
        """Each row's level in each term. A new level has a negative code, made from its label."""
        codes = np.empty((data.shape[0], len(self.levels)), int)
        for at, (term, labels) in enumerate(_row_levels(formula, argument, data).items()):
            known = {level: code for code, level in enumerate(self.levels[term])}
            same, found = labels.factorize()
            new = [-1 - zlib.crc32(f"{term}{level}".encode()) for level in found]
            codes[:, at] = np.array(list(map(known.get, found, new)))[same]
        return codes


def _row_levels(formula: Formula | None, argument: str, data: Any) -> dict[str, pd.MultiIndex]:
    if formula is None:
        return {}
    evaluate, found = formula.interpreter(argument, data), {}
    for term, expressions in formula.random.items():
        columns = [pd.Series(evaluate(expression)) for expression in expressions]
        if (missing := np.any([column.isna() for column in columns], axis=0)).any():
            raise ValueError(
                f"{argument} has missing levels of (1 | {term}): {places(missing, data.index)}. "
                "Give each a label, which may be a new one."
            )
        found[term] = pd.MultiIndex.from_arrays(columns)
    return found
