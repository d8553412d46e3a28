"""Each family against quadrature, statsmodels, the other sampler and simulated truth."""

import itertools
import warnings

import arviz
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import textbook
from conftest import assert_agree, assert_healthy, exhaustive, priors_with, public
from scipy import special, stats
from statsmodels.miscmodels.tmodel import TLinearModel

import anhib_stan as ah
from anhib_stan.linear.families import FAMILIES
from benchmarks import designs

# Those with a law for each row.
ROW_FAMILIES = [name for name in FAMILIES if name != "cox"]


def fit(X, y, family, sampler="gibbs", **options):
    if family == "binomial":
        options.setdefault("trials", designs.TRIALS)
    return ah.regression(X, y, family=family, sampler=sampler, seed=1, **options)


def law(family, linear, sigma=1.0, df=None, phi=None):
    """SciPy's distribution of y."""
    return {
        "gaussian": lambda: stats.norm(linear, sigma),
        "student_t": lambda: stats.t(df, linear, sigma),
        "bernoulli": lambda: stats.bernoulli(special.expit(linear)),
        "binomial": lambda: stats.binom(designs.TRIALS, special.expit(linear)),
        "poisson": lambda: stats.poisson(np.exp(linear)),
        "negative_binomial": lambda: stats.nbinom(phi, phi / (phi + np.exp(linear))),
    }[family]()


def log_density(distribution, y):
    return (distribution.logpdf if hasattr(distribution.dist, "pdf") else distribution.logpmf)(y)


@pytest.mark.parametrize("family", priors_with(["gaussian", "negative_binomial"], ROW_FAMILIES))
def test_one_predictor_matches_quadrature(family, rng):
    """With an offset and fractional weights, and with sigma known where there is one."""
    x, offset, weight = rng.standard_normal(20), rng.uniform(-0.5, 0.5, 20), rng.uniform(0.5, 2, 20)
    x -= np.average(x, weights=weight)
    x /= np.sqrt(np.average(x**2, weights=weight))
    y = designs.outcome(family, 0.3 + offset + 0.5 * x, rng)
    known = {"sigma": 1} if FAMILIES[family].is_linear else {"slab_scale": 0.8}
    options = {"offset": offset, "weights": weight, "draws": 2500} | known
    fits = [fit(x, y, family, sampler, **options) for sampler in ("nuts", "gibbs")]

    log_weight, variance = textbook.mixture(ah.ANHIB(), points=512)
    mass, variance = np.exp(log_weight).sum(axis=0), variance[0]
    if "slab_scale" in known:
        variance = 1 / (1 / variance + 0.8**-2)
        mass *= np.exp(-2 / (1 + weight.sum()) * variance / 0.8**2)
    # The prior's mass in cells of beta, from the distribution function, to keep its pole.
    edges, level = np.linspace(-1.515, 2.715, 142), np.linspace(-2, 2.6, 61)
    beta, cells = (
        edges[1:] / 2 + edges[:-1] / 2,
        np.diff(special.ndtr(edges[:, None] / np.sqrt(variance)) @ mass),
    )
    own, grid = FAMILIES[family].parameters, np.exp(np.linspace(-2.5, 22, 50))[:, None, None, None]
    linear, log_prior = offset + level[:, None, None] + beta[:, None] * x, np.zeros((1, 1, 1))
    if own == ("df",):
        grid, log_prior = 1 + grid, (stats.gamma.logpdf(grid, 2, scale=10) + np.log(grid))[..., 0]
    elif own:
        log_prior = (stats.expon.logpdf(grid**-0.5) - 0.5 * np.log(grid))[..., 0]
    joint = log_density(law(family, linear, **dict.fromkeys(own, grid)), y) @ weight
    chance = special.softmax(joint + log_prior + np.log(cells))

    expected = {"beta": beta, "intercept": level[:, None]} | dict.fromkeys(
        own, np.log(grid[..., 0])
    )
    for idata, (name, values) in itertools.product(fits, expected.items()):
        draws = idata["posterior"][name].to_numpy()
        draws, mean = np.log(draws) if name in own else draws, np.sum(chance * values)
        sd = np.sqrt(np.sum(chance * (values - mean) ** 2))
        assert abs(draws.mean() - mean) < 0.08 * sd, name
        assert draws.std() == pytest.approx(sd, rel=0.08), name


@pytest.mark.parametrize("family", ROW_FAMILIES)
def test_many_rows_give_statsmodels_fit(family, rng):
    X, offset = rng.standard_normal((2500, 2)) * [1, 10] + [5, 0], rng.uniform(-0.3, 0.3, 2500)
    y, design = designs.outcome(family, offset + X @ [0.8, -0.07] - 3.5, rng), sm.add_constant(X)
    logit = {"family": sm.families.Binomial(), "offset": offset}
    theirs = {
        "gaussian": lambda: sm.OLS(y - offset, design).fit(),
        "student_t": lambda: TLinearModel(y - offset, design).fit(method="bfgs", disp=0),
        "bernoulli": lambda: sm.GLM(y, design, **logit).fit(),
        "binomial": lambda: sm.GLM(np.column_stack([y, designs.TRIALS - y]), design, **logit).fit(),
        "poisson": lambda: sm.Poisson(y, design, offset=offset).fit(disp=0),
        "negative_binomial": lambda: sm.NegativeBinomial(y, design, offset=offset).fit(disp=0),
    }[family]()
    posterior = fit(X, y, family, offset=offset, keep_draws=False, draws=500)["posterior"]
    draws = np.dstack([posterior["intercept"], posterior["beta"]]).reshape(-1, 3)
    assert (np.abs(draws.mean(axis=0) - theirs.params[:3]) < 0.3 * theirs.bse[:3]).all()
    np.testing.assert_allclose(draws.std(axis=0), theirs.bse[:3], rtol=0.1)
    own = {
        "student_t": {"df": theirs.params[-2], "sigma": abs(theirs.params[-1])},
        "negative_binomial": {"phi": 1 / theirs.params[-1]},
    }
    for name, value in own.get(family, {}).items():
        assert abs(posterior[name].mean() - value) < 0.6 * posterior[name].std()


@pytest.mark.parametrize("family", priors_with(["gaussian"], ROW_FAMILIES))
def test_the_samplers_agree_with_groups(family):
    X, y = designs.of_family(family, 60, 7, 0)
    options = {"groups": [1, 1, None, 2, 2, 2, None], "unshrunk": [2], "draws": 1500}
    assert_agree(*(fit(X, y, family, sampler=sampler, **options) for sampler in ("nuts", "gibbs")))


@pytest.mark.parametrize("family", priors_with(["poisson"], ROW_FAMILIES))
def test_integer_weights_are_repeated_rows(family, rng, monkeypatch):
    (X, y), weight = designs.of_family(family, 40, 5, 0), rng.integers(0, 4, 40)
    weighted = fit(X, y, family, weights=weight)
    rows = np.repeat(X, weight, axis=0), np.repeat(y, weight)
    assert weighted["posterior"].equals(fit(*rows, family)["posterior"])
    # Large data are not merged, so this is the model and not the merging.
    monkeypatch.setattr("anhib_stan.linear.design.rows._MOST_MERGED", 0)
    assert_agree(weighted, fit(*rows, family))


@pytest.mark.parametrize("family", ROW_FAMILIES)
def test_pointwise_draws_and_predictions(family, rng):
    (X, y), offset = designs.of_family(family, 1150, 6, 0), rng.uniform(-0.01, 0.01, 1150)
    idata = fit(X[:150], y[:150], family, offset=offset[:150])
    trials = {"trials": designs.TRIALS} if family == "binomial" else {}
    drawn = {
        name: values.to_numpy().reshape(4000, -1) for name, values in idata["posterior"].items()
    }
    own = {name: drawn[name] for name in ("sigma", "df", "phi") if name in drawn}
    each = law(family, drawn["intercept"] + drawn["beta"] @ X[:20].T + offset[:20], **own)
    np.testing.assert_allclose(
        idata["log_likelihood"]["y"].to_numpy().reshape(4000, -1)[:, :20],
        log_density(each, y[:20]),
        atol=1e-8,
    )

    table = ah.predict(idata, X, 0.9, "observation", offset=offset, **trials)
    np.testing.assert_allclose(table["mean"][:20], each.mean().mean(axis=0), atol=1e-8)
    replicates = idata["posterior_predictive"]["y"].to_numpy().reshape(4000, -1)[:, :20]
    for end, chance in (("lower", 0.05), ("upper", 0.95)):
        cut = table[end].to_numpy()[:20]
        assert (each.cdf(cut - 1e-9).mean(axis=0) < chance + 0.015).all()
        assert (each.cdf(cut).mean(axis=0) > chance - 0.015).all()
        np.testing.assert_allclose(
            np.mean(replicates <= cut, axis=0), each.cdf(cut).mean(axis=0), atol=0.025
        )
    covered = np.mean((table["lower"] <= y)[150:] & (y <= table["upper"])[150:])
    # A count's interval holds more than it says, by as much as the true law tells.
    truth = law(family, 1 + X[150:, :5] @ designs.EFFECTS, df=4, phi=2)
    held = truth.cdf(table["upper"][150:]) - truth.cdf(table["lower"][150:] - 1e-9)
    assert covered == pytest.approx(held.mean(), abs=0.03)
    if family != "bernoulli":
        assert 0.85 < held.mean() < (0.95 if FAMILIES[family].is_linear else 0.98)
    pd.testing.assert_frame_equal(
        ah.predict(idata, X[:3], 0.9, "observation", offset=offset[:3], **trials), table[:3]
    )
    with pytest.raises(ValueError, match="needs one. Pass offset=0"):
        ah.predict(idata, X)


def test_a_gross_outlier_does_not_move_students_t(plain):
    X, y = plain
    table = ah.estimates(fit(X, y.mask(y.index == 3, 1e9), "student_t"))
    np.testing.assert_allclose(table["mean"], [3, -2, 0, 0, 0, 0, 0, 0], atol=0.4)


def test_roaches():
    table = public("roaches.csv")
    formula = "y ~ roach1 + treatment + senior + offset(log(exposure2))"
    fits = {"negative_binomial": fit(formula, table, "negative_binomial")}
    with pytest.warns(UserWarning, match="negative binomial"):
        fits["poisson"] = fit(formula, table, "poisson")
    assert_healthy(fits["negative_binomial"])
    with pytest.warns(UserWarning, match="Pareto"):
        ranking = arviz.compare(
            {name: arviz.loo(idata, pointwise=True, reff=1.0) for name, idata in fits.items()},
            method="pseudo-BMA",
        )
    assert ranking.index[0] == "negative_binomial"


def test_birth_weights_in_groups():
    table = public("birthwt_groups.csv")
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    idata = ah.regression(X, y, groups=[name.split("__")[0] for name in X], seed=1)
    assert_healthy(idata)
    # Least squares gives the uterine irritability t = -3.5, and the visits to a doctor F = 0.7.
    picked = ah.select(idata, by="group")
    assert picked["ui"] and not picked["ftv"]


def test_a_group_enters_as_one(rng):
    X, beta = rng.standard_normal((100, 100)), np.pad(np.resize([0.4, -0.4], 10), (0, 90))
    y, labels = X @ beta + rng.standard_normal(100), np.repeat(list("abcdefghij"), 10)
    grouped, apart = (
        ah.regression(X, y, groups=groups, seed=1, draws=500) for groups in (labels, None)
    )
    errors = [np.sum((ah.estimates(idata)["mean"] - beta) ** 2) for idata in (grouped, apart)]
    assert errors[0] < 0.7 * errors[1]
    table, fitted = (
        ah.estimates(grouped, by="group"),
        X[:, :10] @ ah.estimates(grouped)["mean"][:10],
    )
    assert table.loc["a", "mean"] == pytest.approx(fitted.std())
    assert list(table.index[ah.select(grouped, by="group")]) == ["a"]
    with pytest.raises(ValueError, match="needs a fit that was given groups"):
        ah.estimates(apart, by="group")


@pytest.mark.parametrize(
    ("family", "arguments", "message"),
    [
        ("poisson", {"y": [1, -2, 3, 0]}, "y must be counts.*-2: 1 of 4, at position 1"),
        ("negative_binomial", {"y": [1, 2, 0.5, 0]}, "y must be counts.*0.5"),
        ("poisson", {"y": [0, 0, 0, 0]}, "all zeros"),
        ("poisson", {"y": [0, 0, 0, 4], "weights": [1, 1, 1, 0]}, "all zeros"),
        ("poisson", {"offset": [1, 1, 1, 365]}, "log of an exposure"),
        ("poisson", {"offset": [1, 1, 1, -np.inf]}, "offset has.*infinite"),
        ("binomial", {"trials": [3, 1, 3, 3]}, "at most `trials`.*position 1"),
        ("binomial", {}, "1 unless given"),
        ("binomial", {"trials": 3.5}, "trials must be counts"),
        ("binomial", {"trials": [1, 2, 3, 0]}, "one class"),
        ("gaussian", {"weights": [1, -1, 1, 1]}, "weights must be 0 or more"),
        ("gaussian", {"weights": [0, 0, 0, 0]}, "all zero"),
        ("gaussian", {"weights": [0.25] * 4}, "as weights count"),
        ("gaussian", {"weights": [1, 1]}, r"weights has shape \(2,\)"),
        ("gaussian", {"slab_scale": 1}, "no meaning"),
        ("poisson", {"sigma": 1}, "no meaning"),
    ],
)
def test_bad_outcomes_are_refused(family, arguments, message, no_stan):
    with pytest.raises(ValueError, match=message):
        ah.regression([0.1, 0.5, 0.2, 0.9], **{"y": [1, 2, 3, 0]} | arguments, family=family)


def test_a_group_of_noise_is_seldom_selected_even_under_a_wide_prior(rng):
    X, prior = rng.standard_normal((400, 120)), ah.Horseshoe(tau=100)
    idata = ah.regression(
        X, rng.standard_normal(400), prior, groups=np.arange(120) // 6, seed=1, draws=500
    )
    assert ah.select(idata, by="group").sum() <= 5


def hard_data(kind, rng):
    """X, y and options on which a Gaussian likelihood or Polya-Gamma weights do badly."""
    X = rng.standard_normal((300, 4))
    if kind == "skewed":
        X[:, 0] = rng.lognormal(0, 2, 300)
        return X, rng.random(300) < special.expit(X[:, 0] - 2), {"family": "bernoulli"}
    if kind == "doses":
        X[:, 0] = rng.uniform(0, 100, 300)
        return (
            X,
            rng.binomial(20, special.expit(X[:, 0] - 10)),
            {"family": "binomial", "trials": 20},
        )
    if kind == "rare events":
        return X, rng.random(300) < special.expit(X[:, 0] - 4), {"family": "bernoulli"}
    if kind == "tiny weights":
        options = {"family": "bernoulli", "weights": np.resize([1e-4, 2.5, 3.3], 300)}
        return X, rng.random(300) < special.expit(X[:, 0]), options
    family, _, design = kind.partition(" ")
    if design == "skewed":
        X[:, 0] = rng.lognormal(0, 1, 300).clip(0, 15)
    linear = {"skewed": -1, "rare": -3.5, "large": 6}[design] + 0.5 * X[:, 0]
    return X, designs.outcome(family, linear, rng), {"family": family}


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    "kind",
    [
        *["skewed", "doses", "rare events", "tiny weights"],
        *(
            f"{family} {design}"
            for family in ("poisson", "negative_binomial")
            for design in ("skewed", "rare", "large")
        ),
    ],
)
def test_hard_likelihoods_agree_with_long_nuts_runs(kind, rng):
    X, y, options = hard_data(kind, rng)
    gibbs, nuts = (fit(X, y, sampler=each, draws=1500, **options) for each in ("gibbs", "nuts"))
    assert gibbs.attrs["route"] == "surrogate"
    assert_agree(gibbs, nuts)


@pytest.mark.parametrize("kind", ["skewed", "doses", "tiny weights"])
def test_extreme_logits_and_weights_give_the_likelihoods_slope(kind, rng):
    X, y, options = hard_data(kind, rng)
    trials, weights = options.get("trials", 1), options.get("weights")
    outcome = np.column_stack([y, trials - y])
    theirs = sm.GLM(outcome, sm.add_constant(X), sm.families.Binomial(), freq_weights=weights).fit()
    table = ah.estimates(fit(X, y, slab_scale=1000, **options))
    assert abs(table["mean"][0] - theirs.params[1]) < 0.6 * theirs.bse[1]
    assert table["sd"][0] == pytest.approx(theirs.bse[1], rel=0.12)


@pytest.mark.parametrize(
    ("family", "level"),
    [
        ("negative_binomial", 20.7),
        exhaustive("negative_binomial", 9.2),
        ("poisson", 18),
        ("binomial", -10),
    ],
)
def test_large_counts_converge(family, level, rng):
    X = rng.standard_normal((100, 20))
    linear, options = level + 0.5 * X[:, 0], {"trials": 10**6} if family == "binomial" else {}
    y = (
        rng.binomial(10**6, special.expit(linear))
        if options
        else designs.outcome(family, linear, rng)
    )
    idata = fit(X, y, family, **options)
    assert idata["stages"]["iterations_per_draw"].max() <= 2
    for draws, truth in (
        (idata["posterior"]["intercept"], level),
        (idata["posterior"]["beta"][..., 0], 0.5),
    ):
        assert abs(draws.mean() - truth) < 3.5 * draws.std() < 0.4


def test_large_counts_without_effects_are_kept_from_nuts(rng):
    X, y = (
        rng.standard_normal((100, 3)),
        designs.outcome("negative_binomial", np.full(100, 20), rng),
    )
    assert fit(X, y, "negative_binomial", "auto").attrs["sampler_reason"] == "the counts are large"


@pytest.mark.filterwarnings("ignore::anhib_stan.ConvergenceWarning")
def test_separable_wide_data_take_polya_gamma_weights(rng):
    X = rng.standard_normal((60, 1000)) + rng.standard_normal((60, 1))
    idata = fit(X, X.mean(axis=1) > 0, "bernoulli", draws=50)
    assert idata.attrs["route"] == "Polya-Gamma weights"


def test_overdispersed_counts_draw_a_warning_from_the_poisson(rng):
    X = rng.standard_normal((200, 10))
    with pytest.warns(UserWarning, match="negative binomial"):
        fit(X, designs.outcome("negative_binomial", np.full(200, 3.0), rng), "poisson", draws=500)
    with warnings.catch_warnings(action="error"):
        fit(X, rng.poisson(20, 200), "poisson", draws=500)


def test_students_t_refuses_an_outcome_that_is_mostly_one_value(plain, no_stan):
    with pytest.raises(ValueError, match="y is 0 in 60% of the rows"):
        fit(plain[0], plain[1] * (np.arange(60) >= 36), "student_t")
