"""Exact draws of each mean, given the draws of the hyperparameters."""

from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
from tqdm.auto import tqdm

from .normals import Mixture

# Draws times values in one block: large enough to hide Python, small enough for the CPU's cache.
_BLOCK = 32768
_THREADS = joblib.cpu_count()


def draw_means(
    mixture: Mixture,
    z: np.ndarray,
    se: np.ndarray | None,
    rng: np.random.Generator | None,
    progress: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """theta, and the log density of z with theta integrated out, each with axes (draw, value).

    `z` is one vector for all draws, or has a row for each draw. Without `rng`, theta is NaN.
    """
    shape = (len(mixture), z.shape[-1])
    theta, log_density = np.empty(shape), np.empty(shape)
    z = np.broadcast_to(z, shape)
    height, width = max(1, _BLOCK // shape[1]), _BLOCK
    blocks = [
        (slice(row, row + height), slice(column, column + width))
        for row in range(0, shape[0], height)
        for column in range(0, shape[1], width)
    ]

    def fill(block: tuple[slice, slice], stream: np.random.Generator | None) -> None:
        errors = np.ones(1) if se is None else se[block[1]]
        theta[block], log_density[block] = _draw_block(mixture[block[0]], z[block], errors, stream)

    with ThreadPoolExecutor(_THREADS) as threads:
        filled = threads.map(fill, blocks, rng.spawn(len(blocks)) if rng else [None] * len(blocks))
        list(tqdm(filled, "Drawing", len(blocks), leave=False, disable=not progress, delay=2))
    # With nothing learned the density is the same in every draw, and ArviZ's LOO refuses ties.
    log_density += 1e-6 * (np.arange(shape[0])[:, None] * 0.618034 % 1)
    return theta, log_density


def _draw_block(
    mixture: Mixture, z: np.ndarray, se: np.ndarray, rng: np.random.Generator | None
) -> tuple[np.ndarray | float, np.ndarray]:
    scale, shift = mixture.scale[:, None], mixture.shift[:, None]
    standard = (z - shift) / scale
    # Single precision is twice as fast, and good to 1e-4 in the log density within this range.
    tame = np.abs(standard / se).max() < 300 and mixture.variance.max() < 1e30
    real = np.float32 if tame else np.float64
    # Axes are (component, draw, value) from here.
    precision = 1 / (mixture.variance.T.astype(real)[..., None] + np.square(se).astype(real))
    log_weight = np.maximum(mixture.log_weight.T, np.finfo(real).min / 2).astype(real)
    joint = np.multiply(precision, (-0.5 * standard**2).astype(real), order="C")
    joint += log_weight[..., None] + 0.5 * np.log(precision)
    top = joint.max(axis=0)
    joint -= top
    running = np.exp(joint, out=joint)
    for k in range(1, len(running)):
        running[k] += running[k - 1]
    log_density = top + np.log(running[-1]) - np.log(scale * np.sqrt(2 * np.pi))
    if rng is None:
        return np.nan, log_density
    threshold = running[-1] * (1 - rng.random(z.shape, dtype=real))
    chosen = (running < threshold).view(np.uint8).sum(axis=0, dtype=np.uint16)

    variance = np.take_along_axis(mixture.variance, chosen, axis=1)
    kept = variance / (variance + np.square(se))
    noise = np.sqrt(kept) * se * rng.standard_normal(z.shape)
    return shift + scale * (kept * standard + noise), log_density
