"""Variables of a result whose values are computed when they are first read."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from xarray.core.indexing import NumpyIndexingAdapter


class Deferred(NumpyIndexingAdapter):
    """To xarray, a NumPy array of floats. `make` must give the same values whenever it is called.

    xarray's own lazy arrays will not do: their deep copies share values, and they transpose slowly.
    """

    def __init__(self, shape: tuple[int, ...], make: Callable[[], np.ndarray]) -> None:
        self._shape, self._make = shape, make

    @functools.cached_property
    def array(self) -> np.ndarray:  # type: ignore[override]
        return self._make().reshape(self._shape)

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype:
        return np.dtype(float)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a copy holds the plain values."""
        return np.asarray, (self.array,)
