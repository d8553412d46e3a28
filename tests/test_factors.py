"""Factors are fitted symmetrically, and reported as statsmodels reports them."""

import re

import numpy as np
import pandas as pd
import patsy
import pytest
import scipy.sparse
import statsmodels.formula.api as smf
from conftest import exhaustive
from scipy import stats

import anhib_stan as ah
from anhib_stan.linear.design.reading import Given, read
from anhib_stan.linear.design.scaling import Scaled
from anhib_stan.linear.design.terms import recode
from anhib_stan.linear.task import dense

TERMS = [
    "a",
    "a * b",
    "a:b",
    "a * b * c",
    "a:b:c",
    "a + a:b:c",
    "a:b + b:c",
    "a * x",
    "a:x + c:x",
    "a:c:x + z",
    "c * x * z",
    "C(a, Treatment('v')) * b",
    "c * C(a, Sum)",
    "c * C(a, levels=['w', 'u', 'v'])",
    "C(many) * c",
]


def factorial(n, seed=0):
    rng = np.random.default_rng(seed)
    levels = {"a": "uvw", "b": "pqrs", "c": "fm"}
    columns = {name: rng.choice(list(labels), n) for name, labels in levels.items()}
    numbers = {"x": rng.normal(1, 1, n), "z": rng.normal(0, 2, n), "many": np.arange(n) % 60}
    return pd.DataFrame(columns | numbers).assign(y=rng.standard_normal(n))


def coded(formula, data, unshrunk=()):
    return read(Given.of(formula, data, {}), unshrunk, True, False, None)


def as_ours(name):
    return re.sub(r"\[[TS]\.", "[", name).replace("Intercept", "intercept")


@pytest.mark.parametrize("start", ["", "0 + "])
@pytest.mark.parametrize("terms", TERMS)
def test_the_reported_coding_is_patsys_and_gives_the_fitted_function(terms, start, rng):
    data = factorial(300)
    theirs = patsy.dmatrix(start + terms, data, return_type="dataframe").rename(columns=as_ours)
    theirs = theirs.drop(columns="intercept", errors="ignore")
    for unshrunk in ((), True):
        given = coded(f"y ~ {start}{terms}", data, unshrunk)
        assert sorted(given.design.predictors) == sorted(theirs)
        np.testing.assert_allclose(dense(given.matrix), theirs[given.design.predictors])
        fitted = rng.standard_normal((3, given.fitted_matrix.shape[1]))
        shift, beta = recode(fitted, given.fitted_design.blocks, given.design.blocks)
        np.testing.assert_allclose(given.matrix @ beta.T + shift, given.fitted_matrix @ fitted.T)


@pytest.mark.parametrize("unshrunk", [(), ["a"], ["a", "c"], True])
@pytest.mark.parametrize("terms", ["a * b * c", "0 + a * c", "c + a * x", "a + c + b:x"])
def test_no_order_of_the_levels_changes_any_terms_prior(terms, unshrunk):
    data, covariances = factorial(400), []
    for table in (data, data.replace({"u": "z", "q": "a", "f": "x"})):
        given = coded(f"y ~ {terms}", table, unshrunk)
        scaled = Scaled.of(given, given.fitted_matrix, np.ones(400), standardize=True, ones=True)
        sources = np.append(given.fitted_design.sources, -1)[scaled.predictor]
        parts = [scaled.matrix[:, sources == term] for term in np.unique(sources)]
        covariances.append([part @ part.T for part in parts])
    np.testing.assert_allclose(*covariances, atol=1e-9)


@pytest.mark.parametrize(
    ("terms", "unshrunk"),
    [
        ("a * b * c", ()),
        ("0 + a * c * x", ()),
        ("C(a, Treatment('w')) * C(b, Sum)", ["C(b,Sum)"]),
        ("a * c * x", True),
        ("0 + a:c + x", True),
        *[exhaustive(start + terms, ()) for terms in TERMS[:-1] for start in ("", "0 + ")],
    ],
)
def test_large_samples_agree_with_statsmodels(terms, unshrunk, rng):
    data = factorial(20_000)
    design = patsy.dmatrix(terms, data)
    data["y"] += design @ rng.choice([-3, -2, 2, 3], design.shape[1])
    theirs = smf.ols(f"y ~ {terms}", data).fit()
    idata = ah.regression(f"y ~ {terms}", data, unshrunk=unshrunk, keep_draws=False, seed=1)
    table = ah.estimates(idata)
    if "intercept" in idata["posterior"]:
        table.loc["intercept"] = ah.summary(idata).table.loc["intercept"]
    estimate, error = (each.rename(as_ours) for each in (theirs.params, theirs.bse))
    assert sorted(table.index) == sorted(estimate.index)
    assert ((table["mean"] - estimate).abs() / error).max() < 0.25
    np.testing.assert_allclose(table["sd"][error.index], error, rtol=0.08)


def test_arms_are_read_against_the_reference_in_frames_and_formulas(rng):
    arm = pd.Categorical(["none", "low", "high"] * 300, ["none", "low", "high"])
    data = pd.DataFrame({"arm": arm, "age": rng.normal(50, 10, 900)})
    data["y"] = arm.codes + rng.standard_normal(900)
    theirs = smf.ols("y ~ arm + age", data).fit().params[1:3]
    for given in (("y ~ arm + age", data), (data[["arm", "age"]], data["y"])):
        idata = ah.regression(*given, seed=1)
        table = ah.estimates(idata)
        assert list(table.index) == ["arm[low]", "arm[high]", "age"]
        np.testing.assert_allclose(table["mean"][:2], theirs, atol=0.02)
        np.testing.assert_allclose(table["sd"][:2], 0.08, atol=0.008)
        assert (table["shrinkage"][:2] < 0.05).all()
        for rule in ("lfsr", "interval", "shrinkage"):
            assert ah.select(idata, rule)[:2].all()
            assert ah.select(idata, rule, by="group")["arm"]
        assert set(ah.credible_sets(idata).index) == {"arm[low]", "arm[high]"}


def test_a_main_effect_is_that_of_the_reference_level(rng):
    data = pd.DataFrame(
        {"trt": ["no", "yes"] * 500, "sex": rng.choice(["f", "m"], 1000, p=[0.85, 0.15])}
    )
    data["y"] = 2.0 * ((data["trt"] == "yes") & (data["sex"] == "m")) + rng.standard_normal(1000)
    table = ah.estimates(ah.regression("y ~ trt * sex", data, seed=1))
    np.testing.assert_allclose(table["mean"], [0, 0, 2], atol=0.3)
    assert table.loc["trt[yes]", "sd"] < 0.08


def test_a_spike_takes_a_whole_factor(rng):
    data = factorial(300)
    data["y"] += data["a"] == "v"
    idata = ah.regression("y ~ a + b", data, "spike_and_slab", seed=1)
    rows, terms = ah.estimates(idata)["inclusion"], ah.estimates(idata, by="group")
    np.testing.assert_allclose(rows, terms["inclusion"].repeat([2, 3]))
    assert rows["a[v]"] == 1 and rows["b[q]"] < 0.7
    assert terms.loc["b", "lfsr"] >= 1 - rows["b[q]"]


@pytest.mark.parametrize("repeats", [2, exhaustive(20)])
def test_rare_levels_are_predicted_nearly_as_well_as_can_be(repeats):
    errors = []
    for rng in map(np.random.default_rng, range(repeats)):
        counts, effects = np.r_[[200] * 10, rng.integers(1, 3, 40)], rng.normal(0, 0.4, 50)
        level = np.repeat(np.arange(50), counts)
        X = pd.DataFrame({"g": pd.Categorical(level)})
        y = effects[level] + rng.standard_normal(len(level))
        idata = ah.regression(X, y, keep_draws=False, seed=1)
        best = np.bincount(level, y) / (counts + 0.4**-2)
        found = [ah.predict(idata, X.drop_duplicates())["mean"], best]
        errors.append([(means - effects)[10:] for means in map(np.asarray, found)])
    ours, least = np.sqrt(np.mean(np.square(errors), axis=(0, 2)))
    assert ours < 1.15 * least


def test_an_absent_cell_is_drawn_from_its_terms_prior(rng):
    cells = pd.DataFrame({"a": np.repeat(list("tuvw"), 4), "b": list("pqrs") * 4})
    data = cells.assign(y=rng.normal(0, 3, 16))[:-1].sample(600, replace=True, random_state=0)
    data["y"] += rng.standard_normal(600)
    sd = ah.predict(ah.regression("y ~ a * b", data, seed=1), cells, interval="mean")["sd"]
    assert sd[:-1].max() < 0.25
    assert 2 < sd[15] < 6
    with pytest.raises(ValueError, match="empty cell must be shrunk"):
        ah.regression("y ~ a * b", data, unshrunk=True)


def test_a_factor_with_many_levels_stays_sparse(rng):
    level, effects = np.arange(6000) % 1000, rng.standard_normal(1000)
    data = pd.DataFrame({"g": level, "year": rng.normal(2000, 1, 6000)})
    data["y"] = effects[level] + 0.5 * data["year"] + rng.standard_normal(6000)
    given = coded("y ~ C(g) + year", data)
    assert scipy.sparse.issparse(given.matrix) and given.fitted_matrix.nnz == 2 * 6000
    idata = ah.regression("y ~ C(g) + year", data, keep_draws=False, seed=1)
    assert idata["predictors"]["root"].size < 6000
    assert ah.estimates(idata, by="group").loc["C(g)", "mean"] == pytest.approx(0.93, abs=0.07)
    found = ah.predict(idata, data[:1000].assign(year=2000))["mean"] - 1000
    assert np.sqrt(np.mean((found - effects) ** 2)) < 1.1 * (1 + 6) ** -0.5


@pytest.mark.parametrize("repeats", [8, exhaustive(300)])
def test_a_null_unshrunk_factor_is_selected_as_seldom_as_by_an_f_test(repeats):
    picked = []
    for rng in map(np.random.default_rng, range(repeats)):
        data = pd.DataFrame({"g": rng.choice(list("abcdefgh"), 200), "y": rng.normal(size=200)})
        idata = ah.regression("y ~ g", data, unshrunk="g", keep_draws=False, seed=1)
        row = ah.estimates(idata, by="group").loc["g"]
        assert row["lfsr"] == pytest.approx(smf.ols("y ~ g", data).fit().f_pvalue, abs=0.04)
        rules = [ah.select(idata, r, by="group").item() for r in ("lfsr", "interval", "shrinkage")]
        assert rules == [row["lower"] > 0] * 3
        picked.append(rules[0])
    assert sum(picked) <= stats.binom.ppf(0.99, repeats, 0.05)
