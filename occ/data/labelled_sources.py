"""The forms in which labelled data are published, each read into a table."""

import re
import socket
import zipfile
import zlib
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from occ.data.tables import ReadOptions, Table, cells, documents, read_table, table_from_columns, table_from_frame
from occ.data.tables.delimited import open_text
from occ.data.tables.structured import check_unpacked_size
from occ.data.tables.table import listed
from occ.errors import OccError

MAX_CELLS = 250_000_000
MAX_DOCUMENTS = 1_000_000
_NETWORK_SECONDS = 60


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


def _read_arff(path: Path, options: ReadOptions) -> Source:
    import arff

    with open_text(path, options.encoding) as stream:
        # The library has no date type; as text, dates are recognised later.
        text = re.sub(r"(?im)^(\s*@attribute\s+.+?\s)date\b.*$", r"\1string", stream.read())
    try:
        content = arff.loads(text)
    except (arff.ArffException, ValueError, IndexError) as error:
        raise OccError(f"{path} cannot be read as ARFF: {error} Correct that line.") from None
    if not content["data"]:
        raise OccError(f"{path} has no rows below @data. Export it again, with its rows.")
    columns = [cells.column_of(column) for column in zip(*content["data"], strict=True)]
    table = table_from_columns([name for name, _ in content["attributes"]], columns, str(path))
    declared = zip(table.columns, content["attributes"], strict=True)
    return Source(table, roles={name: "category" for name, (_, kind) in declared if isinstance(kind, list)})


def _stored_arrays(path: Path) -> dict[str, Any]:
    """Only X and y, in either letter case."""
    if path.suffix.lower() == ".npz":
        check_unpacked_size(path)
        with path.open("rb") as raw, np.load(raw, allow_pickle=False) as stored:
            return {name.lower(): stored[name] for name in stored if name.lower() in ("x", "y")}
    import h5py
    from scipy.io import loadmat, whosmat

    if h5py.is_hdf5(path):  # MATLAB 7.3, which stores its matrices transposed
        with h5py.File(path) as file:
            found = {name: item for name, item in file.items() if name.lower() in ("x", "y")}
            for item in found.values():
                check_cells(item.shape, path)
            return {name.lower(): item[()].T for name, item in found.items()}
    shapes = {name: shape for name, shape, _ in whosmat(path) if name.lower() in ("x", "y")}
    for shape in shapes.values():
        check_cells(shape, path)
    stored = loadmat(path, variable_names=list(shapes), spmatrix=False)
    return {name.lower(): stored[name] for name in shapes}


def _read_arrays(path: Path, options: ReadOptions) -> Source:
    from scipy.io.matlab import MatReadError

    try:
        arrays = _stored_arrays(path)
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
    columns = [*map(pa.array, X.T.astype(float)), pa.array(labels, from_pandas=True)]
    inlier_class = "0" if set(labels.tolist()) == {0, 1} else None
    return Source(
        table_from_columns([*names, "y"], columns, str(path)), "y", dict.fromkeys(names, "number"), inlier_class
    )


def _zipped_documents(path: Path, options: ReadOptions) -> Table:
    """Read in memory: nothing is unpacked, so no entry can be written anywhere."""
    try:
        check_unpacked_size(path)
        with zipfile.ZipFile(path) as archive:
            files = {PurePosixPath(e.filename.replace("\\", "/")): e for e in archive.infolist() if not e.is_dir()}
            if len(files) > MAX_DOCUMENTS:
                raise OccError(f"{path} holds {len(files):,} files; the limit is {MAX_DOCUMENTS:,}. Add a sample.")
            for name in files:
                if name.is_absolute() or ".." in name.parts:
                    raise OccError(f"{path} holds {str(name)!r}, which points outside the archive. Zip it again.")
            names, notes = documents.choose_documents(files, path)
            for name in names:
                documents.check_document_size(f"{name} in {path}", files[name].file_size)
            texts = [documents.decode_document(archive.read(files[name]), options.encoding) for name in names]
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise OccError(f"{path} cannot be read as a zip archive ({error}). Zip it again.") from None
    return documents.document_table([str(name) for name in names], texts, str(path)).noting(*notes)


def _by_class_folder(table: Table) -> Source:
    """The classes are the first level at which there is more than one folder."""
    paths = [str(name).split("/") for name in table.row_labels()]
    for depth in range(max(map(len, paths)) - 1):
        classes = [parts[depth] if len(parts) > depth + 1 else None for parts in paths]
        if len(set(classes) - {None}) > 1:
            columns = {"text": table.columns["text"], "class": cells.column_of(classes)}
            return Source(replace(table, columns=columns, is_documents=False), "class", {"text": "text"})
    raise OccError(f"{table.source} has only one class. Put each class's text files in a folder of its own.")


def read_uci(identifier: str) -> Source:
    import ucimlrepo

    if not re.fullmatch("[1-9][0-9]{0,8}", identifier):
        raise OccError(f"A UCI dataset is named by its number, as in uci:53, not {identifier!r}.")
    # The library sets no time limit of its own.
    before = socket.getdefaulttimeout()
    socket.setdefaulttimeout(_NETWORK_SECONDS)
    try:
        found = ucimlrepo.fetch_ucirepo(id=int(identifier))
    except ucimlrepo.fetch.DatasetNotFoundError:
        raise OccError(
            f"The UCI repository offers no table with id {identifier}. Check the id, or download the file and add that."
        ) from None
    except (OSError, ValueError, KeyError) as error:
        raise OccError(
            f"Cannot fetch UCI dataset {identifier} ({error}). Check the network, or download the file and add that."
        ) from None
    finally:
        socket.setdefaulttimeout(before)
    table = table_from_frame(found.data.original, f"UCI dataset {identifier}")
    roles, targets = {}, []
    for variable in found.variables.to_dict("records"):
        if variable["role"] != "Feature":
            roles[variable["name"]] = "ignore"
        elif variable.get("type") in ("Categorical", "Binary"):
            roles[variable["name"]] = "category"
        if variable["role"] == "Target":
            targets.append(variable["name"])
    if len(targets) > 1:
        table = table.noting(f"Its targets are {listed(targets)}; --label chooses among them.")
    return Source(table, targets[0] if targets else None, roles)


def read_source(path: Path, options: ReadOptions) -> Source:
    suffix = path.suffix.lower() if path.is_file() else None
    if suffix == ".arff":
        return _read_arff(path, options)
    if suffix in (".npz", ".mat"):
        return _read_arrays(path, options)
    table = _zipped_documents(path, options) if suffix == ".zip" else read_table(path, options)
    return _by_class_folder(table) if table.is_documents else Source(table)
