"""The papers' datasets: where each file is, and its hash. The data belong to their makers."""

import csv
import os
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from occ.errors import OccError
from occ.files import atomic_path, home

# name: scikit-learn's loader, rows, columns, classes
BUNDLED = {
    "sklearn-iris": ("load_iris", 150, 4, 3),
    "sklearn-wine": ("load_wine", 178, 13, 3),
    "sklearn-breast-cancer": ("load_breast_cancer", 569, 30, 2),
    "sklearn-digits": ("load_digits", 1797, 64, 10),
}


@dataclass(frozen=True)
class Entry:
    """One file. A dataset may have several."""

    dataset: str
    collection: str
    file: str
    url: str
    sha256: str
    rows: str
    columns: str
    classes: str
    inlier_class: str

    @property
    def source(self) -> str:
        if self.collection == "synthetic":
            return "synthetic"
        return "delft" if self.dataset.startswith("delft") else self.dataset

    @property
    def path(self) -> Path:
        return home("datasets", "downloads") / Path(self.file).name


@cache
def catalogue() -> dict[str, list[Entry]]:
    entries: dict[str, list[Entry]] = {}
    with Path(__file__).with_name("catalogue.csv").open(newline="", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            del row["bytes"]
            entries.setdefault(row["dataset"], []).append(Entry(**row))
    return entries


def fetch(entry: Entry) -> Path:
    """The checked file: from the cache, else from OCC_DATA_MIRROR if that is set, else from its address."""
    import pooch

    def is_intact(path: Path) -> bool:
        return not entry.sha256 or pooch.file_hash(str(path)) == entry.sha256

    if entry.path.exists() and is_intact(entry.path):
        return entry.path
    mirror = os.environ.get("OCC_DATA_MIRROR")
    origin = str(Path(mirror).expanduser() / entry.file) if mirror else entry.url
    advice = "Check OCC_DATA_MIRROR." if mirror else "Try again, or set OCC_DATA_MIRROR to a folder of the files."
    with atomic_path(entry.path) as scratch:
        try:
            if mirror:
                shutil.copyfile(origin, scratch)
            else:
                pooch.HTTPDownloader(timeout=30)(origin, str(scratch), None)
        except OSError as error:
            cause = error.strerror if mirror else type(error).__name__
            raise OccError(f"Cannot fetch {entry.dataset} from {origin} ({cause}). {advice}") from error
        if not is_intact(scratch):
            raise OccError(f"The file for {entry.dataset} from {origin} is corrupt: its hash differs. {advice}")
    return entry.path
