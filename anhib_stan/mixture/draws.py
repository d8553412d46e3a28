"""Exact draws of each mean, given the draws of the hyperparameters."""

from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
from tqdm.auto import tqdm

from .binning import Values
from .likelihood import Kernel, Likelihood, find_batches, joint_by_draw
from .normals import Mixture

# Draws times values times components in one block: large enough to hide Python, and small enough
# for the CPU's cache.
_BLOCK = 2**20
_THREADS = joblib.cpu_count()


def draw_means(
    mixture: Mixture,
    z: np.ndarray,
    se: np.ndarray | None,
    rng: np.random.Generator | None,
    progress: bool = False,
    df: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """theta, and the log density of z with theta integrated out, each with axes (draw, value).

    `z` is one vector for all draws, or without `df` may have a row for each draw. Without `rng`,
    theta is NaN.
    """
    shape = (len(mixture), z.shape[-1])
    theta, log_density = np.empty(shape), np.empty(shape)
    values, z = Values(z, se, df), np.broadcast_to(z, shape)
    size = max(1, _BLOCK // max(mixture.variance.shape[1], 32))
    height = max(1, size // shape[1])
    blocks: list[tuple[slice | np.ndarray, slice]] = [
        (slice(row, row + height), slice(column, column + size))
        for row in range(0, shape[0], height)
        for column in range(0, shape[1], size)
    ]
    if df is not None:
        blocks = [
            (draws, slice(column, column + width))
            for draws in find_batches(mixture, values)
            for width in [max(1, size // max(len(draws), 128))]
            for column in range(0, shape[1], width)
        ]

    def fill(block: tuple[slice | np.ndarray, slice], stream: np.random.Generator | None) -> None:
        if df is None:
            errors = np.ones(1) if se is None else se[block[1]]
            drawn = _draw_normal(mixture[block[0]], z[block], errors, stream)
        else:
            drawn = _draw_student(mixture[block[0]], values.take(block[1]), stream)
        theta[block], log_density[block] = drawn

    with ThreadPoolExecutor(_THREADS) as threads:
        filled = threads.map(fill, blocks, rng.spawn(len(blocks)) if rng else [None] * len(blocks))
        hidden = None if progress else True
        list(tqdm(filled, "Drawing", len(blocks), leave=False, disable=hidden, delay=2))
    if not any(np.ptp(each) for each in (mixture.scale, mixture.shift, mixture.log_weight[:, 1])):
        # With nothing learned the density is the same in every draw, and ArviZ's LOO refuses ties.
        log_density += 1e-6 * (np.arange(shape[0])[:, None] * 0.618034 % 1)
    return theta, log_density


def _draw_normal(
    mixture: Mixture, z: np.ndarray, se: np.ndarray, rng: np.random.Generator | None
) -> tuple[np.ndarray | float, np.ndarray]:
    scale, shift = mixture.scale[:, None], mixture.shift[:, None]
    standard = (z - shift) / scale
    # Single precision is twice as fast, and good to 1e-4 in the log density within this range.
    tame = np.abs(standard / se).max() < 300 and mixture.variance.max() < 1e30
    joint, top = joint_by_draw(mixture, z, se, np.float32 if tame else np.float64)
    running = _accumulate(np.exp(joint, out=joint))
    log_density = top + np.log(running[-1])
    if rng is None:
        return np.nan, log_density

    chosen = _choose(running, rng) + len(running) * np.arange(len(mixture))[:, None]
    variance = mixture.variance.ravel()[chosen]
    kept = variance / (variance + np.square(se))
    effect = kept * standard + np.sqrt(kept) * se * rng.standard_normal(z.shape)
    if mixture.location is not None:
        effect += (1 - kept) * mixture.location.ravel()[chosen]
    return shift + scale * effect, log_density


def _draw_student(
    batch: Mixture, values: Values, rng: np.random.Generator | None
) -> tuple[np.ndarray | float, np.ndarray]:
    """The prior's component is drawn first, and then the noise's variance."""
    kernel = Kernel.of(batch, values)
    by_node, by_component, weight, _ = likelihood = Likelihood.of(batch, kernel)
    log_density = likelihood.log_marginal()
    if rng is None:
        return np.nan, log_density
    # Single precision again, with floors that keep each product within its range.
    weights, heights = (np.maximum(a.T, 1e-18).astype(np.float32) for a in (weight, by_component))
    component = _choose(
        _accumulate(np.multiply(weights[..., None], heights[:, None], order="C")), rng
    )
    cell = component + len(weights) * np.arange(len(values.z))
    running = np.cumsum(by_node / by_component[..., None], axis=2, dtype=np.float32)
    nodes = running.shape[2]
    chosen = nodes * cell + _choose(running.reshape(-1, nodes).T.take(cell, axis=1), rng)
    effect, sd = (np.broadcast_to(a, by_node.shape).ravel() for a in (kernel.effect, kernel.sd))
    # Each draw's own shift, so that a mean at the atom lies exactly at that draw's centre.
    theta = batch.shift[:, None] + effect[chosen] + sd[chosen] * rng.standard_normal(cell.shape)
    return theta, log_density


def _accumulate(weights: np.ndarray) -> np.ndarray:
    """Running sums down the first axis, in place. This is several times as fast as cumsum."""
    for k in range(1, len(weights)):
        weights[k] += weights[k - 1]
    return weights


def _choose(running: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Random positions on the first axis, from running sums of their weights."""
    threshold = running[-1] * (1 - rng.random(running.shape[1:], dtype=running.dtype))
    return (running < threshold).view(np.uint8).sum(axis=0, dtype=np.uint16)


def draw_from_prior(
    mixture: Mixture, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """New means, and the variances of the normals that they came from, with axes (draw, value)."""
    weight = np.exp(mixture.log_weight)
    times = rng.multinomial(count, weight / weight.sum(axis=1, keepdims=True))
    chosen = rng.permuted(
        np.repeat(np.arange(weight.size), times.ravel()).reshape(-1, count), axis=1
    )
    variance, location = mixture.variance.ravel()[chosen], mixture.locations.ravel()[chosen]
    effect = location + np.sqrt(variance) * rng.standard_normal(chosen.shape)
    return mixture.shift[:, None] + mixture.scale[:, None] * effect, variance
