"""The Stan functions for the HIB density, against mpmath."""

import itertools
from pathlib import Path

import cmdstanpy
import mpmath
import numpy as np

from anhib_stan.backend.build import executable

CASES = list(itertools.product([0.01, 0.5, 20], [0.01, 0.7, 20], [1e-6, 0.3, 1e4], [-20, 0, 20]))
KAPPA = [1e-12, 0.01, 0.5, 1 - 1e-9]
# Nodes 0.1 apart near 0, which reach to where a tail of rate 0.01 has died out.
T = np.arange(-5.5, 5.5, 0.005)
U = 20 * np.sinh(T)


def probe(cases, kappa, u):
    model = cmdstanpy.CmdStanModel(
        exe_file=executable(Path(__file__).with_name("hib_probe.stan"), "means")
    )
    data = {"cases": len(cases), "given": np.array(cases), "kappas": len(kappa), "kappa": kappa}
    data |= {"nodes": len(u), "u": u}
    return model.sample(
        data, chains=1, iter_sampling=1, fixed_param=True, sig_figs=15, show_progress=False
    )


def log_density(kappa, a, b, tau, s):
    def kernel(k, rest):
        return k**a * rest**b * mpmath.exp(-s * k) / (k + rest / mpmath.mpf(tau) ** 2)

    if s == 0:
        constant = mpmath.beta(a, b) * mpmath.hyp2f1(1, b, a + b, 1 - 1 / mpmath.mpf(tau) ** 2)
    else:
        cuts = [-4000, -400, -60, *range(-32, 25, 4), 60, 400, 4000]
        constant = (
            mpmath.quad(
                lambda u: (
                    kernel(1 / (1 + mpmath.exp(u)), 1 / (1 + mpmath.exp(-u))) * mpmath.mpf(10) ** 30
                ),
                cuts,
            )
            / mpmath.mpf(10) ** 30
        )
    return [
        float(mpmath.log(kernel(k, 1 - k) / (k * (1 - k) * constant)))
        for k in map(mpmath.mpf, kappa)
    ]


def test_matches_mpmath():
    found = probe(CASES, KAPPA, []).stan_variable("of_kappa")[0]
    with mpmath.workdps(18):
        expected = [log_density(KAPPA, *case) for case in CASES]
    np.testing.assert_allclose(found, expected, atol=1e-6, rtol=0)


def test_integrates_to_one():
    density = np.exp(probe(CASES, [], U).stan_variable("of_u")[0])
    np.testing.assert_allclose(density @ (20 * np.cosh(T) * 0.005), 1, atol=1e-6)


def test_rejects_kappa_outside_the_unit_interval():
    found = probe(CASES[:1], [1.5], [])
    assert "must lie in (0, 1); found 1.5" in Path(found.stdout_files[0]).read_text()
