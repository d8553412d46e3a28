"""Denoise a signal or an image."""

from typing import Any

import numpy as np
import pandas as pd
import pywt

from ..backend.sampler import Sampler
from ..inputs import brief, check_count, check_flag, check_name
from ..mixture.engine import problem_of, sample_groups
from ..priors import Prior, as_prior
from ..result import Result, hyperparameters, keeps_draws, make_result
from .channels import Channels
from .choice import noise_models
from .grid import make_grid
from .model import Model
from .output import noise_attributes, result_groups
from .recording import read
from .transform import Transform

_DEEPEST_DEFAULT = {1: 12, 2: 5}


def wavelet(
    y: Any,
    prior: str | Prior = "anhib",
    sigma: Any = None,
    wavelet: str | pywt.Wavelet = "sym4",
    seed: int | None = None,
    *,
    levels: int | None = None,
    boundary: str = "reflect",
    adapt: str = "neighbors",
    invariant: bool = True,
    noise: str = "auto",
    family: str = "gaussian",
    channel_axis: int | None = None,
    chains: int = 4,
    draws: int = 500,
    warmup: int = 150,
    keep_draws: bool | None = None,
    progress: bool = True,
    **options: Any,
) -> Result:
    """Estimate f, where y = f + noise and f has sparse wavelet details.

    Args:
        y: A signal of any length, a 2-D image, or several channels of either. A table's columns
            are channels. Points may be missing. An index of numbers or times says where a signal's
            points lie, and may be unsorted, uneven or tied. Labels are kept.
        prior: A name from `PRIORS`, or a prior object.
        sigma: The noise sd, for all points, each channel or each point; or "jeffreys" for white
            noise with p(sigma^2) = 1 / sigma^2; or None to estimate it.
        wavelet: An orthogonal wavelet of PyWavelets, or its name.
        seed: Makes the result repeatable.
        levels: How many levels of details are shrunk. By default 8 to 15 scaling coefficients
            remain along the shortest axis, with at most 12 levels (5 for an image).
        boundary: "reflect", or "periodic" if the end of y joins its start.
        adapt: "none" for one prior over all details; "level" for hyperparameters by level; or
            "neighbors", which also centres and scales each prior by the nearby coefficients.
        invariant: Whether to average over all shifts of the transform, or use just one.
        noise: "white"; "varying", with place or with the signal's height; "correlated"; or "auto",
            which averages over them all.
        family: "gaussian", or "poisson" for counts, whose rate is f.
        channel_axis: The axis of y that holds channels, such as the colours of an image.
        keep_draws: Whether to keep draws of f and the pointwise log-likelihood. By default they
            are kept up to 25 million numbers each. They are made when first read, and
            `estimates` does not need them.
        progress: Whether long work shows a progress bar.
        options: Passed to CmdStanPy's `sample`.
    """
    prior = as_prior(prior)
    sampler = Sampler(chains, draws, warmup, seed, progress, options)
    check_name("adapt", adapt, ["neighbors", "level", "none"])
    invariant = check_flag("invariant", invariant)
    recording = read(y, channel_axis)
    grid = make_grid(recording.axes, recording.values)
    transform = _transform(grid.shape, _as_wavelet(wavelet), levels, boundary)
    keep = keeps_draws(keep_draws, recording.values.size, sampler.total_draws, "f")
    noises = noise_models(y, recording, grid, transform.wavelet, sigma, noise, family)
    channels = Channels(recording.values, grid, noises, transform, estimated=sigma is None)

    model = Model.build(channels, transform, adapt, invariant)
    details = model.groups()
    run, mixtures = sample_groups(
        details, prior, sampler, learn_sigma=isinstance(sigma, str), adapt_delta=0.87
    )
    learned = family == "gaussian" and (sigma is None or isinstance(sigma, str))
    groups, coords = result_groups(recording, channels, model, mixtures, sampler, keep, learned)
    groups["posterior"] |= hyperparameters(prior, run, None if adapt == "none" else "level")
    described = {"wavelet": transform.wavelet.name, "levels": transform.levels, "adapt": adapt}
    described |= {"boundary": boundary, "invariant": int(invariant), "family": family}
    described |= noise_attributes(channels) | {"placed_by_index": int(grid.indexed)}
    described["prior_definition"] = prior.definition(problem_of(details))
    if isinstance(y, pd.Series) and y.name is not None:
        described["y_name"] = str(y.name)
    return make_result("wavelet", prior, sampler, run, groups, coords, **described)


def _as_wavelet(wavelet: str | pywt.Wavelet) -> pywt.Wavelet:
    families = "haar, db1 to db38, sym2 to sym20, coif1 to coif17"
    if isinstance(wavelet, str):
        if wavelet not in pywt.wavelist(kind="discrete"):
            raise ValueError(f"Unknown wavelet {wavelet!r}. Valid names: {families}.")
        wavelet = pywt.Wavelet(wavelet)
    if not isinstance(wavelet, pywt.Wavelet):
        raise TypeError(f"wavelet must be a name or a pywt.Wavelet, not {brief(wavelet)}.")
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
        hint = " A 2-D array is an image: for several signals, pass channel_axis." * (
            len(shape) == 2
        )
        raise ValueError(
            f"y has shape {shape}, too short for wavelet {wavelet.name!r}, which needs "
            f"{needed} points along each axis.{hint}"
        )
    deepest = shortest.bit_length() - 1
    if levels is None:
        levels = min(max(deepest - 3, 1), _DEEPEST_DEFAULT[len(shape)])
    periodic = check_name("boundary", boundary, ["reflect", "periodic"]) == "periodic"
    return Transform(shape, wavelet, check_count("levels", levels, 1, deepest), periodic)
