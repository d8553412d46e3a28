"""Simulation studies: designs times priors times replicates."""

import contextlib
import inspect
import json
import os
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from .backend.sampler import check_options
from .comparison import fit_for
from .identity import identity
from .inputs import check_count
from .priors import Priors, as_prior, named
from .result import Result, in_study
from .summaries import estimates

Design = Callable[[np.random.Generator], tuple[Any, Any]]
Score = Callable[[pd.DataFrame, Any], Mapping[str, float]]


class _Task(NamedTuple):
    row: dict[str, Any]
    method: Any
    data: tuple[Any, ...]
    truth: Any
    seed: int


def study(
    designs: Mapping[str, Design] | Design,
    priors: Priors,
    replicates: int = 100,
    seed: int = 1,
    *,
    fit: Callable[..., Result] | None = None,
    score: Score | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    n_jobs: int = -1,
    progress: bool = True,
    **options: Any,
) -> pd.DataFrame:
    """Fit each prior to simulated data, and return a row for each design, replicate and prior.

    Args:
        designs: Functions by name. Each takes a NumPy generator and returns (data, truth), where
            data is x for normal means or the tuple (X, y) for regression.
        priors: Names or prior objects, or a dict of them. A function in their place is a rival
            method, which takes the data and returns its estimates.
        seed: With a design's name and the replicate's number, this fixes the data and the fits.
        fit: `wavelet` for signals. The default follows from the data.
        score: Takes the table of estimates and the truth, and returns the columns to record. The
            default gives `squared_error`, `coverage`, `selected` and `false_selected`.
        checkpoint: A file that gets each row as it is done. A later call skips the rows that it
            finds there for the same data, prior, options and code.
        n_jobs: joblib's number of workers. Use `joblib.parallel_config` for a Dask cluster.
        options: Passed to each fit.
    """
    designs = {"design": designs} if callable(designs) else designs
    if not isinstance(designs, Mapping) or not designs or not all(map(callable, designs.values())):
        raise TypeError("designs must be a function of a generator, or a dict of them.")
    methods = {label: m if callable(m) else as_prior(m) for label, m in named(priors).items()}
    replicates = check_count("replicates", replicates, 1, 1_000_000)
    seed, score = check_count("seed", seed, 0, 2**63), score or _default_score
    finished = _read(Path(checkpoint)) if checkpoint else {}
    settings = identity([sorted(options.items()), fit, score]) if checkpoint else ""
    identities = {label: identity(m) if checkpoint else "" for label, m in methods.items()}
    keys: list[str] = []

    def tasks() -> Iterator[_Task]:
        for name, design in designs.items():
            for replicate in range(replicates):
                rng = np.random.default_rng([seed, replicate, *str(name).encode()])
                fit_seed, (data, truth) = int(rng.integers(2**31)), design(rng)
                data = data if isinstance(data, tuple) else (data,)
                check_options(options, inspect.signature(fit or fit_for(data)).parameters)
                same = joblib.hash([name, data, truth, fit_seed, settings])
                for label, method in methods.items():
                    keys.append(joblib.hash([same, label, identities[label]]))
                    row = {
                        "key": keys[-1],
                        "design": str(name),
                        "replicate": replicate,
                        "prior": label,
                    }
                    if keys[-1] in finished:
                        bar.update()
                    else:
                        yield _Task(row, method, data, truth, fit_seed)

    total = len(designs) * replicates * len(methods)
    with tqdm(total=total, desc="Study", disable=None if progress else True, delay=1) as bar:
        calls = (joblib.delayed(_run)(task, fit, score, options) for task in tasks())
        for row in _workers(n_jobs)(calls):
            finished[row["key"]] = row
            if checkpoint:
                with open(checkpoint, "a", encoding="utf-8") as file:
                    # The line break comes first, in case an interruption cut the last row short.
                    file.write("\n" + json.dumps(row))
            bar.update()
    table = pd.DataFrame([finished[key] for key in keys]).drop(columns="key")
    if len(refusals := table["refusal"][table["refusal"] != ""]):
        warnings.warn(
            f"{len(refusals)} of {total} fits were refused and have no scores. The first said: "
            f"{refusals.iloc[0]}",
            stacklevel=2,
        )
    return table


def _workers(n_jobs: int) -> joblib.Parallel:
    """joblib's active back end, or loky's local processes in place of multiprocessing's."""
    # That one returns no row until all are done, and its forks hang if CmdStanPy has used polars.
    usable = joblib.parallel.get_active_backend()[0].supports_return_generator
    return joblib.Parallel(n_jobs, None if usable else "loky", "generator_unordered")


def _read(checkpoint: Path) -> dict[str, dict[str, Any]]:
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    checkpoint.touch()
    rows = {}
    for line in filter(None, checkpoint.read_text(encoding="utf-8", errors="replace").splitlines()):
        if line[:8] != '{"key": '[: len(line)]:
            raise ValueError(f"checkpoint {checkpoint} holds something other than a study's rows.")
        with contextlib.suppress(json.JSONDecodeError):
            row = json.loads(line)
            rows[row["key"]] = row
    return rows


def _run(
    task: _Task, fit: Callable[..., Result] | None, score: Score, options: dict[str, Any]
) -> dict[str, Any]:
    start, converged = time.perf_counter(), True
    if callable(task.method):
        table = pd.DataFrame({"mean": np.ravel(task.method(*task.data))})
    else:
        # The workers already fill the cores.
        settings = {"keep_draws": False, "progress": False, "parallel_chains": 1} | options
        fit, before = fit or fit_for(task.data), in_study.set(True)
        try:
            result = fit(*task.data, prior=task.method, seed=task.seed, **settings)
        except ValueError as refusal:
            return task.row | {"converged": False, "refusal": str(refusal)}
        finally:
            in_study.reset(before)
        table, converged = estimates(result), not result.attrs["convergence_warning"]
    scores = {name: float(value) for name, value in score(table, task.truth).items()}
    timing = {"converged": converged, "seconds": time.perf_counter() - start, "refusal": ""}
    return task.row | scores | timing


def _default_score(table: pd.DataFrame, truth: Any) -> dict[str, float]:
    truth = np.ravel(truth)
    if len(truth) != len(table):
        raise ValueError(f"A design's truth has {len(truth)} values for {len(table)} estimates.")
    mean = table["mean"].to_numpy()
    scores = {"squared_error": np.sum((mean - truth) ** 2)}
    if "lower" in table:
        scores["coverage"] = np.mean((table["lower"] <= truth) & (truth <= table["upper"]))
    if "lfsr" in table:
        chosen, center = table["lfsr"].to_numpy() <= 0.05, table.attrs.get("center", 0.0)
        scores["selected"] = chosen.sum()
        scores["false_selected"] = np.sum(chosen & ((mean - center) * (truth - center) <= 0))
    return scores
