"""python -m benchmarks [PART ...]: print each part's tables, and write them into build/bench."""

import argparse
import importlib
import logging
import warnings

import anhib_stan as ah

from .measure import OUTPUT

PARTS = {
    "means": "means:speed",
    "ashr": "means:against_ashr",
    "accuracy": "accuracy:against_ashr",
    "zoo": "accuracy:zoo",
    "stacking": "accuracy:stacking",
    "selection": "studies:selection",
    "coverage": "studies:coverage",
    "grouping": "studies:grouping",
    "genes": "studies:genes",
    "regression": "regression:speed",
    "wide": "regression:wide",
    "large": "regression:large",
    "families": "regression:families",
    "convergence": "regression:convergence",
    "tall": "likelihoods:tall",
    "survival": "likelihoods:survival",
    "intercepts": "likelihoods:intercepts",
    "levels": "likelihoods:levels",
    "held-out": "regression_accuracy:held_out",
    "noise": "regression_accuracy:noise",
    "fine-mapping": "regression_accuracy:fine_mapping",
    "family-error": "regression_accuracy:families",
    "wavelets": "wavelets:accuracy",
    "signal-noise": "wavelets:noise_models",
    "signal-layout": "wavelets:layouts",
    "calls": "calls:every_call",
    "first-fit": "calls:first_fits",
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    parts = parser.parse_args().parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"unknown parts: {', '.join(unknown)}")
    OUTPUT.mkdir(parents=True, exist_ok=True)
    logging.getLogger("anhib_stan").setLevel(logging.ERROR)
    # The tables report divergences, R-hat and ESS themselves.
    warnings.simplefilter("ignore", ah.ConvergenceWarning)
    for part in parts:
        module, function = PARTS[part].split(":")
        tables = getattr(importlib.import_module(f"benchmarks.{module}"), function)()
        text = "\n\n".join(table.to_markdown(index=False, floatfmt=".4g") for table in tables)
        (OUTPUT / f"{part}.md").write_text(text + "\n", encoding="utf-8")
        print(f"\n## {part}\n\n{text}", flush=True)


if __name__ == "__main__":
    main()
