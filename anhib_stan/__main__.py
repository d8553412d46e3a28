"""The command line: python -m anhib_stan."""

import argparse
import sys
import textwrap
import warnings
from pathlib import Path

import numpy as np
import pywt

from . import ToolchainError, normal_means, summary
from .backend.build import SETUPS, STAN_FOLDER, executable, program_text
from .backend.toolchain import find_cmdstan
from .priors import as_prior

# Wavelets are normal means in groups.
_PROGRAMS = {name: name for name in SETUPS} | {"wavelet": "means"}


def _stan_file(name: str, setup: str) -> Path:
    prior = as_prior(name)
    if not prior.scale_mixture and setup != "means":
        raise ValueError(f"The prior {name!r} serves only normal means.")
    return prior.stan_file


def install(arguments: argparse.Namespace) -> None:
    print(f"CmdStan is in {find_cmdstan(may_install=True).path}")
    for prior in arguments.priors:
        for setup in arguments.setups:
            print(executable(_stan_file(prior, setup), _PROGRAMS[setup]))


def path(arguments: argparse.Namespace) -> None:
    print(STAN_FOLDER if arguments.of == "stan" else find_cmdstan().path)


def export(arguments: argparse.Namespace) -> None:
    def wrap(name: str, _: Path, text: str) -> str:
        # A file that a prior's own block includes goes one level in.
        indent = "  " * (f"#include {name}" in stan_file.read_text(encoding="utf-8"))
        return textwrap.indent(text + "\n" * name.endswith("functions"), indent)

    stan_file = _stan_file(arguments.prior, arguments.setup)
    text = program_text(stan_file, _PROGRAMS[arguments.setup], wrap)
    if arguments.output is None:
        sys.stdout.write(text)
    else:
        arguments.output.write_text(text, encoding="utf-8")


def demo(_: argparse.Namespace) -> None:
    # ArviZ 0.23 announces its next version once a day, which says nothing of the fit.
    warnings.filterwarnings("ignore", r"\s*ArviZ is undergoing", FutureWarning)
    details = np.concatenate(pywt.wavedec(pywt.data.ecg() * 1.0, "sym4", "periodization", 5)[1:])
    print(f"Shrinking the {len(details)} wavelet details of a real electrocardiogram.", flush=True)
    print(summary(normal_means(details, seed=1)))


def main() -> None:
    parser = argparse.ArgumentParser("python -m anhib_stan")
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser(
        "install", help="install CmdStan, and build models, ahead of time"
    )
    command.add_argument("--priors", nargs="+", default=[], metavar="PRIOR")
    command.add_argument("--setups", nargs="+", choices=_PROGRAMS, default=["means"])
    command.set_defaults(run=install)
    command = commands.add_parser("export", help="write a prior in a setup as one Stan file")
    command.add_argument("prior", help="a name, such as horseshoe")
    command.add_argument("setup", nargs="?", choices=_PROGRAMS, default="means")
    command.add_argument("-o", "--output", type=Path, help="by default, standard output")
    command.set_defaults(run=export)
    command = commands.add_parser("path", help="print the folder of the Stan files or of CmdStan")
    command.add_argument("of", choices=["stan", "cmdstan"])
    command.set_defaults(run=path)
    commands.add_parser("demo", help="fit real data").set_defaults(run=demo)
    arguments = parser.parse_args()
    try:
        arguments.run(arguments)
    except (ToolchainError, OSError, ValueError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
