"""A fitted model, and the conformal rule that turns its scores into p-values and flags."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np

from occ.model.novelty import Novelty
from occ.model.profile import Profile
from occ.model.reasons import explain
from occ.model.schema import Data, Rows, Schema
from occ.model.scorer import Scorer

_BLOCK_CELLS = 2_000_000
# Keeps a score clear of the steps between p-values, so that rounding cannot move it across one.
_MARGIN = 1e-4


@dataclass(frozen=True)
class Suspect:
    row: int | str
    """The row's number in its file, or the document's name."""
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


def _is_same(first: float, second: float) -> bool:
    """Equal as float32, or one is the other cut to three digits or more, of which one is a decimal."""
    short, long = sorted(
        (Decimal(repr(float(value))).normalize() for value in (first, second)), key=lambda d: len(str(d))
    )
    _, digits, power = short.as_tuple()
    is_cut = len(digits) >= 3 and int(power) < 0 and abs(short - long) <= Decimal(10) ** int(power) / 2
    return is_cut or abs(first - second) <= 1e-7 * abs(second)


def view_scores(scorers: tuple[Scorer, ...], profile: Profile, rows: Rows) -> np.ndarray:
    """Scores by scorer, by view (table, text) and by row."""
    blocks = []
    step = max(1, _BLOCK_CELLS // max(len(profile.centre), 40))
    for start in range(0, len(rows), step):
        block = rows.take(np.arange(start, min(start + step, len(rows))))
        design = profile.design(block)
        blocks.append([scorer.scores(design, block) for scorer in scorers])
    return np.concatenate(blocks, axis=2)


@dataclass(frozen=True)
class Model:
    schema: Schema
    profile: Profile
    novelty: Novelty
    scorers: tuple[Scorer, ...]
    term_weights: np.ndarray
    calibration: tuple[np.ndarray, ...]
    """For each scorer, its sorted scores of normal rows that it never saw."""
    ceiling: float
    """The highest of them that is not a novelty's."""
    asked_rate: float
    training: Training

    @property
    def calibration_rows(self) -> int:
        return sum(map(len, self.calibration))

    @property
    def false_alarm_rate(self) -> float:
        """The rate asked for, or the lowest that the calibration rows can promise."""
        return max(self.asked_rate, 1 / (self.calibration_rows + 1))

    @property
    def threshold(self) -> float:
        """Rows whose outlier score is above it are flagged."""
        count = self.calibration_rows
        return float(np.log((count + 1) / alarms_allowed(self.false_alarm_rate, count)))

    def shortfall(self) -> str | None:
        if alarms_allowed(self.asked_rate, self.calibration_rows):
            return None
        return (
            f"{self.calibration_rows:,} rows are too few for a false-alarm rate of {100 * self.asked_rate:g}%, "
            f"which needs {int(np.ceil(1 / self.asked_rate - 1 - 1e-9)):,}. Rows beyond all of them are flagged, "
            f"so expect up to {self.false_alarm_rate:.2%} false alarms."
        )

    def read(self, data: Data) -> Rows:
        """A constant that comes back at another precision is the same constant."""
        rows, low = self.schema.read(data), self.profile.low
        for at in np.flatnonzero(low == self.profile.high):
            values = np.unique(rows.numbers[:, at])
            rounded = [
                value for value in values[abs(values - low[at]) < 0.01 * abs(low[at])] if _is_same(value, low[at])
            ]
            rows.numbers[np.isin(rows.numbers[:, at], rounded), at] = low[at]
        return rows

    def raw_scores(self, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """Each scorer's scores, and whether a row's text is more unusual than its other columns."""
        views, novelty = view_scores(self.scorers, self.profile, rows), self.novelty.sizes(rows, self.profile)
        scores, by_text = views.max(axis=1), (views[:, 1] > views[:, 0]).mean(axis=0) > 0.5
        return np.where(novelty > 0, np.maximum(scores, self.ceiling) + novelty, scores), by_text

    def _calibrated(self, raw: np.ndarray) -> np.ndarray:
        """About -ln p. Scores are compared only within a scorer (Vovk's cross-conformal rule).

        The raw score orders rows of equal p, and keeps the result rising beyond every calibration row.
        """
        as_high = sum(
            len(held) - np.searchsorted(held, own, side="left") for held, own in zip(self.calibration, raw, strict=True)
        )
        rise = np.maximum(np.logaddexp(0, np.median(raw, axis=0)), _MARGIN)
        rank = np.where(as_high > 0, np.log(as_high + np.maximum(np.exp(-rise), _MARGIN)), -rise)
        return np.asarray(np.log(self.calibration_rows + 1) - rank)

    def outlier_scores(self, rows: Rows) -> np.ndarray:
        return self._calibrated(self.raw_scores(rows)[0])

    def p_values(self, outlier_scores: np.ndarray) -> np.ndarray:
        ranks = self.calibration_rows + 1
        return np.asarray((1 + np.floor(ranks * np.exp(-outlier_scores))) / ranks)

    def reasons(self, rows: Rows, by_text: np.ndarray) -> list[str]:
        return explain(rows, by_text, self.schema, self.profile, self.novelty, self.term_weights)

    def judge(self, rows: Rows) -> Verdicts:
        raw, by_text = self.raw_scores(rows)
        scores = self._calibrated(raw)
        flagged = scores > self.threshold
        reasons = np.full(len(rows), "", dtype=object)
        at = np.flatnonzero(flagged)
        for start in range(0, len(at), 2000):
            block = at[start : start + 2000]
            reasons[block] = self.reasons(rows.take(block), by_text[block])
        return Verdicts(scores, self.p_values(scores), flagged, reasons.tolist())
