"""Clocks, effective sample sizes and data that the benchmarks share."""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from anhib_stan.backend.diagnostics import rhat_and_ess
from anhib_stan.result import Result

OUTPUT = Path("build", "bench")
DATA = Path(os.environ.get("ANHIB_STAN_DATA", "../shared/data"))
# The Gibbs baseline stores this many means, so every method is judged on as many.
KEPT_MEANS = 20


class Chains(NamedTuple):
    """Draws with axes (chain, draw, parameter), and what they cost."""

    draws: np.ndarray
    seconds: float
    divergences: int = 0

    def row(self) -> dict[str, float]:
        rhat, ess = rhat_and_ess(self.draws)
        return {
            "seconds": self.seconds,
            "divergences": self.divergences,
            "R-hat": rhat.max(),
            "worst ESS": round(ess.min()),
            "ESS/s": ess.min() / self.seconds,
        }


def timed(call: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(*arguments, **options), time.perf_counter() - start


def ours(fit: Callable[..., Result], *data: Any, **options: Any) -> Chains:
    """The whole Python call, judged on every hyperparameter, sigma, and beta or the kept means."""

    def with_draws() -> Result:
        idata = fit(*data, progress=False, **options)
        # Draws of the means are made when they are first read.
        for values in idata["posterior"].values():
            values.to_numpy()
        return idata

    idata, seconds = timed(with_draws)
    posterior = idata["posterior"].isel(unit=slice(KEPT_MEANS), missing_dims="ignore")
    parts = [values.to_numpy().reshape(*values.shape[:2], -1) for values in posterior.values()]
    return Chains(np.concatenate(parts, 2), seconds, int(idata["sample_stats"]["diverging"].sum()))


def race(
    entrants: dict[str, Callable[[int], Chains | None]], repeats: int, **case: Any
) -> list[dict]:
    """A row for each entrant. One that takes under 10 s gets the median of several seeds."""
    rows = []
    for name, run in entrants.items():
        if (first := run(1)) is not None:
            more = [run(seed) for seed in range(2, repeats + 1) if first.seconds < 10]
            runs = sorted((c.row() for c in [first, *more]), key=lambda row: row["ESS/s"])
            rows.append(case | {"method": name} | runs[len(runs) // 2])
            print(rows[-1], flush=True)
    return rows


def regression_data(name: str) -> tuple[np.ndarray, np.ndarray] | None:
    """Standardised predictors and the response, or None if the file is absent."""
    if not (paths := list(DATA.glob(f"{name}.csv*"))):
        print(f"Skipping {name}, which is not in {DATA}.")
        return None
    table = pd.read_csv(paths[0]).drop(columns="train", errors="ignore").to_numpy(float)
    # These are raw intensities.
    X = np.log(table[:, :-1]) if name == "colon" else table[:, :-1]
    return (X - X.mean(axis=0)) / X.std(axis=0), table[:, -1]


def sparse_means(n: int, seed: int = 7) -> np.ndarray:
    """Unit noise, and in one value of 20 a signal of 4 times Student's t(3)."""
    rng = np.random.default_rng([seed, n])
    return (np.arange(n) % 20 == 0) * 4 * rng.standard_t(3, n) + rng.standard_normal(n)
