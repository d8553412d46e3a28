"""Speed for regression."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import anhib_stan as ah
from anhib_stan.linear.families import FAMILIES

from . import designs, peers, regression_peers
from .measure import Chains, ours, race, regression_data
from .memory import in_new_process

_BRMS_FAMILIES = {"student_t": "student", "negative_binomial": "negbinomial"}


def entrants_of(
    data: tuple[np.ndarray, ...], *priors: str, **options: Any
) -> dict[str, Callable[[int], Chains]]:
    """An entrant for each prior, with its programs built and loaded."""
    for prior in priors:
        few = {name: x[:2000] if name == "event" else x for name, x in options.items()}
        ours(ah.regression, data[0][:2000, :30], data[1][:2000], prior=prior, draws=10, **few)
    return {
        f"ours: {prior}": lambda seed, prior=prior: ours(
            ah.regression, *data, prior=prior, seed=seed, **options
        )
        for prior in priors
    }


def speed() -> list[pd.DataFrame]:
    """Against other horseshoes, on data that all of them can fit."""
    rows = []
    for name in ("prostate", "diabetes64", "eyedata"):
        if data := regression_data(name):
            entrants: dict[str, Any] = entrants_of(data, "horseshoe", "anhib")
            entrants["Gibbs"] = partial(peers.gibbs_chains, data, 40_000)
            entrants["textbook Stan"] = partial(peers.textbook_stan, data, 0.99)
            entrants["NumPyro"] = partial(peers.numpyro_chains, data, 0.95)
            entrants["brms"] = partial(regression_peers.brms, *data, "gaussian", "y ~ .")
            rows += race(entrants, 3, data=name)
    return [pd.DataFrame(rows)]


def wide() -> list[pd.DataFrame]:
    """Against the Gibbs baseline and BGLR."""
    rows = []
    for name, iterations in {
        "100 × 500": 20_000,
        "n3finemapping": 2500,
        "riboflavin": 10_000,
    }.items():
        if data := designs.independent(100, 500) if "×" in name else regression_data(name):
            entrants: dict[str, Any] = entrants_of(data, "anhib", "horseshoe", "spike_and_slab")
            entrants["Gibbs"] = partial(peers.gibbs_chains, data, iterations)
            entrants["BGLR"] = partial(regression_peers.bayes_c, *data, 20_000)
            rows += race(entrants, 3, data=name)
    return [pd.DataFrame(rows)]


WIDE = {
    "riboflavin": partial(regression_data, "riboflavin"),
    "100 × 2,000": partial(designs.independent, 100, 2000),
    "150 × 3,000, AR(0.8)": partial(designs.autoregressive, 150, 3000, correlation=0.8),
    "1,000 × 10,000, AR(0.9)": partial(designs.autoregressive, 1000, 10_000),
}


def convergence() -> list[pd.DataFrame]:
    """The default fit of wide Gaussian data, with three seeds each."""
    rows = []
    for name, make in WIDE.items():
        if data := make():
            (fit,) = entrants_of(data, "anhib").values()
            runs = pd.DataFrame([fit(seed).row() for seed in (1, 2, 3)])
            least, median, most = runs["seconds"].sort_values()
            worst = {"R-hat": runs["R-hat"].max(), "worst ESS": runs["worst ESS"].min()}
            rows.append({"data": name, "median s": median, "least": least, "most": most} | worst)
            print(rows[-1], flush=True)
    return [pd.DataFrame(rows)]


LARGE = {
    "ovarian": (partial(regression_data, "ovarian"), "bernoulli"),
    "colon": (partial(regression_data, "colon"), "bernoulli"),
    "1,000,000 × 50": (partial(designs.independent, 10**6, 50), "gaussian"),
    "200 × 2,000, counts": (
        partial(designs.of_family, "negative_binomial", 200, 2000, 7),
        "negative_binomial",
    ),
    "2,000 × 100,000": (partial(designs.independent, 2000, 100_000), "gaussian"),
}


def large() -> list[pd.DataFrame]:
    """Our default fit, each in a new process, with its peak memory."""
    rows = [large_case(name, "anhib") for name in LARGE]
    return [pd.DataFrame(row for row in rows if row)]


def large_case(name: str, prior: str) -> dict[str, Any] | None:
    make, family = LARGE[name]

    def prepare() -> Callable[[], Any]:
        if (data := make()) is None:
            return lambda: None
        (fit,) = entrants_of(data, prior, family=family).values()
        return partial(fit, 1)

    ((chains, _, memory),) = in_new_process(prepare)
    row = chains and {"data": name, "prior": prior} | chains.row() | {"peak MB": memory}
    print(row, flush=True)
    return row


def families() -> list[pd.DataFrame]:
    """Each family at 500 × 50, against brms's horseshoe."""
    rows = []
    for family, kind in FAMILIES.items():
        options: dict[str, Any] = {}
        if "event" in kind.takes:
            X, y, options["event"] = designs.survival(500, 50, 7)
            theirs, formula = np.column_stack([options["event"], X]), "y | cens(1 - V1) ~ . - V1"
        else:
            X, y = designs.of_family(family, 500, 50, 7)
            theirs, formula = X, "y ~ ."
        if "trials" in kind.takes:
            options["trials"], formula = designs.TRIALS, f"y | trials({designs.TRIALS}) ~ ."
        entrants: dict[str, Any] = entrants_of((X, y), "anhib", family=family, **options)
        name = _BRMS_FAMILIES.get(family, family)
        entrants["brms"] = partial(regression_peers.brms, theirs, y, name, formula)
        rows += race(entrants, 1, family=family)
    return [pd.DataFrame(rows)]
