import dataclasses
import os
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest

import anhib_stan as ah
import anhib_stan.backend.sampler

matplotlib.use("Agg")
ROOT = Path(__file__).parents[1]
DATA = Path(os.environ.get("ANHIB_STAN_DATA", ROOT.parent / "shared" / "data"))


@dataclasses.dataclass(frozen=True)
class ScaleMixture(ah.Prior):
    """A prior from outside the package."""

    stan_file = ROOT / "examples" / "scale_mixture.stan"
    parameters = ("zero_share",)
    concentration: float = 0.5


def public(name):
    """One of the public data sets, which are not part of the repository."""
    if not (DATA / name).is_file():
        pytest.skip(f"{name} is not in {DATA}; set ANHIB_STAN_DATA to its folder")
    return pd.read_csv(DATA / name)


def exhaustive(*values):
    """A test's parameters that only repeat it, and are left to `make test-all`."""
    return pytest.param(*values, marks=pytest.mark.exhaustive)


def priors_with(usual, among=ah.PRIORS):
    """Every prior's name; those not in `usual` are left to `make test-all`."""
    return [name if name in usual else exhaustive(name) for name in among]


def assert_healthy(idata):
    """No divergences, R-hat at most 1.01 and bulk ESS at least 400."""
    import arviz

    assert not idata["sample_stats"]["diverging"].any()
    for name, values in idata["posterior"].items():
        for series in values.to_numpy().reshape(*values.shape[:2], -1).transpose(2, 0, 1)[:250]:
            assert arviz.rhat(series) <= 1.01, name
            assert arviz.ess(series) >= 400, name


def assert_agree(first, second):
    """That two regressions have one posterior, to within their Monte Carlo error."""
    import arviz

    assert set(first["posterior"].data_vars) == set(second["posterior"].data_vars)
    for name, values in first["posterior"].items():
        one, other = (
            each.to_numpy().reshape(*each.shape[:2], -1).transpose(2, 0, 1)
            for each in (values, second["posterior"][name])
        )
        for pair in zip(one, other, strict=True):
            for cut in np.quantile(pair[0], [0.1, 0.5, 0.9]):
                below = [1.0 * (draws < cut) for draws in pair]
                variance = sum(each.var() / arviz.ess(each, method="mean") for each in below)
                assert abs(below[0].mean() - below[1].mean()) <= 4.2 * np.sqrt(variance), name
    shrinkage = [ah.estimates(fit)["shrinkage"] for fit in (first, second)]
    np.testing.assert_allclose(*shrinkage, atol=0.06)


def orthonormal(rng, n, p):
    X = rng.standard_normal((n, p))
    return np.linalg.qr(X - X.mean(axis=0))[0]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def sparse(rng):
    """100 values, the first 10 with mean 6."""
    return np.repeat([6.0, 0], [10, 90]) + rng.standard_normal(100)


@pytest.fixture
def plain(rng):
    """60 rows of 8 predictors, with y = 3 x0 - 2 x1 + noise."""
    X = pd.DataFrame(rng.standard_normal((60, 8)), columns=list("abcdefgh"))
    return X, 3 * X["a"] - 2 * X["b"] + rng.standard_normal(60)


@pytest.fixture
def no_stan(monkeypatch):
    """Fails a test whose fit gets as far as building a model."""
    monkeypatch.setattr(
        anhib_stan.backend.sampler, "executable", lambda *_: pytest.fail("reached Stan")
    )
