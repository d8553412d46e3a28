"""A regression in words, for `summary`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...description import Description
from ...labels import load_label
from ...result import Result, group
from ..design.frames import listing
from ..design.predictors import Design
from ..task import RANDOM_SD_SCALE
from .posterior import Posterior, is_survival
from .table import estimates_table, ratio_name, summarize

_LEADING_ROWS, _PROB = 20, 0.95
_SLAB_SOURCE = (
    "Piironen, J. and Vehtari, A. (2017). Sparsity information and regularization in the "
    "horseshoe and other shrinkage priors. Electronic Journal of Statistics 11, 5018-5051."
)


def describe(result: Result) -> Description:
    posterior, attrs = Posterior.of(result), result.attrs
    design, family = Design.from_dataset(group(result, "constant_data")), posterior.family
    table, data = estimates_table([(result, 1.0)], _PROB), _data(result, posterior, design)
    predictors = group(result, "predictors")
    # Formats 1 and 2 mark an unshrunk column only by its shrinkage.
    is_flat = np.asarray(predictors.get("unshrunk", predictors["shrinkage"] == 0), bool)
    unshrunk = design.terms[np.unique(design.sources[is_flat])]

    model = {"Formula": design.formula.text} if design.formula else {}
    model |= {"Likelihood": family.statement}
    model |= {"Unshrunk": listing(unshrunk)} if len(unshrunk) else {}
    model["Table"] = f"posterior means with {_PROB:.0%} intervals"
    if len(table) > _LEADING_ROWS:
        model["Table"] += f", for the clearest {_LEADING_ROWS} of {len(table):,} coefficients"
    if ratio := ratio_name(result):
        model["Table"] += f"; a coefficient is the log of the {ratio}"

    coding = _outcome_coding(attrs) + _factor_coding(design)
    sentences = [
        f"{family.title} was fitted to data with {data}.",
        *([f"The formula was {design.formula.text}."] if design.formula else []),
        f"{family.statement}.".replace("y is", "The response is", 1),
        _linear_predictor(result, posterior, design),
        *coding,
        *_scaling(attrs, design, "intercept" in posterior.draws or not family.has_intercept),
        *_priors(attrs, posterior, unshrunk),
    ]
    return Description(
        family.title,
        data,
        model,
        coding + _decisions(attrs, table),
        _leading_rows(result, posterior, table),
        " ".join(sentences),
        [_SLAB_SOURCE] if "slab_scale" in attrs and attrs.get("local_scales", 1) else [],
    )


def _data(result: Result, posterior: Posterior, design: Design) -> str:
    attrs, constants = result.attrs, group(result, "constant_data")
    rows = group(result, "observed_data")["y"].size
    parts = [f"{rows:,} rows", f"{(width := len(design.sources)):,} predictor{'s' * (width != 1)}"]
    if "weights" in constants:
        parts.append(f"weights that sum to {float(constants['weights'].sum()):,g}")
    if is_survival(posterior.family):
        parts.append(f"{int(np.sum(constants.get('event', rows))):,} events")
    sizes = zip(posterior.random.levels, posterior.random.sizes, strict=True)
    parts += [f"{size:,} levels of {term}" for term, size in sizes]
    reasons = {
        "rows_missing": "with missing values",
        "rows_of_weight_0": "of weight 0",
        "rows_held_out": "held out",
    }
    dropped = [f"{attrs[name]:,} {why}" for name, why in reasons.items() if attrs.get(name)]
    listed = f"{', '.join(parts[:-1])} and {parts[-1]}"
    return listed + f" (rows dropped: {', '.join(dropped)})" * bool(dropped)


def _leading_rows(result: Result, posterior: Posterior, table: pd.DataFrame) -> pd.DataFrame:
    """The intercept, the clearest coefficients in their own order, and the other parameters."""
    clarity = (table["mean"].abs() / table["sd"]).to_numpy()
    parts = [table.iloc[np.sort(np.lexsort([-clarity, table["lfsr"]])[:_LEADING_ROWS])]]
    parts[0].index = parts[0].index.to_flat_index()

    def row(name: str, draws: np.ndarray) -> pd.DataFrame:
        return summarize(draws[:, None], pd.Index([name]), _PROB).drop(columns="lfsr")

    draws = posterior.draws
    if "intercept" in draws and "intercept_predictor" not in result.attrs:
        parts.insert(0, row("intercept", draws["intercept"]))
    parts += [row(name, draws[name]) for name in posterior.parameters() if name in draws]
    for at, term in enumerate(posterior.random.levels):
        parts.append(row(f"sd(1 | {term})", draws["random_sd"][:, at]))
    return pd.concat(parts)


def _outcome_coding(attrs: Mapping[str, Any]) -> list[str]:
    if "outcome_levels" not in attrs:
        return []
    other, event = load_label(attrs["outcome_levels"])
    return [f"The event is {event!r}, against {other!r}."]


def _factor_coding(design: Design) -> list[str]:
    factors = {
        f.start: f for block in design.blocks for f in block.factors if f.coding == "contrasts"
    }
    names, levels = design.coding.columns, design.coding.levels
    references = [
        f"the mean of the levels for {names[at]}"
        if factor.sums
        else f"{levels[at][factor.omitted]!r} for {names[at]}"
        for at, factor in factors.items()
    ]
    more = ", ..." * (len(references) > _LEADING_ROWS)
    listed = ", ".join(references[:_LEADING_ROWS]) + more
    return [f"Factors are reported as differences from a reference: {listed}."] * bool(factors)


def _linear_predictor(result: Result, posterior: Posterior, design: Design) -> str:
    constants = group(result, "constant_data")
    parts = ["an intercept"] * ("intercept" in posterior.draws)
    parts += ["each predictor times its coefficient"] * bool(len(design.sources))
    parts += [f"a random intercept for each level of {term}" for term in posterior.random.levels]
    parts += ["an offset"] * ("offset" in constants)
    weighted = " Each row's log-likelihood was multiplied by its weight." * ("weights" in constants)
    return f"The linear predictor η is {' plus '.join(parts) or 0}.{weighted}"


def _scaling(attrs: Mapping[str, Any], design: Design, centred: bool) -> list[str]:
    if "standardize" not in attrs:
        return ["The result's format does not record the scaling, nor every constant of the prior."]
    if not len(design.sources):
        return []
    how = "standard deviation (with the divisor n)" if centred else "root mean square"
    scaled = "and" if attrs["standardize"] else "and each unshrunk one was"
    sentences = [
        f"The priors apply after each column was {'centred' if centred else 'left uncentred'} "
        f"{scaled} divided by its {how}. Estimates are given in the original units."
    ]
    if any(block.categorical for block in design.blocks):
        sentences.append(
            "In the fit, a shrunk term had an indicator for every level of a factor, but two "
            "levels were coded as -1/2 and 1/2 if the model also had the term without that factor. "
            "An unshrunk term had orthonormal contrasts. Columns that differ only in their levels "
            "shared one divisor, the root mean square of their own divisors."
        )
    return sentences


def _priors(attrs: Mapping[str, Any], posterior: Posterior, unshrunk: pd.Index) -> list[str]:
    def law(name: str) -> str:
        if name in attrs:
            return f"a normal prior with mean 0 and sd {attrs[name]:.4g}"
        return "a wide normal prior" if "slab_scale" in attrs else "a flat prior"

    times_sigma = "σ times " * ("sigma" in posterior.parameters())
    sentences = [f"The intercept had {law('intercept_sd')}."] * ("intercept" in posterior.draws)
    if len(unshrunk):
        sentences.append(
            f"Each coefficient of the unshrunk {listing(unshrunk)} had {law('unshrunk_sd')}."
        )
    if "sigma" in attrs:
        sentences.append(f"σ was fixed at {attrs['sigma']:g}.")
    elif "sigma_prior" in attrs:
        sentences.append(f"For the noise, {attrs['sigma_prior']}.")
    if posterior.random.levels:
        sentences.append(
            f"A term's random intercepts were normal with mean 0, and their sd was {times_sigma}a "
            f"half-Cauchy(0, {RANDOM_SD_SCALE:g}) variable."
        )
    if not attrs.get("local_scales", 1):
        return sentences
    cap = attrs.get("scale_cap", attrs.get("slab_scale"))
    sd = f"s, where 1/s² = 1/λ² + 1/{cap:.4g}² (a slab)" if cap else f"{times_sigma}λ"
    sentences.append(f"Each shrunk coefficient was normal with mean 0 and sd {sd}.")
    if "local_scales" in attrs:
        sentences.append(
            f"There were {attrs['local_scales']:,} local scales λ, one for each shrunk "
            f"{attrs['local_scales_by']}."
        )
    if penalty := attrs.get("variance_penalty"):
        sentences.append(
            f"The joint prior was multiplied by the variance penalty exp(-{penalty:.4g} Σ s²), "
            "with the sum over the local scales."
        )
    return sentences


def _decisions(attrs: Mapping[str, Any], table: pd.DataFrame) -> list[str]:
    decisions = []
    if len(constant := table.index[(table["sd"] == 0) & (table.get("inclusion", 1) != 0)]):
        decisions.append(f"Constant columns have a coefficient of 0: {listing(constant)}.")
    if "slab_scale" in attrs and attrs.get("local_scales", 1):
        decisions.append(
            f"The slab holds a standardised coefficient's prior sd below {attrs['slab_scale']:.3g}."
        )
    if "sampler_reason" in attrs:
        name = "The Gibbs sampler" if attrs["sampler"] == "gibbs" else "NUTS"
        route = f" Its route was: {attrs['route']}." if "route" in attrs else ""
        decisions.append(f"{name} ran because {attrs['sampler_reason']}.{route}")
    return decisions
