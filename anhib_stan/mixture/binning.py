"""Many values as a frequency table."""

from typing import NamedTuple

import numpy as np

# Beyond this many values, a frequency table is quicker to hand to Stan than the values.
_TABULATE_FROM = 2000


class Group(NamedTuple):
    """Values that share hyperparameters, centred and in units of the noise."""

    z: np.ndarray
    # Relative standard errors, or None if they are all 1.
    se: np.ndarray | None = None
    # How many times each value counts: one number for all, or one for each.
    weight: float | np.ndarray = 1.0
    # The degrees of freedom of Student's t noise, or None for normal noise.
    df: np.ndarray | None = None


def tabulate(group: Group) -> np.ndarray:
    """Rows of values, standard errors, counts and 1 / df; a large group is pooled in narrow bins.

    The bins are 1/64 wide in asinh(z / se), which changes a variance by 2e-5.
    """
    z, se, count, inverse_df = np.broadcast_arrays(
        group.z,
        1.0 if group.se is None else group.se,
        group.weight,
        0.0 if group.df is None else 1 / group.df,
    )
    if len(z) <= _TABULATE_FROM:
        return np.stack([z, se, count, inverse_df])
    bins = np.floor(64 * np.arcsinh(z / se))
    if group.se is not None:
        bins += (np.ptp(bins) + 1) * np.floor(40 * np.log(se / se.min()))
    if group.df is not None:
        bins += (np.ptp(bins) + 1) * np.floor(30 * inverse_df)
    members, weight, *sums = pool(bins, count, count * z, count * se, count * inverse_df)
    z, se, inverse_df = sums / weight
    return np.stack([z, se, members * weight, inverse_df])


def pool(bins: np.ndarray, *columns: np.ndarray) -> list[np.ndarray]:
    """The count in each occupied bin, and then the mean of each column there."""
    index = (bins - bins.min()).astype(np.intp)
    if index.max() > 1_000_000:
        index = np.unique(index, return_inverse=True)[1]
    members = np.bincount(index)
    filled = members > 0
    return [members[filled], *(np.bincount(index, c)[filled] / members[filled] for c in columns)]
