"""Speed and error of tall count and 0/1 data, survival times and random intercepts."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import anhib_stan as ah
from anhib_stan.linear.families.survival import RiskSets

from . import designs, regression_peers
from .measure import DATA, Chains, ours, race, timed
from .memory import in_new_process
from .regression import entrants_of


def tall() -> list[pd.DataFrame]:
    """Other families beside the Gaussian, and a logistic fit beside the cross-validated lasso."""
    rows = []
    for family in ("gaussian", "bernoulli", "poisson"):
        data = designs.of_family(family, 5000, 50, 7)
        rows += race(entrants_of(data, "anhib", family=family), 3, data=f"{family}, 5,000 × 50")
    X, y = designs.of_family("bernoulli", 100_000, 30, 7)
    case = {"data": "bernoulli, 100,000 × 30"}
    rows += race(entrants_of((X, y), "anhib", family="bernoulli"), 3, **case)
    if found := regression_peers.glmnet_seconds(X, y):
        rows.append(case | {"method": "cv.glmnet", "seconds": found})

    def prepare(rows: int) -> Any:
        options = {"family": "bernoulli", "seed": 1, "keep_draws": False}
        return partial(ours, ah.regression, X[:rows], y[:rows], **options)

    small, large = in_new_process(partial(prepare, 3000), partial(prepare, len(y)))
    memory = {"MB of X": X.nbytes >> 20, "MB at 3,000 rows": small.megabytes, "MB": large.megabytes}
    return [pd.DataFrame(rows), pd.DataFrame([memory])]


def survival() -> list[pd.DataFrame]:
    """nki70's cross-validated partial likelihood (Verweij and van Houwelingen 1993), by split."""
    table = pd.read_csv(DATA / "nki70.csv")
    time, event = table["time"].to_numpy(), table["event"].to_numpy(float)
    X = pd.get_dummies(table.iloc[:, 2:], drop_first=True).to_numpy(float)

    def score(betas: Any, fold: np.ndarray) -> float:
        return sum(
            RiskSets(time, event, np.ones(len(X))).log_partial_likelihood(X @ beta)
            - RiskSets(time, event, 1.0 * (fold != k)).log_partial_likelihood(X @ beta)
            for k, beta in enumerate(betas)
        )

    def posterior_mean(used: np.ndarray) -> np.ndarray:
        options = {"family": "cox", "event": event[used], "chains": 2, "draws": 500, "seed": 1}
        return ah.estimates(ah.regression(X[used], time[used], **options))["mean"].to_numpy()

    rows = []
    for split in range(2):
        fold = np.random.default_rng(split).permutation(len(X)) % 10
        row = {"split": split, "no predictors": score(np.zeros((10, X.shape[1])), fold)}
        row["anhib"] = score([posterior_mean(fold != k) for k in range(10)], fold)
        if (betas := regression_peers.glmnet_cox(X, time, event, fold)) is not None:
            row["lasso"] = score(betas, fold)
        rows.append(row)
    speed = []
    for name, data in {
        "nki70": (X, time, event),
        "120 × 600": designs.survival(120, 600, 7),
    }.items():
        speed += race(entrants_of(data[:2], "anhib", family="cox", event=data[2]), 3, data=name)
    return [pd.DataFrame(rows), pd.DataFrame(speed)]


def intercepts() -> list[pd.DataFrame]:
    """guimmun, with mothers and communities, beside brms's horseshoe on the same columns."""
    table = pd.read_csv(DATA / "guimmun.csv", dtype={"ord": str})
    X = pd.get_dummies(table.drop(columns=["kid", "immun"]), drop_first=True).astype(float)
    X.iloc[:, 2:] = (X - X.mean()).iloc[:, 2:] / X.std().iloc[2:]
    data = X.set_axis([f"V{at + 1}" for at in range(X.shape[1])], axis=1)
    formula = f"y ~ {' + '.join(data.columns[2:])} + (1 | V1) + (1 | V2)"
    y, means = 1.0 * (table["immun"] == "Y"), {}

    def noting(name: str, chains: Chains | None) -> Chains | None:
        if chains:
            means[name] = chains.draws.mean(axis=(0, 1)), chains.draws.std(axis=(0, 1))
        return chains

    def our_fit(prior: str, seed: int) -> Chains | None:
        options = {"family": "bernoulli", "seed": seed, "progress": False}
        fit, seconds = timed(ah.regression, formula, data.assign(y=y), prior, **options)
        posterior = fit["posterior"]
        draws = np.dstack([posterior["tau"], posterior["random_sd"], posterior["beta"]])
        return noting(prior, Chains(draws, seconds))

    entrants: dict[str, Any] = {f"ours: {p}": partial(our_fit, p) for p in ("anhib", "horseshoe")}
    entrants["brms"] = lambda seed: noting(
        "brms", regression_peers.brms(data.to_numpy(), y, "bernoulli", formula, seed)
    )
    speed = pd.DataFrame(race(entrants, 1))
    agreement = {"parameter": ["sd of mom", "sd of comm", *X.columns[2:]]}
    for name, (mean, sd) in means.items():
        agreement |= {name: mean[1:], f"{name}, sd": sd[1:]}
    return [speed, pd.DataFrame(agreement)]


def levels() -> list[pd.DataFrame]:
    """The seconds of two chains of 250 draws, with five rows for each level."""
    rows = []
    for count in (20, 250, 1000, 5000, 20_000):
        rng, g = np.random.default_rng(7), np.repeat(np.arange(count), 5)
        data = pd.DataFrame({"g": g, "x": rng.standard_normal(len(g))})
        linear = data["x"].to_numpy() / 2 + rng.standard_normal(count)[g]
        rows.append({"levels": count})
        for family, term in (
            ("gaussian", "(1 | g)"),
            ("bernoulli", "(1 | g)"),
            ("gaussian", "C(g)"),
        ):
            data["y"] = designs.outcome(family, linear, rng)
            options = {"family": family, "chains": 2, "draws": 250, "seed": 1, "keep_draws": False}
            rows[-1][f"{family}, {term}"] = timed(
                ah.regression, f"y ~ x + {term}", data, **options
            )[1]
    # The first row loads the programs.
    return [pd.DataFrame(rows[1:])]
