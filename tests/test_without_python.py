"""The Stan files from R and from bare CmdStan."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cmdstanpy
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, exhaustive

import anhib_stan as ah
from anhib_stan.backend.build import SETUPS, executable, program_text
from anhib_stan.backend.toolchain import cache_folder, find_cmdstan
from anhib_stan.priors import Problem


def example(setup):
    return json.loads((ROOT / "stan" / "examples" / f"{setup}.json").read_text())


def as_documented():
    """The environment of someone who has only set CMDSTAN."""
    path = subprocess.check_output(
        [sys.executable, "-m", "anhib_stan", "path", "cmdstan"], text=True
    )
    caches = {"R_USER_CACHE_DIR": str(cache_folder()), "MAKEFLAGS": ""}
    return os.environ | {"CMDSTAN": path.strip()} | caches


def run_r(*arguments):
    rscript = os.environ.get("RSCRIPT") or shutil.which("Rscript")
    if not rscript or subprocess.run([rscript, "-e", "library(cmdstanr)"]).returncode:
        pytest.skip("R with cmdstanr is not installed; set RSCRIPT to its Rscript")
    return subprocess.check_output([rscript, *arguments], env=as_documented(), text=True)


def in_r(code):
    """The value of R code that follows source(), by way of JSON."""
    source = f"source({json.dumps(str(ROOT / 'stan/anhib_stan.R'))})"
    printed = f"cat('\\n', jsonlite::toJSON({{{code}}}, auto_unbox = TRUE, digits = NA))"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "code.R").write_text(f"{source}\n{printed}\n")
        return json.loads(run_r(Path(folder, "code.R")).splitlines()[-1])


def from_python(setup):
    """The name of the example's unknowns, and the same fit from Python."""
    data = example(setup)
    if setup == "means":
        return "theta", ah.normal_means(data["x"], sigma=1, seed=1)
    if setup == "regression":
        return "beta", ah.regression(data["X"], data["y"], standardize=False, seed=1)
    return "beta", ah.regression(
        data["X"], data["outcome"], family="bernoulli", standardize=False, seed=1
    )


def assert_agrees(paths, setup):
    """That CmdStan's output files hold the posterior that Python finds."""
    means = pd.concat(pd.read_csv(path, comment="#") for path in paths).mean()
    name, idata = from_python(setup)
    table, pointwise = ah.estimates(idata), next(iter(idata["log_likelihood"].values()))
    assert (
        np.abs((means.filter(regex=f"^{name}").to_numpy() - table["mean"]) / table["sd"]).max()
        < 0.2
    )
    np.testing.assert_allclose(
        means.filter(like="log_lik"), pointwise.mean(["chain", "draw"]), atol=0.1
    )


@pytest.mark.parametrize("setup", ["means", "regression", "logistic"])
def test_the_example_data_agree_with_python(setup):
    model = cmdstanpy.CmdStanModel(exe_file=executable(ah.ANHIB.stan_file, setup))
    fit = model.sample(example(setup), seed=1, adapt_delta=0.95, show_progress=False)
    assert_agrees(fit.csv_files, setup)
    with pytest.raises(RuntimeError, match="data initialization; variable name"):
        model.sample(
            example("logistic" if setup == "regression" else "regression"), show_progress=False
        )


@pytest.mark.parametrize(
    "setup",
    ["logistic", exhaustive("means"), exhaustive("regression")],
)
def test_the_shell_example(setup, tmp_path):
    command = [ROOT / "examples/fit.sh", "anhib", setup, ROOT / f"stan/examples/{setup}.json"]
    summary = subprocess.check_output(command, cwd=tmp_path, env=as_documented(), text=True)
    assert "log_lik[20]" in summary
    assert_agrees(tmp_path.glob("*.csv"), setup)


def test_the_r_example(tmp_path):
    run_r(ROOT / "examples/fit.R", ROOT / "stan", tmp_path)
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
    names = ", ".join(map(json.dumps, ah.PRIORS))
    found = in_r(f"sapply(c({names}), prior_constants, p = 200, n = 50, information = 7)")
    for name, prior in ah.PRIORS.items():
        expected = prior().stan_data(Problem(200, 50, 7))
        expected.pop("expected_nonzero", None)
        assert found[name] == pytest.approx(expected), name


def test_r_refuses_bad_input_before_it_compiles():
    calls = {
        "fit_means(c(1, NA, 3), 1)": "1 missing or infinite values, the first at 2",
        "fit_means(1:3, c(1, 2))": "sigma has 2 values",
        "fit_means(1:3, 1, 'lasso')": "Unknown prior 'lasso'",
        "fit_means(1:3, 1, constants = list(tau = 1))": "Unknown constant 'tau'",
        "fit_regression(iris[-1], iris[[1]])": "X must hold numbers",
        "fit_regression(cbind(1, 1:9), 1:9)": "constant columns: 1",
        "fit_regression(1:9, 1:9, family = 'bernoulli')": "0 or 1",
    }
    tried = ", ".join(f"tryCatch({call}, error = conditionMessage)" for call in calls)
    for message, expected in zip(in_r(f"c({tried})"), calls.values(), strict=True):
        assert expected in message


def test_rs_default_regression_is_in_the_users_units():
    found = in_r("""
        draws <- fit_regression(mtcars[c("wt", "hp", "qsec")], mtcars$mpg, seed = 1)$draws
        c(mtcars, as.list(colMeans(posterior::as_draws_matrix(draws))))""")
    X = pd.DataFrame({name: found[name] for name in ("wt", "hp", "qsec")})
    assert_same_means(found, ah.regression(X, found["mpg"], seed=1))


def assert_same_means(found, idata):
    posterior = idata["posterior"]
    shared = {"intercept", "sigma", "phi"} & set(posterior)
    pairs = {f"beta[{at + 1}]": posterior["beta"][..., at] for at in range(3)}
    for name, draws in (pairs | {name: posterior[name] for name in shared}).items():
        assert abs(found[name] - draws.mean()) < 0.15 * draws.std(), name


@pytest.mark.parametrize(
    "family",
    ["binomial", *map(exhaustive, ["gaussian", "student_t", "poisson", "negative_binomial"])],
)
def test_rs_families_with_offsets_weights_and_groups(family, rng):
    X, offset = rng.normal(3, 2, (40, 3)), rng.uniform(0, 1, 40)
    y = rng.binomial(9, 1 / (1 + np.exp(2 - 0.5 * X[:, 0] - offset)))
    given = {"offset": offset, "weights": rng.integers(1, 3, 40), "groups": np.array([1, 2, 2])}
    given |= {"trials": np.full(40, 9)} if family == "binomial" else {}
    named = {"y": y, "X": X} | given
    listed = ", ".join(f"{k} = jsonlite::fromJSON('{v.tolist()}')" for k, v in named.items())
    found = in_r(f"""
        found <- fit_regression({listed}, prior = "horseshoe", family = "{family}", seed = 1)
        as.list(colMeans(posterior::as_draws_matrix(found$draws)))""")
    assert_same_means(found, ah.regression(X, y, "horseshoe", family=family, seed=1, **given))


@pytest.mark.exhaustive
def test_stan_2_32_translates_every_setup_and_example(tmp_path):
    if not in_r("requireNamespace('rstan', quietly = TRUE)"):
        pytest.skip("rstan is not installed")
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
def test_an_exported_program_stands_alone(setup, tmp_path):
    path = tmp_path / "alone.stan"
    subprocess.run(
        [sys.executable, "-m", "anhib_stan", "export", "gdp", setup, "-o", path], check=True
    )
    assert "#include" not in path.read_text()
    info = subprocess.check_output([find_cmdstan().stanc, "--info", path], text=True)
    assert "alpha" in json.loads(info)["inputs"]
