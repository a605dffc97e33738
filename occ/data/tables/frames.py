"""Python's own tables: any data frame, records, a dict, a Series, or a list of texts. Rows count from 0."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import pyarrow as pa

from occ.data.tables.marks import with_decimal_points
from occ.data.tables.table import FileForm, Table, table_from_columns
from occ.errors import OccError


def flat(record: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    nested = (flat(v, f"{prefix}{k}.") if isinstance(v, dict) else {f"{prefix}{k}": v} for k, v in record.items())
    return {key: value for part in nested for key, value in part.items()}


def document_table(names: Sequence[Any], texts: Iterable[Any], source: str) -> Table:
    texts = [text if isinstance(text, str) else None for text in texts]
    return replace(table_from_columns(["file", "text"], [names, texts], source, 0), form=FileForm(is_documents=True))


def _is_many(values: Any) -> bool:
    return isinstance(values, list | tuple | range) or len(getattr(values, "shape", ())) > 0


def _named_columns(X: Any, names: Sequence[str]) -> list[tuple[Any, Any]] | None:
    if hasattr(X, "iloc") and X.ndim == 1 and not set(map(str, X.index)).isdisjoint(names) and X.index.dtype != int:
        X = [X.to_dict()]  # one row of a frame
    if isinstance(X, Mapping) and not all(map(_is_many, X.values())):
        X = [X]
    if isinstance(X, list | tuple) and X and all(isinstance(record, Mapping) for record in X):
        records = list(map(flat, X))
        return [(key, [record.get(key) for record in records]) for key in {k: 0 for each in records for k in each}]
    if isinstance(X, Mapping) or (hasattr(X, "iloc") and X.ndim == 2):
        return list(X.items())
    if getattr(getattr(X, "dtype", None), "names", None):
        return [(name, X[name]) for name in X.dtype.names]
    if hasattr(X, "to_frame") and (X.name in names or (X.name and not any(isinstance(item, str) for item in X))):
        return [(X.name, X.to_list())]
    X = X.collect() if hasattr(X, "collect") else X
    if hasattr(X, "__arrow_c_stream__") and hasattr(X, "columns"):
        arrow = pa.table(X).flatten()
        return list(zip(arrow.column_names, arrow.columns, strict=True))
    return None


def as_table(X: Any, names: Sequence[str] = (), source: str = "The table") -> Table | None:
    """None for an array, whose columns have no names. `names` tell a Series that is a row from one that is a column."""
    if isinstance(X, str | PathLike):
        raise OccError("Pass a list of texts or a table, not one string. For a file, use occ fit or pandas.")
    if (named := _named_columns(X, names)) is not None:
        if len({len(column) for _, column in named}) > 1:
            raise OccError(f"{source} has columns of different lengths. Give each a value for every row.")
        return with_decimal_points(table_from_columns([n for n, _ in named], [c for _, c in named], source, 0))
    is_flat = isinstance(X, list | tuple) or (len(getattr(X, "shape", ())) == 1 and not hasattr(X, "nnz"))
    return document_table(range(len(X)), X, "The list") if is_flat and any(isinstance(x, str) for x in X) else None
