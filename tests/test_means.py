"""The normal-means posterior, against quadrature, calibration and the paper."""

import numpy as np
import pytest
import textbook
from conftest import assert_healthy, exhaustive, priors_with, public
from scipy import special, stats

import anhib_stan as ah
from anhib_stan.mixture.binning import Values
from anhib_stan.mixture.draws import draw_means
from anhib_stan.mixture.normals import Mixture
from anhib_stan.mixture.posterior import summarize, summarize_exactly
from paper import designs
from paper.tables import SHORT_CHAIN

X = np.array([0, 0.3, -0.8, 1.2, -1.7, 2.2, 2.9, -3.6, 5, 0.1, -0.4, 9])


def assert_matches(idata, mean, sd, kappa=None):
    table = ah.estimates(idata)
    np.testing.assert_allclose(table["mean"], mean, atol=0.03, rtol=0)
    np.testing.assert_allclose(table["sd"], sd, atol=0.03, rtol=0)
    if kappa is not None:
        np.testing.assert_allclose(table["shrinkage"], kappa, atol=0.02)


# Each costs a build.
USUAL = ["anhib", "horseshoe", "laplace", "spike_and_slab"]


@pytest.mark.parametrize("name", priors_with(USUAL))
def test_every_prior_matches_quadrature(name):
    idata = ah.normal_means(X, name, sigma=1, seed=1)
    mean, sd, kappa = textbook.posterior(ah.PRIORS[name](), X)
    assert_matches(idata, mean, sd, kappa)
    assert_healthy(idata)
    # The draws agree too, to four standard errors, and with the table's intervals.
    theta, table = (
        idata["posterior"]["theta"].to_numpy().reshape(-1, len(X)),
        ah.estimates(idata, 0.8),
    )
    assert (np.abs(theta.mean(axis=0) - mean) < 4 * sd / np.sqrt(2000)).all()
    low, high = np.quantile(theta, [0.075, 0.125], axis=0)
    assert table["lower"].between(low - 0.03, high + 0.03).all()


@pytest.mark.parametrize(
    "prior",
    [
        ah.Laplace(tau=0.3),
        exhaustive(ah.NEG(gamma=20, tau=3)),
        exhaustive(ah.NormalGamma(shape=2, tau=0.5)),
        exhaustive(ah.HIB(a=20, b=20, tau=1)),
        exhaustive(ah.HIB(a=0.05, b=0.05, s=-10)),
        exhaustive(ah.R2D2(a_pi=0.3, tau=0.5)),
        exhaustive(ah.DirichletLaplace()),
        exhaustive(ah.StudentT(nu=30, tau=0.5)),
    ],
    ids=repr,
)
def test_light_tails_and_sharp_priors_at_large_values(prior):
    x = np.array([0, 2, 6, 20, -35])
    assert_matches(ah.normal_means(x, prior, sigma=1, seed=1), *textbook.posterior(prior, x))


@pytest.mark.parametrize("name", priors_with(["anhib", "spike_and_slab", "laplace"]))
def test_lfsr_and_both_interval_ends_match_quadrature(name):
    idata = ah.normal_means(X, name, sigma=1, seed=1)
    table, past_one = ah.estimates(idata, 0.9), ah.estimates(idata, threshold=1)
    ends = table[["lower", "lower", "upper", "upper"]].to_numpy() + [-0.03, 0.03] * 2
    # The oracle's atom is a normal that is far narrower than 1e-30.
    points = np.column_stack([np.tile([-1e-30, 1e-30, -1, 1], (len(X), 1)), ends])
    below = textbook.chance_below(ah.PRIORS[name](), X, points).T
    if name == "spike_and_slab":
        np.testing.assert_allclose(table["lfsr"], np.minimum(1 - below[0], below[1]), atol=0.015)
    else:
        negative = below[:2].mean(axis=0)
        np.testing.assert_allclose(table["lfsr"], np.minimum(negative, 1 - negative), atol=0.005)
    np.testing.assert_allclose(past_one["lfsr"], np.minimum(1 - below[2], below[3]), atol=0.01)
    assert ((below[4] < 0.05) & (below[5] > 0.05) & (below[6] < 0.95) & (below[7] > 0.95)).all()


@pytest.mark.parametrize("noise", ["equal", "unequal", "student"])
def test_the_table_for_many_values_agrees_with_direct_sums(noise, rng):
    n = 100_000
    se = None if noise == "equal" else np.exp(rng.uniform(-0.05, 0.05, n))
    df = rng.uniform(8, 9, n) if noise == "student" else None
    z = 12 * rng.standard_normal(n)
    fit = ah.normal_means(X, "horseshoe", 1, seed=1)
    mixture = Mixture.from_dataset(fit["mixture"])[::20]
    many = summarize(mixture, z, se, 0.9, df, threshold=20)
    few = summarize_exactly([(mixture, 1)], Values(z, se, df).take(slice(500)), 0.9, 20)
    for name, column in few.items():
        np.testing.assert_allclose(many[name][:500], column, atol=2e-3)


def test_a_threshold_is_in_the_users_units_about_the_centre():
    idata = ah.normal_means(100 + 10 * X, "horseshoe", 10, 100, seed=1, keep_draws=False)
    assert list(X[ah.select(idata, threshold=20)]) == [5, 9]
    assert list(X[ah.select(idata, "interval", threshold=50)]) == [9]
    for arguments in ({"threshold": -1}, {"by": "group"}, {"rule": "shrinkage", "threshold": 1}):
        with pytest.raises(ValueError, match="threshold|by is for"):
            ah.select(idata, **arguments)


def test_only_a_constant_log_likelihood_is_jittered():
    prior = ah.Horseshoe(tau=0.5)
    fixed = ah.normal_means(X, prior, sigma=1, seed=1)["log_likelihood"]["x"].to_numpy()
    assert 0 < np.ptp(fixed[..., -1]) < 2e-6
    learned = Mixture.from_dataset(ah.normal_means(X, "horseshoe", 1, seed=1)["mixture"])
    first, other, again = draw_means(learned[np.array([0, 99, 0])], X, None, None)[1]
    assert (first == again).all() and (first != other).any()


def test_a_value_beyond_the_grids_resolution_is_reported():
    with pytest.warns(UserWarning, match="too light"):
        ah.normal_means([0, 1e6], ah.Laplace(tau=0.01), sigma=1, seed=1)


@pytest.mark.parametrize("name", ["anhib", "spike_and_slab", exhaustive("regularized_horseshoe")])
def test_unequal_errors_match_quadrature(name, rng):
    se = np.exp(rng.uniform(-1.2, 1.2, 61))
    se /= np.median(se)
    x = 4 * (rng.random(61) < 0.2) + se * rng.standard_normal(61)
    idata = ah.normal_means(x, name, sigma=se, seed=1)
    mean, sd, _ = textbook.posterior(ah.PRIORS[name](), x, se)
    table = ah.estimates(idata)
    assert np.abs((table["mean"] - mean) / se).max() < 0.03
    assert np.abs((table["sd"] - sd) / se).max() < 0.03


@pytest.mark.parametrize("chains", [exhaustive(1), 4])
@pytest.mark.parametrize(("count", "size"), [exhaustive(5, 100), (10, 30), exhaustive(10, 1e4)])
def test_anhibs_two_modes_get_their_shares(count, size, chains, rng):
    x = np.repeat([size, 0], [count, 100 - count]) + rng.standard_normal(100)
    idata = ah.normal_means(x, sigma=1, seed=1, chains=chains, draws=4000 // chains)
    share, mean = textbook.anhib_on_a_grid(x, tau_above=np.e)
    assert (idata["posterior"]["tau"] > np.e).mean() == pytest.approx(share, abs=0.04)
    np.testing.assert_allclose(ah.estimates(idata)["mean"], mean, atol=0.03, rtol=0)


def log_marginal(x, tau, variance=1.0):
    """The horseshoe's, summed over x for each tau."""
    weights = [textbook.mixture(ah.Horseshoe(tau=value), points=1)[0][0] for value in tau]
    kernel = stats.norm.pdf(x[:, None], scale=np.sqrt(variance * (1 + np.exp(textbook.U))))
    return np.log(kernel @ np.exp(weights).T).sum(axis=0)


def moments(grid, log_density):
    chance = special.softmax(log_density)
    return chance @ grid, np.sqrt(chance @ grid**2 - (chance @ grid) ** 2)


def assert_same_law(draws, mean, sd):
    assert abs(draws.mean() - mean) < 0.12 * sd
    assert abs(draws.std() / sd - 1) < 0.1


def test_compression_keeps_the_posterior_of_many_values(rng):
    x = 3 * rng.standard_t(2, 30_000) * (rng.random(30_000) < 0.1) + rng.standard_normal(30_000)
    idata = ah.normal_means(x, "horseshoe", sigma=1, seed=1, keep_draws=False)
    log_tau = np.log(idata["posterior"]["tau"].to_numpy())
    grid = log_tau.mean() + np.linspace(-0.15, 0.15, 41)
    exact = sum(log_marginal(part, np.exp(grid)) for part in np.split(x, 3))
    assert_same_law(log_tau, *moments(grid, exact - np.log(np.cosh(grid))))
    # So many values are summarised from a table.
    fixed = ah.Horseshoe(tau=float(np.exp(log_tau.mean())))
    mean, sd, _ = textbook.posterior(fixed, x[:300])
    np.testing.assert_allclose(ah.estimates(idata)[["mean", "sd"]][:300].T, [mean, sd], atol=0.005)


def test_jeffreys_sigma_matches_quadrature(sparse):
    posterior = ah.normal_means(sparse, "horseshoe", "jeffreys", seed=1)["posterior"]
    log_sigma, log_tau = np.linspace(-1.5, 0.5, 41), np.linspace(-3.5, 1.5, 41)
    joint = np.array([log_marginal(sparse, np.exp(log_tau), np.exp(2 * s)) for s in log_sigma])
    joint = special.logsumexp(joint - np.log(np.cosh(log_tau)), axis=1)
    assert_same_law(np.log(posterior["sigma"].to_numpy()), *moments(log_sigma, joint))


def test_estimated_center_matches_quadrature(sparse):
    idata = ah.normal_means(sparse + 50, ah.Horseshoe(tau=0.2), 1, "estimate", seed=1)
    grid = np.linspace(-0.8, 0.8, 41)
    exact = np.array([log_marginal(sparse - shift, [0.2])[0] for shift in grid])
    assert_same_law(idata["posterior"]["center"].to_numpy() - 50, *moments(grid, exact))


def test_pointwise_likelihood_has_theta_integrated_out():
    found = ah.normal_means(2 * X, ah.Horseshoe(tau=0.5), sigma=2, seed=1)["log_likelihood"]["x"]
    expected = [log_marginal(2 * X[at : at + 1], [0.5], 4)[0] for at in range(len(X))]
    np.testing.assert_allclose(found[0, 0], expected, atol=3e-3)


@pytest.mark.exhaustive
def test_anhib_passes_simulation_based_calibration(rng):
    ranks, t = [], np.linspace(-7, 7, 14_001)
    u = 8 * np.sinh(t)
    while len(ranks) < 150:
        M, N, tau = rng.gamma(20) / 20, rng.random(), abs(rng.standard_cauchy())
        chance = special.softmax(textbook.hib(u, M * N, M * (1 - N), tau) + np.log(np.cosh(t)))
        theta = np.exp(np.minimum(rng.choice(u, 8, p=chance), 200) / 2) * rng.standard_normal(8)
        x = theta + rng.standard_normal(8)
        # Rejecting on the data alone leaves the posterior as it is.
        if np.abs(x).max() < 1e6:
            with pytest.warns(ah.ConvergenceWarning, match="bulk ESS"):
                idata = ah.normal_means(x, sigma=1, chains=1, draws=156, thin=4, seed=len(ranks))
            drawn = {name: values.to_numpy()[0] for name, values in idata["posterior"].items()}
            pairs = [
                (drawn["M"], M),
                (drawn["N"], N),
                (drawn["tau"], tau),
                (drawn["theta"][:, 0], theta[0]),
            ]
            ranks.append([np.sum(draws < truth) for draws, truth in pairs])
    for column in np.transpose(ranks):
        assert stats.chisquare(np.bincount(column // 5, minlength=8)).pvalue > 0.002


@pytest.mark.parametrize(
    "cell", ["A=4", *(exhaustive(cell) for cell in designs.MEANS if cell != "A=4")]
)
def test_the_papers_designs_converge(cell, rng):
    idata = ah.normal_means(designs.MEANS[cell](rng)[0], seed=1, keep_draws=False)
    assert_healthy(idata)


@pytest.mark.exhaustive
def test_errors_against_the_papers_anhib_row():
    cells = {name: designs.MEANS[name] for name in ("size=2 percent=10", "size=8 percent=20")}
    printed = designs.PRINTED.query("method == 'ANHIB'").set_index("cell").loc[list(cells)]

    def errors(**options):
        table = ah.study(cells, "anhib", 30, n_jobs=1, **SHORT_CHAIN, **options)
        return table.groupby("design")["squared_error"].agg(["mean", "sem"])

    jeffreys, default = errors(sigma="jeffreys"), errors()
    assert (
        abs(jeffreys["mean"] - printed["value"]) < 3 * np.hypot(jeffreys["sem"], printed["se"])
    ).all()
    assert (default["mean"] < 1.1 * printed["value"] + 2 * default["sem"]).all()
    assert default["mean"].iloc[1] < 0.83 * printed["value"].iloc[1]


# Laplace learns a scale, but has no peak with which to learn sparsity.
@pytest.mark.parametrize(
    "name",
    priors_with(
        ["anhib", "horseshoe", "spike_and_slab"],
        among=[name for name, prior in ah.PRIORS.items() if prior().learned and name != "laplace"],
    ),
)
def test_default_selection_holds_its_level(name):
    design = designs.sparse(500, lambda rng: 3 * rng.standard_normal(50))
    table = ah.study(design, name, 6, n_jobs=1, **SHORT_CHAIN)
    assert table["selected"].sum() > 20
    assert table["false_selected"].sum() <= 0.05 * table["selected"].sum()


@pytest.mark.parametrize(("prior", "bound"), [("horseshoe", 0.025), ("spike_and_slab", 0.05)])
def test_a_true_zero_counts_in_full_as_a_wrong_pick(prior, bound):
    idata = ah.normal_means(np.linspace(0, 5, 200), prior, 1, seed=1, keep_draws=False)
    lfsr, chosen = ah.estimates(idata)["lfsr"], ah.select(idata)
    assert lfsr.between(0.025, 0.05).any()
    assert (chosen == (lfsr <= bound)).all()
    assert (ah.select(idata, threshold=1e-6) <= chosen).all()


def test_selection_rules(sparse):
    idata = ah.normal_means(sparse + 3, "spike_and_slab", center=3, seed=1)
    for rule in ("lfsr", "interval", "shrinkage"):
        assert list(np.flatnonzero(ah.select(idata, rule))) == list(range(10))
    inclusion = ah.estimates(idata)["inclusion"]
    drawn = (idata["posterior"]["theta"] != 3).mean(["chain", "draw"])
    np.testing.assert_allclose(inclusion, drawn, atol=0.03)


@pytest.mark.parametrize(
    "prior",
    [ah.Laplace(tau=5), exhaustive("strawderman_berger"), exhaustive(ah.NEG(gamma=0.25))],
    ids=str,
)
def test_shrinkage_rule_is_refused_where_zero_would_pass(prior, sparse):
    with pytest.raises(ValueError, match="exactly zero would be selected"):
        ah.select(ah.normal_means(sparse, prior, seed=1), "shrinkage")


def test_gene_scores_and_batting_averages():
    assert_healthy(ah.normal_means(public("prostate_z.csv")["z"], seed=1, keep_draws=False))
    batting = public("woba.csv")
    idata = ah.normal_means(batting["x"], sigma=batting["s"], center="estimate", seed=1)
    assert_healthy(idata)
    assert 0.28 < idata["posterior"]["center"].mean() < 0.32
    moved = (ah.estimates(idata)["mean"] - batting["x"]).abs()
    assert moved[batting["PA"] < 50].mean() > 2 * moved[batting["PA"] > 400].mean()
