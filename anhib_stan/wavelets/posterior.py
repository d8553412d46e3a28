"""From the posterior of the coefficients to that of the signal.

Everything is a correction to the data, in units of the noise. The scaling coefficients are not
shrunk, so they add nothing to its mean, and rounding in large data never enters it.
"""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from ..mixture.draws import draw_means
from ..mixture.normals import Mixture
from ..mixture.posterior import summarize
from .model import Model, Part, stretched
from .transform import Band, Transform

# Nodes per unit of asinh(z), which interpolate a posterior mean to about 0.001 noise sd.
_NODES = 40
_SPREAD_SHIFTS = 16
_LEAST_VARIANCE_KEPT = 0.5
# Draws times points that are worked on at once.
_BLOCK = 1_000_000


class Moments(NamedTuple):
    correction: np.ndarray
    sd: np.ndarray
    # That sd over the sd within one shift.
    narrowing: np.ndarray
    # The posterior mean of each z, less its value.
    change: dict[Band, np.ndarray]
    # E[kappa] of each band's coefficients in the unshifted transform.
    shrinkage: dict[Band, np.ndarray]


class Rule:
    """A group's posterior as a table over the power and the size of z, for all channels."""

    def __init__(self, model: Model, group: int, mixture: Mixture) -> None:
        fields = [(p.z[b], p.powers[b]) for p in model.parts for b in model.bands_of(group)]
        largest = max(np.abs(z).max() for z, _ in fields)
        nodes = np.sinh(np.arange(_NODES * math.asinh(largest) + 2) / _NODES)
        self.least = min(int(powers.min()) for _, powers in fields)
        every = np.arange(self.least, max(int(powers.max()) for _, powers in fields) + 1)
        rows = [summarize(prior, nodes) for _, prior in stretched(mixture, every)]
        self.width = len(nodes)
        self.change = np.ravel([row["mean"] - nodes for row in rows])
        self.variance = np.ravel([row["sd"] ** 2 for row in rows])
        self.shrinkage = np.ravel([row["shrinkage"] for row in rows])

    def read(self, z: np.ndarray, powers: np.ndarray, *tables: np.ndarray) -> list[np.ndarray]:
        along = _NODES * np.arcsinh(np.abs(z))
        left = along.astype(np.intp)
        along -= left
        left += self.width * (powers.astype(np.intp) - self.least)
        return [table[left] + along * np.diff(table)[left] for table in tables]


def moments(
    model: Model, part: Part, rules: Sequence[Rule], noise_variance: float, rng: np.random.Generator
) -> Moments:
    """The average of the shifts' posterior means, and its expected error.

    A shift's posterior variance is the expected squared error of its own mean. Averaging removes
    the part of that error in which the shifts differ, so their variance is subtracted.
    """
    transform = model.transform
    change, variance, shrinkage = {}, {}, {}
    for band, z in part.z.items():
        rule, powers = rules[model.group_of(band)], part.powers[band]
        change[band], variance[band] = rule.read(z, powers, rule.change, rule.variance)
        change[band] *= np.sign(z)
        at = transform.inside(band, band.stride)
        shrinkage[band] = rule.read(z[at], powers[at], rule.shrinkage)[0].ravel()
    variance[transform.scaling] = np.broadcast_to(noise_variance, transform.circle)

    def spread_of(noise: dict[Band, Any]) -> np.ndarray:
        scaled = ((band, noise[band] ** 2 * variance[band]) for band in noise)
        total = transform.superpose(scaled, model.invariant, power=2)
        # Rounding must not leave a variance at or below 0 where the noise is least.
        return np.maximum(total, 1e-15 * total.max())

    widened = spread = spread_of(part.source.sd)
    if part.center_variance:
        # A sparse prior takes a noisy centre for exact. No mix of it and z has less than this.
        for band, noise in part.center_variance.items():
            variance[band] = np.maximum(variance[band], noise_variance * noise / (1 + noise))
        widened = spread_of(part.source.sd)
    if (peaked := part.source.peaked_variance) is not None and peaked.any():
        # Wide atoms smear a peak's noise over its surroundings, though it stays at the peak.
        typical = {band: np.sqrt(np.mean(sd**2)) for band, sd in part.source.sd.items()}
        widened = np.maximum(widened, spread_of(typical) * peaked / (peaked.mean() + 1e-300))
    variance.clear()
    scaled = ((band, part.source.sd[band] * change[band]) for band in change)
    correction = transform.superpose(scaled, model.invariant)
    kept = np.ones(transform.shape)
    for shifts in _blocks(model, _shifts(model, _SPREAD_SHIFTS * model.invariant, rng)):
        bands = {band: transform.decimate(band, change[band], shifts) for band in change}
        between = _invert(transform, part, bands, shifts) - correction
        kept -= np.sum(between**2, axis=0) / (_SPREAD_SHIFTS * spread)
    kept = np.maximum(kept, _LEAST_VARIANCE_KEPT) + (widened / spread - 1)
    return Moments(correction, np.sqrt(kept * spread), np.sqrt(kept), change, shrinkage)


def draw_corrections(
    model: Model, part: Part, mixtures: Sequence[Mixture], found: Moments, rng: np.random.Generator
) -> np.ndarray:
    """The averaged mean, plus a posterior deviation from a random shift for each draw."""
    transform, total = model.transform, len(mixtures[0])
    all_shifts = _shifts(model, total, rng)
    corrections = np.empty((total, *transform.shape))

    def fill(rows: np.ndarray, stream: np.random.Generator) -> None:
        shifts, bands = all_shifts[rows], {}
        for group, mixture in enumerate(mixtures):
            members = model.bands_of(group)
            z, powers = (
                [transform.decimate(band, values[band], shifts) for band in members]
                for values in (part.z, part.powers)
            )
            # Most of the padding cannot reach the data, and needs no draws.
            needed = np.concatenate([transform.touching(band).ravel() for band in members])
            theta = _side_by_side(z)
            theta[:, needed] = _draw_group(
                mixture[rows], theta[:, needed], _side_by_side(powers)[:, needed], stream
            )
            ends = np.cumsum([each[0].size for each in z])[:-1]
            for band, own, drawn in zip(members, z, np.hsplit(theta, ends), strict=True):
                mean = own + transform.decimate(band, found.change[band], shifts)
                bands[band] = drawn.reshape(own.shape) - mean
        noise = stream.standard_normal(own.shape)
        bands[transform.scaling] = (mixtures[0].scale[rows] * noise.T).T
        deviations = _invert(transform, part, bands, shifts)
        corrections[rows] = found.correction + found.narrowing * deviations

    blocks = [b for half in np.array_split(np.arange(total), 2) for b in _blocks(model, half)]
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(fill, blocks, rng.spawn(len(blocks))))
    return corrections


def _invert(
    transform: Transform, part: Part, bands: dict[Band, np.ndarray], shifts: np.ndarray
) -> np.ndarray:
    """The signals of coefficients that are given over their noise sd, and are overwritten."""
    for band in bands:
        sd = part.source.sd[band]
        bands[band] *= transform.decimate(band, sd, shifts) if np.ndim(sd) else sd
    return transform.invert(bands, shifts)


def _side_by_side(bands: list[np.ndarray]) -> np.ndarray:
    return np.hstack([band.reshape(len(band), -1) for band in bands])


def _draw_group(
    mixture: Mixture, z: np.ndarray, powers: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    theta = np.empty(z.shape)
    for members, prior in stretched(mixture, powers):
        # Shifts differ in how many coefficients have this power, so short rows are filled up.
        counts = np.count_nonzero(members, axis=1)
        used = np.arange(counts.max()) < counts[:, None]
        packed = np.zeros(used.shape)
        packed[used] = z[members]
        theta[members] = draw_means(prior, packed, None, rng)[0][used]
    return theta


def log_likelihood(model: Model, mixtures: Sequence[Mixture]) -> np.ndarray:
    """The log density of each detail of the unshifted transform, with theta integrated out."""
    groups = [model.coefficients(group) for group in range(model.group_count)]
    details = sum(len(z) for z, _ in groups)
    # A row for each detail, so that scattering them is quick.
    log_density, start = np.empty((details, len(mixtures[0]))), 0
    for mixture, (z, powers) in zip(mixtures, groups, strict=True):
        for members, prior in stretched(mixture, powers):
            found = draw_means(prior, z[members], None, None)[1]
            log_density[start + np.flatnonzero(members)] = found.T
        start += len(z)
    sds = [
        model.gather(group, lambda part, band: part.source.sd[band]) for group in range(len(groups))
    ]
    log_density -= np.log(np.concatenate(sds))[:, None]
    return log_density.T


def _shifts(model: Model, count: int, rng: np.random.Generator) -> np.ndarray:
    """Random shifts, with a column per axis, that share out the fine levels' phases evenly."""
    dimensions = len(model.transform.shape)
    if not model.invariant:
        return np.zeros((count, dimensions), int)
    period = model.transform.scaling.stride
    phases = rng.permuted(np.tile(np.arange(count), (dimensions, 1)), axis=1).T
    return (phases + count * rng.integers(period, size=phases.shape)) % period


def _blocks(model: Model, rows: np.ndarray) -> list[np.ndarray]:
    size = max(1, _BLOCK // math.prod(model.transform.circle))
    return [rows[start : start + size] for start in range(0, len(rows), size)]
