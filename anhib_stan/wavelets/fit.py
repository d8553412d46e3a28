"""Denoise a signal or an image."""

import math
from typing import Any

import numpy as np
import pandas as pd
import pywt

from ..backend.sampler import Sampler
from ..inputs import (
    as_floats,
    as_vector,
    check_count,
    check_flag,
    check_name,
    check_number,
    labels_of,
)
from ..labels import coordinate, encode_labels
from ..mixture.engine import sample_groups
from ..mixture.noise import draw_noise, jeffreys_scale
from ..priors import Prior, as_prior
from ..result import DRAW_DIMS, Result, hyperparameters, keeps_draws, make_result
from .model import Model
from .noise import finest_details, wavelet_noise
from .posterior import draw_corrections, log_likelihood, moments
from .transform import Transform

MAX_POINTS = 2**24
# Beyond this, rounding in the transform is no longer small beside the noise.
MAX_NOISE_UNITS = 1e13
_DEEPEST_DEFAULT = {1: 12, 2: 5}


def wavelet(
    y: Any,
    prior: str | Prior = "anhib",
    sigma: float | str | None = None,
    wavelet: str | pywt.Wavelet = "sym4",
    seed: int | None = None,
    *,
    levels: int | None = None,
    boundary: str = "reflect",
    adapt: str = "neighbors",
    invariant: bool = True,
    chains: int = 4,
    draws: int = 500,
    warmup: int = 150,
    keep_draws: bool | None = None,
    progress: bool = True,
    **options: Any,
) -> Result:
    """The posterior of f, where y = f + white noise and f has sparse wavelet details.

    Args:
        y: An evenly spaced signal of any length, or a 2-D image. Pandas labels are kept.
        prior: A name from `PRIORS`, or a prior object.
        sigma: The noise sd; or "jeffreys" for p(sigma^2) = 1 / sigma^2; or None to estimate it
            from the finest details.
        wavelet: An orthogonal wavelet of PyWavelets, or its name.
        seed: Makes the result repeatable.
        levels: How many levels of details are shrunk. By default 8 to 15 scaling coefficients
            remain along the shortest axis, with at most 12 levels (5 for an image).
        boundary: "reflect", or "periodic" if the end of y joins its start.
        adapt: "none" for one prior over all details; "level" for hyperparameters by level; or
            "neighbors", which also centres and scales each prior by the nearby coefficients.
        invariant: Whether to average over all shifts of the transform, or use just one.
        keep_draws: Whether to keep draws of f and the pointwise log-likelihood. By default they
            are kept up to 25 million numbers each. `estimates` does not need them.
        progress: Whether long work shows a progress bar.
        options: Passed to CmdStanPy's `sample`.
    """
    prior = as_prior(prior)
    sampler = Sampler(chains, draws, warmup, seed, progress, options)
    values, axes = _as_signal(y)
    transform = _transform(values.shape, _as_wavelet(wavelet), levels, boundary)
    check_name("adapt", adapt, ["neighbors", "level", "none"])
    invariant = check_flag("invariant", invariant)
    centered, jeffreys = values - np.median(values), isinstance(sigma, str)
    unit, log_sigma_sd = _noise(sigma, centered, transform.wavelet)
    keep = keeps_draws(keep_draws, values.size, sampler.total_draws, "f")

    model = Model.build(centered / unit, transform, adapt, invariant)
    run, mixtures = sample_groups(
        model.groups(), prior, sampler, learn_sigma=jeffreys, adapt_delta=0.7
    )
    rng, shape, dims = sampler.rng(), run.stats["lp"].shape, tuple(axes)
    posterior = hyperparameters(prior, run, None if adapt == "none" else "level")
    if jeffreys:
        posterior["sigma"] = (DRAW_DIMS, unit * run.variables["sigma"])
    if sigma is None:
        mixtures = draw_noise(mixtures, log_sigma_sd, rng)
        posterior["sigma"] = (DRAW_DIMS, unit * mixtures[0].scale.reshape(shape))

    found = moments(model, mixtures, rng)
    shrinkage = found.shrinkage
    pointwise = {}
    if keep:
        f = draw_corrections(model, mixtures, found, rng)
        f *= unit
        f += values
        posterior = {"f": ((*DRAW_DIMS, *dims), f.reshape(*shape, *values.shape)), **posterior}
        log_density = log_likelihood(model, mixtures)
        log_density -= math.log(unit)
        pointwise["details"] = ((*DRAW_DIMS, "detail"), log_density.reshape(*shape, -1))
    level = np.repeat([band.level for band in shrinkage], [len(k) for k in shrinkage.values()])
    constants: dict[str, Any] = {}
    for dim, labels in axes.items():
        constants |= encode_labels(labels, dim)
    groups = {
        "posterior": posterior,
        "log_likelihood": pointwise,
        "observed_data": {"y": (dims, values.copy())},
        "constant_data": constants,
        "signal": {"mean": (dims, values + unit * found.correction), "sd": (dims, unit * found.sd)},
        "details": {
            "detail_level": ("detail", level),
            "shrinkage": ("detail", np.concatenate(list(shrinkage.values()))),
        },
    }
    coords = {dim: coordinate(labels) for dim, labels in axes.items()}
    coords["level"] = np.arange(1, model.group_count + 1)
    described = {"wavelet": transform.wavelet.name, "levels": transform.levels, "adapt": adapt}
    described |= {"boundary": boundary, "invariant": int(invariant), "noise_scale": unit}
    return make_result("wavelet", prior, sampler, run, groups, coords, **described)


def _as_signal(y: Any) -> tuple[np.ndarray, dict[str, pd.Index]]:
    """The values, and the name and labels of each axis."""
    if math.prod(getattr(y, "shape", ())) > MAX_POINTS:
        raise ValueError(f"y has shape {y.shape}, and the limit is {MAX_POINTS:,} points.")
    y = pd.Series(y) if isinstance(y, dict) else y
    values = as_floats("y", y, labels_of(y))
    if values.ndim > 2:
        raise ValueError(
            f"y must be a signal or a grey image, not of shape {values.shape}. "
            "Fit each colour channel on its own."
        )
    if values.size > MAX_POINTS:
        return _as_signal(values)
    if values.ndim == 1 or values.shape[1] == 1:
        values, labels = as_vector("y", y)
        return values, {"time": labels}
    given = labels_of(y), labels_of(getattr(y, "T", None))
    return values, {
        dim: pd.RangeIndex(length) if labels is None else labels
        for dim, length, labels in zip(("row", "column"), values.shape, given, strict=True)
    }


def _as_wavelet(wavelet: str | pywt.Wavelet) -> pywt.Wavelet:
    families = "haar, db1 to db38, sym2 to sym20, coif1 to coif17"
    if isinstance(wavelet, str):
        if wavelet not in pywt.wavelist(kind="discrete"):
            raise ValueError(f"Unknown wavelet {wavelet!r}. Valid names: {families}.")
        wavelet = pywt.Wavelet(wavelet)
    if not isinstance(wavelet, pywt.Wavelet):
        raise TypeError(f"wavelet must be a name or a pywt.Wavelet, not {wavelet!r}.")
    # The filters are checked, since PyWavelets also calls the approximate "dmey" orthogonal.
    length = 2 * wavelet.dec_len
    basis = np.hstack(pywt.dwt(np.eye(length), wavelet, "periodization"))
    inverse = pywt.idwt(*np.hsplit(np.eye(length), 2), wavelet, "periodization")
    if not np.allclose([basis @ basis.T, basis @ inverse], np.eye(length), atol=1e-8):
        raise ValueError(
            f"wavelet {wavelet.name!r} is not orthogonal, so the noise in its coefficients would "
            f"not be independent. Use one of: {families}."
        )
    return wavelet


def _transform(
    shape: tuple[int, ...], wavelet: pywt.Wavelet, levels: int | None, boundary: str
) -> Transform:
    shortest, needed = min(shape), max(wavelet.dec_len, 4)
    if shortest < needed:
        hint = " A 2-D y is an image: fit separate signals one at a time." * (len(shape) == 2)
        raise ValueError(
            f"y has shape {shape}, too short for wavelet {wavelet.name!r}, which needs "
            f"{needed} points along each axis.{hint}"
        )
    deepest = shortest.bit_length() - 1
    if levels is None:
        levels = min(max(deepest - 3, 1), _DEEPEST_DEFAULT[len(shape)])
    periodic = check_name("boundary", boundary, ["reflect", "periodic"]) == "periodic"
    return Transform(shape, wavelet, check_count("levels", levels, 1, deepest), periodic)


def _noise(sigma: Any, centered: np.ndarray, wavelet: pywt.Wavelet) -> tuple[float, float]:
    """The unit that the data are measured in, and the sd of its logarithm if it is estimated."""
    log_sd = 0.0
    if sigma is None:
        unit, log_sd = wavelet_noise(centered, wavelet)
    elif isinstance(sigma, str):
        check_name("sigma", sigma, ["jeffreys"])
        unit = jeffreys_scale(finest_details(centered, wavelet).ravel())
    else:
        unit = check_number("sigma", sigma)
    if not np.abs(centered).max() <= MAX_NOISE_UNITS * unit:
        raise ValueError(
            f"y strays {np.abs(centered).max():.3g} from its median, which is over "
            f"{MAX_NOISE_UNITS:g} times sigma ({unit:.3g}). Pass a larger sigma."
        )
    return unit, log_sd
