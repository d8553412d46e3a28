"""The paper's experiments. Designs are named after the cells of printed.csv."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import pywt

import anhib_stan as ah
from anhib_stan.simulation import Design

PRINTED = pd.read_csv(Path(__file__).with_name("printed.csv"))
PRIORS = {
    "ANHIB": ah.ANHIB(),
    "HS": ah.Horseshoe(),
    "SB": ah.StrawdermanBerger(),
    "NEG(1/4,1)": ah.NEG(gamma=0.25),
    "NEG(3/4,1)": ah.NEG(gamma=0.75),
    "DE": ah.Laplace(),
}
NOISE_LEVELS = (0.1, 0.2, 0.4)


def sparse(n: int, signals: Callable[[np.random.Generator], np.ndarray]) -> Design:
    """n means with unit noise, all 0 but for the signals."""

    def design(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        drawn = signals(rng)
        theta = np.pad(np.asarray(drawn, float), (0, n - len(drawn)))
        return theta + rng.standard_normal(n), theta

    return design


MEANS = {
    **{
        f"size={size} percent={k}": sparse(100, lambda _, k=k, size=size: np.full(k, size))
        for size in (2, 5, 8)
        for k in (5, 10, 20)
    },
    **{f"A={A}": sparse(1000, lambda _, A=A: np.repeat([10, A], [10, 90])) for A in range(2, 8)},
    **{
        f"scale={c} percent={k}": sparse(100, lambda rng, k=k, c=c: c * rng.standard_t(3, k))
        for c in (3, 6)
        for k in (5, 10, 20)
    },
}


def ecg(readings: np.ndarray, details_only: bool) -> dict[str, Design]:
    """Table 5. The paper triples signal and noise, and counts the error in the details alone."""
    f = 3 * (readings[:256] - readings[:256].mean())

    def view(y: np.ndarray) -> np.ndarray:
        if not details_only:
            return y
        return np.concatenate(pywt.wavedec(np.roll(y, -3), "sym4", "periodization", 5)[1:])

    def design(sigma: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        return view(f + 3 * sigma * rng.standard_normal(256)), view(f)

    return {f"sigma={sigma}": functools.partial(design, sigma) for sigma in NOISE_LEVELS}


def prostate(table: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series, pd.DataFrame, pd.Series]:
    """Table 6's training and test sets, standardised over all 97 rows."""
    X, train = table.drop(columns=["lpsa", "train"]), table["train"].astype(bool)
    X = (X - X.mean()) / X.std()
    return X[train], table["lpsa"][train], X[~train], table["lpsa"][~train]
