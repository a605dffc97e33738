"""A model as MLflow serves it: the file, occ's own code, what that needs, a signature and an example."""

import re
from importlib.metadata import requires, version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import occ
from occ.data.roles import FEATURE_ROLES, RESULT_COLUMNS, Column
from occ.data.tables import cells
from occ.model.pipeline import Model
from occ.model.storage.checks import check_cells

_MODULES_WITH_TORCH = ("occ.detectors.neural", "occ.detectors.trees.kurtosis_iforest")


def requirements(model: Model) -> list[str]:
    """occ is not among them. Its code travels with the model, and no index has this project under any name."""
    names = [re.split(r"[^\w.-]", line)[0] for line in requires("occ-lab") or () if ";" not in line]
    members = (each for judge in model.judges for ensemble in judge.ensembles for each in ensemble.members)
    is_deep = any(type(member.detector).__module__.startswith(_MODULES_WITH_TORCH) for member in members)
    names += ["torch"] * bool((is_deep or model.schema.encoder) and find_spec("torch"))
    names += ["sentence-transformers", "transformers"] * bool(model.schema.encoder)
    return [f"{name}=={version(name).partition('+')[0]}" for name in names]


def _is_spelt_as_a_code(level: str) -> bool:
    """Such as 01234, 1.10 or 4E5, which a parser of numbers would turn into another level."""
    try:
        return cells.level_spelling(repr(float(level))) != level
    except ValueError:
        return False


def _must_be_text(model: Model, column: Column) -> bool:
    levels = dict(zip(model.schema.level_names, model.schema.levels, strict=True)).get(column.name, ())
    return column.role == "text" or any(map(_is_spelt_as_a_code, levels))


def _signature(model: Model) -> Any:
    """Most columns are `any`, since MLflow refuses a cell of another type, which occ would read or flag."""
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, Schema

    inputs = [
        ColSpec("string" if _must_be_text(model, each) else AnyType(), each.name, each.role in FEATURE_ROLES)
        for each in (model.schema.of_role("text") if model.schema.takes_documents else model.schema.columns)
    ]
    outputs = map(ColSpec, ("double", "double", "boolean", "string"), RESULT_COLUMNS)
    return ModelSignature(Schema(inputs), Schema(list(outputs)))


def package(model: Model, model_file: Path, folder: Path) -> None:
    import pandas as pd
    from mlflow import pyfunc

    example = pd.DataFrame(check_cells(model)).iloc[:6:2]  # the rows that are not pushed off the centre
    for column in model.schema.of_role("number"):
        example[column.name] = example[column.name].astype(str if column.length else float)
    pyfunc.save_model(
        str(folder),
        python_model=str(Path(__file__).with_name("served_model.py")),
        artifacts={"model": str(model_file.resolve())},
        code_paths=[str(Path(occ.__file__).parent)],
        signature=_signature(model),
        input_example=example,
        pip_requirements=requirements(model),
    )
