"""The fusion rules. Each takes a row of scores for each member, with NaN where a member has nothing to say."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from occ.calibration.tails import UpperTails
from occ.steps import step

RANK_OFFSET = 60


class Fusion(Protocol):
    def shares(self, scores: np.ndarray) -> np.ndarray:
        """How much each member speaks for an alarm."""

    def __call__(self, scores: np.ndarray) -> np.ndarray: ...


def _coarse(scores: np.ndarray) -> np.ndarray:
    """Scores that differ only by rounding become ties."""
    return np.clip(scores, -1e38, 1e38).astype(np.float32).astype(float)


def references(held_out: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each member's sorted scores of held-out normal rows."""
    return tuple(np.sort(_coarse(scores[~np.isnan(scores)])) for scores in held_out)


def _ranks_among(reference: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """How many of the sorted reference scores are higher, ties counting one half."""
    return len(reference) - (reference.searchsorted(scores, "left") + reference.searchsorted(scores, "right")) / 2


def batch_shares(member_scores: np.ndarray) -> np.ndarray:
    """Reciprocal ranks as Marques et al. 2023 have them (section 5.6): among the batch, which is the last axis.

    For studies only.
    """
    order, count = np.argsort(-member_scores, axis=-1), member_scores.shape[-1]
    ordered, is_edge = np.take_along_axis(member_scores, order, -1), np.ones((*order.shape[:-1], count + 1), bool)
    is_edge[..., 1:-1] = ordered[..., 1:] != ordered[..., :-1]
    higher = np.maximum.accumulate(is_edge[..., :-1] * np.arange(count), axis=-1)
    lower = np.maximum.accumulate(is_edge[..., :0:-1] * np.arange(count), axis=-1)[..., ::-1]
    shares = np.empty(order.shape)
    np.put_along_axis(shares, order, 1 / (RANK_OFFSET + (higher - lower + count + 1) / 2), -1)
    return shares


@step("reciprocal_ranks", learnt="references")
@dataclass(frozen=True)
class ReciprocalRanks:
    """Cormack et al. 2009. A row is ranked as among `size` normal rows alone, and keeps rising beyond the top one."""

    references: tuple[np.ndarray, ...]
    size: int
    offset: float = RANK_OFFSET

    def shares(self, scores: np.ndarray) -> np.ndarray:
        shares = np.zeros(scores.shape)
        for share, reference, own in zip(shares, self.references, _coarse(scores), strict=True):
            if len(reference):
                spread = reference[-1] - reference[len(reference) // 2] or abs(reference[-1]) or 1.0
                beyond = np.log1p(np.maximum(own - reference[-1], 0) / spread)
                ranks = _ranks_among(reference, own) * self.size / len(reference)
                share[:] = np.nan_to_num(self.offset / (self.offset + 1 + ranks) + beyond)
        return shares

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return self.shares(scores).sum(axis=0)


@step("harmonic_tails", learnt="references weights are_supervised")
@dataclass(frozen=True)
class HarmonicTails:
    """Minus the log of the weighted harmonic mean of the members' tail probabilities (Wilson 2019).

    Any one member can raise the alarm, and one that sees nothing costs only its weight. Members that learnt from
    known bad rows are evidence on top: their mean surprise is added to that of the rest, each times its `blend`. The
    rest still raise the alarm alone at `alone` of their strength, for the kinds of fault that were not shown.
    """

    references: tuple[np.ndarray, ...]
    weights: np.ndarray
    are_supervised: np.ndarray
    tail: float = 0.05
    heaviness: float = 0.25
    blend: tuple[float, float] = (0.6, 1.2)
    alone: float = 0.5

    @cached_property
    def _tails(self) -> dict[int, UpperTails]:
        known = ((at, reference) for at, reference in enumerate(self.references) if len(reference))
        return {at: UpperTails(reference[None], self.tail, self.heaviness) for at, reference in known}

    def _surprises(self, scores: np.ndarray) -> np.ndarray:
        surprises, scores = np.zeros(scores.shape), _coarse(scores)
        for at, tail in self._tails.items():
            surprises[at], reference = tail(scores[at : at + 1]), self.references[at]
            if reference[0] == reference[-1]:  # it has no tail, and its first stir must not drown the other members
                surprises[at] = np.minimum(surprises[at], np.log(len(reference) + 1) + abs(scores[at] - reference[0]))
        return np.nan_to_num(surprises)

    def shares(self, scores: np.ndarray) -> np.ndarray:
        shares = (surprises := self._surprises(scores)) + np.log(self.weights)[:, None]
        if self.are_supervised.any():
            shares[self.are_supervised] = np.average(
                surprises[self.are_supervised], 0, self.weights[self.are_supervised]
            )
        return shares

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        shares = self.shares(scores)
        unusual = np.logaddexp.reduce(shares[~self.are_supervised], axis=0, initial=-1e3)
        if not self.are_supervised.any():
            return unusual
        return np.logaddexp(
            unusual + np.log(self.alone), self.blend[0] * unusual + self.blend[1] * shares[self.are_supervised][0]
        )


@step("soft_maximum", learnt="parts middles spreads weights factors offsets")
@dataclass(frozen=True)
class SoftMaximum:
    """The rule of model format 1: a soft maximum of standardised scores in each part, then the highest part.

    A member with no spread is a part by itself, and its score is only rounded.
    """

    parts: np.ndarray
    middles: np.ndarray
    spreads: np.ndarray
    weights: np.ndarray
    factors: np.ndarray
    offsets: np.ndarray
    power: float = 6.0

    def shares(self, scores: np.ndarray) -> np.ndarray:
        standard = np.arcsinh((scores.T - self.middles) / self.spreads) * self.power + np.log(self.weights)
        standard = np.where(np.isnan(self.spreads), scores.T.round(6) * self.power, standard)
        parts = [
            np.logaddexp.reduce(np.nan_to_num(standard[:, self.parts == part], nan=-np.inf), axis=1)
            for part in self.parts
        ]
        return np.array(parts) / self.power * self.factors[:, None] + self.offsets[:, None]

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        return self.shares(scores).max(axis=0)


def above_average(losses: np.ndarray) -> np.ndarray:
    """The members, along the first axis, that the criterion rates better than the mean; all of them where they tie."""
    better = losses < losses.mean(axis=0) - 1e-12
    return better | ~better.any(axis=0)
