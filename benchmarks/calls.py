"""The time and peak memory of every public call, each in a new process."""

import contextlib
import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import psutil
import pywt
from joblib.externals.loky import ProcessPoolExecutor

import anhib_stan as ah

from . import designs
from .measure import sparse_means, timed

# Prepares the inputs, and returns the call to be timed.
Case = Callable[[], Callable[[], Any]]


def in_new_process(case: Case) -> tuple[Any, float, int]:
    """What the call returns, its seconds, and the peak MB of Python and CmdStan together."""
    with ProcessPoolExecutor(1) as process:
        return process.submit(_measure, case).result()


def _measure(case: Case) -> tuple[Any, float, int]:
    ah.normal_means([0, 1], "horseshoe", 1)
    call, me, done, sizes = case(), psutil.Process(), threading.Event(), [0]

    def watch() -> None:
        while not done.wait(0.05):
            with contextlib.suppress(psutil.Error):
                sizes.append(
                    sum(
                        p.memory_info().rss
                        for p in [me, *me.children()]
                        if p is me or p.exe() != me.exe()
                    )
                )

    threading.Thread(target=watch, daemon=True).start()
    found, seconds = timed(call)
    done.set()
    return (
        found if isinstance(found, tuple) else None,
        seconds,
        max(*sizes, me.memory_info().rss) >> 20,
    )


def _signal(*shape: int) -> np.ndarray:
    f = (
        20 * pywt.data.demo_signal("Doppler", shape[0])
        if len(shape) == 1
        else pywt.data.camera() / 15
    )
    return f + np.random.default_rng(7).standard_normal(f.shape)


def _design(n: int, p: int, binary: bool = False) -> tuple[np.ndarray, np.ndarray]:
    X, y = designs.independent(n, p)
    return X, y > 0 if binary else y


def _frame(n: int) -> tuple[str, pd.DataFrame]:
    X, y = designs.independent(n, 4)
    table = pd.DataFrame(X, columns=list("abcx")).assign(site=np.arange(n) % 8, y=y)
    return "y ~ a * b + c * C(site) + bs(x, df=8)", table


def _unequal(n: int) -> Callable[[], Any]:
    se = np.exp(np.random.default_rng(7).normal(0, 0.7, n))
    return partial(_with_estimates, ah.normal_means, se * sparse_means(n), sigma=se)


def _with_estimates(fit: Callable[..., Any], *data: Any, **options: Any) -> None:
    ah.estimates(fit(*data, seed=1, progress=False, **options))


def _cases() -> dict[str, Case]:
    def fit(function: Callable[..., Any], make: Callable[[], Any], **options: Any) -> Case:
        return lambda: partial(_with_estimates, function, *make(), **options)

    def after(
        call: Callable[..., Any], function: Callable[..., Any], make: Callable[[], Any]
    ) -> Case:
        return lambda: partial(call, function(*make(), seed=1, progress=False))

    def means(n: int) -> Callable[[], Any]:
        return lambda: [sparse_means(n)]

    def drawn(plot: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *arguments: plot(*arguments).figure.canvas.draw()

    cases = {f"means, {n:,}": fit(ah.normal_means, means(n)) for n in (100, 4096, 10**6, 10**7)}
    for prior in ("horseshoe", "laplace", "gdp", "spike_and_slab", "regularized_horseshoe"):
        cases[f"means, 100,000, {prior}"] = fit(ah.normal_means, means(10**5), prior=prior)
    cases |= {f"means, {n:,} unequal errors": partial(_unequal, n) for n in (1000, 10**5)}
    for shape in ((256,), (4096,), (2**20,), (512, 512)):
        cases[f"wavelet, {' × '.join(f'{n:,}' for n in shape)}"] = fit(
            ah.wavelet, lambda s=shape: [_signal(*s)]
        )
    for n, p in ((1000, 50), (10**5, 50), (100, 500)):
        cases[f"regression, {n:,} × {p}"] = fit(ah.regression, partial(_design, n, p))
    for n, p in ((200, 20), (2000, 20)):
        cases[f"logistic, {n:,} × {p}"] = fit(
            ah.regression, partial(_design, n, p, True), family="bernoulli"
        )
    for n in (100, 10**6):
        for name, call in (
            ("estimates", ah.estimates),
            ("select", ah.select),
            ("plot_estimates", drawn(ah.plot_estimates)),
        ):
            cases[f"`{name}`, {n:,}"] = after(call, ah.normal_means, means(n))
    for n in (200, 10**5):
        cases[f"formula, {n:,} rows"] = fit(ah.regression, partial(_frame, n))
    small = partial(_design, 100, 20)
    for n in (100, 10**5):
        cases[f"`predict`, {n:,} × 20"] = after(
            lambda idata, n=n: ah.predict(idata, _design(n, 20)[0]), ah.regression, small
        )
    for n in (100, 3000):
        cases[f"`compare`, four priors, {n:,}"] = lambda n=n: partial(
            ah.compare, sparse_means(n), seed=1
        )
    return cases | {
        "`plot_signal`, 65,536": after(drawn(ah.plot_signal), ah.wavelet, lambda: [_signal(2**16)]),
        "`plot_coefficients`, 20": after(drawn(ah.plot_coefficients), ah.regression, small),
        "`credible_sets`, 500": after(ah.credible_sets, ah.regression, partial(_design, 100, 500)),
        "`plot_prior`": lambda: partial(drawn(ah.plot_prior), "anhib"),
        "`plot_shrinkage`": lambda: partial(drawn(ah.plot_shrinkage), "anhib"),
        "`prior_draws`, 4,000": lambda: partial(ah.prior_draws, "anhib"),
    }


def every_call() -> list[pd.DataFrame]:
    rows = []
    for name, case in _cases().items():
        _, seconds, memory = in_new_process(case)
        rows.append({"call": name, "seconds": round(seconds, 2), "peak MB": memory})
        print(rows[-1], flush=True)
    first_fit = "import anhib_stan; anhib_stan.normal_means([0, 9], sigma=1)"
    with tempfile.TemporaryDirectory() as empty:
        environment = {k: v for k, v in os.environ.items() if k != "CMDSTAN"} | {
            "ANHIB_STAN_CACHE": empty
        }
        for name, code in {
            "import": "import anhib_stan",
            "import, download, compile and first fit": first_fit,
            "import and first fit, compiled already": first_fit,
        }.items():
            seconds = timed(
                subprocess.run, [sys.executable, "-c", code], env=environment, check=True
            )[1]
            rows.append({"call": name, "seconds": round(seconds, 2), "peak MB": ""})
    return [pd.DataFrame(rows)]
