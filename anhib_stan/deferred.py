"""Variables of a result whose values are computed when they are first read."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np


class Deferred(np.lib.mixins.NDArrayOperatorsMixin):
    """A duck array of floats, which xarray holds as it is. Any use of it gives a NumPy array.

    `make` must give the same values whenever it is called. The lazy arrays of xarray's backends
    would transpose slowly and refuse assignment.
    """

    def __init__(self, shape: tuple[int, ...], make: Callable[[], np.ndarray]) -> None:
        self.shape, self.ndim, self.dtype, self._make = shape, len(shape), np.dtype(float), make

    @functools.cached_property
    def array(self) -> np.ndarray:
        return self._make().reshape(self.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.array, dtype, copy=copy)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        return function(*_plain(arguments), **{name: _plain(x) for name, x in options.items()})

    def __array_ufunc__(self, ufunc: Any, method: str, *arguments: Any, **options: Any) -> Any:
        return self.__array_function__(getattr(ufunc, method), (), arguments, options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(self.array, name)

    def __getitem__(self, key: Any) -> Any:
        return self.array[key]

    def __setitem__(self, key: Any, values: Any) -> None:
        self.array[key] = values

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return repr(self.array)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a copy holds the plain values."""
        return np.asarray, (self.array,)


def _plain(value: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    return value.array if isinstance(value, Deferred) else value
