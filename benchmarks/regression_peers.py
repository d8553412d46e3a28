"""R's packages for sparse regression. Each gives None if it is not installed."""

import numpy as np

from .measure import OUTPUT, Chains
from .peers import CORES, in_r


def brms(X: np.ndarray, y: np.ndarray, family: str, formula: str, seed: int) -> Chains | None:
    """The horseshoe, at adapt_delta 0.95. The formula calls the columns V1, V2, ..."""
    OUTPUT.mkdir(parents=True, exist_ok=True)
    found = in_r(
        "brms", np.column_stack([X, y]), CORES, 0.95, seed, OUTPUT.resolve(), family, formula
    )
    if found is None:
        return None
    return Chains(found[2:].reshape(-1, CORES, 1000).transpose(1, 2, 0), found[0], int(found[1]))


def bayes_c(X: np.ndarray, y: np.ndarray, iterations: int, seed: int) -> Chains | None:
    """BGLR's spike and slab, keeping 2,000 draws of each chain."""
    found = in_r("BGLR", np.column_stack([X, y]), CORES, iterations, iterations // 2500, seed)
    return None if found is None else Chains(found[1:].reshape(CORES, -1, X.shape[1] + 1), found[0])


def glmnet(
    X: np.ndarray, y: np.ndarray, fold: np.ndarray, family: str, alpha: float, trials: int = 1
) -> np.ndarray | None:
    """Each row's linear predictor from the other folds; the lasso at alpha = 1, and ridge at 0."""
    return in_r("glmnet", np.column_stack([X, y, fold]), family, alpha, trials, "linear")


def glmnet_seconds(X: np.ndarray, y: np.ndarray) -> float | None:
    """The time of a cross-validated logistic lasso, on all rows but the first."""
    table = np.column_stack([X, y, np.arange(len(y)) == 0])
    found = in_r("glmnet", table, "binomial", 1, 1, "seconds")
    return None if found is None else float(found[0])


def glmnet_cox(
    X: np.ndarray, time: np.ndarray, event: np.ndarray, fold: np.ndarray
) -> np.ndarray | None:
    """The cross-validated lasso's coefficients without each fold, which count from 0."""
    found = in_r("glmnet", np.column_stack([event, X, time, fold + 1]), "cox", 1, 1, "beta")
    return None if found is None else found.reshape(-1, X.shape[1])


def susie(X: np.ndarray, traits: np.ndarray) -> list[np.ndarray] | None:
    """For each column of traits, a row of each predictor's set (0 for none), and of predictions."""
    found = in_r("susieR", np.column_stack([X, traits]), traits.shape[1])
    return None if found is None else np.hsplit(found.reshape(traits.shape[1], -1), [X.shape[1]])
