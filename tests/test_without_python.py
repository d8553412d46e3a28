"""The Stan files from R and from bare CmdStan, and Stan code of the user's own."""

import json
import os
import shutil
import subprocess
import sys

import cmdstanpy
import numpy as np
import pandas as pd
import pytest
from conftest import ROOT

import anhib_stan as ah
from anhib_stan.backend.build import SETUPS, executable
from anhib_stan.backend.toolchain import find_cmdstan
from benchmarks.accuracy import ScaleMixture


def example(setup):
    return json.loads((ROOT / "stan" / "examples" / f"{setup}.json").read_text())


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
    ["logistic", *(pytest.param(s, marks=pytest.mark.exhaustive) for s in ("means", "regression"))],
)
def test_the_shell_example(setup, tmp_path):
    command = [ROOT / "examples/fit.sh", "anhib", setup, ROOT / f"stan/examples/{setup}.json"]
    environment = find_cmdstan().environment() | {"MAKEFLAGS": ""}
    summary = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert "log_lik[20]" in summary
    assert_agrees(tmp_path.glob("*.csv"), setup)


def test_the_r_example(tmp_path):
    rscript = os.environ.get("RSCRIPT") or shutil.which("Rscript")
    if not rscript or subprocess.run([rscript, "-e", "library(cmdstanr)"]).returncode:
        pytest.skip("R with cmdstanr is not installed; set RSCRIPT to its Rscript")
    environment = find_cmdstan().environment() | {"MAKEFLAGS": ""}
    subprocess.run(
        [rscript, ROOT / "examples/fit.R", ROOT / "stan", tmp_path], env=environment, check=True
    )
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


@pytest.mark.exhaustive
def test_a_prior_file_compiles_as_it_is(tmp_path, monkeypatch):
    for name, value in find_cmdstan().environment().items():
        monkeypatch.setenv(name, value)
    model = cmdstanpy.CmdStanModel(
        stan_file=shutil.copytree(ROOT / "stan", tmp_path / "stan") / "anhib.stan"
    )
    fit = model.sample(example("means"), seed=1, adapt_delta=0.95, show_progress=False)
    assert_agrees(fit.csv_files, "means")


def test_hib_lpdf_in_ones_own_model(rng):
    model = cmdstanpy.CmdStanModel(exe_file=executable(ROOT / "examples/own_model.stan", "means"))
    data = {"n": 500, "kappa": rng.beta(2, 0.7, 500)}
    found = model.optimize(data, seed=1).optimized_params_dict
    assert [found["a"], found["b"]] == pytest.approx([2, 0.7], rel=0.2)


@pytest.mark.parametrize("setup", SETUPS)
def test_an_exported_program_stands_alone(setup, tmp_path):
    path = tmp_path / "alone.stan"
    subprocess.run(
        [sys.executable, "-m", "anhib_stan", "export", "gdp", setup, "-o", path], check=True
    )
    assert "#include" not in path.read_text()
    info = subprocess.check_output([find_cmdstan().stanc, "--info", path], text=True)
    assert "alpha" in json.loads(info)["inputs"]


def test_a_prior_from_outside_the_package(sparse):
    idata = ah.normal_means(sparse, ScaleMixture(), sigma=1, seed=1)
    assert "zero_share" in idata["posterior"]
    assert list(np.flatnonzero(ah.select(idata))) == list(range(10))
