"""Awkward data for regression and prediction."""

import arviz
import numpy as np
import pandas as pd
import patsy
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
import statsmodels.api as sm
from conftest import exhaustive, priors_with
from scipy import special, stats

import anhib_stan as ah
from anhib_stan.linear.design.reading import Given
from benchmarks import designs


def fit(X, y, **options):
    return ah.regression(X, y, "horseshoe", seed=1, **{"sampler": "gibbs"} | options)


def quick(X, y, **options):
    """For what does not depend on the prior."""
    return fit(X, y, unshrunk=True, **options)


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


@pytest.mark.parametrize("value", [exhaustive(1), 0, 0.1, "same"])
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


@pytest.mark.parametrize("prior", priors_with(["anhib"], among=["anhib", "horseshoe"]))
def test_separation_and_exact_fits_stay_finite(prior, plain):
    X, _ = plain
    idata = ah.regression(X, X["a"] > 0, prior, family="bernoulli", seed=1)
    # Only the slab holds it back.
    assert 3 < ah.estimates(idata).loc["a", "mean"] < 3 * idata.attrs["slab_scale"]
    assert ((ah.predict(idata, X)["mean"] > 0.5) == (X["a"] > 0)).mean() > 0.9
    exact = ah.estimates(ah.regression(X, 3 * X["a"] - 2 * X["b"], prior, seed=1))
    np.testing.assert_allclose(exact["mean"], [3, -2, 0, 0, 0, 0, 0, 0], atol=1e-5)


def test_containers_give_the_same_result(plain):
    X, y = np.round(plain[0]), np.round(plain[1])
    X["h"] = 1.0 * (X["h"] > 0)
    held = X.astype(
        {"a": int, "b": "Int64", "c": "float32", "d": "Float64", "e": object, "h": "boolean"}
    )
    expected = ah.estimates(quick(X, y)).to_numpy()
    for other in (held, X.to_numpy().tolist(), X.to_dict("list")):
        found = ah.estimates(quick(other, y.to_numpy()[:, None]))
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_unequal_lengths(plain, no_stan):
    with pytest.raises(ValueError, match=r"\(60, 8\).*\(59,\)"):
        fit(plain[0], plain[1][1:])


def test_indexes_are_aligned_or_refused(plain):
    X, y = plain
    pd.testing.assert_frame_equal(ah.estimates(quick(X, y[::-1])), ah.estimates(quick(X, y)))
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
    idata = quick(X, y + 5 * (X["site"] == "東京").astype(int))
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
    idata = quick(X, y)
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
        ({"family": "logistic"}, "gaussian, student_t, bernoulli"),
        ({"sampler": "hmc"}, "auto, nuts, gibbs"),
        ({"trials": 3}, "trials has no meaning"),
        ({"groups": ["a"]}, "1 labels for the 8 columns"),
        ({"groups": {"z": 1}}, "groups names 'z'"),
        ({"prior": "nonparametric"}, "serves only normal_means"),
        ({"unshrunk": ["z"]}, "unshrunk names 'z'"),
        ({"event": 1}, "event has no meaning"),
        ({"family": "cox"}, "needs event"),
        ({"missing": "omit"}, "raise, drop"),
        ({"held_out": True}, "no row to fit"),
        ({"prior": ah.RegularizedHorseshoe(expected_nonzero=8)}, "expected_nonzero"),
        ({"draws": 5_000_000}, "GB"),
    ],
)
def test_bad_arguments(arguments, message, plain, no_stan):
    with pytest.raises(ValueError, match=message):
        ah.regression(*plain, **arguments)


@pytest.mark.parametrize(("n", "seed"), [(20, 0), exhaustive(30, 1), exhaustive(50, 2)])
def test_a_huge_effect_hides_neither_sigma_nor_a_small_one(n, seed):
    rng = np.random.default_rng(seed)
    X, noise = rng.standard_normal((n, 3 * n)), rng.standard_normal(n)
    idata = ah.regression(X, X[:, :2] @ [1000, 3] + noise / noise.std(), seed=1)
    assert 1 / 1.5 < idata["posterior"]["sigma"].median() < 1.5
    assert list(np.flatnonzero(ah.select(idata))) == [0, 1]


@pytest.mark.parametrize("seed", [0, exhaustive(1), exhaustive(2)])
def test_correlated_genotypes_are_not_overfitted(seed):
    X, y = designs.NOISE["30 × 120, correlated blocks"][1](np.random.default_rng(seed), 30)
    idata = ah.regression(X, y, seed=1)
    assert 0.5 < idata["posterior"]["sigma"].median() < 2
    assert not ah.select(idata)[10:].any()
    assert (ah.credible_sets(idata)["position"] < 10).all()


@pytest.mark.parametrize("n", [3, exhaustive(5), exhaustive(8)])
def test_very_few_rows_have_a_proper_posterior(n, rng):
    X = rng.standard_normal((n, 12))
    y = rng.standard_normal(n)
    assert 0.2 < fit(X, y)["posterior"]["sigma"].median() / y.std() < 3


@pytest.mark.parametrize("sampler", [exhaustive("nuts"), "gibbs"])
@pytest.mark.parametrize(("sign", "noise"), [(1, 0), (-1, 0.045)])
def test_credible_sets_give_the_twins(sign, noise, sampler, plain, rng):
    X, y = plain
    # Under NUTS the horseshoe is the prior that can move between twins.
    X = X.assign(twin=sign * X["a"] + noise * rng.standard_normal(60))
    sets = ah.credible_sets(fit(X, y - 2 * X["a"], sampler=sampler))
    assert sorted(map(sorted, sets.groupby("set").groups.values())) == [["a", "twin"], ["b"]]
    assert (sets["lfsr"] <= 0.05).all()
    assert (sets.groupby("set")["probability"].sum() >= 0.95).all()
    assert sets.loc["twin", "purity"] == pytest.approx(abs(X["a"].corr(X["twin"])), abs=1e-6)
    np.testing.assert_allclose(sets.groupby("set")["share"].sum(), 1)


def test_noise_has_no_credible_set(plain, rng):
    sets = ah.credible_sets(fit(plain[0], rng.standard_normal(60)))
    assert sets.empty
    assert {"set", "lfsr"} <= set(sets)


@pytest.mark.parametrize("repeats", [1, exhaustive(60)])
def test_a_credible_set_holds_the_causal_variant(repeats):
    held = []
    for rng in map(np.random.default_rng, range(100, 100 + repeats)):
        X = 0.96**0.5 * rng.standard_normal((300, 1)) + 0.2 * rng.standard_normal((300, 80))
        idata = ah.regression(X, 0.5 * X[:, 7] + rng.standard_normal(300), seed=1)
        held += [7 in own.index for _, own in ah.credible_sets(idata).groupby("set")]
    assert len(held) >= 0.9 * repeats
    assert sum(held) >= stats.binom.ppf(0.01, len(held), 0.95)


@pytest.mark.parametrize("repeats", [4, exhaustive(100)])
def test_survey_weights_scaled_to_kishs_size_hold_the_level(repeats):
    scores = []
    for rng in map(np.random.default_rng, range(repeats)):
        X, weight = rng.standard_normal((1000, 20)), rng.lognormal(0, 1, 1000)
        weight *= weight.sum() / (weight**2).sum()
        table = ah.estimates(quick(X, rng.standard_normal(1000), weights=weight, keep_draws=False))
        scores += list(table["mean"] / table["sd"])
    # Weights that sum to the number of rows give 1.6.
    assert np.std(scores) == pytest.approx(1, abs=3 / np.sqrt(2 * len(scores)))


@pytest.mark.parametrize("kind", [np.float32, np.int64, np.float64])
def test_a_sparse_matrix_with_unsorted_indices_is_left_alone(kind, rng, monkeypatch):
    monkeypatch.setattr("anhib_stan.linear.design.frames._SMALL", 0)
    rows = np.concatenate([rng.permutation(200)[:50] for _ in range(4)])
    parts = rng.integers(1, 9, 200).astype(kind), rows, np.arange(0, 201, 50)
    X = scipy.sparse.csc_array(parts, (200, 4))
    before, y = X.toarray(), X @ [1.0, 0, 0, -1] + rng.standard_normal(200)
    for array in (X.data, X.indices, X.indptr, y):
        array.flags.writeable = False
    idata = quick(X, y)
    np.testing.assert_allclose(ah.estimates(idata)["mean"], [1, 0, 0, -1], atol=0.12)
    pd.testing.assert_frame_equal(ah.predict(idata, X), ah.predict(idata, before))
    assert (X.toarray() == before).all() and (X.indices == rows).all()


@pytest.mark.parametrize(
    "hold", [np.array, pd.DataFrame, np.ma.masked_invalid, scipy.sparse.csr_array]
)
def test_missing_rows_are_refused_or_dropped(hold, plain, monkeypatch):
    monkeypatch.setattr("anhib_stan.linear.design.frames._SMALL", 0)
    X, y = (each.to_numpy().copy() for each in plain)
    X[3, 2] = y[8] = np.nan
    with pytest.raises(ValueError, match="missing.*position 3.*missing='drop'"):
        fit(hold(X), y)
    usable, counts = Given.of(hold(X), y, {}).usable(drop_missing=True)
    assert counts["rows_missing"] == 2 and usable.table.shape == (58, 8)
    assert list(usable.labels) == [row for row in range(60) if row not in (3, 8)]


@pytest.mark.parametrize(
    ("hold", "event"),
    [
        (list, "Y"),
        (np.array, "Y"),
        (pl.Series, "Y"),
        (lambda y: pd.Categorical(y, ["Y", "N"]), "N"),
    ],
)
def test_an_outcome_of_two_labels(hold, event, plain):
    X, y = plain[0][["a"]], hold(np.where(plain[1] > 0, "Y", "N").tolist())
    idata = quick(X, y)
    assert f"The event is {event!r}" in ah.summary(idata).decisions[0]
    assert (ah.estimates(idata)["mean"].item() > 0) == (event == "Y")
    with pytest.raises(ValueError, match="family='bernoulli'"):
        fit(X, y, family="gaussian")
    with pytest.raises(ValueError, match="exactly two"):
        fit(X, ["u", "v", "w"] * 20)


def test_a_named_event_is_no_predictor(plain):
    X = plain[0][["a"]].assign(status=[1, 1, 0] * 20)
    for given in ((X, np.exp(plain[1])), ("time ~ .", X.assign(time=np.exp(plain[1])))):
        usable = Given.of(*given, {"event": "status"})
        assert list(usable.formula.terms if usable.formula else usable.table) == ["a"]
        assert usable.vectors["event"].sum() == 40


@pytest.mark.parametrize("sampler", ["auto", "gibbs"])
def test_a_model_without_predictors(sampler, plain, tmp_path):
    data = plain[1].to_frame("y")
    idata = ah.regression("y ~ 1", data, sampler=sampler, seed=1)
    idata.to_netcdf(str(tmp_path / "fit.nc"))
    idata = arviz.from_netcdf(str(tmp_path / "fit.nc"))
    assert ah.estimates(idata).empty and ah.select(idata).empty and ah.credible_sets(idata).empty
    assert list(ah.summary(idata).table.index) == ["intercept", "sigma"]
    row = ah.predict(idata, data, interval="mean").iloc[0]
    np.testing.assert_allclose(row[["mean", "sd"]], data["y"].agg(["mean", "sem"]), atol=0.04)


def test_an_unshrunk_factor_without_an_intercept_keeps_every_level(plain):
    X, y = plain
    site = np.array(["u", "v", "w"] * 20)
    idata = fit(X.assign(site=site), y + 5 * (site == "u"), unshrunk="site", intercept=False)
    np.testing.assert_allclose(ah.estimates(idata)["mean"][-3:], [5, 0, 0], atol=0.7)


@pytest.mark.parametrize("repeats", [1, exhaustive(8)])
def test_a_steep_logistic_slope_is_not_held_back(repeats):
    covered, ratios = 0, []
    for seed in range(repeats):
        rng = np.random.default_rng(seed)
        x = rng.standard_normal(200)
        y = rng.random(200) < special.expit(10 * x)
        idata = fit(x, y, family="bernoulli")
        slope = idata["posterior"]["beta"]
        covered += slope.quantile(0.025) < 10 < slope.quantile(0.975)
        ratios.append(slope.median() / sm.Logit(y, sm.add_constant(x)).fit(disp=0).params[1])
    assert covered >= 7 / 8 * repeats
    assert np.mean(ratios) == pytest.approx(1, abs=0.1)
    assert ah.estimates(fit(x, y, family="bernoulli", slab_scale=1))["mean"][0] < 6


@pytest.mark.parametrize("repeats", [1, exhaustive(5)])
def test_one_event_selects_nothing(repeats):
    rng, event = np.random.default_rng(0), np.arange(66) == 0
    fits = [
        ah.regression(rng.standard_normal((66, 5)), event, family="bernoulli", seed=1)
        for _ in range(repeats)
    ]
    assert not any(ah.select(idata).any() for idata in fits)


@pytest.mark.parametrize(
    "hold",
    [
        pl.from_pandas,
        lambda X: pl.from_pandas(X).lazy(),
        lambda X: pl.from_pandas(X).cast({"site": pl.Categorical}),
        lambda X: pl.from_pandas(X).cast({"site": pl.Enum(["u", "v", "w", "x"])}),
        pa.Table.from_pandas,
        lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
        lambda X: X.astype({"site": pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))}),
    ],
)
def test_other_frames_are_read_as_pandas_is(hold, plain):
    X, y = plain[0][["a", "b", "c"]].assign(site=["u", "v", "w"] * 20), plain[1]
    expected, idata = quick(X, y), quick(hold(X), pl.Series(y))
    pd.testing.assert_frame_equal(ah.estimates(idata), ah.estimates(expected))
    pd.testing.assert_frame_equal(ah.predict(idata, hold(X.iloc[:, ::-1])), ah.predict(expected, X))
    with pytest.raises(ValueError, match="'site' has missing values: 1 of 60, at position 5"):
        ah.predict(idata, hold(X.assign(site=X["site"].mask(X.index == 5))))


def test_a_polars_series_keeps_its_name(plain):
    assert list(ah.estimates(quick(pl.from_pandas(plain[0]["a"]), plain[1])).index) == ["a"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("intercept", [exhaustive(True), False])
def test_a_designs_own_intercept_is_the_intercept(intercept, plain):
    X, y = plain
    idata, expected = (
        fit(patsy.dmatrix("a + b", X), y + 7, intercept=intercept),
        fit(X[["a", "b"]], y + 7),
    )
    table = ah.estimates(idata)
    assert table.loc["Intercept", "mean"] == pytest.approx(7, abs=0.4)
    pd.testing.assert_frame_equal(table[1:], ah.estimates(expected), atol=0.05)
    pd.testing.assert_frame_equal(
        ah.predict(idata, patsy.dmatrix("b + a", X)), ah.predict(expected, X), atol=0.1
    )
