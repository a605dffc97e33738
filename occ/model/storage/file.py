"""The model file: a zip of plain arrays and one JSON document. Loading it runs no code from the file."""

import io
import json
import zipfile
import zlib
from functools import cache
from importlib.metadata import version

import numpy as np

from occ import __version__
from occ.data.tables.sources import checked_zip
from occ.errors import OccError
from occ.files import Place, atomic_file
from occ.model.pipeline import Model
from occ.model.storage.checks import check_cells, check_scores, check_terms
from occ.model.storage.format1 import migrate
from occ.model.storage.packing import Packer, Unpacker

FORMAT_VERSION = 2


def _versions() -> dict[str, str]:
    return {"occ": __version__} | {name: version(name) for name in ("numpy", "scipy", "scikit-learn")}


def save_model(model: Model, path: Place) -> None:
    pack, cells = Packer(), check_cells(model)
    parts = {"model": pack(model), "check_rows": pack(cells), "check_scores": pack(check_scores(model, cells))}
    parts["check_terms"] = check_terms(model, cells)
    with atomic_file(path) as raw, zipfile.ZipFile(raw, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        file.writestr("model.json", json.dumps({"format": FORMAT_VERSION, "versions": _versions(), **parts}))
        for at, array in enumerate(pack.arrays):
            with file.open(f"{at}.npy", "w") as entry:
                np.save(entry, array, allow_pickle=False)


def load_model(path: Place) -> Model:
    if not path.is_file():
        raise OccError(f"There is no model file at {path}. Make one with: occ fit FILE -o {path}")
    try:
        with checked_zip(path, "it") as archive:
            document = json.loads(archive.read("model.json"))
            read_array = cache(lambda name: np.load(io.BytesIO(archive.read(name)), allow_pickle=False))
            if document["format"] == 1:
                model, cells, scores = migrate(document["content"], read_array)
            elif document["format"] == FORMAT_VERSION:
                model, cells, scores = map(
                    Unpacker(read_array), (document[name] for name in ("model", "check_rows", "check_scores"))
                )
            else:
                raise OccError(
                    f"it has format {document['format']}, and this occ reads up to {FORMAT_VERSION}. Upgrade occ"
                )
        slack = 0.05 if model.schema.encoder else 1e-4  # an encoder computes in single precision
        is_same = np.isclose(check_scores(model, cells), scores, rtol=slack, atol=slack) | np.isnan(scores)
        is_same &= document["format"] == 1 or document["check_terms"] == check_terms(model, cells)
    except OccError as error:
        raise OccError(f"{path} cannot be opened: {str(error).rstrip('.')}.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, RuntimeError, AttributeError):
        raise OccError(f"{path} is not an occ model, or is cut short or damaged. Copy or fit it again.") from None
    if not is_same.all():
        then, now = (", ".join(map(" ".join, each.items())) for each in (document["versions"], _versions()))
        raise OccError(
            f"{path} no longer gives the scores that it stored for its check rows. It was saved with {then}; "
            f"this is {now}. Fit it again, or install those versions."
        )
    return model
