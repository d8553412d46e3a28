"""The draws that are kept, and whether they have converged."""

import numpy as np

from ...backend.diagnostics import Diagnostic, diagnose, failures
from ...mixture.bank import Bank
from .chain import Chain
from .shrinkage import correction

# Past this many numbers, beta is kept in single precision.
_MOST_DOUBLES = 101_000_000
# Fisher information takes a pass over the data, so one draw in this many gets it.
_SHRINKAGE_EVERY = 4
# Draws of each chain from which a Gaussian fit's shrinkage is corrected.
_CORRECTING_DRAWS = 16


class Record:
    """A fixed number of draws for each chain. A longer run spaces them further apart."""

    def __init__(self, chains: list[Chain], length: int, names: list[str]) -> None:
        task, shape = chains[0].task, (len(chains), length, len(chains[0].state.beta))
        self.beta = np.empty(shape, float if np.prod(shape) <= _MOST_DOUBLES else np.float32)
        names = [*names, *chains[0].own, *["sigma"] * (task.sigma_prior is not None)]
        self.scalars = {name: np.empty(shape[:2]) for name in names}
        self.diverging = np.zeros(shape[:2], bool)
        self.chains, self.length, self.filled = chains, length, 0
        # For each chain, the sum of its Fisher shrinkages, and then their count.
        self._shrinkage = np.zeros((len(chains), task.shrunk + 1))
        self._correcting: dict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = {}

    def keep(self, at: int, draw: int, bank: Bank) -> None:
        """Store the state of chain `at`."""
        chain = self.chains[at]
        state, entry, beta = chain.state, chain.state.entry[0], self.beta[at, draw]
        beta[:] = state.beta
        # The moves take the prior's left tail for 0, but only an atom is exactly that.
        (faint,) = (state.component == bank.tail).nonzero()
        beta[faint] = (
            state.sigma[0] * bank.tail_sd[at, entry] * chain.rng.standard_normal(len(faint))
        )
        values = chain.own | {"sigma": state.sigma[0]}
        for name, draws in self.scalars.items():
            draws[at, draw] = (
                values[name] if name in values else bank.hyperparameters[name][at, entry]
            )
        self.diverging[at, draw] = bank.diverging[at, entry]
        if chain.task.weighting and draw % _SHRINKAGE_EVERY == 0:
            self._shrinkage[at] += np.append(chain.fisher_shrinkage(chain.task.weighting), 1)
        elif draw % -(-self.length // _CORRECTING_DRAWS) == 0:
            in_core = state.component >= chain.tables.core_from[entry]
            self._correcting[at, draw] = chain.variances, in_core

    def halve(self) -> None:
        """Drop every other draw, to make room."""
        self.filled = self.length // 2
        for values in [self.beta, self.diverging, *self.scalars.values()]:
            for draw in range(self.filled):
                values[:, draw] = values[:, 2 * draw + 1]

    @property
    def shrinkage(self) -> np.ndarray:
        if self._shrinkage.any():
            return self._shrinkage[:, :-1].sum(axis=0) / self._shrinkage[:, -1].sum()
        draws = [self._correcting[key] for key in sorted(self._correcting)]
        return np.clip(
            tallied_shrinkage(self.chains) + correction(self.chains[0].task, draws), 0, 1
        )

    def diagnose(self, predictor: np.ndarray, thorough: bool) -> tuple[Diagnostic, ...]:
        """Unless `thorough`, a slow scalar spares beta the check."""
        if not thorough and failures(rows := diagnose("Gibbs", self.scalars)):
            return rows
        names = [f"beta[{at}]" if at >= 0 else "intercept" for at in predictor]
        return diagnose("Gibbs", self.scalars | {"beta": self.beta}, labels={"beta": names})


def tallied_shrinkage(chains: list[Chain]) -> np.ndarray:
    """E[kappa] of each shrunk column, since the chains last forgot."""
    return np.mean([chain.tally.shrinkage / chain.tally.visits for chain in chains], axis=0)
