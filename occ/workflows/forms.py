"""What an Airflow form may ask for: presets, and files under two configured folders. It never names code."""

from collections.abc import Mapping
from typing import Any

from occ.errors import OccError, unknown_name
from occ.files import ObjectPath, Place, configured, is_within, place, store, store_place
from occ.study.spec import DetectorSpec, StudySpec, load_spec, preset_names

LIST_FIELDS = ("datasets", "detectors", "criteria", "scenarios")


def comma_list(text: str | None) -> list[str] | None:
    return None if text is None else [part.strip() for part in text.split(",") if part.strip()]


def form_place(kind: str) -> Place:
    """The folder of "specs" or of "files": OCC_SPECS or OCC_FILES, else that name under OCC_STORE. Nothing is made."""
    return configured(f"OCC_{kind.upper()}") or store_place() / kind


def form_folder(kind: str) -> Place:
    return configured(f"OCC_{kind.upper()}") or store(kind)


def _inside(kind: str, name: str | Place) -> Place:
    folder = form_folder(kind)
    if "\0" in str(name) or (path := place(name, folder).resolve()) == folder or not is_within(path, folder):
        raise OccError(f"{str(name)!r} is not inside {folder}. Put it there, and give its path from that folder.")
    return path


def input_path(name: str) -> Place:
    path = _inside("files", name)
    if not path.exists():
        raise OccError(f"There is no {name!r} in {form_folder('files')}. Put it there, or correct the name.")
    for entry in path.rglob("*"):  # a folder of documents may hold links that lead out
        _inside("files", entry)
    return path


def output_path(name: str, suffix: str, replace: bool) -> Place:
    path = _inside("files", name)
    if path.suffix != suffix:
        raise OccError(f"The name {name!r} must end in {suffix}.")
    if path.exists() and not replace:
        raise OccError(f"{name!r} exists in {form_folder('files')}. Choose another name, or turn on Replace.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def study_choices() -> list[str]:
    return preset_names() + sorted(path.name for path in form_place("specs").glob("*.toml"))


def study_offer() -> dict[str, Any]:
    """The schema of the form's field. A DAG must parse while the store is down, so specs there are typed by name."""
    if isinstance(form_place("specs"), ObjectPath):
        return {"examples": preset_names()}
    return {"enum": study_choices()}


def spec_from_form(fields: Mapping[str, Any]) -> StudySpec:
    """Fields left empty keep the study's own values."""
    from occ.study.plan import check_detector

    def check_entry(entry: DetectorSpec) -> None:
        if entry.folder is not None:  # only a preset's `source` has none
            raise OccError(f"It imports {entry.source}, and a form may not name code. Run it with `occ run`.")
        check_detector(entry)

    study = fields["study"]
    if study not in study_choices():
        raise unknown_name("study", study, study_choices())
    overrides: dict[str, Any] = {name: comma_list(fields.get(name) or None) for name in LIST_FIELDS}
    overrides |= {name: fields.get(name) or None for name in ("name", "repeats", "skip_unavailable")}
    return load_spec(study if study in preset_names() else _inside("specs", study), check_entry, **overrides)
