"""A fitted model, and the conformal rule that turns its scores into p-values and flags."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from occ.model.novelty import Novelty
from occ.model.profile import Profile
from occ.model.reasons import explain
from occ.model.schema import Rows, Schema
from occ.model.scorer import Scorer

_BLOCK_CELLS = 2_000_000


@dataclass(frozen=True)
class Suspect:
    row: int | str
    """The row's number in its file, or the document's name."""
    outlier_score: float
    set_aside: bool
    reason: str


@dataclass(frozen=True)
class Training:
    """What fitting did, for people to read."""

    rows: int = 0
    rows_per_detector: int = 0
    set_aside: int = 0
    leaderboard: tuple[dict[str, Any], ...] = ()
    suspects: tuple[Suspect, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Verdicts:
    outlier_score: np.ndarray
    p_value: np.ndarray
    is_outlier: np.ndarray
    reason: list[str]


def alarms_allowed(rate: float, calibration_rows: int) -> int:
    """How many of the n + 1 ranks that a new row can take are flagged."""
    return int(rate * (calibration_rows + 1) + 1e-9)


def view_scores(scorers: tuple[Scorer, ...], profile: Profile, rows: Rows) -> np.ndarray:
    """The median over the scorers, for the table and for the text."""
    blocks = []
    step = max(1, _BLOCK_CELLS // max(len(profile.centre), 40))
    for start in range(0, len(rows), step):
        block = rows.take(np.arange(start, min(start + step, len(rows))))
        design = profile.design(block)
        blocks.append(np.sort([scorer.scores(design, block) for scorer in scorers], axis=0)[len(scorers) // 2])
    return np.hstack(blocks)


@dataclass(frozen=True)
class Model:
    schema: Schema
    profile: Profile
    novelty: Novelty
    scorers: tuple[Scorer, ...]
    term_weights: np.ndarray
    calibration: np.ndarray
    """Sorted scores of normal rows, each from a scorer that never saw the row."""
    ceiling: float
    """The highest of them that is not a novelty's."""
    asked_rate: float
    training: Training

    @property
    def false_alarm_rate(self) -> float:
        """The rate asked for, or the lowest that the calibration rows can promise."""
        return max(self.asked_rate, 1 / (len(self.calibration) + 1))

    @property
    def threshold(self) -> float:
        """Rows that score above it are flagged; a tie is not."""
        return float(self.calibration[-alarms_allowed(self.false_alarm_rate, len(self.calibration))])

    def shortfall(self) -> str | None:
        if alarms_allowed(self.asked_rate, len(self.calibration)):
            return None
        return (
            f"{len(self.calibration):,} rows are too few for a false-alarm rate of {100 * self.asked_rate:g}%, "
            f"which needs {int(np.ceil(1 / self.asked_rate - 1 - 1e-9)):,}. Rows beyond all of them are flagged, "
            f"so expect up to {self.false_alarm_rate:.2%} false alarms."
        )

    def _scores(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        views, novelty = view_scores(self.scorers, self.profile, rows), self.novelty.sizes(rows, self.profile)
        scores = views.max(axis=0)
        return np.where(novelty > 0, np.maximum(scores, self.ceiling) + novelty, scores), views[1] > views[0]

    def outlier_scores(self, rows: Rows) -> np.ndarray:
        return self._scores(rows)[0]

    def p_values(self, scores: np.ndarray) -> np.ndarray:
        as_high = len(self.calibration) - np.searchsorted(self.calibration, scores, side="left")
        return (1 + as_high) / (len(self.calibration) + 1)

    def reasons(self, rows: Rows, by_text: np.ndarray) -> list[str]:
        return explain(rows, by_text, self.schema, self.profile, self.novelty, self.term_weights)

    def judge(self, rows: Rows) -> Verdicts:
        scores, by_text = self._scores(rows)
        flagged = scores > self.threshold
        reasons = np.full(len(rows), "", dtype=object)
        at = np.flatnonzero(flagged)
        for start in range(0, len(at), 2000):
            block = at[start : start + 2000]
            reasons[block] = self.reasons(rows.take(block), by_text[block])
        return Verdicts(scores, self.p_values(scores), flagged, reasons.tolist())
