"""Error, calibration and credible sets for regression."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, xlogy

import anhib_stan as ah
from anhib_stan.linear.families import FAMILIES

from . import designs, regression_peers
from .measure import regression_data

# Means and intervals settle long before the tails of every coefficient do.
SHORT = {"chains": 2, "draws": 500, "keep_draws": False, "progress": False}


def _fit(X: Any, y: Any, seed: int, **options: Any) -> Any:
    return ah.regression(X, y, seed=seed, **SHORT | options)


def _covered(table: pd.DataFrame, y: np.ndarray) -> float:
    return float(np.mean((table["lower"] <= y) & (y <= table["upper"])))


def held_out(
    names: tuple[str, ...] = (
        "prostate",
        "diabetes64",
        "eyedata",
        "riboflavin",
        "ovarian",
        "colon",
    ),
) -> list[pd.DataFrame]:
    """Ten-fold cross-validation: squared error over the variance of y, or log loss."""
    rows = []
    for name in names:
        if not (data := regression_data(name)):
            continue
        X, y = data
        binary, fold = len(np.unique(y)) == 2, np.random.default_rng(1).permutation(len(y)) % 10 + 1
        found, family = {"anhib": np.empty(len(y))}, "bernoulli" if binary else "gaussian"
        for k in range(1, 11):
            fit = _fit(X[fold != k], y[fold != k], k, family=family, draws=250)
            found["anhib"][fold == k] = ah.predict(fit, X[fold == k])["mean"]
        for method, alpha in {"lasso": 1, "ridge": 0}.items():
            linear = regression_peers.glmnet(
                X, y, fold, "binomial" if binary else "gaussian", alpha
            )
            if linear is not None:
                found[method] = expit(linear) if binary else linear
        masked = np.where(fold[:, None] == np.arange(1, 11), np.nan, y[:, None])
        if susie := regression_peers.susie(X, masked):
            # susieR has no 0/1 outcome, so its linear fit is read as a probability.
            found["susieR"] = susie[1][fold - 1, np.arange(len(y))].clip(
                *(0.02, 0.98) if binary else (None, None)
            )
        rows.append(
            {"data": name}
            | {
                method: -np.mean(xlogy(y, f) + xlogy(1 - y, 1 - f))
                if binary
                else np.mean((y - f) ** 2) / y.var()
                for method, f in found.items()
            }
        )
        print(rows[-1], flush=True)
    return [pd.DataFrame(rows)]


def noise() -> list[pd.DataFrame]:
    """The median sigma, which is truly 1, and the coverage of 90% intervals, over 16 data sets."""
    rows = []
    for name, (n, design) in designs.NOISE.items():
        found = []
        for seed in range(16):
            X, y = design(np.random.default_rng(seed), n + 500)
            fit = _fit(X[:n], y[:n], seed)
            found.append(
                [
                    float(fit["posterior"]["sigma"].median()),
                    _covered(ah.predict(fit, X[n:], 0.9), y[n:]),
                ]
            )
        sigma, covered = np.transpose(found)
        rows.append(
            {
                "design": name,
                "median σ̂": np.median(sigma),
                "lowest": sigma.min(),
                "highest": sigma.max(),
                "coverage": covered.mean(),
            }
        )
        print(rows[-1], flush=True)
    return [pd.DataFrame(rows)]


def fine_mapping() -> list[pd.DataFrame]:
    """30 traits on real genotypes, each with three effects that explain a fifth of its variance."""
    if not (data := regression_data("n3finemapping")):
        return []
    X, rng = data[0], np.random.default_rng(7)
    causes = [rng.choice(X.shape[1], 3, replace=False) for _ in range(30)]
    signals = np.column_stack([X[:, at] @ rng.normal(0, 0.6, 3) for at in causes])
    traits = signals + 2 * signals.std(axis=0) * rng.standard_normal(signals.shape)
    sets: dict[str, list[list[np.ndarray]]] = {"anhib": []}
    for seed, y in enumerate(traits.T):
        table = ah.credible_sets(_fit(X, y, seed))
        sets["anhib"].append(
            [members.to_numpy() for _, members in table.groupby("set")["position"]]
        )
    if susie := regression_peers.susie(X, traits):
        sets["susieR"] = [
            [np.flatnonzero(row == k) for k in np.unique(row[row > 0])] for row in susie[0]
        ]
    rows = []
    for method, found in sets.items():
        hits = [
            [np.isin(truth, members) for members in each]
            for each, truth in zip(found, causes, strict=True)
        ]
        rows.append(
            {
                "method": method,
                "sets": sum(map(len, found)),
                "share with an effect": np.mean([hit.any() for each in hits for hit in each]),
                "effects found of 90": sum(np.any(each, axis=0).sum() for each in hits),
                "median size": np.median([len(members) for each in found for members in each]),
            }
        )
    return [pd.DataFrame(rows)]


def _deviance(family: str, y: np.ndarray, mean: np.ndarray) -> float:
    """The mean deviance under the family and the parameters that made the data."""
    if family == "gaussian":
        return float(np.mean((y - mean) ** 2))
    if family == "student_t":
        return float(np.mean(5 * np.log1p((y - mean) ** 2 / 4)))
    trials = designs.TRIALS if family == "binomial" else 1
    rest = {
        "poisson": lambda: mean - y,
        "negative_binomial": lambda: xlogy(y + 2, (mean + 2) / (y + 2)),
    }.get(family, lambda: xlogy(trials - y, (trials - y) / (trials - mean)))()
    return float(2 * np.mean(xlogy(y, y / mean) + rest))


def families() -> list[pd.DataFrame]:
    """Eight data sets of 200 × 50 for each family, each judged on 2,000 new rows."""
    rows, fold = [], 1 * (np.arange(2200) >= 200)
    for family, kind in FAMILIES.items():
        if "event" in kind.takes:
            continue
        options = {"trials": designs.TRIALS} if "trials" in kind.takes else {}
        link = {
            "gaussian": "gaussian",
            "student_t": "gaussian",
            "bernoulli": "binomial",
            "binomial": "binomial",
        }.get(family, "poisson")
        for seed in range(8):
            X, y = designs.of_family(family, 2200, 50, seed)
            fit = _fit(X[:200], y[:200], seed, family=family, **options)
            table = ah.predict(fit, X[200:], 0.9, "observation", **options)
            rows.append(
                {
                    "family": family,
                    "coverage": _covered(table, y[200:]),
                    "deviance": _deviance(family, y[200:], table["mean"].to_numpy()),
                }
            )
            linear = regression_peers.glmnet(X, y, fold, link, 1, options.get("trials", 1))
            if linear is not None:
                rows[-1]["glmnet's"] = _deviance(
                    family, y[200:], kind.mean(linear[200:], options.get("trials", 1))
                )
    return [pd.DataFrame(rows).groupby("family", sort=False).mean().reset_index(), _groups()]


def _groups() -> pd.DataFrame:
    """The squared error of beta at 100 × 100, where one group of ten has N(0, 0.4²) effects."""
    errors = []
    for seed in range(16):
        rng = np.random.default_rng(seed)
        X, beta = rng.standard_normal((100, 100)), np.pad(rng.normal(0, 0.4, 10), (0, 90))
        y = X @ beta + rng.standard_normal(100)
        fits = {
            "without groups": _fit(X, y, seed),
            "with groups": _fit(X, y, seed, groups=np.arange(100) // 10),
        }
        errors.append(
            {name: np.sum((ah.estimates(fit)["mean"] - beta) ** 2) for name, fit in fits.items()}
        )
    return pd.DataFrame(errors).mean().to_frame().T
