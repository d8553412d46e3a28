"""Wavelet coefficients as groups of normal means."""

import dataclasses
import math
from collections.abc import Iterator
from typing import Self

import numpy as np

from ..mixture.engine import Group
from ..mixture.normals import Mixture
from .neighbors import SCALE_STEP, prediction, scale_powers
from .transform import Band, Transform

# A level with fewer coefficients shares hyperparameters with the coarser ones.
_FEWEST_IN_GROUP = 64
# Neighbours carry what coarse levels differ in: more groups gave the same error in twice the time.
_MOST_GROUPS_WITH_NEIGHBORS = 4
# More shifts along an axis than this add nothing to what the hyperparameters learn.
_FITTED_SHIFTS = 8
_NEGLIGIBLE_VARIANCE = 1e-3


@dataclasses.dataclass(frozen=True)
class Model:
    """In each band, z = theta + N(0, 1), where theta / SCALE_STEP^power has its group's prior.

    z is a coefficient less its prior centre, in units of the noise.
    """

    transform: Transform
    invariant: bool
    z: dict[Band, np.ndarray]
    powers: dict[Band, np.ndarray]
    # Levels from this one up form the last group.
    group_count: int

    @classmethod
    def build(cls, values: np.ndarray, transform: Transform, adapt: str, invariant: bool) -> Self:
        """From data in units of the noise."""
        z = transform.analyze(values)
        if adapt == "neighbors":
            powers = scale_powers(transform, z)
            centers = {band: prediction(transform, band, z, powers[band]) for band in z}
            for band, center in centers.items():
                z[band] -= center
            if any(np.ndim(center) for center in centers.values()):
                powers = scale_powers(transform, z)
        else:
            powers = dict.fromkeys(z, np.zeros(transform.circle, np.int8))
        ample = int(math.log2(values.size / _FEWEST_IN_GROUP) / values.ndim) + 1
        groups = 1 if adapt == "none" else min(max(ample, 2), transform.levels)
        if adapt == "neighbors":
            groups = min(groups, _MOST_GROUPS_WITH_NEIGHBORS)
        return cls(transform, invariant, z, powers, groups)

    def group_of(self, band: Band) -> int:
        return min(band.level, self.group_count) - 1

    def bands_of(self, group: int) -> list[Band]:
        return [band for band in self.z if self.group_of(band) == group]

    def coefficients(self, group: int, shifts: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """A group's z and powers that lie over the data, in so many shifts along each axis."""
        bands = self.bands_of(group)
        inside = {band: self.transform.inside(band, band.stride // shifts) for band in bands}
        z, powers = (
            np.concatenate([values[band][at].ravel() for band, at in inside.items()])
            for values in (self.z, self.powers)
        )
        return z, powers

    def groups(self) -> list[Group]:
        """The values that the hyperparameters learn from. All shifts together count as one."""
        groups = []
        for group in range(self.group_count):
            stride = self.bands_of(group)[0].stride
            shifts = min(stride, _FITTED_SHIFTS) if self.invariant else 1
            z, powers = self.coefficients(group, shifts)
            # A stretched prior is the same as a shrunken value with a shrunken error.
            se = SCALE_STEP ** -powers.astype(float)
            count = 1 / shifts ** len(self.transform.shape)
            groups.append(Group(z * se, se if powers.any() else None, count))
        return groups


def stretched(mixture: Mixture, powers: np.ndarray) -> Iterator[tuple[np.ndarray, Mixture]]:
    """For each power that occurs, a mask of its coefficients and their prior."""
    for power in range(int(powers.min()), int(powers.max()) + 1):
        if (members := powers == power).any():
            variance = mixture.variance * SCALE_STEP ** (2 * power)
            # Components far below the noise act as one.
            last = max(0, int(np.sum(variance[0] < _NEGLIGIBLE_VARIANCE)) - 1)
            log_weight = mixture.log_weight[:, last:].copy()
            log_weight[:, 0] = np.log(
                np.exp(mixture.log_weight[:, : last + 1]).sum(axis=1) + 1e-300
            )
            variance[:, last] = variance[:, 0]
            yield members, Mixture(log_weight, variance[:, last:], mixture.scale, mixture.shift)
