"""A watched folder's settings, and which of its files are new and whole. It is quick, as most passes find none."""

import time
import tomllib
from fnmatch import fnmatch
from pathlib import PurePosixPath
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from occ.errors import OccError
from occ.seeds import digest
from occ.workflows.watch_records import RESULTS, Records
from occ.workflows.watched_folder import Entry, Folder

SETTINGS = "watch.toml"
_NOT_DATA = (".occ", ".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "~", "thumbs.db", "desktop.ini")
_IN_LINES = (".csv", ".tsv", ".tab", ".psv", ".jsonl", ".ndjson", ".txt", ".log", ".data", ".dat", "")


class WatchSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    model: str
    pattern: str = "*"
    false_alarm_rate: float | None = Field(None, gt=0, le=0.5)
    quiet_seconds: float = Field(60, ge=0)
    patience_seconds: float = Field(900, ge=0)
    encoding: str | None = None
    decimal: Literal["point", "comma"] | None = None
    sheet: str | None = None


def settings_of(folder: Folder) -> WatchSettings:
    example = 'model = "models:/NAME@ALIAS"'
    if folder.entry(SETTINGS) is None:
        raise OccError(f"{folder} has no {SETTINGS}. Add one that names its model, such as {example}.")
    try:
        return WatchSettings(**tomllib.loads(folder.read(SETTINGS).decode("utf-8-sig")))
    except ValidationError as error:
        faults = "; ".join(f"{each['loc'][0]}: {each['msg'].lower()}" for each in error.errors())
        known = ", ".join(WatchSettings.model_fields)
        raise OccError(f"{folder}/{SETTINGS} is wrong ({faults}). Its settings are {known}.") from None
    except ValueError as error:
        raise OccError(f"{folder}/{SETTINGS} is not TOML ({error}). Write lines such as {example}.") from None


def stamp_of(entry: Entry) -> str:
    return digest(*vars(entry).values())


def is_in_lines(entry: Entry) -> bool:
    """A file of lines shows by its last byte whether it was cut. Any other kind shows it by being unreadable."""
    return PurePosixPath(entry.name).suffix.lower() in _IN_LINES


def may_be_unfinished(folder: Folder, entry: Entry, settings: WatchSettings) -> bool:
    return folder.shows_parts and time.time() - entry.arrived < settings.patience_seconds


def _is_data(name: str, settings: WatchSettings) -> bool:
    is_hidden = any(part.startswith((".", "_", "~$")) for part in name.split("/"))
    return not (is_hidden or name == SETTINGS or name.lower().endswith(_NOT_DATA)) and fnmatch(name, settings.pattern)


def _is_whole(folder: Folder, entry: Entry, settings: WatchSettings) -> bool:
    if not folder.shows_parts:
        return True
    if time.time() - entry.arrived < settings.quiet_seconds:
        return False
    try:
        is_cut = is_in_lines(entry) and not folder.read(entry.name, last=4).rstrip(b"\0").endswith((b"\n", b"\r"))
    except OSError:  # its writer may hold it
        is_cut = True
    return not (is_cut and may_be_unfinished(folder, entry, settings))


def arrivals(records: Records, settings: WatchSettings) -> tuple[list[Entry], list[Entry]]:
    """The new files that are whole, the oldest first, and those that may still be being written."""
    folder, whole, waiting = records.folder, list[Entry](), list[Entry]()
    for entry in folder.entries(without=RESULTS):
        if _is_data(entry.name, settings) and stamp_of(entry) not in records.stamps:
            (whole if _is_whole(folder, entry, settings) else waiting).append(entry)
    return sorted(whole, key=lambda entry: (entry.modified, entry.name)), waiting


def has_work(folder: Folder) -> bool:
    """A folder that is set up wrongly counts, so that its own task says what is wrong."""
    try:
        records = Records(folder)
        return bool(records.lacking("logged") or records.lacking("told") or arrivals(records, settings_of(folder))[0])
    except (OccError, OSError):
        return True
