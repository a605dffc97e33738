"""A table's features as arrays."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from occ.geometry import Rows
from occ.geometry.copies import row_groups
from occ.steps import step

_BY_ROW = (
    "numbers",
    "codes",
    "counts",
    "texts",
    "embeddings",
    "strays",
    "times",
    "given",
    "changes",
    "window",
    "unrest",
    "design",
)


@step("sample_rows", learnt="numbers codes")
@dataclass(frozen=True)
class Features:
    """`numbers` are NaN where blank. `codes` index `levels`, with a column for each category."""

    numbers: np.ndarray
    codes: np.ndarray
    _: KW_ONLY
    names: tuple[str, ...] = ()  # of the numbers, then the categories
    levels: tuple[tuple[str, ...], ...] = ()  # the known ones, then any new ones; "" is blank
    texts: Any = None
    embeddings: Any = None
    counts: Any = None  # of `terms`, damped
    terms: tuple[str, ...] = ()
    are_counts: bool = True  # and not weights already
    strays: Any = None  # for each row, "" or why it is an alarm whatever its score
    times: Any = None
    # A timeline may replace a number by its "change" or by its "rhythm"'s residual. `given` then holds the cells.
    treatments: tuple[str, ...] = ()
    given: Any = None
    changes: Any = None
    window: Any = None  # the mean of the last few rows
    unrest: Any = None  # and the mean size of their changes
    design: Any = None  # finite standardised numbers, then 0/1 levels
    origin: Any = None  # where a raw zero lies in each of the design's numbers
    known_bad: "Features | None" = None

    @classmethod
    def of_matrix(cls, rows: Rows, are_terms: bool = False) -> Self:
        nothing = np.empty((rows.shape[0], 0), np.int64)
        if are_terms:
            return cls(nothing.astype(float), nothing, counts=sparse.csr_array(rows), are_counts=False)
        return cls(nothing if sparse.issparse(rows) else rows, nothing, design=rows, origin=np.zeros(rows.shape[1]))

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: np.ndarray | slice) -> Self:
        return replace(self, **{name: part[rows] for name in _BY_ROW if (part := getattr(self, name)) is not None})

    def knowing(self, bad: "Features | None") -> Self:
        return replace(self, known_bad=bad)

    def has_terms(self) -> np.ndarray:
        return np.zeros(len(self), bool) if self.counts is None else np.diff(self.counts.indptr) > 0

    def is_blank(self) -> np.ndarray:
        blank = np.isnan(self.numbers).all(axis=1) & ~self.has_terms()
        for codes, levels in zip(self.codes.T, self.levels, strict=True):
            blank &= codes == (levels.index("") if "" in levels else -1)
        return blank

    def copy_groups(self) -> np.ndarray:
        texts = self.counts if self.texts is None else np.unique(self.texts, return_inverse=True)[1][:, None]
        return row_groups(self.numbers, self.codes, *([] if texts is None else [texts]))
