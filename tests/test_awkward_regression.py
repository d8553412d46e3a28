"""Awkward data for regression and prediction."""

import numpy as np
import pandas as pd
import pytest

import anhib_stan as ah


def fit(X, y, **options):
    return ah.regression(X, y, "horseshoe", seed=1, **options)


def test_a_huge_offset_in_y(plain):
    X, y = plain
    usual, moved = fit(X, y), fit(X, y + 1e9)
    np.testing.assert_allclose(
        ah.predict(moved, X)["mean"] - 1e9, ah.predict(usual, X)["mean"], atol=0.05
    )
    assert len(np.unique(moved["posterior"]["intercept"])) > 3900


def test_columns_in_other_units(plain):
    X, y = plain
    units = np.array([1e-4, 1e4, 1e-10, 1e4, 1, 1, 1, 1])
    usual, scaled = fit(X, y), fit(X * units, y)
    np.testing.assert_allclose(
        ah.predict(scaled, X * units)["mean"], ah.predict(usual, X)["mean"], atol=0.05
    )
    np.testing.assert_allclose(
        ah.estimates(scaled)["mean"] * units, ah.estimates(usual)["mean"], atol=0.02
    )
    assert ah.select(scaled).equals(ah.select(usual))
    assert ah.estimates(scaled).loc["c", "sd"] > 0


@pytest.mark.parametrize("value", [1, 0, 0.1, "same"])
def test_a_constant_column_keeps_its_place(value, plain):
    X, y = plain
    with pytest.warns(UserWarning, match="constant.*'c'"):
        table = ah.estimates(fit(X.assign(c=value), y))
    assert list(table.index) == list(X.columns)
    assert table.loc["c"].tolist() == [0, 0, 0, 0, 1, 1]


def test_twins_share_the_effect(plain):
    X, y = plain
    mean = ah.estimates(ah.regression(X.assign(twin=X["a"]), y, seed=1))["mean"]
    assert mean["a"] + mean["twin"] == pytest.approx(3, abs=0.4)
    assert mean["a"] == pytest.approx(mean["twin"], abs=0.4)


def test_one_predictor_and_very_many(plain, rng):
    X, y = plain
    assert ah.select(fit(X["a"], y)).to_dict() == {"a": True}
    wide = np.column_stack([X, rng.standard_normal((60, 240))])
    assert list(np.flatnonzero(ah.select(fit(wide, y)))) == [0, 1]


def test_outcomes_with_nothing_to_explain(plain, no_stan):
    with pytest.raises(ValueError, match="y is constant"):
        fit(plain[0], np.full(60, 0.1))
    with pytest.raises(ValueError, match="one class"):
        fit(plain[0], np.ones(60), family="bernoulli")
    with pytest.raises(ValueError, match="0 or 1"):
        fit(*plain, family="bernoulli")


@pytest.mark.parametrize("prior", ["anhib", "horseshoe"])
def test_separation_and_exact_fits_stay_finite(prior, plain):
    X, _ = plain
    idata = ah.regression(X, X["a"] > 0, prior, family="bernoulli", seed=1)
    assert 3 < ah.estimates(idata).loc["a", "mean"] < 10
    assert ((ah.predict(idata, X)["mean"] > 0.5) == (X["a"] > 0)).mean() > 0.9
    exact = ah.estimates(ah.regression(X, 3 * X["a"] - 2 * X["b"], prior, seed=1))
    np.testing.assert_allclose(exact["mean"], [3, -2, 0, 0, 0, 0, 0, 0], atol=1e-5)


def test_containers_give_the_same_result(plain):
    X, y = np.round(plain[0]), np.round(plain[1])
    X["h"] = 1.0 * (X["h"] > 0)
    held = X.astype(
        {"a": int, "b": "Int64", "c": "float32", "d": "Float64", "e": object, "h": "boolean"}
    )
    expected = ah.estimates(fit(X, y)).to_numpy()
    for other in (held, X.to_numpy().tolist(), X.to_dict("list")):
        found = ah.estimates(fit(other, y.to_numpy()[:, None]))
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_unequal_lengths(plain, no_stan):
    with pytest.raises(ValueError, match=r"\(60, 8\).*\(59,\)"):
        fit(plain[0], plain[1][1:])


def test_indexes_are_aligned_or_refused(plain):
    X, y = plain
    pd.testing.assert_frame_equal(ah.estimates(fit(X, y[::-1])), ah.estimates(fit(X, y)))
    with pytest.raises(ValueError, match="indexes"):
        fit(X, y.set_axis(y.index + 1))


def test_missing_predictors_are_located(plain, no_stan):
    X, y = plain
    with pytest.raises(ValueError, match="column 'c'.*1 of 60, at position 5"):
        fit(X.assign(c=X["c"].mask(X.index == 5)), y)
    with pytest.raises(ValueError, match="column 'c'.*20 of 60, at position 2"):
        fit(X.assign(c=["u", "v", None] * 20), y)


@pytest.mark.parametrize("kind", [object, "string", "category"])
def test_categories_are_coded_alike_in_predict(kind, plain):
    X, y = plain
    X = X.assign(site=pd.Series(["Köln", "Oslo", "東京"] * 20, dtype=kind))
    idata = fit(X, y + 5 * (X["site"] == "東京").astype(int), unshrunk="site")
    table = ah.estimates(idata)
    assert list(table.index[-2:]) == ["site[Oslo]", "site[東京]"]
    assert table["mean"].iloc[-1] == pytest.approx(5, abs=1)
    some = X[X["site"] == "東京"].astype({"site": object})
    pd.testing.assert_frame_equal(ah.predict(idata, some), ah.predict(idata, X).loc[some.index])
    with pytest.raises(ValueError, match="'site'.*'Lima'"):
        ah.predict(idata, some.assign(site="Lima"))


@pytest.mark.parametrize(
    "text", [["1,5", "2,25", "-3"], ["1.5", "n/a", "2e3"], ["$1,200", "5%", " 7 "]]
)
def test_numbers_held_as_text(text, plain, no_stan):
    with pytest.raises(TypeError, match="'dose' holds numbers as text"):
        fit(plain[0].assign(dose=text * 20), plain[1])


def test_predict_matches_columns_by_name(plain):
    X, y = plain
    idata = fit(X, y)
    pd.testing.assert_frame_equal(
        ah.predict(idata, X.iloc[:, ::-1].assign(z="x")), ah.predict(idata, X)
    )
    with pytest.raises(ValueError, match="lacks the column 'b'"):
        ah.predict(idata, X.drop(columns="b"))
    with pytest.raises(ValueError, match="8 columns"):
        ah.predict(idata, np.ones((3, 7)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"family": "binomial"}, "gaussian, bernoulli"),
        ({"unshrunk": ["z"]}, "unshrunk names 'z'"),
        ({"unshrunk": list("abcdefgh")}, "no column left"),
        ({"prior": ah.RegularizedHorseshoe(expected_nonzero=8)}, "expected_nonzero"),
        ({"draws": 5_000_000}, "GB"),
    ],
)
def test_bad_arguments(arguments, message, plain, no_stan):
    with pytest.raises(ValueError, match=message):
        ah.regression(*plain, **arguments)
