"""The tables that are read from a wavelet fit."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from ..labels import decode_labels
from ..result import Result, group, pooled, setup_of


def estimates_table(result: Result, prob: float, simultaneous: bool = False) -> pd.DataFrame:
    """A row for each time point, or for each pixel and channel in the row-major order of y."""
    signal, constants = group(result, "signal"), group(result, "constant_data")
    axes = [decode_labels(constants, str(dim)) for dim in signal["mean"].dims]
    index = axes[0]
    if len(axes) > 1:
        names = [axis.name or dim for axis, dim in zip(axes, signal["mean"].dims, strict=True)]
        index = pd.MultiIndex.from_product([axis.to_flat_index() for axis in axes], names=names)
    mean, sd = (signal[name].to_numpy().ravel() for name in ("mean", "sd"))
    reach = sd * (_widest(result, mean, sd, prob) if simultaneous else ndtri((1 + prob) / 2))
    lower, upper = mean - reach, mean + reach
    if "counts" in signal:
        counts = signal["counts"].broadcast_like(signal["mean"]).to_numpy().ravel() > 0
        # A higher rate is noisier, so the upper end is that of a band for the rate's square root.
        lower[counts] = np.maximum(lower[counts], 0)
        upper[counts] += reach[counts] ** 2 / (4 * (mean + sd)[counts])
    return pd.DataFrame({"mean": mean, "sd": sd, "lower": lower, "upper": upper}, index=index)


def _widest(result: Result, mean: np.ndarray, sd: np.ndarray, prob: float) -> float:
    """The number of sds within which a share `prob` of the draws of f stay at every point."""
    if "f" not in (posterior := group(result, "posterior")):
        raise ValueError("simultaneous=True needs the draws of f. Fit with keep_draws=True.")
    unit = np.where(sd > 0, sd, np.inf)
    return np.quantile([np.max(abs(f.ravel() - mean) / unit) for f in pooled(posterior, "f")], prob)


def shrinkage_by_level(idata: Result) -> pd.DataFrame:
    """How hard a wavelet fit shrinks each level of details; level 1 is the finest.

    The columns are the number of `coefficients` in one transform, their mean `shrinkage`
    E[kappa], and how many are `kept`, which means that E[kappa] is at most 1/2.
    """
    if setup_of(idata) != "wavelet":
        raise ValueError(f"idata must be a wavelet fit, not a {setup_of(idata)} fit.")
    details = group(idata, "details")
    shrinkage = pd.Series(details["shrinkage"].to_numpy(), details["detail_level"].to_numpy())
    by_level = shrinkage.rename_axis("level").groupby("level")
    return by_level.agg(coefficients="size", shrinkage="mean", kept=lambda k: int((k <= 0.5).sum()))
