"""From a fit's arguments to the noise model of each channel."""

import warnings
from typing import Any

import numpy as np
import pywt

from ..inputs import check_name, labels_of, places
from ..mixture.noise import jeffreys_scale
from .grid import Grid
from .noise import POISSON, NoiseModel, estimated_noise, given_noise
from .recording import Recording, read_sigma
from .series import Series


def noise_models(
    y: Any,
    recording: Recording,
    grid: Grid,
    wavelet: pywt.Wavelet,
    sigma: Any,
    noise: str,
    family: str,
) -> list[NoiseModel | None]:
    """A constant channel among others has None, since it shows no noise."""
    check_name("noise", noise, ["auto", "white", "varying", "correlated"])
    values, names = recording.values, recording.axes.get("channel")
    _check_present(recording, max(wavelet.dec_len, 4))
    if check_name("family", family, ["gaussian", "poisson"]) == "poisson":
        if sigma is not None or noise not in ("auto", "varying"):
            raise ValueError(
                "Under family='poisson' the rate sets the noise: omit sigma and noise."
            )
        if (wrong := (values < 0) | (values % 1 > 0)).any():
            raise ValueError(
                "family='poisson' needs counts, but y has negative or fractional values: "
                f"{places(recording.as_given(wrong), labels_of(y))}."
            )
        return [POISSON] * len(values)
    if isinstance(sigma, str):
        check_name("sigma", sigma, ["jeffreys"])
        if noise not in ("auto", "white"):
            raise ValueError(f"sigma='jeffreys' is for white noise. Use sigma=None with {noise=}.")
    elif sigma is not None:
        sds = read_sigma(sigma, y, recording)
        if noise == "varying" and np.size(sigma) == 1 and not isinstance(sigma, dict):
            raise ValueError("noise='varying' needs a sigma for each point, or sigma=None.")
        given = [given_noise(v, grid, s, noise) for v, s in zip(values, sds, strict=True)]
        if noise == "white" and any(model.follows for model in given):
            raise ValueError("noise='white' has one level, but sigma differs from point to point.")
        return [*given]

    constant = np.array([np.nanmin(points) == np.nanmax(points) for points in values])
    constant &= not constant.all()
    if names is not None and constant.any():
        message = f"Constant channels are returned as they are: {names[constant].tolist()}."
        warnings.warn(message, stacklevel=3)
    models: list[NoiseModel | None] = [None] * len(values)
    for at in np.flatnonzero(~constant):
        try:
            if sigma is None:
                models[at] = estimated_noise(values[at], grid, wavelet, noise)
            else:
                series = Series(values[at] - np.nanmedian(values[at]), grid)
                models[at] = NoiseModel(jeffreys_scale(series.finest_details(wavelet)))
        except ValueError as error:
            if names is None:
                raise
            raise ValueError(f"In channel {names[at]} of y: {error}") from None
    return models


def _check_present(recording: Recording, needed: int) -> None:
    for at, points in enumerate(recording.values):
        if (count := np.count_nonzero(~np.isnan(points))) < needed:
            names = recording.axes.get("channel")
            subject = "y" if names is None else f"Channel {names[at]} of y"
            raise ValueError(
                f"{subject} has {count} points that are not missing, and needs {needed}."
            )
