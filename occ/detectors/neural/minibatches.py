"""Mini-batches of centred rows on a torch device, sparse where the rows are. Import it only to train."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from scipy import sparse

from occ.geometry.columns import Centred


def tensor(array: np.ndarray, device: Any) -> Any:
    return torch.as_tensor(array, dtype=torch.float32, device=device)


def as_array(values: Any) -> np.ndarray:
    return values.detach().cpu().numpy().astype(float)


def initial_weights(inputs: int, outputs: int, rng: np.random.Generator) -> np.ndarray:
    """The range of torch's linear layer, drawn so that neither the device nor torch's own seed matters."""
    return rng.uniform(-1, 1, (inputs, outputs)) / np.sqrt(inputs)


def dropped_out(values: Any, rate: float, rng: np.random.Generator) -> Any:
    kept = rng.random(tuple(values.shape), np.float32) >= rate
    return values * tensor(kept * np.float32(1 / (1 - rate)), values.device)


def _product(rows: Any, matrix: Any) -> Any:
    if not sparse.issparse(rows):
        return tensor(rows, matrix.device) @ matrix
    # A weighted sum of looked-up rows is the sparse product, and is several times faster than torch.sparse.
    columns, starts, values = (
        torch.as_tensor(part, device=matrix.device) for part in (rows.indices, rows.indptr[:-1], rows.data)
    )
    return torch.nn.functional.embedding_bag(columns, matrix, starts, mode="sum", per_sample_weights=values)


class Batch:
    """Z = `rows - offset`, known by its products. They carry no gradient."""

    def __init__(self, rows: Any, offset: Any, squared_length: float) -> None:
        self.count, self.squared_length = rows.shape[0], squared_length
        self._rows, self._offset = rows, offset
        self._transposed = rows.T.tocsr() if sparse.issparse(rows) else rows.T

    def times(self, matrix: Any) -> Any:
        return _product(self._rows, matrix).sub_(self._offset @ matrix)

    def transposed_times(self, matrix: Any) -> Any:
        return _product(self._transposed, matrix).addr_(self._offset, matrix.sum(dim=0), alpha=-1)


def shuffled_epochs(
    centred: Centred, epochs: int, size: int, rng: np.random.Generator, device: Any
) -> Iterator[Iterator[Batch]]:
    """Each epoch's batches. They are of even size, at most `size`, so that none is too small to normalise."""
    rows, offset, lengths = centred.rows.astype(np.float32), tensor(centred.offset, device), centred.squared_lengths()
    count = len(lengths)
    for _ in range(epochs):
        parts = np.array_split(rng.permutation(count), min(-(-count // size), count // 2))
        yield (Batch(rows[part], offset, lengths[part].sum()) for part in parts)
