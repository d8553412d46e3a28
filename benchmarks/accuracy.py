"""Squared error for normal means with sigma unknown, beside ashr on the same data sets."""

from typing import Any

import numpy as np
import pandas as pd

import anhib_stan as ah
from paper import designs
from paper.tables import SHORT_CHAIN

from . import peers

# Designs that the paper does not have, each of 500 means with signals of either sign.
OTHER = {
    "1% of size 6": designs.sparse(500, lambda rng: rng.choice([-6, 6], 5)),
    "10% N(0, 3²)": designs.sparse(500, lambda rng: rng.normal(0, 3, 50)),
    "10% Cauchy(0, 2)": designs.sparse(500, lambda rng: 2 * rng.standard_cauchy(50)),
    "30% Laplace(3)": designs.sparse(500, lambda rng: rng.laplace(0, 3, 150)),
}


def _errors(
    cells: dict[str, Any], priors: Any, replicates: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The mean squared error by design and method, and the study's own rows."""
    rows = ah.study(cells, priors, replicates, **SHORT_CHAIN)
    errors = rows.pivot_table("squared_error", "design", "prior", sort=False)
    for name, design in cells.items():
        drawn: list[tuple[np.ndarray, np.ndarray]] = []

        # A study of no shrinkage, only to see the data sets that the priors saw.
        def record(table: pd.DataFrame, truth: np.ndarray, drawn: list = drawn) -> dict:
            drawn.append((table["mean"].to_numpy(), truth))
            return {}

        ah.study({name: design}, [np.copy], replicates, score=record, n_jobs=1, progress=False)
        x, truth = np.transpose(drawn, (1, 2, 0))
        for components in ("normal", "halfuniform"):
            if found := peers.ashr(x, components):
                errors.loc[name, f"ashr, {components}"] = (
                    np.sum((found[0] - truth) ** 2) / replicates
                )
    return errors, rows


def against_ashr() -> list[pd.DataFrame]:
    """Over the 21 cells of Tables 2 to 4, relative to the paper's ANHIB row."""
    priors = ["nonparametric", "anhib", "spike_and_slab"]
    errors, _ = _errors(designs.MEANS, priors, 30)
    printed = designs.PRINTED.query("method == 'ANHIB'").set_index("cell")["value"]
    ratios = errors.div(printed[errors.index], axis=0)
    summary = {"geometric mean": np.exp(np.log(ratios).mean()), "worst cell": ratios.max()}
    return [pd.DataFrame(summary).reset_index()]


def zoo() -> list[pd.DataFrame]:
    """Every prior on the other designs, with the share of its selections that were wrong."""
    errors, rows = _errors(OTHER, [*ah.PRIORS, "nonparametric"], 20)
    picks = rows.groupby("prior")[["false_selected", "selected"]].sum()
    table = errors.T.round().assign(
        **{"wrong picks": (picks["false_selected"] / picks["selected"]).round(3)}
    )
    return [table.reset_index()]


def stacking(replicates: int = 4) -> list[pd.DataFrame]:
    """The error of `compare`'s stacked estimate, over that of its better member, in each design."""
    rows = []
    for name, design in (designs.MEANS | OTHER).items():
        for seed in range(replicates):
            x, theta = design(np.random.default_rng(seed))
            found = ah.compare(x, ["anhib", "nonparametric"], seed=seed, **SHORT_CHAIN)
            tables = {label: ah.estimates(fit) for label, fit in found.fits.items()}
            tables["stacked"] = found.estimates
            errors = {label: np.sum((t["mean"] - theta) ** 2) for label, t in tables.items()}
            rows.append({"design": name} | errors)
    table = pd.DataFrame(rows).groupby("design", sort=False).mean()
    ratio = table["stacked"] / table[["anhib", "nonparametric"]].min(axis=1)
    return [table.assign(ratio=ratio).reset_index()]
