"""From a table or a formula's data to predictors, the same way for fitting and predicting."""

import functools
import itertools
import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import scipy.sparse
import xarray as xr

from ...labels import load_label
from .coding import Coding
from .formula import Formula
from .frames import check_size
from .terms import Block, Factor, spans

# A design is held sparse if a term has this many indicators, which the sampler then draws at once.
_MANY_LEVELS = 50


@dataclass(frozen=True)
class Design:
    """Products of the columns of X, or of the values of a formula's factors."""

    coding: Coding
    blocks: list[Block]
    formula: Formula | None = None

    @classmethod
    def of_table(cls, table: Any) -> Self:
        """With a block for each factor, at all its levels, and for each run of numbers."""
        coding = Coding.learn(table)
        return cls(coding, _column_blocks(coding))

    @classmethod
    def of_formula(cls, formula: Formula, data: pd.DataFrame) -> Self:
        """With a block for each term, at all its levels."""
        table, widths, contrasts = formula.factors("data", data)
        coding = Coding.learn(table)
        factors = _formula_factors(coding, formula, widths)
        for name, (sums, level) in contrasts.items():
            omitted = coding.position(factors[name].start, level, default=-sums)
            factors[name] = factors[name]._replace(omitted=omitted, sums=sums)
        products = [tuple(factors[name] for name in names) for names in formula.products]
        return cls(coding, [Block(*term) for term in enumerate(products)], formula)

    @classmethod
    def from_dataset(cls, constants: xr.Dataset) -> Self:
        """The design in a result's `constant_data`. Nothing is evaluated."""
        coding = Coding.from_dataset(constants)
        formula = Formula.from_json(constants["formula"].item()) if "formula" in constants else None
        if "blocks" not in constants:
            return cls(coding, _earlier_blocks(constants, coding, formula), formula)
        blocks = [
            Block(term, tuple(Factor(*factor) for factor in factors))
            for term, factors in json.loads(constants["blocks"].item())
        ]
        return cls(coding, blocks, formula)

    def variables(self) -> dict[str, xr.Variable]:
        """The design as variables of a result."""
        texts = {"blocks": json.dumps(self.blocks)}
        texts |= {"formula": self.formula.to_json()} if self.formula else {}
        stored = {name: xr.Variable((), np.array(text, object)) for name, text in texts.items()}
        return self.coding.variables() | stored

    @property
    def terms(self) -> pd.Index:
        """What `unshrunk` and `groups` refer to."""
        return self.formula.terms if self.formula else self.coding.columns

    @functools.cached_property
    def sources(self) -> np.ndarray:
        """The position of the term that each predictor comes from."""
        sources = np.empty(sum(block.width for block in self.blocks), int)
        for block, columns in spans(self.blocks):
            is_run = not (self.formula or block.categorical)
            sources[columns] = block.term + is_run * np.arange(block.width)
        return sources

    @property
    def pools(self) -> np.ndarray:
        """For each predictor, the first of those that differ from it only in their levels."""
        pools = np.arange(len(self.sources))
        for block, columns in spans(self.blocks):
            cells = pools[columns].reshape([factor.width for factor in block.factors])
            axes = tuple(at for at, each in enumerate(block.factors) if each.is_categorical)
            cells[...] = cells.min(axes, keepdims=True)
        return pools

    @functools.cached_property
    def predictors(self) -> pd.Index:
        if not (self.formula or self.coding.levels):
            return self.coding.columns
        names = [
            labels[0] if len(labels) == 1 else ":".join(labels)
            for block in self.blocks
            for labels in itertools.product(*map(self._labels, block.factors))
        ]
        return pd.Index(names, tupleize_cols=False)

    def _labels(self, factor: Factor) -> list[Any]:
        names = self.coding.columns
        if not factor.is_categorical:
            return list(names[factor.start : factor.start + factor.size])
        levels = list(self.coding.levels[factor.start])
        if factor.coding != "levels":
            del levels[factor.omitted]
        return [f"{names[factor.start]}[{level}]" for level in levels]

    def values(self, argument: str, X: Any) -> Any:
        """The columns that the blocks multiply, as finite floats, with codes for levels."""
        table = self.formula.factors(argument, X)[0] if self.formula else X
        return self.coding.values(argument, table)

    def matrix(self, argument: str, values: Any) -> Any:
        """A column for each predictor. It is sparse if a term has many indicators."""
        if not (self.formula or self.coding.levels):
            return values
        rows, width = len(values), len(self.sources)
        check_size(argument, 0, width)
        products = [_product(block, values, columns.start) for block, columns in spans(self.blocks)]
        stored = [entries.shape[1] for entries, _ in products]
        widths = [block.width for block in self.blocks]
        if any(
            full >= _MANY_LEVELS and full > own for full, own in zip(widths, stored, strict=True)
        ):
            entries, columns = (np.hstack(parts).ravel() for parts in zip(*products, strict=True))
            starts = sum(stored) * np.arange(rows + 1)
            matrix = scipy.sparse.csr_array((entries, columns, starts), (rows, width)).tocsc()
            matrix.eliminate_zeros()
            return matrix
        check_size(argument, rows * width, width)
        matrix = np.zeros((rows, width))
        for entries, columns in products:
            np.put_along_axis(matrix, columns, entries, axis=1)
        return matrix


def _product(block: Block, values: np.ndarray, first: int) -> tuple[np.ndarray, np.ndarray]:
    """As `Factor.entries`, for a block whose columns start at `first`."""
    entries, columns = np.ones((len(values), 1)), np.zeros((1, 1), int)
    for factor in block.factors:
        own, places = factor.entries(values)
        entries = (entries[:, :, None] * own[:, None]).reshape(len(values), -1)
        columns = (columns[:, :, None] * factor.width + places[:, None]).reshape(
            -1, entries.shape[1]
        )
    return entries, np.broadcast_to(first + columns, entries.shape)


def _column_blocks(coding: Coding) -> list[Block]:
    edges = sorted({0, len(coding.columns)} | {at + end for at in coding.levels for end in (0, 1)})
    return [Block(at, (coding.factor(at, end - at),)) for at, end in itertools.pairwise(edges)]


def _formula_factors(coding: Coding, formula: Formula, widths: list[int]) -> dict[str, Factor]:
    starts = itertools.accumulate(widths, initial=0)
    return dict(zip(formula.expressions, map(coding.factor, starts, widths), strict=True))


def _earlier_blocks(constants: xr.Dataset, coding: Coding, formula: Formula | None) -> list[Block]:
    """Formats 1 and 2 give their coefficients in the coding that they were fitted in."""

    def coded(factor: Factor, baseline: bool, difference: bool = False) -> Factor:
        if not factor.is_categorical:
            return factor
        if difference and factor.size == 2:
            return factor._replace(coding="helmert")
        return factor._replace(coding="contrasts") if baseline else factor

    if formula is None:
        # In format 1 every categorical column has a baseline.
        stored = constants["column_levels"].attrs.get("baselines")
        baselines = coding.levels if stored is None else load_label(stored)
        blocks = _column_blocks(coding)
        return [Block(at, (coded(factor, at in baselines),)) for at, (factor,) in blocks]
    fields = json.loads(constants["formula"].item())
    factors = _formula_factors(coding, formula, fields["widths"])
    present = {frozenset(names) for names in formula.products + [[]] * formula.intercept}
    blocks = []
    for at, names in enumerate(formula.products):
        product = [
            coded(factors[name], name in fields["baselines"][at], {*names} - {name} in present)
            for name in names
        ]
        blocks.append(Block(at, tuple(product)))
    return blocks
