"""Which rows are copies of each other."""

import numpy as np

from occ.geometry.distances import Rows


def row_groups(*parts: Rows) -> np.ndarray:
    """The same number for rows that are equal in every part, counting up in order of appearance."""

    def keys(part: Rows) -> list[bytes]:
        if isinstance(part, np.ndarray):
            return [row.tobytes() for row in np.where(np.isnan(part), np.nan, part + 0.0)]
        spans = zip(part.indptr[:-1], part.indptr[1:], strict=True)
        return [part.indices[start:end].tobytes() + part.data[start:end].tobytes() for start, end in spans]

    groups: dict[tuple[bytes, ...], int] = {}
    return np.array([groups.setdefault(key, len(groups)) for key in zip(*map(keys, parts), strict=True)])
