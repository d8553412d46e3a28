"""Run R code beside anhib_stan.R, or skip the test where there is no R."""

import functools
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT

import anhib_stan as ah
from anhib_stan.backend.build import executable
from anhib_stan.backend.toolchain import cache_folder, find_cmdstan

RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")


def as_documented():
    """The environment of someone who has only set CMDSTAN."""
    caches = {"R_USER_CACHE_DIR": str(cache_folder()), "MAKEFLAGS": ""}
    return os.environ | {"CMDSTAN": str(find_cmdstan().path)} | caches


@functools.cache
def _installed():
    code = "cat(.packages(all.available = TRUE))"
    return subprocess.check_output([RSCRIPT, "-e", code], text=True).split() if RSCRIPT else []


def need_r(*packages):
    if missing := [name for name in ("cmdstanr", *packages) if name not in _installed()]:
        pytest.skip(f"R with {' and '.join(missing)} is not installed; set RSCRIPT to its Rscript")


def run_r(*arguments):
    need_r()
    return subprocess.check_output([RSCRIPT, *arguments], env=as_documented(), text=True)


def in_r(code, setups=(), **values):
    """The value of R code that follows source(), by way of JSON.

    With `setups`, R runs Python's builds of them under ANHIB, and builds nothing.
    """
    need_r()
    lines = [f"source({json.dumps(str(ROOT / 'stan/anhib_stan.R'))})"]
    values["built"] = {setup: str(executable(ah.ANHIB.stan_file, setup)) for setup in setups}
    for name, value in values.items():
        text = json.dumps(value, default=np.ndarray.tolist)
        lines.append(f"{name} <- jsonlite::fromJSON({json.dumps(text)})")
    if setups:
        lines.append(
            "shrinkage_model <- function(prior, setup) "
            "cmdstanr::cmdstan_model(exe_file = built[[setup]])"
        )
    lines.append(f"cat('\\n', jsonlite::toJSON({{{code}}}, auto_unbox = TRUE, digits = NA))")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "code.R").write_text("\n".join(lines) + "\n")
        return json.loads(run_r(Path(folder, "code.R")).splitlines()[-1])
