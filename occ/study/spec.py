"""What a study is to run: a preset or a TOML file, checked before any work starts."""

import tomllib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from occ.errors import OccError, unknown_name
from occ.files import NAME_PATTERN, Place, checked_name, place
from occ.study.mistakes import Mistakes
from occ.study.scenarios import SCENARIOS, Count, SplitRules, shares_of

PRESETS = Path(__file__).with_name("presets")

Criterion = Literal["sds", "perturbation", "uniform", "cv", "fixed"]


def _as_tables(entries: Any) -> Any:
    """A detector's name stands for a table that holds only that."""
    if not isinstance(entries, list):
        return entries
    return [{"name": entry} if isinstance(entry, str) else entry for entry in entries]


def _known_scenario(name: str) -> str:
    if name not in SCENARIOS:
        raise unknown_name("scenario", name, SCENARIOS)
    return name


class DetectorSpec(BaseModel):
    """`name` labels the results. The method is `base` (an id), or `source` (module:Class), or else the name."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: Annotated[str, Field(pattern=r"^(pyod:)?" + NAME_PATTERN[1:])]
    base: str | None = None
    source: str | None = None
    folder: str | None = None  # where `source` is looked for: `load_spec` sets it for every spec but the presets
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


class StudySpec(SplitRules):
    name: Annotated[str, AfterValidator(lambda name: checked_name("study", name))]
    description: str = ""
    datasets: Annotated[list[str], Field(min_length=1)]
    detectors: Annotated[list[DetectorSpec], Field(min_length=1)]
    scenarios: Annotated[list[Annotated[str, AfterValidator(_known_scenario)]], Field(min_length=1)] = ["type1"]
    criteria: Annotated[list[Criterion], Field(min_length=1)] = ["sds"]
    repeats: Annotated[Count, Field(le=1000)] = 1
    seed: int = 0
    standardise: bool = False  # for each detector that does not say
    keep_duplicates: bool = False
    skip_unavailable: bool = False  # go on without the datasets that cannot be fetched
    alpha: Annotated[float, Field(ge=0.001, le=0.5)] = 0.05  # the report's significance level
    folds: Annotated[Count, Field(ge=2)] = 10
    perturbed_copies: Count = 10
    uniform_objects: Count = 100_000
    grid_values: Annotated[Count, Field(ge=2)] | None = None  # thins each built-in grid to this many values
    max_tasks: Count | None = None  # for each dataset and scenario
    unit_seconds: Annotated[float, Field(gt=0)] = 6 * 3600
    unit_gigabytes: Annotated[float, Field(gt=0)] = 8

    @model_validator(mode="before")
    @classmethod
    def _entries_are_whole(cls, fields: Any) -> Any:
        if not isinstance(entries := _as_tables(fields.get("detectors")), list):
            return fields
        default = {"standardise": fields.get("standardise") is True}
        return fields | {"detectors": [default | entry if isinstance(entry, dict) else entry for entry in entries]}

    @model_validator(mode="after")
    def _rules_apply(self) -> Self:
        has_cv = any("cv" in self.criteria_of(entry) for entry in self.detectors)
        for scenario in self.scenarios:
            test_share, outlier_share = shares_of(scenario, self)
            if test_share is None and (self.test_share or self.contamination):
                raise ValueError(
                    f"{scenario} scores its training rows, so it takes no test_share or contamination. "
                    "Set outlier_test_share, the share of the outliers that it hides among them"
                )
            if has_cv and outlier_share == 1:
                raise ValueError("cv tunes on the outliers that are not scored. Set outlier_test_share below 1")
        return self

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


def _listed_tables(fields: dict[str, Any]) -> list[dict[str, Any]]:
    entries = _as_tables(fields.get("detectors"))
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []


def _read_fields(study: str | Place) -> dict[str, Any]:
    """A file that `extends` a preset overrides its fields, and adds to its detectors or replaces them by name."""
    is_preset = study in preset_names()
    path = PRESETS / f"{study}.toml" if is_preset else place(study)
    if not path.is_file():
        if path.suffix:
            raise OccError(f"There is no file {path}. Give a TOML file or a preset: {', '.join(preset_names())}.")
        raise unknown_name("preset", str(study), preset_names())
    try:
        fields = {"name": path.stem} | tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise OccError(f"{path} is not valid TOML in UTF-8: {error}.") from error
    for entry in [] if is_preset else _listed_tables(fields):
        if "source" in entry:
            entry["folder"] = str(place(str(entry.get("folder", "")), path.parent).resolve())
    if (parent := fields.pop("extends", None)) is None:
        return fields
    if parent not in preset_names():
        raise OccError(f"{study}: extends: {unknown_name('preset', str(parent), preset_names())}")
    inherited, own = _read_fields(parent), _as_tables(fields.get("detectors", []))
    if isinstance(own, list):
        taken = [entry.get("name") for entry in _listed_tables(fields)]
        fields["detectors"] = [entry for entry in _listed_tables(inherited) if entry["name"] not in taken] + own
    return inherited | {"description": f"Extends the preset {parent}."} | fields


def load_spec(
    study: str | Place, check_entry: Callable[[DetectorSpec], None] | None = None, **overrides: Any
) -> StudySpec:
    """A preset by name, or a TOML file by path. Overrides that are None are left alone.

    One error names every mistake. With `check_entry`, that includes what it finds, and unknown datasets.
    """
    fields, mistakes = _read_fields(study), Mistakes()
    given = {name: value for name, value in overrides.items() if value is not None}
    if changed := [name for name in given if name not in ("name", "alpha", "skip_unavailable")]:
        given["description"] = f"From {place(study).stem}, with other {', '.join(changed)}."
    if "detectors" in given:
        tables = {str(entry.get("name")): entry for entry in _listed_tables(fields)}
        given["detectors"] = [tables.get(name, name) for name in dict.fromkeys(given["detectors"])]
    fields |= given
    try:
        spec = StudySpec.model_validate(fields)
    except ValidationError as error:
        mistakes += _explained(error)
    if check_entry:
        _check_names(fields, check_entry, mistakes)
    mistakes.raise_if_any(str(study))
    return spec


def _check_names(fields: dict[str, Any], check_entry: Callable[[DetectorSpec], None], mistakes: Mistakes) -> None:
    from occ.data.library import expand_names

    for name in fields["datasets"] if isinstance(fields.get("datasets"), list) else ():
        with mistakes.noted():
            expand_names([str(name)])
    for entry in _listed_tables(fields):
        with suppress(ValidationError), mistakes.noted():  # a table that is wrong in itself is noted already
            check_entry(DetectorSpec.model_validate(entry))


def _explained(error: ValidationError) -> Iterator[str]:
    told = set()
    for problem in sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden"):
        fields = [part for part in problem["loc"] if part in StudySpec.model_fields | DetectorSpec.model_fields]
        field, words = ".".join(map(str, fields)), problem["msg"].removeprefix("Value error, ").rstrip(".")
        if problem["type"] == "extra_forbidden":
            known = [*StudySpec.model_fields, "extends"] if len(problem["loc"]) == 1 else DetectorSpec.model_fields
            yield str(unknown_name("field", str(problem["loc"][-1]), known))
        elif problem["type"] == "missing":
            yield f"The field {field!r} is missing. Add it."
        elif problem["type"] == "value_error":
            yield f"{field}: {words}".removeprefix(": ") + "." * (not words.endswith("?"))
        elif (place := (field, repr(problem["input"]))) not in told:  # a value fails each of a union's types
            told.add(place)
            found = "" if isinstance(problem["input"], dict | list) else f", not {problem['input']!r}"
            yield f"{field}: {words}{found}."
