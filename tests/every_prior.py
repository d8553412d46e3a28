"""One Stan program made of every prior's file and the HIB probe, so that they share one build.

It is a prior file itself, whose data choose one prior. Each file's variables get its name as a
prefix, and those that are not chosen have no groups, and so no parameters.
"""

import dataclasses
import functools
import re
import tempfile
from pathlib import Path

from conftest import ROOT

import anhib_stan as ah
from anhib_stan.backend.build import STAN_FOLDER

FILES = {prior.stan_file: prior for prior in ah.PRIORS.values()}
PROBE = ROOT / "tests" / "hib_probe.stan"
PROBE_SIZES = ("cases", "kappas", "nodes", "scores", "values", "weights")
_FOLDER = tempfile.TemporaryDirectory()
_KEPT = "array|vector|real|int|lower|upper|offset|for|in|if|else|target|log_visible"
_VARIABLE = re.compile(rf"\b(?!(?:{_KEPT})\b)([A-Za-z]\w*)\b(?!\()")
_INCLUDE = re.compile(r"(?m)^ *#include (\S+)\n")
_TEMPLATE = """
functions {{
  #include setup/functions.stan
  {functions}
  real local_log_density(real u, vector h, data vector constants) {{
    {local_log_density}
    return hib_model_local_log_density(u, h, constants);
  }}
  vector local_outline(vector h, data vector constants) {{
    {local_outline}
    return hib_model_local_outline(h, constants);
  }}
}}
data {{
  #include setup/data.stan
  int chosen;
  {data}
}}
transformed data {{
  {transformed_data}
  // The last constant tells the functions which prior is chosen.
  vector[{sizes}[chosen] + 1] constants = append_row({constants}, chosen);
  vector[3] resolution = {resolution};
  #include setup/transformed_data.stan
}}
parameters {{
  {parameters}
}}
transformed parameters {{
  {transformed_parameters}
  array[3] vector[1] hyper = rep_array(ones_vector(1), 3);
  {hyper}
}}
model {{
  {model}
  #include setup/model.stan
}}
generated quantities {{
  #include setup/generated_quantities.stan
  {generated_quantities}
}}
"""


def _block(path, name):
    found = re.search(rf"(?ms)^{name} {{\n(.*?)^}}", path.read_text(encoding="utf-8"))
    return found[1] if found else ""


def _variables(path, name):
    code = re.sub(r"//.*", "", _INCLUDE.sub("", _block(path, name)))
    return _VARIABLE.sub(rf"{path.stem}_\1", code)


def _functions():
    """All that the files define or include, less what the setup `prior` has."""
    shared = {name for path in FILES for name in _INCLUDE.findall(_block(path, "functions"))}
    shared = shared - {"setup/functions.stan"} | {"functions/quantiles.stanfunctions"}
    texts = {path.stem: _block(path, "functions") for path in FILES}
    own_model, texts["hib_model"] = (
        (STAN_FOLDER / "functions" / f"{name}.stanfunctions").read_text(encoding="utf-8")
        for name in ("own_model", "hib_model")
    )
    renamed = [
        re.sub(r"local_(log_density|outline)", rf"{name}_\g<0>", text)
        for name, text in texts.items()
    ]
    includes = "".join(f"#include {name}\n" for name in sorted(shared))
    return includes + _INCLUDE.sub("", "".join([own_model, *renamed]))


def _program():
    numbered = list(enumerate((path.stem for path in FILES), 1))
    parts = {"functions": _functions()}
    for block in re.findall(r"(?m)^(?!functions)([a-z ]+) {", _TEMPLATE):
        parts[block.replace(" ", "_")] = "".join(
            _variables(path, block) for path in [*FILES, PROBE]
        )
    groups = "".join(f"int {name}_groups = chosen == {at};\n" for at, name in numbered)
    parts["transformed_data"] = groups + parts["transformed_data"]
    for function, arguments in {"local_log_density": "u, h", "local_outline": "h"}.items():
        parts[function] = "".join(
            f"if (rows(constants) > 0 && constants[rows(constants)] == {at})"
            f" return {name}_{function}({arguments}, constants);\n"
            for at, name in numbered
        )
    for variable in ("constants", "resolution"):
        choices = "".join(f"chosen == {at} ? {name}_{variable} : " for at, name in numbered)
        parts[variable] = f"{choices} zeros_vector(3)"
    parts["sizes"] = "{" + ", ".join(f"rows({name}_constants)" for _, name in numbered) + "}"
    parts["hyper"] = "".join(
        f"for (k in 1 : {name}_groups * size({name}_hyper)) hyper[k] = {name}_hyper[k];\n"
        for _, name in numbered
    )
    return _TEMPLATE.format(**parts)


@functools.cache
def _written():
    path = Path(_FOLDER.name, "every_prior.stan")
    path.write_text(_program(), encoding="utf-8")
    return path


@dataclasses.dataclass(frozen=True)
class Chosen(ah.Prior):
    """A prior of the package, run by the one program."""

    prior: ah.Prior

    def __post_init__(self):
        """The prior has checked itself."""

    @property
    def stan_file(self):
        return _written()

    @property
    def learned(self):
        return tuple(f"{self.prior.stan_file.stem}_{name}" for name in self.prior.learned)

    def stan_data(self, problem):
        priors = {path: prior() for path, prior in FILES.items()}
        priors[self.prior.stan_file] = self.prior
        data = {f"{PROBE.stem}_{size}": 0 for size in PROBE_SIZES}
        for path, prior in priors.items():
            data |= {f"{path.stem}_{k}": value for k, value in prior.stan_data(problem).items()}
        return data | {"chosen": list(FILES).index(self.prior.stan_file) + 1}
