"""Selection with estimated errors, coverage, groups, and two real gene tables beside ashr."""

import itertools

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

import anhib_stan as ah
from paper.tables import SHORT_CHAIN

from . import peers
from .measure import DATA, timed

QUICK = SHORT_CHAIN | {"seed": 1, "keep_draws": False, "progress": False}
EFFECTS = {
    "N(0, 1)": lambda rng, n: rng.standard_normal(n),
    "N(0, 3²)": lambda rng, n: rng.normal(0, 3, n),
    "t(3)": lambda rng, n: rng.standard_t(3, n),
    "10% N(0, 3²)": lambda rng, n: rng.normal(0, 3, n) * (rng.random(n) < 0.1),
}
# The true variances.
VARIANCES = {
    "equal": lambda rng: np.ones(5000),
    "lognormal": lambda rng: np.exp(rng.standard_normal(5000)),
    "inverse χ²(4)": lambda rng: 4 / rng.chisquare(4, 5000),
}


def moderated_t(x: np.ndarray, se: np.ndarray, df: int) -> np.ndarray:
    """The p-values of Smyth's statistic, written apart from the package's own moderation."""
    logs = np.log(se**2) - special.digamma(df / 2) + np.log(df / 2)
    excess = max(logs.var(ddof=1) - special.polygamma(1, df / 2), 1e-6)
    half = optimize.brentq(lambda a: special.polygamma(1, a) - excess, 1e-3, 1e7)
    typical = np.exp(logs.mean() + special.digamma(half) - np.log(half))
    t = x / np.sqrt((2 * half * typical + df * se**2) / (2 * half + df))
    return 2 * stats.t.sf(np.abs(t), 2 * half + df)


def picks(df: int, variances: str, seed: int, prior: str = "anhib") -> dict[str, int]:
    """Among 5,000 means, a tenth of them N(0, 3^2): the default rule's picks, how many are true,
    and a moderated t test's true picks: among as many, and at a false discovery rate of 5%.
    """
    rng = np.random.default_rng([df, seed])
    theta, sd = rng.normal(0, 3, 5000) * (np.arange(5000) < 500), VARIANCES[variances](rng) ** 0.5
    x, se = theta + sd * rng.standard_normal(5000), sd * np.sqrt(rng.chisquare(df, 5000) / df)
    fit = ah.normal_means(x, prior, se, df=df, **QUICK)
    picked, right = ah.select(fit).to_numpy(), x * theta > 0
    p = moderated_t(x, se, df)
    return {
        "picks": picked.sum(),
        "true": right[picked].sum(),
        "t test": right[np.argsort(p)[: picked.sum()]].sum(),
        "t test at 5%": right[stats.false_discovery_control(p) <= 0.05].sum(),
    }


def selection(replicates: int = 20) -> list[pd.DataFrame]:
    """`picks`, summed over data sets."""
    cases = itertools.product((2, 4, 10), VARIANCES, range(replicates))
    rows = [{"df": df, "variances": law} | picks(df, law, seed) for df, law, seed in cases]
    table = pd.DataFrame(rows).groupby(["df", "variances"], sort=False).sum()
    return [table.assign(wrong=(1 - table["true"] / table["picks"]).round(3)).reset_index()]


def covered(prior: str, effects: str, n: int, seed: int) -> float:
    """The share of the effects that 95% intervals cover, with sigma known."""
    rng = np.random.default_rng([n, seed])
    theta = EFFECTS[effects](rng, n)
    table = ah.estimates(ah.normal_means(theta + rng.standard_normal(n), prior, 1, **QUICK))
    return float(np.mean((table["lower"] <= theta) & (theta <= table["upper"])))


def coverage() -> list[pd.DataFrame]:
    """`covered`, averaged over 100, 40 and 3 data sets."""
    rows = [
        {"prior": prior, "effects": effects}
        | {
            f"n = {n:,}": np.mean([covered(prior, effects, n, seed) for seed in range(sets)])
            for n, sets in {50: 100, 200: 40, 5000: 3}.items()
        }
        for prior, effects in itertools.product(("anhib", "nonparametric"), EFFECTS)
    ]
    return [pd.DataFrame(rows).round(3)]


def group_errors(groups: int, spread: float, seed: int) -> dict[str, float]:
    """Squared errors for 2,000 means, whose groups differ in their share of N(0, 3^2) signals.

    The log odds of a signal are -1.5, plus `spread` times evenly spaced normal quantiles.
    """
    rng = np.random.default_rng([groups, seed])
    group = np.arange(2000) % groups
    share = special.expit(-1.5 + spread * special.ndtri((group + 0.5) / groups))
    theta = rng.normal(0, 3, 2000) * (rng.random(2000) < share)
    x = theta + rng.standard_normal(2000)

    def error(at: np.ndarray, labels: np.ndarray | None = None) -> float:
        table = ah.estimates(ah.normal_means(x[at], sigma=1, groups=labels, **QUICK))
        return float(np.sum((table["mean"] - theta[at]) ** 2))

    # Fits of four values each take long, and are far behind unless the groups differ much.
    apart = groups < 500 or spread > 1
    separate = sum(error(group == g) for g in range(groups)) if apart else np.nan
    return {"ours": error(group >= 0, group), "pooled": error(group >= 0), "separate": separate}


def grouping(replicates: int = 3) -> list[pd.DataFrame]:
    """`group_errors` over those of the better of pooled and separate fits."""
    spreads = {"alike": 0, "slightly different": 0.5, "very different": 3}
    cases = itertools.product((2, 10, 50, 500), spreads, range(replicates))
    rows = [{"groups": g, "are": s} | group_errors(g, spreads[s], seed) for g, s, seed in cases]
    table = pd.DataFrame(rows).groupby(["groups", "are"], sort=False).mean()
    ratio = table["ours"] / table[["pooled", "separate"]].min(axis=1)
    return [table.round().assign(ratio=ratio.round(3)).reset_index()]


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
