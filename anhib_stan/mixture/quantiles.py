"""Quantiles of many normal mixtures."""

import numpy as np
from scipy.special import ndtr

_TOLERANCE = 1e-4
_MOST_STEPS = 200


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
    counts = weight.max(axis=0) > 1e-6 * min(levels.min(), 1 - levels.max())
    weight, means, precision = weight[:, counts], means[:, counts], 1 / (sds[:, counts] + 1e-100)
    return np.array([_quantile(weight, means, precision, sd, level, unit) for level in levels])


def _quantile(
    weight: np.ndarray,
    means: np.ndarray,
    precision: np.ndarray,
    sd: np.ndarray,
    level: float,
    unit: np.ndarray,
) -> np.ndarray:
    from scipy.optimize.elementwise import find_root

    def excess(point: np.ndarray, row: np.ndarray) -> np.ndarray:
        at = (point * unit[row])[:, None]
        return np.vecdot(weight[row], ndtr((at - means[row]) * precision[row])) - level

    # Cantelli's inequality brackets it.
    odds, reach = np.sqrt(level / (1 - level)), 1.01 * sd / unit + _TOLERANCE
    return (
        unit
        * find_root(
            excess,
            (-reach / odds, reach * odds),
            args=(np.arange(len(sd)),),
            tolerances={"xatol": _TOLERANCE, "fatol": 1e-5 * min(level, 1 - level)},
        ).x
    )
