"""The Gibbs sampler, against enumeration, a grid and NUTS."""

import functools
import itertools
import os
import signal
import threading
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import textbook
from conftest import ScaleMixture, assert_agree, exhaustive, orthonormal, priors_with, public
from scipy import special, stats

import anhib_stan as ah
from anhib_stan.backend.diagnostics import rhat_and_ess
from anhib_stan.linear import samplers
from anhib_stan.linear.gibbs import run
from anhib_stan.linear.gibbs.chain import Chain


def correlated(rng, n, p):
    X = rng.standard_normal((n, p)) + rng.standard_normal((n, 1))
    X[:, 1] = X[:, 0] + 0.2 * X[:, 1]
    return X, 1.5 * X[:, 0] - X[:, 2] + rng.standard_normal(n)


@pytest.mark.parametrize("name", priors_with(["anhib"]))
@pytest.mark.parametrize(("n", "p"), [(40, 8), exhaustive(15, 20)])
def test_agrees_with_long_nuts_runs(n, p, name, rng):
    if name == "spike_and_slab":
        pytest.skip("NUTS has no exact spike; enumeration tests it")
    fit = functools.partial(ah.regression, *correlated(rng, n, p), name, draws=2500, seed=1)
    if name == "normal_jeffreys" and p > n:
        # A limit that docs/limits.md states: NUTS may diverge now and then, and says so.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", r".*converged: \d of 10000 transitions diverged")
            nuts = fit(sampler="nuts")
    else:
        nuts = fit(sampler="nuts")
    assert_agree(nuts, fit(sampler="gibbs"))


@pytest.mark.exhaustive
def test_spike_and_slab_matches_enumeration(rng):
    n, p = 25, 10
    X, y = correlated(rng, n, p)
    X, y = (X - X.mean(axis=0)) / X.std(axis=0), y - y.mean()
    taus, log_chances, means = np.exp(np.linspace(-8, 4, 120)), [], []
    models = np.array(list(itertools.product([False, True], repeat=p)))
    for used in models:
        values, vectors = np.linalg.eigh(X[:, used].T @ X[:, used])
        along = vectors.T @ X[:, used].T @ y
        ridge = along / (values + taus[:, None] ** -2)
        # A flat prior on sigma^2 and on the intercept leave n - 3 degrees of freedom.
        evidence = -0.5 * np.log1p(np.outer(taus**2, values)).sum(axis=1)
        evidence -= (n - 3) / 2 * np.log(y @ y - ridge @ along)
        prior = special.betaln(1 + used.sum(), 4 + p - used.sum())
        log_chances.append(evidence + prior + np.log(taus * stats.halfcauchy.pdf(taus, scale=3)))
        means.append(ridge @ vectors.T @ np.eye(p)[used])
    chance = special.softmax(log_chances)

    # So many degrees of freedom make the slab normal. Its tau then needs a longer run.
    idata = ah.regression(X, y, ah.SpikeAndSlab(nu=500), draws=20_000, thin=8, seed=1)
    table = ah.estimates(idata)
    np.testing.assert_allclose(table["inclusion"], chance.sum(axis=1) @ models, atol=0.025)
    assert (
        np.abs(table["mean"] - np.einsum("mt,mtj->j", chance, means)) < 0.06 * table["sd"]
    ).all()
    for at in np.searchsorted(np.cumsum(chance.sum(axis=0)), [0.05, 0.5, 0.95]):
        below = float((idata["posterior"]["tau"] < np.sqrt(taus[at] * taus[at + 1])).mean())
        assert below == pytest.approx(chance[:, : at + 1].sum(), abs=0.025)


@pytest.mark.parametrize("prior", ["spike_and_slab", ScaleMixture()], ids=["ours", "a user's"])
def test_an_atom_on_an_orthonormal_design_is_normal_means(prior, rng):
    X, x = orthonormal(rng, 30, 10), np.array([0, 0.3, -0.8, 1.2, -1.7, 2.2, -3, 6, 0.1, -0.4])
    idata = ah.regression(X, 5 + X @ x, prior, 1, standardize=False, seed=1, draws=2500)
    expected = ah.estimates(ah.normal_means(x, prior, 1, seed=1))
    assert idata.attrs["sampler"] == "gibbs"
    columns = ["lfsr", "inclusion", "shrinkage"]
    np.testing.assert_allclose(ah.estimates(idata)[columns], expected[columns], atol=0.03)
    assert ah.select(idata, "interval").equals(
        ah.estimates(idata)["lfsr"].rename("selected") < 0.025
    )


@pytest.mark.parametrize(("count", "size"), [(5, 100), exhaustive(10, 30)])
def test_anhibs_two_modes_get_their_shares(count, size, rng):
    x = np.repeat([size, 0], [count, 100 - count]) + rng.standard_normal(100)
    X = orthonormal(rng, 120, 100)
    idata = ah.regression(X, X @ x, sigma=1, standardize=False, seed=1, draws=2500)
    share, mean = textbook.anhib_on_a_grid(x, tau_above=np.e)
    assert (idata["posterior"]["tau"] > np.e).mean() == pytest.approx(share, abs=0.04)
    np.testing.assert_allclose(ah.estimates(idata)["mean"], mean, atol=0.04)


@pytest.mark.parametrize(
    ("n", "p", "size", "arguments", "reason"),
    [
        (60, 8, 2, {}, "small"),
        (60, 40, 2, {}, "many predictors"),
        (5000, 3, 0.1, {}, "many rows"),
        (100, 10, 30, {}, "very clear"),
        (60, 4, 2, {"groups": list("aabb")}, "groups"),
    ],
)
def test_the_choice_of_sampler(n, p, size, arguments, reason, rng):
    X = rng.standard_normal((n, p))
    y = size * X[:, 0] + rng.standard_normal(n)
    with pytest.warns(ah.ConvergenceWarning):
        idata = ah.regression(X, y, seed=1, draws=20, adapt_delta=0.99, **arguments)
    assert idata.attrs["sampler"] == ("nuts" if reason == "small" else "gibbs")
    assert reason in idata.attrs["sampler_reason"]


def test_one_failed_nuts_run_switches_over(plain, monkeypatch):
    # No run can meet this.
    monkeypatch.setattr("anhib_stan.backend.diagnostics.MIN_BFMI", 10)
    # The hyperparameter sample comes from NUTS too, so its energy is reported.
    with pytest.warns(ah.ConvergenceWarning, match=r"E-BFMI.*\(hyperparameter sample"):
        idata = ah.regression(*plain, seed=1)
    assert (idata.attrs["sampler"], idata.attrs["sampler_reason"]) == (
        "gibbs",
        "NUTS did not converge",
    )
    assert idata["runs"]["kept"][0] == 0
    assert list(np.flatnonzero(ah.select(idata))) == [0, 1]


def test_a_run_is_extended_until_it_converges_or_its_budget_is_spent(rng, monkeypatch):
    X = rng.standard_normal((60, 300))
    y = X[:, :3] @ [2, -1, 0.5] + rng.standard_normal(60)
    stages = ah.regression(X, y, "horseshoe", seed=1, draws=500)["stages"]
    assert list(stages["iterations_per_draw"][:2]) == [1, 2]
    assert [text == "" for text in stages["faults"].to_numpy()[-2:]] == [False, True]
    monkeypatch.setattr(run, "MOST_THINNING", 1)
    with pytest.warns(ah.ConvergenceWarning, match="bulk ESS") as caught:
        ah.regression(X, y, "horseshoe", seed=1, draws=500)
    assert len(caught) == 1


def test_a_hyperparameter_sample_that_stays_inadequate_is_reported(plain, monkeypatch):
    monkeypatch.setattr("anhib_stan.mixture.particles.ParticlePosterior.share_used", 0.01)
    with pytest.warns(ah.ConvergenceWarning, match="rests on 40 particles"):
        idata = ah.regression(*plain, "horseshoe", sampler="gibbs", thin=1, seed=1)
    assert "hyperparameter sample, NUTS" in idata["diagnostics"]["source"]


def test_divergences_in_the_hyperparameter_sample_are_reported(plain):
    with pytest.warns(ah.ConvergenceWarning, match="diverged"):
        idata = ah.regression(*plain, sampler="gibbs", adapt_delta=0.1, thin=1, seed=1)
    assert idata["sample_stats"]["diverging"].any()


@pytest.mark.parametrize("family", ["gaussian", "bernoulli"])
def test_a_seed_fixes_every_draw_on_any_number_of_cores(family, plain):
    X, y = plain
    first, again, other = (
        ah.regression(
            X,
            y > 0,
            "horseshoe",
            family=family,
            draws=500,
            sampler="gibbs",
            seed=seed,
            parallel_chains=cores,
        )["posterior"]
        for seed, cores in ((1, 2), (1, 1), (2, 2))
    )
    assert first.equals(again)
    assert not first.equals(other)


def test_ctrl_c_stops_the_chains(plain, monkeypatch):
    # A shell makes its background jobs ignore the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    advance, calls = Chain.advance, itertools.count()

    def interrupted(*arguments):
        if next(calls) == 1000:
            os.kill(os.getpid(), signal.SIGINT)
        advance(*arguments)

    monkeypatch.setattr(Chain, "advance", interrupted)
    with pytest.raises(KeyboardInterrupt):
        ah.regression(*plain, "horseshoe", sampler="gibbs", warmup=10**7)
    assert next(calls) < 10**5
    assert not [thread for thread in threading.enumerate() if "ThreadPool" in thread.name]


@pytest.mark.filterwarnings("ignore::anhib_stan.ConvergenceWarning")
def test_a_large_sparse_matrix_stays_sparse(rng):
    X = scipy.sparse.random_array(
        (3000, 30_000),
        density=0.003,
        format="csr",
        rng=rng,
        data_sampler=lambda size: np.ones(size),
    )
    y = 1 + X[:, [7, 29_000]] @ [6, -6] + rng.standard_normal(3000)
    ah.regression(X[:, :40], y, "spike_and_slab", draws=10)
    tracemalloc.start()
    idata = ah.regression(X, y, "spike_and_slab", seed=1, chains=2, draws=60, warmup=30)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.2 * 8 * 3000 * 30_000
    assert list(np.flatnonzero(ah.select(idata))) == [7, 29_000]
    assert np.std(ah.predict(idata, X)["mean"] - y) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("family", ["gaussian", exhaustive("bernoulli")])
def test_sparse_and_dense_columns_give_one_posterior(family, rng, monkeypatch):
    monkeypatch.setattr("anhib_stan.linear.design.frames._SMALL", 0)
    X = rng.exponential(size=(50, 60)) * (rng.random((50, 60)) < 0.4)
    y = 2 * X[:, 0] - 1 + rng.standard_normal(50)
    options = {"family": family, "unshrunk": [3], "draws": 2000, "seed": 1}
    y = y if family == "gaussian" else y > 0
    assert_agree(
        *(
            ah.regression(held, y, "horseshoe", **options)
            for held in (X, scipy.sparse.coo_matrix(X))
        )
    )


def test_draws_that_would_not_fit_are_thinned(plain, monkeypatch, caplog):
    monkeypatch.setattr(samplers, "MAX_COEFFICIENT_DRAWS", 9 * 4 * 600)
    monkeypatch.setattr("anhib_stan.linear.gibbs.record._MOST_DOUBLES", 0)
    idata = ah.regression(*plain, "horseshoe", sampler="gibbs", seed=1)
    assert (idata["posterior"]["beta"].shape, idata["posterior"]["beta"].dtype) == (
        (4, 600, 8),
        np.float32,
    )
    assert "keeps 600 draws" in caplog.text
    assert list(np.flatnonzero(ah.select(idata))) == [0, 1]
    assert np.std(ah.predict(idata, plain[0])["mean"] - plain[1]) < 1.2


def test_n_and_p_may_both_be_large(rng, no_stan):
    X = np.broadcast_to(1.0, (10, 200_001))
    with pytest.raises(ValueError, match="limits are 200,000"):
        ah.regression(X, range(10))
    X = scipy.sparse.eye_array(3000)
    with pytest.raises(ValueError, match="limits of NUTS"):
        ah.regression(X, rng.standard_normal(3000), sampler="nuts")
    with pytest.raises(pytest.fail.Exception, match="reached Stan"):
        ah.regression(X, rng.standard_normal(3000))


def hidden_signal(kind, rng):
    """Data with noise of sd 0.3, whose mean needs nearly collinear columns together."""
    if kind == "cubic":
        year = rng.uniform(2000, 2020, 300)
        X, mean = year[:, None] ** [1, 2, 3], ((year - 2010) / 5) ** 3
    else:
        X = rng.standard_normal((300 if kind == "twins" else 100, 8 if kind == "twins" else 300))
        mean = rng.standard_normal(len(X))
        X[:, 1] = X[:, 0] + 0.001 * mean
    return X, mean + 0.3 * rng.standard_normal(len(X)), mean


@pytest.mark.parametrize("kind", ["cubic", "twins", "wide twins"])
def test_collinear_columns_find_their_main_mode(kind, rng):
    X, y, mean = hidden_signal(kind, rng)
    idata = ah.regression(X, y, seed=1)
    assert idata["posterior"]["sigma"].median() == pytest.approx(0.3, rel=0.2)
    table = ah.predict(idata, X, interval="mean")
    assert np.abs((table["mean"] - mean) / table["sd"]).max() < 4


# NUTS mixes slowly in that mode, and may say so.
@pytest.mark.filterwarnings("ignore::anhib_stan.ConvergenceWarning")
@pytest.mark.parametrize("kind", ["cubic", "twins"])
def test_nuts_starts_in_the_main_mode_of_collinear_columns(kind, rng):
    idata = ah.regression(
        *hidden_signal(kind, rng)[:2], sampler="nuts", draws=100, chains=2, seed=1, adapt_delta=0.9
    )
    np.testing.assert_allclose(idata["posterior"]["sigma"].median("draw"), 0.3, rtol=0.2)


def test_two_collinear_modes_get_their_shares(rng):
    x, hidden, noise = orthonormal(rng, 50, 3).T
    X, y = np.column_stack([x, x + 1e-3 * hidden]), 8.2 * hidden + 7 * noise
    idata = ah.regression(X, y, ah.Horseshoe(tau=0.1), 1, standardize=False, seed=1, draws=4000)
    log_weight, variance = (each[0] for each in textbook.mixture(ah.Horseshoe(tau=0.1), 1))
    used = (variance > 1e-8) & (variance < 1e14)
    first, second, gram, score = variance[used, None], variance[used], X.T @ X, X.T @ y
    determinant = 1 + first * gram[0, 0] + second * gram[1, 1] + first * second * 1e-6
    fit = score[1] ** 2 * second * (1 + first * gram[0, 0]) / determinant
    log_chance = log_weight[used, None] + log_weight[used] + 0.5 * (fit - np.log(determinant))
    share = special.softmax(log_chance)[np.minimum(first, second) > 1e4].sum()
    assert 0.1 < share < 0.9
    large = np.abs(idata["posterior"]["beta"]).min("predictor") > 100
    assert large.mean() == pytest.approx(share, abs=0.04)


@pytest.mark.parametrize("sd", [1.0, 1.25])
def test_a_large_groups_variance_is_not_held_to_the_grid(sd, rng, monkeypatch):
    monkeypatch.setattr("anhib_stan.linear.design.frames._SMALL", 0)
    level = np.arange(800) % 400
    y = sd * rng.standard_normal(400)[level] / np.sqrt(2) + rng.standard_normal(800)
    X = scipy.sparse.csc_array((np.ones(800), (np.arange(800), level)))
    options = {"groups": np.zeros(400), "intercept": False, "standardize": False, "seed": 1}
    idata = ah.regression(X, y, ah.Horseshoe(tau=1), 1, draws=500, **options)
    scale, means = np.linspace(0.3, 1.5, 600), np.bincount(level, y) / 2
    log_chance = stats.norm.logpdf(means[:, None], 0, np.sqrt(0.5 + scale**2)).sum(axis=0)
    kept = special.softmax(log_chance - np.log1p(scale**2)) @ (scale**2 / (0.5 + scale**2))
    assert np.polyfit(means, ah.estimates(idata)["mean"], 1)[0] == pytest.approx(kept, abs=0.01)


def test_a_large_factor_is_drawn_like_a_small_one(rng, monkeypatch):
    level = np.arange(300) % 50
    data = pd.DataFrame({"g": level.astype(str), "x": rng.standard_normal(300)}).astype(
        {"g": "category"}
    )
    y = 0.7 * rng.standard_normal(50)[level] + data["x"] + rng.standard_normal(300)
    block = ah.regression(data, y, "horseshoe", seed=1)
    monkeypatch.setattr("anhib_stan.linear.task._LARGE_FACTOR", 1000)
    assert_agree(block, ah.regression(data, y, "horseshoe", seed=1))


@pytest.mark.exhaustive
@pytest.mark.parametrize("prior", ["anhib", "horseshoe"])
@pytest.mark.parametrize("name", ["n3finemapping.csv.gz", "riboflavin.csv.gz", "ovarian.csv"])
def test_wide_public_data_converge(name, prior):
    table = public(name)
    family = "bernoulli" if table["y"].nunique() == 2 else "gaussian"
    idata = ah.regression(table.drop(columns="y"), table["y"], prior, family=family, seed=1)
    rhat, ess = rhat_and_ess(idata["posterior"]["beta"].to_numpy())
    assert rhat.max() <= 1.01
    assert ess.min() >= 400
