"""Sets of draws so alike that they differ only in their weights, and so share one likelihood."""

from typing import NamedTuple, Self

import numpy as np

from .located import locations
from .normals import Mixture

_MAX_STRATA = 16
# The sds within a stratum of the log scale, the shift in standard errors and the log of the largest
# variance. Each changes the likelihood of a value 3 standard errors out by under 2%.
_ALIKE = np.array([0.02, 0.06, 0.16])


class Values(NamedTuple):
    """Values in units of the noise, with their relative standard errors and degrees of freedom."""

    z: np.ndarray
    # None stands for all 1, and for normal noise.
    se: np.ndarray | None = None
    df: np.ndarray | None = None

    def take(self, at: slice | np.ndarray) -> Self:
        se, df = (None if column is None else column[at] for column in (self.se, self.df))
        return type(self)(self.z[at], se, df)

    @property
    def errors(self) -> np.ndarray:
        return np.broadcast_to(1.0, self.z.shape) if self.se is None else self.se


class Kernel(NamedTuple):
    """Given its prior's normal and its noise's, what is known of each value.

    Arrays broadcast to (value, component of the prior, node of the noise).
    """

    log_density: np.ndarray
    # The share of the way from the value to the component's location.
    kappa: np.ndarray
    # The posterior mean of theta less the stratum's shift, and its sd.
    effect: np.ndarray
    sd: np.ndarray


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


def stratify(mixture: Mixture, smallest_se: float) -> list[np.ndarray]:
    """The draws of each stratum."""
    features = [np.log(mixture.scale), mixture.shift / smallest_se, np.log(mixture.variance[:, -1])]
    scaled = np.column_stack(features) / _ALIKE
    strata = [np.arange(len(mixture))]
    spreads = [scaled.var(axis=0) * len(mixture)]
    while len(strata) < _MAX_STRATA and np.sum(spreads) > len(mixture):
        widest = int(np.argmax(np.max(spreads, axis=1)))
        draws = strata.pop(widest)
        values = scaled[draws, spreads.pop(widest).argmax()]
        for half in (draws[values <= values.mean()], draws[values > values.mean()]):
            strata.append(half)
            spreads.append(scaled[half].var(axis=0) * len(half))
    return strata


def kernel_of(stratum: Mixture, values: Values) -> Kernel:
    """At the stratum's average scale, shift and variances."""
    scale, location = np.sqrt(np.mean(stratum.scale**2)), locations(stratum)[0, :, None]
    variance = stratum.variance.mean(axis=0)[:, None]
    noise, log_weight = (nodes[:, None] for nodes in student_noise(values.df))
    if values.se is not None:
        noise = noise * values.se[:, None, None] ** 2
    precision = 1 / (variance + noise)
    kappa, kept = noise * precision, variance * precision
    distance = (values.z[:, None, None] - stratum.shift.mean()) / scale - location
    log_height = log_weight + 0.5 * np.log(precision / (2 * np.pi * scale**2))
    return Kernel(
        log_height - 0.5 * precision * distance**2,
        kappa,
        scale * (location + kept * distance),
        scale * np.sqrt(kept * noise),
    )


class Likelihood(NamedTuple):
    """A stratum's weights and likelihoods, rescaled so that their products stay within range."""

    # Axes (value, component, node), (value, component) and (draw, component).
    by_node: np.ndarray
    by_component: np.ndarray
    weight: np.ndarray
    log_factor: np.ndarray

    @classmethod
    def of(cls, stratum: Mixture, kernel: Kernel) -> Self:
        # Measured from each component's largest weight, sums over draws become matrix products.
        peak = np.maximum(stratum.log_weight.max(axis=0), -1e300)
        log_joint = kernel.log_density + peak[:, None]
        log_factor = log_joint.max(axis=(1, 2))
        log_joint -= log_factor[:, None, None]
        by_node = np.exp(np.maximum(log_joint, -300, out=log_joint), out=log_joint)
        weight = np.exp(np.maximum(stratum.log_weight - peak, -300))
        return cls(by_node, by_node.sum(axis=2), weight, log_factor)


def log_marginal(mixture: Mixture, values: Values) -> np.ndarray:
    """The log density of the values with theta integrated out, with axes (draw, value)."""
    found = np.empty((len(mixture), len(values.z)))
    for draws in stratify(mixture, values.errors.min()):
        stratum = mixture[draws]
        for at in blocks(values, stratum.variance.shape[1], len(draws)):
            likelihood = Likelihood.of(stratum, kernel_of(stratum, values.take(at)))
            marginal = likelihood.weight @ likelihood.by_component.T
            found[draws, at] = np.log(marginal) + likelihood.log_factor
    return found


def blocks(values: Values, components: int, draws: int) -> list[slice]:
    """Runs of values whose work fits in the CPU's cache."""
    nodes = 1 if values.df is None else student_noise(values.df.min(keepdims=True))[0].size
    size = max(1, 200_000 // max(draws // 8, components * nodes))
    return [slice(at, at + size) for at in range(0, len(values.z), size)]
