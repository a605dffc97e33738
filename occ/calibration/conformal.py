"""The one calibrator: a new row is ranked among the scores of normal rows that were held out (Vovk 2015)."""

from dataclasses import dataclass

import numpy as np

from occ.steps import step


def alarms_allowed(rate: float, calibration_rows: int) -> int:
    """How many of the n + 1 ranks that a new row can take are flagged."""
    return int(rate * (calibration_rows + 1) + 1e-9)


def with_slack(scores: np.ndarray) -> np.ndarray:
    """Keeps rounding from deciding a tie, which is never an alarm."""
    return scores + 1e-7 * np.abs(scores) + 1e-30


def threshold_at(held_out: np.ndarray, rate: float) -> float:
    """The score that a share `rate` of new normal rows exceeds; the highest one, where rows are too few for that."""
    return float(with_slack(np.sort(held_out)[-max(1, alarms_allowed(rate, len(held_out)))]))


def discovery_limit(p_values: np.ndarray, rate: float) -> float:
    """The highest p-value to flag for a false discovery rate (Benjamini and Hochberg 1995; Bates et al. 2023)."""
    ordered = np.sort(p_values)
    return float(ordered[ordered <= rate * np.arange(1, len(ordered) + 1) / len(ordered)].max(initial=0))


@step("conformal", learnt="held_out")
@dataclass(frozen=True)
class Conformal:
    """`held_out` has, for each scorer, its sorted scores of normal rows. Scores are compared only within a scorer.

    `margin` keeps a score clear of the steps between p-values, so that rounding cannot move it across one.
    """

    held_out: tuple[np.ndarray, ...]
    margin: float = 1e-4

    @property
    def count(self) -> int:
        return sum(map(len, self.held_out))

    def attainable(self, rate: float) -> float:
        return max(rate, 1 / (self.count + 1))

    def threshold(self, rate: float) -> float:
        """Rows whose outlier score is above it are flagged."""
        return float(np.log((self.count + 1) / alarms_allowed(self.attainable(rate), self.count)))

    def outlier_scores(self, raw: np.ndarray) -> np.ndarray:
        """About -ln p, from a row of `raw` for each scorer. They order rows of equal p, and keep it rising."""
        as_high = sum(len(held) - held.searchsorted(own) for held, own in zip(self.held_out, raw, strict=True))
        rise = np.maximum(np.logaddexp(0, np.median(raw, axis=0)), self.margin)
        rank = np.where(as_high > 0, np.log(as_high + np.maximum(np.exp(-rise), self.margin)), -rise)
        return np.asarray(np.log(self.count + 1) - rank)

    def p_values(self, outlier_scores: np.ndarray) -> np.ndarray:
        return np.asarray((1 + np.floor((self.count + 1) * np.exp(-outlier_scores))) / (self.count + 1))
