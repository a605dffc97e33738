"""A model by the name that a user gives it: a file, or a version in MLflow's registry."""

import hashlib
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from occ.errors import OccError
from occ.files import Place, place
from occ.model.estimator import AutoOneClass, estimator_of
from occ.model.pipeline import Model
from occ.model.storage import load_model
from occ.tracking.registry import PREFIX, fetch_model


@dataclass(frozen=True)
class NamedModel:
    """`digest` is the start of the file's SHA-256. It is also the `version` of a model that is not registered."""

    model: Model
    name: str
    version: str
    digest: str

    @property
    def label(self) -> str:
        return self.name if self.name.endswith(f"/{self.version}") else f"{self.name} (version {self.version})"


def is_registered(name: str | Place) -> bool:
    return str(name).startswith(PREFIX)


def file_digest(path: Place) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def model_digest(path: Place) -> str:
    return file_digest(path)[:12]


def open_model(name: str | Place) -> NamedModel:
    if not is_registered(name):
        model, digest = load_model(file := place(name)), model_digest(file)
        return NamedModel(model, file.name, digest, digest)
    with tempfile.TemporaryDirectory() as scratch:
        path, version = fetch_model(str(name), Path(scratch))
        try:
            return replace(open_model(path), name=str(name), version=version)
        except OccError as error:
            raise OccError(str(error).replace(str(path), str(name))) from None


def load(path: str | Place) -> AutoOneClass:
    """A model saved by `occ fit` or `AutoOneClass.save`, or registered as models:/NAME/1 or models:/NAME@ALIAS."""
    return estimator_of(open_model(path).model)
