"""The density of a value under each normal of a mixture, with theta integrated out.

Draws so alike that they differ only in their weights form a batch, which shares those densities.
"""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from .binning import Values
from .normals import Mixture

_MOST_BATCHES = 16
# The sds within a batch of the log scale, the shift in standard errors and the log of the largest
# variance. Each changes the likelihood of a value 3 standard errors out by under 2%.
_ALIKE = np.array([0.02, 0.06, 0.16])


def _log_joint(log_weight: np.ndarray, precision: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """The log of a weight times a normal density."""
    joint = np.multiply(precision, -0.5 * distance**2, order="C")
    joint += log_weight + 0.5 * np.log(precision / (2 * np.pi))
    return joint


def joint_by_draw(
    mixture: Mixture, z: np.ndarray, se: np.ndarray, real: type = np.float64
) -> tuple[np.ndarray, np.ndarray]:
    """Under normal noise and without batches: log(weight * density) less its largest, and that.

    The axes are (component, draw, value). `z` may have a row for each draw.
    """
    scale = mixture.scale[:, None]
    distance = ((z - mixture.shift[:, None]) / scale).astype(real)
    if mixture.location is not None:
        distance = distance - mixture.location.T.astype(real)[..., None]
    precision = 1 / (mixture.variance.T.astype(real)[..., None] + np.square(se).astype(real))
    log_weight = np.maximum(mixture.log_weight.T, -1e30).astype(real)[..., None]
    joint = _log_joint(log_weight, precision, distance)
    top = joint.max(axis=0)
    joint -= top
    return joint, top - np.log(scale)


def student_noise(df: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Student's t as normals: variances and log weights with axes (value, node), as in Stan."""
    if df is None:
        return np.ones((1, 1)), np.zeros((1, 1))
    shape = np.minimum(df, 1e6)[:, None] / 2
    u = np.arange(-4, 56) * 1.3 / np.sqrt(shape + 1.5)
    log_weight = -shape * (u + np.expm1(-u))
    nodes = 5 + np.count_nonzero(log_weight[:, 5:].max(axis=0) > np.log(1e-10))
    log_weight -= np.log(np.exp(log_weight).sum(axis=1, keepdims=True))
    return np.exp(u[:, :nodes]), log_weight[:, :nodes]


def find_batches(mixture: Mixture, values: Values) -> list[np.ndarray]:
    """The draws of each batch."""
    shift = mixture.shift / values.errors.min()
    scaled = np.column_stack([np.log(mixture.scale), shift, np.log(mixture.variance[:, -1])])
    scaled /= _ALIKE
    batches = [np.arange(len(mixture))]
    spreads = [scaled.var(axis=0) * len(mixture)]
    while len(batches) < _MOST_BATCHES and np.sum(spreads) > len(mixture):
        widest = int(np.argmax(np.max(spreads, axis=1)))
        draws = batches.pop(widest)
        feature = scaled[draws, spreads.pop(widest).argmax()]
        for half in (draws[feature <= feature.mean()], draws[feature > feature.mean()]):
            batches.append(half)
            spreads.append(scaled[half].var(axis=0) * len(half))
    return batches


class Kernel(NamedTuple):
    """What is known of each value, given its prior's normal and its noise's.

    Arrays broadcast to (value, component of the prior, node of the noise).
    """

    log_density: np.ndarray
    # The share of the way from the value to the component's location.
    kappa: np.ndarray
    # The posterior mean of theta less the batch's shift, and its sd.
    effect: np.ndarray
    sd: np.ndarray

    @classmethod
    def of(cls, batch: Mixture, values: Values) -> Self:
        """At the batch's average scale, shift and variances."""
        scale, location = np.sqrt(np.mean(batch.scale**2)), batch.locations[0, :, None]
        variance = batch.variance.mean(axis=0)[:, None]
        noise, log_weight = (nodes[:, None] for nodes in student_noise(values.df))
        if values.se is not None:
            noise = noise * values.se[:, None, None] ** 2
        precision = 1 / (variance + noise)
        kept = variance * precision
        distance = (values.z[:, None, None] - batch.shift.mean()) / scale - location
        return cls(
            _log_joint(log_weight - np.log(scale), precision, distance),
            noise * precision,
            scale * (location + kept * distance),
            scale * np.sqrt(kept * noise),
        )


class Likelihood(NamedTuple):
    """A batch's weights and likelihoods, rescaled so that their products stay within range."""

    # Axes (value, component, node), (value, component) and (draw, component).
    by_node: np.ndarray
    by_component: np.ndarray
    weight: np.ndarray
    log_factor: np.ndarray

    @classmethod
    def of(cls, batch: Mixture, kernel: Kernel) -> Self:
        # Measured from each component's largest weight, sums over draws become matrix products.
        peak = np.maximum(batch.log_weight.max(axis=0), -1e300)
        log_joint = kernel.log_density + peak[:, None]
        log_factor = log_joint.max(axis=(1, 2))
        log_joint -= log_factor[:, None, None]
        by_node = np.exp(np.maximum(log_joint, -300, out=log_joint), out=log_joint)
        weight = np.exp(np.maximum(batch.log_weight - peak, -300))
        return cls(by_node, by_node.sum(axis=2), weight, log_factor)

    def log_marginal(self) -> np.ndarray:
        return np.log(self.weight @ self.by_component.T) + self.log_factor


def log_marginal(mixture: Mixture, values: Values, exact: bool = False) -> np.ndarray:
    """The log density of the values, with axes (draw, value).

    With `exact`, for normal noise only, each draw has its own densities in place of its batch's.
    """
    found = np.empty((len(mixture), len(values.z)))
    if exact:
        for at in blocks(values, mixture.variance.size):
            joint, top = joint_by_draw(mixture, values.z[at], values.errors[at])
            # The library's exp is slow where it underflows.
            found[:, at] = top + np.log(np.exp(np.maximum(joint, -50)).sum(axis=0))
        return found
    for draws in find_batches(mixture, values):
        batch = mixture[draws]
        for at in blocks(values, batch.variance.shape[1], len(draws)):
            kernel = Kernel.of(batch, values.take(at))
            found[draws, at] = Likelihood.of(batch, kernel).log_marginal()
    return found


def density(mixture: Mixture, points: np.ndarray) -> np.ndarray:
    """Of theta itself, averaged over the draws and without any atom."""
    whole = mixture.averaged()
    atom = whole.variance == 0
    slab = replace(
        whole, log_weight=np.where(atom, -np.inf, whole.log_weight), variance=whole.variance + atom
    )
    noiseless = Values(points.ravel(), np.zeros(points.size))
    return np.exp(log_marginal(slab, noiseless, exact=True)).reshape(points.shape)


def blocks(values: Values, components: int, draws: int = 1) -> list[slice]:
    """Runs of values whose work fits in the CPU's cache."""
    nodes = 1 if values.df is None else student_noise(values.df.min(keepdims=True))[0].size
    size = max(1, 200_000 // max(draws // 8, components * nodes))
    return [slice(at, at + size) for at in range(0, len(values.z), size)]
