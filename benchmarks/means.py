"""Speed for normal means."""

from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pywt

import anhib_stan as ah

from . import peers
from .measure import OUTPUT, ours, race, sparse_means, timed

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


def scaling() -> list[pd.DataFrame]:
    """The seconds for a fit and its estimates, against size."""
    rng = np.random.default_rng(7)

    def signal(n: int) -> np.ndarray:
        return 20 * pywt.data.demo_signal("Doppler", n)[:n] + rng.standard_normal(n)

    def tall(n: int) -> tuple[np.ndarray, np.ndarray]:
        X = rng.standard_normal((n, 50))
        return X, X[:, :3] @ [2, -1, 0.5] + rng.standard_normal(n)

    fits = {
        "normal means": (ah.normal_means, lambda n: [sparse_means(n)]),
        "wavelet": (ah.wavelet, lambda n: [signal(n)]),
        "regression, p = 50": (ah.regression, tall),
    }
    rows = []
    for n in (100, 100, 1000, 10_000, 100_000, 1_000_000):
        rows.append({"n": n})
        for name, (fit, make) in fits.items():
            data = make(n)
            idata, seconds = timed(fit, *data, seed=1, progress=False)
            rows[-1][name] = seconds + timed(ah.estimates, idata)[1]
        if found := peers.ashr(sparse_means(n)[:, None]):
            rows[-1]["ashr"] = found[1]
    # The first row only warmed up.
    table = pd.DataFrame(rows[1:])
    table.plot(x="n", loglog=True, marker="o", ylabel="seconds", grid=True, figsize=(6.5, 4))
    plt.savefig(OUTPUT / "scaling.png", dpi=100, bbox_inches="tight")
    return [table]
