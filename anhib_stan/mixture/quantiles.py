"""Quantiles of many normal mixtures."""

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import ndtr

_TOLERANCE = 1e-4


def mixture_quantiles(
    weight: np.ndarray,
    means: np.ndarray,
    sds: np.ndarray,
    sd: np.ndarray,
    levels: np.ndarray,
    unit: np.ndarray,
) -> np.ndarray:
    """A row for each level, of mixtures with axes (mixture, component), mean 0 and sd `sd`.

    They are found to 1e-4 of each mixture's `unit`.
    """
    tail = min(levels.min(), 1 - levels.max())
    counts = weight.max(axis=0) > 1e-6 * tail
    weight, means, precision = weight[:, counts], means[:, counts], 1 / (sds[:, counts] + 1e-100)

    def excess(point: np.ndarray, row: np.ndarray, level: np.ndarray) -> np.ndarray:
        standard = (point * unit[row])[..., None] - means[row]
        standard *= precision[row]
        return np.vecdot(weight[row], ndtr(standard, out=standard)) - level

    # Cantelli's inequality brackets them.
    levels = levels[:, None]
    odds, reach = np.sqrt(levels / (1 - levels)), 1.01 * sd / unit + _TOLERANCE
    found = find_root(
        excess,
        (-reach / odds, reach * odds),
        args=(np.arange(len(sd)), levels),
        tolerances={"xatol": _TOLERANCE, "fatol": 1e-5 * tail},
    )
    return unit * found.x
