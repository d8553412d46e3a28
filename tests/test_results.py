"""Results in ArviZ and through netCDF. CI runs these on both ArviZ 0 and ArviZ 1."""

import datetime
import pickle
import subprocess
import sys
from pathlib import Path

import arviz
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import anhib_stan as ah
from anhib_stan.deferred import Deferred
from anhib_stan.result import convergence

LABELS = [
    pd.Index([10, 5, 7, -1]),
    pd.Index([0.5, 1.5, np.nan, 2]),
    pd.Index(["a", "a", "b", "b"], name="gene"),
    pd.Index(["α/β", "東京", "", "=1+1"]),
    pd.Index([1, "1", (2, 3), datetime.date(2020, 1, 2)], tupleize_cols=False),
    pd.date_range("2021-01-01", periods=4),
    pd.date_range("2021-03-27", periods=4, tz="Europe/Oslo"),
    pd.period_range("2021", periods=4, freq="Q"),
    pd.CategoricalIndex(["x", "y", "z", "x"]),
    pd.MultiIndex.from_product([["a", "b"], [1, 2]], names=["group", "id"]),
]


def reopened(idata, path):
    idata.to_netcdf(str(path))
    return arviz.from_netcdf(str(path))


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.standard_normal((60, 3)), columns=list("abc"))
    return X.assign(site=["u", "v"] * 30), X["a"] + rng.standard_normal(60)


@pytest.fixture(scope="module")
def fits(table):
    X, y = table
    x = np.repeat([6.0, 0], [10, 90]) + np.random.default_rng(0).standard_normal(100)
    return {
        "means": ah.normal_means(x, seed=1),
        "wavelet": ah.wavelet(x, seed=1),
        "gaussian": ah.regression(X, y, seed=1),
        "bernoulli": ah.regression(X, y > 0, family="bernoulli", seed=1),
    }


@pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")
def test_arviz_reads_every_setup_and_a_new_process_reads_the_file(fits, table, tmp_path):
    expected = {"means": {"theta", "sigma"}, "wavelet": {"f", "sigma"}}
    expected |= {"gaussian": {"beta", "intercept", "sigma"}, "bernoulli": {"beta", "intercept"}}
    for name, idata in fits.items():
        assert set(idata["posterior"].data_vars) == expected[name] | {"tau", "a", "b", "M", "N"}
        assert len(arviz.summary(idata, var_names=["tau", "a"])) >= 2
        assert np.isfinite(arviz.loo(idata, reff=1.0).se)
        assert idata.attrs["format_version"] == 3
        idata.to_netcdf(str(tmp_path / f"{name}.nc"))
    arviz.plot_trace(fits["means"], var_names=["tau"])
    if arviz.__version__.startswith("0."):
        arviz.plot_ppc(fits["means"], num_pp_samples=10)
    else:
        arviz.plot_ppc_dist(fits["means"], num_samples=10)
    X = table[0].assign(site="v")
    script = f"""
import pickle, sys, arviz, anhib_stan as ah
fits = {{name: arviz.from_netcdf(name + ".nc") for name in {list(fits)}}}
ah.plot_marginal(fits["means"]), ah.plot_prior(fits["means"])
ah.plot_estimates(fits["means"]), ah.plot_signal(fits["wavelet"])
ah.plot_coefficients(fits["gaussian"])
new = ah.predict(fits["gaussian"], pickle.load(sys.stdin.buffer))
pickle.dump([*map(ah.estimates, fits.values()), new], open("tables", "wb"))
"""
    subprocess.run([sys.executable, "-c", script], input=pickle.dumps(X), cwd=tmp_path, check=True)
    tables = [*map(ah.estimates, fits.values()), ah.predict(fits["gaussian"], X)]
    for pair in zip(pickle.loads((tmp_path / "tables").read_bytes()), tables, strict=True):
        pd.testing.assert_frame_equal(*pair)


@pytest.mark.parametrize("part", [{"draw": slice(100, None)}, {"chain": [0, 2]}], ids=str)
@pytest.mark.parametrize("name", ["means", "wavelet", "gaussian", "bernoulli"])
def test_readers_take_a_slice_of_the_draws(name, part, fits, table):
    whole, sliced = fits[name], fits[name].sel(**part)
    assert sliced["posterior"]["tau"].size < whole["posterior"]["tau"].size
    found, expected = ah.estimates(sliced), ah.estimates(whole)
    assert (abs(found["mean"] - expected["mean"]) <= 0.2 * expected["sd"]).all()
    assert convergence(sliced) == convergence(whole)
    if name in ("gaussian", "bernoulli"):
        assert len(ah.predict(sliced, table[0])) == 60


@pytest.mark.filterwarnings("ignore::anhib_stan.ConvergenceWarning")
@pytest.mark.parametrize("labels", LABELS, ids=lambda labels: str(labels.dtype))
def test_labels_survive(labels, rng, tmp_path):
    X = pd.DataFrame(rng.standard_normal((20, 4)), columns=labels)
    short = {
        "seed": 1,
        "chains": 1,
        "draws": 10,
        "warmup": 20,
        "adapt_delta": 0.8,
        "max_treedepth": 3,
    }
    means = ah.normal_means(X.iloc[0], "horseshoe", 1, **short)
    regression = ah.regression(X, rng.standard_normal(20), sampler="nuts", **short)
    for at, idata in enumerate([means, regression]):
        pd.testing.assert_index_equal(
            ah.select(reopened(idata, tmp_path / f"{at}.nc")).index, labels
        )
    assert len(arviz.summary(means)) == 5
    assert len(ah.predict(regression, X)) == 20


def test_loo_works_when_nothing_is_learned(sparse):
    assert np.isfinite(
        arviz.loo(ah.normal_means(sparse, ah.Horseshoe(tau=1), 1, seed=1), reff=1.0).se
    )


@pytest.mark.parametrize("setup", ["means", "wavelet", "regression"])
@pytest.mark.parametrize("version", [1, 2, 3])
def test_saved_results_open(version, setup):
    saved = Path(__file__).with_name("saved") / f"format{version}-{setup}"
    idata = arviz.from_netcdf(f"{saved}.nc")
    tables = {f"{saved}.csv": ah.estimates(idata)}
    if setup == "regression":
        new = pd.DataFrame({"dose": [0.0, 1, -1], "site": ["u", "v", "w"]})
        tables[f"{saved}-predicted.csv"] = ah.predict(idata, new)
    for path, table in tables.items():
        expected = pd.read_csv(path, index_col=0)
        pd.testing.assert_frame_equal(
            table[expected.columns], expected, atol=2e-3, check_index_type=False
        )


def test_other_objects_and_later_formats_are_refused(sparse, fits):
    with pytest.raises(TypeError, match="idata must be"):
        ah.estimates(sparse)
    idata = pickle.loads(pickle.dumps(fits["gaussian"]))
    with pytest.raises(ValueError, match="must be a regression or a fit of means"):
        ah.predict(fits["wavelet"], [[1]])
    idata.attrs["format_version"] = 99
    with pytest.raises(ValueError, match="Upgrade"):
        ah.estimates(idata)


@pytest.mark.filterwarnings("ignore:Estimated shape parameter of Pareto")
def test_groups_and_missing_rows_go_through_arviz(rng, tmp_path):
    x = np.append(np.repeat([5, 1], 600) * rng.standard_normal(1200), np.nan)
    groups = [*np.repeat([1, 2], 600), None]
    found = ah.compare(x, ["anhib", "horseshoe"], sigma=1, groups=groups, seed=1)
    assert found.table["weight"].sum() == pytest.approx(1)
    idata = ah.normal_means(x[::4], "horseshoe", 1, groups=groups[::4], seed=1)
    again = reopened(idata, tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(ah.estimates(again), ah.estimates(idata))
    assert len(arviz.summary(again, var_names=["tau"])) == 2
    assert np.isfinite(arviz.loo(again, reff=1.0).se)


def test_a_saved_fit_of_format_1_shrinks_new_values():
    idata = arviz.from_netcdf(str(Path(__file__).with_name("saved") / "format1-means.nc"))
    se = idata["constant_data"].get("se")
    again = ah.predict(idata, idata["observed_data"]["x"], sigma=se)
    np.testing.assert_allclose(again, ah.estimates(idata), atol=0.01)


@pytest.mark.parametrize(("fit", "name"), [(ah.normal_means, "theta"), (ah.wavelet, "f")])
def test_draws_of_each_value_wait_until_they_are_read(fit, name, sparse, monkeypatch):
    x, se = sparse.copy(), np.linspace(1, 2, 100)
    expected = fit(x, "horseshoe", se, seed=1)
    expected = {group: expected[group].copy(deep=True) for group in ("posterior", "log_likelihood")}
    with monkeypatch.context() as patch:
        patch.setattr(Deferred, "array", property(lambda _: pytest.fail("read too early")))
        idata = fit(x, "horseshoe", se, seed=1)
        ah.estimates(idata), arviz.summary(idata, var_names=["tau"])
        if name == "theta":
            ah.select(idata), ah.predict(idata, [3], sigma=1), ah.prior_draws(idata)
            ah.plot_estimates(idata), ah.plot_marginal(idata), ah.plot_prior(idata)
        else:
            ah.shrinkage_by_level(idata), ah.plot_signal(idata), ah.plot_noise(idata)
    x[:], se[:] = 0, 9
    for group in reversed(expected):
        assert idata[group].equals(expected[group])
    assert b"anhib_stan.deferred" not in pickle.dumps(idata)

    draws = idata["posterior"][name]
    other = draws.copy()
    other[0, [1, 3], :2] = 0
    assert not other[0, 3, :2].any() and draws.equals(expected["posterior"][name])


def test_deferred_values_act_as_an_array(rng):
    values = rng.standard_normal((2, 5, 3))

    def assigned(x):
        x[0, [1, 3]] = 0
        x += 1
        return x

    for use in [
        lambda x: x.T[1:],
        lambda x: x.stack(sample=("chain", "draw")),
        lambda x: xr.concat([x, x], "chain"),
        lambda x: x.quantile(0.3, "draw"),
        lambda x: np.exp(x).where(x > 0),
        lambda x: x.astype("float32"),
        assigned,
    ]:
        both = (Deferred(values.shape, values.copy), values.copy())
        xr.testing.assert_identical(
            *(use(xr.DataArray(x, dims=("chain", "draw", "unit"))) for x in both)
        )
