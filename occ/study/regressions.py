"""Tells a real loss of accuracy from noise, by comparing results with a baseline split by split."""

import warnings
from dataclasses import dataclass

import pandas as pd
from scipy import stats

from occ.study.tables import NAMES

ROUNDING = 1e-6
LEAST_DROP = 0.01
BLATANT_DROP = 0.2  # counts even where there are too few splits for a test
FALSE_ALARM_RATE = 0.01  # for a whole night


@dataclass(frozen=True)
class Regression:
    detector: str
    dataset: str
    evidence: str

    def __str__(self) -> str:
        return f"{self.detector} on {self.dataset}: {self.evidence}"


def paired(results: pd.DataFrame, baseline: pd.DataFrame) -> pd.DataFrame:
    """The results that the baseline has too, on the same data, with its ROC AUC as `before`."""
    identity = [*NAMES, "dataset_hash"]
    before = baseline.loc[baseline["status"] == "ok", [*identity, "roc_auc"]].rename(columns={"roc_auc": "before"})
    return results.merge(before, on=identity)


def find_regressions(results: pd.DataFrame, baseline: pd.DataFrame) -> list[Regression]:
    """A detector regresses on a dataset if it no longer gives a result, or if its mean ROC AUC falls.

    The fall must pass LEAST_DROP and a paired t-test over splits, with Bonferroni's correction for the
    number of (detector, dataset) pairs that changed at all.
    """
    found, changed = [], {}
    for (detector, dataset), rows in paired(results, baseline).groupby(["detector", "dataset"]):
        if len(lost := rows[rows["status"] != "ok"]):
            cause = lost["reason"].iloc[0].rstrip(".") or lost["status"].iloc[0]
            found.append(Regression(detector, dataset, f"{len(lost)} of {len(rows)} results are lost ({cause})"))
        elif ((rows["before"] - rows["roc_auc"]).abs() > ROUNDING).any():
            # Criteria share a split's test rows, so together they are one observation.
            changed[detector, dataset] = rows.groupby(["scenario", "task", "repeat"])[["before", "roc_auc"]].mean()
    for (detector, dataset), splits in changed.items():
        drops = splits["before"] - splits["roc_auc"]
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # equal drops give 0, and one gives NaN
            p_value = stats.ttest_rel(splits["before"], splits["roc_auc"], alternative="greater").pvalue
        if drops.mean() > (LEAST_DROP if p_value < FALSE_ALARM_RATE / len(changed) else BLATANT_DROP):
            evidence = f"ROC AUC fell from {splits['before'].mean():.3f} to {splits['roc_auc'].mean():.3f}"
            found.append(Regression(detector, dataset, f"{evidence} over {len(drops)} splits"))
    return found
