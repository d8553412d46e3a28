"""A formula's terms as predictors, the same way for fitting and predicting."""

import dataclasses
import functools
import itertools
import json
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from ...inputs import as_floats
from .coding import Coding
from .expressions import Interpreter
from .frames import check_size


@dataclasses.dataclass(frozen=True)
class Formula:
    """Each term is a product of factors, which are keyed by their text.

    A categorical factor has a predictor for each level, and so treats them alike. One with two
    levels has a single predictor of -1/2 and 1/2, and one in a `flat` term may have a baseline.
    """

    text: str
    intercept: bool
    expressions: dict[str, str]
    products: list[list[str]]
    offsets: list[str]
    states: dict[str, Any]
    # Has the factors' values as its columns; `widths` says how many belong to each.
    coding: Coding
    widths: list[int]
    # For each term, the factors whose first level is a baseline there.
    baselines: list[list[str]]

    @classmethod
    def learn(cls, text: str, data: pd.DataFrame) -> tuple[Self, Any]:
        """The formula, with no baselines, and its response."""
        response, terms = _parse(text, data)
        intercept = terms.pop("1", None) is not None
        offsets = [
            terms.pop(term)[term]
            for term in list(terms)
            if term.startswith("offset(") and term in terms[term]
        ]
        if not terms:
            raise ValueError(f"The formula {text!r} has no predictors.")
        expressions = {name: code for factors in terms.values() for name, code in factors.items()}
        states: dict[str, Any] = {}
        evaluate = Interpreter("data", data, states)
        table, widths = _factor_table(expressions, evaluate)
        # Learned now, so that these too are repeated as they were.
        for expression in offsets:
            evaluate(expression)
        products = [list(factors) for factors in terms.values()]
        formula = cls(
            text,
            intercept,
            expressions,
            products,
            offsets,
            states,
            Coding.learn(table),
            widths,
            [[] for _ in products],
        )
        return formula, Interpreter("data", data, {})(response)

    def with_baselines(self, unshrunk: np.ndarray, intercept: bool) -> Self:
        """A factor of an unshrunk term has one if the term without it is unshrunk too."""
        flat = [set(factors) for factors in itertools.compress(self.products, unshrunk)]
        flat += [set()] * intercept
        baselines: list[list[str]] = []
        for factors, is_flat in zip(self.products, unshrunk, strict=True):
            baselines.append(
                [name for name in factors if is_flat and set(factors) - {name} in flat]
            )
            if is_flat and all(self._levels(name) for name in factors):
                # All its levels together make a constant.
                flat.append(set())
        return dataclasses.replace(self, intercept=intercept, baselines=baselines)

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        fields = json.loads(dataset["formula"].item())
        # JSON has only text for keys, and the polynomials have numbers.
        fields["states"] = json.loads(
            fields["states"],
            object_hook=lambda found: {int(k) if k.isdigit() else k: v for k, v in found.items()},
        )
        return cls(coding=Coding.from_dataset(dataset), **fields)

    def variables(self) -> dict[str, xr.Variable]:
        """The formula as variables of a result."""
        names = [field.name for field in dataclasses.fields(self) if field.name != "coding"]
        fields = {name: getattr(self, name) for name in names}
        fields["states"] = json.dumps(self.states, default=lambda value: value.tolist())
        return self.coding.variables() | {
            "formula": xr.Variable((), np.array(json.dumps(fields), object))
        }

    @property
    def terms(self) -> pd.Index:
        """What `unshrunk` and `groups` refer to."""
        return pd.Index([":".join(factors) for factors in self.products])

    @property
    def sources(self) -> np.ndarray:
        """The position of the term that each predictor comes from."""
        widths = [
            np.prod([len(self._labels(at, name)) for name in factors])
            for at, factors in enumerate(self.products)
        ]
        return np.repeat(np.arange(len(widths)), widths)

    @functools.cached_property
    def predictors(self) -> pd.Index:
        return pd.Index(
            [
                ":".join(labels)
                for at, factors in enumerate(self.products)
                for labels in itertools.product(*[self._labels(at, name) for name in factors])
            ]
        )

    def matrix(self, argument: str, data: Any) -> np.ndarray:
        """A column of finite floats for each predictor."""
        evaluate, sources = self._interpreter(argument, data), self.sources
        check_size(argument, len(data) * len(sources), len(sources))
        coded = self.coding.matrix(argument, _factor_table(self.expressions, evaluate)[0])
        terms = []
        for at, factors in enumerate(self.products):
            product = np.ones((len(data), 1))
            for name in factors:
                block = coded[:, self._coded[name]]
                if self._is_contrast(at, name):
                    block = block[:, 1:] - 0.5
                elif self._has_baseline(at, name):
                    block = block[:, 1:]
                product = (product[:, :, None] * block[:, None, :]).reshape(len(data), -1)
            terms.append(product)
        return np.hstack(terms)

    def offset(self, argument: str, data: Any) -> np.ndarray | float:
        """The sum of the formula's offset() terms."""
        evaluate = self._interpreter(argument, data)
        return sum(as_floats(code, evaluate(code), data.index) for code in self.offsets)

    def _interpreter(self, argument: str, data: Any) -> Interpreter:
        if not isinstance(data, pd.DataFrame):
            raise TypeError(f"{argument} must have named columns, for the formula {self.text!r}.")
        return Interpreter(argument, data, self.states)

    @functools.cached_property
    def _coded(self) -> dict[str, np.ndarray]:
        """Where each factor stands among the coding's predictors."""
        owners = np.repeat(np.arange(len(self.widths)), self.widths)[self.coding.sources]
        return dict(
            zip(
                self.expressions,
                np.split(np.arange(len(owners)), np.flatnonzero(np.diff(owners)) + 1),
                strict=True,
            )
        )

    def _levels(self, name: str) -> tuple[Any, ...]:
        return self.coding.levels.get(self.coding.sources[self._coded[name][0]], ())

    def _has_baseline(self, term: int, name: str) -> bool:
        return name in self.baselines[term] and len(self._levels(name)) > 1

    def _is_contrast(self, term: int, name: str) -> bool:
        """Two levels need only their difference, if the model has the term without this factor."""
        if len(self._levels(name)) != 2:
            return False
        rest = set(self.products[term]) - {name}
        return any(rest == set(factors) for factors in self.products) if rest else self.intercept

    def _labels(self, term: int, name: str) -> list[str]:
        labels = list(self.coding.predictors[self._coded[name]])
        return labels[self._is_contrast(term, name) or self._has_baseline(term, name) :]


def _parse(text: str, data: pd.DataFrame) -> tuple[str, dict[str, dict[str, str]]]:
    """The response's expression, and each term's factors with theirs. This evaluates nothing."""
    import formulaic

    names = [name for name in data.columns if isinstance(name, str)]
    try:
        parsed: Any = formulaic.Formula.from_spec(
            text, context={"__formulaic_variables_available__": names}
        )
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        raise ValueError(
            f"The formula {text!r} cannot be read: {str(error).splitlines()[0]}"
        ) from None
    sides = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
    if not all(isinstance(side, formulaic.SimpleFormula) for side in sides) or [
        len(term.factors) for term in parsed.lhs
    ] != [1]:
        raise ValueError(
            f"The formula must be like 'y ~ a + b', with one response and no '|', not {text!r}."
        )

    def expression(factor: Any) -> str:
        return f"Q({factor.expr!r})" if factor.eval_method.value == "lookup" else factor.expr

    terms = {str(term): {f.expr: expression(f) for f in term.factors} for term in parsed.rhs}
    return expression(parsed.lhs[0].factors[0]), terms


def _factor_table(
    expressions: dict[str, str], evaluate: Interpreter
) -> tuple[pd.DataFrame, list[int]]:
    """The factors' values side by side, and how many columns each has."""
    columns: dict[str, Any] = {}
    widths: list[int] = []
    for name, expression in expressions.items():
        values = evaluate(expression)
        if np.ndim(values) == 2:
            columns |= {f"{name}[{at + 1}]": column for at, column in enumerate(values.T)}
        else:
            columns[name] = getattr(values, "array", values)
        widths.append(len(columns) - sum(widths))
    return pd.DataFrame(columns, evaluate.table.index), widths
