"""Tables 2 to 6, beside the printed values."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LassoCV, LinearRegression
from sklearn.model_selection import KFold

import anhib_stan as ah
from anhib_stan.result import Result

from . import designs

# Posterior means are averaged exactly over the hyperparameters, so one short chain is enough:
# its Monte Carlo error adds under 0.1% to a squared error.
SHORT_CHAIN = {"chains": 1, "draws": 300, "warmup": 120}
OURS = {"ANHIB, default σ": "anhib", "spike and slab, default σ": "spike_and_slab"}


def unshrunk(x: np.ndarray) -> np.ndarray:
    return x


def simulated(readings: np.ndarray | None, replicates: int, folder: Path) -> pd.DataFrame:
    """The mean squared error, and its standard error, in each cell of Tables 2 to 5."""
    runs: list[tuple[Any, Any, dict[str, Any]]] = [
        (designs.MEANS, designs.PRIORS | {"MLE": unshrunk}, {"sigma": "jeffreys"}),
        (designs.MEANS, OURS, {}),
    ]
    if readings is not None:
        details, whole = designs.ecg(readings, True), designs.ecg(readings, False)
        runs += [
            (details, designs.PRIORS | {"DWT": unshrunk}, {"sigma": "jeffreys"}),
            (details, OURS, {}),
            (whole, {"ah.wavelet, all 256 points": "anhib"}, {"fit": ah.wavelet}),
        ]
    rows = pd.concat(
        ah.study(cells, priors, replicates, checkpoint=folder / "fits.jsonl", **SHORT_CHAIN | more)
        for cells, priors, more in runs
    )
    errors = rows.groupby(["design", "prior"], sort=False)["squared_error"]
    return errors.agg(ours="mean", our_se="sem").rename_axis(["cell", "method"]).reset_index()


def regressions(prostate: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, Result], pd.DataFrame]:
    """The cells of Table 6, the Bayesian fits, and the coefficients of the other two methods."""
    X, y, X_test, y_test = designs.prostate(prostate)
    fits = {
        name: ah.regression(X, y, prior, "jeffreys", standardize=False, seed=1)
        for name, prior in designs.PRIORS.items()
    }
    found = {
        name: (float(fit["posterior"]["intercept"].mean()), ah.estimates(fit)["mean"].to_numpy())
        for name, fit in fits.items()
    }
    # The rows are sorted by the response, so the folds are shuffled.
    lasso = LassoCV(cv=KFold(10, shuffle=True, random_state=1))
    for name, model in {"LASSO": lasso, "OLS": LinearRegression()}.items():
        found[name] = model.fit(X, y).intercept_, model.coef_
    table = pd.DataFrame(
        {
            name: [level, *beta, np.mean((y_test - level - X_test @ beta) ** 2)]
            for name, (level, beta) in found.items()
        },
        index=pd.Index(["intercept", *X.columns, "PMSE"], name="cell"),
    )
    cells = table.reset_index().melt("cell", var_name="method", value_name="ours")
    return cells, fits, table.loc[X.columns, ["LASSO", "OLS"]]


def beside_printed(cells: pd.DataFrame) -> pd.DataFrame:
    """Adds each cell's table, its printed value, and the difference in combined standard errors."""
    both = cells.merge(designs.PRINTED, how="left", on=["cell", "method"])
    both["table"] = both["cell"].map(designs.PRINTED.groupby("cell")["table"].first())
    return both.assign(z=(both["ours"] - both["value"]) / np.hypot(both["our_se"], both["se"]))


def markdown(both: pd.DataFrame) -> str:
    def entry(row: pd.Series) -> str:
        if row["table"] == 6:
            return f"{row['ours']:.3f} / {row['value']:.3f}"
        if np.isnan(row["value"]):
            return f"{row['ours']:.1f}"
        text = f"{row['ours']:.1f} / {row['value']:.1f} ({row['z']:+.1f})"
        return f"**{text}**" if abs(row["z"]) > 3 else text

    parts = []
    for number, cells in both.assign(entry=both.apply(entry, axis=1)).groupby("table"):
        wide = cells.pivot_table("entry", "cell", "method", "first", sort=False)
        parts.append(f"### Table {number}\n\n{wide.to_markdown(disable_numparse=True)}")
    means = both[both["table"] <= 4]
    printed = means[means["method"] == "ANHIB"].set_index("cell")["value"]
    ratios = (means["ours"] / means["cell"].map(printed)).groupby(means["method"], sort=False)
    summary = ratios.agg(
        **{"geometric mean": lambda r: np.exp(np.log(r).mean()), "worst cell": "max"}
    )
    parts.append(
        f"### Tables 2 to 4, relative to the printed ANHIB row\n\n{summary.round(3).to_markdown()}"
    )
    return "\n\n".join(parts) + "\n"
