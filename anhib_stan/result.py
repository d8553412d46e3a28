"""ArviZ's container: what goes in it, and how it is read back."""

import functools
import importlib.metadata
import logging
import warnings
from collections.abc import Mapping
from contextvars import ContextVar
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from filelock import FileLock

from .backend.diagnostics import (
    ConvergenceWarning,
    Diagnostic,
    count_divergences,
    diagnose,
    warning_text,
)
from .backend.sampler import Run, Sampler
from .backend.toolchain import cache_folder, find_cmdstan
from .priors import Prior

FORMAT_VERSION = 3
# The most numbers kept for one variable that has a draw for every coordinate: 200 MB.
MAX_STORED_DRAWS = 25_000_000
# The most that keep_draws=True may ask for: 8 GB, with the log-likelihood.
MAX_REQUESTED_DRAWS = 500_000_000
DRAW_DIMS = ("chain", "draw")

# arviz.InferenceData on ArviZ 0, and xarray.DataTree on ArviZ 1.
Result = Any
# Names, each with its dimensions and values.
Variables = Mapping[str, Any]

log = logging.getLogger("anhib_stan")
# True within a study, whose table records what a fit would warn of. A filter of warnings would be
# shared by all threads.
in_study = ContextVar("in_study", default=False)
logging.getLogger("anhib_stan.noise").addFilter(lambda _: not in_study.get())


def keeps_draws(keep_draws: bool | None, values: int, draws: int, name: str) -> bool:
    """Whether to keep a draw of the variable `name`, and of the log-likelihood, for each value."""
    size = f"{values:,} values times {draws:,} draws would take {values * draws * 16 / 1e9:.1f} GB"
    if keep_draws and values * draws > MAX_REQUESTED_DRAWS:
        raise ValueError(f"keep_draws=True is refused: {size}, and the limit is 8 GB.")
    if keep_draws is None and values * draws > MAX_STORED_DRAWS:
        log.warning(
            "Draws of %s and the log-likelihood are left out: %s. estimates does not need them. "
            "Pass keep_draws=False to silence this.",
            name,
            size,
        )
        return False
    return keep_draws is None or bool(keep_draws)


def hyperparameters(prior: Prior, run: Run, group_dim: str | None = None) -> dict[str, Any]:
    """The draws of the prior's learned parameters. Without `group_dim` there is one group."""
    if group_dim is None:
        return {name: (DRAW_DIMS, run.variables[name][..., 0]) for name in prior.learned}
    return {name: ((*DRAW_DIMS, group_dim), run.variables[name]) for name in prior.learned}


def make_result(
    setup: str,
    prior: Prior,
    sampler: Sampler,
    run: Run,
    groups: Mapping[str, Variables],
    coords: Mapping[str, np.ndarray],
    /,
    **attrs: str | int | float,
) -> Result:
    """Build the result from groups of variables, and warn if it did not converge."""
    warning = warning_text(run.diagnostics)
    if warning and not in_study.get():
        warnings.warn(warning, ConvergenceWarning, stacklevel=3)
    chains, draws = run.stats["diverging"].shape
    # Shared, so that a long index is built once.
    shared = xr.Dataset(coords={"chain": np.arange(chains), "draw": np.arange(draws), **coords})
    stats = {name: (DRAW_DIMS, values) for name, values in run.stats.items()}
    tables = run.records | {"diagnostics": [row._asdict() for row in run.diagnostics]}
    records = {name: _table(name.removesuffix("s"), rows) for name, rows in tables.items()}
    datasets: dict[str, Any] = {}
    for name, variables in {**groups, **records, "sample_stats": stats}.items():
        if variables:
            dataset = xr.Dataset(variables, attrs={"inference_library": "anhib_stan"})
            unused = [
                dim for dim in shared.dims if dim not in dataset.dims or dim in dataset.coords
            ]
            datasets[name] = dataset.assign_coords(shared.drop_vars(unused).coords)
    described = {"format_version": FORMAT_VERSION, "setup": setup, "prior": repr(prior)}
    software = f"anhib-stan {importlib.metadata.version('anhib-stan')}"
    if "prior_definition" in attrs or attrs.get("sampler") == "nuts":
        software += f" and CmdStan {'.'.join(map(str, find_cmdstan().version))}"
    described |= {"prior_source": prior.source, "software": software}
    return container(
        datasets, described | {"seed": sampler.seed, "convergence_warning": warning} | attrs
    )


def _table(dim: str, rows: list[dict[str, Any]]) -> Variables:
    return {column: (dim, [row[column] for row in rows]) for column in (rows[0] if rows else ())}


@functools.cache
def _arviz() -> ModuleType:
    """One process at a time, since ArviZ 0.23's first import of the day renames a shared file."""
    with FileLock(cache_folder() / "arviz.lock"):
        return importlib.import_module("arviz")


def container(datasets: dict[str, Any], attrs: dict[str, Any]) -> Result:
    """These groups in the container of whichever ArviZ is installed."""
    arviz = _arviz()
    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(attrs=attrs, **datasets)
    return xr.DataTree.from_dict({"/": xr.Dataset(attrs=attrs), **datasets})


def setup_of(result: Result) -> str:
    """Which fit made a result: "means", "wavelet" or "regression"."""
    attrs = getattr(result, "attrs", None)
    if not isinstance(attrs, Mapping) or "format_version" not in attrs:
        raise TypeError(
            "idata must be the result of normal_means, wavelet or regression, "
            f"not this {type(result).__name__}."
        )
    if attrs["format_version"] > FORMAT_VERSION:
        raise ValueError(
            f"idata has format {attrs['format_version']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade anhib-stan."
        )
    return str(attrs["setup"])


def group(result: Result, name: str) -> xr.Dataset:
    """One group of a result, as a Dataset on either ArviZ."""
    node = result[name]
    return node.to_dataset() if isinstance(node, xr.DataTree) else node


class Convergence(NamedTuple):
    """The worst of a fit's checks. R-hat and ESS are NaN if nothing needed a Markov chain."""

    rhat: float
    rhat_of: str
    ess: float
    ess_of: str
    divergences: int


def convergence(result: Result) -> Convergence:
    """From the checks of the runs that were kept. Formats 1 and 2 have only draws to check."""
    if "diagnostics" in result:
        columns = [group(result, "diagnostics")[name].to_numpy() for name in Diagnostic._fields]
        rows = tuple(row for row in map(Diagnostic, *(x.tolist() for x in columns)) if row.kept)
    else:
        draws = {str(name): x.to_numpy() for name, x in group(result, "posterior").items()}
        diverging = group(result, "sample_stats")["diverging"].to_numpy()
        # The draws of a missing value are NaN.
        draws = {name: np.nan_to_num(x) for name, x in draws.items()}
        rows = diagnose("posterior", draws, {"diverging": diverging})
    rhats, sizes = (
        [(row.value, row.variable) for row in rows if row.kind == kind] or [(np.nan, "")]
        for kind in ("R-hat", "ESS")
    )
    return Convergence(*max(rhats), *min(sizes), count_divergences(rows))


def pooled(dataset: xr.Dataset, name: str) -> np.ndarray:
    """A variable's draws with the chains joined along the first axis."""
    values = dataset[name].transpose(*DRAW_DIMS, ...).to_numpy()
    return values.reshape(len(values) * values.shape[1], *values.shape[2:])
