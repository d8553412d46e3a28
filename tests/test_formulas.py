"""Formulas, in a fit and in a saved result."""

import json
import pickle
import subprocess
import sys

import arviz
import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest

import anhib_stan as ah
from anhib_stan.linear.design.reading import Given, read


@pytest.fixture
def data(rng):
    table = pd.DataFrame(rng.standard_normal((120, 3)), columns=["a", "b", "dose (mg)"])
    table = table.assign(x=rng.uniform(1, 7, 120), site=["u", "v", "w"] * 40, sex=["f", "m"] * 60)
    signal = table["a"] * (table["b"] + (table["sex"] == "m")) + 2 * np.sin(table["x"])
    return table.assign(y=signal + 0.5 * rng.standard_normal(120))


def fit(formula, data, **options):
    return ah.regression(formula, data, "horseshoe", seed=1, sampler="gibbs", **options)


def coded(formula, data, unshrunk=()):
    return read(Given.of(formula, data, {}), unshrunk, True, False, None)


@pytest.mark.parametrize(
    "terms",
    [
        "a * b",
        "bs(x, df=5) + cr(x, df=4):a",
        "poly(x, 3) + scale(a) + center(b)",
        "np.log(x) + I(a**2 / 2) + {`dose (mg)` - 1}",
        "site:a",
        "C(site) + `dose (mg)`",
    ],
)
def test_the_columns_are_formulaics(terms, data):
    given = read(Given.of(f"np.exp(y) ~ {terms}", data, {}), (), False, False, None)
    design, response = given.fitted_design, given.rows.y
    theirs = formulaic.model_matrix(f"0 + {terms}", data, ensure_full_rank=False)
    new = data[data["x"].between(2, 5)]
    np.testing.assert_allclose(
        design.matrix("new", design.values("new", new)),
        theirs.model_spec.get_model_matrix(new),
        atol=1e-12,
    )
    np.testing.assert_allclose(response, np.exp(data["y"]))


def test_terms_are_groups_and_a_new_process_repeats_them(data, tmp_path):
    spline = " + cr(b, df=4, constraints='center')"
    idata = fit("y ~ a * b + a * sex + bs(x, df=6) + poly(`dose (mg)`, 2) + site" + spline, data)
    real, terms = ["a:b", "a:sex", "bs(x, df=6)"], ah.estimates(idata, by="group")
    assert ah.select(idata, by="group")[real].all()
    assert terms["mean"].drop(real).max() < 0.15
    table = ah.estimates(idata)
    assert table.loc["a:sex[m]", "mean"] == pytest.approx(1, abs=0.25)
    assert {"site[v]", "site[w]", "bs(x, df=6)[6]"} <= set(table.index)

    idata.to_netcdf(str(tmp_path / "fit.nc"))
    new = data[data["site"] == "w"].iloc[:5, ::-1].drop(columns="y")
    script = """import pickle, sys, arviz, anhib_stan as ah
fit = arviz.from_netcdf("fit.nc")
ah.estimates(fit), ah.select(fit, by="group"), ah.credible_sets(fit)
assert "formulaic" not in sys.modules
pickle.dump(ah.predict(fit, pickle.load(sys.stdin.buffer)), open("table", "wb"))"""
    subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(new), cwd=tmp_path, check=True
    )
    pd.testing.assert_frame_equal(
        pickle.loads((tmp_path / "table").read_bytes()), ah.predict(idata, data).loc[new.index]
    )
    # Past the ends of the data a spline stays level.
    ends = [ah.predict(idata, new.assign(x=x)) for x in (data["x"].max(), 100)]
    pd.testing.assert_frame_equal(*ends)


@pytest.mark.parametrize(
    ("formula", "predictors"),
    [
        ("scale(y) ~ .", ["1", "2020", "sale.price", "yield", "g"]),
        ("log(`sale.price`) ~ . - g", ["y", "1", "2020", "yield"]),
        ("y ~ log(`yield`) + `2020` + offset(`sale.price`)", ["log(`yield`)", "2020"]),
        ("y ~ . + (1 | g) - `1`", ["2020", "sale.price", "yield"]),
        ("y ~ (1 | g)", []),
    ],
)
@pytest.mark.parametrize("one", [1, "1"])
def test_awkward_names(formula, predictors, one, rng):
    names = ["y", one, 2020, "sale.price", "yield", "g"]
    data = pd.DataFrame(rng.uniform(1, 2, (20, 6)), columns=names).assign(g=[1, 2] * 10)
    assert list(coded(formula, data).design.predictors) == predictors


def test_terms_are_named_in_any_order_and_spacing(data):
    given = coded("y ~ sex * site + bs(x, df=4)", data, ["site:sex", "bs(x,df=4)"])
    assert list(given.design.terms[given.unshrunk]) == ["bs(x, df=4)", "sex:site"]


def test_nested_and_crossed_random_intercepts(data):
    given = coded("y ~ (1 | site/sex) + a + (1 | I(b > 0))", data)
    assert dict(zip(given.random.levels, given.random.sizes, strict=True)) == {
        "site": 3,
        "site:sex": 6,
        "I(b > 0)": 2,
    }
    names = given.random.names[3 + given.rows.levels[:, 1]]
    assert list(names) == list("site:sex[" + data["site"] + ":" + data["sex"] + "]")


def test_rows_of_weight_0_or_with_missing_values_are_as_if_dropped(data):
    far = data[:9].assign(x=100, site="new", sex="other")
    far = far.assign(w=[0] * 5 + [1, 1, 1, np.nan], a=[1] * 4 + [np.nan] * 3 + [1, 1])
    far.iloc[7, far.columns.get_loc("y")] = np.nan
    whole = pd.concat([far, data.assign(w=1, unused=np.nan)])
    options = {
        "formula": "y ~ bs(x, df=4) + scale(a) + site + (1 | sex)",
        "unshrunk": True,
        "seed": 1,
    }
    idata = ah.regression(data=whole, weights="w", missing="drop", **options)
    expected = ah.regression(data=data, **options)
    for name in ("posterior", "log_likelihood", "constant_data"):
        assert idata[name].equals(expected[name])
    assert "4 with missing values, 5 of weight 0" in ah.summary(idata).facts["Data"]


def test_a_dot_an_offset_and_columns_by_name(data):
    data = data[["a", "b", "x", "y"]].assign(w=2)
    idata = fit("y ~ . - x - w + offset(2 * sin(x))", pl.from_pandas(data), weights="w")
    expected = fit(data[["a", "b"]], data["y"], offset=2 * np.sin(data["x"]), weights=2)
    pd.testing.assert_frame_equal(
        ah.predict(idata, data), ah.predict(expected, data, offset=2 * np.sin(data["x"])), atol=0.06
    )


@pytest.mark.parametrize(
    "code",
    [
        "open('made', 'w')",
        "np.save('made', a)",
        "a.to_csv('made')",
        "log(a, a)",
        "bs(x, _state=1)",
        "I([open('made', 'w') for k in a])",
        "I(a.__class__)",
    ],
)
def test_nothing_but_the_documented_functions_is_run(code, data, tmp_path, monkeypatch):
    idata = fit("y ~ abs(a)", data, unshrunk=True, keep_draws=False)
    monkeypatch.chdir(tmp_path)
    for formula in (f"y ~ {code}", f"scale({code}) ~ .", f"y ~ (1 | {code})"):
        with pytest.raises(ValueError, match="may use only|names 'k'"):
            fit(formula, data)
    stored = idata["constant_data"]["formula"]
    stored.values[()] = json.dumps(json.loads(stored.item()) | {"expressions": {"abs(a)": code}})
    idata.to_netcdf("edited.nc")
    edited = arviz.from_netcdf("edited.nc")
    assert len(ah.estimates(edited)) == 1
    with pytest.raises(ValueError, match="may use only"):
        ah.predict(edited, data)
    assert [path.name for path in tmp_path.iterdir()] == ["edited.nc"]


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ a + c", "names 'c', which data lacks"),
        ("a + b", "must be like"),
        ("y + a ~ b", "one response"),
        ("y ~ a + (a | site)", "random slope"),
        ("y ~ a + (1 + a || site)", "random slope"),
        ("y ~ a:(1 | site)", "must add random intercepts"),
        ("y ~ a | site", "must add random intercepts"),
        ("y ~ (1 | I(a > 100))", "one level"),
        ("y ~ I(a^2)", r"I\(x\*\*2\)"),
        ("y ~ C(site, Treatment('z'))", "names 'z', but the levels are"),
        ("y ~ a +* b", "cannot be read"),
        ("y ~ 0", "neither predictors nor intercept"),
        ("y ~ log(a)", r"'log\(a\)' has missing.*of 120"),
        ("y ~ gap", "'gap' has missing.*1 of 120, at position 3.*missing='drop'"),
        ("y ~ I(gap > 0)", "missing.*1 of 120, at position 3"),
        ("y ~ bs(gap, df=4)", "missing.*1 of 120, at position 3"),
        ("gap ~ a", "y has missing.*1 of 120, at position 3"),
    ],
)
def test_bad_formulas_and_missing_values_are_refused(formula, message, data, no_stan):
    with pytest.raises(ValueError, match=message):
        fit(formula, data.assign(gap=data["b"].mask(data.index == 3)))


@pytest.mark.parametrize("term", ["day", "bs(day, df=4)", "plain"])
def test_a_date_is_refused_with_a_remedy(term, data, no_stan):
    day = pd.date_range("2020", periods=120)
    with pytest.raises(TypeError, match="dates.*dt.days"):
        fit(f"y ~ {term}", data.assign(day=day, plain=day.date))
