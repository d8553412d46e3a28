"""Check that a prior's outline and resolution describe its density."""

from collections.abc import Iterator

import numpy as np
from scipy.special import logsumexp

from .backend.sampler import Sampler
from .inputs import check_count
from .priors import Prior, Problem, as_prior

_DRAWS, _THIN = 20, 10
# As in stan/prior/setup/transformed_data.stan.
_REACH = 40.0
# Fits aim at an error of 0.1% in the total mass. A tail's rate need only be roughly right.
_MASS_TOLERANCE, _TAIL_TOLERANCE = 0.01, 0.3
# A light tail has taken its form this far past a bend, and a slope is measured over this span.
_LIGHT_DISTANCE, _SPAN = 8.0, 3.0


def check_prior(prior: str | Prior, *, n: int = 100, seed: int = 1) -> None:
    """Raise a ValueError that says where a prior's outline disagrees with its density.

    Fits trust the outline, so a wrong one gives a wrong posterior without any other sign. The
    two are compared at 20 draws from the hyperprior. `n` is the number of coefficients, on which
    a prior's defaults may depend.
    """
    prior, n = as_prior(prior), check_count("n", n, 1, 10**12)
    check_only = {"probes": 0, "samples": 0, "as_mixture": 0, "smallest": 1, "largest": 1}
    data = prior.stan_data(Problem(n, n)) | check_only
    run = Sampler(1, _DRAWS, 300, seed).sample(
        prior.stan_file, "prior", data, thin=_THIN, sig_figs=15
    )
    found: dict[str, str] = {}
    declared = type(prior).has_atom
    has_atom = bool(run.variables["check_zero_probability"].any())
    if isinstance(declared, bool) and declared != has_atom:
        found["has_atom"] = f"has_atom: the class says {declared}, and the outline {has_atom}"
    for draw in range(_DRAWS):
        drawn = {name: values[0, draw] for name, values in run.variables.items()}
        at = ", ".join(f"{name} = {np.ravel(drawn[name])[0]:.3g}" for name in prior.learned)
        for part, fault in disagreements(drawn):
            found.setdefault(part, f"{part}: {fault}" + f" (at {at})" * bool(at))
    if found:
        raise ValueError(
            f"{prior.stan_file.name} does not describe its own density.\n"
            + "\n".join(f"- {fault}" for fault in found.values())
        )


def disagreements(drawn: dict[str, np.ndarray]) -> Iterator[tuple[str, str]]:
    """Each part of the file that is wrong at one draw of the hyperparameters, and how."""
    log_density = drawn["check_log_density"]
    start, end = drawn["check_ends"]
    v, step = np.linspace(start, end, len(log_density), retstep=True)
    if not 0 <= (zero := drawn["check_zero_probability"].item()) < 1:
        yield "with_zero", f"the atom's probability is {zero:.3g}"
    if not (finite := np.isfinite(log_density)).all():
        yield "local_log_density", f"it is {log_density[~finite][0]} at u = {v[~finite][0]:.3g}"
        return
    masses = [logsumexp(log_density) + np.log(step)]
    claims: list[tuple[str, str]] = []
    for at, (side, outward) in enumerate({"left": log_density[::-1], "right": log_density}.items()):
        distance = _REACH - step * np.arange(len(v))[::-1]
        if (last_rate := _fall(distance, outward, _REACH - _SPAN)) <= 0:
            yield "local_log_density", f"it does not fall on the {side}, so it is not proper"
            return
        masses.append(outward[-1] - np.log(last_rate))
        rate, growth = drawn["check_rate"][at], drawn["check_growth"][at]
        claims += _tail_faults(side, distance, outward, rate, growth, drawn["check_margin"].item())
    yield from claims
    used, finer = drawn["check_log_normalizer"]
    if abs(used - finer) > _MASS_TOLERANCE:
        yield "resolution", f"it is too coarse, and the mass is off by {np.expm1(used - finer):.1%}"
    if not claims and not abs(error := finer - logsumexp(masses)) <= _MASS_TOLERANCE:
        yield "location", f"with the bend it gives a mass that is off by {np.expm1(error):.1%}"


def _fall(distance: np.ndarray, log_density: np.ndarray, start: float) -> float:
    """The rate at which the log density falls, from `start` past the bend."""
    near, far = np.interp([start, start + _SPAN], distance, log_density)
    return float(near - far) / _SPAN


def _tail_faults(
    side: str,
    distance: np.ndarray,
    log_density: np.ndarray,
    rate: float,
    growth: float,
    margin: float,
) -> Iterator[tuple[str, str]]:
    start = _LIGHT_DISTANCE if growth else margin
    near, far = (_fall(distance, log_density, start + more) for more in (0, _SPAN))
    if near <= 0 or far <= 0:
        yield "location", f"the density still rises {start:.3g} to the {side} of it and the bend"
        return
    found_growth = np.log(far / near) / _SPAN
    # A power of the distance bends an exponential tail a little, as the horseshoe+'s does.
    if abs(found_growth - growth) > _TAIL_TOLERANCE * growth + 0.05:
        yield f"with_light_{side}", f"the growth is {found_growth:.2g}, not {growth:.3g}"
    elif not growth and abs(rate / near - 1) > _TAIL_TOLERANCE:
        yield f"{side}_rate", f"the log density falls at {near:.3g}, not {rate:.3g}"
