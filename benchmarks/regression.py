"""Speed and held-out error for regression."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.linear_model import ARDRegression, LassoCV
from sklearn.model_selection import KFold, cross_val_score

import anhib_stan as ah
from anhib_stan.sklearn import ShrinkageRegressor

from . import peers
from .calls import in_new_process
from .measure import ours, race, regression_data

USUAL = ("prostate", "diabetes64", "eyedata")


def speed() -> list[pd.DataFrame]:
    rows = []
    for name in USUAL:
        if data := regression_data(name):
            ours(ah.regression, data[0][:, :2], data[1], prior="horseshoe", draws=10)
            entrants = {
                f"ours: {prior}": lambda seed, d=data, p=prior: ours(
                    ah.regression, *d, prior=p, seed=seed
                )
                for prior in ("horseshoe", "anhib")
            }
            entrants["Gibbs"] = partial(peers.gibbs_chains, data, 40_000)
            entrants["textbook Stan"] = partial(peers.textbook_stan, data, 0.99)
            entrants["NumPyro"] = partial(peers.numpyro_chains, data, 0.95)
            entrants["brms"] = partial(peers.brms_chains, data, 0.95)
            rows += race(entrants, 3 if name != "eyedata" else 1, data=name)
    return [pd.DataFrame(rows)]


def held_out() -> list[pd.DataFrame]:
    """The mean squared error of five-fold cross-validation, over the variance of y."""
    short = {"chains": 2, "draws": 150, "random_state": 1}
    models = {prior: ShrinkageRegressor(prior, **short) for prior in ("anhib", "horseshoe")}
    models |= {"LassoCV": LassoCV(max_iter=20_000), "ARDRegression": ARDRegression()}
    settings = {"cv": KFold(5, shuffle=True, random_state=1), "scoring": "neg_mean_squared_error"}
    rows = [
        {"data": name}
        | {
            k: -cross_val_score(m, *data, **settings).mean() / np.var(data[1])
            for k, m in models.items()
        }
        for name in USUAL
        if (data := regression_data(name))
    ]
    return [pd.DataFrame(rows)]


def large() -> list[pd.DataFrame]:
    """The two data sets with thousands of predictors, at the default settings."""
    rows = []
    for name, family in (("riboflavin", "gaussian"), ("ovarian", "bernoulli")):
        if data := regression_data(name):
            chains, _, memory = in_new_process(
                lambda d=data, f=family: partial(ours, ah.regression, *d, family=f, seed=1)
            )
            rows.append(
                {"data": name, "method": "ours: anhib"} | chains.row() | {"peak MB": memory}
            )
            print(rows[-1], flush=True)
            if family == "gaussian":
                entrants = {
                    "ours: horseshoe": lambda _, d=data: ours(
                        ah.regression, *d, "horseshoe", seed=1
                    ),
                    "Gibbs": partial(peers.gibbs_chains, data, 15_000),
                }
                rows += race(entrants, 1, data=name)
    return [pd.DataFrame(rows)]
