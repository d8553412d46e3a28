"""From the posterior of the coefficients to that of the signal.

Everything is a correction to the data, in units of the noise. The scaling coefficients are not
shrunk, so they add nothing to its mean, and rounding in large data never enters it.
"""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from ..mixture.draws import draw_means
from ..mixture.normals import Mixture
from ..mixture.posterior import summarize
from .model import Model, stretched
from .transform import Band

_SUMMARY_DRAWS = 400
_SPREAD_SHIFTS = 16
_LEAST_VARIANCE_KEPT = 0.5
# Draws times points that are worked on at once.
_BLOCK = 4_000_000


class Moments(NamedTuple):
    correction: np.ndarray
    sd: np.ndarray
    # That sd over the sd within one shift.
    narrowing: np.ndarray
    # The posterior mean of each coefficient, less its value.
    change: dict[Band, np.ndarray]
    # E[kappa] of each band's coefficients in the unshifted transform.
    shrinkage: dict[Band, np.ndarray]


def moments(model: Model, mixtures: Sequence[Mixture], rng: np.random.Generator) -> Moments:
    """The average of the shifts' posterior means, and its expected error.

    A shift's posterior variance is the expected squared error of its own mean. Averaging removes
    the part of that error in which the shifts differ, so their variance is subtracted.
    """
    transform = model.transform
    change, variance, shrinkage = {}, {}, {}
    for band, z in model.z.items():
        mixture = mixtures[model.group_of(band)]
        found = {name: np.empty(z.shape) for name in ("mean", "sd", "shrinkage")}
        thinned = mixture[:: max(1, len(mixture) // _SUMMARY_DRAWS)]
        for members, prior in stretched(thinned, model.powers[band]):
            summary = summarize(prior, z[members])
            for name, values in found.items():
                values[members] = summary[name]
        change[band], variance[band] = found["mean"] - z, found["sd"] ** 2
        shrinkage[band] = found["shrinkage"][transform.inside(band, band.stride)].ravel()
    variance[transform.scaling] = np.full(transform.circle, np.mean(mixtures[0].scale ** 2))

    correction = transform.superpose(change.items(), model.invariant)
    spread = transform.superpose(variance.items(), model.invariant, power=2)
    del variance
    kept = np.ones(transform.shape)
    for shifts in _blocks(model, _shifts(model, _SPREAD_SHIFTS * model.invariant, rng)):
        bands = {band: transform.decimate(band, change[band], shifts) for band in change}
        between = transform.invert(bands, shifts) - correction
        kept -= np.sum(between**2, axis=0) / (_SPREAD_SHIFTS * spread)
    kept = np.maximum(kept, _LEAST_VARIANCE_KEPT)
    return Moments(correction, np.sqrt(kept * spread), np.sqrt(kept), change, shrinkage)


def draw_corrections(
    model: Model, mixtures: Sequence[Mixture], found: Moments, rng: np.random.Generator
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
                for values in (model.z, model.powers)
            )
            theta = _draw_group(mixture[rows], _side_by_side(z), _side_by_side(powers), stream)
            ends = np.cumsum([part[0].size for part in z])[:-1]
            for band, own, drawn in zip(members, z, np.hsplit(theta, ends), strict=True):
                mean = own + transform.decimate(band, found.change[band], shifts)
                bands[band] = drawn.reshape(own.shape) - mean
        noise = stream.standard_normal(own.shape)
        bands[transform.scaling] = (mixtures[0].scale[rows] * noise.T).T
        corrections[rows] = found.correction + found.narrowing * transform.invert(bands, shifts)

    blocks = [b for half in np.array_split(np.arange(total), 2) for b in _blocks(model, half)]
    with ThreadPoolExecutor(2) as threads:
        list(threads.map(fill, blocks, rng.spawn(len(blocks))))
    return corrections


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
