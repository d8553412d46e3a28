"""The two codings of a model's terms, and the linear map from one to the other.

The prior is put on a coding in which a factor's levels are exchangeable. Results are given in the
conventional coding of R and statsmodels. Both span the same functions of the data.
"""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.linalg
import xarray as xr


class Factor(NamedTuple):
    """One categorical column of a table, or adjacent columns of numbers such as a spline's."""

    start: int
    # How many levels, or columns of numbers.
    size: int
    # "numbers"; "levels", with an indicator for each; the conventional "contrasts"; or "helmert".
    coding: str = "numbers"
    # The level that the contrasts leave out, and whether they sum to 0 or take it as the reference.
    omitted: int = 0
    sums: bool = False

    @property
    def is_categorical(self) -> bool:
        return self.coding != "numbers"

    @property
    def width(self) -> int:
        return self.size - (self.coding in ("contrasts", "helmert"))

    def entries(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's entries that may be nonzero, and their columns. Levels come as codes."""
        every = np.arange(self.width)[None]
        if not self.is_categorical:
            return values[:, self.start : self.start + self.size], every
        codes = values[:, [self.start]].astype(int)
        if self.coding == "levels":
            return np.ones(codes.shape), codes
        if self.coding == "helmert":
            return _helmert(self.size)[codes[:, 0]], every
        kept, column = codes != self.omitted, codes - (codes > self.omitted)
        if self.sums:
            return np.where(kept, column == every, -1.0), every
        return 1.0 * kept, column * kept


class Block(NamedTuple):
    """The products of some factors' columns, with the last factor running fastest."""

    term: int
    factors: tuple[Factor, ...]

    @property
    def width(self) -> int:
        return math.prod(factor.width for factor in self.factors)

    @property
    def categorical(self) -> list[Factor]:
        return [factor for factor in self.factors if factor.is_categorical]

    def effects(self, optional: list[Factor]) -> Iterator[frozenset[int]]:
        """The main effects and interactions in it, with each choice of the `optional` factors."""
        always = {factor.start for factor in self.factors if factor not in optional}
        for count in range(len(optional) + 1):
            for chosen in itertools.combinations(optional, count):
                yield frozenset(always | {factor.start for factor in chosen})


def conventional(terms: list[Block], intercept: bool, reduced: str = "contrasts") -> list[Block]:
    """Each term with only the effects that no earlier one spans, by patsy's rule."""
    spanned: set[frozenset[int]] = {frozenset()} if intercept else set()
    blocks = []
    for term in terms:
        effects = [effect for effect in term.effects(term.categorical) if effect not in spanned]
        spanned.update(effects)
        for codings in _merged([dict.fromkeys(effect, reduced) for effect in effects]):
            factors = [
                factor._replace(coding=codings[factor.start]) if factor.is_categorical else factor
                for factor in term.factors
                if factor.start in codings
            ]
            blocks.append(Block(term.term, tuple(factors)))
    return blocks


def _merged(effects: list[dict[int, str]]) -> list[dict[int, str]]:
    """An effect, and the same times a factor's contrasts, are together that times its levels."""
    for short, long in itertools.combinations(effects, 2):
        if len(long) == len(short) + 1 and short.items() <= long.items():
            long[(long.keys() - short.keys()).pop()] = "levels"
            return _merged([effect for effect in effects if effect is not short])
    return effects


def exchangeable(terms: list[Block], intercept: bool, unshrunk: np.ndarray) -> list[Block]:
    """A coding under which no order of the levels changes the prior.

    A shrunk term has every level, but for two only their difference, if the model also has the term
    without that factor. An unshrunk term must have full rank, so it has orthogonal contrasts.
    """
    present = {frozenset(term.factors) for term in terms + [Block(-1, ())] * intercept}

    def shrunk(term: Block) -> Block:
        factors = [
            factor._replace(coding="helmert")
            if factor.is_categorical and factor.size == 2 and {*term.factors} - {factor} in present
            else factor
            for factor in term.factors
        ]
        return Block(term.term, tuple(factors))

    # Without an intercept, it is an unshrunk factor that should stand in for one.
    ordered = sorted(terms, key=lambda term: (len(term.factors), not unshrunk[term.term]))
    blocks = [each for each in conventional(ordered, intercept, "helmert") if unshrunk[each.term]]
    blocks += [shrunk(term) for term in terms if not unshrunk[term.term]]
    return sorted(blocks, key=lambda block: block.term)


def recode(
    draws: np.ndarray, fitted: list[Block], reported: list[Block]
) -> tuple[np.ndarray | float, np.ndarray]:
    """What rows of fitted coefficients add to the intercept, and their conventional values."""
    if fitted == reported:
        return 0.0, draws
    intercept = Block(-1, ())
    places = dict(spans([*reported, intercept]))
    owners = {
        effect: block
        for block in [intercept, *reported]
        for effect in block.effects([each for each in block.factors if each.coding == "levels"])
    }
    recoded = np.zeros((len(draws), places[intercept].stop), draws.dtype)
    for block, columns in spans(fitted):
        values = draws[:, columns].reshape(len(draws), *(each.width for each in block.factors))
        for axis, factor in enumerate(block.factors, 1):
            if factor.coding == "helmert":
                values = (values.swapaxes(axis, -1) @ _helmert(factor.size).T).swapaxes(axis, -1)
        for target in {owners[effect] for effect in block.effects(block.categorical)}:
            recoded[:, places[target]] += _contribution(values, block, target)
    return recoded[:, -1], recoded[:, :-1]


def _contribution(values: np.ndarray, source: Block, target: Block) -> np.ndarray:
    """The target's coefficients, from draws of a value for each of the source's cells."""
    codings = {factor.start: factor.coding for factor in target.factors}
    for axis, factor in enumerate(source.factors, 1):
        if factor.is_categorical and codings.get(factor.start) != "levels":
            base = (
                values.mean(axis, keepdims=True)
                if factor.sums
                else values.take([factor.omitted], axis)
            )
            contrasted = factor.start in codings
            values = np.delete(values - base, factor.omitted, axis) if contrasted else base
    named = xr.Variable(["draw", *(str(factor.start) for factor in source.factors)], values)
    named = named.squeeze([str(each.start) for each in source.factors if each.start not in codings])
    sizes = {"draw": len(values)} | {str(factor.start): factor.width for factor in target.factors}
    return named.set_dims(sizes).to_numpy().reshape(len(values), -1)


def spans(blocks: list[Block]) -> Iterator[tuple[Block, slice]]:
    """Each block with its place among the predictors."""
    for block, end in zip(blocks, itertools.accumulate(b.width for b in blocks), strict=True):
        yield block, slice(end - block.width, end)


def _helmert(levels: int) -> np.ndarray:
    """Orthogonal contrasts of one length, as columns. For two levels they are -1/2 and 1/2."""
    return scipy.linalg.helmert(levels).T / -math.sqrt(2)
