"""Declared steps to JSON and plain arrays, and back. Unpacking builds nothing that is not in `occ.steps.KINDS`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from occ.detectors import External
from occ.errors import OccError
from occ.steps import KIND_OF, KINDS


def check_storable(value: Any) -> None:
    if type(value) not in KIND_OF:
        name = type(value.estimator if isinstance(value, External) else value).__name__
        raise OccError(
            f"{name} cannot be saved in a model file: only a pickle could hold it, and loading a pickle runs code. "
            "Use built-in detectors, or use this one from Python without saving it."
        )


class Packer:
    """Whatever is shared is written once, and has an `id` that later uses refer to."""

    def __init__(self) -> None:
        self.arrays: list[np.ndarray] = []
        self._seen: dict[int, tuple[Any, dict[str, Any]]] = {}

    def __call__(self, value: Any) -> Any:
        if value is None or isinstance(value, str | int | float | np.generic):
            return value.item() if isinstance(value, np.generic) else value
        if isinstance(value, dict):
            return {"entries": {key: self(item) for key, item in value.items()}}
        if type(value) in (tuple, list):
            return list(map(self, value))
        if id(value) in self._seen:
            packed = self._seen[id(value)][1]
            return (
                packed if "array" in packed else {"same_as": packed.setdefault("id", list(self._seen).index(id(value)))}
            )
        self._seen[id(value)] = value, (packed := {})
        if isinstance(value, np.ndarray):
            self.arrays.append(value)
            packed["array"] = f"{len(self.arrays) - 1}.npy"
        elif sparse.issparse(value):
            packed["sparse_rows"] = self([value.data, value.indices, value.indptr, value.shape])
        else:
            check_storable(value)
            kind = KIND_OF[type(value)]
            packed |= {"kind": kind.name, "version": kind.version}
            for group, fields in (("constants", kind.constants), ("learnt", kind.learnt)):
                packed[group] = {name: self(getattr(value, attribute)) for name, attribute in fields.items()}
        return packed


class Unpacker:
    def __init__(self, read_array: Callable[[str], np.ndarray]) -> None:
        self._read_array, self._shared = read_array, dict[int, Any]()

    def __call__(self, value: Any) -> Any:
        if not isinstance(value, dict):
            return tuple(map(self, value)) if isinstance(value, list) else value
        if "entries" in value:
            return {key: self(item) for key, item in value["entries"].items()}
        if "array" in value:
            return self._read_array(value["array"])
        if "same_as" in value:
            return self._shared[value["same_as"]]
        self._shared[value.get("id", -1)] = made = (
            self._step(value) if "kind" in value else sparse_rows(*self(value["sparse_rows"]))
        )
        return made

    def _step(self, value: dict[str, Any]) -> Any:
        kind = KINDS.get(value["kind"])
        if kind is None or value["version"] != kind.version:
            raise OccError(
                f"it holds a step that this occ lacks ({value['kind']!r}, version {value['version']}). Upgrade occ"
            )
        fields = {kind.constants[name]: self(item) for name, item in value["constants"].items()}
        fields |= {kind.learnt[name]: self(item) for name, item in value["learnt"].items()}
        return built(kind.maker, **fields)


def built(maker: type, **fields: Any) -> Any:
    """A fitted step, from its constructor's arguments and its attributes that end in "_"."""
    made = maker(**{name: value for name, value in fields.items() if not name.endswith("_")})
    for name in (name for name in fields if name.endswith("_")):
        setattr(made, name, fields[name])
    return made


def sparse_rows(data: np.ndarray, indices: np.ndarray, starts: np.ndarray, shape: Any) -> sparse.csr_array:
    rows = sparse.csr_array((data, indices, starts), shape=tuple(shape))
    rows.check_format()
    return rows
