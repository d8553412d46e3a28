"""Sample hyperparameters whose posterior has modes between which NUTS cannot cross.

The chains start at the highest mode, and short pilot chains at the others. Where a barrier parts a
group's draws, its modes are weighed, and a mode with more mass than draws gets a run of its own.
The draws are then mixed in proportion to the masses.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from ..backend.diagnostics import Diagnostic, diagnose, failures, superseded
from ..backend.sampler import Run, Sampler, log_densities
from ..priors import Start
from .barriers import find_modes, log_mass

# Over a low barrier one pilot chain in four left a mode of 13% in warm-up, so there are several.
_PILOT_WARMUP, _PILOT_DRAWS, _PILOTS_OF_ONE_GROUP, _PILOTS = 100, 100, 4, 2
# This many draws of a mode give its mass to a few percent.
_WEIGHED_DRAWS = 1000
# Lighter modes are too few draws to judge, and the lightest are too light for a divergence to tell.
_JUDGED_WEIGHT, _NEGLIGIBLE_WEIGHT = 0.1, 1e-4


class _Mode(NamedTuple):
    # Its draws among the pooled ones.
    rows: np.ndarray
    weight: float
    medians: dict[str, float]
    diagnostics: tuple[Diagnostic, ...]


@dataclass(frozen=True)
class ModeSampler:
    """Samples the normal-means program. A variable's last axis, if any, is the group."""

    stan_file: Path
    data: dict[str, Any]
    starts: Sequence[Start]
    # The variables whose convergence matters.
    watched: Sequence[str]
    sampler: Sampler

    @property
    def groups(self) -> int:
        return int(self.data["groups"])

    def sample(self, adapt_delta: float, thin: int) -> Run:
        """One run that visits each mode in proportion to its mass."""
        runs: list[Run] = []

        def run_from(start: Start, sampler: Sampler, thin: int) -> None:
            if runs:
                sampler = replace(sampler, seed=int(sampler.rng(100 + len(runs)).integers(2**31)))
            options: dict[str, Any] = {
                "slow": self.groups * sampler.iterations > 50_000,
                "metric": "dense_e" if self.groups <= 2 else "diag_e",
                "unconstrained": len(self.starts) > 1,
                "adapt_delta": adapt_delta,
                "thin": thin,
            } | ({"inits": start} if start else {})
            runs.append(sampler.sample(self.stan_file, "means", self.data, **options))

        run_from(self.starts[0] if self.starts else {}, self.sampler, thin)
        if len(self.starts) < 2:
            return runs[0]
        count = _PILOTS_OF_ONE_GROUP if self.groups == 1 else _PILOTS
        pilots = Sampler(count, _PILOT_DRAWS, _PILOT_WARMUP, self.sampler.seed, progress=False)
        for start in self.starts[1:]:
            run_from(start, pilots, 1)
        draws, modes = self._pool_and_weigh(runs)
        for _ in self.starts:
            if modes and (start := self._start_where_short(draws, modes)):
                run_from(start, self.sampler, thin)
                draws, modes = self._pool_and_weigh(runs)
        if modes:
            return self._mix(draws, modes, runs[0].stats["diverging"].shape)
        unused = {"diverging": draws.stats["diverging"][self.sampler.total_draws :]}
        return replace(runs[0], diagnostics=superseded(diagnose("pilot chains", {}, unused)))

    def _pool_and_weigh(self, runs: list[Run]) -> tuple[Run, dict[int, list[_Mode]]]:
        """All draws along one axis, and the modes of each group that has several."""
        draws = Run(
            _pooled([run.variables for run in runs]),
            _pooled([run.stats for run in runs]),
            unconstrained=_pooled([run.unconstrained for run in runs]),
        )
        lengths = [len(chain) for run in runs for chain in run.stats["diverging"]]
        chain = np.repeat(np.arange(len(lengths)), lengths)
        points = np.column_stack(list(draws.unconstrained.values()))
        modes = {}
        for group in range(self.groups):
            own = np.array([self._owns(group, name, draws) for name in draws.unconstrained])
            if len(parts := find_modes(points[:, own], chain)) > 1:
                weighed = zip(parts, self._weights(points, own, parts), strict=True)
                modes[group] = [self._mode(draws, group, *each) for each in weighed]
        return draws, modes

    def _owns(self, group: int, coordinate: str, draws: Run) -> bool:
        """Whether an unconstrained coordinate, such as "a.2", is this group's alone."""
        by_group = self._by_group(draws.variables[coordinate.split(".")[0]])
        return self.groups == 1 or (by_group and coordinate.endswith(f".{group + 1}"))

    def _by_group(self, values: np.ndarray) -> bool:
        return values.shape[1:][-1:] == (self.groups,)

    def _weights(self, points: np.ndarray, own: np.ndarray, parts: list[np.ndarray]) -> np.ndarray:
        most, masses = _WEIGHED_DRAWS // min(self.groups, 4), []
        for rows in parts:
            drawn = points[rows[:: -(-len(rows) // most)]]
            # The density over its value at a fixed point of this group leaves the other groups out.
            fixed = points[:1] if own.all() else np.where(own, points[0], drawn)
            found, _ = log_densities(self.stan_file, "means", self.data, np.vstack([drawn, fixed]))
            masses.append(log_mass(drawn[:, own], found[: len(drawn)] - found[len(drawn) :]))
        return np.asarray(softmax(masses))

    def _mode(self, draws: Run, group: int, rows: np.ndarray, weight: float) -> _Mode:
        """Mixing at random hides how slowly a chain moved, so each mode is checked before it."""
        own = {name: draws.variables[name][rows] for name in self.watched}
        own = {name: x[..., group] if self._by_group(x) else x for name, x in own.items()}
        checks: tuple[Diagnostic, ...] = ()
        if _JUDGED_WEIGHT < weight < 1 - _NEGLIGIBLE_WEIGHT:
            # A mode that gives a part of the draws needs that part of the effective size.
            pieces = max(1, round(weight * min(self.sampler.chains, 4)))
            first = len(rows) % pieces
            chains = {name: x[first:].reshape(pieces, -1, *x.shape[1:]) for name, x in own.items()}
            checks = tuple(
                row._replace(value=row.value / weight) if row.kind == "ESS" else row
                for row in diagnose(f"NUTS, within a mode of weight {weight:.2f}", chains)
            )
        return _Mode(rows, weight, {name: np.median(x) for name, x in own.items()}, checks)

    def _start_where_short(self, draws: Run, modes: dict[int, list[_Mode]]) -> Start:
        """A start in each group's mode that most lacks draws; nothing if none lacks any."""

        def lack(mode: _Mode) -> float:
            # Chains that were tuned in another mode move slowly here, and more draws mend that.
            if self.sampler.is_ample and failures(mode.diagnostics):
                return np.inf
            return mode.weight * self.sampler.total_draws / len(mode.rows)

        shortest = {group: max(own, key=lack) for group, own in modes.items()}
        # Up to a tenth of a mode's draws may be used twice.
        if max(map(lack, shortest.values())) <= 1.1:
            return {}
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

    def _mix(self, draws: Run, modes: dict[int, list[_Mode]], shape: tuple[int, ...]) -> Run:
        rng, rows = self.sampler.rng(1), {}
        # The group that is most in doubt comes first, and keeps its tie to the shared parameters.
        for group in sorted(modes, key=lambda group: max(mode.weight for mode in modes[group])):
            chosen = rng.choice(len(modes[group]), shape, p=[mode.weight for mode in modes[group]])
            rows[group] = np.empty(shape, int)
            for at, mode in enumerate(modes[group]):
                spread = np.linspace(0, len(mode.rows), np.sum(chosen == at), False, dtype=int)
                rows[group][chosen == at] = mode.rows[spread]
        leading = next(iter(rows.values()))
        listed = [(group, mode) for group, own in modes.items() for mode in own]
        left_over = np.ones(len(draws.stats["diverging"]), bool)
        for _, mode in listed:
            left_over[mode.rows] &= mode.weight > _NEGLIGIBLE_WEIGHT
        left_over[leading] = False
        unused = {"diverging": draws.stats["diverging"][left_over]}
        checks = diagnose("NUTS, draws left over from mixing modes", {}, unused)
        records = [{"mode_group": at, "weight": mode.weight} | mode.medians for at, mode in listed]
        return Run(
            {name: self._spliced(values, rows) for name, values in draws.variables.items()},
            {name: values[leading] for name, values in draws.stats.items()},
            sum((mode.diagnostics for _, mode in listed), checks),
            records={"modes": records},
        )


def _pooled(runs: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([c for run in runs for c in run[name]]) for name in runs[0]}
