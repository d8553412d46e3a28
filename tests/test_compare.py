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


def test_the_weights_maximise_the_leave_one_out_score(rng):
    # Neither prior alone suits a few large values among many moderate ones.
    x = np.r_[np.full(5, 30.0), rng.laplace(0, 1.5, 195)] + rng.standard_normal(200)
    priors = {"light": ah.Laplace(tau=1.5), "heavy": ah.Horseshoe(tau=0.05)}
    found = ah.compare(x, priors=priors, sigma=1, seed=1)
    light, heavy = (
        np.exp(found.fits[label]["log_likelihood"]["x"].to_numpy()[0, 0]) for label in priors
    )
    grid = np.linspace(0.001, 0.999, 999)[:, None]
    best = grid[np.log(grid * light + (1 - grid) * heavy).sum(axis=1).argmax(), 0]
    assert 0.1 < best < 0.95
    assert found.table.loc["light", "weight"] == pytest.approx(best, abs=0.005)
    assert found.table["weight"].sum() == pytest.approx(1)
    elpd = found.table.filter(regex="^elpd(_loo)?$").squeeze()
    assert elpd["heavy"] == pytest.approx(np.log(heavy).sum(), abs=0.5)


def test_regressions_rank_a_prior_that_forbids_the_signals_last(plain):
    priors = {"tight": ah.Laplace(tau=0.02), "horseshoe": "horseshoe"}
    found = ah.compare(*plain, priors=priors, seed=1)
    assert list(found.table.index) == ["horseshoe", "tight"]
    assert found.table.loc["horseshoe", "weight"] > 0.9
    assert list(found.estimates.index) == list("abcdefgh")
    np.testing.assert_allclose(found.estimates["mean"], [3, -2, 0, 0, 0, 0, 0, 0], atol=0.4)


def test_signals_rank_the_sparse_prior_first_and_are_denoised(rng):
    f = np.repeat([0.0, 12, -6, 3], [50, 71, 100, 35])
    found = ah.compare(
        f + rng.standard_normal(256), priors=["laplace", "horseshoe"], fit=ah.wavelet, seed=1
    )
    table = found.estimates
    assert found.table.index[0] == "horseshoe"
    assert np.mean((table["mean"] - f) ** 2) < 0.45
    assert np.mean((table["lower"] < f) & (f < table["upper"])) > 0.9
    assert (table["upper"] - table["lower"]).median() < 3


@pytest.mark.parametrize("priors", [["anhib"], ["anhib", "anhib"], ["anhib", "lasso"], []])
def test_bad_priors_are_refused_before_any_fit(priors, sparse, no_stan):
    with pytest.raises(ValueError, match="prior"):
        ah.compare(sparse, priors=priors)
