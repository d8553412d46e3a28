"""Where chains start: at each mode that the optimiser reaches from the prior's own starts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..backend.sampler import climb
from ..priors import Prior, Signals, Start

# A value this many standard errors out is taken for a signal.
_CLEAR = 4.5
# In log density. On simulated data, a mode this far down made up at most 3 of it by its width,
# which leaves it a thousandth of the mass.
NEGLIGIBLE_DROP = 10.0
# Climbs that end within this log density, and a tenth in each parameter, found the same mode.
_SAME_HEIGHT = 0.01


def find_starts(prior: Prior, groups: Sequence[dict[str, Any]], drop: float) -> list[Start]:
    """Starts at each group's highest mode, at its second highest, and so on down to `drop` below.

    `groups` has the Stan data of each group on its own. One that runs out repeats its highest.
    """
    starts = prior.starts(Signals(*np.transpose([_signals(data) for data in groups])))
    if len(starts) < 2:
        return starts
    found = [
        _modes(prior, data, [{name: x[..., [at]] for name, x in s.items()} for s in starts], drop)
        for at, data in enumerate(groups)
    ]
    starts = []
    for rank in range(max(map(len, found))):
        modes = [own[rank if rank < len(own) else 0] for own in found]
        starts.append({name: np.concatenate([m[name] for m in modes], -1) for name in modes[0]})
    return starts


def _signals(data: dict[str, Any]) -> list[float]:
    size = np.abs(data["x"])
    se = data["relative_se"][: len(size)] if data["unequal"] else 1
    count = data["count"] if data["tabulated"] else np.ones(len(size))
    clear = count * ((size > _CLEAR * se) + 1e-12)
    return [
        (clear.sum() + 1) / (count.sum() + 1),
        np.exp(np.average(np.log1p(size), weights=clear)),
        np.average(size, weights=count) + 1,
        size.max() + 1,
    ]


def _modes(prior: Prior, data: dict[str, Any], starts: list[Start], drop: float) -> list[Start]:
    """The distinct modes of one group, highest first."""
    reached = sorted(climb(prior.stan_file, "means", data, starts), key=lambda end: -end[0])
    names = {*starts[0], "shift", "log_scale"}
    modes: list[tuple[float, Start]] = []
    for height, variables in reached:
        place = {name: variables[name] for name in names & variables.keys()}
        is_known = any(
            known - height < _SAME_HEIGHT
            and all(np.allclose(place[name], x, rtol=0.1, atol=0.01) for name, x in other.items())
            for known, other in modes
        )
        if height >= reached[0][0] - drop and not is_known:
            modes.append((height, place))
    return [place for _, place in modes]
