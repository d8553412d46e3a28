"""Find a CmdStan, or install conda-forge's."""

import asyncio
import json
import logging
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cmdstanpy.utils
import platformdirs
from filelock import FileLock

INSTALLED_VERSION = "2.39"
OLDEST_VERSION = (2, 37)
INSTALL_HINT = (
    f"Run `python -m anhib_stan install` with network access, or set CMDSTAN to a CmdStan "
    f"{OLDEST_VERSION[0]}.{OLDEST_VERSION[1]} or newer."
)
EXECUTABLE_SUFFIX = ".exe" if os.name == "nt" else ""
_IN_PREFIX = Path("Library/bin/cmdstan" if os.name == "nt" else "bin/cmdstan")
# The variables by which CmdStan's makefiles can be told to build differently.
_BUILD_VARIABLES = re.compile(r"(CXX|CPP|LD)FLAGS\w*|LDLIBS\w*|STANCFLAGS|STAN_(?!NUM_|TBB)\w+|O")

log = logging.getLogger("anhib_stan")


class ToolchainError(RuntimeError):
    """CmdStan is missing or broken, or a model did not compile."""


@dataclass(frozen=True)
class CmdStan:
    """An installation of CmdStan."""

    path: Path

    @property
    def stanc(self) -> Path:
        return self.path / "bin" / f"stanc{EXECUTABLE_SUFFIX}"

    @property
    def version(self) -> tuple[int, ...]:
        """The version, or () if the folder holds no built CmdStan."""
        if not (self.stanc.is_file() and (self.path / "makefile").is_file()):
            return ()
        found = re.search(r"CMDSTAN_VERSION := ([\d.]+)", (self.path / "makefile").read_text())
        return tuple(int(part) for part in found[1].split(".")) if found else ()

    @property
    def prefix(self) -> Path | None:
        """The conda environment that it belongs to, whose compiler alone can link with it."""
        prefix = Path(*self.path.parts[: -len(_IN_PREFIX.parts)])
        is_conda = self.path == prefix / _IN_PREFIX and (prefix / "conda-meta").is_dir()
        return prefix if is_conda else None

    def environment(self) -> dict[str, str]:
        """The variables to build under."""
        variables = _activated(self.prefix) if self.prefix else dict(os.environ)
        return variables | {"CMDSTAN": str(self.path)}

    def pin_compiler(self) -> None:
        """Name its compiler in its makefiles, so that R and bare make also build with it."""
        variables = self.environment()
        if compiler := shutil.which(variables.get("CXX", "g++"), path=variables["PATH"]):
            with open(self.path / "make" / "local", "a", encoding="utf-8") as file:
                file.write(f"\nCXX={Path(compiler).as_posix()}\n")

    def fingerprint(self) -> list[object]:
        """All that decides what a build gives, besides the model and our own options."""
        local, named = self.path / "make" / "local", os.environ.get("CXX") or "g++"
        # The records of conda's gxx and clangxx packages are named for their versions.
        packages = sorted(self.prefix.glob("conda-meta/*xx_*.json")) if self.prefix else []
        found = shutil.which(named.split()[-1])
        return [
            [self.path, self.version, platform.system(), platform.machine()],
            packages or [named, found and (Path(found).resolve(), Path(found).stat().st_size)],
            sorted(item for item in os.environ.items() if _BUILD_VARIABLES.fullmatch(item[0])),
            local.is_file() and local.read_bytes(),
        ]

    def expose_libraries(self) -> None:
        """Let built models start. Windows finds their DLLs through PATH."""
        if platform.system() == "Windows":
            tbb = self.path.parent if self.prefix else self.path / "stan/lib/stan_math/lib/tbb"
            # Without STAN_TBB, CmdStanPy would look for a CmdStan of its own to find TBB in.
            os.environ.setdefault("STAN_TBB", str(tbb))
            listed = os.pathsep.join([os.environ["PATH"], self.environment()["PATH"], str(tbb)])
            os.environ["PATH"] = os.pathsep.join(dict.fromkeys(listed.split(os.pathsep)))


def _activated(prefix: Path) -> dict[str, str]:
    """This process's variables, as they would be after `conda activate`."""
    from rattler.shell import ActivationVariables, PathModificationBehavior, Shell, activate

    shell, command, name = (
        (Shell.cmd_exe, ["cmd", "/d", "/q", "/c"], "activate.bat")
        if os.name == "nt"
        else (Shell.bash, ["bash"], "activate.sh")
    )
    current = ActivationVariables(path_modification_behavior=PathModificationBehavior.Replace)
    report = f'"{sys.executable}" -I -c "import json, os; print(json.dumps(dict(os.environ)))"'
    with tempfile.TemporaryDirectory(dir=workshop_folder()) as folder:
        script = Path(folder, name)
        script.write_text(f"{activate(prefix, current, shell).script}\n{report}\n", "utf-8")
        return dict(json.loads(subprocess.check_output([*command, script]).splitlines()[-1]))


def cache_folder() -> Path:
    """Where built models are kept."""
    chosen = os.environ.get("ANHIB_STAN_CACHE") or platformdirs.user_cache_dir("anhib-stan")
    folder = Path(chosen).expanduser().resolve()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def workshop_folder() -> Path:
    """Where make works: the cache, unless make cannot spell its path."""
    cache = cache_folder()
    if not re.search(r"[\s#$%&'();=,]|(?<!^\w):", str(cache)):
        return cache
    if os.name == "nt":
        return Path(cmdstanpy.utils.windows_short_path(str(cache)))
    folder = Path(f"/var/tmp/anhib-stan-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.lstat().st_uid != os.getuid():
        raise ToolchainError(
            f"make cannot work under {cache}, and {folder} belongs to another user. "
            "Set ANHIB_STAN_CACHE to a path without spaces or punctuation."
        )
    return folder


def find_cmdstan(*, may_install: bool = False) -> CmdStan:
    """The user's CmdStan if there is one, and otherwise ours, installed at first need."""
    if named := os.environ.get("CMDSTAN"):
        cmdstan = CmdStan(Path(named).expanduser().resolve())
        if cmdstan.version < OLDEST_VERSION:
            raise ToolchainError(
                f"CMDSTAN is {named}, which holds no built CmdStan that is new enough. "
                f"Correct it or unset it. {INSTALL_HINT}"
            )
        return cmdstan
    owned = [CmdStan(path) for path in Path.home().glob(".cmdstan/cmdstan-*")]
    if usable := [cmdstan for cmdstan in owned if cmdstan.version >= OLDEST_VERSION]:
        return max(usable, key=lambda cmdstan: cmdstan.version)

    prefix = workshop_folder() / f"cmdstan-{INSTALLED_VERSION}-{sys.platform}-{platform.machine()}"
    cmdstan, finished = CmdStan(prefix / _IN_PREFIX), prefix / "finished"
    if finished.exists() and cmdstan.version:
        return cmdstan
    if not may_install and os.environ.get("ANHIB_STAN_NO_DOWNLOAD", "") not in ("", "0"):
        raise ToolchainError(
            f"No CmdStan was found, and ANHIB_STAN_NO_DOWNLOAD forbids a download. {INSTALL_HINT}"
        )
    with FileLock(f"{prefix}.lock"):
        if not (finished.exists() and cmdstan.version):
            _install(prefix)
            cmdstan.pin_compiler()
            finished.touch()
    return cmdstan


def _install(prefix: Path) -> None:
    log.warning(
        "No CmdStan was found. Downloading CmdStan %s and a C++ compiler from conda-forge "
        "(about 210 MB, once) into %s. Set ANHIB_STAN_NO_DOWNLOAD=1 to forbid this.",
        INSTALLED_VERSION,
        prefix,
    )
    try:
        install_packages(prefix, [f"cmdstan={INSTALLED_VERSION}"])
    except Exception as error:
        raise ToolchainError(
            f"No CmdStan was found, and the download failed: {error}\n{INSTALL_HINT}"
        ) from error


def install_packages(prefix: Path, packages: list[str]) -> None:
    """Replace the folder `prefix` by an environment of conda-forge packages."""
    import rattler

    async def download(cache: Path) -> None:
        records = await rattler.solve(
            ["conda-forge"],
            packages,
            gateway=rattler.Gateway(cache_dir=cache),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=cache, show_progress=False)

    shutil.rmtree(prefix, ignore_errors=True)
    # A thread of its own, because a notebook's thread already runs an event loop.
    with (
        tempfile.TemporaryDirectory(dir=prefix.parent, ignore_cleanup_errors=True) as cache,
        ThreadPoolExecutor(1) as thread,
    ):
        thread.submit(asyncio.run, download(Path(cache))).result()
