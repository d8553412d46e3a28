"""Posterior summaries of each mean, averaged over the hyperparameters without drawing it."""

from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr, softmax

from .binning import Values
from .interpolation import Table
from .likelihood import Kernel, Likelihood, blocks, find_batches
from .normals import Mixture
from .quantiles import mixture_quantiles

Summary = dict[str, np.ndarray]
# Mixtures whose posteriors are averaged with these weights.
Stacked = Sequence[tuple[Mixture, float]]

# Table nodes per unit of asinh(z / se), of log(se) and of 1 / df.
_Z_NODES, _SE_NODES, _DF_NODES = 128, 16, 200
# A threshold or a bump lies at a fixed z, and so moves quickly through the table as se changes.
_FINE_SE_NODES = 64
# Beyond this many standard errors, the table is too coarse to follow the lfsr past a threshold.
_COARSE_FROM = 8


def summarize(
    mixture: Mixture | Stacked,
    z: np.ndarray,
    se: np.ndarray | None = None,
    prob: float | None = None,
    df: np.ndarray | None = None,
    threshold: float = 0.0,
) -> Summary:
    """`mean`, `sd`, `shrinkage`, `lfsr`, and `inclusion` if there is an atom, for each z.

    With `prob` there are also `lower` and `upper`. Many values are read from a table.
    """
    mixtures = [(mixture, 1.0)] if isinstance(mixture, Mixture) else mixture
    fine = threshold or any(each.location is not None for each, _ in mixtures)
    se_nodes, values = _FINE_SE_NODES if fine else _SE_NODES, Values(z, se, df)
    ratio = z if se is None else z / se
    axes = {"z": _Z_NODES * np.arcsinh(ratio)}
    if se is not None and np.ptp(se) > 0:
        axes["se"] = se_nodes * np.log(se)
    if df is not None and df.min() < df.max():
        axes["df"] = _DF_NODES / df
    table = Table(list(axes.values()))
    if table.size >= len(z):
        return summarize_exactly(mixtures, values, prob, threshold)

    at, first = dict(zip(axes, table.coordinates(), strict=True)), np.zeros(table.size, int)
    _, node_se, node_df = values.take(first)
    node_se = np.exp(at["se"] / se_nodes) if "se" in at else node_se
    node_df = _DF_NODES / np.maximum(at["df"], 1e-9) if "df" in at else node_df
    node_ratio = np.sinh(at["z"] / _Z_NODES)
    nodes = Values(node_ratio * (1 if node_se is None else node_se), node_se, node_df)
    found = summarize_exactly(mixtures, nodes, prob, threshold)
    summary, node_trend, trend = {}, _trend(node_ratio), _trend(ratio)
    for name, column in found.items():
        if name in ("mean", "lower", "upper"):
            summary[name] = table.read(column / nodes.errors - node_trend) + trend
            summary[name] *= values.errors
        else:
            summary[name] = table.read(column)
    if threshold:
        gap = np.abs(np.abs(z - mixtures[0][0].shift.mean()) - threshold) / values.errors
        near = (np.abs(ratio) > _COARSE_FROM) & (gap < _COARSE_FROM + np.abs(ratio) / 30)
        if near.any():
            exact = summarize_exactly(mixtures, values.take(near), None, threshold)
            summary["lfsr"][near] = exact["lfsr"]
    return summary


def _trend(ratio: np.ndarray) -> np.ndarray:
    """0 near the centre and the ratio far out, where it is too large to interpolate to within 1."""
    return ratio - ratio / (1 + np.square(np.square(ratio / 20)))


def summarize_exactly(
    mixtures: Stacked, values: Values, prob: float | None = None, threshold: float = 0.0
) -> Summary:
    """`summarize` without the table."""
    batches = []
    for mixture, weight in mixtures:
        # So many values pin the hyperparameters down that fewer of their draws will do.
        thin = min(len(mixture) // 250, len(mixture) * len(values.z) // 1_000_000)
        few = mixture[:: max(1, thin)]
        batches += [(few[alike], weight / len(few)) for alike in find_batches(few, values)]
    components = sum(batch.variance.shape[1] for batch, _ in batches)
    # Values of like size need the same few components, and the others are then skipped.
    order = np.argsort(np.abs(values.z / values.errors))
    pieces = [
        values.take(order[at])
        for at in blocks(values, components, max(len(batch) for batch, _ in batches))
    ]
    parts = [_summarize_block(batches, piece, prob, threshold) for piece in pieces]
    back = np.argsort(order)
    return {name: np.concatenate([part[name] for part in parts])[back] for name in parts[0]}


def _components(batch: Mixture, share: float, values: Values) -> np.ndarray:
    """The normals that make up theta's posterior over a batch, with axes (value, component).

    Their weights (`share` for each draw), kappas, means and sds less the shift, and with it.
    """
    kernel = Kernel.of(batch, values)
    likelihood = Likelihood.of(batch, kernel)
    marginal = likelihood.by_component @ likelihood.weight.T
    weight = likelihood.by_node * ((1 / marginal) @ likelihood.weight)[..., None]
    # Far out in a light tail the draws differ too much for that.
    for value in np.flatnonzero(marginal.min(axis=1) < 1e-100):
        joint = kernel.log_density[value] + batch.log_weight[..., None]
        weight[value] = softmax(joint, axis=(1, 2)).sum(axis=0)
    mean = batch.shift.mean() + kernel.effect
    sd = np.sqrt(kernel.sd**2 + kernel.kappa**2 * batch.shift.var())
    # A pull towards a bump is no shrinkage towards the centre.
    kappa = kernel.kappa * (batch.locations[0, :, None] == 0)
    columns = np.broadcast_arrays(share * weight, kappa, kernel.effect, kernel.sd, mean, sd)
    return np.array(columns).reshape(len(columns), len(weight), -1)


def _summarize_block(
    batches: Stacked, values: Values, prob: float | None, threshold: float
) -> Summary:
    parts = [_components(batch, share, values) for batch, share in batches]
    weight, kappa, effects, effect_sds, means, sds = (
        np.concatenate(parts, axis=2) if len(parts) > 1 else parts[0]
    )
    weight /= weight.sum(axis=1, keepdims=True)
    mean = np.vecdot(weight, means)
    offsets = means - mean[:, None]
    summary = {"mean": mean, "sd": np.sqrt(np.vecdot(weight, sds**2 + offsets**2))}
    if prob is not None:
        levels, unit = np.array([1 - prob, 1 + prob]) / 2, np.minimum(values.errors, 1)
        summary["lower"], summary["upper"] = mean + mixture_quantiles(
            weight, offsets, sds, summary["sd"], levels, unit
        )
    summary["shrinkage"] = np.vecdot(weight, kappa)

    atom = effect_sds == 0
    zero, slab = np.vecdot(weight, atom), weight * ~atom
    effect_sds[atom] = 1
    side = np.where(np.vecdot(slab, effects) < 0, -1, 1)[:, None]
    short = np.vecdot(slab, ndtr((threshold - side * effects) / effect_sds))
    if any(batch.location is not None for batch, _ in batches):
        # Only a symmetric prior makes the mean's side the likelier one.
        short = np.minimum(short, np.vecdot(slab, ndtr((threshold + side * effects) / effect_sds)))
    summary["lfsr"] = np.minimum(zero + short, 1)
    if all(batch.has_atom for batch, _ in batches):
        summary["inclusion"] = 1 - zero
    return summary
