"""Sample the hyperparameters of groups of normal means."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..priors import Prior, Problem
from ..sampler import Run, Sampler
from .mixture import Mixture

MAX_NOISE_UNITS = 1e30
# Beyond this many values, a frequency table is quicker to hand to Stan than the values.
_TABULATE_FROM = 2000


class Group(NamedTuple):
    """Values that share hyperparameters, centred and in units of the noise."""

    z: np.ndarray
    # Relative standard errors, or None if they are all 1.
    se: np.ndarray | None = None
    # How many times each value counts.
    count: float = 1.0


def sample_groups(
    groups: Sequence[Group],
    prior: Prior,
    sampler: Sampler,
    *,
    learn_sigma: bool = False,
    learn_center: bool = False,
    **defaults: Any,
) -> tuple[Run, list[Mixture]]:
    """One run for all groups, and each group's mixture. `defaults` go to CmdStanPy."""
    largest = max(np.abs(group.z).max() for group in groups)
    if not largest <= MAX_NOISE_UNITS:
        raise ValueError(
            f"The data reach {largest:.3g} times sigma, and the limit is {MAX_NOISE_UNITS:g}."
        )
    size = max(1, round(sum(len(group.z) * group.count for group in groups)))
    tables = [tabulate(group) for group in groups]
    z, se, count = np.concatenate(tables, axis=1)
    unequal, tabulated = bool((se != 1).any()), bool((count != 1).any())
    membership = np.repeat(np.arange(1, len(groups) + 1), [table.shape[1] for table in tables])
    data = prior.stan_data(Problem(size, size)) | {
        "n": len(z),
        "x": z,
        "noise_scale": 1.0,
        "learn_sigma": int(learn_sigma),
        "origin": 0.0,
        "learn_center": int(learn_center),
        "unequal": int(unequal),
        "relative_se": se if unequal else [],
        "tabulated": int(tabulated),
        "count": count if tabulated else [],
        "groups": len(groups),
        "group": membership if len(groups) > 1 else [],
        "draw_theta": 0,
    }
    tuning = {"inits": 0.5, "metric": "dense_e" if len(groups) == 1 else "diag_e"}
    slow = len(groups) * (sampler.total_draws + sampler.chains * sampler.warmup) > 50_000
    run = sampler.run(prior.stan_file, "means", data, slow=slow, **tuning | defaults)
    scale, shift = run.variables["sigma"].ravel(), run.variables["center"].ravel()
    rows = run.variables["mixture"].reshape(len(scale), len(groups), -1)
    return run, [Mixture.from_stan(rows[:, g], scale, shift) for g in range(len(groups))]


def tabulate(group: Group) -> np.ndarray:
    """Rows of values, standard errors and counts; a large group is pooled in narrow bins.

    The bins are 1/64 wide in asinh(z / se), which changes a variance by 2e-5.
    """
    z = group.z
    se = np.broadcast_to(1.0, z.shape) if group.se is None else group.se
    if len(z) <= _TABULATE_FROM:
        return np.stack([z, se, np.full(len(z), group.count)])
    bins = np.floor(64 * np.arcsinh(z / se)).astype(np.int64)
    bins -= bins.min()
    if group.se is not None:
        bins += (bins.max() + 1) * (40 * np.log(se / se.min())).astype(np.int64)
    members = np.bincount(bins)
    filled = members > 0
    means = [np.bincount(bins, values)[filled] / members[filled] for values in (z, se)]
    return np.stack([*means, members[filled] * group.count])
