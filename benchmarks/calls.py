"""The time and peak memory of every public call, at a usual size and at ten times that."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pywt
import scipy.signal
import scipy.sparse

import anhib_stan as ah
from anhib_stan.linear.families import FAMILIES
from anhib_stan.sklearn import ShrinkageClassifier, ShrinkageRegressor

from . import designs, peers
from .measure import sparse_means, timed
from .memory import in_new_process

# No other part uses this seed, so nothing was tuned to these data.
SEED = 11


class Call(NamedTuple):
    """`prepare` takes the size, which stands for n in the name, and returns what is timed."""

    name: str
    usual: int
    prepare: Callable[[int], Callable[[], Any]]


def _means(n: int) -> dict[str, Any]:
    return {"x": sparse_means(n, SEED)}


def _table(n: int) -> dict[str, Any]:
    se = np.exp(np.random.default_rng(SEED).normal(0, 0.7, n))
    return {"x": se * sparse_means(n, SEED), "sigma": se}


def _curve(n: int) -> np.ndarray:
    return 20 * pywt.data.demo_signal("Doppler", n)[:n]


def _noise(*shape: int) -> np.ndarray:
    return np.random.default_rng(SEED).standard_normal(shape)


def _signal(n: int) -> dict[str, Any]:
    return {"y": _curve(n) + _noise(n)}


def _image(pixels: int, *channels: int) -> np.ndarray:
    side = round(pixels**0.5)
    f = np.tile(pywt.data.camera() / 15, (4, 4))[:side, :side]
    return (f + _noise(*channels, side, side)).T


def _rows(n: int, p: int = 50, family: str = "gaussian") -> dict[str, Any]:
    if family == "cox":
        return dict(
            zip(("X", "y", "event"), designs.survival(n, p, SEED), strict=True), family=family
        )
    X, y = designs.of_family(family, n, p, SEED)
    trials = {"trials": designs.TRIALS} if family == "binomial" else {}
    return {"X": X, "y": y, "family": family} | trials


def _sparse(n: int) -> dict[str, Any]:
    X = scipy.sparse.random_array((n, 1000), density=0.01, rng=SEED).tocsc()
    return {"X": X, "y": X[:, :3] @ [8, -6, 4] + _noise(n)}


def _formula(n: int) -> dict[str, Any]:
    X, y = designs.independent(n, 4, SEED)
    table = pd.DataFrame(X, columns=list("abcx")).assign(site=np.arange(n) % 8, y=y)
    return {"X": "y ~ a * b + c * C(site) + bs(x, df=8)", "y": table}


def _clinics(n: int) -> dict[str, Any]:
    X, y = designs.of_family("bernoulli", n, 5, SEED)
    table = pd.DataFrame(X, columns=list("abcde"))
    table = table.assign(arm=np.where(X[:, 0] > 0, "yes", "no"), clinic=np.arange(n) // 20, y=y)
    return {"X": "y ~ arm * b + c + d + (1 | clinic)", "y": table, "family": "bernoulli"}


def _contrast(n: int) -> Callable[[], Any]:
    given = _clinics(n)
    return partial(ah.contrast, ah.regression(**given, seed=1), given["y"], "arm", ["no", "yes"])


def _survival_curves(n: int) -> Callable[[], Any]:
    fit = ah.regression(**_rows(500, family="cox"), seed=1)
    return partial(ah.predict, fit, _rows(n)["X"], times=[0.5, 1, 2])


def _formulas(n: int) -> Callable[[], Any]:
    given = _formula(n)
    return partial(ah.compare, ["y ~ 1", given["X"]], given["y"], priors=["anhib"], seed=1)


def _fit(function: Callable[..., Any], make: Callable[[int], dict], **options: Any) -> Callable:
    """A default fit, with its estimates."""

    def prepare(n: int) -> Callable[[], Any]:
        given = make(n) | options
        return lambda: ah.estimates(function(**given, seed=1))

    return prepare


def _after(call: Callable[..., Any], function: Callable[..., Any], make: Callable) -> Callable:
    """A call on a result."""
    return lambda n: partial(call, function(**make(n), seed=1))


def _drawn(plot: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *arguments: np.ravel(plot(*arguments))[0].figure.canvas.draw()


def _of_means() -> list[Call]:
    fit, after = partial(_fit, ah.normal_means), partial(_after, function=ah.normal_means)
    return [
        Call("n means", 1000, fit(_means)),
        Call("n means", 10**6, fit(_means)),
        Call("n means, horseshoe", 10_000, fit(_means, prior="horseshoe")),
        Call("n means, nonparametric", 10_000, fit(_means, prior="nonparametric")),
        Call("n means with standard errors", 10_000, fit(_table)),
        Call("the same with `df`", 10_000, fit(_table, df=6)),
        Call(
            "n means in 20 groups",
            10_000,
            fit(lambda n: _means(n) | {"groups": np.arange(n) % 20}),
        ),
        Call(
            "reading the draws of n means",
            600,
            after(lambda idata: idata["posterior"]["theta"].to_numpy(), make=_means),
        ),
        Call(
            "`select` with `threshold`", 10_000, after(partial(ah.select, threshold=2), make=_table)
        ),
        Call(
            "`predict` for n estimates",
            10_000,
            lambda n: partial(
                ah.predict,
                ah.normal_means(**_table(1000)),
                _table(n)["x"],
                sigma=_table(n)["sigma"],
            ),
        ),
        Call("`plot_estimates`", 10_000, after(_drawn(ah.plot_estimates), make=_table)),
        Call("`plot_marginal`", 10_000, after(_drawn(ah.plot_marginal), make=_table)),
        Call("`prior_draws`, n of them", 4000, lambda n: partial(ah.prior_draws, "anhib", n)),
    ]


def _of_signals() -> list[Call]:
    fit, after = partial(_fit, ah.wavelet), partial(_after, function=ah.wavelet, make=_signal)

    def uneven(n: int) -> dict[str, Any]:
        kept = np.flatnonzero(np.random.default_rng(1).random(n) < 0.8)
        return {"y": pd.Series(_signal(n)["y"][kept], kept)}

    noises = {
        "AR(0.7) noise": lambda n: scipy.signal.lfilter([0.7], [1, -0.7], _noise(n)),
        "varying noise": lambda n: np.geomspace(0.5, 2, n) * _noise(n),
    }
    return [
        Call("a signal of n points", 4096, fit(_signal)),
        *(
            Call(f"the same in {name}", 4096, fit(lambda n, e=noise: {"y": _curve(n) + e(n)}))
            for name, noise in noises.items()
        ),
        Call("the same with gaps", 4096, fit(uneven)),
        Call(
            "n counts",
            4096,
            fit(
                lambda n: {"y": np.random.default_rng(SEED).poisson(12 + _curve(n))},
                family="poisson",
            ),
        ),
        Call("an image of n pixels", 512**2, fit(lambda n: {"y": _image(n)})),
        Call("the same in colour", 256**2, fit(lambda n: {"y": _image(n, 3)}, channel_axis=2)),
        Call(
            "reading the draws of n points",
            1024,
            after(lambda idata: idata["posterior"]["f"].to_numpy()),
        ),
        Call("a simultaneous band", 1024, after(partial(ah.estimates, simultaneous=True))),
        Call("`plot_signal`", 4096, after(_drawn(ah.plot_signal))),
    ]


def _of_regression() -> list[Call]:
    fit = partial(_fit, ah.regression)
    after = partial(_after, function=ah.regression, make=partial(_rows, 100))
    return [
        Call("regression, n × 10", 100, fit(partial(_rows, p=10))),
        Call("regression, 100 × n", 200, fit(partial(_rows, 100))),
        *(Call(f"{name}, n × 50", 500, fit(partial(_rows, family=name))) for name in FAMILIES),
        Call("logistic, n × 20", 200, fit(partial(_rows, p=20, family="bernoulli"))),
        Call(
            "the same, horseshoe",
            200,
            fit(partial(_rows, p=20, family="bernoulli"), prior="horseshoe"),
        ),
        Call(
            "groups of five, 100 × n",
            100,
            fit(lambda p: _rows(100, p) | {"groups": np.arange(p) // 5}),
        ),
        Call("sparse, n × 1,000", 2000, fit(_sparse)),
        Call("a formula, n rows", 1000, fit(_formula)),
        Call(
            "`predict`, n × 50",
            10_000,
            lambda n: partial(ah.predict, ah.regression(**_rows(200), seed=1), _rows(n)["X"]),
        ),
        Call("logistic with random intercepts, n rows", 1000, fit(_clinics)),
        Call(
            "`summary` of it",
            1000,
            _after(lambda fit: str(ah.summary(fit)), ah.regression, _clinics),
        ),
        Call("`plot_check` of it", 1000, _after(_drawn(ah.plot_check), ah.regression, _clinics)),
        Call("`contrast` of it", 1000, _contrast),
        Call("survival curves for n rows", 1000, _survival_curves),
        Call("`compare`, two formulas on n rows", 1000, _formulas),
        Call("`credible_sets`, 100 × n", 100, after(ah.credible_sets)),
        Call("`plot_coefficients`, 100 × n", 50, after(_drawn(ah.plot_coefficients))),
    ]


def _of_other_interfaces() -> list[Call]:
    def estimator(kind: type, family: str) -> Callable:
        def prepare(n: int) -> Callable[[], Any]:
            X, y = designs.of_family(family, n, 50, SEED)
            return lambda: kind(random_state=1).fit(X, y).predict(X)

        return prepare

    def design(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        theta = np.repeat([5.0, 0], [10, 190])
        return theta + rng.standard_normal(200), theta

    def from_r(job: str, make: Callable[[int], np.ndarray]) -> Callable:
        return lambda n: partial(peers.in_r, "cmdstanr", make(n), job)

    return [
        Call("`ShrinkageRegressor`, n × 50", 500, estimator(ShrinkageRegressor, "gaussian")),
        Call("`ShrinkageClassifier`, n × 50", 500, estimator(ShrinkageClassifier, "bernoulli")),
        Call("`compare`, n means", 300, lambda n: partial(ah.compare, _means(n)["x"], seed=1)),
        Call(
            "`compare`, n × 50",
            200,
            lambda n: partial(ah.compare, *designs.independent(n, 50, SEED), seed=1),
        ),
        Call("`study`, n fits of 200 means", 4, lambda n: partial(ah.study, design, "anhib", n)),
        Call("R: n means", 100, from_r("means", lambda n: _means(n)["x"][:, None])),
        Call("R: a signal of n points", 128, from_r("wavelet", lambda n: _signal(n)["y"][:, None])),
        Call(
            "R: regression, n × 10",
            100,
            from_r("regression", lambda n: np.column_stack(designs.independent(n, 10, SEED))),
        ),
    ]


def _case(prepare: Callable, n: int) -> Callable[[], None]:
    call = prepare(n)

    def without_its_result() -> None:
        call()

    return without_its_result


def every_call(containing: str = "") -> list[pd.DataFrame]:
    """Each call runs once untimed, so that it finds its programs built and its modules loaded."""
    rows = []
    for name, n, prepare in _of_means() + _of_signals() + _of_regression() + _of_other_interfaces():
        if containing in name:
            cases = [partial(_case, prepare, size) for size in (n, n, 10 * n)]
            _, usual, large = in_new_process(*cases)
            rows.append(
                {"call": name, "n": f"{n:,}"}
                | {"seconds": round(usual.seconds, 2), "MB": usual.megabytes}
                | {"seconds at 10n": round(large.seconds, 2), "MB at 10n": large.megabytes}
            )
            print(rows[-1], flush=True)
    return [pd.DataFrame(rows)]


def first_fits() -> list[pd.DataFrame]:
    """The seconds of a whole Python process, with empty caches and then with full ones."""
    data = (
        "import numpy as np, anhib_stan as ah; X = np.random.default_rng(1).normal(size=(100, 201))"
    )
    fits = {
        "100 means": "ah.normal_means(X[:, 0])",
        "regression, 100 × 10 (NUTS)": "ah.regression(X[:, :10], X[:, 0] + X[:, -1])",
        "regression, 100 × 200 (Gibbs)": "ah.regression(X[:, :-1], X[:, 0] + X[:, -1])",
    }
    rows = []
    for name, fit in fits.items():
        rows.append({"fit": name})
        with tempfile.TemporaryDirectory() as empty:
            variables = os.environ | {"ANHIB_STAN_CACHE": empty}
            for stage, code in {
                "download": "from anhib_stan.backend import toolchain; toolchain.find_cmdstan()",
                "first fit": f"{data}; {fit}",
                "second": f"{data}; {fit}",
            }.items():
                command = [sys.executable, "-c", code]
                rows[-1][stage] = round(
                    timed(subprocess.run, command, env=variables, check=True)[1], 1
                )
    return [pd.DataFrame(rows)]
