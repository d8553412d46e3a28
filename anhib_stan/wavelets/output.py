"""The groups of a wavelet fit's result."""

import math
from typing import Any

import numpy as np

from ..backend.sampler import Sampler
from ..deferred import Deferred
from ..labels import coordinate, encode_labels
from ..mixture.normals import Mixture
from ..result import DRAW_DIMS
from .channels import Channels
from .model import Model
from .noise import NoiseModel
from .posterior import Moments, Rule, draw_corrections, log_likelihood, moments
from .recording import Recording


def describe_noise(noises: list[NoiseModel | None]) -> str:
    """The ways in which some channel's noise is not white, or "white"."""
    found = {
        "varying": any(noise and noise.varies for noise in noises),
        "correlated": any(noise and noise.spectrum is not None for noise in noises),
    }
    return " and ".join(name for name in found if found[name]) or "white"


def result_groups(
    recording: Recording,
    channels: Channels,
    model: Model,
    mixtures: list[Mixture],
    sampler: Sampler,
    keep: bool,
    learned_sigma: bool,
    rng: np.random.Generator,
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The groups, without the prior's hyperparameters, and their coordinates."""
    dims, scale = tuple(recording.axes), mixtures[0].scale

    def draws(names: tuple[str, ...], values: np.ndarray) -> tuple[tuple[str, ...], np.ndarray]:
        return (*DRAW_DIMS, *names), values.reshape(sampler.chains, -1, *values.shape[1:])

    rules = [Rule(model, group, mixture) for group, mixture in enumerate(mixtures)]
    found = [moments(model, part, rules, np.mean(scale**2), rng) for part in model.parts]
    posterior: dict[str, Any] = {}
    pointwise: dict[str, Any] = {}
    if keep:
        posterior, pointwise = _draws_at_each_point(
            recording, channels, model, mixtures, found, sampler
        )
    if learned_sigma:
        sigma = np.multiply.outer(scale, channels.typical_sd)
        posterior["sigma"] = (
            draws(("channel",), sigma) if "channel" in dims else draws((), sigma[:, 0])
        )
    mean = channels.signal([each.correction.copy() for each in found])
    signal = {
        "mean": (dims, recording.as_given(mean)),
        "sd": (dims, recording.as_given(channels.sd([each.sd for each in found]))),
    }
    if any(counts := [int(bool(noise and noise.count)) for noise in channels.noises]):
        signal["counts"] = _by_channel(recording, (), counts)
    bands = model.transform.bands
    shrinkage = [np.concatenate([each.shrinkage[band] for each in found]) for band in bands]
    level = np.repeat([band.level for band in bands], [len(each) for each in shrinkage])
    constants: dict[str, Any] = {}
    for dim, labels in recording.axes.items():
        constants |= encode_labels(labels, dim)
    groups = {
        "posterior": posterior,
        "log_likelihood": pointwise,
        "observed_data": {"y": (dims, recording.as_given(recording.values).copy())},
        "constant_data": constants,
        "signal": signal,
        "details": {
            "detail_level": ("detail", level),
            "shrinkage": ("detail", np.concatenate(shrinkage)),
        },
        "noise": _noise_group(recording, channels, model, math.exp(np.log(scale).mean())),
    }
    coords = {dim: coordinate(labels) for dim, labels in recording.axes.items()}
    coords["level"] = np.arange(1, model.group_count + 1)
    coords["noise_level"] = np.arange(1, model.transform.levels + 1)
    return groups, coords


def _draws_at_each_point(
    recording: Recording,
    channels: Channels,
    model: Model,
    mixtures: list[Mixture],
    found: list[Moments],
    sampler: Sampler,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The variables for f and for the log-likelihood."""

    def signals() -> np.ndarray:
        rng = sampler.rng(2)
        corrections = [
            draw_corrections(model, part, mixtures, each, rng)
            for part, each in zip(model.parts, found, strict=True)
        ]
        return recording.as_given(channels.signal(corrections, rng))

    def log_densities() -> np.ndarray:
        log_density = log_likelihood(model, mixtures)
        log_density -= np.mean([math.log(channels.units[at]) for at in channels.fitted])
        return log_density

    draws = (sampler.chains, sampler.total_draws // sampler.chains)
    points = [len(labels) for labels in recording.axes.values()]
    details = sum(len(model.coefficients(group)[0]) for group in range(model.group_count))
    return (
        {"f": ((*DRAW_DIMS, *recording.axes), Deferred((*draws, *points), signals))},
        {"details": ((*DRAW_DIMS, "detail"), Deferred((*draws, details), log_densities))},
    )


def _by_channel(recording: Recording, dims: tuple[str, ...], values: Any) -> tuple[Any, Any]:
    """A variable with a first axis of channels, which is dropped if the user has none."""
    values = np.asarray(values)
    return (("channel", *dims), values) if "channel" in recording.axes else (dims, values[0])


def _noise_group(
    recording: Recording, channels: Channels, model: Model, scale: float
) -> dict[str, Any]:
    """Each channel's model; its noise sd by level; and, if any varies, that at each point."""
    transform, noises = model.transform, channels.noises
    by_level = np.zeros((len(noises), transform.levels))
    for at, noise in enumerate(noises):
        colour = noise.colour(transform) if noise else dict.fromkeys(transform.bands, 0.0)
        squares = np.reshape(
            [colour[band] ** 2 for band in transform.bands], (transform.levels, -1)
        )
        by_level[at] = np.sqrt(squares.mean(axis=1))
    follows = ["height" if n and n.law else "place" if n and n.varies else "" for n in noises]
    units = scale * channels.units
    group = {
        "model": _by_channel(recording, (), [describe_noise([noise]) for noise in noises]),
        "follows": _by_channel(recording, (), follows),
        "sd_by_level": _by_channel(
            recording, ("noise_level",), scale * channels.typical_sd[:, None] * by_level
        ),
    }
    if any(follows):
        sd = np.zeros(recording.values.shape)
        for at, channel in channels.fitted.items():
            sd[at] = units[at] * channel.sd
        group["sd"] = (tuple(recording.axes), recording.as_given(sd))
    return group
