"""What a batch says as a whole: more alarms than chance would give, and columns that have shifted."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.stats import betabinom, fisher_exact, ks_2samp

from occ.calibration.conformal import alarms_allowed
from occ.features import Features
from occ.features.wording import level_text, number_text
from occ.model.pipeline import Model, Verdicts

_SAMPLE_CELLS = 500_000
_WORST_ROWS = 50
_SMALLEST_SHIFT = 0.15
_SURPRISE = 1e-3


@dataclass(frozen=True)
class FlaggedRow:
    outlier_score: float
    row: int | str
    p_value: float
    reason: str


class Batch:
    """Gathers a summary of any number of chunks in constant memory."""

    def __init__(self, model: Model, false_discovery_rate: float | None = None) -> None:
        self.model, self.false_discovery_rate = model, false_discovery_rate
        self.rows = self.flagged = 0
        self.worst: list[FlaggedRow] = []
        self._blamed = Counter[str]()
        self._random = np.random.default_rng(0)
        self._keys = np.empty(0)
        # A uniform sample of the rows, for shifts and pictures.
        self.numbers = np.empty((0, len(model.profile.low)))
        self.scores, self._texts = np.empty(0), np.empty(0, object)
        self.positions: np.ndarray = np.empty(0)
        self._blanks = np.zeros(len(model.profile.low), dtype=np.int64)
        self._levels = [Counter[int]() for _ in model.schema.levels]

    def add(self, rows: Features, verdicts: Verdicts, labels: list[int] | list[str]) -> None:
        self.rows += len(rows)
        self.flagged += int(verdicts.is_outlier.sum())
        features = set(rows.names)
        leading = (reason.partition(" = ")[0] for reason in verdicts.reason if reason)
        self._blamed.update(name for name in leading if name in features)
        self._blanks += np.isnan(rows.numbers).sum(axis=0)
        for seen, codes, known in zip(self._levels, rows.codes.T, self.model.schema.levels, strict=True):
            seen.update(np.minimum(codes, len(known)).tolist())
        keys = np.append(self._keys, self._random.random(len(rows)))
        kept = np.argsort(keys)[: int(np.clip(_SAMPLE_CELLS // max(len(self._blanks), 1), 200, 5000))]
        self._keys, self.numbers = keys[kept], np.vstack([self.numbers, rows.numbers])[kept]
        self.scores = np.append(self.scores, verdicts.outlier_score)[kept]
        self._texts = self._texts if rows.texts is None else np.append(self._texts, rows.texts)[kept]
        self.positions = np.append(self.positions, np.arange(self.rows - len(rows), self.rows))[kept]
        top = np.argsort(-verdicts.outlier_score, kind="stable")[:_WORST_ROWS]
        self.worst += [
            FlaggedRow(float(verdicts.outlier_score[at]), labels[at], float(verdicts.p_value[at]), verdicts.reason[at])
            for at in top[verdicts.is_outlier[top]]
        ]
        self.worst = sorted(self.worst, key=lambda row: -row.outlier_score)[:_WORST_ROWS]

    @property
    def expected(self) -> float:
        return self.rows * self.model.false_alarm_rate

    @property
    def beyond_chance(self) -> bool:
        """Allows for the luck of the calibration rows as well as the batch's own."""
        if self.false_discovery_rate:
            return self.flagged > 0
        count = self.model.calibration.count
        allowed = alarms_allowed(self.model.false_alarm_rate, count)
        if self.flagged <= self.expected:
            return False
        # The upper tail is what the lower leaves; past ten times the mean, the sum is long since complete.
        fewer = np.arange(min(self.flagged, int(10 * self.expected) + 50))
        return bool(1 - betabinom.pmf(fewer, self.rows, allowed, count + 1 - allowed).sum() <= 0.01 + 1e-9)

    def headline(self) -> str:
        rows = f"{self.rows:,} row{'s' * (self.rows != 1)}"
        if self.false_discovery_rate:
            return (
                f"Flagged {self.flagged:,} of {rows}, of which at most about {100 * self.false_discovery_rate:g}% "
                "are false alarms."
            )
        verdict = "more than chance explains" if self.beyond_chance else "no more than chance gives"
        return (
            f"Flagged {self.flagged:,} of {rows} ({self.flagged / max(self.rows, 1):.1%}), which is "
            f"{verdict}: about {number_text(self.expected, 20)} expected at a false-alarm rate of "
            f"{100 * self.model.false_alarm_rate:.3g}%."
        )

    def _is_shift(self, gap: float, p_value: Callable[[], float]) -> bool:
        """Whether a gap between two shares is both large and beyond chance."""
        return bool(gap >= _SMALLEST_SHIFT and p_value() < _SURPRISE / (1 + len(self._blanks) + len(self._levels)))

    def _share_shifted(self, now: float, then: float, there: int) -> bool:
        table = np.round([[now * self.rows, (1 - now) * self.rows], [then * there, (1 - then) * there]]).astype(int)
        return self._is_shift(abs(now - then), lambda: fisher_exact(table).pvalue)

    def _number_shift(self, at: int) -> tuple[float, str] | None:
        profile = self.model.profile
        now, then = (np.sort(v[~np.isnan(v)]) for v in (self.numbers[:, at], profile.reference.numbers[:, at]))
        blank_now, blank_then = self._blanks[at] / self.rows, 1 - len(then) / len(profile.reference)
        if blank_now > blank_then and self._share_shifted(blank_now, blank_then, len(profile.reference)):
            return blank_now, f"is blank in {blank_now:.0%} of rows, against {blank_then:.0%} in training"
        timeline = self.model.timeline  # what wanders, accumulates or follows the hour is expected to move
        is_steady = not (
            timeline and ((timeline.totals | timeline.wandering)[at] or any(at in r.columns for r in timeline.rhythms))
        )
        if len(now) > 1 and len(then) > 1 and is_steady:
            test = ks_2samp(now, then, method="asymp")
            if self._is_shift(test.statistic, lambda: test.pvalue):
                return test.statistic, _moved(now, then, profile.scale[at])
        if self._blanks[at] and not blank_then:
            return 0, f"is blank or no number in {self._blanks[at]:,} rows, unlike in training"
        return None

    def _level_shift(self, at: int) -> tuple[float, str] | None:
        counts, levels = self.model.profile.level_counts[at], self.model.schema.levels[at]
        now = np.array([self._levels[at][code] for code in range(len(levels) + 1)]) / self.rows
        then = np.append(counts, 0) / counts.sum()
        code = int(np.argmax(np.abs(now - then) + 1e-9 * (now > then)))
        gap = abs(now[code] - then[code])
        if at == self.model.group or not self._share_shifted(now[code], then[code], counts.sum()):
            return None
        level = level_text(levels[code]) if code < len(levels) else "a new level"
        return gap, f"has shifted: it is {level} in {now[code]:.0%} of rows, against {then[code]:.0%} in training"

    def _text_shift(self) -> tuple[float, str] | None:
        """Compares the first text member's scores with those that it gave to held-out training texts."""
        schema, ensemble = self.model.schema, self.model.judges[-1].ensembles[0]
        at = next((at for at, member in enumerate(ensemble.members) if member.texts), None)
        texts = schema.with_terms(Features(*np.empty((2, len(self._texts[:500]), 0)), texts=self._texts[:500]))
        if at is None or texts.has_terms().sum() < 2:
            return None
        now = replace(ensemble, members=ensemble.members[at : at + 1]).member_scores(texts)[0][texts.has_terms()]
        then = ensemble.fusion.references[at]
        test = ks_2samp(now, then, alternative="less", method="asymp")
        if not self._is_shift(test.statistic, lambda: test.pvalue):
            return None
        far = (now > np.quantile(then, 0.9)).mean()
        return (
            test.statistic,
            f"has shifted: {far:.0%} of its texts lie as far from the training texts as 10% of those do",
        )

    def shifts(self) -> dict[str, str]:
        """A sentence for each column that differs from training, the largest shift first."""
        schema = self.model.schema
        found = {name: self._number_shift(at) for at, name in enumerate(schema.number_names)}
        found |= {name: self._level_shift(at) for at, name in enumerate(schema.level_names)}
        found |= {column.name: self._text_shift() for column in schema.of_role("text")[:1]}
        ranked = sorted((-shift[0], name, shift[1]) for name, shift in found.items() if shift)
        return {name: f"Column {name!r} {text}." for _, name, text in ranked}

    def summary(self) -> list[str]:
        shifts, shortfall = list(self.shifts().values()), self.model.shortfall()
        more = [f"{len(shifts) - 5:,} more columns differ from training."] if len(shifts) > 5 else []
        if self.beyond_chance and self._blamed:
            counts = ", ".join(f"{name!r} ({count:,})" for name, count in self._blamed.most_common(5))
            more.append(f"The reasons most often begin with {counts}.")
        return [self.headline(), *shifts[:5], *more, *([shortfall] if shortfall else [])]


def _moved(now: np.ndarray, then: np.ndarray, scale: float) -> str:
    def middle(values: np.ndarray) -> str:
        low, median, high = (
            number_text(value, min(scale, values.std() or scale)) for value in np.quantile(values, [0.1, 0.5, 0.9])
        )
        return f"{median} (mostly {low} to {high})"

    text = f"has shifted: its median is {middle(now)}, against {middle(then)} in training"
    if np.median(now) * np.median(then) > 0 and abs(np.median(then)) > scale:
        power = np.log10(np.median(now) / np.median(then))
        if round(power) and abs(power - round(power)) < 0.1:
            factor = f"{10 ** abs(round(power)):,} times {'larger' if power > 0 else 'smaller'}"
            return f"{text}. That is about {factor}, so check its unit"
    return text
