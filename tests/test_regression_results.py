"""What an analyst reads from a regression: ratios, draws, contrasts, curves and the summary."""

import re
from pathlib import Path

import arviz
import cmdstanpy
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from scipy import special, stats

import anhib_stan as ah
from anhib_stan.backend.build import executable


def trial(n, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"trt": rng.choice(["no", "yes"], n), "sex": rng.choice(["f", "m"], n)})
    data = data.assign(x=rng.standard_normal(n), clinic=rng.integers(30, size=n))
    linear = true_linear(data)
    time, end = rng.exponential(np.exp(-linear)), rng.uniform(0, 6, n)
    return data.assign(
        ill=np.where(rng.random(n) < special.expit(linear), "Y", "N"),
        visits=rng.poisson(np.exp(linear)),
        time=np.minimum(time, end),
        died=time < end,
        score=10 * (linear + rng.normal(0, 2, 30)[data["clinic"]] + rng.standard_normal(n)),
    )


def true_linear(data):
    return (data["trt"] == "yes") * (0.4 + 0.6 * (data["sex"] == "m")) + 0.5 * data["x"] - 0.5


DATA = trial(1500)


@pytest.fixture(scope="module")
def logistic():
    gappy = pd.concat([DATA, DATA[:3].assign(x=np.nan)], ignore_index=True)
    return ah.regression("ill ~ trt * sex + x", gappy, unshrunk=True, missing="drop", seed=1)


@pytest.fixture(scope="module")
def cox():
    return ah.regression("time ~ trt * sex + x", DATA, family="cox", event="died", seed=1)


@pytest.fixture(scope="module")
def mixed():
    return ah.regression("score ~ x + (1 | clinic) + trt", DATA, seed=1)


def saved_and_sliced(idata, folder):
    idata.to_netcdf(str(folder / "fit.nc"))
    return arviz.from_netcdf(str(folder / "fit.nc")).sel(draw=slice(200, None))


def test_odds_ratios(logistic, mixed):
    theirs = smf.logit("I(1 * (ill == 'Y')) ~ trt * sex + x", DATA).fit(disp=0)
    order = ["trt[T.yes]", "sex[T.m]", "x", "trt[T.yes]:sex[T.m]"]
    table = ah.estimates(logistic, exponentiate=True)
    expected = np.exp(theirs.conf_int().assign(middle=theirs.params).loc[order])
    np.testing.assert_allclose(table[["lower", "upper", "median"]], expected, rtol=0.04)
    draws = np.exp(logistic["posterior"]["beta"])
    np.testing.assert_allclose(table["mean"], draws.mean(["chain", "draw"]), rtol=1e-5)
    assert table["lfsr"].equals(ah.estimates(logistic)["lfsr"])
    with pytest.raises(ValueError, match="log or logit scale"):
        ah.estimates(mixed, exponentiate=True)
    with pytest.raises(ValueError, match="simultaneous is for a wavelet fit"):
        ah.estimates(mixed, simultaneous=True)


def test_predicted_draws_are_those_of_the_table(logistic, mixed):
    new = DATA[5:9]
    for idata, interval in ((logistic, None), (mixed, "mean"), (mixed, None)):
        draws = ah.predict(idata, new, interval=interval, draws=True)
        assert dict(draws.sizes) == {"chain": 4, "draw": 1000, "row": 4}
        assert list(draws["row"]) == [5, 6, 7, 8]
        table = ah.predict(idata, new, interval=interval)
        np.testing.assert_allclose(draws.std(["chain", "draw"]), table["sd"], rtol=0.05)
        assert (
            abs(draws.mean(["chain", "draw"]) - table["mean"]) < 0.06 * table["sd"].values
        ).all()
    drawn = logistic["posterior"].isel(chain=2, draw=7)
    origin = new.assign(trt="no", sex="f", x=0)
    assert ah.predict(logistic, origin, draws=True)[2, 7, 0].item() == pytest.approx(
        special.expit(drawn["intercept"].item())
    )


@pytest.mark.parametrize("outcome", ["ill", "visits"])
def test_contrasts_are_standardisation_by_hand(outcome, logistic, rng):
    formula, data = f"{outcome} ~ trt * sex + x", DATA.assign(ill=1 * (DATA["ill"] == "Y"))
    idata, family = logistic, sm.families.Binomial()
    if outcome == "visits":
        idata = ah.regression(formula, data, family="poisson", seed=1)
        family = sm.families.Poisson()
    theirs = smf.glm(formula, data, family=family).fit()

    def by_hand(rows, params):
        linear = [
            theirs.model.from_formula(formula, pd.concat([rows.assign(trt=value), data])).exog
            for value in ("no", "yes")
        ]
        return [family.fitted(each[: len(rows)] @ params.T).mean(axis=0) for each in linear]

    params = rng.multivariate_normal(theirs.params, theirs.cov_params(), 4000)
    overall, men = by_hand(data, params), by_hand(data[data["sex"] == "m"], params)
    found = [
        (ah.contrast(idata, data, "trt", ["no", "yes"]).loc["yes - no"], overall[1] - overall[0]),
        (
            ah.contrast(idata, data, "trt", ["no", "yes"], "sex", "ratio").loc["m", "yes / no"],
            men[1] / men[0],
        ),
    ]
    for row, draws in found:
        assert row["mean"] == pytest.approx(draws.mean(), abs=0.25 * draws.std())
        assert row["sd"] == pytest.approx(draws.std(), rel=0.1)


def test_contrasts_with_weights_and_several_values(logistic):
    men = ah.contrast(logistic, DATA, "x", [0, 1, 2], by="sex").loc["m"]
    weighted = ah.contrast(logistic, DATA, "x", [0, 1, 2], weights=DATA["sex"] == "m")
    assert list(men.index) == ["1 - 0", "2 - 0"]
    pd.testing.assert_frame_equal(men, weighted)


@pytest.mark.exhaustive
def test_contrast_intervals_cover():
    covered = []
    for seed in range(60):
        data = trial(400, seed)
        idata = ah.regression("ill ~ trt * sex + x", data, unshrunk="trt", seed=1)
        risks = [special.expit(true_linear(data.assign(trt=each))).mean() for each in ("no", "yes")]
        row = ah.contrast(idata, data, "trt", ["no", "yes"], prob=0.9).iloc[0]
        covered.append(row["lower"] < risks[1] - risks[0] < row["upper"])
    assert sum(covered) >= stats.binom.ppf(0.01, 60, 0.9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("arm", ["no", "yes"]), "column is 'arm'"),
        (("clinic", [1, 2]), "does not use"),
        (("trt", ["no"]), "values must list"),
        (("trt", ["no", "maybe"]), "'maybe', which the fit did not see"),
        (("trt", ["no", "yes"], "site"), "by is 'site'"),
        (("trt", ["no", "yes"], None, "odds"), "difference, ratio"),
    ],
)
def test_bad_contrasts(arguments, message, logistic):
    with pytest.raises(ValueError, match=message):
        ah.contrast(logistic, DATA, *arguments)


def test_relative_hazards_and_survival_curves(cox, tmp_path):
    assert "intercept" not in cox["posterior"] and "log_likelihood" not in cox
    assert cox["posterior"].sizes["event_time"] == 500 < DATA["died"].sum()
    cox, new = saved_and_sliced(cox, tmp_path), DATA[:40]
    hazard = ah.predict(cox, DATA, draws=True)
    np.testing.assert_allclose(np.log(hazard).mean("row"), 0, atol=1e-5)
    table = ah.predict(cox, new, times=[0, 0.5, 2])
    assert table.index.names == [None, "time"]
    assert (table.xs(0, level="time")["lower"] == 1).all()
    for time in (0.5, 2):
        found, truth = table.xs(time, level="time"), np.exp(-time * np.exp(true_linear(new)))
        assert ((found["mean"] - truth).abs() < 3.5 * found["sd"]).all()
        assert found["sd"].max() < 0.03
    assert ah.predict(cox, new, times=1, draws=True).dims == ("chain", "draw", "row", "time")
    survival = [np.exp(-np.exp(true_linear(DATA.assign(trt=v)))).mean() for v in ("no", "yes")]
    row = ah.contrast(cox, DATA, "trt", ["no", "yes"], times=[1]).iloc[0]
    assert row["mean"] == pytest.approx(survival[1] - survival[0], abs=3 * row["sd"])
    with pytest.warns(UserWarning, match="past the end of follow-up"):
        ah.predict(cox, new, times=[100])
    with pytest.raises(ValueError, match="times must be 0 or more"):
        ah.predict(cox, new, times=[-1])


def test_times_need_a_survival_model(logistic):
    with pytest.raises(ValueError, match="times has no meaning"):
        ah.predict(logistic, DATA, times=[1])


def test_random_intercepts_are_read_and_predicted(mixed, tmp_path):
    theirs = smf.mixedlm("score ~ x + trt", DATA, groups="clinic").fit()
    drawn = mixed["posterior"].isel(chain=1, draw=3)
    linear = drawn["intercept"].item() + drawn["random_effect"].to_numpy()[DATA["clinic"]]
    linear += np.column_stack([DATA["x"], DATA["trt"] == "yes"]) @ drawn["beta"].to_numpy()
    expected = stats.norm.logpdf(DATA["score"], linear, drawn["sigma"].item())
    np.testing.assert_allclose(mixed["log_likelihood"]["y"][1, 3], expected, rtol=1e-5)

    mixed = saved_and_sliced(mixed, tmp_path)
    sd, effects = (ah.estimates(mixed, by=name) for name in ("random_sd", "random_effect"))
    assert sd.loc["clinic", "mean"] == pytest.approx(np.sqrt(theirs.cov_re.iloc[0, 0]), rel=0.08)
    assert list(effects.index) == [f"clinic[{level}]" for level in range(30)]
    np.testing.assert_allclose(effects["mean"], pd.concat(theirs.random_effects), atol=0.5)
    new = DATA.iloc[[0] * 4].assign(clinic=[3, "A", "A", "B"])
    table = ah.predict(mixed, new, interval="mean")
    assert table["sd"].iloc[0] < 2
    np.testing.assert_allclose(table["sd"][1:], sd["mean"].item(), rtol=0.1)
    assert table.iloc[1].equals(table.iloc[2]) and not table.iloc[1].equals(table.iloc[3])
    pd.testing.assert_frame_equal(ah.predict(mixed, new[3:], interval="mean"), table[3:])


def test_the_summary_states_the_data_the_model_and_the_decisions(logistic, mixed, cox, tmp_path):
    found = ah.summary(saved_and_sliced(logistic, tmp_path))
    for text in (str(found), found._repr_html_().replace("&#x27;", "'")):
        for part in ("1,500 rows", "3 with missing values", "event is 'Y'", "R-hat", "trt[yes]"):
            assert part in text
    assert "local scales" not in found.methods
    found = ah.summary(mixed)
    assert list(found.table.index) == ["intercept", "x", "trt[yes]", "sigma", "sd(1 | clinic)"]
    assert found.table.loc["sigma", "mean"] == pytest.approx(10, rel=0.06)
    for part in ("half-Cauchy(0, 2.5)", "Gamma(20, rate 20)", "Yu, H.", ah.__version__, "Gibbs"):
        assert part in found.methods
    assert f"{DATA['died'].sum():,} events" in str(ah.summary(cox))


@pytest.mark.parametrize("fit", [ah.normal_means, ah.wavelet])
def test_the_summary_of_the_other_setups(fit, sparse):
    found = ah.summary(fit(sparse, "horseshoe", seed=1))
    assert found.facts["Data"].startswith("100 ")
    assert "τ ~ half-Cauchy(0, 1)" in found.methods and "Carvalho" in found.methods


@pytest.mark.parametrize("path", sorted(Path(__file__).with_name("saved").glob("*.nc")), ids=str)
def test_the_summary_of_saved_results(path):
    idata = arviz.from_netcdf(str(path))
    found = ah.summary(idata)
    assert idata.attrs["prior"] in found.methods and "<table" in found._repr_html_()


REBUILT = """
data {{ int n; matrix[n, 5] Z; vector[n] u; array[n] int y; }}
parameters {{ real level; real flat; vector[5] z; vector<lower=0>[3] ratio; real<lower=0> tau; }}
transformed parameters {{
  vector[3] s = inv_sqrt(inv_square(tau * ratio) + inv_square({slab}));
  vector[5] beta = z .* s[{{1, 2, 3, 3, 3}}];
  vector[n] eta = level + flat * u + Z * beta;
}}
model {{
  level ~ normal(0, {level});
  flat ~ normal(0, {flat});
  z ~ std_normal();
  ratio ~ cauchy(0, {local});
  tau ~ cauchy(0, {tau});
  target += -{penalty} * dot_self(s);
  y ~ bernoulli_logit(eta);
}}
"""


@pytest.mark.exhaustive
def test_a_stan_model_written_from_the_methods_has_the_same_posterior(rng, tmp_path):
    data = pd.DataFrame(rng.normal(3, [1, 5, 0.1], (40, 3)), columns=["u", "x", "w"])
    data["g"] = rng.choice(list("abc"), 40, p=[0.6, 0.3, 0.1])
    data["y"] = 1 * (rng.random(40) < special.expit(0.6 * (data["x"] - 6) + 2 * (data["g"] == "b")))
    idata = ah.regression(
        "y ~ u + x + w + g", data, "horseshoe", family="bernoulli", unshrunk="u", draws=4000, seed=1
    )
    methods = ah.summary(idata).methods
    patterns = {
        "level": "intercept had a normal prior with mean 0 and sd #",
        "flat": "unshrunk 'u' had a normal prior with mean 0 and sd #",
        "slab": "1/s² = 1/λ² + 1/#²",
        "penalty": "exp(-# Σ s²), with the sum over the local scales",
        "local": "λ/τ ~ half-Cauchy(0, #)",
        "tau": "; τ ~ half-Cauchy(0, #)",
    }
    numbers = {
        name: float(re.search(re.escape(text).replace(r"\#", r"(\d+\.?\d*)"), methods)[1])
        for name, text in patterns.items()
    }
    for part in ("3 local scales", "divisor n", "indicator for every level", "root mean square of"):
        assert part in methods
    columns = data[["u", "x", "w"]].join(pd.get_dummies(data["g"], dtype=float))
    divisors = columns.std(ddof=0)
    divisors[3:] = np.sqrt(np.mean(divisors[3:] ** 2))
    Z = ((columns - columns.mean()) / divisors).to_numpy()
    (tmp_path / "rebuilt.stan").write_text(REBUILT.format(**numbers))
    model = cmdstanpy.CmdStanModel(exe_file=executable(tmp_path / "rebuilt.stan", "means"))
    given = {"n": 40, "Z": Z[:, 1:], "u": Z[:, 0], "y": data["y"].to_numpy()}
    eta = model.sample(given, iter_sampling=4000, adapt_delta=0.99, seed=1).stan_variable("eta")
    ours = special.logit(ah.predict(idata, data, draws=True)).to_numpy().reshape(-1, 40)
    assert np.abs((ours.mean(axis=0) - eta.mean(axis=0)) / eta.std(axis=0)).max() < 0.06
    np.testing.assert_allclose(ours.std(axis=0), eta.std(axis=0), rtol=0.05)
