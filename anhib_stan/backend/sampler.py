"""Run NUTS through CmdStanPy."""

import contextlib
import dataclasses
import functools
import inspect
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cmdstanpy
import numpy as np
import psutil

from ..inputs import check_count, check_name
from .build import executable
from .diagnostics import convergence_faults

_MOST_RUNS, _LONGER, _AMPLE_DRAWS = 4, 3, 2000
_WINDOWS = ("adapt_init_phase", "adapt_metric_window", "adapt_step_size")
_SAMPLE_STATS = {
    "lp__": ("lp", float),
    "accept_stat__": ("acceptance_rate", float),
    "stepsize__": ("step_size", float),
    "treedepth__": ("tree_depth", int),
    "n_leapfrog__": ("n_steps", int),
    "divergent__": ("diverging", bool),
    "energy__": ("energy", float),
}
_OURS = {"self", "data", "chains", "seed", "iter_warmup", "iter_sampling", "show_progress"}
_OPTIONS = sorted(set(inspect.signature(cmdstanpy.CmdStanModel.sample).parameters) - _OURS)
_ARGUMENTS = ["chains", "draws", "warmup", "seed", "progress"]


def check_options(options: Iterable[str], arguments: Iterable[str]) -> None:
    """Refuse a name that is neither one of a fit's `arguments` nor an option of CmdStanPy."""
    for option in options:
        check_name("option", option, [*arguments, *_OPTIONS])


@dataclass(frozen=True)
class Run:
    """Draws, each with axes (chain, draw, ...)."""

    variables: dict[str, np.ndarray]
    stats: dict[str, np.ndarray]
    # What is wrong with its convergence, once that has been checked.
    faults: str = ""


# Picks the draws whose convergence matters, under the names that the user will see.
Watched = Callable[[dict[str, np.ndarray]], dict[str, np.ndarray]]


@dataclass
class Sampler:
    """The checked sampling arguments of a fit. `options` go to CmdStanPy."""

    chains: int
    draws: int
    warmup: int
    seed: int | None = None
    progress: bool = True
    options: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.chains = check_count("chains", self.chains, 1, 1000)
        self.draws = check_count("draws", self.draws, 1, 10_000_000)
        self.warmup = check_count("warmup", self.warmup, 0, 10_000_000)
        seed = secrets.randbits(31) if self.seed is None else self.seed
        self.seed = check_count("seed", seed, 0, 2**32 - 1)
        check_options(self.options, _ARGUMENTS)

    @property
    def total_draws(self) -> int:
        return self.chains * -(-self.draws // (self.options.get("thin") or 1))

    @property
    def iterations(self) -> int:
        return self.chains * (self.warmup + self.draws)

    def rng(self, stream: int = 0) -> np.random.Generator:
        """The generator for draws that follow NUTS."""
        # A spawn key keeps it apart from the stream that the same seed gives the user's own data.
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(0xA4B + stream,)))

    def converge(
        self, sample: Callable[..., Run], watched: Watched, adapt_delta: float, retry: bool = True
    ) -> Run:
        """Call `sample` and check its `watched` draws. With `retry`, mend what the check finds.

        Divergences get smaller steps, and slow mixing gets one longer run, thinned to the same
        size. Neither overrides the user, who may also have chosen a run too short to judge.
        """
        may_slow = self.warmup > 0 and not self.options.keys() & {"adapt_delta", "adapt_engaged"}
        may_thin = self.total_draws >= _AMPLE_DRAWS and "thin" not in self.options
        thin = 1
        for _ in range(_MOST_RUNS if retry else 1):
            run = sample(adapt_delta=adapt_delta, thin=thin)
            faults = convergence_faults(watched(run.variables), run.stats)
            diverged = run.stats["diverging"].any()
            if diverged and may_slow:
                adapt_delta = 1 - (1 - adapt_delta) / 4
            elif faults and not diverged and may_thin and thin == 1:
                thin = _LONGER
            else:
                break
        return dataclasses.replace(run, faults=faults)

    def sample(
        self,
        stan_file: Path,
        setup: str,
        data: Mapping[str, Any],
        *,
        slow: bool = False,
        thin: int = 1,
        **defaults: Any,
    ) -> Run:
        """One run, `thin` times as long as was asked for and thinned to that size.

        `defaults` are CmdStanPy options that the user's override. A `slow` run shows progress bars.
        """
        model = _load(executable(stan_file, setup))
        options: dict[str, Any] = {"adapt_engaged": self.warmup > 0, "inits": 0.5, "thin": thin}
        options |= defaults | self.options
        if 100 <= self.warmup < 400 and not options.keys() & _WINDOWS:
            # Stan's own windows are made for a long warm-up, and spend half of this one arriving.
            first, last = self.warmup // 6, self.warmup // 3
            options |= dict(
                zip(_WINDOWS, (first, (self.warmup - first - last) // 3, last), strict=True)
            )
        if not options["adapt_engaged"]:
            options = {k: v for k, v in options.items() if not k.startswith("adapt_")}
            options["adapt_engaged"] = False
        folder = tempfile.mkdtemp(prefix="anhib-stan-")
        options.setdefault("output_dir", folder)
        try:
            cmdstanpy.write_stan_json(str(Path(folder, "data.json")), data)
            # Our own diagnostics say, in one warning, what CmdStanPy would log.
            with cmdstanpy.disable_logging():
                fit = model.sample(
                    data=Path(folder, "data.json"),
                    chains=self.chains,
                    seed=self.seed,
                    iter_warmup=self.warmup,
                    iter_sampling=self.draws * thin,
                    show_progress=self.progress and slow,
                    **options,
                )
                return _read(fit)
        except RuntimeError as error:
            # CmdStanPy's message points to files that are about to be removed.
            logs = sorted(Path(options["output_dir"]).glob("*stdout*"))
            error.add_note("".join(log.read_text(errors="replace")[-1000:] for log in logs[:1]))
            raise
        except BaseException:
            # Without their data, chains that are still queued end at once.
            shutil.rmtree(folder, ignore_errors=True)
            _stop_chains(folder)
            raise
        finally:
            shutil.rmtree(folder, ignore_errors=True)


@functools.cache
def _load(path: Path) -> cmdstanpy.CmdStanModel:
    return cmdstanpy.CmdStanModel(exe_file=path)


def _read(fit: cmdstanpy.CmdStanMCMC) -> Run:
    table = fit.draws().swapaxes(0, 1)
    variables = {name: var.extract_reshape(table) for name, var in fit.metadata.stan_vars.items()}
    stats: dict[str, np.ndarray] = {
        name: table[..., fit.column_names.index(column)].astype(kind)
        for column, (name, kind) in _SAMPLE_STATS.items()
        if column in fit.column_names
    }
    return Run(variables, stats)


def _stop_chains(folder: str) -> None:
    """End this run's CmdStan processes, which CmdStanPy leaves running after an interrupt."""
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            if any(folder in word for word in child.cmdline()):
                child.kill()
                child.wait(5)
