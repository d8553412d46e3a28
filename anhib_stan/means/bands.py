"""Bands of standard errors, for when precision predicts the size of the effects."""

import dataclasses
import logging

import numpy as np
import pandas as pd

from ..backend.sampler import Run
from ..mixture.binning import Values, find_bins, pool
from ..mixture.likelihood import Kernel, Likelihood
from ..mixture.normals import Mixture
from ..mixture.posterior import summarize
from .cells import Sample

_MOST_BANDS = 6
_FEWEST_VALUES = 3
# The places where a band may end, evenly spaced in log(se).
_CUTS = 24
# A cut must raise the log likelihood by so much, and so much for each value. Where precision says
# nothing, the first was passed in under 1% of simulated data sets. The second ignores differences
# that are real but too slight to change an estimate.
_GAIN, _GAIN_PER_VALUE = 7.0, 0.002
_EM_STEPS = 80
# Groups that explain this share of the variance of log(se) leave nothing for bands to do.
_GROUPED_BY_PRECISION = 0.5
# Shrinkage harms a band if it adds this share to the squared error of the raw values.
_HARM = 0.02

log = logging.getLogger("anhib_stan.noise")


def find_edges(values: Values, member: np.ndarray) -> np.ndarray:
    """The standard errors at which the prior should change, which is usually nowhere.

    Bands are cut one by one, as long as a free scale mixture for each half fits much better.
    """
    if values.se is None:
        return np.empty(0)
    log_se = np.log(values.se)
    between = pd.Series(log_se).groupby(member).transform("mean").var() if member.any() else 0
    if between > _GROUPED_BY_PRECISION * log_se.var():
        return np.empty(0)
    # Even in log(se) but for the extremes, which would otherwise take up all the places.
    inner = np.sort(log_se)[[_FEWEST_VALUES - 1, -_FEWEST_VALUES]] if len(log_se) > 5 else None
    if inner is None or inner[0] >= inner[1]:
        return np.empty(0)
    places = np.linspace(inner[0], inner[1], _CUTS + 2)[1:-1]
    slot = np.searchsorted(places, log_se)
    count, row_slot, likelihood = _tabulate(values, slot)
    needed = _GAIN + _GAIN_PER_VALUE * len(log_se)

    def best_cut(start: int, end: int) -> tuple[float, int]:
        """The gain, and the first slot of the upper half."""
        inside = (start <= row_slot) & (row_slot < end)
        cuts = np.unique(row_slot[inside])[1:]
        if not len(cuts):
            return 0.0, start
        lower = count[inside] * (row_slot[inside] < cuts[:, None])
        counts = np.vstack([count[inside], lower, count[inside] - lower])
        fits = _best_log_likelihood(counts, likelihood[inside])
        gain = fits[1:].reshape(2, -1).sum(axis=0) - fits[0]
        gain[counts[1:].sum(axis=1).reshape(2, -1).min(axis=0) < _FEWEST_VALUES] = 0
        return gain.max(), cuts[gain.argmax()]

    bands = {(0, _CUTS + 1): best_cut(0, _CUTS + 1)}
    while len(bands) < _MOST_BANDS and max(bands.values())[0] > needed:
        start, end = max(bands, key=bands.__getitem__)
        cut = bands.pop((start, end))[1]
        bands |= {half: best_cut(*half) for half in ((start, cut), (cut, end))}
    starts = sorted(start for start, _ in bands)[1:]
    # Halfway between the errors on either side, which matters for new values.
    return np.exp([(log_se[slot < at].max() + log_se[slot >= at].min()) / 2 for at in starts])


def sample_band(
    sample: Sample, reshape: Sample, values: Values, weight: np.ndarray | float
) -> tuple[Run, Mixture]:
    """`sample` in units of the band's own errors, and `reshape` if that prior would do harm.

    Bands can part the signals from the zeros, and a prior with a peak then pulls real effects in.
    """
    unit = float(np.median(values.errors))
    own = Values(values.z / unit, values.errors / unit, values.df)
    run, mixture = sample(own, weight)
    if mixture.location is None and _added_risk(mixture, own, weight) > _HARM:
        log.warning(
            "One band has too few effects near the centre, so its prior's shape is learned."
        )
        other, mixture = reshape(own, weight)
        run = dataclasses.replace(run, diagnostics=run.diagnostics + other.diagnostics)
    return run, mixture.stretched(unit)


def _added_risk(mixture: Mixture, values: Values, weight: np.ndarray | float) -> float:
    """Stein's estimate of the squared error that shrinkage adds, over that of the raw values."""
    found = summarize(mixture[:: max(1, len(mixture) // 100)], values.z, values.se, df=values.df)
    # The slope of the posterior mean is the posterior variance over the noise's.
    added = (found["mean"] - values.z) ** 2 + 2 * (found["sd"] ** 2 - values.errors**2)
    if values.df is not None:
        # Heavy-tailed noise widens posteriors by itself.
        added -= 2 * values.errors**2 * 2 / np.maximum(values.df - 2, 0.5)
    return float(np.sum(weight * added) / np.sum(weight * values.errors**2))


def _tabulate(values: Values, slot: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For bins of like values: the count, the slot, and the likelihood of each working variance."""
    sizes = values._replace(z=np.abs(values.z))
    keys, bins = np.unique(find_bins(sizes, 8) * (_CUTS + 1) + slot, return_inverse=True)
    (z, se, df), count = pool(sizes, bins)
    size, slot = z / se, keys % (_CUTS + 1)
    ends = np.log([se.min() / 4, 2 * max(se.max(), (size * se).max())])
    sds = np.exp(np.linspace(ends[0], ends[1], min(40, 2 + int(np.ptp(ends) / 0.5))))
    variance = np.append(0, sds**2)[None]
    working = Mixture(np.zeros_like(variance), variance, np.ones(1), np.zeros(1))
    kernel = Kernel.of(working, Values(size * se, se, df))
    return count, np.rint(slot).astype(int), Likelihood.of(working, kernel).by_component + 1e-30


def _best_log_likelihood(counts: np.ndarray, likelihood: np.ndarray) -> np.ndarray:
    """For each row of counts, over the weights of the columns of `likelihood`, by EM."""
    weight = np.full((len(counts), likelihood.shape[1]), 1 / likelihood.shape[1])
    for _ in range(_EM_STEPS):
        weight *= (counts / (weight @ likelihood.T)) @ likelihood + 1e-30
        weight /= weight.sum(axis=1, keepdims=True)
    return np.vecdot(counts, np.log(weight @ likelihood.T))
