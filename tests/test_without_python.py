"""The Stan files from R and from bare CmdStan."""

import json
import os
import shutil
import subprocess
import sys

import cmdstanpy
import matplotlib
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from conftest import ROOT, exhaustive
from rscript import as_documented, in_r, need_r, run_r
from statsmodels.miscmodels.tmodel import TLinearModel

import anhib_stan as ah
from anhib_stan.__main__ import main
from anhib_stan.backend.build import SETUPS, executable, program_text
from anhib_stan.backend.toolchain import cache_folder, find_cmdstan
from anhib_stan.priors import Problem

FAMILIES = {"regression": "gaussian", "grouped": "gaussian", "logistic": "bernoulli"}
GLM_EXAMPLES = ["grouped", "student_t", "binomial", "poisson", "negative_binomial", "cox"]


def example(name):
    return json.loads((ROOT / "stan" / "examples" / f"{name}.json").read_text())


def setup_of(name):
    return name if name in SETUPS else "glm"


def assert_agrees(paths, name):
    """That CmdStan's output files for an example hold the posterior that Python finds."""
    data, means = example(name), pd.concat(pd.read_csv(x, comment="#") for x in paths).mean()
    if name == "means":
        idata = ah.normal_means(data["x"], sigma=1, seed=1)
    else:
        given = {key: data[key] for key in {"binomial": ["trials"], "cox": ["event"]}.get(name, [])}
        given |= {"family": FAMILIES.get(name, name), "groups": data.get("scale_of")}
        idata = ah.regression(data["X"], data["y"], standardize=False, seed=1, **given)
    table, theirs = ah.estimates(idata), means.filter(regex="^(theta|beta)").to_numpy()
    assert np.abs((theirs - table["mean"]) / table["sd"]).max() < 0.2
    if name != "cox":
        pointwise = next(iter(idata["log_likelihood"].values())).mean(["chain", "draw"])
        np.testing.assert_allclose(means.filter(like="log_lik"), pointwise, atol=0.1)


@pytest.mark.parametrize(
    "name", ["means", "regression", "logistic", *map(exhaustive, GLM_EXAMPLES)]
)
def test_the_example_data_agree_with_python(name):
    model = cmdstanpy.CmdStanModel(exe_file=executable(ah.ANHIB.stan_file, setup_of(name)))
    fit = model.sample(example(name), seed=1, iter_warmup=250, adapt_delta=0.9, show_progress=False)
    assert_agrees(fit.csv_files, name)
    other = example("regression" if name == "means" or name not in SETUPS else "means")
    with pytest.raises(RuntimeError, match="data initialization; variable name"):
        model.sample(other, chains=1, show_progress=False)


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["means", "regression", "logistic"])
def test_the_shell_example(name, tmp_path):
    data = ROOT / f"stan/examples/{name}.json"
    command = [ROOT / "examples/fit.sh", "anhib", setup_of(name), data]
    summary = subprocess.check_output(command, cwd=tmp_path, env=as_documented(), text=True)
    assert "log_lik[20]" in summary
    assert_agrees(tmp_path.glob("*.csv"), name)


@pytest.mark.parametrize("builds", ["Python", exhaustive("R")])
def test_the_r_example(builds, tmp_path):
    script = ROOT / "examples/fit.R"
    if builds == "R":
        run_r(script, ROOT / "stan", tmp_path)
    else:
        code = script.read_text().partition('"anhib_stan.R"))\n')[2]
        in_r(f"{code}\nTRUE", ["means", "regression"], arguments=["", str(tmp_path)])
    means, nile, cars, beta = (
        pd.read_csv(tmp_path / f"{n}.csv") for n in ("means", "wavelet", "cars", "beta")
    )

    idata = ah.normal_means(means["x"], sigma=1, seed=1)
    np.testing.assert_allclose(means["theta"], ah.estimates(idata)["mean"], atol=0.08)
    np.testing.assert_allclose(
        means["log_lik"], idata["log_likelihood"]["x"].mean(["chain", "draw"]), atol=0.05
    )
    options = {"levels": 2, "boundary": "periodic", "adapt": "level", "invariant": False}
    idata = ah.wavelet(nile["y"], sigma=120, wavelet="haar", seed=1, **options)
    np.testing.assert_allclose(nile["f"], ah.estimates(idata)["mean"], atol=0.08 * 120)
    X = cars.drop(columns=["y", "log_lik"])
    table = ah.estimates(ah.regression(X, cars["y"], sigma="jeffreys", standardize=False, seed=1))
    assert np.abs((beta["beta"].to_numpy() - table["mean"]) / table["sd"]).max() < 0.15


def test_rs_constants_are_pythons():
    code = "sapply(priors, prior_constants, p = 200, n = 50, information = 7)"
    found = in_r(code, priors=list(ah.PRIORS))
    for name, prior in ah.PRIORS.items():
        expected = prior().stan_data(Problem(200, 50, 7))
        expected.pop("expected_nonzero", None)
        assert found[name] == pytest.approx(expected), name


def test_r_refuses_bad_input_before_it_compiles():
    cox = "fit_regression(1:3, family = 'cox', "
    calls = {
        "fit_means(c(1, NA, 3), 1)": "1 missing or infinite values, the first at 2",
        "fit_means(1:3, c(1, 2))": "sigma has 2 values",
        "fit_means(1:3, 1, 'lasso')": "Unknown prior 'lasso'",
        "fit_means(1:3, 1, constants = list(tau = 1))": "Unknown constant 'tau'",
        "fit_regression(iris[-1], iris[[1]])": "X must hold numbers",
        "fit_regression(cbind(1, 1:9), 1:9)": "constant columns: 1",
        "fit_regression(1:9, 1:9, family = 'bernoulli')": "0 or 1",
        "fit_regression(1:3, 1:3, event = c(0, 1, 1))": "event needs family = 'cox'",
        f"{cox} 1:3)": "needs event",
        f"{cox} c(1, -2, 3), event = c(0, 1, 1))": "negative time at 2",
        f"{cox} 1:3, event = c(0, 0, 0))": "event is 0 in every row",
        f"{cox} 1:3, event = c(1, 2, 2))": "but is 2 at 2",
        f"{cox} 1:3, event = c(1, NA, 0))": "event has 1 missing",
    }
    tried = ", ".join(f"tryCatch({call}, error = conditionMessage)" for call in calls)
    code = f"shrinkage_model <- function(...) stop('reached Stan'); c({tried})"
    for message, expected in zip(in_r(code), calls.values(), strict=True):
        assert expected in message


@pytest.fixture(scope="module")
def clear_effects():
    """Data whose effects are too clear to be shrunk, and R's posterior in every family."""
    rng, n = np.random.default_rng(0), 200
    X, offset = rng.normal(3, 2, (n, 2)), rng.uniform(0, 1, n)
    linear, weights = 1 + X @ [0.4, -0.3] + offset, rng.integers(1, 4, n)
    outcomes = {
        "gaussian": 50 * (linear + rng.standard_normal(n) / 2),
        "student_t": linear + rng.standard_t(8, n) / 4,
        "binomial": rng.binomial(9, 1 / (1 + np.exp(-linear))),
        "poisson": rng.poisson(np.exp(linear)),
        "negative_binomial": rng.poisson(np.exp(linear) * rng.gamma(4, 1 / 4, n)),
        "cox": np.ceil(20 * rng.exponential(np.exp(-linear))),
    }
    given = {"X": X, "offset": offset, "weights": weights, "event": rng.random(n) < 0.8}
    code = """sapply(names(outcomes), simplify = FALSE, function(family) {
        draws <- fit_regression(
          X, outcomes[[family]], family = family, offset = offset, weights = weights,
          groups = if (family == "gaussian") c(1, 1), trials = if (family == "binomial") 9 else 1,
          event = if (family == "cox") event, chains = 1, iter_sampling = 400, seed = 1
        )$draws
        as.list(colMeans(posterior::as_draws_matrix(draws)))
    })"""
    return given, outcomes, in_r(code, ["glm"], outcomes=outcomes, **given)


@pytest.mark.parametrize(
    "family", ["gaussian", "student_t", "binomial", "poisson", "negative_binomial", "cox"]
)
def test_rs_families_agree_with_maximum_likelihood_on_repeated_rows(family, clear_effects):
    given, outcomes, found = clear_effects
    rows, found = np.repeat(np.arange(200), given["weights"]), found[family]
    X, y, offset = sm.add_constant(given["X"][rows]), outcomes[family][rows], given["offset"][rows]
    if family == "cox":
        model = sm.PHReg(y, X[:, 1:], given["event"][rows], offset=offset, ties="efron")
    elif family == "negative_binomial":
        model = sm.NegativeBinomial(y, X, offset=offset)
    elif family == "student_t":
        model = TLinearModel(y - offset, X)
    elif family == "binomial":
        model = sm.GLM(np.c_[y, 9 - y], X, sm.families.Binomial(), offset=offset)
    else:
        link = sm.families.Poisson() if family == "poisson" else None
        model = sm.GLM(y, X, link, offset=offset)
    method = {"student_t": "nm", "negative_binomial": "bfgs"}.get(family, "newton")
    best = model.fit(method=method, maxiter=5000, disp=False)
    names = ["intercept"] * (family != "cox") + ["beta[1]", "beta[2]"]
    errors = ([found[name] for name in names] - best.params[: len(names)]) / best.bse[: len(names)]
    assert np.abs(errors).max() < 0.5
    own = {"gaussian": ["sigma"], "student_t": ["sigma", "df"], "negative_binomial": ["phi"]}
    assert set(found) & {"sigma", "df", "phi"} == set(own.get(family, []))
    assert ("log_lik[200]" in found) == ("intercept" in found) == (family != "cox")


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["logistic", *GLM_EXAMPLES])
def test_rs_own_builds_give_pythons_posterior(name):
    data, family = example(name), FAMILIES.get(name, name)
    given = {"X": np.array(data["X"]) * [1, 10, 0.1, 1] + 3, "y": data["y"], "family": family}
    given |= {key: data[key] for key in {"binomial": ["trials"], "cox": ["event"]}.get(name, [])}
    given |= {"groups": data["scale_of"], "weights": [1, 2] * 10, "seed": 1}
    code = "as.list(colMeans(posterior::as_draws_matrix(do.call(fit_regression, given)$draws)))"
    found = in_r(code, given=given)
    posterior = ah.regression(given.pop("X"), given.pop("y"), **given)["posterior"]
    pairs = {f"beta[{at + 1}]": posterior["beta"][..., at] for at in range(4)}
    pairs |= {key: posterior[key] for key in {"intercept", "sigma"} & set(posterior)}
    for key, draws in pairs.items():
        assert abs(found[key] - draws.mean()) < 0.15 * draws.std(), key


@pytest.mark.exhaustive
def test_rs_cox_model_agrees_with_coxph():
    need_r("survival")
    code = """
        patients <- na.omit(survival::colon[survival::colon$etype == 1, ])
        patients$months <- ceiling(patients$time / 30)
        best <- survival::coxph(survival::Surv(months, status) ~ node4 + extent, patients)
        found <- with(patients, fit_regression(
          cbind(node4, extent), months, family = "cox", event = status, seed = 1
        ))
        beta <- posterior::as_draws_matrix(posterior::subset_draws(found$draws, "beta"))
        unname(cbind(colMeans(beta) - coef(best), apply(beta, 2, sd)) / sqrt(diag(vcov(best))))"""
    errors, spreads = np.transpose(in_r(code, ["glm"]))
    assert np.abs(errors).max() < 0.5
    np.testing.assert_allclose(spreads, 1, atol=0.1)


@pytest.mark.exhaustive
def test_stan_2_32_translates_every_setup_and_example(tmp_path):
    need_r("rstan")
    programs = {setup: (ah.ANHIB.stan_file, setup) for setup in SETUPS}
    programs |= {path.stem: (path, "means") for path in (ROOT / "examples").glob("*.stan")}
    for name, program in programs.items():
        (tmp_path / f"{name}.stan").write_text(program_text(*program))
    files = f"list.files({json.dumps(str(tmp_path))}, full.names = TRUE)"
    assert in_r(f"sum(sapply({files}, function(file) rstan::stanc(file)$status))") == len(programs)


@pytest.mark.exhaustive
def test_a_prior_file_compiles_as_it_is(tmp_path, monkeypatch):
    for name, value in find_cmdstan().environment().items():
        monkeypatch.setenv(name, value)
    model = cmdstanpy.CmdStanModel(
        stan_file=shutil.copytree(ROOT / "stan", tmp_path / "stan") / "anhib.stan"
    )
    fit = model.sample(example("means"), seed=1, adapt_delta=0.95, show_progress=False)
    assert_agrees(fit.csv_files, "means")


@pytest.mark.parametrize("setup", SETUPS)
def test_an_exported_program_stands_alone(setup, tmp_path, monkeypatch):
    path = tmp_path / "alone.stan"
    monkeypatch.setattr(sys, "argv", ["anhib_stan", "export", "gdp", setup, "-o", str(path)])
    main()
    assert "#include" not in path.read_text()
    info = subprocess.check_output([find_cmdstan().stanc, "--info", path], text=True)
    assert "alpha" in json.loads(info)["inputs"]


def test_the_demo_ends_with_a_summary_and_warns_of_nothing(tmp_path):
    executable(ah.ANHIB.stan_file, "means")
    command = [sys.executable, "-m", "anhib_stan", "demo"]
    # With an empty cache of its own, ArviZ would print its notice of the day.
    kept = {"ANHIB_STAN_CACHE": str(cache_folder()), "MPLCONFIGDIR": matplotlib.get_cachedir()}
    variables = os.environ | kept | {"XDG_CACHE_HOME": str(tmp_path)}
    finished = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
    assert "Warning" not in finished.stderr
    assert "R-hat" in finished.stdout
