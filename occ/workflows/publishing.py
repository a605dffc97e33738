"""Brings a study's report and its MLflow experiment up to date. An outage of MLflow loses nothing."""

import contextlib
from collections.abc import Callable, Iterable
from pathlib import Path

import pandas as pd
from filelock import FileLock

from occ.files import home, write_text
from occ.report.study import write_report
from occ.seeds import digest
from occ.study.nights import trend
from occ.study.store import Study
from occ.study.tables import row_hashes
from occ.tracking.client import Synced, receipt_path, survive_outage
from occ.tracking.studies import experiment_name, sync_study

CAUGHT_UP_LATER = "Nothing is lost: the next run or report adds the rest."


def publish(
    study: Study, results: pd.DataFrame, *, afresh: bool = False, progress: Callable[[list], Iterable] = iter
) -> tuple[Path, Synced]:
    """The report, and how the sync went. Unless `afresh`, a store that has received these results is not asked."""
    with FileLock(home("studies", study.name) / "publish.lock"):  # plans of one name share the report's path
        nights = trend(study.name)
        report = write_report(study, results, nights)
        state = digest(study.plan_id, int(row_hashes(results).sum()), report.stat().st_mtime_ns)
        receipt = receipt_path(experiment := experiment_name(study))
        with contextlib.suppress(FileNotFoundError):
            if not afresh and receipt and receipt.read_text(encoding="utf-8") == state:
                return report, Synced()
        synced = survive_outage(lambda: sync_study(study, results, report, nights, progress), CAUGHT_UP_LATER)
        if not synced.outage and (receipt := receipt_path(experiment)):
            write_text(receipt, state)
        return report, synced
