"""The draws that are kept, and whether they have converged."""

from concurrent.futures import Executor

import numpy as np

from ...backend.diagnostics import MAX_RHAT, MIN_ESS_PER_CHAIN, Fault, mixing_faults
from ...mixture.bank import Bank
from .chain import Chain
from .mixing import rhat_and_ess
from .shrinkage import correction

# Past this many numbers, beta is kept in single precision.
_MOST_DOUBLES = 101_000_000
# Coefficients that are judged at once.
_BLOCK = 128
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

    def faults(self, predictor: np.ndarray, threads: Executor, thorough: bool) -> list[Fault]:
        """Those of the worst series. Unless `thorough`, a slow scalar spares beta the check."""
        names = list(self.scalars)
        found = np.empty((2, 0))
        if self.length < 8:
            return mixing_faults({"beta": self.beta[..., 0]})
        if names:
            found = rhat_and_ess(np.stack(list(self.scalars.values()), axis=2))
        if thorough or not self._failing(found):
            blocks = [self.beta[..., at : at + _BLOCK] for at in range(0, len(predictor), _BLOCK)]
            found = np.hstack([found, *threads.map(rhat_and_ess, blocks)])
        worst = {}
        for at in self._failing(found):
            if (column := at - len(names)) < 0:
                worst[names[at]] = self.scalars[names[at]]
            else:
                name = f"beta[{predictor[column]}]" if predictor[column] >= 0 else "intercept"
                worst[name] = self.beta[..., column]
        return mixing_faults(worst)

    def _failing(self, found: np.ndarray) -> list[int]:
        """Where R-hat is highest and ESS is lowest, if they fail."""
        rhat, ess = found
        failing = []
        if not np.all(rhat <= MAX_RHAT):
            failing.append(int(rhat.argmax()))
        if not np.all(ess >= MIN_ESS_PER_CHAIN * min(len(self.chains), 4)):
            failing.append(int(ess.argmin()))
        return failing


def tallied_shrinkage(chains: list[Chain]) -> np.ndarray:
    """E[kappa] of each shrunk column, since the chains last forgot."""
    return np.mean([chain.tally.shrinkage / chain.tally.visits for chain in chains], axis=0)
