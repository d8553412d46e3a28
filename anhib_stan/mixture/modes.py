"""Sample hyperparameters whose posterior has modes between which NUTS cannot cross.

Chains begin at the first start, and scouts at the others. Where a valley parts a group's draws, its
modes are weighed, and the draws are mixed in proportion to their masses.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from ..backend.diagnostics import Diagnostic, diagnose, failures
from ..backend.sampler import Run, Sampler, log_densities
from ..priors import Start
from .valleys import find_modes, log_mass

# A scout is a short chain, long enough to tell whether its mode matters. Over a shallow valley
# one scout in four left a mode of 13% during warm-up, so there are several.
_SCOUT_WARMUP, _SCOUT_DRAWS = 100, 100
_SCOUTS_OF_ONE_GROUP, _SCOUTS = 4, 2
# This many draws of a mode give its mass to a few percent.
_WEIGHED_DRAWS = 1000
# Lighter modes are too few draws to judge, and the lightest are too light for a divergence to tell.
_JUDGED_WEIGHT, _NEGLIGIBLE_WEIGHT = 0.1, 1e-4


class _Mode(NamedTuple):
    # Its draws among those of all runs.
    rows: np.ndarray
    weight: float


class _Draws(NamedTuple):
    """The draws of several runs, chain after chain along the first axis."""

    variables: dict[str, np.ndarray]
    stats: dict[str, np.ndarray]
    unconstrained: dict[str, np.ndarray]
    chain: np.ndarray


@dataclass(frozen=True)
class ModalModel:
    """The normal-means program with its data. A variable's last axis, if any, is the group."""

    stan_file: Path
    data: dict[str, Any]
    starts: Sequence[Start]
    # The variables whose convergence matters.
    watched: Sequence[str]
    sampler: Sampler

    @property
    def groups(self) -> int:
        return int(self.data["groups"])

    def sample(self, **tuning: Any) -> Run:
        """One run that visits each mode in proportion to its mass."""
        sampler, starts = self.sampler, self.starts
        if len(starts) < 2:
            return self._run(sampler, **tuning, **({"inits": starts[0]} if starts else {}))
        tuning["unconstrained"] = True
        runs = [self._run(sampler, inits=starts[0], **tuning)]
        runs += [self._scout(start, tuning["adapt_delta"]) for start in starts[1:]]
        for number in range(len(starts) + 1):
            draws = _joined(runs)
            modes = self._modes(draws)
            if not modes:
                return runs[0]
            if number == len(starts) or not (start := self._start_where_short(draws, modes)):
                break
            runs.append(self._run(self._reseeded(len(runs)), inits=start, **tuning))
        return self._mix(draws, modes, runs[0].stats["diverging"].shape)

    def _run(self, sampler: Sampler, **options: Any) -> Run:
        slow = self.groups * sampler.iterations > 50_000
        metric = "dense_e" if self.groups <= 2 else "diag_e"
        return sampler.sample(
            self.stan_file, "means", self.data, slow=slow, metric=metric, **options
        )

    def _reseeded(self, stream: int) -> Sampler:
        return replace(self.sampler, seed=int(self.sampler.rng(100 + stream).integers(2**31)))

    def _scout(self, start: Start, adapt_delta: float) -> Run:
        count = _SCOUTS_OF_ONE_GROUP if self.groups == 1 else _SCOUTS
        scouts = Sampler(count, _SCOUT_DRAWS, _SCOUT_WARMUP, self._reseeded(0).seed, False)
        return self._run(scouts, inits=start, adapt_delta=adapt_delta, unconstrained=True)

    def _group_of(self, draws: _Draws, coordinate: str) -> int | None:
        """The group that an unconstrained coordinate belongs to, or None if all share it."""
        if self.groups == 1:
            return 0
        name, *indexes = coordinate.split(".")
        return int(indexes[-1]) - 1 if self._by_group(draws.variables[name]) else None

    def _by_group(self, values: np.ndarray) -> bool:
        return values.shape[1:][-1:] == (self.groups,)

    def _modes(self, draws: _Draws) -> dict[int, list[_Mode]]:
        """The modes of each group that has several."""
        points = np.column_stack(list(draws.unconstrained.values()))
        owners = np.array([self._group_of(draws, name) for name in draws.unconstrained])
        found = {}
        for group in range(self.groups):
            if len(modes := find_modes(points[:, owners == group], draws.chain)) > 1:
                found[group] = self._weigh(points, owners == group, modes)
        return found

    def _weigh(self, points: np.ndarray, own: np.ndarray, modes: list[np.ndarray]) -> list[_Mode]:
        # The density over its value at a fixed point of this group leaves the other groups out.
        picks = [
            rows[:: -(-len(rows) // (_WEIGHED_DRAWS // min(self.groups, 4)))] for rows in modes
        ]
        drawn = points[np.concatenate(picks)]
        fixed = drawn[:1] if own.all() else np.where(own, drawn[0], drawn)
        found, _ = log_densities(self.stan_file, "means", self.data, np.vstack([drawn, fixed]))
        ratio = found[: len(drawn)] - found[len(drawn) :]
        ratios = np.split(ratio, np.cumsum([len(rows) for rows in picks])[:-1])
        masses = [log_mass(points[rows][:, own], r) for rows, r in zip(picks, ratios, strict=True)]
        return [_Mode(*mode) for mode in zip(modes, softmax(masses), strict=True)]

    def _start_where_short(self, draws: _Draws, modes: dict[int, list[_Mode]]) -> Start:
        """A start in each group's mode that most lacks draws; nothing if none lacks any."""

        def lack(group: int, mode: _Mode) -> float:
            # Chains that were tuned in another mode move slowly here, and more draws mend that.
            if self.sampler.is_ample and failures(self._check(draws, group, mode)):
                return np.inf
            return mode.weight * self.sampler.total_draws / len(mode.rows)

        lacks = {group: [lack(group, mode) for mode in found] for group, found in modes.items()}
        # Up to a tenth of a mode's draws may be used twice.
        if max(map(max, lacks.values())) <= 1.1:
            return {}
        shortest = {group: found[np.argmax(lacks[group])] for group, found in modes.items()}
        rows = {group: mode.rows[-1:] for group, mode in shortest.items()}
        names = {coordinate.split(".")[0] for coordinate in draws.unconstrained}
        return {name: self._spliced(draws.variables[name], rows)[0] for name in names}

    def _spliced(self, values: np.ndarray, rows: dict[int, np.ndarray]) -> np.ndarray:
        """Each listed group's values from its own rows, and all else from the first one's."""
        spliced = values[next(iter(rows.values()))]
        if self._by_group(values):
            for group, own in rows.items():
                spliced[..., group] = values[own, ..., group]
        return spliced

    def _mix(self, draws: _Draws, modes: dict[int, list[_Mode]], shape: tuple[int, ...]) -> Run:
        rng, size = self.sampler.rng(1), shape[0] * shape[1]
        rows, matters = {}, np.ones(len(draws.chain), bool)
        # The group that is most in doubt comes first, and keeps its tie to the shared parameters.
        for group in sorted(modes, key=lambda group: max(mode.weight for mode in modes[group])):
            chosen = rng.choice(len(modes[group]), size, p=[mode.weight for mode in modes[group]])
            rows[group] = np.empty(size, int)
            for at, mode in enumerate(modes[group]):
                spread = np.linspace(0, len(mode.rows), np.sum(chosen == at), False, dtype=int)
                rows[group][chosen == at] = mode.rows[spread]
                matters[mode.rows] &= mode.weight > _NEGLIGIBLE_WEIGHT
        leading = next(iter(rows.values()))
        matters[np.concatenate(list(rows.values()))] = True
        matters[leading] = False

        def shaped(values: np.ndarray) -> np.ndarray:
            return values.reshape(*shape, *values.shape[1:])

        listed = [(group, mode) for group in sorted(modes) for mode in modes[group]]
        left_over = diagnose(
            "draws left over", {}, {"diverging": draws.stats["diverging"][matters]}
        )
        return Run(
            {name: shaped(self._spliced(values, rows)) for name, values in draws.variables.items()},
            {name: shaped(values[leading]) for name, values in draws.stats.items()},
            diagnostics=sum((self._check(draws, *each) for each in listed), left_over),
            records={"modes": [self._record(draws, *each) for each in listed]},
        )

    def _watched_in(self, draws: _Draws, group: int, mode: _Mode) -> dict[str, np.ndarray]:
        found = {name: draws.variables[name][mode.rows] for name in self.watched}
        return {name: x[..., group] if self._by_group(x) else x for name, x in found.items()}

    def _check(self, draws: _Draws, group: int, mode: _Mode) -> tuple[Diagnostic, ...]:
        """Mixing at random hides how slowly a chain moved, so each mode is judged before it."""
        if not _JUDGED_WEIGHT < mode.weight < 1 - _NEGLIGIBLE_WEIGHT:
            return ()
        # A mode that gives a part of the draws needs that part of the effective size.
        pieces = max(1, round(mode.weight * min(self.sampler.chains, 4)))
        series = {
            name: x[len(x) % pieces :].reshape(pieces, -1, *x.shape[1:])
            for name, x in self._watched_in(draws, group, mode).items()
        }
        return diagnose("within a mode", series)

    def _record(self, draws: _Draws, group: int, mode: _Mode) -> dict[str, Any]:
        medians = {name: np.median(x) for name, x in self._watched_in(draws, group, mode).items()}
        return {"mode_group": group, "weight": mode.weight} | medians


def _joined(runs: Sequence[Run]) -> _Draws:
    def joined(parts: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
        return {name: np.concatenate([c for p in parts for c in p[name]]) for name in parts[0]}

    lengths = [len(chain) for run in runs for chain in run.stats["diverging"]]
    return _Draws(
        joined([run.variables for run in runs]),
        joined([run.stats for run in runs]),
        joined([run.unconstrained for run in runs]),
        np.repeat(np.arange(len(lengths)), lengths),
    )
