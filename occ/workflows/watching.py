"""One pass over a watched folder: what `occ watch` and the DAG occ_watch call."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from occ.data.tables import ReadOptions, read_chunks
from occ.errors import OccError, Unavailable, listed
from occ.files import Place, place
from occ.seeds import digest
from occ.tracking.batches import FLAGGED, PAGE, BatchRecord, extend_trend, log_batch
from occ.tracking.client import Synced, survive_outage
from occ.workflows.arrivals import WatchSettings, arrivals, is_in_lines, may_be_unfinished, settings_of, stamp_of
from occ.workflows.histories import restored, stored_form
from occ.workflows.named_models import NamedModel, file_digest, is_registered
from occ.workflows.scoring import model_for_files, score_rows
from occ.workflows.watch_records import RESULTS, Records, content_of, number_of
from occ.workflows.watched_folder import Entry, Folder, Unreadable

SCORES = "scores.csv"
_ATTEMPTS = 3

Outcome = tuple[BatchRecord, dict[str, Any] | None]  # and the history after it


def _results_of(name: str, content: str) -> str:
    return f"{RESULTS}/{name.replace('/', '_')[-50:].lstrip('.')}.{content[:8]}"


@dataclass(frozen=True)
class _Scorer:
    folder: Folder
    settings: WatchSettings
    named: NamedModel
    options: ReadOptions

    @contextmanager
    def _copy_of(self, entry: Entry) -> Iterator[Path]:
        """The bytes that are hashed are then the bytes that are scored, whatever a writer does meanwhile."""
        with tempfile.TemporaryDirectory() as scratch:
            (copy := Path(scratch, "in", PurePosixPath(entry.name).name)).parent.mkdir()
            self.folder.download(entry.name, copy)
            yield copy

    @contextmanager
    def _attempt(self, records: Records, content: str) -> Iterator[bool]:
        """False once the file has outlived its attempts, as one does that takes all the memory."""
        keys = [f"{attempt}-{content}" for attempt in range(_ATTEMPTS)]
        free = next((key for key in keys if not records.has(key, "begun")), None)
        if free:
            records.mark(free, "begun")
        try:
            yield free is not None
        finally:
            for key in keys:
                records.unmark(key, "begun")

    def first_time(self, entry: Entry) -> float:
        clock = self.named.model.schema.clock
        with suppress(Exception), self._copy_of(entry) as copy:  # scoring it will say what is wrong
            times = clock and clock.read(next(read_chunks(copy, self.options)))
            return float(times[np.isfinite(times)].min())  # type: ignore[index, arg-type]
        return np.inf

    def _broken(self, name: str, problem: str, history: dict[str, Any] | None) -> Outcome:
        named = self.named
        return BatchRecord(name, named.name, named.version, named.digest, time.time(), {}, problem), history

    def _scored(self, name: str, copy: Path, content: str, stored: dict[str, Any] | None) -> Outcome:
        model, results = self.named.model, copy.parent.parent
        before, after = restored(model, stored), restored(model, stored)
        try:
            scored = score_rows(self.named, [copy], self.options, results / SCORES, after)
            scored = replace(scored, notes=tuple(note.replace(str(copy), name) for note in scored.notes))
            scored.write_artifacts(name, results)
        except (OSError, Unavailable):  # no fault of the file's
            raise
        except Exception as error:  # whatever one file does, the others are scored
            words = str(error) if isinstance(error, OccError) else f"{type(error).__name__}: {error}"
            return self._broken(name, _printable(words.replace(str(copy), name)), stored)
        for path in filter(Path.is_file, results.iterdir()):
            self.folder.write(f"{_results_of(name, content)}/{path.name}", path)
        return scored.record(name), stored_form(model, before, after)

    def score(self, entry: Entry) -> BatchRecord | None:
        """None for a file that was scored before, or that turns out to be unfinished."""
        records, name = Records(self.folder), _printable(entry.name)
        history = records.read(records.keys[-1])[1] if records.keys else None
        try:
            with self._copy_of(entry) as copy:
                content, outcome = digest(entry.name, file_digest(copy)), None
                if content not in records.contents:
                    with self._attempt(records, content) as is_allowed:
                        killed = f"Scoring it was killed {_ATTEMPTS} times. It may be too large for the memory."
                        outcome = (
                            self._scored(name, copy, content, history)
                            if is_allowed
                            else self._broken(name, killed, history)
                        )
        except Unreadable as error:
            content, outcome = stamp_of(entry), self._broken(name, _printable(str(error)), history)
        is_unreadable = outcome and outcome[0].problem and not is_in_lines(entry)
        is_cut = is_unreadable and may_be_unfinished(self.folder, entry, self.settings)
        if is_cut or self.folder.entry(entry.name) != entry:
            return None
        records = Records(self.folder)  # a pass that was taken for dead may have got there first
        if content in records.contents:
            outcome = None
        if outcome:
            records.add(content, *outcome)
        records.mark(f"{stamp_of(entry)}-{content}", "seen")
        return outcome and outcome[0]


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else "\ufffd" for each in text)


def _log_pending(folder: Folder) -> str | None:
    """Returns the trend's page."""
    records, experiment, trend = Records(folder), f"occ-watch-{_printable(folder.name)}", None
    for key in records.lacking("logged"):
        record, _ = records.read(key)
        with tempfile.TemporaryDirectory() as scratch:
            for name in (PAGE, FLAGGED):
                if folder.entry(kept := f"{_results_of(record.file, content_of(key))}/{name}") and not record.problem:
                    folder.download(kept, Path(scratch, name))
            page = log_batch(record, Path(scratch), experiment, number_of(key))
        trend = extend_trend(record, experiment, number_of(key))
        records.mark(key, "logged", page or "")
    return trend


def watch_once(
    folder: Folder, tell: Callable[[str], None], *, track: bool = True, model_path: Callable[[Place], Place] = place
) -> Synced:
    """Scores each new file that is whole, and brings MLflow up to date. `model_path` may refuse a model's file."""
    settings = settings_of(folder)
    whole, waiting = arrivals(Records(folder), settings)
    synced = Synced()

    def sync() -> Synced:
        if not track or synced.outage:
            return synced
        found = survive_outage(lambda: _log_pending(folder), "The files are scored, and the next pass will log them.")
        return replace(found, link=found.link or synced.link)

    if whole:
        name = settings.model if is_registered(settings.model) else model_path(place(settings.model, folder.root))
        options = ReadOptions(settings.encoding, settings.decimal, settings.sheet)
        scorer = _Scorer(folder, settings, *model_for_files(name, settings.false_alarm_rate, options))
        if scorer.named.model.timeline and scorer.named.model.schema.clock and whole[1:]:
            whole.sort(key=scorer.first_time)
        for entry in whole:
            if record := scorer.score(entry):
                tell(record.text)
                synced = sync()
    if waiting:
        tell(f"Left for later, as they may still be being written: {listed([entry.name for entry in waiting])}.")
    return sync()
