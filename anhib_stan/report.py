"""One page that says what was fitted, what came of it, and how to report it."""

import html
import math
import textwrap
from dataclasses import dataclass

import pandas as pd

from . import linear, means, wavelets
from .result import Result, convergence, group, setup_of

_DESCRIBE = {"means": means.describe, "wavelet": wavelets.describe, "regression": linear.describe}
_STAN = (
    "Carpenter, B. et al. (2017). Stan: a probabilistic programming language. Journal of "
    "Statistical Software 76(1), 1-32."
)
_WIDTH = 100


@dataclass(frozen=True, repr=False)
class Summary:
    """Prints as text, and as HTML in a notebook. `methods` is a paragraph that states the model."""

    title: str
    # The data, the model, the sampler and its diagnostics, under short labels.
    facts: dict[str, str]
    table: pd.DataFrame
    # What the fit decided for itself, a sentence each.
    decisions: list[str]
    methods: str

    def __repr__(self) -> str:
        indent = max(map(len, self.facts)) + 2
        facts = [_wrapped(f"{label}:".ljust(indent), text) for label, text in self.facts.items()]
        table = self.table.to_string(float_format=_number, na_rep="") if len(self.table) else ""
        decisions = [_wrapped("- ", text) for text in self.decisions]
        parts = [self.title, "\n".join(facts), table, "\n".join(decisions)]
        return "\n\n".join(filter(None, parts))

    def _repr_html_(self) -> str:
        cell = 'style="text-align: left"'
        facts = "".join(
            f"<tr><th {cell}>{html.escape(label)}</th><td {cell}>{html.escape(text)}</td></tr>"
            for label, text in self.facts.items()
        )
        decisions = "".join(f"<li>{html.escape(text)}</li>" for text in self.decisions)
        return (
            f"<h4>{html.escape(self.title)}</h4><table>{facts}</table>"
            f"{self.table.to_html(float_format=_number, na_rep='')}<ul>{decisions}</ul>"
            f"<details><summary>Methods</summary><p>{html.escape(self.methods)}</p></details>"
        )


def summary(idata: Result) -> Summary:
    """The data, model, leading estimates and diagnostics of any fit, and its `methods` text."""
    described, attrs = _DESCRIBE[setup_of(idata)](idata), idata.attrs
    sampler, worst = _sampler(idata), convergence(idata)
    checks = "exact draws, so there is no chain to check"
    if not math.isnan(worst.rhat):
        checks = (
            f"largest R-hat {worst.rhat:.3f} ({worst.rhat_of}), smallest bulk ESS "
            f"{worst.ess:,.0f} ({worst.ess_of}), {worst.divergences:,} divergences"
        )
    # A regression may have nothing to shrink.
    is_shrunk = attrs.get("local_scales", 1) > 0
    facts = {"Data": described.data} | described.model
    facts |= {"Prior": attrs["prior"] if is_shrunk else "nothing is shrunk"}
    facts |= {"Sampler": sampler, "Convergence": checks}
    if warning := attrs.get("convergence_warning"):
        facts["Warning"] = warning

    sentences, references = [described.methods], list(described.references)
    if is_shrunk:
        law = attrs.get("prior_definition", "")
        if attrs["setup"] != "regression" and "λ" in law:
            sentences.append("A shrunk value was normal a priori, with λ times its noise's sd.")
        sentences.append(f"The shrinkage prior was {attrs['prior']}{': ' * bool(law)}{law}.")
        references.insert(0, attrs.get("prior_source", ""))
    software = attrs.get("software", "anhib-stan")
    sentences.append(f"The fit used {software}, with {sampler} and the seed {attrs['seed']}.")
    sentences += [f"Convergence: {checks}.", warning or "", "References:", *references, _STAN]
    methods = " ".join(filter(None, sentences))
    return Summary(described.title, facts, described.table, described.decisions, methods)


def _sampler(result: Result) -> str:
    chains, draws = group(result, "sample_stats")["diverging"].shape
    name = "a Gibbs sampler" if result.attrs.get("sampler") == "gibbs" else "NUTS"
    if result.attrs["setup"] != "regression":
        name += " on the hyperparameters' marginal posterior"
    return f"{chains} chain{'s' * (chains > 1)} of {draws:,} draws from {name}"


def _wrapped(lead: str, text: str) -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=lead, subsequent_indent=" " * len(lead))


def _number(value: float) -> str:
    return f"{value:.3f}" if value == 0 or 0.01 <= abs(value) < 1e5 else f"{value:.3g}"
