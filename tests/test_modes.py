"""Finding and weighing modes, against known mixtures and quadrature."""

import dataclasses

import numpy as np
import pytest
import pywt
import textbook
from conftest import exhaustive
from scipy import special, stats

import anhib_stan as ah
from anhib_stan.backend.diagnostics import count_divergences, failures
from anhib_stan.backend.sampler import Sampler
from anhib_stan.mixture.barriers import find_modes, log_mass
from anhib_stan.mixture.binning import Group
from anhib_stan.mixture.engine import sample_groups

CHAINS = np.repeat(np.arange(6), 1000)


class Reversed(ah.ANHIB):
    def starts(self, signals):
        return super().starts(signals)[::-1]


def spikes(count, size, rng):
    return np.repeat([size, 0], [count, 100 - count]) + rng.standard_normal(100)


def test_three_modes_are_found_and_weighed(rng):
    laws = [
        stats.multivariate_normal(mean, scale)
        for mean, scale in (([0, 0], 1), ([9, 1], [0.1, 3]), ([3, -30], [[4, 1.9], [1.9, 1]]))
    ]
    weights = np.array([0.7, 0.01, 0.29])
    points = np.vstack([law.rvs(2000, rng) for law in laws])
    log_density = np.log(weights @ [law.pdf(points) for law in laws])
    modes = sorted(find_modes(points, CHAINS), key=np.median)
    masses = [log_mass(points[rows], log_density[rows]) for rows in modes]
    np.testing.assert_allclose(special.softmax(masses), weights, rtol=0.05)


@pytest.mark.parametrize("bend", [lambda x: x, np.exp, np.square])
def test_slow_chains_are_no_barrier(bend, rng):
    x = rng.standard_normal((6000, 2))
    for row in range(1, 6000):
        x[row] = 0.98 * x[row - 1] + 0.2 * x[row]
    assert len(find_modes(bend(x), CHAINS)) == 1


def test_a_barrier_that_chains_often_cross_is_left_to_them(rng):
    points = rng.standard_normal((6000, 2)) + 20 * (rng.random((6000, 1)) < 0.3)
    assert len(find_modes(points, CHAINS)) == 1


@pytest.mark.parametrize(
    ("with_noise", "learn_center"), [(False, True), exhaustive(True, False), exhaustive(True, True)]
)
def test_each_group_gets_its_own_shares(with_noise, learn_center, rng):
    first, noise, last = spikes(5, 100, rng), spikes(0, 0, rng), spikes(10, 1e4, rng)
    values = [first, noise, last] if with_noise else [first, last]
    run, _ = sample_groups(
        [Group(z) for z in values], ah.ANHIB(), Sampler(4, 1000, 250, 1), learn_center=learn_center
    )
    large = run.variables["tau"].reshape(-1, len(values)) > np.e
    shares = [textbook.anhib_on_a_grid(z, tau_above=np.e)[0] for z in values]
    np.testing.assert_allclose(large.mean(axis=0), shares, atol=0.06)
    assert abs(np.corrcoef(large[:, 0], large[:, -1])[0, 1]) < 0.06
    assert [row["mode_group"] for row in run.records["modes"]] == [0, 0] + [len(values) - 1] * 2
    assert not failures(run.diagnostics)


def test_the_weights_are_stored_and_do_not_depend_on_the_order_of_starts(rng):
    x = spikes(10, 1e4, rng)
    modes = ah.normal_means(x, Reversed(), sigma=1, seed=1, chains=1, draws=2000)["modes"]
    share = textbook.anhib_on_a_grid(x, tau_above=np.e)[0]
    assert float(modes["weight"][int(np.argmax(modes["tau"].to_numpy()))]) == pytest.approx(
        share, abs=0.04
    )


@pytest.mark.parametrize("fault", ["R-hat", "divergences"])
def test_mixing_hides_no_fault(fault, rng, monkeypatch):
    sample, planted = Sampler.sample, []

    def spoiled(self, *arguments, **options):
        run = sample(self, *arguments, **options)
        if "R-hat" in fault:
            run.variables["tau"].sort(axis=1)
            return run
        # The lighter mode has too little mass for more than a few of its draws to be kept.
        diverging = run.variables["tau"][..., 0] < np.e
        planted.append(diverging.sum())
        return dataclasses.replace(run, stats=run.stats | {"diverging": diverging})

    monkeypatch.setattr(Sampler, "sample", spoiled)
    # Options of the user's own rule out a second try.
    sampler = Sampler(4, 1000, 250, 1, options={"adapt_delta": 0.9, "thin": 1})
    run, _ = sample_groups([Group(spikes(10, 1e4, rng))], ah.ANHIB(), sampler)
    assert fault in [row.kind for row in failures(run.diagnostics)]
    assert count_divergences(run.diagnostics) == sum(planted)


def test_the_mode_with_all_the_mass_is_found_in_any_order_of_starts(rng):
    x = spikes(25, 300, rng)
    share = textbook.anhib_on_a_grid(x, tau_above=np.e)[0]
    for prior in (ah.ANHIB(), Reversed()):
        tau = ah.normal_means(x, prior, sigma=1, seed=1)["posterior"]["tau"]
        assert float((tau > np.e).mean()) == pytest.approx(share, abs=0.04)


@pytest.mark.parametrize("count, size", [(500, 6), exhaustive(1500, 9), exhaustive(150, 30)])
def test_many_signals_leave_no_chain_in_a_mode_without_mass(count, size, rng):
    x = (np.repeat([size, 0], [count, 5000 - count]) + rng.standard_normal(5000)).round(1)
    share, means = textbook.anhib_on_a_grid(x, tau_above=1)
    fit = ah.normal_means(x, sigma=1, seed=1)
    assert float((fit["posterior"]["tau"] > 1).mean()) == pytest.approx(share, abs=0.01)
    np.testing.assert_allclose(ah.estimates(fit)["mean"], means, atol=0.05)


@pytest.mark.parametrize("seed", [0, exhaustive(1), exhaustive(2)])
def test_a_real_signal_with_two_heavy_modes_converges(seed):
    details = pywt.wavedec(pywt.data.ecg() / 1.87, "sym4", "periodization", 5)[1:]
    x, barrier = np.concatenate(details).round(1), np.exp(3)
    # So many values leave a narrow ridge, which needs a fine grid.
    share = textbook.anhib_on_a_grid(x, barrier, np.s_[-1.6:0.5:0.03, -5.5:0.5:0.1])[0]
    tau = ah.normal_means(x, sigma=1, seed=seed)["posterior"]["tau"]
    assert float((tau > barrier).mean()) == pytest.approx(share, abs=0.04)


def test_a_slab_among_signals_of_two_sizes_takes_the_likelier(rng):
    x = np.repeat([3000, 5, 0], [400, 4000, 15_600]) + rng.standard_normal(20_000)
    posterior = ah.normal_means(x, "spike_and_slab", sigma=1, seed=1)["posterior"]
    # The sizes and counts of x, against a slab that is a t law by quadrature over its variance.
    sizes, counts = np.unique(np.abs(x).round(1), return_counts=True)
    u = np.arange(-4, 25, 0.1)
    weights = special.softmax(stats.invgamma.logpdf(np.exp(u), 5, scale=5) + u)
    taus, shares = np.geomspace(1, 1e4, 200), np.geomspace(1e-3, 0.99, 200)[:, None]
    slabs = [
        weights @ stats.norm.pdf(sizes, 0, np.hypot(1, t * np.exp(u / 2))[:, None]) for t in taus
    ]
    fits = [np.log(shares * slab + (1 - shares) * stats.norm.pdf(sizes)) @ counts for slab in slabs]
    best = taus[np.max(fits, axis=1).argmax()]
    np.testing.assert_allclose(posterior["tau"].median("draw"), best, rtol=0.06)
