"""Read a formula, and evaluate its parts on data."""

import dataclasses
import itertools
import json
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd

from ...inputs import as_floats
from .expressions import Interpreter, columns_in, spelling

# The text of a factor, and the expression that gives its values.
Factors = dict[str, str]


@dataclasses.dataclass(frozen=True)
class Formula:
    """Each term is a product of factors, which are keyed by their text."""

    text: str
    intercept: bool
    expressions: Factors
    products: list[list[str]]
    offsets: list[str]
    # What the transformations have learned from the data of the fit, such as knots.
    states: dict[str, Any] = dataclasses.field(default_factory=dict)
    response: str = ""
    # Each term of random intercepts, with the expressions whose values make its levels.
    random: dict[str, list[str]] = dataclasses.field(default_factory=dict)

    @classmethod
    def parse(cls, text: str, columns: Iterable[Any]) -> Self:
        """A dot stands for those `columns` that are in neither the response nor a random term."""
        from formulaic.errors import FormulaicError

        try:
            response, terms, random = _Parser(text).parse([str(name) for name in columns])
        except (FormulaicError, SyntaxError) as error:
            raise ValueError(
                f"The formula {text!r} cannot be read: {str(error).splitlines()[0]}"
            ) from None
        offsets, products = [], []
        for term in filter(None, terms):
            first, *others = term.values()
            if first.startswith("offset(") and not others:
                offsets.append(first)
            else:
                products.append(term)
        expressions = {name: code for term in products for name, code in term.items()}
        return cls(
            text,
            {} in terms,
            expressions,
            [list(term) for term in products],
            offsets,
            response=response,
            random={":".join(term): list(term.values()) for term in random},
        )

    @classmethod
    def from_json(cls, text: str) -> Self:
        def restored(state: dict[str, Any]) -> dict[Any, Any]:
            # JSON has lost the polynomials' numbered keys, and the splines' arrays.
            if isinstance(state.get("constraints"), list):
                state["constraints"] = np.array(state["constraints"])
            return {int(key) if key.isdigit() else key: value for key, value in state.items()}

        stored = json.loads(text)
        stored["states"] = json.loads(stored["states"], object_hook=restored)
        return cls(**{f.name: stored[f.name] for f in dataclasses.fields(cls) if f.name in stored})

    def to_json(self) -> str:
        states = json.dumps(self.states, default=lambda value: value.tolist())
        return json.dumps(vars(self) | {"states": states})

    @property
    def terms(self) -> pd.Index:
        return pd.Index([":".join(factors) for factors in self.products])

    @property
    def columns(self) -> set[str]:
        """The names of the data's columns that it reads, besides those of the response."""
        codes = itertools.chain(self.expressions.values(), self.offsets, *self.random.values())
        return {name for code in codes for name in columns_in(code)}

    def interpreter(self, argument: str, data: Any) -> Interpreter:
        if not isinstance(data, pd.DataFrame):
            raise TypeError(f"{argument} must have named columns, for the formula {self.text!r}.")
        return Interpreter(argument, data, self.states)

    def factors(self, argument: str, data: Any) -> tuple[pd.DataFrame, list[int], dict[str, Any]]:
        """The factors' values side by side, how many columns each has, and any C()'s contrasts."""
        evaluate = self.interpreter(argument, data)
        columns: dict[str, Any] = {}
        widths, contrasts = [], {}
        for name, expression in self.expressions.items():
            values = evaluate(expression)
            if np.ndim(values) == 2:
                columns |= {f"{name}[{at + 1}]": column for at, column in enumerate(values.T)}
            else:
                columns[name] = getattr(values, "array", values)
            widths.append(values.shape[1] if np.ndim(values) == 2 else 1)
            if contrast := getattr(values, "attrs", {}).get("contrast"):
                contrasts[name] = contrast
        return pd.DataFrame(columns, data.index), widths, contrasts

    def offset(self, argument: str, data: Any) -> np.ndarray | float:
        """The sum of the offset() terms."""
        evaluate = self.interpreter(argument, data)
        return sum(as_floats(code, evaluate(code), data.index) for code in self.offsets)


class _Parser:
    """formulaic does the algebra of terms. It sees an alias for each factor, and so runs none."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.aliases: dict[tuple[str, str], str] = {}

    def parse(self, columns: list[str]) -> tuple[str, list[Factors], list[Factors]]:
        """The response's expression, the terms, and the terms of random intercepts."""
        from formulaic.parser.algos.tokenize import tokenize

        words, random = self._without_random([self._word(token) for token in tokenize(self.text)])
        left, _, right = " ".join(words).partition("~")
        response = self._terms(f"0 + {left}", []) if left.strip() and right.strip() else []
        if [len(term) for term in response] != [1] or "~" in right:
            raise ValueError(
                f"The formula must be like 'y ~ a + b', with one response, not {self.text!r}."
            )
        taken = {n for term in response + random for c in term.values() for n in columns_in(c)}
        others = [self._column(name) for name in columns if name not in taken and "." in words]
        return next(iter(response[0].values())), self._terms(right, others), random

    def _word(self, token: Any) -> str:
        if token.kind.value == "name":
            return self._column(token.token)
        if token.kind.value == "python":
            return self._alias(*[spelling(token.token)] * 2)
        return "%in%" if token.token == "in" else token.token

    def _column(self, name: str) -> str:
        return self._alias(name, f"Q({name!r})")

    def _alias(self, name: str, expression: str) -> str:
        return self.aliases.setdefault((name, expression), f"v{len(self.aliases)}")

    def _without_random(self, words: list[str]) -> tuple[list[str], list[Factors]]:
        """The words without each (1 | g), and the terms of those."""
        random: list[Factors] = []
        while bars := [at for at, word in enumerate(words) if "|" in word]:
            bar = bars[0]
            depths = itertools.accumulate((w == "(") - (w == ")") for w in words[bar:])
            end = next((bar + at for at, depth in enumerate(depths) if depth < 0), None)
            if end is not None and words[bar - 2 : bar] != ["(", "1"]:
                raise ValueError(
                    f"The formula {self.text!r} has a random slope. Only random intercepts, as in "
                    "(1 | g), are fitted. A shrunk interaction such as x:g lets a slope vary."
                )
            if (
                end is None
                or words[bar + 1] == "1"
                or words[bar - 3] not in ("~", "+")
                or words[end + 1 : end + 2] not in ([], ["+"], ["-"])
            ):
                raise ValueError(
                    f"The formula {self.text!r} must add random intercepts as in 'y ~ x + (1 | g)'."
                )
            random += self._terms("0 + " + " ".join(words[bar + 1 : end]), [])
            # An empty term keeps the operators on either side well formed.
            words = [*words[: bar - 2], "( v - v )", *words[end + 1 :]]
        return words, random

    def _terms(self, text: str, dot: list[str]) -> list[Factors]:
        """The intercept is the term without factors."""
        import formulaic

        context = {"__formulaic_variables_available__": dot}
        parsed: Any = formulaic.Formula.from_spec(f"y ~ {text}", context=context)
        factors = {alias: factor for factor, alias in self.aliases.items()}
        terms = [[each.expr for each in term.factors if each.expr != "1"] for term in parsed.rhs]
        if numbers := [word for term in terms for word in term if word not in factors]:
            raise SyntaxError(f"{numbers[0]} is not a term. Write I({numbers[0]} * x) to multiply.")
        return [dict(factors[alias] for alias in term) for term in terms]
