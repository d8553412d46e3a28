"""Equivariance and repeatability, on generated data."""

import numpy as np
import pandas as pd
import pytest
from conftest import exhaustive
from hypothesis import given, settings
from hypothesis import strategies as st

import anhib_stan as ah

seeds = st.integers(0, 2**31)
factors = st.tuples(st.sampled_from([-1, 1]), st.floats(-12, 12)).map(lambda f: f[0] * 10 ** f[1])
other_factors = factors.map(lambda factor: 1 / factor)
vectors = st.lists(st.floats(-30, 30), min_size=1, max_size=30)
EXAMPLES = {seeds: 0, factors: -3e9, other_factors: 2e-7, vectors: [0, 0.4, -2, 3, 3, -29]}


def on_examples(*strategies):
    """One example in `make test`, with a negative factor far from 1, and six in `make test-all`."""

    def decorate(check):
        @pytest.mark.parametrize("generated", [False, exhaustive(True)])
        def test(generated):
            if generated:
                few = settings(max_examples=6, deadline=None, derandomize=True, database=None)
                few(given(*strategies)(check))()
            else:
                check(*(EXAMPLES[each] for each in strategies))

        return test

    return decorate


def assert_close(table, other, factor, tolerance):
    np.testing.assert_allclose(other["mean"] / factor, table["mean"], atol=tolerance)
    np.testing.assert_allclose(other["sd"] / np.abs(factor), table["sd"], atol=tolerance)


@on_examples(vectors, factors, seeds)
def test_means_under_scale_sign_and_permutation(values, factor, seed):
    x, prior = pd.Series(values), ah.Horseshoe(tau=0.2)
    table = ah.estimates(ah.normal_means(x, prior, 1, seed=1))
    moved = ah.normal_means(
        factor * x.sample(frac=1, random_state=seed), prior, abs(factor), seed=2
    )
    assert_close(table, ah.estimates(moved).sort_index(), factor, 2e-3)
    assert (table["mean"].abs() <= x.abs()).all()
    assert (table["lower"] <= table["upper"]).all()


@on_examples(factors, seeds)
def test_the_default_fit_under_scale_sign_and_permutation(factor, seed):
    rng = np.random.default_rng(seed)
    x = pd.Series(6 * (rng.random(200) < 0.1) + rng.standard_normal(200))
    moved = ah.normal_means(factor * x.sample(frac=1, random_state=seed), seed=2)
    assert_close(
        ah.estimates(ah.normal_means(x, seed=1)), ah.estimates(moved).sort_index(), factor, 0.05
    )


@on_examples(factors, other_factors, seeds)
def test_regression_under_scale_sign_and_permutation(x_factor, y_factor, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.standard_normal((50, 4)))
    y = 2 * X[0] + rng.standard_normal(50)
    shuffled = x_factor * X.sample(frac=1, random_state=seed).iloc[:, ::-1]
    moved = ah.estimates(ah.regression(shuffled, y_factor * y, seed=2)).sort_index()
    assert_close(ah.estimates(ah.regression(X, y, seed=1)), moved, y_factor / x_factor, 0.02)


@on_examples(factors, seeds)
def test_wavelets_under_scale_and_sign(factor, seed):
    y = np.repeat([0, 6, 2], 40) + np.random.default_rng(seed).standard_normal(120)
    table, moved = (ah.estimates(ah.wavelet(v, "horseshoe", seed=1)) for v in (y, factor * y))
    assert_close(table, moved, factor, 0.04)


@pytest.mark.filterwarnings("ignore::anhib_stan.ConvergenceWarning")
@pytest.mark.parametrize("setup", ["means", "wavelet", "regression"])
def test_a_seed_fixes_every_draw(setup, sparse, plain):
    fit, data = {
        "means": (ah.normal_means, [sparse]),
        "wavelet": (ah.wavelet, [sparse]),
        "regression": (ah.regression, plain),
    }[setup]
    short = {"chains": 2, "draws": 50, "warmup": 100}
    first, again, other = (fit(*data, seed=seed, **short)["posterior"] for seed in (1, 1, 2))
    assert first.equals(again)
    assert not first.equals(other)
