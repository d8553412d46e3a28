"""The table of estimates for normal means."""

import numpy as np
import pandas as pd

from ..labels import decode_labels
from ..mixture.normals import Mixture
from ..mixture.posterior import summarize, summarize_exactly
from ..result import Result, group


def estimates_table(result: Result, prob: float) -> pd.DataFrame:
    """A row for each mean, in the user's units."""
    mixture = Mixture.from_dataset(group(result, "mixture"))
    constants = group(result, "constant_data")
    origin, unit = result.attrs["origin"], result.attrs["noise_scale"]
    z = (group(result, "observed_data")["x"].to_numpy() - origin) / unit
    se = constants["se"].to_numpy() / unit if "se" in constants else None
    summary = summarize(mixture, z, se, prob)

    # An interval's end often lies in the peak, where only the lfsr says on which side.
    center = mixture.shift.mean()
    covers = summary["lfsr"] > (1 - prob) / 2
    np.minimum(summary["lower"], center, out=summary["lower"], where=covers)
    np.maximum(summary["upper"], center, out=summary["upper"], where=covers)
    for name in ("mean", "lower", "upper"):
        summary[name] = origin + unit * summary[name]
    summary["sd"] *= unit

    table = pd.DataFrame(summary, index=decode_labels(constants, "unit"), copy=False)
    at_zero = summarize_exactly(mixture, np.array([center]), None if se is None else se.min()[None])
    table.attrs = {
        "center": float(origin + unit * center),
        "shrinkage_at_zero": float(at_zero["shrinkage"][0]),
    }
    return table
