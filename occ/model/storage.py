"""The model file: a zip of plain arrays and one JSON document. Loading it runs no code from the file."""

import dataclasses
import io
import json
import zipfile
import zlib
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from occ import __version__
from occ.data.roles import Column
from occ.data.tables import FileForm
from occ.data.tables.sources import checked_zip
from occ.detectors import Auto
from occ.errors import OccError
from occ.files import atomic_file
from occ.model.fitted import Model, Suspect, Training
from occ.model.novelty import Novelty
from occ.model.profile import Profile
from occ.model.schema import Rows, Schema
from occ.model.scorer import Nearest, Scorer, View
from occ.model.training import Settings

FORMAT_VERSION = 1
_PARTS = (Column, FileForm, Model, Nearest, Novelty, Profile, Rows, Schema, Scorer, Settings, Suspect, Training, View)
_CLASSES = {part.__name__: part for part in _PARTS}
_CHECK_ROWS = 8


def _versions() -> dict[str, str]:
    return {"occ": __version__} | {name: version(name) for name in ("numpy", "scipy", "scikit-learn")}


def _pack(value: Any, arrays: list[np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, Auto):
        return {"auto": _pack({name: np.asarray(array) for name, array in value.to_arrays().items()}, arrays)}
    if sparse.issparse(value):
        return {"sparse": _pack((value.data, value.indices, value.indptr, value.shape), arrays)}
    if isinstance(value, _PARTS):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {type(value).__name__: _pack(fields, arrays)}
    if isinstance(value, dict):
        return {"dict": {key: _pack(item, arrays) for key, item in value.items()}}
    if isinstance(value, tuple):
        return [_pack(item, arrays) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _unpack(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return tuple(_unpack(item, archive) for item in value)
    if not isinstance(value, dict):
        return value
    [(kind, content)] = value.items()
    if kind == "array":
        return np.load(io.BytesIO(archive.read(f"{content}.npy")), allow_pickle=False)
    if kind == "dict":
        return {key: _unpack(item, archive) for key, item in content.items()}
    content = _unpack(content, archive)
    if kind == "sparse":
        matrix = sparse.csr_array(content[:3], shape=content[3])
        matrix.check_format()
        return matrix
    return Auto.from_arrays(content) if kind == "auto" else _CLASSES[kind](**content)


def _check_rows(model: Model) -> Rows:
    """Training rows, every other one pushed away from the centre, with made-up term counts."""
    rows = model.profile.reference.take(np.arange(_CHECK_ROWS) % len(model.profile.reference))
    random = np.random.default_rng(0)
    pushes = random.normal(0, 3, rows.numbers.shape) * (np.arange(_CHECK_ROWS) % 2)[:, None]
    terms = len(model.schema.vocabulary)
    counts = sparse.csr_array(1.0 * (random.random((_CHECK_ROWS, terms)) < 20 / (1 + np.arange(terms))))
    numbers = rows.numbers + pushes * model.profile.scale[: pushes.shape[1]]
    return dataclasses.replace(rows, numbers=numbers, counts=counts)


def save_model(model: Model, settings: Settings, path: Path) -> None:
    arrays: list[np.ndarray] = []
    rows = _check_rows(model)
    content = _pack((model, settings, rows, model.raw_scores(rows)[0]), arrays)
    document = {"format": FORMAT_VERSION, "versions": _versions(), "content": content}
    with atomic_file(path) as scratch, zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        file.writestr("model.json", json.dumps(document))
        for at, array in enumerate(arrays):
            with file.open(f"{at}.npy", "w") as entry:
                np.save(entry, array, allow_pickle=False)


def _refusal(path: Path, problem: str, saved: dict[str, str]) -> OccError:
    then, now = (", ".join(f"{name} {number}" for name, number in v.items()) for v in (saved, _versions()))
    return OccError(
        f"{path} {problem}. It was saved with {then}; this is {now}. Fit it again, or install those versions."
    )


def load_model(path: Path) -> tuple[Model, Settings]:
    if not path.is_file():
        raise OccError(f"There is no model file at {path}. Make one with: occ fit FILE -o {path}")
    try:
        with checked_zip(path, path) as archive:
            document = json.loads(archive.read("model.json"))
            if document["format"] != FORMAT_VERSION:
                problem = f"has format {document['format']}, and only format {FORMAT_VERSION} can be read"
                raise _refusal(path, problem, document["versions"])
            try:
                model, settings, rows, scores = _unpack(document["content"], archive)
                same = np.allclose(model.raw_scores(rows)[0], scores, rtol=1e-5, atol=1e-5)
            except (LookupError, TypeError, ValueError, AttributeError):
                same = False
    except OccError:
        raise
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError):
        raise OccError(f"{path} is not an occ model, or is cut short or damaged. Copy or fit it again.") from None
    if not same:
        raise _refusal(path, "no longer gives the scores that it stored for its check rows", document["versions"])
    return model, settings
