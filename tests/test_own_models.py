"""Stan code of the user's own: the example models, and a prior from outside the package."""

import dataclasses
import re
from pathlib import Path

import cmdstanpy
import numpy as np
import pytest
import textbook
from conftest import ROOT, ScaleMixture, exhaustive, public
from scipy import special, stats

import anhib_stan as ah
from anhib_stan.backend.build import executable
from anhib_stan.backend.diagnostics import rhat_and_ess
from anhib_stan.prior_check import check_prior
from anhib_stan.priors import Problem


def at_cmdstans_defaults(path, data):
    """The draws, after checking that none diverged and that the chains agree."""
    model = cmdstanpy.CmdStanModel(exe_file=executable(path, "means"))
    fit = model.sample(data, seed=1, show_progress=False)
    assert not fit.divergences.any()
    # An M without bounds can overflow, which its own hyperprior reports in any case.
    logs = "".join(Path(log).read_text() for log in fit.stdout_files)
    assert not re.search(r"hib: .* found a = (?!1e\+100)", logs)
    for name, draws in zip(fit.column_names, fit.draws().T, strict=True):
        assert name.endswith("__") or rhat_and_ess(draws[..., None])[0, 0] <= 1.01, name
    return fit.stan_variables()


@pytest.mark.exhaustive
def test_the_meta_regression_of_teacher_expectancy():
    studies = public("teacher_expectancy.csv")
    weeks = np.minimum(studies["weeks"], 3)
    data = {"n": 19, "k": 1, "y": studies["yi"], "se": studies["se"]}
    drawn = at_cmdstans_defaults(
        ROOT / "examples/meta_regression.stan", data | {"X": (weeks - weeks.mean()).to_frame()}
    )
    # The weeks explain all the heterogeneity, so weighted least squares is nearly right.
    (slope, _), covariance = np.polyfit(
        weeks, studies["yi"], 1, w=1 / studies["se"], cov="unscaled"
    )
    assert drawn["beta"].mean() == pytest.approx(slope, abs=0.015)
    assert 1 < drawn["beta"].std() / np.sqrt(covariance[0, 0]) < 1.4


@pytest.mark.exhaustive
def test_the_meta_regression_of_sparse_means_is_normal_means(sparse):
    data = {"n": 100, "k": 0, "y": sparse, "se": np.ones(100)}
    drawn = at_cmdstans_defaults(ROOT / "examples/meta_regression.stan", data)
    table = ah.estimates(ah.normal_means(sparse, sigma=1, center="estimate", seed=1))
    theta = drawn["line"] + drawn["effect"]
    np.testing.assert_allclose([theta.mean(0), theta.std(0)], table[["mean", "sd"]].T, atol=0.08)


@pytest.mark.parametrize("n", [8, exhaustive(60)])
def test_the_poisson_groups_match_quadrature(n, rng):
    exposure = rng.uniform(3, 40, n)
    y = rng.poisson(exposure * np.exp(np.pad([1.5, -0.8], (0, n - 2))))
    drawn = at_cmdstans_defaults(
        ROOT / "examples/poisson_groups.stan", {"n": n, "y": y, "exposure": exposure}
    )
    effect, intercept = np.linspace(-6, 6, 601), np.linspace(-1.2, 1.2, 81)
    log_weight, variance = textbook.mixture(ah.ANHIB())
    edges = np.append(effect - 0.01, 6.01) / (0.25 * np.sqrt(variance[0, :, None] + 1e-300))
    prior = np.exp(log_weight) @ np.diff(special.ndtr(edges))
    # Axes are (group, effect or hyperparameters, intercept).
    rate = exposure[:, None, None] * np.exp(effect[:, None] + intercept)
    likelihood = stats.poisson.pmf(y[:, None, None], rate)
    marginal = prior @ likelihood + 1e-300
    chance = special.softmax(np.log(marginal).sum(axis=0))
    mean, square = (
        np.sum(chance * ((prior * effect**power) @ likelihood) / marginal, axis=(1, 2))
        for power in (1, 2)
    )
    sd = np.sqrt(square - mean**2)
    assert np.abs((drawn["effect"].mean(axis=0) - mean) / sd).max() < 0.1
    np.testing.assert_allclose(drawn["effect"].std(axis=0), sd, rtol=0.12)


@pytest.mark.exhaustive
@pytest.mark.parametrize("name", ["spike_and_slab", "regularized_horseshoe", "laplace"])
def test_any_prior_serves_an_own_model(name, tmp_path):
    arguments = "(x, 0 * x, rep_vector(1, 6), of_group(hyper, 1), constants, resolution);"
    own = {
        "functions": "#include functions/own_model.stanfunctions",
        "data": "vector[6] x;",
        "transformed_data": "int groups = 1;",
        "parameters": "",
        "model": f"target += shrinkage_normal_lpdf{arguments.replace(',', ' |', 1)}",
        "generated_quantities": f"vector[6] theta = shrinkage_theta_rng{arguments}",
    }
    prior, x = ah.PRIORS[name](), np.array([0, 0.5, -1.5, 2.5, -4, 8])
    text = re.sub(r"#include setup/(\w+).stan", lambda m: own[m[1]], prior.stan_file.read_text())
    (tmp_path / "own.stan").write_text(text)
    model = cmdstanpy.CmdStanModel(exe_file=executable(tmp_path / "own.stan", "means"))
    data = prior.stan_data(Problem(6, 6)) | {"x": x}
    theta = model.sample(data, seed=1, adapt_delta=0.95, show_progress=False).stan_variable("theta")
    np.testing.assert_allclose(
        [theta.mean(0), theta.std(0)], textbook.posterior(prior, x)[:2], atol=0.08
    )


def test_a_prior_from_outside_the_package(sparse):
    idata = ah.normal_means(sparse, ScaleMixture(), sigma=1, seed=1)
    assert "zero_share" in idata["posterior"]
    assert list(np.flatnonzero(ah.select(idata))) == list(range(10))


def test_stan_says_whether_a_users_prior_has_an_atom(plain):
    @dataclasses.dataclass(frozen=True)
    class Smooth(ah.Prior):
        stan_file = ah.Horseshoe.stan_file
        tau: float | None = None

    assert not Smooth().has_atom
    idata = ah.regression(*plain, ScaleMixture(), seed=1)
    assert idata.attrs["sampler"] == "gibbs"
    zeros = (idata["posterior"]["beta"] == 0).mean(["chain", "draw"])
    assert (zeros[:2] == 0).all() and (zeros[2:] > 0.3).all()


@pytest.mark.exhaustive
def test_the_example_prior_passes_the_check():
    assert check_prior(ScaleMixture()) is None


@dataclasses.dataclass(frozen=True)
class Claimed(ah.Prior):
    """A gamma variance, with the outline and the resolution that the fields claim."""

    stan_file = ROOT / "tests" / "claimed_prior.stan"
    parameters = ()
    shape: float = 0.5
    rate: float = 0.5
    growth: float = dataclasses.field(default=1.0, metadata={"bounds": (-1, 9)})
    shifted: float = dataclasses.field(default=0.0, metadata={"bounds": (-99, 99)})
    sharpness: float = 1.0
    index: float = 1.0


@pytest.mark.parametrize(
    ("claims", "message"),
    [
        ({"rate": 1}, "left_rate: the log density falls at 0.5, not 1"),
        ({"growth": 0}, "with_light_right: the growth is 1, not 0"),
        ({"shifted": 15}, "location"),
        ({"shape": 200, "rate": 200}, "resolution: it is too coarse"),
    ],
)
def test_the_check_names_what_is_wrong(claims, message):
    with pytest.raises(ValueError, match=message):
        check_prior(Claimed(**claims))


def test_the_check_passes_a_true_outline_and_catches_a_false_atom():
    class Declared(Claimed):
        has_atom = True

    assert check_prior(Claimed()) is None
    with pytest.raises(ValueError, match="has_atom: the class says True"):
        check_prior(Declared())


def test_a_users_index_out_of_range_is_caught():
    with pytest.raises((RuntimeError, ValueError), match="index 9 out of range"):
        check_prior(Claimed(index=9))
