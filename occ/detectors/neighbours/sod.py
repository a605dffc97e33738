"""Subspace outlier degree (Kriegel et al. 2009; Marques et al. 2023, section 3.2.5)."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from occ.detectors.neighbours.base import NeighbourDetector
from occ.geometry import Geometry, Queries, as_dense
from occ.geometry.jit import jit
from occ.geometry.neighbours import end_of_ties
from occ.steps import step

LOW_VARIANCE = 0.8


@step("shared_neighbours", learnt="starts holders is_last reaches overall")
class Lists(NamedTuple):
    """Who lists each training row: `holders[starts[m]:starts[m + 1]]`."""

    starts: np.ndarray
    holders: np.ndarray
    is_last: np.ndarray  # a query that enters the holder's list pushes this entry out
    reaches: np.ndarray  # the distance to the last row of each list
    overall: np.ndarray  # the mean and variance of all rows, for a row that shares too few neighbours


@jit
def _list_entries(table: tuple, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's list, itself first. An entry is 2 if a nearer query displaces it, else 1."""
    starts, rows, distances = table
    count = len(starts) - 1
    bounds = np.zeros(count + 1, np.int64)
    members, kinds = np.empty(len(rows) + count, np.int64), np.ones(len(rows) + count, np.int8)
    for i in range(count):
        used, last = bounds[i] + 1, starts[i] + k - 2
        members[used - 1] = i
        tied_within = k > 2 and distances[last - 1] == distances[last]
        for place in range(starts[i], end_of_ties(starts, distances, i, k - 1)):
            members[used] = rows[place]
            kinds[used] += distances[place] == distances[last] and not tied_within
            used += 1
        bounds[i + 1] = used
    return kinds[: bounds[-1]], members[: bounds[-1]], bounds


@jit
def _subspace_distance(query: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> float:
    limit = LOW_VARIANCE * variance.sum() / len(variance) * (1 - 1e-12)
    total, size = 0.0, 0
    for column in range(len(query)):
        inside = variance[column] < limit
        total += inside * (query[column] - mean[column]) ** 2
        size += inside
    return np.sqrt(total) / size if size else 0.0


@jit
def _degrees(
    queries: np.ndarray, squared: np.ndarray, table: tuple, first: int, rows: np.ndarray, k: int, lists: Lists
) -> np.ndarray:
    starts, near, distances = table
    count, width = rows.shape
    scores, shared = np.empty(len(queries)), np.zeros(count, np.int32)
    reference = np.empty(count + 1, np.int64)
    mean, variance = np.empty(width), np.empty(width)
    reaches = lists.reaches**2
    for i in range(len(queries)):
        row, own = squared[i], -1
        members = near[starts[first + i] : end_of_ties(starts, distances, first + i, k - 1)]
        if row[min(first + i, count - 1)] == np.inf:
            own = first + i
        for j in range(count):
            shared[j] = (own < 0) & (row[j] <= reaches[j] * (1 + 1e-12))
        for place in range(len(members) + (own >= 0)):
            member = np.int64(members[place]) if place < len(members) else own
            holders = lists.holders[lists.starts[member] : lists.starts[member + 1]]
            is_last = lists.is_last[lists.starts[member] : lists.starts[member + 1]]
            for entry in range(len(holders)):
                j = holders[entry]
                shared[j] += 1
                if is_last[entry] and own < 0 and row[j] < reaches[j] * (1 - 1e-12):
                    shared[j] -= 1
        if own >= 0:
            shared[own] = 0
        least, most = 0, k + len(members)
        while least < most:  # the k-th highest similarity
            middle, reaching = np.int32((least + most + 1) // 2), np.int32(0)
            for j in range(count):
                reaching += np.int32(shared[j] >= middle)
            least, most = (int(middle), most) if reaching >= k else (least, int(middle) - 1)
        if least == 0:
            scores[i] = _subspace_distance(queries[i], lists.overall[0], lists.overall[1])
            continue
        size = 0
        for j in range(count):
            reference[size] = j
            size += shared[j] >= least
        mean[:], variance[:] = 0.0, 0.0
        origin = rows[reference[0]]
        for j in reference[:size]:
            values = rows[j]
            for column in range(width):
                offset = values[column] - origin[column]
                mean[column] += offset
                variance[column] += offset * offset
        for column in range(width):
            variance[column] = variance[column] / size - (mean[column] / size) ** 2
            mean[column] = origin[column] + mean[column] / size
        scores[i] = _subspace_distance(queries[i], mean, variance)
    return scores


@step("sod", learnt="training_rows=geometry_ k_ lists_")
class SOD(NeighbourDetector):
    """The distance to the mean of the k rows that share most neighbours, in the columns where they agree.

    `k` counts the row itself, and ties are included. Where those rows vary alike in every column the score
    is 0, however distant the row. Copies count once.
    """

    revision = 1
    collapses_copies = True
    min_rows = 3
    row_limit = 50_000
    whole_settings = {"k": 2}

    def __init__(self, k: int = 20, rejection: float = 0.05) -> None:
        self.k = k
        self.rejection = rejection

    def _learn(self, geometry: Geometry) -> None:
        rows, table = geometry.dense, geometry.itself.neighbours(self.k_)
        listed = sparse.csr_array(_list_entries(table.parts, self.k_), (len(rows), len(rows))).tocsc()
        self.lists_ = Lists(
            listed.indptr.astype(np.int64),
            listed.indices.astype(np.uint32),
            listed.data == 2,
            table.kth_distance(self.k_ - 1),
            geometry.memo("moments", lambda: np.array([rows.mean(axis=0), rows.var(axis=0)])),
        )

    @classmethod
    def _scores_together(cls, models: Sequence[Self], queries: Queries) -> np.ndarray:
        scores = np.empty((len(models), queries.count))
        table, rows = queries.neighbours(max(model.k_ for model in models)).parts, queries.geometry.dense
        for part, squared in queries.blocks():
            block = np.array(as_dense(queries.rows[part]))
            for position, model in enumerate(models):
                scores[position, part] = _degrees(block, squared, table, part.start, rows, model.k_, model.lists_)
        return scores
