"""The Stan functions for the HIB density, against mpmath and quadrature."""

import itertools
import math
from pathlib import Path

import cmdstanpy
import mpmath
import numpy as np
import pytest
import textbook
from conftest import exhaustive
from every_prior import Chosen
from scipy import integrate, special, stats

import anhib_stan as ah
from anhib_stan.backend.build import executable
from anhib_stan.priors import Problem

CASES = list(itertools.product([0.01, 0.5, 20], [0.01, 0.7, 20], [1e-6, 0.3, 1e4], [-20, 0, 20]))
KAPPA = [1e-12, 0.01, 0.5, 1 - 1e-9]
# Nodes 0.1 apart near 0, which reach to where a tail of rate 0.01 has died out.
T = np.arange(-5.5, 5.5, 0.005)
U = 20 * np.sinh(T)


def program(cases=CASES[:1], **given):
    """The probe and its data."""
    host = Chosen(ah.Horseshoe(tau=1))
    model = cmdstanpy.CmdStanModel(exe_file=executable(host.stan_file, "prior"))
    sizes = {"kappas": "kappa", "nodes": "u", "scores": "z", "values": "x", "weights": "observed"}
    own = {"cases": len(cases), "given": np.array(cases, float)} | given
    own |= {size: len(given.get(name, [])) for size, name in sizes.items()}
    data = {"probes": 0, "samples": 1, "as_mixture": 0, "smallest": 1, "largest": 1}
    data |= host.stan_data(Problem(100, 100))
    return model, data | {f"hib_probe_{name}": value for name, value in own.items()}


def probe(cases, draws=1, **given):
    model, data = program(cases, **given)
    return model.sample(
        data,
        chains=1,
        iter_sampling=draws,
        fixed_param=True,
        sig_figs=15,
        seed=1,
        show_progress=False,
    )


def log_density(kappa, a, b, tau, s):
    def kernel(log_k, log_rest):
        k, rest = math.exp(log_k), math.exp(log_rest)
        return math.exp(a * log_k + b * log_rest - s * k) / (k + rest / tau**2)

    if s == 0:
        constant = mpmath.beta(a, b) * mpmath.hyp2f1(1, b, a + b, 1 - 1 / mpmath.mpf(tau) ** 2)
    else:
        cuts = [-4000, -400, -60, *range(-32, 25, 4), 60, 400, 4000]
        constant = sum(
            integrate.quad(lambda u: kernel(*special.log_expit([-u, u])), *ends, epsabs=0)[0]
            for ends in itertools.pairwise(cuts)
        )
    return [
        float(mpmath.log(kernel(math.log(k), math.log1p(-k)) / (k * (1 - k) * constant)))
        for k in kappa
    ]


def test_matches_mpmath_and_quadrature():
    found = probe(CASES, kappa=KAPPA).stan_variable("hib_probe_of_kappa")[0]
    with mpmath.workdps(18):
        expected = [log_density(KAPPA, *case) for case in CASES]
    np.testing.assert_allclose(found, expected, atol=1e-6, rtol=0)


@pytest.mark.parametrize("cases", [CASES[::8], exhaustive(CASES)], ids=len)
def test_integrates_to_one(cases):
    density = np.exp(probe(cases, u=U).stan_variable("hib_probe_of_u")[0])
    np.testing.assert_allclose(density @ (20 * np.cosh(T) * 0.005), 1, atol=1e-6)


def test_rejects_kappa_outside_the_unit_interval():
    found = probe(CASES[:1], kappa=[1.5])
    assert "must lie in (0, 1); found 1.5" in Path(found.stdout_files[0]).read_text()


def test_hib_lpdf_learns_the_shapes(rng):
    model, data = program(observed=rng.beta(2, 0.7, 500))
    found = model.optimize(data, seed=1).optimized_params_dict
    assert [found["hib_probe_a[1]"], found["hib_probe_b[1]"]] == pytest.approx([2, 0.7], rel=0.2)


def density_of_u(case, t=T):
    return special.softmax(textbook.hib(20 * np.sinh(t), *case) + np.log(np.cosh(t)))


def test_standard_normals_map_to_the_priors_quantiles():
    z, t = np.array([-3, -1.5, -0.3, 0, 0.4, 1, 2, 3]), np.arange(-5.5, 5.5, 0.0005)
    for case, scales in zip(
        CASES, probe(CASES, z=z).stan_variable("hib_probe_lambda")[0], strict=True
    ):
        below = integrate.cumulative_trapezoid(density_of_u(case, t), initial=0)
        found = stats.norm.ppf(np.interp(2 * np.log(scales), 20 * np.sinh(t), below))
        np.testing.assert_allclose(found, z, atol=0.01, err_msg=str(case))


@pytest.mark.parametrize(
    "case", [(0.5, 0.5, 1, 0), (0.9, 0.05, 0.01, 0), (0.1, 1.2, 30, 0), (8, 3, 0.5, -5)], ids=str
)
def test_the_marginal_and_both_draws_of_theta_match_quadrature(case):
    x, se = np.array([1, 2.5, -5, 9, 40]), np.array([1, 0.2, 2, 3, 1])
    found = probe([case], 4000, x=x, se=se).stan_variables()
    variance = 4 * np.exp(np.minimum(U, 600))[:, None]
    joint = density_of_u(case)[:, None] * stats.norm.pdf(x, 1, np.sqrt(variance + se**2))
    assert found["hib_probe_marginal"][0, 0] == pytest.approx(
        np.log(joint.sum(axis=0)).sum(), abs=2e-3
    )
    kept, chance = variance / (variance + se**2), joint / joint.sum(axis=0)
    for name in ("theta", "mapped_theta"):
        for point in (0.5 * (x - 1) + 0.1 * se, x - 1 - 0.5 * se):
            below = chance * special.ndtr((point - kept * (x - 1)) / (np.sqrt(kept + 1e-300) * se))
            drawn = (found[f"hib_probe_{name}"][:, 0] < point).mean(axis=0)
            np.testing.assert_allclose(drawn, below.sum(axis=0), atol=0.03, err_msg=name)
