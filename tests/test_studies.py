"""Normal means as real studies have them: estimated errors, groups, and precision that matters."""

import arviz
import numpy as np
import pandas as pd
import pytest
import textbook
from conftest import exhaustive, public
from scipy import special, stats

import anhib_stan as ah
from anhib_stan.backend.sampler import Sampler
from anhib_stan.means import describe
from anhib_stan.means.borrowing import find_strata
from anhib_stan.means.variances import VariancePrior
from anhib_stan.mixture.binning import Group, Values, tabulate
from anhib_stan.mixture.engine import means_data
from benchmarks.studies import EFFECTS, QUICK, VARIANCES, covered, group_errors, picks

pytestmark = pytest.mark.filterwarnings("ignore::anhib_stan.ConvergenceWarning")


def error(idata, theta):
    return np.sum((ah.estimates(idata)["mean"].to_numpy() - theta) ** 2)


@pytest.mark.parametrize(
    "df", [exhaustive(2), exhaustive(5), np.resize([1, 2, 5, 500], 40)], ids=["2", "5", "each"]
)
def test_t_noise_matches_quadrature(df, rng):
    se, df = np.exp(rng.uniform(-1, 1, 40)), np.broadcast_to(df, 40)
    se /= np.median(se)
    x = rng.laplace(0, 2, 40) + se * rng.standard_t(df).clip(-10, 10)
    idata = ah.normal_means(x, "laplace", se, df=df, moderate=False, seed=1, draws=5000)
    chance, table = textbook.laplace_under_t_noise(x, se, df), ah.estimates(idata, 0.9, 1)
    mean, below = chance @ textbook.THETA, np.cumsum(chance, axis=1) - chance / 2
    sd = np.sqrt(chance @ textbook.THETA**2 - mean**2)
    np.testing.assert_allclose(table[["mean", "sd"]].T / sd, [mean, sd] / sd, atol=0.015)
    for row, (lower, upper, lfsr) in zip(
        below, table[["lower", "upper", "lfsr"]].values, strict=True
    ):
        found = np.interp([lower, upper, -1, 1], textbook.THETA, row)
        assert [*found[:2], min(1 - found[2], found[3])] == pytest.approx(
            [0.05, 0.95, lfsr], abs=0.004
        )
    theta = idata["posterior"]["theta"]
    np.testing.assert_allclose(theta.mean(["chain", "draw"]) / sd, mean / sd, atol=0.07)
    np.testing.assert_allclose(theta.std(["chain", "draw"]) / sd, 1, atol=0.12)
    tau = idata["posterior"]["tau"].to_numpy()[0, 0]
    likelihood = stats.t.pdf(x[:, None], df[:, None], textbook.THETA, se[:, None])
    marginal = likelihood @ stats.laplace.pdf(textbook.THETA, scale=tau) * 0.01
    np.testing.assert_allclose(idata["log_likelihood"]["x"][0, 0], np.log(marginal), atol=5e-3)


def test_stan_alone_draws_the_means_under_t_noise():
    x, se, df = np.array([0.5, -3, 6, 12]), np.array([1, 0.5, 1, 2]), np.array([4, 2, 3, 50.0])
    data = means_data([tabulate(Group(x, se, 1, df))]) | {"draw_theta": 1, "tau_given": 0}
    theta = Sampler(4, 2000, 250, 1).sample(ah.Laplace.stan_file, "means", data).variables["theta"]
    mean = textbook.laplace_under_t_noise(x, se, df) @ textbook.THETA
    np.testing.assert_allclose(theta.mean(axis=(0, 1)), mean, atol=0.12)


def test_moderation_finds_the_law_of_the_variances(rng):
    df = rng.choice([2.0, 4, 9], 20_000)
    se = 3 * np.sqrt(rng.f(df, 6))
    assert VariancePrior.fit(se, df) == pytest.approx((3, 6, 0), rel=0.05, abs=1e-3)
    assert VariancePrior.fit(np.sqrt(rng.chisquare(df) / df), df).df > 50
    # Errors that hardly vary were not each estimated on so few degrees of freedom.
    assert VariancePrior.fit(rng.uniform(0.9, 1.1, 20_000), df).df == 0


@pytest.mark.parametrize("factor", [1e-7, 0.01, 100, 1e7])
def test_a_few_extreme_errors_leave_the_law_of_the_others_alone(factor, rng):
    se, df = np.sqrt(rng.f(4, 24, 3000)), np.full(3000, 4.0)
    spoiled = np.append(factor * se[:15], se[15:])
    clean, law = VariancePrior.fit(se[15:], df[15:]), VariancePrior.fit(spoiled, df)
    assert law[:2] == pytest.approx(clean[:2], rel=0.05)
    scale, total_df = law.moderate(spoiled, df)
    if factor > 1:
        np.testing.assert_allclose([scale[:15], total_df[:15]], [spoiled[:15], df[:15]])
    else:
        assert (scale[:15] > 0.8).all()


@pytest.mark.parametrize("extreme", [1e-7, 1e7])
def test_a_few_extreme_errors_change_no_other_row(extreme, rng):
    sd = np.sqrt(24 / rng.chisquare(24, 3000))
    x = rng.normal(0, 3, 3000) * (np.arange(3000) >= 2700) + sd * rng.standard_normal(3000)
    se = sd * np.sqrt(rng.chisquare(4, 3000) / 4)
    se[:15] = extreme
    whole, rest = (ah.normal_means(x[k:], sigma=se[k:], df=4, **QUICK) for k in (0, 15))
    np.testing.assert_allclose(ah.estimates(whole)[15:], ah.estimates(rest), atol=0.15)
    assert not ah.select(whole)[:15].any()
    assert "does not describe 15 " in describe(whole).methods


@pytest.mark.parametrize("prior", ["anhib", exhaustive("horseshoe"), exhaustive("spike_and_slab")])
@pytest.mark.parametrize("variances", [*map(exhaustive, list(VARIANCES)[:2]), "inverse χ²(4)"])
def test_picks_with_estimated_errors_hold_their_level(variances, prior):
    # Each data set has too few picks to judge alone.
    cases = [(df, seed) for df in (2, 4, 10) for seed in (0, 1)]
    total = pd.DataFrame([picks(df, variances, seed, prior) for df, seed in cases]).sum()
    assert total["picks"] > 100
    assert total["true"] >= 0.95 * total["picks"]
    assert total["true"] >= 0.95 * total["t test"]


@pytest.mark.parametrize("prior", ["anhib", "nonparametric"])
@pytest.mark.parametrize("effects", ["N(0, 1)", *map(exhaustive, list(EFFECTS)[1:])])
def test_intervals_cover_the_effects(effects, prior):
    assert np.mean([covered(prior, effects, 200, seed) for seed in range(10)]) >= 0.88


@pytest.fixture(scope="module")
def grouped(tmp_path_factory):
    """A saved fit of three groups, with its values, labels and true means."""
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("saved") / "fit.nc"
    labels = pd.Series(np.repeat(["quiet", "busy", "tiny"], [300, 300, 2]))
    theta = np.where(labels == "busy", rng.normal(0, 4, 602), 0)
    x = pd.Series(theta + rng.standard_normal(602))
    ah.normal_means(x, sigma=1, groups=labels[::-1], seed=1).to_netcdf(path)
    return arviz.from_netcdf(path), x, labels, theta


def test_groups_learn_their_own_priors(grouped):
    idata, x, labels, theta = grouped
    assert idata["posterior"]["tau"].dims == ("chain", "draw", "group")
    assert error(idata, theta) < 0.85 * error(ah.normal_means(x, sigma=1, **QUICK), theta)
    table = ah.estimates(idata)
    alone = ah.estimates(ah.normal_means(x[labels == "busy"], sigma=1, seed=1))
    np.testing.assert_allclose(table["mean"][labels == "busy"], alone["mean"], atol=0.05)
    drawn = idata["posterior"]["theta"].mean(["chain", "draw"])
    np.testing.assert_allclose(drawn, table["mean"], atol=0.08)
    pd.testing.assert_frame_equal(ah.predict(idata, x, groups=labels), table, atol=2e-3)
    quiet, busy = (ah.shrinkage_curve(idata, 3, group=name) for name in ("quiet", "busy"))
    assert quiet < 1 < ah.shrinkage_curve(idata, 3) < busy
    with pytest.raises(ValueError, match="no group 'other'"):
        ah.predict(idata, [1.0], groups=["other"])


@pytest.mark.parametrize(
    "part", [{"draw": slice(100, None)}, {"draw": slice(None, 200)}, {"chain": [1, 3]}], ids=str
)
def test_a_slice_of_the_draws_keeps_each_groups_prior(part, grouped):
    idata = grouped[0]
    pd.testing.assert_frame_equal(ah.estimates(idata.sel(**part)), ah.estimates(idata), atol=0.4)
    sliced, whole = (
        ah.prior_draws(fit, 4000, group="busy", seed=1)["theta"].abs().median()
        for fit in (idata.sel(**part), idata)
    )
    assert sliced == pytest.approx(whole, rel=0.15)


def test_every_run_adds_its_diagnostics(grouped):
    runs = 1 + int(grouped[0]["mixture"]["source"].max())
    sources = {text.split(",")[0] for text in grouped[0]["diagnostics"]["source"].values}
    assert runs > 1 and sources == {f"run {at + 1} of {runs}" for at in range(runs)}


def test_borrowing_follows_its_formula(rng):
    group = np.arange(600) // 20
    x = rng.laplace(0, np.exp(0.6 * rng.standard_normal(30))[group]) + rng.standard_normal(600)
    idata = ah.normal_means(x, "laplace", 1, groups=group, seed=1, keep_draws=False)
    (power,), tau = idata.attrs["group_power"], np.geomspace(0.05, 8, 200)
    assert 0 < power < 0.2
    noise = stats.norm.pdf(x[:, None], textbook.THETA)
    log_marginal = np.log(noise @ stats.laplace.pdf(textbook.THETA[:, None], scale=tau))
    for g in range(30):
        log_likelihood = np.where(group == g, 1, power) @ log_marginal
        chance = special.softmax(log_likelihood + np.log(tau * stats.cauchy.pdf(tau)))
        assert idata["posterior"]["tau"].sel(group=g).mean() == pytest.approx(
            chance @ tau, rel=0.08
        )


@pytest.mark.parametrize("spread", [0, exhaustive(0.5), 3])
@pytest.mark.parametrize("groups", [2, exhaustive(10), exhaustive(50)])
def test_groups_lose_little_to_pooled_or_separate_fits(groups, spread):
    errors = group_errors(groups, spread, seed=0)
    assert errors["ours"] < 1.05 * min(errors["pooled"], errors["separate"])


def test_the_nonparametric_prior_tells_groups_apart_by_their_side(rng):
    group = np.arange(400) % 2
    theta = (4 * group - 2) * (rng.random(400) < 0.5)
    x = theta + rng.standard_normal(400)
    pooled, apart = (
        ah.normal_means(x, "nonparametric", 1, groups=g, **QUICK) for g in (None, group)
    )
    assert error(apart, theta) < 0.9 * error(pooled, theta)


def test_groups_of_the_same_values_are_pooled(sparse):
    x = np.tile(sparse, 3)
    pooled, grouped = (ah.normal_means(x, groups=g, **QUICK) for g in (None, np.arange(300) // 100))
    assert grouped.attrs["group_power"] == [1]
    pd.testing.assert_frame_equal(ah.estimates(grouped), ah.estimates(pooled), atol=2e-3)


def test_many_small_groups_that_differ_beat_pooling(rng):
    group = np.arange(1200) // 8
    theta = rng.normal(0, 4, 1200) * (group % 5 == 0)
    x = theta + rng.standard_normal(1200)
    pooled, grouped = (ah.normal_means(x, sigma=1, groups=g, **QUICK) for g in (None, group))
    assert error(grouped, theta) < 0.9 * error(pooled, theta)


@pytest.mark.parametrize(("equal", "most"), [(False, 1.1), (True, 1.25)])
def test_imprecise_effects_among_precise_zeros_keep_their_prior(equal, most, rng, caplog):
    se, ours, raw = np.repeat([2, 0.15], [80, 620]), 0, 0
    for _ in range(3):
        theta = np.pad(np.full(80, 6.0) if equal else rng.normal(0, 6, 80), (0, 620))
        x = theta + se * rng.standard_normal(700)
        idata = ah.normal_means(x, sigma=se, **QUICK)
        ours, raw = ours + error(idata, theta), raw + np.sum((x - theta) ** 2)
    assert ours < most * raw
    assert "Precision predicts" in caplog.text
    assert list(idata["posterior"]["tau"]["stratum"]) == ["se ≤ 0.548", "se > 0.548"]
    assert describe(idata).model["Strata"] == "se ≤ 0.548 (620 values); se > 0.548 (80 values)"
    # Only a scale mixture has a lambda.
    assert ah.prior_draws(idata, 10, sigma=2)["lambda2"].notna().all()
    alone = ah.estimates(ah.normal_means(x[:80], sigma=2, **QUICK))
    np.testing.assert_allclose(ah.estimates(idata)["mean"][:80], alone["mean"], atol=0.15)


def test_groups_within_strata(rng):
    group, se = np.arange(1200) % 3, np.repeat([0.1, 2], 600)
    theta = se * rng.normal(0, 5, 1200) * (rng.random(1200) < np.where(group, 0.05, 0.8))
    x = theta + se * rng.standard_normal(1200)
    both, strata = (ah.normal_means(x, sigma=se, groups=g, **QUICK) for g in (group, None))
    assert both["posterior"]["tau"].dims == ("chain", "draw", "group", "stratum")
    assert error(both, theta) < 0.9 * error(strata, theta)
    assert "(by stratum)" in describe(both).methods


def test_effects_in_proportion_to_their_errors(rng):
    se = np.exp(rng.uniform(-2, 2, 3000))
    theta = se * rng.normal(0, 4, 3000) * (rng.random(3000) < 0.2)
    x = theta + se * rng.standard_normal(3000)
    banded, one = (ah.normal_means(x, sigma=se, bands=bands, **QUICK) for bands in (True, False))
    assert error(banded, theta) < 0.9 * error(one, theta)


@pytest.mark.parametrize("n", [20, 300, 5000])
def test_precision_that_says_nothing_is_left_alone(n, rng):
    found = 0
    for _ in range(40):
        se = np.exp(rng.uniform(-1.5, 1.5, n))
        z = rng.normal(0, 3, n) * (rng.random(n) < 0.2) + se * rng.standard_normal(n)
        found += len(find_strata(Values(z, se), False)[0]) > 0
    assert found <= 1


@pytest.mark.parametrize("sigma", [None, 1])
def test_one_sided_signals_do_not_move_an_estimated_centre(sigma, rng):
    x = 50 + np.repeat([4, 0], [200, 300]) + rng.standard_normal(500)
    center = ah.normal_means(x, sigma=sigma, center="estimate", **QUICK)["posterior"]["center"]
    assert abs(center.mean() - 50) < min(0.2, 3 * center.std())


@pytest.mark.parametrize(
    ("arguments", "sigma", "center"),
    [
        ({}, "estimated from the values", "0, given"),
        ({"sigma": "jeffreys", "center": "estimate"}, "Jeffreys", "flat prior"),
        ({"sigma": 2, "center": 1}, "2, given", "1, given"),
        ({"sigma": np.linspace(1, 1.2, 100)}, "1.1, the median standard error", "given"),
    ],
)
def test_the_description_says_how_sigma_and_the_centre_were_found(arguments, sigma, center, sparse):
    described = describe(ah.normal_means(sparse, "horseshoe", **arguments, **QUICK))
    assert sigma in described.model["Sigma"] and center in described.model["Centre"]
    assert sorted(described.table.index) == list(range(10))


@pytest.mark.exhaustive
def test_a_spike_in_study_with_a_biased_null():
    study = public("choe_de.csv.gz")
    idata = ah.normal_means(study["estimate"], sigma=study["se"], df=study["df"], center="estimate")
    assert not idata.attrs["convergence_warning"]
    best = ah.estimates(idata)["mean"].nlargest(500).index
    assert study["spiked"][best].mean() > 0.8
