"""From the posterior of the coefficients to that of the signal.

Everything is a correction to the data, in units of the noise. The scaling coefficients are not
shrunk, so they add nothing to its mean, and rounding in large data never enters it.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..mixture.draws import draw_means
from ..mixture.interpolation import Table
from ..mixture.normals import Mixture
from ..mixture.posterior import summarize
from .model import Model, Part, stretched
from .neighbors import LEAST_POWER
from .transform import Band

# Nodes per unit of asinh(z), which interpolate a posterior mean to about 0.001 noise sd.
_NODES = 40
# The variance between shifts is estimated from so many, and takes off at most this share.
_SHIFTS, _MOST_NARROWING = 16, 0.5
# Draws times points that are worked on at once.
_BLOCK = 1_000_000


def summaries(model: Model, group: int, mixture: Mixture) -> np.ndarray:
    """The posterior mean less z, variance and E[kappa], with further axes (power, size of z)."""
    bands = model.bands_of(group)
    largest = max(np.abs(part.z[band]).max() for part in model.parts for band in bands)
    nodes = np.sinh(np.arange(_NODES * math.asinh(largest) + 2) / _NODES)
    highest = max(int(part.powers[band].max()) for part in model.parts for band in bands)
    rows = [
        summarize(prior, nodes)
        for _, prior in stretched(mixture, np.arange(LEAST_POWER, highest + 1))
    ]
    return np.stack([(row["mean"] - nodes, row["sd"] ** 2, row["shrinkage"]) for row in rows], 1)


class Posterior:
    """One component's `correction`, which is the average of the shifts' means, and its `sd`."""

    def __init__(
        self,
        model: Model,
        part: Part,
        tables: Sequence[np.ndarray],
        scale: float,
        rng: np.random.Generator,
    ) -> None:
        self.model, self.part, transform = model, part, model.transform
        self.change, self.shrinkage = {}, {}
        variance = {transform.scaling: np.broadcast_to(scale**2, transform.circle)}
        for band, z in part.z.items():
            tabled = tables[model.group_of(band)]
            table = Table(
                [part.powers[band] - LEAST_POWER, _NODES * np.arcsinh(np.abs(z))], tabled.shape[1:]
            )
            change, variance[band], shrinkage = (table.read(each.ravel()) for each in tabled)
            self.change[band] = change * np.sign(z)
            self.shrinkage[band] = shrinkage[transform.inside(band, band.stride)].ravel()
        scaled = ((band, part.source.sd[band] * change) for band, change in self.change.items())
        self.correction = transform.superpose(scaled, model.invariant)
        spread = self._at_points(variance, part.source.sd)
        # A shift's variance is the expected squared error of its own mean. Averaging removes the
        # part of that error in which the shifts differ.
        between = 0
        for shifts in self._shifts(_SHIFTS * model.invariant, rng):
            bands = {b: transform.decimate(b, self.change[b], shifts) for b in self.change}
            between += np.sum((self._invert(bands, shifts) - self.correction) ** 2, 0) / _SHIFTS
        self.extra = {band: self._extra(band, each) for band, each in variance.items()}
        variance = {band: each + self.extra[band] for band, each in variance.items()}
        total = widened = self._at_points(variance, part.source.sd)
        if (peaked := part.source.peaked) is not None and peaked.any():
            # Wide atoms smear a peak's noise over its surroundings, though it stays at the peak.
            typical = {band: np.sqrt(np.mean(sd**2)) for band, sd in part.source.sd.items()}
            widened = np.maximum(total, self._at_points(variance, typical) * peaked / peaked.mean())
        self.sd = np.sqrt(widened - np.minimum(between, _MOST_NARROWING * spread))
        self.stretch = self.sd / np.sqrt(total)

    def _extra(self, band: Band, variance: np.ndarray) -> np.ndarray:
        """The variance that doubt about the noise and about the prior's centre adds."""
        # A sparse prior takes a noisy centre for exact. No mix of it and z has less than this.
        noise = self.part.center_variance.get(band, 0)
        # If the noise is greater than was supposed, more of what was kept is noise.
        kept = self.part.z[band] + self.change[band] if band in self.change else np.inf
        doubt = np.minimum(kept**2, self.part.source.doubt[band] - 1)
        return (np.maximum(noise / (1 + noise) - variance, 0) + doubt).astype(np.float32)

    def _at_points(self, variance: dict[Band, np.ndarray], sd: dict[Band, Any]) -> np.ndarray:
        scaled = ((band, sd[band] ** 2 * each) for band, each in variance.items())
        total = self.model.transform.superpose(scaled, self.model.invariant, power=2)
        # Rounding must not leave a variance at or below 0 where the noise is least.
        return np.maximum(total, 1e-15 * total.max())

    def draws(self, mixtures: Sequence[Mixture], rng: np.random.Generator) -> np.ndarray:
        """The correction, plus a posterior deviation from a random shift, scaled to `sd`."""
        model, transform, total = self.model, self.model.transform, len(mixtures[0])
        corrections, rows = np.empty((total, *transform.shape)), slice(0)
        for shifts in self._shifts(total, rng):
            rows, bands = slice(rows.stop, rows.stop + len(shifts)), {}
            for band in self.change:
                fields = self.part.z[band], self.part.powers[band], self.change[band]
                z, powers, change = (transform.decimate(band, each, shifts) for each in fields)
                bands[band] = (
                    _draw(mixtures[model.group_of(band)][rows], z, powers, rng) - z - change
                )
            bands[transform.scaling] = (mixtures[0].scale[rows] * rng.standard_normal(z.shape).T).T
            for band, extra in self.extra.items():
                sd = np.sqrt(transform.decimate(band, extra, shifts))
                bands[band] += sd * rng.standard_normal(sd.shape, np.float32)
            corrections[rows] = self.correction + self.stretch * self._invert(bands, shifts)
        return corrections

    def _invert(self, bands: dict[Band, np.ndarray], shifts: np.ndarray) -> np.ndarray:
        """The signals of coefficients that are given over their noise sd, and are overwritten."""
        for band in bands:
            sd = self.part.source.sd[band]
            bands[band] *= self.model.transform.decimate(band, sd, shifts) if np.ndim(sd) else sd
        return self.model.transform.invert(bands, shifts)

    def _shifts(self, count: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Blocks of random shifts, with a column per axis, that share out the phases evenly."""
        transform = self.model.transform
        period = transform.scaling.stride if self.model.invariant else 1
        phases = rng.permuted(np.tile(np.arange(count), (len(transform.shape), 1)), axis=1).T
        shifts = (phases + count * rng.integers(period, size=phases.shape)) % period
        size = max(1, _BLOCK // math.prod(transform.circle))
        return [shifts[start : start + size] for start in range(0, count, size)]


def _draw(
    mixture: Mixture, z: np.ndarray, powers: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    theta = np.empty(z.shape)
    for members, prior in stretched(mixture, powers):
        # Shifts differ in how many coefficients have this power, so short rows are filled up.
        counts = np.count_nonzero(members.reshape(len(z), -1), axis=1)
        used = np.arange(counts.max()) < counts[:, None]
        packed = np.zeros(used.shape)
        packed[used] = z[members]
        theta[members] = draw_means(prior, packed, None, rng)[0][used]
    return theta


def log_likelihood(model: Model, mixtures: Sequence[Mixture]) -> np.ndarray:
    """The log density of each detail of the unshifted transform, with theta integrated out."""
    found = []
    for group, mixture in enumerate(mixtures):
        z, powers = model.coefficients(group)
        # A row for each detail, so that scattering them is quick.
        rows = np.empty((len(z), len(mixture)))
        for members, prior in stretched(mixture, powers):
            rows[members] = draw_means(prior, z[members], None, None)[1].T
        rows -= np.log(model.gather(group, lambda part, band: part.source.sd[band]))[:, None]
        found.append(rows)
    return np.concatenate(found).T
