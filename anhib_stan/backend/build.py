"""Compile a prior in a setup, once, into the cache."""

import hashlib
import logging
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from .toolchain import (
    EXECUTABLE_SUFFIX,
    CmdStan,
    ToolchainError,
    cache_folder,
    find_cmdstan,
    workshop_folder,
)

_PACKAGE = Path(__file__).parents[1]
STAN_FOLDER = _PACKAGE / "stan" if (_PACKAGE / "stan").is_dir() else _PACKAGE.parent / "stan"


# Each setup's folder, which goes first on the include path.
SETUPS = {"means": "."} | {
    f.parent.name: f.parent.name for f in sorted(STAN_FOLDER.glob("*/setup"))
}

# A precompiled header halves a build but costs two, so those who need few models never get one.
_MODELS_BEFORE_HEADER = 2
# Under such flags of the user's, CmdStan's own main.o would free memory that is aligned otherwise.
# Conda's compilers always set -march=nocona or core2, which is harmless.
_WIDE_VECTORS = re.compile(r"-mavx|-march=(?!nocona|core2)")

log = logging.getLogger("anhib_stan")


def program_text(
    stan_file: Path, setup: str, wrap: Callable[[str, Path, str], str] = lambda _, __, text: text
) -> str:
    """A Stan program with each #include replaced, as stanc would with the setup's include path.

    `wrap` makes the replacement from an included file's name, path and text.
    """
    folders = [STAN_FOLDER / SETUPS[setup], STAN_FOLDER, stan_file.parent]

    def expand(path: Path) -> str:
        return re.sub(r"(?m)^ *#include +(\S+).*\n", included, path.read_text(encoding="utf-8"))

    def included(line: re.Match[str]) -> str:
        for folder in folders:
            if (folder / line[1]).is_file():
                return wrap(line[1], folder / line[1], expand(folder / line[1]))
        raise ToolchainError(f"{stan_file} includes {line[1]}, which does not exist.")

    return expand(stan_file)


def executable(stan_file: Path, setup: str) -> Path:
    """The built model. Its name depends on the source, CmdStan, the compiler and its flags."""
    cmdstan, text = find_cmdstan(), program_text(stan_file, setup)
    # Range checks turn a slip in a user's own file into a message. Ours are tested, and run faster.
    checked = not stan_file.resolve().is_relative_to(STAN_FOLDER.resolve())
    compiler = _digest(cmdstan.fingerprint())
    code = re.findall(r"\w+|\S", re.sub(r"//.*|/\*[\s\S]*?\*/", "", text))
    name = f"{stan_file.stem}-{setup}-{_digest(code, compiler, checked)}"
    target = cache_folder() / "models" / f"{name}{EXECUTABLE_SUFFIX}"
    if target.exists():
        return target
    target.parent.mkdir(exist_ok=True)
    with FileLock(target.parent / f"{name}.lock"):
        if not target.exists():
            log.warning("Compiling %s for %s. This happens once.", stan_file.stem, setup)
            built = [path for path in target.parent.iterdir() if path.suffix == EXECUTABLE_SUFFIX]
            header = not checked and len(built) >= _MODELS_BEFORE_HEADER
            _compile(cmdstan, text, _shared_parts(cmdstan, compiler, checked, header), target)
    return target


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _shared_parts(cmdstan: CmdStan, compiler: str, checked: bool, header: bool) -> list[str]:
    """Build what all models of one compiler share, and return the options to use it."""
    folder = workshop_folder() / f"parts-{compiler}"
    parts = {}
    if _WIDE_VECTORS.search(os.environ.get("CXXFLAGS", "")):
        parts["CMDSTAN_MAIN_O"] = folder / "main" / "main.o"
    if header:
        parts["PRECOMPILED_MODEL_HEADER"] = folder / "stan/model/model_header.hpp.gch/header.gch"
    flags = "" if checked else "-DSTAN_NO_RANGE_CHECKS"
    options = [
        f"CXXFLAGS_OPTIM={flags}" + header * f" -I {folder.as_posix()}",
        # These come last, and undo two of the flags that conda sets, which slow a gradient down.
        "CPPFLAGS_OPTIM=-O$(O) -fno-stack-protector",
        f"PRECOMPILED_HEADERS={str(header).lower()}",
        # Every build is fresh, so skip the slow scan for changed headers.
        "STAN_TARGETS=",
        *(f"{variable}={path.as_posix()}" for variable, path in parts.items()),
    ]
    for variable, path in parts.items():
        finished = folder / f"{variable}.finished"
        with FileLock(f"{finished}.lock"):
            if not finished.exists():
                path.unlink(missing_ok=True)
                _make(cmdstan, options, path)
                finished.touch()
    return options


def _compile(cmdstan: CmdStan, text: str, options: list[str], target: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="build-", dir=workshop_folder()) as scratch:
        Path(scratch, "shrinkage.stan").write_text(text, encoding="utf-8")
        built = Path(scratch, f"shrinkage{EXECUTABLE_SUFFIX}")
        _make(cmdstan, options, built)
        # The last step is a rename, so a killed build leaves nothing that looks finished.
        Path(shutil.move(built, target.with_suffix(".partial"))).replace(target)


def _make(cmdstan: CmdStan, options: list[str], target: Path) -> None:
    environment = cmdstan.environment() | {"TMPDIR": str(workshop_folder())}
    # An enclosing `make` must not hand its own flags down.
    environment.pop("MAKEFLAGS", None)
    make = shutil.which(os.environ.get("MAKE", "make"), path=environment.get("PATH"))
    if make is None:
        raise ToolchainError(f"The CmdStan in {cmdstan.path} needs `make`, which is not on PATH.")
    finished = subprocess.run(
        [make, *options, target.as_posix()],
        cwd=cmdstan.path,
        env=environment,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if finished.returncode:
        raise ToolchainError(
            f"The CmdStan in {cmdstan.path} could not build the model:\n{finished.stderr[-3000:]}"
        )
