"""The forms in which labelled data are published, each read into a table."""

import io
import json
import re
import zipfile
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from occ.data.downloads import download
from occ.data.tables import FileForm, ReadOptions, Table, as_table, read_table, table_from_columns
from occ.data.tables.sources import checked_zip, one_file
from occ.data.tables.table import plain_column
from occ.errors import OccError, Unavailable, listed
from occ.files import Place, on_disk

MAX_CELLS = 250_000_000
UCI_API = "https://archive.ics.uci.edu/api/dataset"
_ARFF_DECLARATION = re.compile(r"""(?im)^[ \t]*@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(\{.*\}|\w+).*$""")
# In Weka's format an integer is any number. The library has no dates; as text, they are recognised later.
_ARFF_TYPES = {"integer": "numeric", "date": "string"}


@dataclass(frozen=True)
class Source:
    """A table, with whatever its format declares about it."""

    table: Table
    label: str | None = None
    roles: dict[str, str] = field(default_factory=dict)
    inlier_class: str | None = None


def check_cells(shape: tuple[int, ...], source: object) -> None:
    if np.prod(shape, dtype=float) > MAX_CELLS:
        size = " by ".join(f"{length:,}" for length in shape)
        raise OccError(f"{source} makes a table of {size}; the limit is {MAX_CELLS:,} cells. Add a sample of it.")


def _read_arff(path: Place, options: ReadOptions) -> Source:
    import arff

    with one_file(path).open_text(options) as stream:
        text = _ARFF_DECLARATION.sub(
            lambda m: f"@attribute {m[1]} {_ARFF_TYPES.get(m[2].lower(), m[2])}", stream.read()
        )
    try:
        content = arff.loads(text)
    except (arff.ArffException, ValueError, IndexError) as error:
        raise OccError(f"{path} cannot be read as ARFF: {error} Correct that line.") from None
    if not content["data"]:
        raise OccError(f"{path} has no rows below @data. Export it again, with its rows.")
    columns = list(zip(*content["data"], strict=True))
    table = table_from_columns([name for name, _ in content["attributes"]], columns, str(path))
    declared = zip(table.columns, content["attributes"], strict=True)
    roles = {
        name: "category" if isinstance(kind, list) else "number" for name, (_, kind) in declared if kind != "STRING"
    }
    roles.pop(table.find("id") or "", None)  # benchmarks declare their row numbers as numeric; the values will tell
    return Source(table, roles=roles)


def _stored_arrays(path: Path, source: Place) -> dict[str, Any]:
    """Only X and y, in either letter case."""
    if path.suffix.lower() == ".npz":
        checked_zip(path, source).close()
        with path.open("rb") as raw, np.load(raw, allow_pickle=False) as stored:
            return {name.lower(): stored[name] for name in stored if name.lower() in ("x", "y")}
    import h5py
    from scipy.io import loadmat, whosmat

    if h5py.is_hdf5(path):  # MATLAB 7.3, which stores its matrices transposed
        with h5py.File(path) as file:
            found = {name: item for name, item in file.items() if name.lower() in ("x", "y")}
            for item in found.values():
                check_cells(item.shape, source)
            return {name.lower(): item[()].T for name, item in found.items()}
    shapes = {name: shape for name, shape, _ in whosmat(path) if name.lower() in ("x", "y")}
    for shape in shapes.values():
        check_cells(shape, source)
    stored = loadmat(path, variable_names=list(shapes), spmatrix=False)
    return {name.lower(): stored[name] for name in shapes}


def _read_arrays(path: Place, options: ReadOptions) -> Source:
    from scipy.io.matlab import MatReadError

    try:
        with on_disk(path) as file:
            arrays = _stored_arrays(file, path)
    except OccError:
        raise
    except (MatReadError, zipfile.BadZipFile, zlib.error, OSError, EOFError, ValueError, TypeError, AttributeError):
        raise OccError(
            f"{path} is damaged, or holds objects instead of plain arrays. Save X and y as numbers."
        ) from None
    if set(arrays) != {"x", "y"}:
        raise OccError(f"{path} must hold the arrays X (rows by columns) and y (a label for each row).")
    X, y = (array.toarray() if sparse.issparse(array) else array for array in (arrays["x"], arrays["y"]))
    if X.ndim != 2 or y.size != len(X) or X.dtype.kind not in "biuf" or y.dtype.kind not in "biufU":
        raise OccError(
            f"{path} holds X of shape {X.shape} and y of shape {y.shape}. "
            "X must be numbers, rows by columns, and y must have one label for each row."
        )
    names = [f"x{at}" for at in range(X.shape[1])]
    labels = y.ravel() if y.dtype.kind == "U" else y.ravel().astype(float)
    columns = [*X.T.astype(float), labels]
    inlier_class = "0" if set(labels.tolist()) == {0, 1} else None
    return Source(
        table_from_columns([*names, "y"], columns, str(path)), "y", dict.fromkeys(names, "number"), inlier_class
    )


def _by_class_folder(table: Table) -> Source:
    """The classes are the first level at which there is more than one folder."""
    paths = [str(name).split("/") for name in table.row_labels()]
    for depth in range(max(map(len, paths)) - 1):
        classes = [parts[depth] if len(parts) > depth + 1 else None for parts in paths]
        if len(set(classes) - {None}) > 1:
            columns = {"text": table.columns["text"], "class": plain_column(classes)}
            return Source(replace(table, columns=columns, form=FileForm()), "class", {"text": "text"})
    raise OccError(f"{table.source} has only one class. Put each class's text files in a folder of its own.")


def read_uci(identifier: str) -> Source:
    import pandas as pd

    if not re.fullmatch("[1-9][0-9]{0,8}", identifier):
        raise OccError(f"A UCI dataset is named by its number, as in uci:53, not {identifier!r}.")
    name, advice = f"UCI dataset {identifier}", "You can also download the file and add that."
    answer = download(f"{UCI_API}?id={identifier}", name, advice)
    try:
        facts = json.loads(answer)
        address = facts["data"]["data_url"] if facts["status"] == 200 else None
        is_listed = facts["status"] in (200, 404)
    except (ValueError, LookupError, TypeError):
        is_listed = False
    if not is_listed:
        raise Unavailable(f"Cannot fetch {name}: the repository gave no valid answer. Try again later. {advice}")
    if not address:
        raise OccError(f"The UCI repository offers no table with id {identifier}. Check the id. {advice}")
    content, variables = download(address, name, advice), facts["data"]["variables"]
    try:
        table = as_table(pd.read_csv(io.BytesIO(content), dtype=str)[[each["name"] for each in variables]], (), name)
        assert table is not None
    except (ValueError, KeyError):
        raise Unavailable(f"Cannot fetch {name}: {address} is not its table. Try again later. {advice}") from None
    roles, targets = {}, []
    for variable in variables:
        if variable["role"] != "Feature":
            roles[variable["name"]] = "ignore"
        elif variable.get("type") in ("Categorical", "Binary"):
            roles[variable["name"]] = "category"
        if variable["role"] == "Target":
            targets.append(variable["name"])
    if len(targets) > 1:
        table = table.noting(f"Its targets are {listed(targets)}; --label chooses among them.")
    return Source(table, targets[0] if targets else None, roles)


def read_source(path: Place, options: ReadOptions) -> Source:
    suffix = one_file(path).suffix if path.is_file() else None
    if suffix == ".arff":
        return _read_arff(path, options)
    if suffix in (".npz", ".mat"):
        return _read_arrays(path, options)
    table = read_table(path, options)
    return _by_class_folder(table) if table.form.is_documents else Source(table)
