"""The expressions in a formula, which are interpreted here and never handed to Python's eval.

A formula may come from a saved result, so it can reach nothing but the names in this file.
"""

import ast
import functools
import operator
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from ...inputs import as_floats
from .frames import listing, refuse_dates

_BACKTICKS = r"`([^`]*)`"
_FUNCTIONS = [
    "abs",
    "cos",
    "exp",
    "expm1",
    "log",
    "log10",
    "log1p",
    "log2",
    "maximum",
    "minimum",
    "sign",
    "sin",
    "sqrt",
    "tanh",
]
# formulaic's, which learn knots and centres from the data of the fit.
_STATEFUL = ("bs", "cc", "center", "cr", "poly", "scale")
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.Mod: np.mod,
    ast.FloorDiv: np.floor_divide,
    ast.BitAnd: np.logical_and,
    ast.BitOr: np.logical_or,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: np.logical_not,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


class Interpreter:
    """Evaluates on one table. `states` holds what transformations have learned, and is added to."""

    def __init__(self, argument: str, table: pd.DataFrame, states: dict[str, Any]) -> None:
        self.argument, self.table, self.states = argument, table, states
        self.names = table.columns.map(str)

    def __call__(self, expression: str) -> Any:
        """A vector of numbers or of labels, or a matrix with a column for each basis function."""
        # What is not finite is refused later, by name and position.
        with np.errstate(all="ignore"):
            return self._value(_tree(expression))

    def column(self, name: Any) -> pd.Series:
        known = str(name) in self.names
        if not (known and isinstance(at := self.names.get_loc(str(name)), int)):
            raise ValueError(
                f"The formula names {name!r}, which {self.argument} "
                + ("has more than once." if known else f"lacks. It has {listing(self.table)}.")
            )
        return self.table.iloc[:, at]

    def _value(self, node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=str() | bool() | int() | float() | None):
                return node.value
            case ast.List() | ast.Tuple():
                return [self._value(element) for element in node.elts]
            case ast.Name():
                return self.column(node.id)
            case ast.UnaryOp() if type(node.op) in _OPERATORS:
                return _OPERATORS[type(node.op)](self._numbers(node.operand))
            case ast.BinOp() if type(node.op) in _OPERATORS:
                left, right = self._numbers(node.left), self._numbers(node.right)
                return _OPERATORS[type(node.op)](left, right)
            case ast.BinOp(op=ast.BitXor()):
                raise ValueError(
                    f"The formula has {ast.unparse(node)!r}. Write a power with **, as in I(x**2)."
                )
            case ast.Compare(ops=[how], comparators=[other]) if type(how) in _OPERATORS:
                left, right = self._value(node.left), self._value(other)
                # A missing value must not pass for False.
                known = pd.notna(left) & pd.notna(right)
                return (
                    1.0 * pd.Series(_OPERATORS[type(how)](left, right), self.table.index)
                ).where(pd.Series(known, self.table.index))
            case ast.Call():
                return self._call(re.sub(r"^(np|numpy)\.", "", ast.unparse(node.func)), node)
        raise _refusal(node)

    def _numbers(self, node: ast.expr) -> Any:
        value, name = self._value(node), f"{self.argument} column {ast.unparse(node)!r}"
        refuse_dates(name, value)
        return as_floats(name, value, self.table.index if np.ndim(value) else None).reshape(
            np.shape(value)
        )

    def _call(self, name: str, node: ast.Call) -> Any:
        if name in _STATEFUL and node.args:
            from formulaic.transforms import TRANSFORMS

            # New data may lie past a spline's ends, where it stays level.
            transform = functools.partial(
                TRANSFORMS[name], **{"extrapolation": "clip"} if name == "bs" else {}
            )
            keywords = {str(each.arg): self._value(each.value) for each in node.keywords}
            if any(keyword.startswith("_") for keyword in keywords):
                raise _refusal(node)
            state = self.states.setdefault(ast.unparse(node), {})
            arguments = [self._numbers(node.args[0]), *map(self._value, node.args[1:])]
            found = transform(*arguments, **keywords, _state=state)
            return (
                np.column_stack(list(found.values()))
                if isinstance(found, dict)
                else np.asarray(found)
            )
        if name in _FUNCTIONS and not node.keywords and len(node.args) == getattr(np, name).nin:
            return getattr(np, name)(*map(self._numbers, node.args))
        if name == "C" and len(node.args) in (1, 2):
            return self._categorical(node)
        if len(node.args) == 1 and not node.keywords:
            if name in ("I", "offset"):
                return self._value(node.args[0])
            if name == "Q":
                return self.column(self._value(node.args[0]))
        raise _refusal(node)

    def _categorical(self, node: ast.Call) -> pd.Series:
        """With any contrast in its attrs, as whether it sums to 0 and the level left out."""
        column = pd.Series(self._value(node.args[0]), self.table.index).astype("category")
        for option in [*node.args[1:], *(each.value for each in node.keywords)]:
            match option:
                case ast.List():
                    column = column.cat.set_categories(self._value(option))
                case ast.Name(id="Treatment" | "Sum"):
                    column.attrs["contrast"] = option.id == "Sum", None
                case ast.Call(func=ast.Name(id="Treatment" | "Sum" as kind)):
                    given = [*option.args, *(each.value for each in option.keywords)]
                    level = self._value(given[0]) if given else None
                    column.attrs["contrast"] = kind == "Sum", level
                case _:
                    raise ValueError(
                        f"The formula has {ast.unparse(node)!r}, but C may use only "
                        "Treatment('level'), Sum and levels=[...]."
                    )
        return column


def spelling(expression: str) -> str:
    """The expression with Python's own spacing and quotes."""
    quoted = iter(re.findall(_BACKTICKS, expression))
    text = ast.unparse(ast.parse(re.sub(_BACKTICKS, "_quoted_", expression).strip(), mode="eval"))
    return re.sub("_quoted_", lambda _: f"`{next(quoted, '')}`", text)


def columns_in(expression: str) -> set[str]:
    """The names of the columns that an expression reads."""

    def names(node: ast.AST) -> set[str]:
        match node:
            case ast.Name():
                return {node.id}
            case ast.Call(func=ast.Name(id="Q"), args=[ast.Constant() as name]):
                return {str(name.value)}
            case ast.Call(func=ast.Name(id="C"), args=[first, *_]):
                return names(first)
            case ast.Call():
                return set().union(*map(names, [*node.args, *node.keywords]))
        return set().union(*map(names, ast.iter_child_nodes(node)))

    return names(_tree(expression))


def _tree(expression: str) -> ast.expr:
    quoted = re.sub(_BACKTICKS, lambda found: f"Q({found[1]!r})", expression)
    return ast.parse(quoted.strip(), mode="eval").body


def _refusal(node: ast.expr) -> ValueError:
    names = ", ".join(sorted([*_FUNCTIONS, *_STATEFUL, "C", "I", "Q", "offset"], key=str.lower))
    return ValueError(
        f"The formula has {ast.unparse(node)!r}, but may use only arithmetic, comparisons and "
        f"these functions: {names}. Add anything else to the data as a column."
    )
