"""A regression's draws, and the linear predictor that they give to any rows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ...result import Result, group, pooled, setup_of
from ..design.intercepts import RandomIntercepts
from ..design.rows import Rows
from ..draws import BLOCK
from ..families import FAMILIES, Family

# Fits with their weights, the heaviest first.
Stack = list[tuple[Result, float]]


@dataclass(frozen=True)
class Posterior:
    family: Family
    # Each variable's draws along the first axis, with the chains joined.
    draws: dict[str, np.ndarray]
    # Holds any parameter that was given and not drawn.
    known: Mapping[str, Any]
    random: RandomIntercepts
    # Where a model without an intercept of its own has a linear predictor of 0.
    center: np.ndarray | None

    @classmethod
    def of(cls, result: Result, share: float = 1.0) -> Self:
        """With an evenly spaced `share` of the result's draws."""
        posterior, family = group(result, "posterior"), family_of(result)
        draws = {str(name): pooled(posterior, str(name)) for name in posterior}
        random = RandomIntercepts.from_dataset(group(result, "constant_data"))
        center = None if family.has_intercept else group(result, "predictors")["center"].to_numpy()
        whole, count = cls(family, draws, result.attrs, random, center), len(draws["beta"])
        if share == 1:
            return whole
        return whole.take(np.linspace(0, count - 1, round(share * count), dtype=int))

    def __len__(self) -> int:
        return len(self.draws["beta"])

    def take(self, draws: np.ndarray | slice) -> Self:
        return replace(self, draws={name: values[draws] for name, values in self.draws.items()})

    def parameters(self) -> dict[str, np.ndarray]:
        """Draws of sigma, if the family has one, and of the family's own parameters."""
        return {
            name: self.draws[name] if name in self.draws else np.full(len(self), self.known[name])
            for name in ("sigma", *self.family.parameters)
            if name in self.draws or name in self.known
        }

    def linear(self, matrix: Any, rows: Rows) -> np.ndarray:
        """The linear predictor, with the axes (row, draw)."""
        beta = self.draws["beta"]
        # A few draws at a time, since beta may be too large to copy.
        parts = np.array_split(beta, 1 + beta.size // (10 * BLOCK))
        linear = np.hstack([matrix @ part.T for part in parts])
        linear += self.draws.get("intercept", 0.0) if self.center is None else -beta @ self.center
        linear += rows.offset[:, None]
        for term, codes in enumerate(rows.levels.T):
            linear += self._random_effects(term, codes)
        return linear

    def _random_effects(self, term: int, codes: np.ndarray) -> np.ndarray:
        """A new level is drawn from the term's normal law, with its code as the seed."""
        first = sum(self.random.sizes[:term])
        effects = self.draws["random_effect"].T[first + np.maximum(codes, 0)]
        if (is_new := codes < 0).any():
            new, same = np.unique(-codes[is_new], return_inverse=True)
            noise = [np.random.default_rng(code).standard_normal(len(self)) for code in new]
            effects[is_new] = np.array(noise)[same] * self.draws["random_sd"][:, term]
        return effects


def family_of(result: Result) -> Family:
    if setup_of(result) != "regression":
        raise ValueError(f"idata must be a regression, not a {setup_of(result)} fit.")
    return FAMILIES[result.attrs["family"]]


def is_survival(family: Family) -> bool:
    return "event" in family.takes


def shares(stack: Stack) -> list[tuple[Result, Posterior]]:
    """Each fit with a number of its draws in proportion to its weight, if that is any."""
    found = [(result, Posterior.of(result, weight)) for result, weight in stack]
    return [(result, posterior) for result, posterior in found if len(posterior)]
