"""A prior's posterior as Stan reports it: for each draw, a finite mixture of normals."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import xarray as xr
from scipy.special import logsumexp

from ..backend.sampler import Run
from ..result import DRAW_DIMS, pooled


@dataclass(frozen=True)
class Mixture:
    """In draw s, z = theta + scale[s] * se * N(0, 1), where se is a relative standard error and

    (theta - shift[s]) / scale[s] ~ sum_k exp(log_weight[s, k]) N(location[s, k], variance[s, k]).

    A scale mixture has no `location`. Its atom comes first, if it has one, with variance 0. Next is
    the component that gathers the left tail, and the last gathers the right tail.
    """

    log_weight: np.ndarray
    variance: np.ndarray
    scale: np.ndarray
    shift: np.ndarray
    location: np.ndarray | None = None

    @classmethod
    def from_run(cls, run: Run, group: int = 0) -> Self:
        """One group's mixture, from the outputs of stan/setup/mixture_outputs.stan."""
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
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        """From what `variables` stored."""
        return cls(*(pooled(dataset, name) for name in cls.__dataclass_fields__ if name in dataset))

    def variables(self, chains: int) -> dict[str, Any]:
        """The mixture as variables of a result."""
        return {
            name: (
                (*DRAW_DIMS, "component")[: values.ndim + 1],
                values.reshape(chains, -1, *values.shape[1:]),
            )
            for name, values in vars(self).items()
            if values is not None
        }

    @property
    def has_atom(self) -> bool:
        return not self.variance[:, 0].any()

    @property
    def tail(self) -> int:
        """The component that gathers the left tail. Its variance is a draw from within that."""
        return int(self.has_atom)

    @property
    def locations(self) -> np.ndarray:
        return np.broadcast_to(0.0 if self.location is None else self.location, self.variance.shape)

    @property
    def has_variance(self) -> bool:
        """Whether, in every draw, the last nodes add ever less to the variance."""
        added = self.log_weight[:, -3:-1] + np.log(self.variance[:, -3:-1])
        # The margin is for Stan's rounding, under a tail like that of Student's t with 2 df.
        return self.location is not None or bool((np.diff(added) < -1e-3).all())

    def averaged(self) -> "Mixture":
        """One draw that holds the normals of all, at scale 1 and shift 0."""
        log_weight, whole = self.log_weight - np.log(len(self)), self.stretched(self.scale)
        parts = np.array([log_weight, whole.variance, whole.locations + self.shift[:, None]])
        if (parts[1:] == parts[1:, :1]).all():
            parts = np.array([logsumexp(log_weight, axis=0), *parts[1:, 0]])
        log_weight, variance, location = parts.reshape(3, 1, -1)
        return Mixture(log_weight, variance, np.ones(1), np.zeros(1), location)

    def resolved(self) -> Self:
        """As the likelihood sees it: the left tail has variance 0, like the atom."""
        variance = self.variance.copy()
        variance[:, self.tail] = 0
        return replace(self, variance=variance)

    def stretched(self, factor: float | np.ndarray) -> Self:
        """The mixture of theta times a factor, or one for each draw, about the same shift."""
        factor = np.reshape(factor, (-1, 1))
        location = None if self.location is None else self.location * factor
        return replace(self, variance=self.variance * factor**2, location=location)

    def with_known_noise(self) -> Self:
        """The same prior, for errors that do not share the uncertainty of the fit's sigma."""
        return replace(self.stretched(self.scale), scale=np.ones(len(self)))

    def reaching(self, z: np.ndarray) -> Self:
        """With a Cauchy's tail past the widest normal, so that far values stay unshrunk."""
        last = [self.variance[0].argmax()]
        beyond = np.abs(z).max() / np.sqrt(self.variance[:, last].min())
        if beyond <= 1:
            return self
        factor = 10.0 ** np.arange(1, np.log10(beyond) + 1.5)
        padding = [(0, 0), (0, len(factor))]
        return replace(
            self,
            log_weight=np.hstack([self.log_weight, self.log_weight[:, last] - np.log(factor)]),
            variance=np.hstack([self.variance, self.variance[:, last] * factor**2]),
            location=None if self.location is None else np.pad(self.location, padding),
        )

    def thinned(self) -> Self:
        """Some 400 draws, which are enough for a density."""
        return self[:: max(1, len(self) // 400)]

    def __len__(self) -> int:
        return len(self.scale)

    def __getitem__(self, draws: slice | np.ndarray) -> Self:
        return type(self)(*(each[draws] for each in vars(self).values() if each is not None))


def capped(variance: np.ndarray, cap: np.ndarray | float) -> np.ndarray:
    """The variance whose precision is the sum of the two precisions."""
    return variance / (1 + variance / cap)
