"""The recipes for the corpora of Park 2022 (section 3.1), and for those that come as raw text."""

import csv
import json
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from scipy import sparse
from scipy.io import loadmat

from occ.data.catalogue import Entry
from occ.data.dataset import Dataset
from occ.data.text import MIN_DOCUMENTS, learn_counts

MIN_CLASS_SIZE = 200


def _bbc(path: Path) -> list[tuple[str, str]]:
    with zipfile.ZipFile(path) as archive:
        names = sorted(PurePosixPath(name) for name in archive.namelist())
        articles = [name for name in names if name.suffix == ".txt" and name.stem.isdigit()]
        # Dropping what is not ASCII leaves the paper's [a-z] terms.
        return [(name.parent.name, archive.read(str(name)).decode("ascii", "replace")) for name in articles]


def _clinc(path: Path) -> list[tuple[str, str]]:
    parts = json.loads(path.read_bytes())
    return [
        ("out of scope" if part.startswith("oos") else "in scope", text)
        for part in sorted(parts)
        for text, _ in parts[part]
    ]


def _rows(path: Path, **dialect: Any) -> list[list[str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, **dialect))


# Each gives pairs of a class and a text.
_TEXTS: dict[str, Callable[[Path], list[tuple[str, str]]]] = {
    "bbc": _bbc,
    "clinc": _clinc,
    "agnews": lambda path: [(label, f"{title}. {text}") for label, title, text in _rows(path)],
    "sms": lambda path: [(label, text) for label, text in _rows(path, delimiter="\t", quoting=csv.QUOTE_NONE)],
    "bgl": lambda path: [("normal" if row[1] == "-" else "alert", row[10]) for row in _rows(path)[1:]],
}


def _cluto(paths: list[Path]) -> tuple[Any, np.ndarray]:
    files = [loadmat(path, spmatrix=False) for path in paths]
    counts = sparse.vstack([file["dtm"].astype(float) for file in files], format="csr")
    classes = np.concatenate([file["classid"].ravel() for file in files]).astype(int)
    large = np.bincount(classes)[classes] >= MIN_CLASS_SIZE
    counts = counts[large]
    counts.eliminate_zeros()
    return counts[:, np.bincount(counts.indices, minlength=counts.shape[1]) >= MIN_DOCUMENTS], classes[large]


def read_corpus(entry: Entry, paths: list[Path]) -> Dataset:
    name, texts = entry.dataset, tuple[str, ...]()
    if name in _TEXTS:
        labels, texts = zip(*_TEXTS[name](paths[0]), strict=True)
        counts, classes = learn_counts(texts)[0], np.array(labels)
    elif name in ("reuters", "20ng"):
        file = loadmat(paths[0], spmatrix=False)
        counts, classes = sparse.csr_array(file["fea"], dtype=float), file["gnd"].ravel().astype(int)
        classes = np.minimum(classes, 3) if name == "reuters" else classes  # the two largest, and the rest
    else:
        counts, classes = _cluto(paths)
    names, numbers = np.unique(classes, return_inverse=True)
    normal = entry.inlier_class if entry.inlier_class in names.astype(str) else None
    return Dataset(
        name, counts.sorted_indices(), numbers, tuple(map(str, names)), normal, entry.collection, name, texts
    )
