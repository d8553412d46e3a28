"""The one warning that a fit gives when it did not converge."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

MAX_RHAT = 1.01
MIN_ESS_PER_CHAIN = 100
# Stan's own threshold.
MIN_BFMI = 0.3
# A few trajectories that are cut short cost nothing; this share of them slows a chain down.
MAX_SATURATED = 0.05
_CHECKED_ELEMENTS = 6
_FEWEST_DRAWS = 8


class ConvergenceWarning(UserWarning):
    """The sampler's draws may not represent the posterior."""


class Fault(NamedTuple):
    """One sign that a run did not converge."""

    kind: str
    text: str
    remedy: str


def find_faults(
    draws: Mapping[str, np.ndarray], stats: Mapping[str, np.ndarray], dropped_divergences: int = 0
) -> list[Fault]:
    """`draws` have axes (chain, draw, ...). Of `stats`, only "diverging" must be there."""
    faults = []
    kept, total = int(stats["diverging"].sum()), stats["diverging"].size
    if kept or dropped_divergences:
        text = f"{kept} of {total} transitions diverged"
        if dropped_divergences:
            text += f", and {dropped_divergences} more that were not kept when modes were mixed"
        faults.append(Fault("divergences", text, "an adapt_delta nearer 1"))
    if (saturated := np.mean(stats.get("reached_max_treedepth", 0))) > MAX_SATURATED:
        text = f"{saturated:.0%} of transitions reached the maximum tree depth"
        faults.append(Fault("tree depth", text, "a larger max_treedepth"))
    if "energy" in stats and (fraction := _bfmi(stats["energy"])) < MIN_BFMI:
        text = f"a chain's E-BFMI is {fraction:.2f}, below {MIN_BFMI}"
        faults.append(Fault("energy", text, "a longer warmup"))
    return faults + mixing_faults(draws)


def mixing_faults(draws: Mapping[str, np.ndarray]) -> list[Fault]:
    """What R-hat and the effective sample size find."""
    import arviz

    series = {}
    for name, values in draws.items():
        by_element = np.moveaxis(values, (0, 1), (-2, -1))
        for index in _slowest(values):
            label = name + (str(list(index)) if values[0, 0].size > 1 else "")
            # The coefficient of a constant column is not sampled.
            if by_element[index].any():
                series[label] = by_element[index]
    if not series:
        return []
    chains, length = next(iter(series.values())).shape
    if length < _FEWEST_DRAWS:
        return [Fault("length", f"{length} draws per chain are too few to check", "more draws")]
    rhats = {name: rhat(x) for name, x in series.items()}
    ess = {name: float(arviz.ess(x)) for name, x in series.items()}
    highest, lowest = max(rhats, key=rhats.__getitem__), min(ess, key=ess.__getitem__)
    faults, wanted = [], MIN_ESS_PER_CHAIN * min(chains, 4)
    if rhats[highest] > MAX_RHAT:
        text = f"the chains disagree (R-hat of {highest} is {rhats[highest]:.3f})"
        faults.append(Fault("R-hat", text, "a longer warmup and more draws"))
    if ess[lowest] < wanted:
        text = f"the bulk ESS of {lowest} is {ess[lowest]:.0f}, below {wanted}"
        faults.append(Fault("ESS", text, "more draws"))
    return faults


def describe(faults: list[Fault]) -> str:
    """What is wrong and what to try, or ""."""
    if not faults:
        return ""
    remedies = dict.fromkeys(part for fault in faults for part in fault.remedy.split(" and "))
    return (
        f"The fit may not have converged: {'; '.join(fault.text for fault in faults)}. "
        f"Try {' and '.join(remedies)}, and look at arviz.plot_trace."
    )


def _bfmi(energy: np.ndarray) -> float:
    """The lowest chain's energy fraction of missing information (Betancourt 2016)."""
    # A program without parameters has a constant energy.
    if energy.shape[1] < _FEWEST_DRAWS or not np.ptp(energy, axis=1).all():
        return 1.0
    return float(np.min(np.mean(np.diff(energy) ** 2, axis=1) / energy.var(axis=1)))


def rhat(draws: np.ndarray) -> float:
    """Of draws with axes (chain, draw). A lone chain is compared with itself, half against half."""
    import arviz

    if draws.shape[1] < _FEWEST_DRAWS or not np.ptp(draws, axis=1).all():
        return np.inf
    return float(arviz.rhat(draws if len(draws) > 1 else draws[0, draws.size % 2 :].reshape(2, -1)))


def _slowest(values: np.ndarray) -> list[tuple[int, ...]]:
    """The elements of an array that mix worst, since ArviZ takes milliseconds for each."""
    indexes = list(np.ndindex(values.shape[2:]))
    chains, length = values.shape[:2]
    if len(indexes) <= 2 * _CHECKED_ELEMENTS or length < 20:
        return indexes
    flat = values.reshape(chains, length, -1)[:, length % 10 :]
    # Slow chains differ from batch to batch in their signs or sizes about the median.
    deviations = flat - np.median(flat[:, ::10], axis=(0, 1))
    worst = set()
    sizes = np.abs(deviations)
    for side in (deviations > 0, sizes > np.median(sizes[:, ::10], axis=(0, 1))):
        spread = side.reshape(chains * 10, -1, len(indexes)).mean(axis=1).var(axis=0)
        worst.update(np.argsort(spread)[-_CHECKED_ELEMENTS:].tolist())
    return [indexes[at] for at in sorted(worst)]
