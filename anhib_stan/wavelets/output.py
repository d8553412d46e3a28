"""The groups of a wavelet fit's result."""

import math
from typing import Any

import numpy as np

from ..backend.sampler import Sampler
from ..deferred import Deferred
from ..labels import coordinate, encode_labels
from ..mixture.noise import even_normals
from ..mixture.normals import Mixture
from ..result import DRAW_DIMS
from .channels import Channels
from .model import Model
from .noise import NoiseModel
from .posterior import Posterior, log_likelihood, summaries
from .recording import Recording


def describe_noise(noises: list[NoiseModel | None]) -> str:
    """The ways in which some channel's noise is not white, or "white"."""
    found = {
        "varying": any(noise and noise.follows for noise in noises),
        "correlated": any(noise and noise.chances.get("correlated", 0) > 0.5 for noise in noises),
    }
    return " and ".join(name for name in found if found[name]) or "white"


def noise_attributes(channels: Channels) -> dict[str, Any]:
    """The noise's most probable kind, and each kind's probability in its likeliest channel."""
    noises = [noise for noise in channels.noises if noise]
    attrs = {"noise": describe_noise(channels.noises), "noise_scale": float(channels.units.max())}
    for name in ("correlated", "varying"):
        if chances := [noise.chances[name] for noise in noises if name in noise.chances]:
            attrs[f"probability_{name}"] = float(max(chances))
    plain = channels.grid.cells is None and not any(c.gaps for c in channels.fitted.values())
    plain &= not any(noise.spectrum or noise.follows for noise in noises) and not channels.rotated
    return attrs | {"plain_noise": int(plain), "principal_components": int(channels.rotated)}


def result_groups(
    recording: Recording,
    channels: Channels,
    model: Model,
    mixtures: list[Mixture],
    sampler: Sampler,
    keep: bool,
    learned_sigma: bool,
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The groups, without the prior's hyperparameters, and their coordinates."""
    dims, scale, rng = tuple(recording.axes), mixtures[0].scale, sampler.rng()
    tables = [summaries(model, group, mixture) for group, mixture in enumerate(mixtures)]
    typical = math.sqrt(np.mean(scale**2))
    found = [Posterior(model, part, tables, typical, rng) for part in model.parts]
    posterior: dict[str, Any] = {}
    pointwise: dict[str, Any] = {}
    if keep:
        posterior, pointwise = _draws_at_each_point(
            recording, channels, model, mixtures, found, sampler
        )
    if learned_sigma:
        log_sds = [noise.log_sd if noise else 0 for noise in channels.noises]
        sigma = np.exp(np.outer(even_normals(len(scale), rng), log_sds))
        sigma *= np.outer(scale, channels.typical_sd)
        names = (*DRAW_DIMS, *{"channel"} & set(dims))
        posterior["sigma"] = (
            names,
            sigma.reshape(sampler.chains, -1, *sigma.shape[1 : len(names) - 1]),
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
    if "time" in dims and channels.grid.indexed and recording.axes["time"].dtype.kind in "iufM":
        # Tied times stay times, so that a selection finds every row at one.
        which, distinct = recording.axes["time"].factorize()
        coords["time"] = coordinate(distinct)[which]
    coords["level"] = np.arange(1, model.group_count + 1)
    coords["noise_level"] = np.arange(1, model.transform.levels + 1)
    return groups, coords


def _draws_at_each_point(
    recording: Recording,
    channels: Channels,
    model: Model,
    mixtures: list[Mixture],
    found: list[Posterior],
    sampler: Sampler,
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The variables for f and for the log-likelihood."""

    def signals() -> np.ndarray:
        rng = sampler.rng(2)
        corrections = [each.draws(mixtures, rng) for each in found]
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
        colour = noise.by_band(transform)[0] if noise else dict.fromkeys(transform.bands, 0.0)
        squares = np.reshape(
            [colour[band] ** 2 for band in transform.bands], (transform.levels, -1)
        )
        by_level[at] = np.sqrt(squares.mean(axis=1))
    follows = [noise.follows if noise else "" for noise in noises]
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
