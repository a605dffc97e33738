"""The recipes for the corpora of Park 2022 (section 3.1), as term counts."""

import zipfile
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from scipy import sparse
from scipy.io import loadmat

from occ.data.dataset import Dataset
from occ.data.text import MIN_DOCUMENTS, learn_counts

MIN_CLASS_SIZE = 200


def _bbc(path: Path) -> tuple[Any, np.ndarray]:
    with zipfile.ZipFile(path) as archive:
        names = sorted(PurePosixPath(name) for name in archive.namelist())
        articles = [name for name in names if name.suffix == ".txt" and name.stem.isdigit()]
        # Dropping what is not ASCII leaves the paper's [a-z] terms.
        texts = [archive.read(str(name)).decode("ascii", "replace") for name in articles]
    return learn_counts(texts)[0], np.array([name.parent.name for name in articles])


def _cluto(paths: list[Path]) -> tuple[Any, np.ndarray]:
    files = [loadmat(path, spmatrix=False) for path in paths]
    counts = sparse.vstack([file["dtm"].astype(float) for file in files], format="csr")
    classes = np.concatenate([file["classid"].ravel() for file in files]).astype(int)
    large = np.bincount(classes)[classes] >= MIN_CLASS_SIZE
    counts = counts[large]
    counts.eliminate_zeros()
    return counts[:, np.bincount(counts.indices, minlength=counts.shape[1]) >= MIN_DOCUMENTS], classes[large]


def read_corpus(name: str, paths: list[Path]) -> Dataset:
    if name == "bbc":
        counts, classes = _bbc(paths[0])
    elif name in ("reuters", "20ng"):
        file = loadmat(paths[0], spmatrix=False)
        counts, classes = sparse.csr_array(file["fea"], dtype=float), file["gnd"].ravel().astype(int)
        classes = np.minimum(classes, 3) if name == "reuters" else classes  # the two largest, and the rest
    else:
        counts, classes = _cluto(paths)
    names, labels = np.unique(classes, return_inverse=True)
    return Dataset(name, counts.sorted_indices(), labels, tuple(map(str, names)), None, "text", name)
