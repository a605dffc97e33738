"""Says why a row is unusual, in the user's own column names and units.

A reason describes the row against the training rows. It is no decomposition of the detector's score.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from occ.model.novelty import Novelty
from occ.model.profile import Profile
from occ.model.schema import Rows, Schema
from occ.model.terms import weighted

_MOST_PARTS = 3
_FAR = 3.0
_RARE_SHARE = 0.02
_CERTAIN = math.inf


def number_text(value: float, resolution: float) -> str:
    """Enough digits to show a twentieth of `resolution`, such as a column's deviation."""
    if value == 0 or not 1e-5 < abs(value) < 1e15 or not resolution > 1e-12:
        return f"{value:.6g}"
    decimals = max(0, math.ceil(-math.log10(min(resolution / 20, abs(value) / 10))))
    text = f"{value:.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def level_text(level: str) -> str:
    return repr(level[:60]) if level else "blank"


@dataclass(frozen=True)
class _Words:
    """Phrases about one batch of rows. Columns count through the numbers, then the categories."""

    rows: Rows
    names: list[str]
    profile: Profile

    def number(self, column: int, value: float) -> str:
        profile = self.profile
        constant = profile.low[column] == profile.high[column]
        return f"{value:.12g}" if constant else number_text(value, profile.scale[column])

    def cell(self, row: int, column: int) -> str:
        category = column - self.rows.numbers.shape[1]
        if category >= 0:
            level = self.rows.levels[category][self.rows.codes[row, category]]
            return f"{self.names[column]} = {level_text(level)}"
        return f"{self.names[column]} = {self.number(column, self.rows.numbers[row, column])}"

    def against_range(self, row: int, column: int) -> str:
        value, low, high = self.rows.numbers[row, column], self.profile.low[column], self.profile.high[column]
        if low == high:
            return f"{self.cell(row, column)}, but it was always {self.number(column, low)} in training"
        inside = "near the top of" if value > self.profile.centre[column] else "near the bottom of"
        side = "above" if value > high else "below" if value < low else inside
        span = f"{self.number(column, low)} to {self.number(column, high)}"
        return f"{self.cell(row, column)} is {side} the training range {span}"

    def against_others(self, row: int, column: int, other: int, expected: float) -> str:
        expected = self.profile.centre[column] + self.profile.scale[column] * expected
        side = "high" if self.rows.numbers[row, column] > expected else "low"
        return (
            f"{self.cell(row, column)} is {side} for {self.cell(row, other)} "
            f"(about {self.number(column, expected)} expected)"
        )


Parts = list[list[tuple[float, str]]]


def _add_levels(parts: Parts, words: _Words, novelty: Novelty) -> None:
    rows, first = words.rows, words.rows.numbers.shape[1]
    for at, counts in enumerate(words.profile.level_counts):
        seen, total = np.append(counts, 0)[np.minimum(rows.codes[:, at], len(counts))], counts.sum()
        rare_share = counts[counts < _RARE_SHARE * total].sum() / total
        # Where most levels are rare, a rare one is no news.
        for row in np.flatnonzero((seen == 0) | ((seen < _RARE_SHARE * total) & (rare_share < 0.1))).tolist():
            history = f"is rare ({seen[row]:,} of {total:,} rows)" if seen[row] else "was never seen"
            strength = _CERTAIN if novelty.closed[at] and not seen[row] else _FAR
            parts[row].append((strength, f"{words.cell(row, first + at)} {history} in training"))


def _add_far_values(parts: Parts, words: _Words, distances: np.ndarray) -> np.ndarray:
    numbers, profile = words.rows.numbers, words.profile
    size = np.abs(distances[:, : numbers.shape[1]])
    moved = (profile.low == profile.high) & (size > 1e-9)
    outside = (numbers < profile.low) | (numbers > profile.high)
    far = moved | (outside & (size >= _FAR)) | (size >= 1.5 * _FAR)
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
    surprise[(words.rows.codes >= [len(counts) for counts in words.profile.level_counts]).any(axis=1)] = 0
    for row, column in enumerate(surprise.argmax(axis=1)):
        size = surprise[row, column]
        if size < (1.5 * _FAR if parts[row] else 0.8 * _FAR) or not known[row, column]:
            continue
        ties = np.abs(precision[column]) * known[row] / np.sqrt(diagonal)
        ties[column] = 0
        if not ties.any() or size < abs(filled[row, column]) + 0.5:
            parts[row].append((size, words.against_range(row, column)))
        else:
            expected = filled[row, column] - residuals[row, column]
            parts[row].append((size, words.against_others(row, column, owners[ties.argmax()], expected)))


def _add_combination(parts: Parts, words: _Words, distances: np.ndarray, wanted: np.ndarray) -> None:
    """The last resort: the columns in which the row differs most from the training rows most like it."""
    profile, owners = words.profile, words.profile.owners
    reference = profile.filled(profile.standardised(profile.reference))
    filled = profile.filled(distances[wanted])
    nearest = np.argsort(cdist(filled, reference), axis=1, kind="stable")[:, :5]
    for row, own, neighbours in zip(wanted, filled, nearest, strict=True):
        gaps = ((reference[neighbours] - own) ** 2).mean(axis=0) * ~np.isnan(distances[row])
        by_column = np.bincount(owners, weights=gaps)
        columns = [at for at in np.argsort(-by_column, kind="stable")[:_MOST_PARTS] if by_column[at] > 0]
        cells = " with ".join(words.cell(row, column) for column in columns)
        parts[row].append((0, f"few training rows are like this one{': ' * bool(cells)}{cells}"))


def _add_terms(parts: Parts, rows: Rows, wanted: np.ndarray, weights: np.ndarray) -> None:
    scaled = weighted(rows.counts[wanted], weights)
    for row, start, end in zip(wanted, scaled.indptr[:-1], scaled.indptr[1:], strict=True):
        terms = [rows.terms[at] for at in scaled.indices[start:end]]
        ranked = sorted(zip(-np.abs(scaled.data[start:end]), terms, strict=True))
        parts[row].append((_CERTAIN, "unusual terms: " + ", ".join(term for _, term in ranked[:6])))


def explain(
    rows: Rows, by_text: np.ndarray, schema: Schema, profile: Profile, novelty: Novelty, weights: np.ndarray
) -> list[str]:
    parts: Parts = [[] for _ in range(len(rows))]
    words = _Words(rows, schema.names["number"] + schema.names["category"], profile)
    distances = profile.standardised(rows)
    _add_levels(parts, words, novelty)
    _add_broken_relation(parts, words, distances, _add_far_values(parts, words, distances))
    _add_terms(parts, rows, np.flatnonzero(by_text & rows.has_terms()), weights)
    for row in np.flatnonzero(rows.is_blank()).tolist():
        parts[row] = [(_CERTAIN, "the row has no values" if words.names else "the document has no words")]
    for row, stray in enumerate(() if rows.strays is None else rows.strays):
        if stray:
            parts[row] = [(_CERTAIN, stray)]
    unexplained = np.flatnonzero([not found for found in parts])
    if len(unexplained):
        _add_combination(parts, words, distances, unexplained)
    ranked = (sorted(found, key=lambda part: -part[0])[:_MOST_PARTS] for found in parts)
    return ["; ".join(text for _, text in found) for found in ranked]
