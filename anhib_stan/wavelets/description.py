"""What `summary` says of a wavelet fit."""

import numpy as np

from ..description import Description
from ..result import Result, group
from .table import shrinkage_by_level

_PRIORS = {
    "none": "one prior for all details",
    "level": "hyperparameters by level",
    "neighbors": "a prior for each detail that is centred and scaled by its neighbours",
}


def is_posterior(result: Result) -> bool:
    """Whether the fit is the posterior of one model of y. Otherwise it is a pseudo-posterior."""
    attrs, y = result.attrs, group(result, "observed_data")["y"]
    lengths = [length for dim, length in y.sizes.items() if dim != "channel"]
    orthogonal = attrs["boundary"] == "periodic" and not np.mod(lengths, 2 ** attrs["levels"]).any()
    independent = attrs["adapt"] != "neighbors" and not attrs["invariant"]
    # Earlier formats do not record this.
    return bool(orthogonal and independent and attrs.get("plain_noise", 0))


def describe(result: Result) -> Description:
    attrs, y = result.attrs, group(result, "observed_data")["y"]
    size = " by ".join(f"{length:,}" for dim, length in y.sizes.items() if dim != "channel")
    data = f"{size} {'points' if 'time' in y.dims else 'pixels'}"
    if "channel" in y.dims:
        data += f" in each of {y.sizes['channel']} channels"
    if missing := int(y.isnull().sum()):
        data += f", with {missing:,} missing"
    counts = "counts" in group(result, "signal")
    noise = "Poisson" if counts else f"Gaussian, {attrs.get('noise', 'white')}"
    shifts = "averaged over all shifts" if attrs["invariant"] else "in one shift"
    ends = "periodic" if attrs["boundary"] == "periodic" else "reflected"
    transform = f"{attrs['wavelet']} to level {attrs['levels']}, with {ends} ends, {shifts}"
    kind = "a posterior" if is_posterior(result) else "a pseudo-posterior"
    prior = _PRIORS[attrs["adapt"]]
    model = {"Noise": noise, "Wavelets": transform, "Details": prior, "Result": kind}

    decisions = [
        f"The probability that the noise is {name} is {attrs[f'probability_{name}']:.2f}."
        for name in ("correlated", "varying")
        if f"probability_{name}" in attrs
    ]
    if counts and attrs["family"] != "poisson":
        decisions.append(
            "The data are counts whose variance is their mean, so are taken as Poisson."
        )
    if not attrs.get("placed_by_index", 1):
        decisions.append("The index does not hold times, so the rows were taken in order.")
    if attrs.get("principal_components"):
        decisions.append("The channels' principal components are sparser, so those were shrunk.")
    table = shrinkage_by_level(result)
    if "noise" in attrs:
        squares = group(result, "noise")["sd_by_level"].to_numpy().reshape(-1, len(table)) ** 2
        table["noise_sd"] = np.sqrt(squares.mean(axis=0))
    methods = (
        f"The data ({data}) were modelled as a signal plus noise ({noise}). The transform was "
        f"{transform}. Its details were shrunk as normal means (Donoho and Johnstone 1994), with "
        f"{prior}. The scaling coefficients were not shrunk. The result is {kind}."
    )
    source = "Donoho and Johnstone (1994). Ideal spatial adaptation by wavelet shrinkage. "
    references = [source + "Biometrika 81, 425-455."]
    return Description("Wavelet denoising", data, model, decisions, table, methods, references)
