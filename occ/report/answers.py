"""The first screen: the three questions of Marques et al. 2023, answered in words, and the leader of each scenario."""

from dataclasses import dataclass

import pandas as pd

from occ.metrics import WATCHED
from occ.report import wording
from occ.report.blocks import WHOLE, TableBlock
from occ.report.findings import ALL_PAIRS, Comparison, Findings, compare, method_names
from occ.report.wording import listed, tuning
from occ.stats import wilcoxon
from occ.study.results import ENSEMBLES


@dataclass(frozen=True)
class Answer:
    question: str
    short: str
    sentences: list[str]
    certainty: str = ""


def _leaders(comparison: Comparison) -> str:
    methods = comparison.scores.shape[1]
    if len(comparison.leaders) == methods > 1 or (methods == 2 and wording.is_tie(comparison.duel)):
        return "A tie"
    return "A tie: " * (len(comparison.leaders) > 1) + listed(comparison.leaders, 3)


def _detector_answer(found: Findings, question: str) -> Answer:
    comparison, supervised = found.detectors[found.headline], found.detectors.get("cv")
    if comparison is None:
        return Answer(question, "No results", [wording.NO_RESULTS])
    plural = "pairs of detector and criterion" if found.headline == ALL_PAIRS else f"detectors {tuning(found.headline)}"
    sentences = [wording.verdict(comparison, found.measure, plural), wording.omissions(comparison)]
    sentences[0] = f"{sentences[0]} {wording.holm_verdict(comparison.holm)}".strip()
    if comparison.scores.shape[1] < 3 and found.headline != ALL_PAIRS:
        sentences[0] = f"{tuning(found.headline).capitalize()}, {sentences[0]}"
    if supervised and supervised.scores.shape[1] > 1 and found.headline not in ("cv", ALL_PAIRS):
        sentences.append(
            f"With labelled outliers to tune on (cv), the best mean rank goes to {listed(supervised.ranking.leaders)}."
        )
    return Answer(question, _leaders(comparison), sentences, wording.lead_in_short(comparison))


def _criterion_answer(found: Findings) -> Answer:
    question, criteria = "Which criterion tunes best without labelled outliers?", found.criteria
    if criteria is None:
        return Answer(
            question, "Not compared", ["This needs two criteria or more, and a detector that has results under all."]
        )
    comparison = criteria.label_free
    sentences = [wording.verdict(comparison, found.measure, "label-free criteria"), wording.omissions(comparison)]
    if len(comparison.leaders) > 1:
        sentences.append(f"The other answers use {comparison.leaders[0]}, since none of these has a higher mean.")
    if criteria.against_cv:
        best = comparison.leaders[0]
        sentences.append(wording.pair_verdict(best, "supervised cv", criteria.against_cv[best]))
    return Answer(question, _leaders(comparison), sentences, wording.lead_in_short(comparison))


def _ensemble_answer(found: Findings) -> Answer:
    """Against the detector that the first answer names, and under its criterion where that has ensembles."""
    question, singles = "Does an ensemble beat the best single detector?", found.detectors[found.headline]
    if not found.ensembles or singles is None:
        return Answer(question, "Not compared", ["This needs two members or more with results under one criterion."])
    best, cells = singles.leaders[0], found.scenario.cells
    own = singles.cells[method_names(singles.cells, found.headline == ALL_PAIRS) == best]
    usable = [name for name in found.ensembles if name != "cv"] or ["cv"]
    criteria = [own["criterion"].iloc[0]] if own["criterion"].iloc[0] in found.ensembles else usable
    fused = cells[cells["detector"].isin(ENSEMBLES) & cells["criterion"].isin(criteria)]
    both = compare(pd.concat([own, fused[fused["task_number"].isin(own["task_number"])]]), found.measure, True)
    if both is None or (rival := method_names(own, True).iloc[0]) not in both.scores or both.scores.shape[1] < 2:
        return Answer(question, "Not compared", [f"The ensembles have too few results on the tasks of {best}."])
    leading = both.scores.drop(columns=rival).mean().idxmax()
    name, criterion = fused.loc[method_names(fused, True) == leading, ["detector", "criterion"]].iloc[0]
    test = wilcoxon(both.scores[leading], both.scores[rival], singles.alpha)
    sentences = [f"{tuning(criterion).capitalize()}, {wording.pair_verdict(name, best, test)}"]
    if selection := found.ensembles[criterion].contrasts.get((ENSEMBLES[1], ENSEMBLES[0])):
        sentences.append(wording.pair_verdict(ENSEMBLES[1], ENSEMBLES[0], selection))
    if test.p_value is None:
        sentences.append(wording.no_wilcoxon(test.alpha))
    if test.significant:
        short = "Yes" if test.signed_rank_sum > 0 else "No"
    elif wording.is_tie(test):
        short = "A tie"
    elif test.p_value is None:
        short = "Ahead on these datasets" if test.mean_difference > 0 else "Not on these datasets"
    else:
        short = "Not clearly" if test.mean_difference > 0 else "No"
    return Answer(question, short, [*sentences, wording.omissions(both)], wording.pair_in_short(test))


def is_untuned_text(findings: list[Findings]) -> bool:
    """A study in the manner of Park 2022 tunes nothing, and asks only which detector suits which scenario."""
    return all(found.scenario.is_text and found.criteria is None for found in findings)


def answers(findings: list[Findings], opening: dict[str, Findings]) -> tuple[str, list[Answer]]:
    """What the answers rest on, and the answers. `opening` is the first scenario that has results, by measure."""
    ready, first = [found for found in findings if found.has_results], opening["roc_auc"]
    if not ready:
        return "", []
    if is_untuned_text(findings):
        return "By ROC AUC, in each of the text scenarios.", [
            _detector_answer(found, f"{found.scenario.title}: which detector is best?") for found in ready
        ]
    scenario = f"{first.scenario.title}. {first.scenario.description}"
    if first.scenario.criteria == ["fixed"] and not first.ensembles:  # two of the three questions do not arise
        return f"On {scenario}", [
            _detector_answer(opening[name], f"Which detector is best by {wording.MEASURE_NAMES[name]}?")
            for name in WATCHED
        ]
    return f"By ROC AUC on {scenario}", [
        _detector_answer(first, "Which detector is best?"),
        _criterion_answer(first),
        _ensemble_answer(first),
    ]


def leader_table(findings: list[Findings]) -> TableBlock:
    rows = {}
    for found in findings:
        comparison = found.detectors[found.headline]
        if comparison is None:
            rows[found.scenario.title] = {"datasets": 0, "criterion": "", "first in rank": "no results"}
            continue
        rows[found.scenario.title] = {
            "datasets": len(comparison.scores),
            "criterion": found.headline,
            "first in rank": _leaders(comparison),
            "its ROC AUC": comparison.scores[comparison.leaders[0]].mean() if len(comparison.leaders) == 1 else None,
            "lead": wording.lead_in_short(comparison),
        }
    values = pd.DataFrame(list(rows.values()), pd.Index(list(rows), name="scenario"))
    note = "Where label-free criteria are compared, each scenario is shown under its best one."
    return TableBlock(
        "leaders",
        "The leading detector in each scenario",
        values,
        column_formats={"datasets": WHOLE},
        note=note if any(found.criteria for found in findings) else "",
    )
