"""Wavelet coefficients of cells that are empty, or that hold less information than others.

A pilot estimate fills in what is not seen. Each coefficient is then the pilot's, plus the weighted
least squares step that the data ask of it alone. That is a normal mean, given all the others.
"""

from typing import Any

import numpy as np
from scipy import ndimage

from .gaps import nearest
from .transform import Band, Transform

# Many coefficients just touch the edge of the data, and would each take the same step. So one that
# sees less than this share of what those near it see takes a shorter step, and teaches no prior.
_LEAST_SEEN = 0.3
# Counts' variance is never less than if this many had been seen, as under Jeffreys' prior.
_PRIOR_COUNTS = 0.5
# The pilot drops coefficients whose local mean square is below this many noise variances.
_PILOT_THRESHOLD = 2.5
# The threshold starts high and halves in each early round, so that a sparse signal can form in
# the gaps before noise is in play.
_EARLY_ROUNDS, _LATE_ROUNDS = 7, 5


class Sight:
    """The `fraction` of full information that each coefficient gets, and its noise `sd`."""

    def __init__(
        self,
        transform: Transform,
        share: np.ndarray,
        variance: np.ndarray,
        colour: dict[Band, float],
        one_count: np.ndarray | None,
    ) -> None:
        """A cell has a `share` of the information in a value with this `variance`.

        For counts, `one_count` is the variance at a rate of 1.
        """
        self.transform, self.share, self.complete = transform, share, bool((share == 1).all())
        full = transform.averages(variance)
        if one_count is not None:
            for band, one in transform.averages(one_count).items():
                full[band] += _PRIOR_COUNTS * one / band.stride**share.ndim
        self.fraction: dict[Band, Any] = dict.fromkeys(full, 1.0)
        self.seen: dict[Band, np.ndarray] | None = None
        if not self.complete:
            seen, held = transform.averages(share), transform.averages(share * variance)
            usual = transform.averages(nearest(share, share > 0) * np.mean(share > 0))
            self.seen = {}
            for band in full:
                near = ndimage.maximum_filter(usual[band], 2 * band.stride + 1, mode="wrap")
                fraction = self.fraction[band] = np.maximum(seen[band], _LEAST_SEEN * near)
                self.seen[band] = seen[band] == fraction
                # The hundredth keeps a variance where all the counts that are seen are 0.
                unseen = 1.01 * fraction - seen[band]
                full[band] = (held[band] + unseen * full[band]) / fraction**2
        self.sd = {band: colour[band] * np.sqrt(full[band]) for band in full}

    def steps(self, means: np.ndarray, signal: np.ndarray) -> dict[Band, np.ndarray]:
        """Each coefficient's step from `signal` towards the cells' means, with the others held."""
        residuals = self.transform.analyze(self.share * (means - signal), scaling=True)
        return {band: residuals[band] / self.fraction[band] for band in residuals}


def pilot(sight: Sight, means: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """A quick estimate by thresholding, which fills each cell up from its last round's signal."""
    halvings = [0] if sight.complete else [*range(_EARLY_ROUNDS, 0, -1), *[0] * _LATE_ROUNDS]
    for left in halvings:
        filled, threshold = signal + sight.share * (means - signal), _PILOT_THRESHOLD * 2**left
        steps = None if sight.complete else sight.steps(means, signal)
        changes = sight.transform.analyze(filled)
        for band, values in changes.items():
            fraction = sight.fraction[band]
            stepped = values if steps is None else values + (1 - fraction) * steps[band]
            square = (stepped / sight.sd[band]) ** 2
            square = ndimage.uniform_filter(square, 2 * band.stride + 1, mode="wrap")
            gain = 1 - threshold / np.maximum(square, threshold)
            # Repeated on filled values, this comes to `gain` times the stepped ones.
            values *= gain / (gain + fraction * (1 - gain)) - 1
        signal = filled + sight.transform.superpose(changes.items(), invariant=True)
    return signal
