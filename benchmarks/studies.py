"""Selection with estimated errors, and two real gene tables beside ashr."""

import itertools

import numpy as np
import pandas as pd
from scipy import optimize, special

import anhib_stan as ah
from paper.tables import SHORT_CHAIN

from . import peers
from .measure import DATA, timed

# The true variances.
VARIANCES = {
    "equal": lambda rng: np.ones(5000),
    "lognormal": lambda rng: np.exp(rng.standard_normal(5000)),
    "inverse χ²(4)": lambda rng: 4 / rng.chisquare(4, 5000),
}


def moderated_t(x: np.ndarray, se: np.ndarray, df: int) -> np.ndarray:
    """Smyth's statistic, written apart from the package's own moderation."""
    logs = np.log(se**2) - special.digamma(df / 2) + np.log(df / 2)
    excess = max(logs.var(ddof=1) - special.polygamma(1, df / 2), 1e-6)
    half = optimize.brentq(lambda a: special.polygamma(1, a) - excess, 1e-3, 1e7)
    typical = np.exp(logs.mean() + special.digamma(half) - np.log(half))
    return x / np.sqrt((2 * half * typical + df * se**2) / (2 * half + df))


def picks(df: int, variances: str, seed: int) -> dict[str, int]:
    """Among 5,000 means, a tenth of them N(0, 3^2): the default rule's picks, how many are true,
    and how many are among the same number from a moderated t test.
    """
    rng = np.random.default_rng([df, seed])
    theta, sd = rng.normal(0, 3, 5000) * (np.arange(5000) < 500), VARIANCES[variances](rng) ** 0.5
    x, se = theta + sd * rng.standard_normal(5000), sd * np.sqrt(rng.chisquare(df, 5000) / df)
    fit = ah.normal_means(x, sigma=se, df=df, seed=1, keep_draws=False, **SHORT_CHAIN)
    picked, right = ah.select(fit).to_numpy(), x * theta > 0
    ranked = np.argsort(-np.abs(moderated_t(x, se, df)))[: picked.sum()]
    return {"picks": picked.sum(), "true": right[picked].sum(), "t test": right[ranked].sum()}


def selection(replicates: int = 20) -> list[pd.DataFrame]:
    """`picks`, summed over data sets."""
    cases = itertools.product((2, 4, 10), VARIANCES, range(replicates))
    rows = [{"df": df, "variances": law} | picks(df, law, seed) for df, law, seed in cases]
    table = pd.DataFrame(rows).groupby(["df", "variances"], sort=False).sum()
    return [table.assign(wrong=(1 - table["true"] / table["picks"]).round(3)).reset_index()]


def genes() -> list[pd.DataFrame]:
    """Seconds for a fit with an estimated centre and its table, and picks at an lfsr of 0.05."""
    ah.estimates(ah.normal_means([0.0, 5], sigma=1))
    rows = []
    columns = {"macrophage_deseq2": ("log2FoldChange", "lfcSE"), "choe_de": ("estimate", "se")}
    for name, (value, error) in columns.items():
        if not (DATA / f"{name}.csv.gz").is_file():
            print(f"Skipping {name}, which is not in {DATA}.")
            continue
        table = pd.read_csv(DATA / f"{name}.csv.gz")
        x, se, df = table[value], table[error], table["df"][0] if "df" in table else None
        fit, seconds = timed(ah.normal_means, x, sigma=se, df=df, center="estimate", seed=1)
        ours, more = timed(ah.estimates, fit)
        found = {"ours": (ours["lfsr"].to_numpy(), seconds + more)}
        if theirs := peers.ashr_study(x, se, df):
            found["ashr"] = theirs
        for method, (lfsr, seconds) in found.items():
            rows.append({"data": name, "method": method, "seconds": seconds})
            rows[-1]["picks"] = np.sum(lfsr <= 0.05)
            if "spiked" in table:
                rows[-1]["true"] = table["spiked"][lfsr <= 0.05].sum()
    return [pd.DataFrame(rows)]
