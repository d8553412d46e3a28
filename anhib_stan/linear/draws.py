"""Summaries of rows of draws."""

import numpy as np

from .design.scaling import root_mean_square

# Rows times draws that are worked on at once.
BLOCK = 1_000_000


def describe(
    draws: np.ndarray, prob: float, noise: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """The mean, sd and interval of each row, with `noise` added if given. This overwrites draws."""
    mean = draws.mean(axis=1)
    draws -= mean[:, None]
    sd = root_mean_square(draws.T)
    if noise is not None:
        draws += noise
        sd = np.hypot(sd, root_mean_square(noise))
    # NumPy sorts with vector instructions, which beats its own selection.
    draws.sort(axis=1)
    at = (draws.shape[1] - 1) * np.array([1 - prob, 1 + prob]) / 2
    below, above = draws[:, np.floor(at).astype(int)], draws[:, np.ceil(at).astype(int)]
    ends = below + (above - below) * (at % 1)
    return {"mean": mean, "sd": sd, "lower": mean + ends[:, 0], "upper": mean + ends[:, 1]}


def joined(parts: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """The summaries of several blocks of rows, end to end."""
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def even_chances(count: int) -> np.ndarray:
    """Evenly spread probabilities in a fixed, random order, so that predictions are repeatable."""
    return (np.random.default_rng(0).permutation(count) + 0.5) / count


def lfsr(draws: np.ndarray, threshold: float = 0.0) -> np.ndarray:
    """The local false sign rate, along the last axis."""
    return np.minimum(np.mean(draws <= threshold, axis=-1), np.mean(draws >= -threshold, axis=-1))
