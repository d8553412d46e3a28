"""The draws that are kept, and whether they have converged."""

import numpy as np

from ...backend.diagnostics import Diagnostic, diagnose, failures
from ...mixture.particles import HyperparameterSample
from .chain import Chain
from .shrinkage import correction

# Past this many numbers, an array of draws is kept in single precision.
_MOST_DOUBLES = 101_000_000
# Fisher information takes a pass over the data. It is found anew at one draw in so many, and
# less often on more than so many rows, where it hardly changes.
_INFORMATION_EVERY, _MANY_ROWS = 8, 10_000
# Draws of each chain from which a Gaussian fit's shrinkage is corrected.
_CORRECTING_DRAWS = 16


class Record:
    """A fixed number of draws for each chain. A longer run spaces them further apart."""

    def __init__(self, chains: list[Chain], length: int, names: list[str]) -> None:
        """`names` are the scalars of the prior and of the family."""
        task, terms, shape = chains[0].task, chains[0].plan.terms, (len(chains), length)
        widths = {"beta": task.matrix.shape[1]}
        if terms:
            widths |= {"random_sd": len(terms.sizes), "random_effect": terms.count}
        self.names = names
        self.draws = {name: np.empty(shape) for name in names}
        for name, width in widths.items():
            kind = float if len(chains) * length * width <= _MOST_DOUBLES else np.float32
            self.draws[name] = np.empty((*shape, width), kind)
        self.diverging = np.zeros(shape, bool)
        self.chains, self.length, self.filled = chains, length, 0
        # For each chain, the sum of its Fisher shrinkages, and then their count.
        self._shrinkage = np.zeros((len(chains), task.shrunk + 1))
        self._information = np.zeros((len(chains), task.shrunk))
        self._correcting: dict[tuple[int, int], tuple[np.ndarray, np.ndarray]] = {}

    def keep(self, at: int, draw: int, sample: HyperparameterSample | None) -> None:
        """Store the state of chain `at`."""
        chain = self.chains[at]
        state, particle, beta = chain.state, chain.state.particle[0], self.draws["beta"][at, draw]
        beta[:] = state.beta
        values = chain.parameters
        if chain.intercepts:
            self.draws["random_sd"][at, draw] = state.sigma[0] * chain.intercepts.scales
            self.draws["random_effect"][at, draw] = chain.intercepts.effects
        if sample:
            # The moves take the prior's left tail for 0, but only an atom is exactly that.
            (faint,) = (state.component == sample.tail).nonzero()
            sd = state.sigma[0] * sample.tail_sd[at, particle]
            beta[faint] = sd * chain.rng.standard_normal(len(faint))
            values |= {name: drawn[at, particle] for name, drawn in sample.hyperparameters.items()}
            self.diverging[at, draw] = sample.diverging[at, particle]
        for name in self.names:
            self.draws[name][at, draw] = values[name]
        if chain.task.likelihood:
            self._tally_fisher_shrinkage(at, draw)
        elif chain.plan.model and draw % -(-self.length // _CORRECTING_DRAWS) == 0:
            is_active = state.component >= chain.tables.active_from[particle]
            self._correcting[at, draw] = chain.variances, is_active & chain.plan.model.may_enter

    def _tally_fisher_shrinkage(self, at: int, draw: int) -> None:
        chain = self.chains[at]
        if draw % (_INFORMATION_EVERY * -(-len(chain.task.response) // _MANY_ROWS)) == 0:
            self._information[at] = chain.column_information()
        if draw % _INFORMATION_EVERY == 0:
            self._shrinkage[at] += np.append(1 / (1 + chain.variances * self._information[at]), 1)

    def halve(self) -> None:
        """Drop every other draw, to make room."""
        self.filled = self.length // 2
        for values in [self.diverging, *self.draws.values()]:
            for draw in range(self.filled):
                values[:, draw] = values[:, 2 * draw + 1]

    def shrinkage(self, rng: np.random.Generator) -> np.ndarray:
        task = self.chains[0].task
        if task.likelihood or not task.shrunk:
            return self._shrinkage[:, :-1].sum(axis=0) / max(self._shrinkage[:, -1].sum(), 1)
        draws = [self._correcting[key] for key in sorted(self._correcting)]
        return np.clip(tallied_shrinkage(self.chains) + correction(task, draws, rng), 0, 1)

    def diagnose(self, predictor: np.ndarray, thorough: bool) -> tuple[Diagnostic, ...]:
        """Unless `thorough`, a slow scalar spares the many coefficients their check."""
        few = {name: x for name, x in self.draws.items() if name not in ("beta", "random_effect")}
        if not thorough and failures(rows := diagnose("Gibbs", few)):
            return rows
        names = [f"beta[{at}]" if at >= 0 else "intercept" for at in predictor]
        return diagnose("Gibbs", self.draws, labels={"beta": names})


def tallied_shrinkage(chains: list[Chain]) -> np.ndarray:
    """E[kappa] of each shrunk column, since the chains last forgot."""
    return np.mean([chain.tally.shrinkage / chain.tally.visits for chain in chains], axis=0)
