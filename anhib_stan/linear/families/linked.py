"""Outcomes without a noise level, whose priors get a slab and a variance penalty."""

import abc
import math
from typing import Any, ClassVar

import numpy as np

from ...inputs import check_number
from ..design.rows import Rows
from ..design.scaling import Scaled
from ..likelihood import Likelihood
from ..task import Task
from .base import Family, Options, Specification, glm_data, typical_square

# The default slab's bounds. At the upper one, 10 logits for each sd are hardly shrunk.
_SLABS = (1.0, 15.0)
# As in stan/glm/setup/transformed_data.stan. From 0.5 to 6, the held-out log loss on ovarian and
# colon moved by under 0.04; without it, their chains do not mix.
_VARIANCE_PENALTY = 2.0
# The sds of the priors of the intercept, and at the least of a standardised unshrunk column.
_INTERCEPT_SCALE, _COVARIATE_SCALE = 100.0, 5.0


class Linked(Family):
    takes: ClassVar[tuple[str, ...]] = ("slab_scale",)
    clearest_for_nuts = 6.0

    def model(
        self, scaled: Scaled, rows: Rows, group_index: np.ndarray, options: Options
    ) -> Specification:
        # The more events there are, the steeper the slopes that they can measure.
        slab = float(np.clip(math.sqrt(self._events(rows)), *_SLABS))
        if options.slab_scale is not None:
            slab = check_number("slab_scale", options.slab_scale)
        count, unshrunk_sd = float(rows.weight.sum()), max(_COVARIATE_SCALE, slab)
        cap = slab / float(scaled.spreads.min()) if scaled.shrunk else slab
        task = Task(
            scaled.matrix,
            self._linked(rows) - rows.offset,
            rows.weight,
            count,
            np.where(scaled.is_intercept, _INTERCEPT_SCALE, unshrunk_sd) ** -2,
            group_index,
            self._null_information(rows) * typical_square(scaled),
            cap=cap,
            variance_penalty=_VARIANCE_PENALTY * scaled.shrunk / (scaled.shrunk + count) / cap**2,
            likelihood=self._likelihood(rows),
            levels=tuple(rows.levels.T.copy()),
        )

        def stan_data() -> dict[str, Any]:
            own = {name: getattr(rows, name).astype(int) for name in self._stan_columns}
            return glm_data(self, task) | {"y": rows.y, "offsets": rows.offset} | own

        described: dict[str, float | str] = {
            "slab_scale": slab,
            "scale_cap": cap,
            "variance_penalty": task.variance_penalty,
            "intercept_sd": _INTERCEPT_SCALE,
            "unshrunk_sd": unshrunk_sd,
        }
        return Specification(task, "glm", stan_data, {"adapt_delta": 0.95}, described)

    # The whole-numbered fields of `Rows` that Stan needs besides y.
    _stan_columns: ClassVar[tuple[str, ...]] = ()

    @abc.abstractmethod
    def _likelihood(self, rows: Rows) -> Likelihood: ...

    @abc.abstractmethod
    def _events(self, rows: Rows) -> float:
        """How many observations there are of the kind that informs a slope."""

    @abc.abstractmethod
    def _linked(self, rows: Rows) -> np.ndarray:
        """About the outcome on the linear predictor's scale."""

    @abc.abstractmethod
    def _null_information(self, rows: Rows) -> float:
        """The Fisher information of all rows about an intercept."""
