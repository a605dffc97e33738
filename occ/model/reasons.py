"""Says why a row is unusual, in the user's own column names and units.

What never happened in training comes first, then what the member that spoke loudest saw, then other far values.
"""

import math
from dataclasses import dataclass

import numpy as np

from occ.detectors import WorstColumn
from occ.ensemble.members import Ensemble, view_rows
from occ.features import Features
from occ.features.novelty import Novelty
from occ.features.profile import Profile
from occ.features.views.words import Words
from occ.features.wording import level_cell, number_cell, number_text
from occ.geometry import Geometry
from occ.model.causes import Reason, kind_of_view, worded_elsewhere

_MOST_PARTS = 3
_FAR = 3.0
_RARE_SHARE = 0.02
_CERTAIN, _LEADING = math.inf, 1e100

Parts = list[list[tuple[float, Reason]]]


@dataclass(frozen=True)
class _Words:
    """Phrases about one batch of rows. Columns count through the numbers, then the categories."""

    features: Features
    profile: Profile

    def number(self, column: int, value: float) -> str:
        is_constant = self.profile.low[column] == self.profile.high[column]
        return f"{value:.12g}" if is_constant else number_text(value, self.profile.scale[column])

    def cell(self, row: int, column: int) -> str:
        features, category = self.features, column - self.features.numbers.shape[1]
        if category >= 0:
            return level_cell(features, row, category)
        return number_cell(
            features, row, column, self.profile.scale[column] * (self.profile.low[column] < self.profile.high[column])
        )

    def treatment(self, column: int) -> str:
        return "".join(self.features.treatments[column : column + 1])

    def against_range(self, row: int, column: int) -> Reason:
        value, low, high = self.features.numbers[row, column], self.profile.low[column], self.profile.high[column]
        cell, span = self.cell(row, column), f"{self.number(column, low)} to {self.number(column, high)}"
        name, side = self.features.names[column], "low"
        if value > (high if low == high else self.profile.centre[column]):
            side = "high"
        if self.treatment(column) == "change":
            jump = f"{cell} is a jump of {self.number(column, value)} from the row before (in training, {span})"
            return Reason.of(jump, "jump", name)
        if self.treatment(column) == "rhythm":
            usual = self.number(column, self.features.given[row, column] - value + self.profile.centre[column])
            return Reason.of(f"{cell} is {side} for this hour (about {usual} expected)", "hour", name)
        if low == high:
            moved = f"{name} = {self.number(column, value)}, but it was always {self.number(column, low)} in training"
            return Reason.of(moved, "moved", name)
        if not low <= value <= high:
            return Reason.of(f"{cell} is {'above' if value > high else 'below'} the training range {span}", side, name)
        known = self.profile.reference.numbers[:, column]
        share = max((known >= value if side == "high" else known <= value).mean(), 1 / len(known))
        return Reason.of(f"{cell} is rare: {number_text(100 * share, 100)}% of training rows are as {side}", side, name)

    def against_others(self, row: int, column: int, other: int, expected: float) -> Reason:
        expected, known = (
            self.profile.centre[column] + self.profile.scale[column] * expected,
            self.profile.reference.numbers[:, column],
        )
        text = f"{self.cell(row, column)} does not go with {self.cell(row, other)}"
        if not self.treatment(column) and len(np.unique(known[~np.isnan(known)])) > 2:
            side = "high" if self.features.numbers[row, column] > expected else "low"
            usual = self.number(column, expected)
            text = f"{self.cell(row, column)} is {side} for {self.cell(row, other)} (about {usual} expected)"
        kind = "relation" if other < self.features.numbers.shape[1] else "for level"
        return Reason.of(text, kind, self.features.names[column], self.features.names[other])


def _add_levels_and_blanks(parts: Parts, words: _Words, novelty: Novelty) -> None:
    features, first = words.features, words.features.numbers.shape[1]
    for at, counts in enumerate(words.profile.level_counts):
        seen, total = words.profile.times_seen(features, at), counts.sum()
        rare_share = counts[counts < _RARE_SHARE * total].sum() / total
        # Where most levels are rare, a rare one is no news.
        for row in np.flatnonzero((seen == 0) | ((seen < _RARE_SHARE * total) & (rare_share < 0.1))).tolist():
            history = f"is rare ({seen[row]:,} of {total:,} rows)" if seen[row] else "was never seen"
            strength = _CERTAIN if novelty.closed[at] and not seen[row] else _FAR
            text, kind = (
                f"{words.cell(row, first + at)} {history} in training",
                "rare level" if seen[row] else "new level",
            )
            parts[row].append((strength, Reason.of(text, kind, features.names[first + at])))
    for row, column in np.argwhere(np.isnan(features.numbers) & novelty.complete).tolist():
        name = features.names[column]
        parts[row].append((_CERTAIN, Reason.of(f"{name} = blank, but it never was in training", "blank", name)))


def _add_far_values(parts: Parts, words: _Words, distances: np.ndarray) -> np.ndarray:
    numbers, profile = words.features.numbers, words.profile
    size = np.abs(distances[:, : numbers.shape[1]])
    moved = (profile.low == profile.high) & (size > 1e-9)
    far = moved | (((numbers < profile.low) | (numbers > profile.high)) & (size >= _FAR))
    strength = np.where(moved, _CERTAIN, np.where(far, size, 0))
    for row in np.flatnonzero(far.any(axis=1)).tolist():
        for column in np.argsort(-strength[row], kind="stable")[: min(_MOST_PARTS, far[row].sum())]:
            parts[row].append((strength[row, column], words.against_range(row, column)))
    return far


def _add_broken_relation(parts: Parts, words: _Words, distances: np.ndarray, far: np.ndarray) -> None:
    """The number that lies furthest from what the rest of its row predicts."""
    precision, numbers, owners = words.profile.precision, far.shape[1], words.profile.owners
    if not precision.size or not numbers:
        return
    # A value that is already reported would make its partners look wrong too.
    masked = distances.copy()
    masked[:, :numbers][far] = np.nan
    known, filled, diagonal = ~np.isnan(masked), words.profile.filled(masked), np.diag(precision)
    residuals = (filled @ precision / diagonal)[:, :numbers]
    surprise = np.abs(residuals) * np.sqrt(diagonal[:numbers])
    # Nothing is known of what goes with a new level.
    surprise[(words.features.codes >= [len(counts) for counts in words.profile.level_counts]).any(axis=1)] = 0
    for row, column in enumerate(surprise.argmax(axis=1)):
        size = surprise[row, column]
        if size < (1.5 * _FAR if parts[row] else 0.8 * _FAR) or not known[row, column]:
            continue
        ties = np.abs(precision[column]) * known[row] / np.sqrt(diagonal)
        ties[column] = 0
        if ties.any() and size >= abs(filled[row, column]) + 0.5:
            expected = filled[row, column] - residuals[row, column]
            parts[row].append((size, words.against_others(row, column, owners[ties.argmax()], expected)))
        elif _is_rare(words, row, column):
            parts[row].append((size, words.against_range(row, column)))


def _is_rare(words: _Words, row: int, column: int) -> bool:
    known, value = words.profile.reference.numbers[:, column], words.features.numbers[row, column]
    return bool(not np.isnan(value) and min((known >= value).mean(), (known <= value).mean()) < _RARE_SHARE)


def _text_reason(own: str, text: Features, ensemble: Ensemble) -> str:
    """The member's own words, or else the unusual terms, and then the nearest normal text."""
    words = next((view for view in ensemble.views.values() if isinstance(view, Words)), None)
    reason = own or (words.reason(text, 0, 0) if words else "") or "it is unlike the training texts"
    for member in ensemble.members:
        if member.texts and member.detector:
            nearest = member.detector.geometry_.distances.to(view_rows(ensemble.views, text)(member.view)).argmin()
            return f"{reason} (the nearest normal text: {member.texts[nearest]!r})"
    return reason


def _add_leading_member(parts: Parts, words: _Words, ensemble: Ensemble) -> None:
    features = words.features
    if not ensemble.members:
        return
    shares = ensemble.fusion.shares(scores := ensemble.member_scores(features))
    leaders = np.where(np.isnan(scores), -np.inf, shares).argmax(axis=0)
    for at in np.unique(leaders):
        member, places = ensemble.members[at], np.flatnonzero((leaders == at) & ~np.isnan(scores[at]))
        columns = np.zeros(len(places), int)
        if len(places) and (member.detector is None or isinstance(member.detector, WorstColumn)):
            rows = view_rows(ensemble.views, features.take(places))(member.view)
            columns = (member.detector.surprises(rows).T if member.detector else rows).argmax(axis=1)
        for row, column in zip(places.tolist(), columns.tolist(), strict=True):
            text = ensemble.views[member.view].reason(features, row, column)
            kind = kind_of_view(member.view) if text else None
            if is_text := ensemble.views[member.view].part == "text":
                text = _text_reason(text, features.take(np.array([row])), ensemble)
            if text:
                kind = kind or ("words" if is_text else "other")
                parts[row].append((_LEADING, worded_elsewhere(text, kind, features.names)))
            elif member.view == "logged" and column < features.numbers.shape[1] and _is_rare(words, row, column):
                parts[row].append((_LEADING, words.against_range(row, column)))


def _add_combination(parts: Parts, words: _Words, distances: np.ndarray, wanted: np.ndarray) -> None:
    """The last resort: the columns in which the row differs most from the training rows most like it."""
    profile, owners = words.profile, words.profile.owners
    reference, filled = profile.filled(profile.standardised(profile.reference)), profile.filled(distances[wanted])
    nearest = np.argsort(Geometry(reference).distances.to(filled), axis=1, kind="stable")[:, :5]
    for row, own, neighbours in zip(wanted, filled, nearest, strict=True):
        gaps = ((reference[neighbours] - own) ** 2).mean(axis=0) * ~np.isnan(distances[row])
        by_column = np.bincount(owners, weights=gaps)
        columns = [at for at in np.argsort(-by_column, kind="stable")[:_MOST_PARTS] if by_column[at] > 0]
        cells = " with ".join(words.cell(row, column) for column in columns)
        parts[row].append((0, Reason.of(f"few training rows are like this one{': ' * bool(cells)}{cells}", "other")))


def explain(features: Features, ensemble: Ensemble, profile: Profile, novelty: Novelty) -> list[str]:
    """Each is a `Reason`, with the cause of its first part."""
    parts: Parts = [[] for _ in range(len(features))]
    words, distances = _Words(features, profile), profile.standardised(features)
    _add_levels_and_blanks(parts, words, novelty)
    _add_broken_relation(parts, words, distances, _add_far_values(parts, words, distances))
    _add_leading_member(parts, words, ensemble)
    for row in np.flatnonzero(features.is_blank()).tolist():
        text = "the row has no values" if features.names else "the document has no words"
        parts[row] = [(_CERTAIN, Reason.of(text, "empty"))]
    for row, stray in enumerate(() if features.strays is None else features.strays):
        if stray:
            kind = "unreadable" if " is not a " in stray else "wandered"
            parts[row] = [(_CERTAIN, worded_elsewhere(stray, kind, features.names))]
    if len(unexplained := np.flatnonzero([not found for found in parts])) and features.names:
        _add_combination(parts, words, distances, unexplained)
    reasons: list[str] = []
    for found in parts:
        by_column: dict[str, Reason] = {}  # each column is named once
        for _, text in sorted(found, key=lambda part: -part[0]):
            by_column.setdefault(text.partition(" = ")[0], text)
        kept = list(by_column.values())[:_MOST_PARTS] or [Reason.of("", "other")]
        reasons.append(Reason.of("; ".join(kept), kept[0].cause.kind, *kept[0].cause.columns))
    return reasons
