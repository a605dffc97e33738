"""Brings a study's report and its MLflow experiment up to date. An outage of MLflow loses nothing."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from filelock import FileLock

from occ.report.study import write_report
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


def publish(
    study: Study, results: pd.DataFrame, *, afresh: bool = False, progress: Callable[[list], Iterable] = iter
) -> tuple[Path, Synced]:
    """The report, and how the sync went. Unless `afresh`, a store that has received these results is not asked."""
    with FileLock(study.folder / "publish.lock"):  # plans of one name share the report's path
        nights = trend(study.name)
        report = write_report(study, results, nights)
        state = digest(study.plan_id, int(row_hashes(results).sum()), report.stat().st_mtime_ns)
        receipt = receipt_path(study.name)
        with contextlib.suppress(FileNotFoundError):
            if not afresh and receipt and receipt.read_text(encoding="utf-8") == state:
                return report, Synced()
        synced = survive_outage(lambda: sync_study(study, results, report, nights, progress))
        if not synced.outage and (receipt := receipt_path(study.name)):
            write_text(receipt, state)
        return report, synced
