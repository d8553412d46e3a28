"""Installing, building and cleaning up, in processes of their own."""

import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import cmdstanpy
import psutil
import pytest
from conftest import ROOT

import anhib_stan as ah
from anhib_stan.backend import build, toolchain

FIT = """import anhib_stan as ah; fit = ah.normal_means([0, 9], "horseshoe", 1, seed=1)
print(ah.estimates(fit)["mean"][1])
"""
OTHER_SETUPS = """
import numpy as np, anhib_stan as ah
x, noise = np.random.default_rng(0).standard_normal((2, 64))
assert "site packages" in ah.__file__
assert ah.estimates(ah.wavelet(5 + noise, "horseshoe", seed=1))["mean"].between(4, 6).all()
fit = ah.regression(x, x > noise, "horseshoe", family="bernoulli", sampler="nuts", seed=1)
assert ah.select(fit).all()
"""


def python(code, folder, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "CMDSTAN"} | {"HOME": str(folder)}
    environment |= {name: str(value) for name, value in variables.items()}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return psutil.Popen([sys.executable, "-c", code], cwd=folder, env=environment, **pipes)


def wait_for_child(process, word):
    while process.poll() is None:
        children = process.children(recursive=True)
        try:
            if any(word in child.name() for child in children):
                return children
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.1)
    pytest.fail(process.stderr.read())


def pip_install(source, target):
    command = [
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-compile",
        "--target",
        target,
        source,
    ]
    subprocess.run([sys.executable, *command], check=True)
    return {path.relative_to(target) for path in (target / "anhib_stan").rglob("*")}


@pytest.mark.exhaustive
def test_a_wheel_on_a_machine_with_nothing(tmp_path):
    """Paths with spaces, a read-only package, no CmdStan, a killed build and a race."""
    source, site = tmp_path / "source", tmp_path / "site packages"
    tracked = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(tracked, cwd=ROOT, text=True).splitlines():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, source / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], [*identity, "commit", "-qm", "All"]):
        subprocess.run(["git", *command], cwd=source, check=True)
    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", source], check=True, capture_output=True
    )
    (wheel,) = (source / "dist").iterdir()
    shipped = {"anhib_stan/stan/anhib.stan", "anhib_stan/stan/anhib_stan.R"}
    assert shipped <= set(zipfile.ZipFile(wheel).namelist())
    files = pip_install(wheel, site)
    assert pip_install(f"git+{source.as_uri()}", tmp_path / "from git") == files
    for path in site.rglob("*"):
        path.chmod(0o555)

    cache, scratch = tmp_path / "my cache=1", tmp_path / "my temp"
    scratch.mkdir()
    variables = {
        "PYTHONPATH": site,
        "PYTHONDONTWRITEBYTECODE": 1,
        "ANHIB_STAN_CACHE": cache,
        "TMPDIR": scratch,
    }
    killed = python(FIT, tmp_path, **variables)
    for process in [killed, *wait_for_child(killed, "cc1plus")]:
        process.kill()
    outputs = [
        racer.communicate() for racer in [python(FIT, tmp_path, **variables) for _ in range(4)]
    ]
    assert all(abs(float(out or 0) - 8.8) < 0.1 for out, _ in outputs), outputs
    assert sum("Compiling" in messages for _, messages in outputs) == 1
    later = python(OTHER_SETUPS, tmp_path, **variables)
    messages = later.communicate()[1]
    assert later.returncode == 0, messages
    assert messages.count("Compiling") == 1
    assert {path.relative_to(site) for path in (site / "anhib_stan").rglob("*")} == files


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"ANHIB_STAN_NO_DOWNLOAD": 1}, "forbids a download"),
        ({"CMDSTAN": "nowhere"}, "CMDSTAN is nowhere"),
    ],
)
def test_a_missing_cmdstan_says_what_to_run(variables, message, tmp_path):
    code = FIT.replace(";", "; print('imported');", 1)
    out, messages = python(code, tmp_path, ANHIB_STAN_CACHE=tmp_path, **variables).communicate()
    assert out == "imported\n"
    assert message in messages
    assert "python -m anhib_stan install" in messages


def test_a_failed_download_is_announced_and_explained(tmp_path, monkeypatch, caplog):
    async def offline(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr("rattler.solve", offline)
    monkeypatch.delenv("CMDSTAN", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ANHIB_STAN_CACHE", str(tmp_path))
    with pytest.raises(ah.ToolchainError, match="no network\n.*anhib_stan install"):
        ah.normal_means([1], sigma=1)
    assert "210 MB" in caplog.text


def test_ctrl_c_leaves_nothing_behind(tmp_path):
    ah.normal_means([1], "horseshoe", 1)
    (scratch := tmp_path / "temp").mkdir()
    code = "import polars, anhib_stan as ah; ah.normal_means([0, 9], 'horseshoe', 1, warmup=10**7)"
    shared = {
        "ANHIB_STAN_CACHE": toolchain.cache_folder(),
        "CMDSTAN": toolchain.find_cmdstan().path,
    }
    process = python(code, tmp_path, TMPDIR=scratch, **shared)
    wait_for_child(process, "horseshoe")
    time.sleep(1)
    chains = process.children()
    process.send_signal(signal.SIGINT)
    assert "KeyboardInterrupt" in process.communicate(timeout=15)[1]
    assert chains and not any(chain.is_running() for chain in chains)
    assert not list(scratch.iterdir())


def test_many_fits_leave_nothing_behind(tmp_path, monkeypatch):
    ah.normal_means([1], "horseshoe", 1)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    me = psutil.Process()
    children, files = set(me.children()), len(me.open_files())
    for seed in range(10):
        ah.normal_means([0, 9], ah.Horseshoe(tau=1), 1, seed=seed, chains=2, draws=50)
    assert set(me.children()) <= children
    assert len(me.open_files()) <= files
    assert not list(tmp_path.iterdir())


@pytest.fixture
def conda(tmp_path):
    """A conda CmdStan whose activation names a compiler and an SDK, as on macOS."""
    for name in ("conda-meta", "etc/conda/activate.d", "bin/cmdstan/make"):
        (tmp_path / name).mkdir(parents=True)
    script = 'echo activating; export CXX=odd-g++ SDKROOT=/sdk CXXFLAGS="-fPIC $CXXFLAGS"'
    (tmp_path / "etc/conda/activate.d/compiler.sh").write_text(script)
    (tmp_path / "bin/odd-g++").touch(0o755)
    return toolchain.CmdStan(tmp_path / "bin/cmdstan")


def test_a_conda_cmdstan_builds_under_its_own_activation(conda, tmp_path, monkeypatch):
    monkeypatch.setenv("CXXFLAGS", "-g")
    variables = conda.environment()
    assert (variables["SDKROOT"], variables["CXXFLAGS"]) == ("/sdk", "-fPIC -g")
    assert variables["PATH"].startswith(str(tmp_path / "bin"))
    conda.pin_compiler()
    assert f"CXX={tmp_path / 'bin/odd-g++'}" in (conda.path / "make/local").read_text()
    before = conda.fingerprint()
    (tmp_path / "conda-meta/clangxx_osx-arm64-20.1-0.json").touch()
    assert conda.fingerprint() != before


def test_windows_finds_tbb(conda, tmp_path, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Windows")
    monkeypatch.setattr(os, "environ", dict(os.environ))

    def where(*_, **__):
        raise RuntimeError("tbb.dll is not on PATH")

    conda.expose_libraries()
    assert str(tmp_path / "bin") in os.environ["PATH"].split(os.pathsep)
    monkeypatch.setattr("cmdstanpy.utils.cmdstan.do_command", where)
    cmdstanpy.utils.cmdstan.windows_tbb_path()
    assert os.environ["PATH"].startswith(f"{tmp_path / 'bin'};")


def test_numbas_cache_follows_a_callee_and_needs_no_writable_package(tmp_path):
    shutil.copytree(ROOT / "stan", tmp_path / "stan")
    shutil.copytree(ROOT / "anhib_stan", tmp_path / "anhib_stan")
    gibbs = tmp_path / "anhib_stan/linear/gibbs"
    # Not even root can make a folder where a file is.
    shutil.rmtree(gibbs / "__pycache__", ignore_errors=True)
    (gibbs / "__pycache__").touch()
    (gibbs / "caller.py").write_text(
        "from .callee import inner\nfrom .jit import exported\n"
        "@exported\ndef outer(): return inner()"
    )
    code = (
        "from anhib_stan.linear.gibbs.caller import *; print(outer(), len(outer.stats.cache_hits))"
    )
    home = {"HOME": gibbs / "__pycache__", "XDG_CACHE_HOME": gibbs / "__pycache__"}
    for step, (value, hits) in enumerate([(1, 0), (1, 1), (2, 0)]):
        (gibbs / "callee.py").write_text(
            f"from .jit import lean\n@lean\ndef inner(): return {value}"
        )
        (gibbs / "plain.py").write_text(f"step = {step}")
        out, messages = python(code, tmp_path, ANHIB_STAN_CACHE=tmp_path, **home).communicate()
        assert out == f"{value} {hits}\n", messages


def test_a_cmdstan_in_the_root_folder():
    assert toolchain.CmdStan(Path("/cmdstan")).environment()["CMDSTAN"] == "/cmdstan"


@pytest.mark.parametrize("name", ["a=b", "a:b", "a b"])
def test_make_works_elsewhere_if_it_cannot_spell_the_cache(name, tmp_path, monkeypatch):
    monkeypatch.setenv("ANHIB_STAN_CACHE", str(tmp_path / name))
    assert name not in str(toolchain.workshop_folder())


def test_each_machine_compiler_and_flag_gets_its_own_build(tmp_path, monkeypatch):
    cmdstan = tmp_path / "cmdstan"
    for name in ("bin/stanc", "make/local", "makefile", "g++", "clang++"):
        (cmdstan / name).parent.mkdir(parents=True, exist_ok=True)
        (cmdstan / name).write_text("CMDSTAN_VERSION := 2.39.0")
        (cmdstan / name).chmod(0o755)
    made = []

    def make(_, options, target):
        made.append((target.name, " ".join(options)))
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch()

    monkeypatch.setattr(build, "_make", make)
    monkeypatch.setattr(os, "environ", {"CMDSTAN": str(cmdstan), "PATH": str(cmdstan)})
    os.environ["ANHIB_STAN_CACHE"] = str(tmp_path / "cache")
    changes = [
        lambda: None,
        lambda: monkeypatch.setattr(platform, "machine", lambda: "another"),
        lambda: (cmdstan / "g++").write_text("a newer compiler"),
        lambda: (cmdstan / "make/local").write_text("O=2"),
        lambda: os.environ.update(CXX="clang++"),
        lambda: os.environ.update(STAN_THREADS="true"),
        lambda: os.environ.update(CXXFLAGS="-march=native"),
    ]
    built = set()
    for count, change in enumerate(changes, 1):
        change()
        built.add(build.executable(ah.Horseshoe.stan_file, "means"))
        assert len(built) == count
    assert [name for name, _ in made].count("main.o") == 1
    # CmdStanPy sets this one for every run.
    os.environ["STAN_NUM_THREADS"] = "4"
    assert build.executable(ah.Horseshoe.stan_file, "means") in built
    assert "NO_RANGE_CHECKS" in made[-1][1]
    build.executable(ROOT / "examples/scale_mixture.stan", "means")
    assert "NO_RANGE_CHECKS" not in made[-1][1]
