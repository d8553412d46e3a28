"""Ranking and stacking priors and formulas."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from conftest import public
from scipy import stats

import anhib_stan as ah

pytestmark = pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")


def test_sparse_data_rank_laplace_last_and_dense_data_first(rng):
    sparse = np.repeat([8.0, 0], [10, 190]) + rng.standard_normal(200)
    dense = rng.laplace(0, 2, 400) + rng.standard_normal(400)
    assert ah.compare(sparse, sigma=1, seed=1).table.index[-1] == "laplace"
    assert ah.compare(dense, ["horseshoe", "laplace"], sigma=1, seed=1).table.index[0] == "laplace"


def test_the_stacked_estimate_is_the_weighted_posterior(sparse):
    found = ah.compare(
        sparse, priors={"A": "anhib", "L": "laplace", "H": "horseshoe"}, sigma=1, seed=1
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
    found = ah.compare(*plain, priors=priors, sampler="gibbs", seed=1)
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


def test_formulas_are_fitted_to_the_same_rows_and_stacked(rng):
    data = pd.DataFrame({"x": rng.standard_normal(300), "g": ["u", "v", "w"] * 100})
    data = data.assign(y=data["x"] + rng.standard_normal(300), z=rng.standard_normal(300))
    data.loc[:9, "z"] = np.nan
    formulas = {"null": "y ~ 1", "x": "y ~ x", "all": "y ~ x + z + g"}
    found = ah.compare(formulas, data=data, unshrunk="x", missing="drop", seed=1)
    assert found.table.index[-1] == "null" and found.method.startswith("leave-one-out")
    assert [fit.attrs["rows_missing"] for fit in found.fits.values()] == [10] * 3

    found.table["weight"] = pd.Series({"null": 0.5, "x": 0.2, "all": 0.3})
    table, new = ah.estimates(found), data[10:13]
    assert list(table.index) == ["x", "z", "g[v]", "g[w]"]
    assert table.loc["x", "mean"] == pytest.approx(0.5, abs=0.1)
    assert table.loc["x", "shrinkage"] == pytest.approx(0.5)
    means = pd.DataFrame({name: ah.predict(fit, new)["mean"] for name, fit in found.fits.items()})
    np.testing.assert_allclose(
        ah.predict(found, new)["mean"], means @ found.table["weight"], atol=0.01
    )
    effect = ah.contrast(found, new, "x", [0, 1])["mean"].item()
    assert effect == pytest.approx(table.loc["x", "mean"])


def test_k_fold_takes_over_where_a_row_decides_the_fit(rng, caplog):
    data = pd.DataFrame(rng.standard_normal((40, 7)) + 200 * np.eye(40, 7, 1), columns=[*"yabcdef"])
    found = ah.compare(["y ~ 1", "y ~ ."], data, unshrunk=True, seed=1)
    assert "5-fold" in repr(found) and "Pareto k" in caplog.text
    assert list(found.table.index) == ["y ~ 1", "y ~ ."]
    assert found.table.loc["y ~ .", "elpd_diff"] > 2


def test_held_out_densities_are_exact(rng):
    data = pd.DataFrame({"y": rng.standard_normal(30), "out": np.arange(30) < 6})
    idata = ah.regression("y ~ .", data, sigma=1, held_out="out", sampler="gibbs", seed=1)
    expected = stats.norm.logpdf(data["y"][:6], data["y"][6:].mean(), np.sqrt(1 + 1 / 24))
    np.testing.assert_allclose(idata["held_out"]["log_density"], expected, atol=0.02)
    assert idata["observed_data"]["y"].size == 24


def test_folds_may_hold_the_only_rows_of_a_level(rng):
    data = pd.DataFrame({"g": [*"uv" * 29, "w", "x"], "y": rng.standard_normal(60)})
    data["y"] += 3 * (data["g"] == "u")
    formulas = ["y ~ 1", "y ~ g", "y ~ (1 | g)"]
    found = ah.compare(formulas, data, priors=["horseshoe"], folds=2, sampler="gibbs", seed=1)
    elpd = found.table["elpd"]
    assert found.method == "2-fold cross-validation"
    assert elpd["y ~ g"] == pytest.approx(elpd["y ~ (1 | g)"], abs=3)
    assert elpd["y ~ g"] > elpd["y ~ 1"] + 20


def test_survival_models_are_ranked_by_their_partial_likelihood(rng):
    data = pd.DataFrame({"x": rng.standard_normal(100), "died": rng.random(100) < 0.8})
    data["time"] = rng.exponential(np.exp(-data["x"]))
    options = {"family": "cox", "event": "died", "unshrunk": True, "sampler": "gibbs", "seed": 1}
    found = ah.compare(["time ~ 1", "time ~ x"], data, folds=2, **options)
    theirs = sm.PHReg(data["time"], data[["x"]], data["died"]).fit()
    gain = theirs.llf - theirs.model.loglike(np.zeros(1))
    assert found.table.loc["time ~ 1", "elpd_diff"] == pytest.approx(gain, rel=0.2)


@pytest.mark.exhaustive
def test_riboflavin_is_cross_validated_by_folds():
    table = public("riboflavin.csv.gz")
    X, y = table.iloc[:, 1:300], table.iloc[:, 0]
    assert "Pareto k" in ah.compare(X, y, priors=["horseshoe", "laplace"], seed=1).method


@pytest.mark.parametrize(
    ("formulas", "options", "message"),
    [
        (["y ~ a", "log(y + 99) ~ a"], {}, "same response"),
        (["y ~ a", "y ~ z"], {}, "names 'z'"),
        (["y ~ a", "y ~ b"], {"unshrunk": "c"}, "unshrunk names 'c'"),
        (["y ~ a", "y ~ b"], {"folds": 1}, "folds must be from 2 to 60"),
        (["y ~ a"], {}, "at least two"),
    ],
)
def test_bad_formulas_are_refused_before_any_fit(formulas, options, message, plain, no_stan):
    with pytest.raises(ValueError, match=message):
        ah.compare(formulas, plain[0].assign(y=plain[1]), **options)
