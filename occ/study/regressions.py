"""Tells a real loss of accuracy from noise, by comparing results with a baseline split by split."""

import warnings
from dataclasses import dataclass

import pandas as pd
from scipy import stats

from occ.metrics import MEASURES, WATCHED
from occ.study.tables import NAMES

ROUNDING = 1e-6
LEAST_DROP = 0.01
BLATANT_DROP = 0.2  # counts even where there are too few splits for a test
FALSE_ALARM_RATE = 0.01  # for a whole night
IDENTITY = [*NAMES, "dataset_hash"]


@dataclass(frozen=True)
class Regression:
    detector: str
    dataset: str
    evidence: str

    def __str__(self) -> str:
        return f"{self.detector} on {self.dataset}: {self.evidence}"


def paired(results: pd.DataFrame, baseline: pd.DataFrame) -> pd.DataFrame:
    """The results that the baseline has too, on the same data, with its measures as "NAME before"."""
    before = baseline[baseline["status"] == "ok"].reindex(columns=[*IDENTITY, *WATCHED])
    return results.merge(before, on=IDENTITY, suffixes=("", " before"))


def with_later_measures(baseline: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
    """A baseline that is older than a measure takes it from the stored results that it agrees with."""
    later = [name for name in WATCHED if name not in baseline]
    return baseline.merge(stored[[*IDENTITY, "roc_auc", *later]], how="left", on=[*IDENTITY, "roc_auc"])


def find_regressions(results: pd.DataFrame, baseline: pd.DataFrame) -> list[Regression]:
    """A detector regresses on a dataset if it no longer gives a result, or if the mean of a watched measure falls.

    The fall must pass LEAST_DROP and a paired t-test over splits, with Bonferroni's correction for the
    number of (detector, dataset, measure) triples that changed at all.
    """
    evidence, changed = dict[tuple[str, str], list[str]](), {}
    for pair, rows in paired(results, baseline).groupby(["detector", "dataset"]):
        if len(lost := rows[rows["status"] != "ok"]):
            cause = lost["reason"].iloc[0].rstrip(".") or lost["status"].iloc[0]
            evidence[pair] = [f"{len(lost)} of {len(rows)} results are lost ({cause})"]
            continue
        for name in WATCHED:
            if ((rows[f"{name} before"] - rows[name]).abs() > ROUNDING).any():
                # Criteria share a split's test rows, so together they are one observation.
                splits = rows.dropna(subset=[f"{name} before", name]).groupby(["scenario", "task", "repeat"])
                changed[pair, name] = splits[f"{name} before"].mean(), splits[name].mean()
    for (pair, name), (before, now) in changed.items():
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # equal drops give 0, and one gives NaN
            p_value = stats.ttest_rel(before, now, alternative="greater").pvalue
        if (before - now).mean() > (LEAST_DROP if p_value < FALSE_ALARM_RATE / len(changed) else BLATANT_DROP):
            fall = f"{MEASURES[name].title} fell from {before.mean():.3f} to {now.mean():.3f} over {len(now)} splits"
            evidence.setdefault(pair, []).append(fall)
    return [Regression(*pair, ", and ".join(found)) for pair, found in evidence.items()]
