"""What nightly checks keep beside a study. They never touch its units.

studies/NAME/nights/NIGHT.parquet   one run's results, with `drifted` and `regressed` marks
studies/NAME/baseline.parquet       a copy of the night that others are compared with

A night is named by its date. Further runs on that date are DATE.2, DATE.3 and so on.
"""

from collections.abc import Iterable
from datetime import date

import pandas as pd
import pyarrow as pa

from occ.errors import OccError
from occ.files import Place, checked_name, store
from occ.files.locks import locked
from occ.metrics import MEASURES, WATCHED
from occ.study.results import source_means
from occ.study.store import read_table, write_table
from occ.study.tables import NAMES

COLUMNS = [*NAMES, "source", "dataset_hash", *MEASURES, "status", "reason", "drifted", "regressed"]


def _folder(name: str) -> Place:
    return store("studies") / checked_name("study", name)


def in_order(nights: Iterable[str]) -> list[str]:
    return sorted(set(nights), key=lambda night: (night[:10], len(night), night))


def recorded_nights(name: str) -> list[str]:
    return in_order(path.stem for path in (_folder(name) / "nights").glob("*.parquet"))


def save_night(name: str, day: date, results: pd.DataFrame) -> str:
    """Returns the night's name."""
    folder = store("studies", name, "nights")
    with locked(folder / "naming.lock"):
        last = max((int(night[11:] or 1) for night in recorded_nights(name) if night[:10] == str(day)), default=0)
        night = f"{day}.{last + 1}" if last else str(day)
        write_table(folder / f"{night}.parquet", pa.Table.from_pandas(results[COLUMNS], preserve_index=False))
    return night


def read_night(name: str, night: str) -> pd.DataFrame | None:
    table = read_table(_folder(name) / "nights" / f"{night}.parquet")
    return None if table is None else table.to_pandas()


def pin_baseline(name: str, night: str | None = None) -> str:
    """Makes a night, by default the latest, the baseline, and returns its name. A date stands for its last run."""
    nights = recorded_nights(name)
    if not nights:
        raise OccError(f"The study {name!r} has no nightly run yet. Start one with `occ nightly run`.")
    asked = night or nights[-1]
    night = next((each for each in reversed(nights) if asked in (each, each[:10], f"{each}.1")), None)
    if night is None or (results := read_night(name, night)) is None:
        raise OccError(f"The night {asked} is missing or damaged. The latest are {', '.join(nights[-5:])}.")
    write_table(_folder(name) / "baseline.parquet", pa.Table.from_pandas(results, preserve_index=False), night=night)
    return night


def read_baseline(name: str) -> tuple[str, pd.DataFrame] | None:
    """Its name and results, or None if none was ever pinned."""
    path = _folder(name) / "baseline.parquet"
    if not path.exists():
        return None
    if (table := read_table(path)) is None:
        raise OccError(f"{path} is damaged. Pin a night again with `occ nightly baseline {name} --night DATE`.")
    return table.schema.metadata[b"night"].decode(), table.to_pandas()


def trend(name: str) -> pd.DataFrame | None:
    """For each night and detector, the mean of each watched measure and the number of datasets that regressed."""
    lines = []
    for night in recorded_nights(name):
        if (results := read_night(name, night)) is not None:
            means = {
                each: source_means(results, each).groupby("detector")[each].mean()
                for each in WATCHED
                if each in results
            }
            line = pd.DataFrame(means).reset_index()
            counts = results[results["regressed"]].groupby("detector")["dataset"].nunique()
            lines.append(line.assign(night=night, regressions=line["detector"].map(counts).fillna(0).astype(int)))
    return (
        pd.concat(lines, ignore_index=True).reindex(columns=["night", "detector", *WATCHED, "regressions"])
        if lines
        else None
    )
