"""What a watched folder remembers, in `scored/records`. CONTENT is a hash of a file's name and bytes.

    NUMBER-CONTENT.json      the record of a scored file. Writing it is what makes the file scored
    NUMBER-CONTENT.logged    MLflow has it. This holds the address of its page
    NUMBER-CONTENT.told      its alert, if it has one, has been handed over
    STAMP-CONTENT.seen       the content of the file with that name, size and time, which need not be read again
    ATTEMPT-CONTENT.begun    scoring is under way, or was killed

One listing tells what is left to do. Each step can be repeated, so a killed pass needs no lock and no repair.
"""

import json
import re
from dataclasses import asdict
from typing import Any

from occ.errors import OccError
from occ.tracking.batches import BatchRecord
from occ.workflows.watched_folder import Folder

FORMAT_VERSION = 1
RESULTS = "scored"
_RECORDS = f"{RESULTS}/records"


class Records:
    """As they were listed when this was made, with what was written through it since. A key is NUMBER-CONTENT."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._names = {name.rpartition("/")[2] for name in folder.names(_RECORDS)}
        self.keys = sorted(name[:-5] for name in self._names if re.fullmatch(r"[0-9]{8}-[0-9a-f]+\.json", name))
        self.contents = set(map(content_of, self.keys))
        seen = (name.removesuffix(".seen") for name in self._names if name.endswith(".seen"))
        self.stamps = {key.partition("-")[0] for key in seen if content_of(key) in self.contents}

    def has(self, key: str, mark: str) -> bool:
        return f"{key}.{mark}" in self._names

    def mark(self, key: str, mark: str, text: str = "") -> None:
        self.folder.write(f"{_RECORDS}/{key}.{mark}", text.encode())
        self._names.add(f"{key}.{mark}")

    def unmark(self, key: str, mark: str) -> None:
        self.folder.delete(f"{_RECORDS}/{key}.{mark}")
        self._names.discard(f"{key}.{mark}")

    def text(self, key: str, mark: str) -> str:
        return self.folder.read(f"{_RECORDS}/{key}.{mark}").decode(errors="replace") if self.has(key, mark) else ""

    def lacking(self, mark: str) -> list[str]:
        return [key for key in self.keys if not self.has(key, mark)]

    def add(self, content: str, record: BatchRecord, history: dict[str, Any] | None) -> None:
        key = f"{number_of(self.keys[-1]) + 1 if self.keys else 1:08}-{content}"
        for mark in ("logged", "told"):  # left by a record that the user deleted
            self.unmark(key, mark)
        self.mark(key, "json", json.dumps({"format": FORMAT_VERSION, "batch": asdict(record), "history": history}))
        self.keys.append(key)
        self.contents.add(content)

    def read(self, key: str) -> tuple[BatchRecord, dict[str, Any] | None]:
        """The record, and the history as that file left it."""
        where = f"{self.folder}/{_RECORDS}/{key}.json"
        try:
            document = json.loads(self.text(key, "json"))
            if (found := document["format"]) == FORMAT_VERSION:
                return BatchRecord(**document["batch"]), document["history"]
        except (ValueError, LookupError, TypeError):
            raise OccError(f"{where} is damaged. Delete it, and its file will be scored again.") from None
        raise OccError(f"{where} has format {found}, and this occ reads up to {FORMAT_VERSION}. Upgrade occ.")


def number_of(key: str) -> int:
    return int(key.partition("-")[0])


def content_of(key: str) -> str:
    return key.partition("-")[2]
