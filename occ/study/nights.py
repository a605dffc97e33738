"""What nightly checks keep beside a study. They never touch its units.

studies/NAME/nights/DATE.parquet   that night's results, with `drifted` and `regressed` marks
studies/NAME/baseline.parquet      a copy of the night that others are compared with
"""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from occ.errors import OccError
from occ.files import checked_name, home
from occ.study.results import source_means
from occ.study.store import read_table, write_table
from occ.study.tables import NAMES

COLUMNS = [*NAMES, "source", "dataset_hash", "roc_auc", "status", "reason", "drifted", "regressed"]


def _folder(name: str) -> Path:
    return home("studies") / checked_name("study", name)


def recorded_nights(name: str) -> list[str]:
    return sorted(path.stem for path in (_folder(name) / "nights").glob("*.parquet"))


def save_night(name: str, night: str, results: pd.DataFrame) -> None:
    table = pa.Table.from_pandas(results[COLUMNS], preserve_index=False)
    write_table(home("studies", name, "nights") / f"{night}.parquet", table)


def read_night(name: str, night: str) -> pd.DataFrame | None:
    table = read_table(_folder(name) / "nights" / f"{night}.parquet")
    return None if table is None else table.to_pandas()


def pin_baseline(name: str, night: str | None = None) -> str:
    """Makes a night, by default the latest, the baseline, and returns its date."""
    nights = recorded_nights(name)
    if not nights:
        raise OccError(f"The study {name!r} has no nightly run yet. Start one with `occ nightly run`.")
    night = night or nights[-1]
    if night not in nights or (results := read_night(name, night)) is None:
        raise OccError(f"The night {night} is missing or damaged. The latest are {', '.join(nights[-5:])}.")
    write_table(_folder(name) / "baseline.parquet", pa.Table.from_pandas(results, preserve_index=False), night=night)
    return night


def read_baseline(name: str) -> tuple[str, pd.DataFrame] | None:
    """Its date and results, or None if none was ever pinned."""
    path = _folder(name) / "baseline.parquet"
    if not path.exists():
        return None
    if (table := read_table(path)) is None:
        raise OccError(f"{path} is damaged. Pin a night again with `occ nightly baseline {name} --night DATE`.")
    return table.schema.metadata[b"night"].decode(), table.to_pandas()


def trend(name: str) -> pd.DataFrame | None:
    """For each night and detector, the mean ROC AUC and the number of datasets that regressed."""
    lines = []
    for night in recorded_nights(name):
        if (results := read_night(name, night)) is not None:
            line = source_means(results, "roc_auc").groupby("detector", as_index=False)["roc_auc"].mean()
            counts = results[results["regressed"]].groupby("detector")["dataset"].nunique()
            lines.append(line.assign(night=night, regressions=line["detector"].map(counts).fillna(0).astype(int)))
    return pd.concat(lines, ignore_index=True)[["night", "detector", "roc_auc", "regressions"]] if lines else None
