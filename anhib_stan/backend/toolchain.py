"""Find a CmdStan, or install conda-forge's."""

import asyncio
import logging
import os
import platform
import re
import shutil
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
# Where a conda prefix keeps its programs, CmdStan's folder first. On Windows, make is in usr/bin.
_CONDA_FOLDERS = {"Windows": ("Library/bin", "Library/usr/bin", "Library/mingw-w64/bin")}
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
    def tool_folders(self) -> list[Path]:
        """Where a conda CmdStan has its compiler, its make and, on Windows, its DLLs."""
        prefix = self.path.joinpath("..", *[".."] * len(Path(_conda_folders()[0]).parts)).resolve()
        return [prefix / name for name in _conda_folders() if (prefix / "conda-meta").is_dir()]

    @property
    def own_compiler(self) -> Path | None:
        """A conda CmdStan links only with the compiler beside it."""
        names = (f"*-conda-*-c++{EXECUTABLE_SUFFIX}", "*-apple-*-clang++")
        return next((c for tools in self.tool_folders for n in names for c in tools.glob(n)), None)

    def environment(self) -> dict[str, str]:
        """The variables to build under."""
        variables = dict(os.environ, CMDSTAN=str(self.path))
        variables["PATH"] = os.pathsep.join([*map(str, self.tool_folders), os.getenv("PATH", "")])
        return variables | ({"CXX": self.own_compiler.name} if self.own_compiler else {})

    def pin_compiler(self) -> None:
        """Name its compiler in its makefiles, so that R and bare make also build with it."""
        if self.own_compiler:
            with open(self.path / "make" / "local", "a", encoding="utf-8") as file:
                file.write(f"\nCXX={self.own_compiler.as_posix()}\n")

    def fingerprint(self) -> list[object]:
        """All that decides what a build gives, besides the model and our own options."""
        variables, local = self.environment(), self.path / "make" / "local"
        named = variables.get("CXX") or "g++"
        found = shutil.which(named.split()[-1], path=variables.get("PATH"))
        return [
            [self.path, self.version, platform.system(), platform.machine()],
            [named, found and (Path(found).resolve(), Path(found).stat().st_size)],
            sorted(item for item in variables.items() if _BUILD_VARIABLES.fullmatch(item[0])),
            local.is_file() and local.read_bytes(),
        ]

    def expose_libraries(self) -> None:
        """Let built models start. Windows finds their DLLs through PATH."""
        if platform.system() == "Windows":
            # Without STAN_TBB, CmdStanPy would look for a CmdStan of its own to find TBB in.
            folders = self.tool_folders or [self.path / "stan/lib/stan_math/lib/tbb"]
            os.environ.setdefault("STAN_TBB", str(folders[0]))
            listed = [*os.environ.get("PATH", "").split(os.pathsep), *map(str, folders)]
            os.environ["PATH"] = os.pathsep.join(dict.fromkeys(listed))


def _conda_folders() -> tuple[str, ...]:
    return _CONDA_FOLDERS.get(platform.system(), ("bin",))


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
    cmdstan, finished = CmdStan(prefix / _conda_folders()[0] / "cmdstan"), prefix / "finished"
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
