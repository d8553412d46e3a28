"""Sample the hyperparameters of groups of normal means."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from ..backend.sampler import Run, Sampler
from ..priors import Prior, Problem
from .binning import Group, tabulate
from .modes import ModeSampler
from .normals import Mixture
from .starts import NEGLIGIBLE_DROP, find_starts

MAX_NOISE_UNITS = 1e30
# A chain that was tuned in one mode tends to diverge in another. Of 24 such fits, 15 had to be
# repeated at 0.9, and 6 at this.
_ADAPT_DELTA_AMONG_MODES = 0.96


def problem_of(groups: Sequence[Group]) -> Problem:
    """With each value as a coefficient."""
    size = max(1, round(sum(np.broadcast_to(each.weight, len(each.z)).sum() for each in groups)))
    return Problem(size, size)


def sample_groups(
    groups: Sequence[Group],
    prior: Prior,
    sampler: Sampler,
    *,
    learn_sigma: bool = False,
    learn_center: bool = False,
    adapt_delta: float = 0.9,
    problem: Problem | None = None,
) -> tuple[Run, list[Mixture]]:
    """One run for all groups, and each group's mixture.

    `problem` sets the defaults of some priors. Unless it is given, each value is a coefficient.
    """
    for group in groups:
        check_reach(group.z)
    tables = [tabulate(group) for group in groups]
    constants = prior.stan_data(problem or problem_of(groups))
    data = constants | means_data(tables, learn_sigma, learn_center)
    names = [*prior.learned, *["sigma"] * learn_sigma, *["center"] * learn_center]
    starts = []
    if "inits" not in sampler.options:
        # A group on its own holds a shared sigma or centre fixed, so its heights rule nothing out.
        held = len(tables) > 1 and (learn_sigma or learn_center)
        learned = (False, False) if held else (learn_sigma, learn_center)
        alone = [constants | means_data([table], *learned) for table in tables]
        starts = find_starts(prior, alone, np.inf if held else NEGLIGIBLE_DROP)
    if len(starts) > 1:
        adapt_delta = max(adapt_delta, _ADAPT_DELTA_AMONG_MODES)
    modes = ModeSampler(prior.stan_file, data, starts, names, sampler)
    run = sampler.converge(modes.sample, lambda drawn: {n: drawn[n] for n in names}, adapt_delta)
    mixtures = [Mixture.from_run(run, group) for group in range(len(groups))]
    for mixture, table in zip(mixtures, tables, strict=True):
        if not table[3].any():
            _warn_if_unresolved(prior, mixture, *table[:2, np.abs(table[0] / table[1]).argmax()])
    return run, mixtures


def check_reach(z: np.ndarray) -> None:
    """Refuse values, in units of the noise, whose squares could overflow."""
    if not (largest := np.abs(z).max(initial=0)) <= MAX_NOISE_UNITS:
        raise ValueError(
            f"The data reach {largest:.3g} times sigma, and the limit is {MAX_NOISE_UNITS:g}."
        )


def means_data(
    tables: Sequence[np.ndarray], learn_sigma: bool = False, learn_center: bool = False
) -> dict[str, Any]:
    """The setup's part of the data block, from each group's table."""
    z, se, count, inverse_df = np.concatenate(tables, axis=1)
    student, tabulated = bool(inverse_df.any()), bool((count != 1).any())
    unequal = 2 if student else int((se != 1).any())
    membership = np.repeat(np.arange(1, len(tables) + 1), [table.shape[1] for table in tables])
    return {
        "n": len(z),
        "x": z,
        "noise_scale": 1.0,
        "learn_sigma": int(learn_sigma),
        "origin": 0.0,
        "learn_center": int(learn_center),
        "unequal": unequal,
        "relative_se": np.append(se, 1 / np.maximum(inverse_df, 1e-6))[: len(z) * unequal],
        "tabulated": int(tabulated),
        "count": count if tabulated else [],
        "groups": len(tables),
        "group": membership if len(tables) > 1 else [],
        "draw_theta": 0,
    }


def _warn_if_unresolved(prior: Prior, mixture: Mixture, z: float, se: float) -> None:
    """Far out in a light tail, a value's posterior can fall between two nodes of the grid."""
    total = mixture.variance[-1] + se**2
    standard = (z - mixture.shift[-1]) / mixture.scale[-1]
    chance = softmax(mixture.log_weight[-1] - 0.5 * (np.log(total) + standard**2 / total))
    at = max(1, int(chance.argmax()))
    gap = abs(standard) * se * (1 / total[at - 1] - 1 / total[at])
    if chance[at] > 0.8 and gap > 0.1:
        warnings.warn(
            f"The tails of {prior} are too light for a value {abs(z / se):.3g} standard errors "
            f"out, so its estimate may be off by {gap:.2g} of them. Use a heavier-tailed prior.",
            stacklevel=4,
        )
