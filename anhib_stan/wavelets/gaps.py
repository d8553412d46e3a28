"""Cells without data: a first guess at them, and the uncertainty that they add."""

from typing import NamedTuple, Self

import numpy as np
from scipy import ndimage

# How many other places the holes are tried at, in a signal and in an image.
_TRIALS = {1: 64, 2: 8}


def nearest(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The value in the nearest known cell."""
    if known.all():
        return values
    return values[tuple(ndimage.distance_transform_edt(~known, None, False, True))]


def interpolate(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The known values, joined by lines in a signal, and spread and blurred in an image."""
    if known.all():
        return values
    if values.ndim == 1:
        return np.interp(np.arange(len(values)), np.flatnonzero(known), values[known])
    filled, distance = nearest(values, known), ndimage.distance_transform_edt(~known)
    for width in 2.0 ** np.arange(np.log2(distance.max()).round(), -1, -1):
        filled = np.where(known, values, ndimage.gaussian_filter(filled, width))
    return filled


class Gaps(NamedTuple):
    """What the signal may do in the `empty` cells: a standard normal mix of the `errors`' rows."""

    empty: np.ndarray
    errors: np.ndarray

    @classmethod
    def of(cls, signal: np.ndarray, known: np.ndarray) -> Self:
        """The errors of interpolation when the same holes are cut elsewhere, chiefly nearby."""
        reach = min(known.shape) // 2
        distances = np.ceil(
            reach * np.linspace(0, 1, _TRIALS[known.ndim] // 2 + 1)[1:] ** 2
        ).astype(int)
        padded = [np.pad(field, reach, "reflect") for field in (signal, known)]
        errors, counts = [], np.zeros(np.count_nonzero(~known))
        for start in reach + np.append(distances, -distances):
            moved, seen = (
                field[tuple(slice(start, start + n) for n in known.shape)] for field in padded
            )
            errors.append(((moved - interpolate(moved, known)) * seen)[~known])
            counts += seen[~known]
        return cls(~known, errors / np.sqrt(np.maximum(counts, 1)))
