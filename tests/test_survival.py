"""Cox's model, against statsmodels, quadrature and the other sampler."""

import numpy as np
import pytest
import statsmodels.api as sm
import textbook
from conftest import assert_agree, assert_healthy, public
from scipy import special

import anhib_stan as ah
from anhib_stan.linear.families.survival import RiskSets
from benchmarks.designs import survival


def fit(X, time, event, **options):
    return ah.regression(X, time, family="cox", event=event, seed=1, **options)


def test_the_partial_likelihood_is_efrons_and_weights_repeat_rows(rng):
    (X, time, event), weight = survival(60, 5, 0), rng.integers(1, 4, 60)
    time, beta, rows = np.ceil(3 * time), rng.normal(size=(2, 5)), np.repeat(np.arange(60), weight)
    theirs = sm.PHReg(time[rows], X[rows], event[rows], ties="efron")
    ours = RiskSets(time, event, weight).log_partial_likelihood(beta @ X.T)
    np.testing.assert_allclose(ours, [theirs.loglike(each) for each in beta])


def test_many_tied_times_give_statsmodels_fit():
    X, time, event = survival(3000, 5, 0)
    X, time = X * [1, 10, 1, 1, 1] + 5, np.ceil(5 * time)
    theirs = sm.PHReg(time, X, event, ties="efron").fit()
    table = ah.estimates(fit(X, time, event))
    assert (np.abs(table["mean"] - theirs.params) < 0.3 * theirs.bse).all()
    np.testing.assert_allclose(table["sd"], theirs.bse, rtol=0.06)


@pytest.mark.parametrize("sampler", ["nuts", "gibbs"])
def test_one_predictor_matches_quadrature(sampler, rng):
    X, time, event = survival(25, 5, 1)
    x, time, offset = (X[:, 0] - X[:, 0].mean()) / X[:, 0].std(), np.ceil(4 * time), rng.random(25)
    idata = fit(x, time, event, offset=offset, slab_scale=2, sampler=sampler, draws=2000)
    log_weight, variance = textbook.mixture(ah.ANHIB(), points=512)
    variance = 1 / (1 / variance[0] + 1 / 4)
    mass = np.exp(log_weight).sum(axis=0) * np.exp(-2 / 26 * variance / 4)
    edges = np.linspace(-2.01, 3.01, 252)
    beta = edges[1:] / 2 + edges[:-1] / 2
    cells = np.diff(special.ndtr(edges[:, None] / np.sqrt(variance)) @ mass)
    theirs = sm.PHReg(time, x, event, offset=offset, ties="efron")
    chance = special.softmax([theirs.loglike(np.array([b])) for b in beta] + np.log(cells))
    mean, draws = chance @ beta, idata["posterior"]["beta"]
    sd = np.sqrt(chance @ (beta - mean) ** 2)
    assert abs(draws.mean() - mean) < 0.08 * sd
    assert draws.std() == pytest.approx(sd, rel=0.08)


@pytest.mark.exhaustive
@pytest.mark.parametrize("kind", ["groups", "skewed", "few events"])
def test_the_samplers_agree(kind):
    X, time, event = survival(120, 6, 2)
    options = {"groups": [1, 1, None, 2, 2, 2], "unshrunk": [2]} if kind == "groups" else {}
    X = np.exp(1.5 * X) if kind == "skewed" else X
    event = event * (time < 0.05) if kind == "few events" else event
    assert_agree(
        *(fit(X, time, event, sampler=s, draws=1500, **options) for s in ("nuts", "gibbs"))
    )


@pytest.mark.exhaustive
def test_gene_expression_converges():
    table = public("nki70.csv")
    assert_healthy(fit(table.iloc[:, 2:], table["time"], table["event"]))
    assert not fit(*survival(120, 600, 1)).attrs["convergence_warning"]


@pytest.mark.parametrize(
    ("time", "event", "message"),
    [
        ([1, -2, 3, 4], [1, 1, 0, 1], "times of 0 or more.*position 1"),
        ([1, 2, 3, 4], [0, 0, 0, 0], "no event"),
        ([1, 2, 3, 4], [1, 2, 1, 2], "event must be 1 for an event and 0"),
    ],
)
def test_bad_times_and_events_are_refused(time, event, message, no_stan):
    with pytest.raises(ValueError, match=message):
        fit([0.1, 0.5, 0.2, 0.9], time, event)
