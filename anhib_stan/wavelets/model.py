"""Wavelet coefficients as groups of normal means."""

import bisect
import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from ..mixture.binning import Group
from ..mixture.normals import Mixture
from .channels import Channels
from .coefficients import Coefficients
from .neighbors import SCALE_STEP, adapted
from .transform import Band, Transform

# A level with fewer coefficients shares hyperparameters with the coarser ones.
_FEWEST_IN_GROUP = 64
# Neighbours carry most of what the levels differ in, so with them there are two groups, and this
# level starts the second. Four groups gave errors within 3% in twice the time.
_FIRST_COARSE_LEVEL = 3
# More shifts along an axis than this add nothing to what the hyperparameters learn.
_FITTED_SHIFTS = 8
_NEGLIGIBLE_VARIANCE = 1e-3


@dataclasses.dataclass(frozen=True)
class Part:
    """One channel's bands. In each, z = theta + N(0, 1), and theta / SCALE_STEP^power has a prior.

    z is a coefficient less its prior centre, over its noise `sd`.
    """

    z: dict[Band, np.ndarray]
    powers: dict[Band, np.ndarray]
    center_variance: dict[Band, float]
    source: Coefficients

    @classmethod
    def build(cls, coefficients: Coefficients, transform: Transform, adapt: str) -> Self:
        """Takes over the `details` of the coefficients."""
        z = coefficients.details
        for band in z:
            z[band] /= coefficients.sd[band]
        source = dataclasses.replace(coefficients, details={})
        if adapt == "neighbors":
            power = source.spectrum.power(transform.circle) if source.spectrum else None
            return cls(*adapted(transform, z, power), source)
        return cls(z, dict.fromkeys(z, np.zeros(transform.circle, np.int8)), {}, source)


@dataclasses.dataclass(frozen=True)
class Model:
    """The channels share their hyperparameters, which differ between groups of levels."""

    transform: Transform
    invariant: bool
    parts: list[Part]
    # The finest level of each group.
    first_levels: list[int]

    @classmethod
    def build(cls, channels: Channels, transform: Transform, adapt: str, invariant: bool) -> Self:
        shape = transform.shape
        ample = int(math.log2(math.prod(shape) / _FEWEST_IN_GROUP) / len(shape)) + 1
        starts: dict[str, Sequence[int]] = {
            "none": [1],
            "level": range(1, max(ample, 2) + 1),
            "neighbors": [1, _FIRST_COARSE_LEVEL],
        }
        first_levels = sorted({min(level, transform.levels) for level in starts[adapt]})
        parts = [Part.build(component, transform, adapt) for component in channels.components]
        return cls(transform, invariant, parts, first_levels)

    @property
    def group_count(self) -> int:
        return len(self.first_levels)

    def group_of(self, band: Band) -> int:
        return bisect.bisect(self.first_levels, band.level) - 1

    def bands_of(self, group: int) -> list[Band]:
        return [band for band in self.transform.bands if self.group_of(band) == group]

    def gather(self, group: int, field: Callable[[Part, Band], Any], shifts: int = 1) -> np.ndarray:
        """A field at the group's coefficients that see data, in so many shifts along each axis."""
        found = []
        for band in self.bands_of(group):
            at = self.transform.inside(band, band.stride // shifts)
            for part in self.parts:
                values = np.broadcast_to(field(part, band), self.transform.circle)[at]
                seen = part.source.seen
                found.append(values.ravel() if seen is None else values[seen[band][at]])
        return np.concatenate(found)

    def coefficients(self, group: int, shifts: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The z and the powers that `gather` picks."""
        z = self.gather(group, lambda part, band: part.z[band], shifts)
        return z, self.gather(group, lambda part, band: part.powers[band], shifts)

    def groups(self) -> list[Group]:
        """The values that the hyperparameters learn from. All shifts together count as one."""
        groups = []
        for group in range(self.group_count):
            stride = self.bands_of(group)[0].stride
            shifts = min(stride, _FITTED_SHIFTS) if self.invariant else 1
            z, powers = self.coefficients(group, shifts)
            # A stretched prior is the same as a shrunken value with a shrunken error. Dropping
            # the sign halves the table that Stan is given.
            se = SCALE_STEP ** -powers.astype(float)
            count = 1 / shifts ** len(self.transform.shape)
            # Without their last digits, data in other units give the sampler the very same path.
            sizes = np.abs(z).astype(np.float32) * se
            groups.append(Group(sizes, se if powers.any() else None, count))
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
