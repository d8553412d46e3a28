"""The default noise level."""

from typing import NamedTuple

import numpy as np

ASK = "Pass the noise level as sigma."


class Noise(NamedTuple):
    sigma: float
    log_sd: float


def find_mode(values: np.ndarray) -> float:
    """The middle of the shortest interval that holds a third of the values."""
    ordered = np.sort(values)
    span = max(1, len(ordered) // 3)
    start = int(np.argmin(ordered[span:] - ordered[: len(ordered) - span])) if len(values) > 1 else 0
    return float(np.mean(ordered[start : start + span + 1]))


def rough_scale(deviations: np.ndarray) -> float:
    return float(np.median(np.abs(deviations)) / 0.6745)


def estimate_noise(deviations: np.ndarray) -> Noise:
    return Noise(rough_scale(deviations), 1 / np.sqrt(len(deviations)))
