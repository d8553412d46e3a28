"""Speed for normal means."""

from functools import partial

import pandas as pd

import anhib_stan as ah

from . import peers
from .measure import ours, race, sparse_means, timed

# Our "horseshoe, Jeffreys" is the very model that the peers sample.
OURS = {
    "ours: default": {},
    "ours: horseshoe": {"prior": "horseshoe"},
    "ours: horseshoe, Jeffreys": {"prior": "horseshoe", "sigma": "jeffreys"},
}


def speed() -> list[pd.DataFrame]:
    rows = []
    for n in (100, 1000, 10_000):
        x = sparse_means(n)
        ours(ah.normal_means, x), ours(ah.normal_means, x, prior="horseshoe")
        entrants = {
            name: lambda seed, x=x, options=options: ours(ah.normal_means, x, seed=seed, **options)
            for name, options in OURS.items()
        }
        entrants["Gibbs"] = partial(peers.gibbs_chains, (x,), 20_000)
        if n <= 1000:
            entrants["textbook Stan"] = partial(peers.textbook_stan, (x,), 0.8)
            entrants["NumPyro"] = partial(peers.numpyro_chains, (x,), 0.8)
        rows += race(entrants, 3, n=n)
    return [pd.DataFrame(rows)]


def against_ashr() -> list[pd.DataFrame]:
    """The seconds for a default fit and its estimates: the median over five data sets."""
    ah.estimates(ah.normal_means(sparse_means(100)))
    rows = []
    for n in (100, 1000, 3000, 10_000, 30_000, 100_000):
        for seed in range(5):
            x = sparse_means(n, seed)
            idata, seconds = timed(ah.normal_means, x, seed=seed, progress=False)
            rows.append({"n": n, "ours": seconds + timed(ah.estimates, idata)[1]})
            if found := peers.ashr(x[:, None]):
                rows[-1]["ashr"] = found[1]
    return [pd.DataFrame(rows).groupby("n").median().reset_index()]
