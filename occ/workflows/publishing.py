"""Brings a study's report and its MLflow experiment up to date. An outage of MLflow loses nothing."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from filelock import FileLock

from occ import __version__
from occ.seeds import digest
from occ.study.nights import trend
from occ.study.store import Study, write_text
from occ.study.tables import row_hashes
from occ.tracking.client import receipt_path, without_logins
from occ.tracking.studies import sync_study


@dataclass(frozen=True)
class Synced:
    link: str | None = None
    outage: str | None = None


def survive_outage(sync: Callable[[], str | None]) -> Synced:
    try:
        return Synced(link=sync())
    except Exception as error:  # MLflow passes on the errors of HTTP, SQL and file systems, with no common base
        cause = without_logins(" ".join(str(error).split()))[:200]
        return Synced(
            outage=f"MLflow was not updated ({cause}). Nothing is lost: the next run or report adds the rest."
        )


def _noted(path: Path | None) -> str:
    return path.read_text(encoding="utf-8") if path and path.exists() else ""


def publish(
    study: Study, results: pd.DataFrame, *, afresh: bool = False, progress: Callable[[list], Iterable] = iter
) -> tuple[Path, Synced]:
    """The report, and how the sync went. Unless `afresh`, what was last done for these very results is trusted."""
    with FileLock(study.folder / "publish.lock"):
        nights = trend(study.name)
        hashes = int(row_hashes(results).sum()), None if nights is None else nights.to_csv()
        state, note = digest(__version__, study.plan_id, hashes), study.folder / "reported"
        reported, _, file_name = _noted(note).partition(" ")
        report = study.folder / file_name
        if afresh or reported != state or not report.is_file():
            from occ.report.study import write_report

            note.unlink(missing_ok=True)
            report = write_report(study, results, nights)
            write_text(note, f"{state} {report.name}")
        if not afresh and _noted(receipt_path(study.name)) == state:
            return report, Synced()
        synced = survive_outage(lambda: sync_study(study, results, report, nights, progress))
        if not synced.outage and (receipt := receipt_path(study.name)):
            write_text(receipt, state)
        return report, synced
