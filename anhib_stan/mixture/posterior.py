"""Posterior summaries of each mean, averaged over the hyperparameters without drawing it."""

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import ndtr

from .normals import Mixture

Summary = dict[str, np.ndarray]

# Table nodes per unit of asinh(z / se), and of log(se).
_Z_NODES, _SE_NODES = 128, 16
_MAX_STRATA = 16
_QUANTILE_TOLERANCE = 1e-4


def summarize(
    mixture: Mixture, z: np.ndarray, se: np.ndarray | None = None, prob: float | None = None
) -> Summary:
    """`mean`, `sd`, `shrinkage`, `lfsr`, and `inclusion` if there is an atom, for each z.

    With `prob` there are also `lower` and `upper`. Many values are read from a table.
    """
    column = _Z_NODES * np.arcsinh(z if se is None else z / se)
    left = np.floor(column)
    along, cell = column - left, (left - left.min()).astype(np.intp)
    width = cell.max() + 2
    corners = [(0, 1 - along), (1, along)]
    if se is not None:
        row = _SE_NODES * np.log(se / se.min())
        cell += width * row.astype(np.intp)
        up = row % 1
        corners = [
            (step + rise, share * part)
            for step, share in corners
            for rise, part in ((0, 1 - up), (width, up))
        ]
    needed = np.zeros(cell.max() + width + 2, dtype=bool)
    for step, _ in corners:
        needed[cell + step] = True
    nodes = np.flatnonzero(needed)
    if len(nodes) >= len(z):
        return summarize_exactly(mixture, z, se, prob)

    node_se = None if se is None else se.min() * np.exp(nodes // width / _SE_NODES)
    node_z = np.sinh((nodes % width + left.min()) / _Z_NODES) * (1 if node_se is None else node_se)
    summary, node_trend, trend = {}, _trend(node_z, node_se), _trend(z, se)
    table = np.zeros(len(needed))
    for name, values in summarize_exactly(mixture, node_z, node_se, prob).items():
        located = name in ("mean", "lower", "upper")
        table[nodes] = values - node_trend if located else values
        summary[name] = sum(share * table[step:][cell] for step, share in corners) + located * trend
    return summary


def _trend(z: np.ndarray, se: np.ndarray | None) -> np.ndarray:
    """0 near the centre and z far out, where z is too large to interpolate to within sigma."""
    return z * np.clip(np.abs(z if se is None else z / se) / 20 - 1, 0, 1)


def summarize_exactly(
    mixture: Mixture, z: np.ndarray, se: np.ndarray | None = None, prob: float | None = None
) -> Summary:
    """`summarize` without the table."""
    # So many values pin the hyperparameters down that fewer of their draws will do.
    mixture = mixture[:: max(1, min(len(mixture) // 250, len(mixture) * len(z) // 10_000_000))]
    errors = np.ones(len(z)) if se is None else se
    strata = [mixture[draws] for draws in _stratify(mixture, errors.min())]
    size = max(1, 500_000 // max(len(mixture), len(strata) * mixture.variance.shape[1]))
    parts = [
        _summarize_block(strata, z[at : at + size, None], errors[at : at + size, None], prob)
        for at in range(0, len(z), size)
    ]
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _stratify(mixture: Mixture, smallest_se: float) -> list[np.ndarray]:
    """Sets of draws so alike in scale, shift and cap that one normal kernel serves each set."""
    features = np.column_stack(
        [np.log(mixture.scale), mixture.shift / smallest_se, np.log(mixture.variance[:, -1]) / 8]
    )
    strata = [np.arange(len(mixture))]
    spreads = [features.var(axis=0) * len(mixture)]
    while len(strata) < _MAX_STRATA and np.sum(spreads) > 0.02**2 * len(mixture):
        widest = int(np.argmax(np.max(spreads, axis=1)))
        draws = strata.pop(widest)
        values = features[draws, spreads.pop(widest).argmax()]
        for half in (draws[values <= values.mean()], draws[values > values.mean()]):
            strata.append(half)
            spreads.append(features[half].var(axis=0) * len(half))
    return strata


def _components(stratum: Mixture, z: np.ndarray, se: np.ndarray) -> list[np.ndarray]:
    """The normals that make up theta's posterior over a stratum, with axes (value, component).

    Their weights (summed over draws), means, sds, kappas, and means over sds about the centre.
    """
    scale, shift = np.sqrt(np.mean(stratum.scale**2)), stratum.shift.mean()
    variance = stratum.variance.mean(axis=0)
    kappa, kept = se**2 / (se**2 + variance), variance / (se**2 + variance)
    standard = (z - shift) / (scale * se)
    log_kernel = 0.5 * (np.log(kappa) - standard**2 * kappa)
    weight = _responsibilities(log_kernel, stratum.log_weight)
    sd = np.sqrt(kept * (scale * se) ** 2 + kappa**2 * stratum.shift.var())
    return [weight, shift + kept * (z - shift), sd, kappa, np.sqrt(kept) * standard]


def _responsibilities(log_kernel: np.ndarray, log_weight: np.ndarray) -> np.ndarray:
    """The sum over draws of softmax(log_kernel[value] + log_weight[draw])."""
    # Measured from each component's largest weight, the sums become matrix products.
    peak = np.maximum(log_weight.max(axis=0), -1e300)
    log_joint = log_kernel + peak
    kernel = np.exp(np.maximum(log_joint - log_joint.max(axis=1, keepdims=True), -300))
    weight = np.exp(np.maximum(log_weight - peak, -300))
    marginal = kernel @ weight.T
    total = kernel * ((1 / marginal) @ weight)
    # Far out in a light tail the draws differ too much for that.
    for value in np.flatnonzero(marginal.min(axis=1) < 1e-100):
        joint = log_kernel[value] + log_weight
        joint = np.exp(joint - joint.max(axis=1, keepdims=True))
        total[value] = (1 / joint.sum(axis=1)) @ joint
    return total


def _summarize_block(
    strata: list[Mixture], z: np.ndarray, se: np.ndarray, prob: float | None
) -> Summary:
    weight, means, sds, kappa, signal = np.concatenate(
        [_components(stratum, z, se) for stratum in strata], axis=2
    )
    weight /= weight.sum(axis=1, keepdims=True)
    mean = np.vecdot(weight, means)
    offsets = means - mean[:, None]
    sd = np.sqrt(np.vecdot(weight, sds**2 + offsets**2))
    summary = {"mean": mean, "sd": sd}
    if prob is not None:
        # Solved in units of se, about the mean.
        standard = weight, offsets / se, np.maximum(sds / se, 1e-150), sd / se[:, 0]
        summary["lower"] = mean + se[:, 0] * _quantile(*standard, (1 - prob) / 2)
        summary["upper"] = mean + se[:, 0] * _quantile(*standard, (1 + prob) / 2)

    atom = np.concatenate([stratum.variance[0] == 0 for stratum in strata])
    zero, slab = weight @ atom, weight * ~atom
    side = np.sign(np.vecdot(slab, signal))[:, None]
    summary["shrinkage"] = np.vecdot(weight, kappa)
    summary["lfsr"] = zero + np.vecdot(slab, ndtr(-side * signal))
    if atom.any():
        summary["inclusion"] = 1 - zero
    return summary


def _quantile(
    weight: np.ndarray, means: np.ndarray, sds: np.ndarray, sd: np.ndarray, level: float
) -> np.ndarray:
    """A quantile of each row's normal mixture, whose mean is 0 and whose sd is `sd`."""

    def excess(point: np.ndarray, row: np.ndarray) -> np.ndarray:
        return np.vecdot(weight[row], ndtr((point[:, None] - means[row]) / sds[row])) - level

    # Cantelli's inequality brackets it.
    odds, reach = np.sqrt(level / (1 - level)), 1.01 * sd + _QUANTILE_TOLERANCE
    return find_root(
        excess,
        (-reach / odds, reach * odds),
        args=(np.arange(len(sd)),),
        tolerances={"xatol": _QUANTILE_TOLERANCE, "fatol": 1e-5 * min(level, 1 - level)},
    ).x
