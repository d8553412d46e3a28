"""A smooth function at many points, from its values at a few nodes."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
import pandas as pd


class Table:
    """Linear interpolation between nodes at whole coordinates. Integer axes lie on nodes already.

    `axes` has the points' coordinates. The nodes are those that surround some point. With `shape`
    they are that whole box from 0, in C order, so that one table can serve many sets of points.
    """

    def __init__(self, axes: Sequence[np.ndarray], shape: Sequence[int] | None = None) -> None:
        floors = [np.floor(axis) for axis in axes]
        self._lowest = [0 if shape else floor.min() for floor in floors]
        self._shape = shape or [int(np.ptp(floor)) + 2 for floor in floors]
        offsets = [(f - low).astype(np.intp) for f, low in zip(floors, self._lowest, strict=True)]
        self._cell = np.ravel_multi_index(offsets, self._shape)
        sides = [
            {0: 1} if axis.dtype.kind == "i" else {0: floor + 1 - axis, 1: axis - floor}
            for axis, floor in zip(axes, floors, strict=True)
        ]
        corners = list(itertools.product(*sides))
        self._shares = [math.prod(c) for c in itertools.product(*(s.values() for s in sides))]
        steps = np.ravel_multi_index(list(zip(*corners, strict=True)), self._shape)[:, None]
        if shape:
            self._nodes = np.arange(math.prod(shape))
            self._places = np.minimum(steps + self._nodes, self._nodes[-1])
        else:
            self._cell, cells = pd.factorize(self._cell)
            self._nodes, self._places = np.unique(steps + cells, return_inverse=True)
        self.size = len(self._nodes)

    def coordinates(self) -> np.ndarray:
        """Of the nodes, with a row for each axis."""
        return np.unravel_index(self._nodes, self._shape) + np.array(self._lowest)[:, None]

    def read(self, at_nodes: np.ndarray) -> np.ndarray:
        """At the points."""
        total = np.zeros(self._cell.shape)
        for share, places in zip(self._shares, self._places, strict=True):
            total += share * at_nodes[places][self._cell]
        return total
