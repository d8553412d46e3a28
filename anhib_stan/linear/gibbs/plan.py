"""What the chains share during a stage. It is chosen between stages, and affects only the speed."""

import dataclasses
from typing import Self

import numpy as np
import scipy.sparse

from ..collinear import collinear_sets
from ..likelihood import Marginal
from ..task import Task, dense
from .factors import Factor
from .intercepts import Terms
from .state import Shortlist, WorkingModel
from .surrogate import Expansion
from .working import Design

SURROGATE = "surrogate"


@dataclasses.dataclass(frozen=True)
class Plan:
    task: Task
    design: Design
    shortlist: Shortlist
    factors: list[Factor]
    collinear: list[np.ndarray]
    terms: Terms | None
    # "exact", SURROGATE, or the name of the likelihood's random weights.
    route: str
    # The working model, if it is the same in every iteration.
    model: WorkingModel | None
    # Or else where the surrogate is taken. With neither, chains are still climbing.
    expansion: Expansion | None = None
    # What the working model stands for, if that is not the task's likelihood row by row.
    marginal: Marginal | None = None

    @classmethod
    def first(cls, task: Task) -> Self:
        likelihood, terms = task.likelihood, Terms(task.levels) if task.levels else None
        matrix = task.matrix
        if terms:
            matrix = terms.centered(dense(matrix), task.weight, np.ones(len(task.levels)))
        design, route, model = Design(task, matrix), "exact", None
        if likelihood is None:
            model = design.model(task.response, task.weight)
        else:
            route = SURROGATE if likelihood.has_surrogate else str(likelihood.augmentation)
        factors = [
            Factor(members, columns, columns.T)
            for members in task.large_factors
            for columns in [task.matrix[:, members]]
        ]
        # At first every column is listed, and none trades.
        alone = np.flatnonzero(task.group_size == 1)
        shortlist = Shortlist(alone, np.full(task.shrunk, -1), np.empty((0, 0)))
        return cls(task, design, shortlist, factors, collinear_sets(task), terms, route, model)

    def given_weights(self) -> Self:
        """With the likelihood's random weights in place of the surrogate, if it has any."""
        route = self.task.likelihood and self.task.likelihood.augmentation
        return dataclasses.replace(self, route=route, model=None) if route else self

    def recentered(self, weight: np.ndarray, scales: np.ndarray) -> Self:
        """For rows with this information, and random intercepts with these scales."""
        assert self.terms
        matrix = self.terms.centered(dense(self.task.matrix), weight, scales)
        return dataclasses.replace(self, design=Design(self.task, matrix))

    def expanded(self, draws: np.ndarray) -> Self:
        """With the surrogate taken over these draws of the coefficients."""
        likelihood, n = self.task.likelihood, len(self.task.response)
        assert likelihood
        matrix, marginal = self.design.matrix, likelihood.marginal
        if marginal and not (self.terms or scipy.sparse.issparse(matrix)):
            model = self.design.lasting_model(*marginal.surrogate(matrix, draws))
            return dataclasses.replace(self, model=model, marginal=marginal)
        mean, sd = Expansion.of(matrix, draws)
        expansion = Expansion(mean[:n], np.asarray(sd)[:n])
        if likelihood.start or self.terms:
            return dataclasses.replace(self, expansion=expansion)
        model = self.design.lasting_model(matrix, *expansion.working_data(likelihood, {"sigma": 1}))
        return dataclasses.replace(self, model=model)
