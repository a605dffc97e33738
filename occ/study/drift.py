"""Recomputes stored units aside, to see what today's code and libraries would give."""

import tempfile
from collections.abc import Collection
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from occ.metrics import MEASURES
from occ.study.regressions import ROUNDING
from occ.study.results import unit_rows
from occ.study.run import compute_units
from occ.study.store import Study

ROTA_NIGHTS = 14
OUTCOME = [*MEASURES, "status", "reason"]


def drift_sample(units: pd.DataFrame, night: date) -> pd.DataFrame:
    """Some units of every detector. Any ROTA_NIGHTS nights in a row cover them all."""
    by_detector = units.groupby("detector")["key"]
    rota = np.minimum(by_detector.transform("size"), ROTA_NIGHTS)
    return units[(by_detector.cumcount() + night.toordinal()) % rota == 0]


def _recomputed(study: Study, units: pd.DataFrame, jobs: int | None) -> pd.DataFrame:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for unit, failure in compute_units(study.spec, units, jobs, Path(folder).joinpath):
            path = Path(folder, unit["key"])
            if failure is None and (fresh := unit_rows(path)) is not None:
                rows += [
                    {name: row.get(name) for name in ("criterion", *OUTCOME)} | {"key": unit["key"]} for row in fresh
                ]
            else:
                failed = {"key": unit["key"], "status": "failed", "reason": failure or "Its file cannot be read."}
                criteria = study.spec.criteria_of(study.spec.detector(unit["detector"]))
                rows += [failed | {"criterion": criterion} for criterion in criteria]
            path.unlink(missing_ok=True)
    return pd.DataFrame(rows, columns=["key", "criterion", *OUTCOME]).astype(dict.fromkeys(MEASURES, float))


def _with_fresh(results: pd.DataFrame, fresh: pd.DataFrame) -> pd.DataFrame:
    new = results[["key", "criterion"]].merge(fresh.astype({"key": "str"}), how="left").set_axis(results.index)
    is_new = new["status"].notna()
    moved = (new[list(MEASURES)] - results[list(MEASURES)]).abs() > ROUNDING
    differs = (new["status"] != results["status"]) | moved.any(axis=1)
    updated = results.assign(**{name: results[name].mask(is_new, new[name]) for name in OUTCOME})
    return updated.assign(drifted=results["drifted"] | (is_new & differs))


def results_tonight(
    study: Study, results: pd.DataFrame, night: date, suspects: Collection[str], jobs: int | None = None
) -> tuple[pd.DataFrame, int]:
    """`results` with recomputed values put in and marked where they `drifted`, and the number of units recomputed.

    A detector that drifts in the sample, or is among the `suspects`, is recomputed whole.
    """
    stored = study.units[study.states()["written"] > 0]
    sample = drift_sample(stored, night)
    results = _with_fresh(results.assign(drifted=False), _recomputed(study, sample, jobs))
    rest = stored.drop(sample.index)
    rest = rest[rest["detector"].isin({*suspects, *results.loc[results["drifted"], "detector"]})]
    return _with_fresh(results, _recomputed(study, rest, jobs)), len(sample) + len(rest)
