"""Run NUTS through CmdStanPy."""

import contextlib
import errno
import functools
import inspect
import json
import logging
import secrets
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cmdstanpy
import numpy as np
import psutil

from ..inputs import check_count, check_name
from .build import executable
from .diagnostics import Diagnostic, count_divergences, diagnose, failures, superseded
from .threads import interruptibly
from .toolchain import find_cmdstan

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
_REFUSED = {
    "save_warmup": "a result holds no warm-up draws",
    "fixed_param": "the draws would not be the posterior's; fix a hyperparameter in the prior",
}
_STANS_MAX_TREEDEPTH = 10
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
    # The checks of every run that led to these draws.
    diagnostics: tuple[Diagnostic, ...] = ()
    # If asked for: the parameters as NUTS sees them, under CmdStan's names such as "a.2".
    unconstrained: dict[str, np.ndarray] = field(default_factory=dict)
    # What the fit decided for itself. Each list of rows becomes a group of the result.
    records: dict[str, list[dict[str, Any]]] = field(default_factory=dict)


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
        for option, reason in _REFUSED.items():
            if self.options.get(option):
                raise ValueError(f"{option} is refused, since {reason}.")

    @property
    def total_draws(self) -> int:
        return self.chains * -(-self.draws // (self.options.get("thin") or 1))

    @property
    def is_ample(self) -> bool:
        """Whether the run is long enough to be judged, and to be mended if it fails."""
        return self.total_draws >= _AMPLE_DRAWS

    @property
    def may_lengthen(self) -> bool:
        return self.is_ample and "thin" not in self.options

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
        The run with the fewest failures is returned, with the diagnostics of them all.
        """
        may_slow = self.warmup > 0 and not self.options.keys() & {"adapt_delta", "adapt_engaged"}
        thin = 1
        rows: list[dict[str, Any]] = []
        checks: list[tuple[Diagnostic, ...]] = []
        best: tuple[tuple[int, int], int, Run] | None = None
        for number in range(_MOST_RUNS if retry else 1):
            run = sample(adapt_delta=adapt_delta, thin=thin)
            checks.append(diagnose("NUTS", watched(run.variables), run.stats) + run.diagnostics)
            failed, divergences = failures(checks[-1]), count_divergences(checks[-1])
            rows.append(
                {
                    "adapt_delta": float(self.options.get("adapt_delta") or adapt_delta),
                    "thin": int(self.options.get("thin") or thin),
                    "divergences": divergences,
                    "faults": "; ".join(row.text for row in failed),
                }
            )
            if best is None or (len(failed), divergences) <= best[0]:
                best = (len(failed), divergences), number, run
            slow = any(row.kind != "tree depth" for row in failed)
            if divergences and may_slow:
                adapt_delta = 1 - (1 - adapt_delta) / 4
            elif slow and not divergences and self.may_lengthen and thin == 1:
                thin = _LONGER
            else:
                break
        assert best is not None
        _, kept, run = best
        rows = [row | {"kept": int(number == kept)} for number, row in enumerate(rows)]
        checks = [each if at == kept else superseded(each) for at, each in enumerate(checks)]
        return replace(run, diagnostics=sum(checks, ()), records=run.records | {"runs": rows})

    def sample(
        self,
        stan_file: Path,
        setup: str,
        data: Mapping[str, Any],
        *,
        slow: bool = False,
        thin: int = 1,
        unconstrained: bool = False,
        **defaults: Any,
    ) -> Run:
        """One run, `thin` times as long as was asked for and thinned to that size.

        `defaults` are CmdStanPy options that the user's override. A `slow` run shows progress bars.
        """
        model = _load(executable(stan_file, setup))
        if self.options.get("inv_metric") is not None:
            # CmdStanPy tells the kind of metric from its shape.
            defaults.pop("metric", None)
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
        options["save_diagnostics"] = unconstrained or options.get("save_diagnostics", False)
        with _scratch_folder() as folder, _cmdstanpy_silenced():
            options.setdefault("output_dir", folder)
            # Runs that share an output_dir can start within the same second.
            stamp = secrets.token_hex(4)
            options["time_fmt"] = f"{options.get('time_fmt', '%Y%m%d%H%M%S')}-{stamp}"
            cmdstanpy.write_stan_json(str(folder / "data.json"), data)
            sample = functools.partial(
                model.sample,
                data=folder / "data.json",
                chains=self.chains,
                seed=self.seed,
                iter_warmup=self.warmup,
                iter_sampling=self.draws * thin,
                show_progress=self.progress and slow and _someone_is_watching(),
                **options,
            )
            try:
                fit = interruptibly(sample)
            except RuntimeError as error:
                # CmdStanPy's message points to files that are about to be removed.
                error.add_note(_failed_log(Path(options["output_dir"]).glob(f"*{stamp}*stdout*")))
                raise
            return _read(fit, options.get("max_treedepth") or _STANS_MAX_TREEDEPTH, unconstrained)


def climb(
    stan_file: Path, setup: str, data: Mapping[str, Any], starts: Iterable[Mapping[str, Any]]
) -> list[tuple[float, dict[str, Any]]]:
    """From each start, the log density that NUTS follows at its mode, and the variables there."""
    model = _load(executable(stan_file, setup))
    with _scratch_folder() as folder, _cmdstanpy_silenced():
        cmdstanpy.write_stan_json(str(folder / "data.json"), data)
        fits = [
            model.optimize(
                folder / "data.json",
                inits=start,
                jacobian=True,
                algorithm="lbfgs",
                seed=0,
                # These are relative to the log density, and stop short once it is in the millions.
                tol_rel_obj=10,
                tol_rel_grad=10,
                sig_figs=12,
                require_converged=False,
                output_dir=folder / str(number),
            )
            for number, start in enumerate(starts)
        ]
        return [(fit.optimized_params_dict["lp__"], fit.stan_variables()) for fit in fits]


def log_densities(
    stan_file: Path, setup: str, data: Mapping[str, Any], points: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The log density that NUTS follows, and its gradient, at each row of unconstrained values."""
    # CmdStanPy's log_prob takes only one point, and only constrained.
    model = _load(executable(stan_file, setup))
    with _scratch_folder() as folder:
        cmdstanpy.write_stan_json(str(folder / "data.json"), data)
        (folder / "points.json").write_text(json.dumps({"params_r": points.tolist()}))
        command = "log_prob unconstrained_params=points.json data file=data.json output sig_figs=17"
        finished = subprocess.run(
            [str(model.exe_file), *command.split()], cwd=folder, capture_output=True, text=True
        )
        if finished.returncode:
            raise RuntimeError(f"Stan could not evaluate the density:\n{finished.stderr[-1000:]}")
        table = _read_csv(folder / "output.csv")[1]
    return table[:, 0], table[:, 1:]


@contextlib.contextmanager
def _scratch_folder() -> Iterator[Path]:
    """A folder that is gone afterwards, with any CmdStan process that was working in it."""
    folder = tempfile.mkdtemp(prefix="anhib-stan-")
    try:
        yield Path(folder)
    except Exception:
        # CmdStan does not notice a failed write, so a full disk shows as any kind of error.
        if shutil.disk_usage(folder).free < 2**20:
            message = "No space is left for Stan's draws. Free some, or set TMPDIR to another disk"
            raise OSError(errno.ENOSPC, message, str(Path(folder).parent)) from None
        raise
    except BaseException:
        # Without their data, chains that are still queued end at once.
        shutil.rmtree(folder, ignore_errors=True)
        _stop_chains(folder)
        raise
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextlib.contextmanager
def _cmdstanpy_silenced() -> Iterator[None]:
    """Our own diagnostics say, in one warning, what CmdStanPy would log."""

    # Each run has a filter of its own, so that runs in several threads may end in any order.
    def nothing(_: logging.LogRecord) -> bool:
        return False

    logging.getLogger("cmdstanpy").addFilter(nothing)
    try:
        yield
    finally:
        logging.getLogger("cmdstanpy").removeFilter(nothing)


def _someone_is_watching() -> bool:
    """CmdStanPy's progress bars would also go to logs and pipes."""
    return "ipykernel" in sys.modules or all(s and s.isatty() for s in (sys.stdout, sys.stderr))


def _failed_log(paths: Iterable[Path]) -> str:
    """The end of the first log that stops short."""
    logs = (path.read_text(errors="replace") for path in sorted(paths))
    return next((log[-1000:] for log in logs if "Elapsed Time" not in log), "")


@functools.cache
def _load(path: Path) -> cmdstanpy.CmdStanModel:
    find_cmdstan().expose_libraries()
    return cmdstanpy.CmdStanModel(exe_file=path)


def _read(fit: cmdstanpy.CmdStanMCMC, max_treedepth: int, unconstrained: bool) -> Run:
    table = fit.draws().swapaxes(0, 1)
    variables = {name: var.extract_reshape(table) for name, var in fit.metadata.stan_vars.items()}
    stats: dict[str, np.ndarray] = {
        name: table[..., fit.column_names.index(column)].astype(kind)
        for column, (name, kind) in _SAMPLE_STATS.items()
        if column in fit.column_names
    }
    if "tree_depth" in stats:
        stats["reached_max_treedepth"] = stats["tree_depth"] >= max_treedepth
    if not unconstrained:
        return Run(variables, stats)
    names, chains = zip(*map(_read_csv, fit.diagnostic_files or []), strict=True)
    # After the sampler's own columns come the parameters, their momenta and their gradients.
    first = sum(name.endswith("__") for name in names[0])
    columns = range(first, first + (len(names[0]) - first) // 3)
    values = np.stack(chains)
    return Run(variables, stats, unconstrained={names[0][at]: values[..., at] for at in columns})


def _read_csv(path: str | Path) -> tuple[list[str], np.ndarray]:
    header, *rows = (line for line in Path(path).read_bytes().splitlines() if line[:1] != b"#")
    return header.decode().split(","), np.loadtxt(rows, delimiter=",", ndmin=2)


def _stop_chains(folder: str) -> None:
    """End this run's CmdStan processes, which CmdStanPy leaves running after an interrupt."""
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.Error):
            if any(folder in word for word in child.cmdline()):
                child.kill()
                child.wait(5)
