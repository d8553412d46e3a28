"""Ranking and stacking priors."""

import numpy as np
import pytest

import anhib_stan as ah

pytestmark = pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")


def test_sparse_data_rank_laplace_last_and_dense_data_first(rng):
    sparse = np.repeat([8.0, 0], [10, 190]) + rng.standard_normal(200)
    dense = rng.laplace(0, 2, 400) + rng.standard_normal(400)
    assert ah.compare(sparse, sigma=1, seed=1).table.index[-1] == "laplace"
    assert ah.compare(dense, ["horseshoe", "laplace"], sigma=1, seed=1).table.index[0] == "laplace"


def test_the_stacked_estimate_is_the_weighted_posterior(sparse):
    found = ah.compare(
        sparse, priors={"A": "anhib", "N": ah.NEG(), "H": "horseshoe"}, sigma=1, seed=1
    )
    tables = {label: ah.estimates(fit) for label, fit in found.fits.items()}
    expected = sum(
        weight * tables[label]["mean"] for label, weight in found.table["weight"].items()
    )
    np.testing.assert_allclose(found.estimates["mean"], expected, atol=1e-4)
    best = tables[found.table["weight"].idxmax()]
    np.testing.assert_allclose(
        found.estimates[["lower", "upper"]][:10], best[["lower", "upper"]][:10], atol=0.25
    )


def test_regressions_and_signals(plain, sparse):
    priors = ["horseshoe", "laplace"]
    assert list(ah.compare(*plain, priors=priors, seed=1).estimates.index) == list("abcdefgh")
    assert len(ah.compare(sparse, priors=priors, fit=ah.wavelet, seed=1).estimates) == 100


@pytest.mark.parametrize("priors", [["anhib"], ["anhib", "anhib"], ["anhib", "lasso"], []])
def test_bad_priors_are_refused_before_any_fit(priors, sparse, no_stan):
    with pytest.raises(ValueError, match="prior"):
        ah.compare(sparse, priors=priors)
