"""A prior's posterior as Stan reports it: for each draw, a finite scale mixture of normals."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xarray as xr

from ..backend.sampler import Run
from ..result import DRAW_DIMS, pooled


@dataclass(frozen=True)
class Mixture:
    """In draw s, z = theta + scale[s] * se * N(0, 1), where se is a relative standard error and

    theta - shift[s] ~ sum over k of exp(log_weight[s, k]) N(0, scale[s]^2 * variance[s, k]).

    A first column with variance 0 is an atom.
    """

    log_weight: np.ndarray
    variance: np.ndarray
    scale: np.ndarray
    shift: np.ndarray

    @classmethod
    def from_run(cls, run: Run, group: int = 0) -> Self:
        """One group's mixture, from the outputs of stan/shared/mixture_outputs.stan."""
        drawn = {
            name: values.reshape(run.stats["diverging"].size, *values.shape[2:])
            for name, values in run.variables.items()
        }
        log_weight, zero, log_cap, smallest = (
            drawn[f"mixture_{name}"][..., group]
            for name in ("log_weight", "zero", "log_cap", "smallest")
        )
        first, last = drawn["mixture_first_node"], drawn["mixture_last_node"]
        # The prior alone has no noise level or centre.
        scale = drawn.get("sigma", np.ones(len(zero)))
        shift = drawn.get("center", np.zeros(len(zero)))
        latent = np.linspace(first[0], last[0], log_weight.shape[1])
        variance = capped(np.exp(latent), np.exp(log_cap)[:, None])
        # The floor keeps a continuous prior from passing for an atom.
        variance[:, 0] = np.exp(np.maximum(smallest, -600))
        if zero.any():
            zero = np.clip(zero, 1e-300, 1 - 1e-16)[:, None]
            log_weight = np.hstack([np.log(zero), log_weight + np.log1p(-zero)])
            variance = np.hstack([np.zeros_like(zero), variance])
        return cls(np.ascontiguousarray(log_weight), variance, scale, shift)

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset, suffix: str = "") -> Self:
        """From what `variables` stored."""
        return cls(*(pooled(dataset, name + suffix) for name in cls.__dataclass_fields__))

    def variables(self, chains: int, suffix: str = "") -> dict[str, Any]:
        """The mixture as variables of a result."""
        return {
            name + suffix: (
                (*DRAW_DIMS, "component")[: values.ndim + 1],
                values.reshape(chains, -1, *values.shape[1:]),
            )
            for name, values in vars(self).items()
        }

    @property
    def has_atom(self) -> bool:
        return not self.variance[:, 0].any()

    def __len__(self) -> int:
        return len(self.scale)

    def __getitem__(self, draws: slice | np.ndarray) -> Self:
        return type(self)(*(values[draws] for values in vars(self).values()))


def capped(variance: np.ndarray, cap: np.ndarray | float) -> np.ndarray:
    """The variance whose precision is the sum of the two precisions."""
    return variance / (1 + variance / cap)
