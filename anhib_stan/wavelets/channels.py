"""Between the user's channels and components on the grid, which share less of their signal."""

import math
from typing import Any

import numpy as np

from .coefficients import Coefficients, prepare
from .grid import Grid
from .noise import NoiseModel, white_level
from .transform import Band, Transform

_FEWEST_DETAILS = 32
_SAMPLED = 20_000
# Beyond this, rounding in the transform is no longer small beside the noise.
MAX_NOISE_UNITS = 1e13


class Channels:
    """The channels that have a noise model, as `components` in units of their noise."""

    def __init__(
        self,
        values: np.ndarray,
        grid: Grid,
        noises: list[NoiseModel | None],
        transform: Transform,
        estimated: bool,
    ) -> None:
        self.grid, self.noises = grid, noises
        self.units = np.array([0.0 if noise is None else noise.sigma for noise in noises])
        self.centers = [
            0.0 if noise and noise.count else np.nanmedian(points)
            for points, noise in zip(values, noises, strict=True)
        ]
        self.fitted = {
            at: prepare(
                _in_units(values[at] - self.centers[at], noise.sigma), grid, noise, transform
            )
            for at, noise in enumerate(noises)
            if noise is not None
        }
        # Each channel's root mean square noise, in the user's units.
        self.typical_sd = self.units.copy()
        for at, channel in self.fitted.items():
            self.typical_sd[at] *= math.sqrt(np.mean(np.square(channel.sd)))
        apart = [channel.coefficients for channel in self.fitted.values()]
        self.rotation = find_rotation(apart, transform)
        self.rotated = not np.array_equal(self.rotation, np.eye(len(apart)))
        estimated = estimated and not any(noise and noise.count for noise in noises)
        self.components = (
            rotate(apart, self.rotation, transform, estimated) if self.rotated else apart
        )

    def signal(
        self, corrections: list[np.ndarray], rng: np.random.Generator | None = None
    ) -> np.ndarray:
        """From each component's correction to the signal at the points, with channels first.

        With `rng` the corrections are draws, and the result has a first axis for them.
        """
        for correction, component in zip(corrections, self.components, strict=True):
            correction += component.values
        signals = []
        unrotated = dict(zip(self.fitted, _mixed(self.rotation.T, corrections), strict=True))
        for at, (center, unit, noise) in enumerate(
            zip(self.centers, self.units, self.noises, strict=True)
        ):
            if noise is None:
                signals.append(self.grid.at_points(np.full_like(corrections[0], center)))
                continue
            signal, channel = unrotated[at], self.fitted[at]
            if rng is not None and channel.gaps is not None:
                empty, errors = channel.gaps
                signal[:, empty] += rng.standard_normal((len(signal), len(errors))) @ errors
            signal = self.grid.at_points(signal)
            signal += channel.offsets
            signal *= unit
            signal += center
            signals.append(np.maximum(signal, 0, out=signal) if noise.count else signal)
        axis = int(rng is not None)
        return np.stack(signals, axis) if len(signals) > 1 else np.expand_dims(signals[0], axis)

    def sd(self, sds: list[np.ndarray]) -> np.ndarray:
        """From each component's posterior sd to that at the points, with channels first."""
        total = np.zeros((len(self.noises), *self.grid.shape))
        variances = _mixed(self.rotation.T**2, [sd**2 for sd in sds])
        for (at, channel), variance in zip(self.fitted.items(), variances, strict=True):
            if channel.gaps is not None:
                variance[channel.gaps.empty] += np.sum(channel.gaps.errors**2, axis=0)
            total[at] = self.units[at] * np.sqrt(variance)
        return self.grid.at_points(total)


def _in_units(centered: np.ndarray, sigma: float) -> np.ndarray:
    if not (farthest := np.nanmax(np.abs(centered))) <= MAX_NOISE_UNITS * sigma:
        raise ValueError(
            f"y strays {farthest:.3g} from its median, which is over {MAX_NOISE_UNITS:g} times "
            f"sigma ({sigma:.3g}). Pass a larger sigma."
        )
    return centered / sigma


def _mixed(weights: np.ndarray, fields: list[np.ndarray]) -> list[np.ndarray]:
    """A weighted sum of the fields for each row of weights."""
    if np.array_equal(weights, np.eye(len(weights))):
        return fields
    return list(np.tensordot(weights, np.broadcast_arrays(*fields), 1))


def find_rotation(channels: list[Coefficients], transform: Transform) -> np.ndarray:
    """The principal axes of the details, in rows, or the identity unless they are sparser."""
    identity = np.eye(len(channels))
    if len(channels) == 1:
        return identity
    thin = math.ceil((math.prod(transform.shape) / _SAMPLED) ** (1 / len(transform.shape)))
    inside = {band: transform.inside(band, band.stride * thin) for band in transform.bands}
    z = np.array(
        [
            np.concatenate([(c.details[b] / c.sd[b])[at].ravel() for b, at in inside.items()])
            for c in channels
        ]
    )
    # Weighted so that a few huge coefficients do not choose the axes for all.
    tamed = z / np.sqrt(1 + np.mean(z**2, axis=0) / 25)
    axes = np.linalg.eigh(tamed @ tamed.T).eigenvectors.T[::-1]
    axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(axis=1)])[:, None]
    gain = np.sum(np.log(4 + z**2) - np.log(4 + (axes @ z) ** 2))
    # Fitted axes gain a little on pure noise too: about so much for each angle.
    return axes if gain > len(axes) ** 2 else identity


def rotate(
    channels: list[Coefficients], rotation: np.ndarray, transform: Transform, estimated: bool
) -> list[Coefficients]:
    """The components. `estimated` noise is read again, since channels can share that too."""

    def variances(fields: list[Any]) -> list[np.ndarray]:
        return _mixed(rotation**2, fields)

    values = _mixed(rotation, [c.values for c in channels])
    details = {b: _mixed(rotation, [c.details[b] for c in channels]) for b in transform.bands}
    noise = {band: variances([c.sd[band] ** 2 for c in channels]) for band in channels[0].sd}
    peaked: list[Any] = [c.peaked for c in channels]
    peaked = [None] * len(peaked) if any(p is None for p in peaked) else variances(peaked)
    # A component's coefficient is seen if any channel's is.
    masks: list[Any] = [c.seen for c in channels]
    seen = {b: np.any([m[b] for m in masks], axis=0) for b in details} if all(masks) else None
    doubt = {band: max(c.doubt[band] for c in channels) for band in noise}
    finest, components = Band(1, "d" * len(transform.shape)), []
    for at in range(len(rotation)):
        sd = {band: np.sqrt(each[at]) for band, each in noise.items()}
        if estimated:
            inside = transform.inside(finest, finest.stride)
            z = (details[finest][at] / sd[finest])[inside]
            z = z[np.all([m[finest][inside] for m in masks if m], axis=0)].ravel()
            factor = white_level(z) if z.size >= _FEWEST_DETAILS else 1.0
            sd = {band: factor * each for band, each in sd.items()}
        own = {band: each[at] for band, each in details.items()}
        components.append(
            Coefficients(values[at], own, sd, doubt, channels[0].spectrum, seen, peaked[at])
        )
    return components
