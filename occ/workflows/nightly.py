"""The nightly check of a study whose units are computed: drift, the baseline, the trend and the report."""

import os
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from occ.errors import OccError
from occ.study import nights
from occ.study.drift import results_tonight
from occ.study.plan import check_detector
from occ.study.regressions import Regression, find_regressions, paired, with_later_measures
from occ.study.results import require_a_result, study_results
from occ.study.spec import StudySpec, load_spec
from occ.study.store import open_study
from occ.tracking.client import Synced
from occ.workflows.publishing import publish

NAMED_REGRESSIONS = 20


@dataclass(frozen=True)
class Night:
    study: str
    baseline: str
    summary: str
    regressions: list[Regression]
    report: Path
    synced: Synced

    def raise_on_regression(self) -> None:
        if self.regressions:
            named, more = self.regressions[:NAMED_REGRESSIONS], len(self.regressions) - NAMED_REGRESSIONS
            listed = "; ".join(map(str, named)) + (f"; and {more} more" if more > 0 else "")
            raise OccError(
                f"Worse than the baseline of {self.baseline}: {listed}. "
                f"Undo the change, or accept it with `occ nightly baseline {self.study}`."
            )


def nightly_spec(study: str | None = None) -> StudySpec:
    return load_spec(study or os.environ.get("OCC_NIGHTLY_STUDY") or "nightly", check_detector)


def _suspects(name: str, night: date) -> set[str]:
    """Detectors that drifted last time, so that a fault stays in sight while the sample moves on."""
    earlier = [other for other in nights.recorded_nights(name) if other[:10] <= night.isoformat()]
    last = nights.read_night(name, earlier[-1]) if earlier else None
    return set() if last is None else set(last.loc[last["drifted"], "detector"])


def check_night(reference: str, night: date, jobs: int | None = None) -> Night:
    """The first night becomes the baseline."""
    study = open_study(reference)
    stored = study_results(study)
    require_a_result(study, stored)
    pinned = nights.read_baseline(study.name)
    tonight, recomputed = results_tonight(study, stored, night, _suspects(study.name, night), jobs)
    baseline = with_later_measures(pinned[1], stored) if pinned else tonight
    regressions = find_regressions(tonight, baseline)
    worse = [(regression.detector, regression.dataset) for regression in regressions]
    regressed = tonight.set_index(["detector", "dataset"]).index.isin(worse)
    saved = nights.save_night(study.name, night, tonight.assign(regressed=regressed))
    since = pinned[0] if pinned else nights.pin_baseline(study.name, saved)
    drifted = ", ".join(tonight.loc[tonight["drifted"], "detector"].unique()) or "none"
    summary = (
        f"{len(paired(tonight, baseline)):,} of {len(tonight):,} results compared with the baseline of {since}; "
        f"{(tonight['status'] == 'failed').sum():,} failed. {recomputed:,} units recomputed; drift in: {drifted}."
    )
    return Night(study.name, since, summary, regressions, *publish(study, stored, afresh=True))
