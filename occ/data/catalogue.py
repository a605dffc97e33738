"""The papers' datasets: where each file is, and its hash. The data belong to their makers."""

import csv
import hashlib
import io
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from zipfile import ZipFile

from scipy.io import loadmat

from occ.data.downloads import download
from occ.errors import OccError
from occ.files import atomic_file, configured, home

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


def _fault(entry: Entry, content: bytes) -> str | None:
    if entry.sha256:
        return None if hashlib.sha256(content).hexdigest() == entry.sha256 else "its hash differs"
    # With no hash to go by, it must at least open. A proxy's error page does not.
    try:
        loadmat(io.BytesIO(content), spmatrix=False) if entry.file.endswith(".mat") else ZipFile(io.BytesIO(content))
    except Exception:  # SciPy has no one error for a file that is not MATLAB's
        return f"it is not a whole {Path(entry.file).suffix} file"
    return None


def fetch(entry: Entry) -> Path:
    """The checked file: from the cache, else from OCC_DATA_MIRROR if that is set, else from its address."""
    if entry.path.exists() and not _fault(entry, entry.path.read_bytes()):
        return entry.path
    if mirror := configured("OCC_DATA_MIRROR"):
        origin, advice = str(mirror / entry.file), "Check OCC_DATA_MIRROR."
        try:
            content = (mirror / entry.file).read_bytes()
        except OSError as error:
            cause = error.strerror or error
            raise OccError(f"Cannot fetch {entry.dataset} from {origin} ({cause}). {advice}") from error
    else:
        origin, advice = entry.url, "OCC_DATA_MIRROR may name a folder of the files."
        content = download(origin, entry.dataset, advice)
    if fault := _fault(entry, content):
        raise OccError(f"The file for {entry.dataset} from {origin} is corrupt: {fault}. {advice}")
    with atomic_file(entry.path) as file:
        file.write(content)
    return entry.path
