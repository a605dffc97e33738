"""The comparisons behind a report. Words, tables and diagrams all read them, and so cannot disagree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from occ.metrics import MEASURES
from occ.report.scenario_results import CRITERIA, ScenarioResults, by_source, single_detectors
from occ.stats import ALPHA, PairTest, Ranking, rank_methods, wilcoxon
from occ.study.results import ENSEMBLES
from occ.study.spec import StudySpec
from occ.study.standings import BATCH_MARK, METHOD, common_cells, is_lacking

ALL_PAIRS = "all pairs"
AVERAGE_MEMBER = "the average member"


@dataclass(frozen=True)
class Comparison:
    """Methods on the tasks that all of them have results for: a row for each source, a column for each method."""

    scores: pd.DataFrame
    cells: pd.DataFrame  # those that `scores` averages
    left_out: list[str]
    tasks_left_out: int
    lacking: Sequence[str] = ()  # the methods compared that lack some results
    alpha: float = ALPHA

    @cached_property
    def ranking(self) -> Ranking:
        return rank_methods(self.scores, self.alpha)

    @cached_property
    def holm(self) -> Ranking:
        return rank_methods(self.scores, self.alpha, "holm")

    @cached_property
    def duel(self) -> PairTest:
        """The first in rank against the second: the test where there are only two."""
        first, second = self.ranking.mean_ranks.index[:2]
        return wilcoxon(self.scores[first], self.scores[second], self.alpha)

    @property
    def leaders(self) -> list[str]:
        """Of several, the one with the highest mean comes first."""
        if self.scores.shape[1] == 2 and self.duel.significant:
            return [self.ranking.mean_ranks.index[int(self.duel.signed_rank_sum < 0)]]
        return self.ranking.leaders


def method_names(cells: pd.DataFrame, as_pairs: bool) -> pd.Series:
    return cells["detector"] + " (" + cells["criterion"] + ")" if as_pairs else cells["detector"]


def method_scores(cells: pd.DataFrame, measure: str, as_pairs: bool = False) -> pd.DataFrame:
    scores = by_source(cells, measure)
    return scores.set_axis(method_names(scores.columns.to_frame(), as_pairs).tolist(), axis=1)


def compare(cells: pd.DataFrame, measure: str, as_pairs: bool = False, alpha: float = ALPHA) -> Comparison | None:
    """On the common tasks. None where nothing has a result."""
    if cells[measure].isna().all():
        return None
    names, used = method_names(cells, as_pairs), common_cells(cells, measure)
    scores, tasks_left_out = (
        method_scores(used, measure, as_pairs),
        cells["task_number"].nunique() - used["task_number"].nunique(),
    )
    lacking = sorted(set(names[is_lacking(cells, measure)]) & set(scores))
    return Comparison(scores, used, sorted(set(names) - set(scores)), tasks_left_out, lacking, alpha)


@dataclass(frozen=True)
class CriteriaFindings:
    """Over the detectors that have results under every criterion."""

    by_detector: pd.DataFrame  # mean scores, a column for each criterion
    label_free: Comparison  # each criterion's score is its mean over the detectors
    against_cv: dict[str, PairTest]


def _criteria_findings(cells: pd.DataFrame, measure: str, alpha: float) -> CriteriaFindings | None:
    tuned = single_detectors(cells[cells["criterion"] != "fixed"])
    tuned = tuned[tuned.groupby("detector")["criterion"].transform("nunique") > 1]
    pairs = compare(tuned, measure, True, alpha)
    if pairs is None:
        return None
    scores = by_source(pairs.cells, measure)
    by_detector = scores.mean().unstack("criterion").dropna()
    criteria = [criterion for criterion in CRITERIA if criterion in by_detector]
    if by_detector.empty or len(criteria) < 2:
        return None
    means = pd.DataFrame({criterion: scores[criterion][by_detector.index].mean(axis=1) for criterion in criteria})
    free = [criterion for criterion in criteria if criterion != "cv"]
    against_cv = {criterion: wilcoxon(means[criterion], means["cv"], alpha) for criterion in free if "cv" in criteria}
    label_free = replace(pairs, scores=means[free])
    return CriteriaFindings(by_detector[criteria], label_free, against_cv)


@dataclass(frozen=True)
class EnsembleFindings:
    comparison: Comparison  # the ensembles and their members
    best_member: str
    contrasts: dict[tuple[str, str], PairTest]


def _ensemble_findings(cells: pd.DataFrame, measure: str, alpha: float) -> EnsembleFindings | None:
    if cells.loc[cells["detector"].isin(ENSEMBLES), measure].isna().all():
        return None
    comparison = compare(cells, measure, alpha=alpha)
    assert comparison is not None
    scores = comparison.scores
    ensembles = [name for name in reversed(ENSEMBLES) if name in scores]
    members = scores.drop(columns=ensembles)
    if not ensembles or members.empty:
        return None
    best = replace(comparison, scores=members).leaders[0]
    rivals = {best: members[best], AVERAGE_MEMBER: members.mean(axis=1)}
    contrasts = {(name, rival): wilcoxon(scores[name], rivals[rival], alpha) for name in ensembles for rival in rivals}
    if len(ensembles) == 2:
        contrasts[ensembles[0], ensembles[1]] = wilcoxon(scores[ensembles[0]], scores[ensembles[1]], alpha)
    return EnsembleFindings(comparison, best, contrasts)


@dataclass(frozen=True)
class Findings:
    """What one scenario shows about one measure, by criterion, and under ALL_PAIRS where detectors have their own."""

    scenario: ScenarioResults
    measure: str
    detectors: dict[str, Comparison | None]
    criteria: CriteriaFindings | None
    ensembles: dict[str, EnsembleFindings]

    @property
    def has_results(self) -> bool:
        return any(self.detectors.values())

    @property
    def headline(self) -> str:
        """The comparison to lead with: what a user without labelled outliers would get, if the study has it."""
        if ALL_PAIRS in self.detectors:
            return ALL_PAIRS
        best = self.criteria.label_free.leaders if self.criteria else []
        ready = [criterion for criterion, comparison in self.detectors.items() if comparison]
        return [*(criterion for criterion in best if criterion in ready), *ready, *self.detectors][0]

    def cells(self, criterion: str) -> pd.DataFrame:
        """Ensembles included, where the measure applies to them."""
        cells = single_detectors(self.scenario.cells) if MEASURES[self.measure].needs_threshold else self.scenario.cells
        return cells if criterion == ALL_PAIRS else cells[cells["criterion"] == criterion]

    def file_name(self, *parts: str) -> str:
        return "-".join([self.scenario.key, self.measure, *parts]).replace(" ", "_")


def findings_of(spec: StudySpec, scenario: ScenarioResults, measure: str) -> Findings:
    singles = single_detectors(scenario.cells)
    detectors = {}
    if len(singles[METHOD].drop_duplicates()) < singles["detector"].nunique() * len(scenario.criteria):
        detectors[ALL_PAIRS] = compare(singles, measure, True, spec.alpha)
    members = [*ENSEMBLES, *(entry.name for entry in spec.detectors if entry.in_ensembles)]
    fused, ensembles = scenario.cells[scenario.cells["detector"].str.removesuffix(BATCH_MARK).isin(members)], {}
    for criterion in scenario.criteria:
        detectors[criterion] = compare(singles[singles["criterion"] == criterion], measure, alpha=spec.alpha)
        if found := _ensemble_findings(fused[fused["criterion"] == criterion], measure, spec.alpha):
            ensembles[criterion] = found
    return Findings(scenario, measure, detectors, _criteria_findings(scenario.cells, measure, spec.alpha), ensembles)
