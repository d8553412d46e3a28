"""Values with their errors, and many of them as a frequency table."""

from typing import NamedTuple, Self

import numpy as np

# Beyond this many values, a frequency table is quicker to hand to Stan than the values.
_TABULATE_FROM = 2000
# Bins per unit of 1 / df, as in Stan's own table.
_DF_BINS = 30


class Values(NamedTuple):
    """Centred values in units of the noise, with relative standard errors and their df."""

    z: np.ndarray
    # None stands for all 1, and for normal noise.
    se: np.ndarray | None = None
    df: np.ndarray | None = None

    def take(self, at: slice | np.ndarray) -> Self:
        return type(self)(self.z[at], *(None if each is None else each[at] for each in self[1:]))

    @property
    def errors(self) -> np.ndarray:
        return np.broadcast_to(1.0, self.z.shape) if self.se is None else self.se


class Group(NamedTuple):
    """`Values` that share hyperparameters, and count `weight` times each."""

    z: np.ndarray
    se: np.ndarray | None = None
    weight: float | np.ndarray = 1.0
    df: np.ndarray | None = None


def find_bins(values: Values, z_bins: float, se_bins: float = 1, knee: float = 1) -> np.ndarray:
    """Each value's bin, numbered from 0 without gaps.

    A unit of asinh(z / se / knee) has `z_bins` bins, and a unit of log(se) has `se_bins`.
    """
    bins = np.floor(z_bins * np.arcsinh(values.z / values.errors / knee))
    if values.se is not None:
        bins += (np.ptp(bins) + 1) * np.floor(se_bins * np.log(values.se))
    if values.df is not None:
        bins += (np.ptp(bins) + 1) * np.floor(_DF_BINS / values.df)
    index = (bins - bins.min()).astype(np.intp)
    if index.max() > 1_000_000:
        return np.unique(index, return_inverse=True)[1]
    return np.cumsum(np.bincount(index) > 0)[index] - 1


def pool(
    values: Values, bins: np.ndarray, weight: float | np.ndarray = 1.0
) -> tuple[Values, np.ndarray]:
    """A typical value for each bin, and the weight in it."""
    count = np.bincount(bins, np.broadcast_to(weight, bins.shape))

    def mean(column: np.ndarray) -> np.ndarray:
        return np.bincount(bins, weight * column) / count

    se = None if values.se is None else np.exp(mean(np.log(values.se)))
    with np.errstate(divide="ignore"):
        df = None if values.df is None else 1 / mean(1 / values.df)
    return Values(mean(values.z / values.errors) * (1 if se is None else se), se, df), count


def tabulate(group: Group) -> np.ndarray:
    """Rows of values, standard errors, counts and 1 / df; a large group is pooled in narrow bins.

    The bins are 1/64 wide in asinh(z / se), which changes a variance by 2e-5.
    """
    values, count = Values(group.z, group.se, group.df), group.weight
    if len(group.z) > _TABULATE_FROM:
        values, count = pool(values, find_bins(values, 64, 40), count)
    inverse_df = 0.0 if values.df is None else 1 / values.df
    return np.stack(np.broadcast_arrays(values.z, values.errors, count, inverse_df))
