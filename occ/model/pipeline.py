"""A fitted model: features, detectors, fusion and calibration, for each situation that a row can be in."""

import numbers
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from occ.calibration.conformal import Conformal
from occ.ensemble.members import Ensemble
from occ.errors import OccError
from occ.features import Features
from occ.features.novelty import Novelty
from occ.features.profile import Profile
from occ.features.schema import Data, Schema
from occ.features.timeline import History, Timeline
from occ.model.reasons import explain
from occ.steps import step


def checked_share(share: Any, what: str = "false-alarm rate") -> float:
    if not isinstance(share, numbers.Real) or not 0 < float(share) <= 0.5:
        raise OccError(f"The {what} must be above 0 and at most 0.5, not {share!r}. For 1%, use 0.01.")
    return float(share)


@step("settings")
@dataclass(frozen=True)
class Settings:
    false_alarm_rate: float = 0.01
    time_budget: float = 60.0
    keep_suspects: bool = True
    seed: int = 0
    detector: str = "auto"
    criterion: str | None = None
    embeddings: str | None = None

    def __post_init__(self) -> None:
        checked_share(self.false_alarm_rate)
        if not isinstance(self.time_budget, numbers.Real) or not self.time_budget > 0:
            raise OccError(f"The time budget must be a number of seconds above 0, not {self.time_budget!r}.")


@step("summary")
@dataclass(frozen=True)
class Summary:
    """What fitting did, for people to read. A suspect has its `row`, whether it was `set_aside`, and a `reason`."""

    rows: int = 0
    rows_per_detector: int = 0
    leaderboard: tuple[dict[str, Any], ...] = ()
    trials: tuple[dict[str, Any], ...] = ()
    suspects: tuple[dict[str, Any], ...] = ()
    suspects_note: str = ""
    notes: tuple[str, ...] = ()


def without_group(features: Features, group: int) -> Features:
    codes = features.codes.copy()
    codes[:, group] = 0
    return replace(features, codes=codes)


@step("habits", learnt="runs alike new_levels causes")
@dataclass(frozen=True)
class Habits:
    """How normal rows behave in bulk. `runs` and `alike` have each number, each category, and last the high scores."""

    rows: int  # that were looked at, which may be a sample
    group_size: float  # among those, of the group that a row is in, on average
    runs: np.ndarray  # the design effect of rows that follow each other
    alike: np.ndarray  # the correlation of rows within a group
    new_levels: np.ndarray  # for each category, the share of the last fifth of rows whose level was new
    causes: tuple[tuple[str, tuple[str, ...], int], ...]  # of the most unusual rows: kind, columns and count


@step("judge", learnt="profile novelty ensembles calibration habits")
@dataclass(frozen=True)
class Judge:
    """The pipeline for rows in one of the timeline's contexts, whose group it either knows or does not look at."""

    context: str
    knows_group: bool
    profile: Profile
    novelty: Novelty
    ensembles: tuple[Ensemble, ...]
    calibration: Conformal
    habits: Habits | None = None

    def raw_scores(self, features: Features) -> np.ndarray:
        """A row for each ensemble."""
        designed = self.profile.with_design(features)
        return self.novelty.raised(np.array([each.scores(designed) for each in self.ensembles]), features, self.profile)

    def reasons(self, features: Features) -> list[str]:
        return explain(self.profile.with_design(features), self.ensembles[0], self.profile, self.novelty)


@dataclass(frozen=True)
class Verdicts:
    outlier_score: np.ndarray
    p_value: np.ndarray
    is_outlier: np.ndarray
    reason: list[str]


@dataclass(frozen=True)
class Assessment:
    """A batch's scores, and for its reasons each judge with the places and features of its rows."""

    outlier_score: np.ndarray
    p_value: np.ndarray
    threshold: float
    judged: list[tuple[Judge, np.ndarray, Features]] = field(repr=False)

    def verdicts(self, highest_p_value: float | None = None) -> Verdicts:
        flagged = self.outlier_score > self.threshold if highest_p_value is None else self.p_value <= highest_p_value
        reasons = np.full(len(flagged), "", dtype=object)
        for judge, places, features in self.judged:
            wanted = np.flatnonzero(flagged[places])
            for block in (wanted[start : start + 2000] for start in range(0, len(wanted), 2000)):
                reasons[places[block]] = judge.reasons(features.take(block))
        return Verdicts(self.outlier_score, self.p_value, flagged, reasons.tolist())


@step("model", learnt="schema profile timeline judges summary")
@dataclass(frozen=True)
class Model:
    """A row goes to the first judge that is open to it. `group` is the category that names groups, if one does.

    `rate_seen` is the share of false alarms at the end of an ordered training file, where that was too high.
    """

    settings: Settings
    schema: Schema
    profile: Profile
    timeline: Timeline | None
    judges: tuple[Judge, ...]
    summary: Summary = Summary()
    group: int | None = None
    rate_seen: float = 0.0

    def at_rate(self, rate: float | None) -> "Model":
        return self if rate is None else replace(self, settings=replace(self.settings, false_alarm_rate=rate))

    @property
    def calibration(self) -> Conformal:
        """That of the judge with the fewest independent rows."""
        return min((judge.calibration for judge in self.judges), key=lambda each: each.count)

    @property
    def false_alarm_rate(self) -> float:
        """The rate asked for, or the lowest that the training rows can support."""
        return max(self.calibration.attainable(self.settings.false_alarm_rate), self.rate_seen)

    @property
    def threshold(self) -> float:
        return self.judges[0].calibration.threshold(self.settings.false_alarm_rate)

    def shortfall(self) -> str | None:
        asked, count = self.settings.false_alarm_rate, self.calibration.count
        if self.false_alarm_rate <= asked:
            return None
        cause = "The file is too unsteady for a false-alarm rate of {:g}%. Its last part sets the threshold"
        if self.rate_seen < self.false_alarm_rate:
            rows = (
                f"The rows count as {count:,} independent ones, which"
                if count < self.summary.rows and (self.timeline or self.group is not None)
                else f"{count:,} rows"
            )
            cause = (
                f"{rows} are too few for a false-alarm rate of {{:g}}%, which needs "
                f"{int(np.ceil(1 / asked - 1 - 1e-9)):,}. Rows beyond all of them are flagged"
            )
        return f"{cause.format(100 * asked)}, so expect up to {self.false_alarm_rate:.2%} false alarms."

    def read(self, data: Data) -> Features:
        return self.profile.snapped(self.schema.with_terms(self.schema.read(data)))

    def cases(self, features: Features, history: History) -> list[tuple[Judge, np.ndarray, Features]]:
        """Each judge, the rows that are open to it, and their features as it sees them."""
        everyone, cases = np.ones(len(features), bool), []
        contexts = self.timeline.contexts(features, history) if self.timeline else {"alone": (features, everyone)}
        for judge in self.judges:
            seen, is_open = contexts[judge.context]
            if self.group is not None and judge.knows_group:
                is_open = is_open & (judge.profile.times_seen(features, self.group) > 0)
            elif self.group is not None:
                seen = without_group(seen, self.group)
            cases.append((judge, is_open, seen))
        return cases

    def assess(self, features: Features, history: History | None = None) -> Assessment:
        """`history` carries the end of one block of rows over to the next."""
        scores, p_values, judged = np.full(len(features), np.nan), np.empty(len(features)), []
        for judge, is_open, seen in self.cases(features, history or History()):
            if len(places := np.flatnonzero(is_open & np.isnan(scores))):
                judged.append((judge, places, own := seen if len(places) == len(seen) else seen.take(places)))
                found = judge.calibration.outlier_scores(judge.raw_scores(own))
                p_values[places] = judge.calibration.p_values(found)
                # The judges' thresholds differ a little with their numbers of rows, and the model has only one.
                scores[places] = found + (self.threshold - judge.calibration.threshold(self.settings.false_alarm_rate))
        return Assessment(scores, p_values, self.threshold, judged)
