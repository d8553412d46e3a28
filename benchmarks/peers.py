"""The other horseshoes, and ashr. Each gets the same cores, and no compile time is counted."""

import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import cmdstanpy
import joblib
import numpy as np
from joblib.externals.loky import ProcessPoolExecutor

from anhib_stan.backend.build import executable
from anhib_stan.backend.toolchain import find_cmdstan

from .baselines import gibbs
from .measure import KEPT_MEANS, Chains, timed

HERE, CORES = Path(__file__).parent, joblib.cpu_count()


def gibbs_chains(data: tuple[np.ndarray, ...], iterations: int, seed: int) -> Chains:
    """One long chain on each core, in workers that are already running."""
    sampler = gibbs.means if len(data) == 1 else gibbs.regression
    if len(data) == 2:
        data = (data[0], data[1] - data[1].mean())
    with joblib.Parallel(CORES) as parallel:
        parallel(joblib.delayed(sampler)(*data, 5, 0) for _ in range(4 * CORES))
        jobs = [joblib.delayed(sampler)(*data, iterations, 100 * seed + k) for k in range(CORES)]
        chains, seconds = timed(parallel, jobs)
    return Chains(np.array(chains), seconds)


def textbook_stan(data: tuple[np.ndarray, ...], delta: float, seed: int) -> Chains:
    """Built with the same compiler flags as our own models."""
    setup, name = ("means", "theta") if len(data) == 1 else ("regression", "beta")
    built = executable(HERE / "baselines" / f"textbook_{setup}.stan", setup)
    named = dict(zip("x" if len(data) == 1 else "Xy", data, strict=True))
    model, sizes = (
        cmdstanpy.CmdStanModel(exe_file=built),
        dict(zip("np", data[0].shape, strict=False)),
    )
    with cmdstanpy.disable_logging():
        settings = {"iter_warmup": 500, "adapt_delta": delta, "show_progress": False}
        fit, seconds = timed(model.sample, named | sizes, chains=CORES, seed=seed, **settings)
    columns = [
        at for at, c in enumerate(fit.column_names) if c.split("[")[0] in ("tau", "sigma", name)
    ]
    columns = columns[: 2 + KEPT_MEANS] if name == "theta" else columns
    return Chains(fit.draws()[..., columns].swapaxes(0, 1), seconds, int(fit.divergences.sum()))


def numpyro_chains(data: tuple[np.ndarray, ...], delta: float, seed: int) -> Chains:
    """The textbook model in NumPyro, in a process of its own so that JAX's threads end with it."""
    with ProcessPoolExecutor(1) as process:
        return process.submit(_numpyro, data, delta, seed).result()


def _numpyro(data: tuple[np.ndarray, ...], delta: float, seed: int) -> Chains:
    import numpyro

    numpyro.set_host_device_count(CORES)
    numpyro.enable_x64()
    import jax
    from numpyro import distributions as laws

    def model() -> None:
        size = data[0].shape[-1]
        tau = numpyro.sample("tau", laws.HalfCauchy())
        sigma = numpyro.sample("sigma", laws.LogUniform(1e-6, 1e6))
        local = numpyro.sample("local", laws.HalfCauchy().expand([size]))
        z = numpyro.sample("z", laws.Normal().expand([size]))
        beta = numpyro.deterministic("beta", sigma * tau * local * z)
        mean, y = (beta, data[0]) if len(data) == 1 else (data[0] @ beta, data[1] - data[1].mean())
        numpyro.sample("y", laws.Normal(mean, sigma), obs=y)

    def sample(warmup: int, draws: int) -> Any:
        kernel = numpyro.infer.NUTS(model, target_accept_prob=delta)
        settings = {"num_chains": CORES, "progress_bar": False}
        mcmc = numpyro.infer.MCMC(kernel, num_warmup=warmup, num_samples=draws, **settings)
        mcmc.run(jax.random.PRNGKey(seed))
        return jax.block_until_ready((mcmc.get_samples(True), mcmc.get_extra_fields()))

    # NumPyro compiles each run anew, so the time of a run of two draws is taken off.
    sample(1, 1)
    compiling = timed(sample, 1, 2)[1]
    (drawn, extra), seconds = timed(sample, 500, 1000)
    beta = drawn["beta"][..., : KEPT_MEANS if len(data) == 1 else None]
    draws = np.dstack([drawn["tau"], drawn["sigma"], beta])
    return Chains(draws, max(seconds - compiling, 0.1 * seconds), int(extra["diverging"].sum()))


@functools.cache
def _rscript(package: str) -> str | None:
    rscript = os.environ.get("RSCRIPT") or shutil.which("Rscript")
    if (
        rscript
        and not subprocess.run(
            [rscript, "-e", f"library({package})"], capture_output=True
        ).returncode
    ):
        return rscript
    print(f"Skipping {package}: set RSCRIPT to an Rscript that has it.")
    return None


def in_r(package: str, matrix: np.ndarray, *arguments: Any) -> np.ndarray | None:
    """Hands a matrix to the script of that package, and returns the numbers that it writes."""
    if not (rscript := _rscript(package)):
        return None
    with tempfile.TemporaryDirectory() as folder:
        matrix.T.tofile(Path(folder, "in"))
        command = [rscript, HERE / f"{package}.R", folder, *matrix.shape, *arguments]
        environment = find_cmdstan().environment() | {"MAKEFLAGS": ""}
        subprocess.run(
            list(map(str, command)), env=environment, check=True, stdout=subprocess.DEVNULL
        )
        return np.fromfile(Path(folder, "out"))


def ashr(columns: np.ndarray, components: str = "normal") -> tuple[np.ndarray, float] | None:
    """The posterior means of each column, and the seconds that all took."""
    found = in_r("ashr", columns, components)
    return None if found is None else (found[1:].reshape(columns.shape, order="F"), found[0])


def ashr_study(x: Any, se: Any, df: float | None) -> tuple[np.ndarray, float] | None:
    """The lfsr at ashr's defaults with an estimated mode, and the seconds that it took."""
    found = in_r("ashr", np.column_stack([x, se]), "study", *([] if df is None else [df]))
    return None if found is None else (found[1:], found[0])
