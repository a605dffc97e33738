"""The first screen: the three questions of Marques et al. 2023, answered in words, and the leader of each scenario."""

from dataclasses import dataclass

import pandas as pd

from occ.report import wording
from occ.report.blocks import WHOLE, TableBlock
from occ.report.findings import ALL_PAIRS, Comparison, Findings
from occ.report.wording import listed, tuning
from occ.study.results import ENSEMBLES


@dataclass(frozen=True)
class Answer:
    question: str
    short: str
    sentences: list[str]
    certainty: str = ""


def _leaders(comparison: Comparison) -> str:
    return "A tie" if len(comparison.leaders) == comparison.scores.shape[1] > 1 else listed(comparison.leaders, 3)


def _detector_answer(found: Findings, question: str) -> Answer:
    comparison, supervised = found.detectors[found.headline], found.detectors.get("cv")
    if comparison is None:
        return Answer(question, "No results", [wording.NO_RESULTS])
    plural = "pairs of detector and criterion" if found.headline == ALL_PAIRS else f"detectors {tuning(found.headline)}"
    sentences = [wording.verdict(comparison, found.measure, plural), wording.omissions(comparison)]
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
    if criteria.against_cv:
        best = comparison.leaders[0]
        sentences.append(wording.pair_verdict(best, "supervised cv", criteria.against_cv[best]))
    return Answer(question, _leaders(comparison), sentences, wording.lead_in_short(comparison))


def _ensemble_answer(found: Findings) -> Answer:
    question = "Does an ensemble beat the best single detector?"
    if not found.ensembles:
        return Answer(question, "Not compared", ["This needs two members or more with results under one criterion."])
    criterion = found.headline if found.headline in found.ensembles else next(iter(found.ensembles))
    ensembles = found.ensembles[criterion]
    name, member = ensembles.comparison.scores.filter(ENSEMBLES).mean().idxmax(), ensembles.best_member
    test = ensembles.contrasts[name, member]
    sentences = [f"{tuning(criterion).capitalize()}, {wording.pair_verdict(name, f'the best member ({member})', test)}"]
    if selection := ensembles.contrasts.get((ENSEMBLES[1], ENSEMBLES[0])):
        sentences.append(wording.pair_verdict(ENSEMBLES[1], ENSEMBLES[0], selection))
    if test.p_value is None:
        sentences.append(wording.NO_WILCOXON)
        short = "Ahead on these datasets" if round(test.mean_difference, 3) > 0 else "Not on these datasets"
    elif test.significant:
        short = "Yes" if test.signed_rank_sum > 0 else "No"
    else:
        short = "Not clearly"
    return Answer(question, short, [*sentences, wording.omissions(ensembles.comparison)], wording.pair_in_short(test))


def is_untuned_text(findings: list[Findings]) -> bool:
    """A study in the manner of Park 2022 tunes nothing, and asks only which detector suits which scenario."""
    return all(found.scenario.is_text and found.criteria is None for found in findings)


def answers(findings: list[Findings]) -> tuple[str, list[Answer]]:
    """What the answers rest on, and the answers. They use the first scenario that has results."""
    ready = [found for found in findings if found.has_results]
    if not ready:
        return "", []
    first = ready[0]
    if is_untuned_text(findings):
        return "By ROC AUC, in each of the text scenarios.", [
            _detector_answer(found, f"{found.scenario.title}: which detector is best?") for found in ready
        ]
    basis = f"By ROC AUC on {first.scenario.title}. {first.scenario.description}"
    return basis, [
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
