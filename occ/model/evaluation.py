"""How a model does against labels."""

from typing import Any

import numpy as np

from occ import metrics
from occ.model.pipeline import Model

OTHER_RATES = (0.001, 0.005, 0.01, 0.02, 0.05, 0.1)

Evaluation = dict[str, Any]


def _share(name: str, flagged: np.ndarray) -> Evaluation:
    """With its 95% interval (Clopper and Pearson), which takes rows as independent."""
    from scipy.stats import binomtest

    if not len(flagged):
        return {name: np.nan, f"{name}_interval": (np.nan, np.nan)}
    interval = binomtest(int(flagged.sum()), len(flagged)).proportion_ci()
    return {name: float(flagged.mean()), f"{name}_interval": (float(interval.low), float(interval.high))}


def evaluate(model: Model, scores: np.ndarray, p_values: np.ndarray, is_bad: np.ndarray) -> Evaluation:
    """A measure that needs both kinds of row is NaN without them."""

    def at(flagged: np.ndarray) -> Evaluation:
        return _share("false_alarms", flagged[~is_bad]) | _share("recall", flagged[is_bad])

    rates = [rate for rate in OTHER_RATES if model.calibration.attainable(rate) == rate]
    return {
        "good_rows": int((~is_bad).sum()),
        "bad_rows": int(is_bad.sum()),
        **{
            each.__name__: each(scores, is_bad)
            for each in (metrics.roc_auc, metrics.average_precision, metrics.recall_at_1pct)
        },
        "false_alarm_rate": model.false_alarm_rate,
        **at(scores > model.threshold),
        "other_rates": [{"false_alarm_rate": rate, **at(p_values <= rate)} for rate in rates],
    }


def _with_interval(measures: Evaluation, name: str) -> str:
    if np.isnan(measures[name]):
        return "undefined"
    return "{:.1%} ({:.1%} to {:.1%})".format(measures[name], *measures[f"{name}_interval"])


def measure_lines(measures: Evaluation) -> list[str]:
    areas = (
        "ROC AUC {roc_auc:.3f}, average precision {average_precision:.3f}, recall {recall_at_1pct:.3f} where 1% "
        "of the good rows are flagged."
    )
    return [
        f"At a false-alarm rate of {100 * measures['false_alarm_rate']:.3g}%, recall is "
        f"{_with_interval(measures, 'recall')} on "
        f"{measures['bad_rows']:,} bad rows, and false alarms are {_with_interval(measures, 'false_alarms')} "
        f"on {measures['good_rows']:,} good ones.",
        "ROC AUC and average precision need both good and bad rows."
        if np.isnan(measures["roc_auc"])
        else areas.format(**measures),
    ]


def rate_table(measures: Evaluation) -> list[tuple[str, str, str]]:
    rows = [
        (f"{100 * each['false_alarm_rate']:g}%", _with_interval(each, "false_alarms"), _with_interval(each, "recall"))
        for each in measures["other_rates"]
    ]
    return [("rate asked", "false alarms", "recall"), *rows]
