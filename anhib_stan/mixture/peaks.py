"""Climb from a prior's starts to the peaks of the posterior that may hold any of its mass."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..backend.sampler import climb
from ..priors import Start

# In log density. On simulated data, a peak this far down made up at most 3 of it by its width,
# which leaves it a thousandth of the mass.
NEGLIGIBLE_DROP = 10.0
_SHARED_PARAMETERS = ("shift", "log_scale")


class _Peak(NamedTuple):
    height: float
    place: Start

    def is_near(self, other: "_Peak") -> bool:
        """Strict, since a peak that is counted twice costs only time."""
        return abs(self.height - other.height) < 0.01 and all(
            np.allclose(value, other.place[name], rtol=0.1, atol=0.01)
            for name, value in self.place.items()
        )


def find_peaks(
    stan_file: Path, groups: Sequence[dict[str, Any]], starts: Sequence[Start], drop: float
) -> list[Start]:
    """Starts at each group's highest peak, at its second highest, and so on down to `drop` below.

    `groups` has the data of each group on its own. One that runs out of peaks repeats its highest.
    """
    found = []
    for at, data in enumerate(groups):
        own = [{name: value[..., [at]] for name, value in start.items()} for start in starts]
        found.append(_peaks_of_group(stan_file, data, own, drop))
    return [
        _joined([peaks[rank if rank < len(peaks) else 0].place for peaks in found])
        for rank in range(max(map(len, found)))
    ]


def _peaks_of_group(
    stan_file: Path, data: dict[str, Any], starts: Sequence[Start], drop: float
) -> list[_Peak]:
    names = {*starts[0], *_SHARED_PARAMETERS}
    reached = [
        _Peak(height, {name: place[name] for name in names & place.keys()})
        for height, place in climb(stan_file, "means", data, starts)
    ]
    reached.sort(key=lambda peak: -peak.height)
    peaks: list[_Peak] = []
    for peak in reached:
        if peak.height >= reached[0].height - drop and not any(map(peak.is_near, peaks)):
            peaks.append(peak)
    return peaks


def _joined(places: Sequence[Start]) -> Start:
    return {name: np.concatenate([p[name] for p in places], axis=-1) for name in places[0]}
