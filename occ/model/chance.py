"""The most alarms that chance gives a clean batch.

A clean batch may alert once in a hundred times. That is shared out: 0.2% to the shifts of all columns together,
and to each of two counts 0.3% for the batch's own luck and 0.1% for the luck of the rows that set the threshold.
"""

import math
from bisect import bisect_left

from scipy.special import bdtrc, betaincinv

from occ.model.pipeline import Model

SHIFT_CHANCE, _BATCH_CHANCE, _CALIBRATION_CHANCE = 0.002, 0.003, 0.001


def most_by_chance(rows: int, rate: float, calibration_rows: int, as_one: float) -> int:
    """A model's true rate is its promised `rate` only on average: it follows a beta law (Vovk 2012).

    Every batch meets the same model, so the upper end of that law is taken, and not its mean. `as_one` rows of the
    batch tend to be flagged together.
    """
    rank = min(max(rate * (calibration_rows + 1), 1), calibration_rows)
    highest = betaincinv(rank, calibration_rows + 1 - rank, 1 - _CALIBRATION_CHANCE)
    trials = math.ceil(rows / as_one)
    # This is binom.isf. Importing scipy.stats takes longer than scoring a small batch.
    most = bisect_left(range(trials), True, key=lambda count: bdtrc(count, trials, highest) <= _BATCH_CHANCE)
    return min(rows, int(as_one * most))


def extreme_rate(model: Model) -> float:
    """The share of normal rows with the lowest p-value. Rows with something new in them outrank all the others."""
    shares = (
        (1 + sum((held > judge.novelty.ceiling + 0.25).sum() for held in judge.calibration.held_out))
        / (model.calibration.count + 1)
        for judge in model.judges
    )
    return float(max(*shares, model.rate_seen))
