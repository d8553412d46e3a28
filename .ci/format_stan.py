"""Format every Stan file with stanc, or with --check list those that would change.

stanc cannot format a fragment alone. So programs are formatted whole, with comments that mark
where the included files begin and end, and are then cut back into their files.
"""

import re
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from anhib_stan.backend.build import SETUPS, STAN_FOLDER, program_text
from anhib_stan.backend.toolchain import find_cmdstan

EXAMPLES = Path(__file__).parents[1] / "examples"
INNERMOST = re.compile(r"(?m)^( *)// begin (\S+) (\S+)\n((?:(?!// begin ).*\n)*?) *// end \2\n")
# No whole program includes the functions for brms.
BRMS = """functions {
  #include functions/coefficients.stanfunctions
  real local_log_density(real u, vector h, data vector constants) { return u; }
  vector local_outline(vector h, data vector constants) { return h; }
}
"""


def marked(name: str, path: Path, text: str) -> str:
    return f"// begin {name} {path.relative_to(STAN_FOLDER).as_posix()}\n{text}// end {name}\n"


def formatted_files(program: Path, setup: str, folder: Path) -> dict[Path, str]:
    whole = folder / "whole.stan"
    whole.write_text(program_text(program, setup, marked))
    command = [find_cmdstan().stanc, "--auto-format", "--max-line-length=100", whole]
    text = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    text, files = re.sub(r"(?m) +$", "", text), {}
    while begins := list(re.finditer(r"(?m)^ *// begin ", text)):
        found = INNERMOST.match(text, begins[-1].start())
        files[STAN_FOLDER / found[3]] = textwrap.dedent(found[4]).strip() + "\n"
        text = f"{text[: found.start()]}{found[1]}#include {found[2]}\n{text[found.end() :]}"
    return files | {program: text.strip() + "\n"}


def main() -> None:
    priors = sorted(STAN_FOLDER.glob("*.stan"))
    others = [*STAN_FOLDER.glob("nonparametric/*.stan"), *EXAMPLES.glob("*.stan")]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (brms := folder / "brms.stan").write_text(BRMS)
        wanted = formatted_files(brms, "means", folder)
        del wanted[brms]
        # Any one prior gives a setup's own files.
        for setup in SETUPS:
            wanted |= formatted_files(priors[0], setup, folder)
        for program in [*others, *priors]:
            wanted |= formatted_files(program, "means", folder)
    changed = [path for path, text in wanted.items() if path.read_text() != text]
    if "--check" in sys.argv and changed:
        sys.exit("Run .ci/format_stan.py to format:\n" + "\n".join(map(str, changed)))
    for path in changed:
        path.write_text(wanted[path])


if __name__ == "__main__":
    main()
