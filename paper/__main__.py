"""python -m paper: write the tables and figures into build/paper."""

import argparse
import time
from pathlib import Path

import pandas as pd

from . import figures, tables


def main() -> None:
    parser = argparse.ArgumentParser("python -m paper")
    parser.add_argument("--data", type=Path, help="the folder with ecg.csv and prostate.csv")
    parser.add_argument("--quick", action="store_true", help="2 replicates in place of 100")
    arguments, start = parser.parse_args(), time.perf_counter()
    folder = Path("build", "paper-quick" if arguments.quick else "paper")
    folder.mkdir(parents=True, exist_ok=True)

    def read(name: str, needed_for: str) -> pd.DataFrame | None:
        if arguments.data and (arguments.data / name).is_file():
            return pd.read_csv(arguments.data / name)
        print(f"{name} is not in {arguments.data}, so {needed_for} are left out.")
        return None

    ecg = read("ecg.csv", "Table 5 and Figure 3")
    prostate = read("prostate.csv", "Table 6 and Figure 4")
    readings = None if ecg is None else ecg.iloc[:, 0].to_numpy()
    drawn = {1: figures.shapes(), 2: figures.densities()}
    cells = tables.simulated(readings, 2 if arguments.quick else 100, folder)
    if readings is not None:
        drawn[3] = figures.electrocardiogram(readings)
    if prostate is not None:
        more, fits, others = tables.regressions(prostate)
        cells, drawn[4] = pd.concat([cells, more]), figures.coefficients(fits, others)

    both = tables.beside_printed(cells)
    both.to_csv(folder / "tables.csv", index=False)
    (folder / "tables.md").write_text(tables.markdown(both), encoding="utf-8")
    for number, figure in drawn.items():
        figure.savefig(folder / f"figure{number}.png", dpi=90)
    print(f"Wrote {folder} in {(time.perf_counter() - start) / 60:.1f} minutes.")


if __name__ == "__main__":
    main()
