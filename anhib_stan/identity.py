"""Tell whether a function or a prior is the one that an earlier process used."""

import functools
import pickle
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import joblib

from .priors import Prior


def identity(thing: Any) -> str:
    """A digest that changes with a function's code, its defaults and the values that it reads."""
    return str(joblib.hash(_describe(thing, set(), None)))


def _describe(thing: Any, seen: set[int], module: str | None) -> Any:
    """Functions are followed within `module`, that of the first one. Others count by name."""

    def inner(part: Any) -> Any:
        return _describe(part, seen, module)

    match thing:
        case Prior():
            return repr(thing), thing.stan_file.read_bytes()
        case functools.partial():
            return inner([thing.func, thing.args, thing.keywords])
        case MethodType():
            return inner([thing.__func__, thing.__self__])
        case FunctionType() if id(thing) not in seen and module in (None, thing.__module__):
            seen.add(id(thing))
            parts = [thing.__code__, thing.__defaults__, thing.__kwdefaults__, _inputs(thing)]
            return _describe(parts, seen, thing.__module__)
        case FunctionType() if id(thing) not in seen and thing.__closure__:
            return _describe(thing, seen, None)
        case FunctionType() | ModuleType():
            return thing.__name__
        case CodeType():
            return thing.co_code, thing.co_names, inner(thing.co_consts)
        case list() | tuple():
            return [inner(part) for part in thing]
        case dict():
            return [inner(item) for item in thing.items()]
        case set() | frozenset():
            return sorted(map(repr, thing))
    try:
        return joblib.hash(thing)
    except (pickle.PicklingError, TypeError, AttributeError):
        if not callable(thing):
            return type(thing).__name__
        return inner([type(thing).__call__, getattr(thing, "__dict__", None)])


def _inputs(function: FunctionType) -> list[Any]:
    """The enclosing and global variables that a function names."""
    names = _names(function.__code__)
    values = [cell.cell_contents for cell in function.__closure__ or ()]
    values += [function.__globals__[name] for name in names if name in function.__globals__]
    # A function that appends keeps a log in its lists, which no two runs find the same.
    return [value for value in values if not (isinstance(value, list) and "append" in names)]


def _names(code: CodeType) -> list[str]:
    nested = (_names(value) for value in code.co_consts if isinstance(value, CodeType))
    return [*code.co_names, *(name for names in nested for name in names)]
