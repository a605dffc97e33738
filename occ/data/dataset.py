"""A labelled dataset in memory, and its stored form."""

import hashlib
import json
import zipfile
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from occ.errors import OccError
from occ.files import Place, atomic_file

FORMAT_VERSION = 2  # format 1 had no texts


@dataclass(frozen=True)
class Dataset:
    """`rows` is a finite float64 table, or for text a CSR array of term counts, with the `texts` if there are any.

    `labels` index `classes`. With `inlier_class` None, each class takes its turn as the normal one.
    Datasets of one `source` are averaged before any ranking.
    """

    name: str
    rows: Any
    labels: np.ndarray
    classes: tuple[str, ...]
    inlier_class: str | None = None
    collection: str = "user"
    source: str = ""
    texts: tuple[str, ...] = ()

    @property
    def is_text(self) -> bool:
        return sparse.issparse(self.rows)

    def _arrays(self) -> dict[str, np.ndarray]:
        if not self.is_text:
            return {"labels": self.labels.astype(np.int64), "rows": np.ascontiguousarray(self.rows, float)}
        return {
            "labels": self.labels.astype(np.int64),
            "counts": self.rows.data.astype(float),
            "terms": self.rows.indices.astype(np.int32),
            "starts": self.rows.indptr.astype(np.int64),
        }

    @cached_property
    def digest(self) -> str:
        total = hashlib.sha256(json.dumps([self.rows.shape, self.classes]).encode())
        for array in self._arrays().values():
            total.update(array.data)
        if self.texts and self.collection != "text":  # the paper's corpora are known by their counts
            total.update(json.dumps(self.texts).encode())
        return total.hexdigest()[:32]

    def without_copies(self) -> Self:
        """As in Marques et al. 2023: a copy of a training row must not be a test row. A corpus keeps its own."""
        if self.is_text:
            return self
        first = np.sort(np.unique(np.c_[self.rows, self.labels], axis=0, return_index=True)[1])
        return replace(self, rows=self.rows[first], labels=self.labels[first])

    def save(self, path: Place) -> None:
        facts = {name: getattr(self, name) for name in ("name", "classes", "inlier_class", "collection", "source")}
        header = json.dumps({"format": FORMAT_VERSION, "shape": self.rows.shape, **facts})
        with atomic_file(path) as file:
            np.savez(
                file,
                allow_pickle=False,
                header=header,
                texts=np.frombuffer(json.dumps(self.texts).encode(), np.uint8),
                **self._arrays(),
            )

    @classmethod
    def load(cls, path: Place) -> Self:
        try:
            with path.open("rb") as file, np.load(file) as stored:
                arrays = dict(stored)
            facts = json.loads(arrays["header"].item())
        except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
            raise OccError(f"The stored dataset {path} is damaged. Delete it, and add or fetch it again.") from error
        if (version := facts.pop("format")) > FORMAT_VERSION:
            raise OccError(f"{path} has format {version}, and this occ reads up to {FORMAT_VERSION}. Upgrade occ.")
        shape = tuple(facts.pop("shape"))
        if "rows" not in arrays:
            parts = arrays["counts"], arrays["terms"], arrays["starts"].astype(np.int32)
            arrays["rows"] = sparse.csr_array(parts, shape)
        facts["texts"] = tuple(json.loads(arrays["texts"].tobytes())) if "texts" in arrays else ()
        return cls(rows=arrays["rows"], labels=arrays["labels"], **facts | {"classes": tuple(facts["classes"])})
