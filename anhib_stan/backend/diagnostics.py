"""The one warning that a fit gives when it did not converge."""

from collections.abc import Mapping

import numpy as np

MAX_RHAT = 1.01
MIN_ESS_PER_CHAIN = 100
_CHECKED_ELEMENTS = 6
_FEWEST_DRAWS = 8


class ConvergenceWarning(UserWarning):
    """The sampler's draws may not represent the posterior."""


def convergence_faults(draws: Mapping[str, np.ndarray], stats: Mapping[str, np.ndarray]) -> str:
    """What is wrong and what to try, or "". `draws` have axes (chain, draw, ...)."""
    import arviz

    chains, length = stats["diverging"].shape
    series = {}
    for name, values in draws.items():
        by_element = np.moveaxis(values, (0, 1), (-2, -1))
        for index in _slowest(values):
            label = name + (str(list(index)) if values[0, 0].size > 1 else "")
            # The coefficient of a constant column is not sampled.
            if by_element[index].any():
                series[label] = by_element[index]
    faults, remedies = [], []
    if divergences := int(stats["diverging"].sum()):
        faults.append(f"{divergences} of {chains * length} transitions diverged")
        remedies.append("an adapt_delta nearer 1")
    if series and length < _FEWEST_DRAWS:
        faults.append(f"{length} draws per chain are too few to check")
        remedies.append("more draws")
    elif series:
        rhats = {name: rhat(x) for name, x in series.items()}
        ess = {name: float(arviz.ess(x)) for name, x in series.items()}
        highest, lowest = max(rhats, key=rhats.__getitem__), min(ess, key=ess.__getitem__)
        wanted = MIN_ESS_PER_CHAIN * min(chains, 4)
        if rhats[highest] > MAX_RHAT:
            faults.append(f"the chains disagree (R-hat of {highest} is {rhats[highest]:.3f})")
            remedies.append("a longer warmup")
        if ess[lowest] < wanted:
            faults.append(f"the bulk ESS of {lowest} is {ess[lowest]:.0f}, below {wanted}")
        if rhats[highest] > MAX_RHAT or ess[lowest] < wanted:
            remedies.append("more draws")
    if not faults:
        return ""
    return (
        f"The fit may not have converged: {'; '.join(faults)}. Try {' and '.join(remedies)}, "
        "and look at arviz.plot_trace."
    )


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
