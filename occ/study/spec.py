"""What a study is to run: a preset or a TOML file, checked before any work starts."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from occ.errors import OccError, unknown_name
from occ.files import NAME_PATTERN, checked_name

PRESETS = Path(__file__).with_name("presets")

Scenario = Literal["type1", "type2", "type3", "text_multi", "text_single", "text_semi"]
Criterion = Literal["sds", "perturbation", "uniform", "cv", "fixed"]
Count = Annotated[int, Field(ge=1, strict=True)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class DetectorSpec(_Strict):
    """`name` labels the results. The method is `base` (an id), or `source` (module:Class), or else the name."""

    name: Annotated[str, Field(pattern=r"^(pyod:)?" + NAME_PATTERN[1:])]
    base: str | None = None
    source: str | None = None
    settings: dict[str, Any] = {}
    space: dict[str, list[Any] | dict[str, Any]] = {}
    trials: Count | None = None
    standardise: bool = False
    view: str | None = None  # of the training rows, as the pipeline has it
    criteria: list[Criterion] | None = None  # in place of the study's
    repeats: Count | None = None  # at most this many of the study's
    in_ensembles: bool = True

    @property
    def is_pipeline(self) -> bool:
        return self.source is None and (self.base or self.name) == "occ_fit"


class StudySpec(_Strict):
    name: str
    description: str = ""
    datasets: Annotated[list[str], Field(min_length=1)]
    detectors: Annotated[list[DetectorSpec], Field(min_length=1)]
    scenarios: Annotated[list[Scenario], Field(min_length=1)] = ["type1"]
    criteria: Annotated[list[Criterion], Field(min_length=1)] = ["sds"]
    repeats: Annotated[Count, Field(le=1000)] = 1
    seed: int = 0
    folds: Annotated[Count, Field(ge=2)] = 10
    perturbed_copies: Count = 10
    uniform_objects: Count = 100_000
    grid_values: Annotated[Count, Field(ge=2)] | None = None  # thins each built-in grid to this many values
    max_tasks: Count | None = None  # for each dataset and scenario
    unit_seconds: Annotated[float, Field(gt=0)] = 6 * 3600
    unit_gigabytes: Annotated[float, Field(gt=0)] = 8

    @field_validator("detectors", mode="before")
    @classmethod
    def _names_stand_for_tables(cls, entries: Any) -> Any:
        if not isinstance(entries, list):
            return entries
        return [{"name": entry} if isinstance(entry, str) else entry for entry in entries]

    @field_validator("detectors")
    @classmethod
    def _names_differ(cls, entries: list[DetectorSpec]) -> list[DetectorSpec]:
        names = ["rrf_all", "rrf_selected"] + [entry.name for entry in entries]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"the name {name!r} is taken; give each detector its own")
        return entries

    def criteria_of(self, detector: DetectorSpec) -> list[Criterion]:
        """In a fixed order, with `cv` first, since the others reuse what its folds measure."""
        return sorted(set(detector.criteria or self.criteria), key=lambda name: (name != "cv", name))

    def detector(self, name: str) -> DetectorSpec:
        return next(entry for entry in self.detectors if entry.name == name)


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))


def load_spec(study: str | Path, **overrides: Any) -> StudySpec:
    """A preset by name, or a TOML file by path. Overrides that are None are left alone."""
    path = PRESETS / f"{study}.toml" if study in preset_names() else Path(study)
    if not path.is_file():
        if path.suffix:
            raise OccError(f"There is no file {path}. Give a TOML file or a preset: {', '.join(preset_names())}.")
        raise unknown_name("preset", str(study), preset_names())
    try:
        fields = {"name": path.stem} | tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise OccError(f"{path} is not valid TOML in UTF-8: {error}.") from error
    given = {name: value for name, value in overrides.items() if value is not None}
    if changed := [name for name in given if name != "name"]:
        given["description"] = f"From {path.stem}, with other {', '.join(changed)}."
    if "detectors" in given:
        tables = {entry.get("name"): entry for entry in fields.get("detectors", []) if isinstance(entry, dict)}
        given["detectors"] = [tables.get(name, name) for name in dict.fromkeys(given["detectors"])]
    try:
        spec = StudySpec.model_validate(fields | given)
    except ValidationError as error:
        raise _explained(error, str(study)) from None
    checked_name("study", spec.name)
    return spec


def _explained(error: ValidationError, study: str) -> OccError:
    problem = min(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden")
    field = ".".join(part for part in problem["loc"] if isinstance(part, str))
    if problem["type"] == "extra_forbidden":
        known = (StudySpec if len(problem["loc"]) == 1 else DetectorSpec).model_fields
        return OccError(f"{study}: {unknown_name('field', str(problem['loc'][-1]), known)}")
    if problem["type"] == "missing":
        return OccError(f"{study}: the field {field!r} is missing. Add it.")
    found = "" if isinstance(problem["input"], dict | list) else f", not {problem['input']!r}"
    return OccError(f"{study}: {field}: {problem['msg'].removeprefix('Value error, ')}{found}.")
