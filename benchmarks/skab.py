"""AutoOneClass with default settings on SKAB (Katser and Kozitsin 2020): python -m benchmarks.skab FOLDER [PART ...]

As in its protocol, each run's first 400 rows are fitted, and the flags of the rest are pooled. The run without a
fault is fitted on its first half and scored on its second.
"""

import sys
import warnings
from pathlib import Path

import pandas as pd

from occ import AutoOneClass

TRAINING_ROWS = 400


def verdicts(path: Path) -> pd.DataFrame:
    rows = pd.read_csv(path, sep=";")
    truth = rows.get("anomaly", pd.Series(0, rows.index)) == 1
    split = TRAINING_ROWS if "anomaly" in rows else len(rows) // 2
    rows = rows.drop(columns=["anomaly", "changepoint"], errors="ignore")
    flagged = AutoOneClass().fit(rows[:split]).predict(rows[split:]) == -1
    return pd.DataFrame({"part": path.parent.name, "flagged": flagged, "truth": truth[split:]})


def line(name: str, rows: pd.DataFrame) -> str:
    f1 = 2 * (rows.flagged & rows.truth).sum() / (rows.flagged.sum() + rows.truth.sum())
    return (
        f"{name:14} F1 {f1:.3f}  false alarms {rows.flagged[~rows.truth].mean():6.1%}  missed "
        f"{1 - rows.flagged[rows.truth].mean():6.1%}"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    paths = [path for part in sys.argv[2:] or ["*"] for path in sorted(Path(sys.argv[1]).glob(f"{part}/*.csv"))]
    table = pd.concat(map(verdicts, paths))
    for name, rows in table.groupby("part"):
        print(line(str(name), rows) if rows.truth.any() else f"{name:14} false alarms {rows.flagged.mean():.1%}")
    print(line("all 34 runs" if len(sys.argv) == 2 else "these runs", table[table.part != "anomaly-free"]))
