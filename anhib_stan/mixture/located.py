"""Mixtures whose normals may lie off the centre."""

from dataclasses import dataclass, replace

import numpy as np

from .normals import Mixture


@dataclass(frozen=True)
class Located(Mixture):
    """A mixture whose k-th normal has its mean at shift[s] + scale[s] * location[s, k]."""

    location: np.ndarray


def locations(mixture: Mixture) -> np.ndarray:
    """The location of each normal, with axes (draw, component)."""
    if isinstance(mixture, Located):
        return mixture.location
    return np.broadcast_to(0.0, mixture.variance.shape)


def stretched(mixture: Mixture, factor: float | np.ndarray) -> Mixture:
    """The mixture of theta times a factor, or one for each draw, about the same shift."""
    factor = np.reshape(factor, (-1, 1))
    changes = {"variance": mixture.variance * factor**2}
    if isinstance(mixture, Located):
        changes["location"] = mixture.location * factor
    return replace(mixture, **changes)
