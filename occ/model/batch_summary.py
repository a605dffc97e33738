"""What a batch says as a whole, as data and as sentences."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

from occ.errors import listed
from occ.features.wording import number_text
from occ.model.causes import Cause
from occ.model.notebook import html_of

_TOLD = 5


@dataclass(frozen=True)
class Count:
    """How many rows there were of some sort, how many a clean batch has on average, and how many it can have."""

    seen: int
    expected: float
    most_by_chance: int

    @property
    def is_beyond_chance(self) -> bool:
        return self.seen > self.most_by_chance


@dataclass(frozen=True)
class AlarmGroup:
    """The flagged rows that have one cause. `examples` name the worst of them."""

    cause: Cause
    count: int
    expected: float
    examples: tuple[str, ...]

    @property
    def expected_text(self) -> str:
        return f"{self.expected:,.0f}" if self.expected >= 1 else "under 1"


@dataclass(frozen=True, repr=False)
class BatchSummary(Sequence[str]):
    """Alarms against chance, their causes, and shifted columns. It is also a sequence of sentences.

    Attributes
    ----------
    rows, flagged : int
        How many rows the batch has, and how many of them are flagged.
    expected : float
        How many a clean batch of this size has flagged, on average.
    beyond_chance : bool
        Whether `alarms` or `extremes` are.
    alert : bool
        Whether alarms are beyond chance or a column has shifted, as for at most one clean batch in a hundred.
    alarms, extremes : Count
        The rows flagged at the false-alarm rate, and those beyond every normal row: `seen`, `expected` and
        `most_by_chance`.
    groups : tuple
        The flagged rows by `cause`, the largest excess over chance first.
    shifts : dict
        A sentence for each shifted column, the largest shift first.
    untested : dict
        For each column that could not be tested for a shift, why not.

    Examples
    --------
    >>> import numpy as np, occ
    >>> rows = np.random.default_rng(0).normal(size=(400, 2))
    >>> summary = occ.AutoOneClass().fit(rows[:300]).summarise(rows[300:] + [0, 9])
    >>> summary.alert, list(summary.shifts), summary.groups[0].cause.title
    (True, ['x1'], 'x1 is too high')
    """

    rows: int
    flagged: int
    false_alarm_rate: float
    false_discovery_rate: float | None
    alarms: Count
    extremes: Count
    groups: tuple[AlarmGroup, ...]
    shifts: dict[str, str]
    untested: dict[str, str]
    shortfall: str | None

    @property
    def expected(self) -> float:
        return self.alarms.expected

    @property
    def beyond_chance(self) -> bool:
        return self.alarms.is_beyond_chance or self.extremes.is_beyond_chance

    @property
    def alert(self) -> bool:
        return self.beyond_chance or bool(self.shifts)

    @property
    def headline(self) -> str:
        start = f"Flagged {self.flagged:,} of {self.rows:,} row{'s' * (self.rows != 1)}"
        if self.false_discovery_rate:
            beyond = " The batch has more unusual rows than chance explains." * self.beyond_chance
            return f"{start}, of which at most about {100 * self.false_discovery_rate:g}% are false alarms.{beyond}"
        start += f" ({self.flagged / self.rows:.1%})"
        rate = f"{100 * self.false_alarm_rate:.3g}%"
        usual = f"about {number_text(self.expected, 20)} expected at a false-alarm rate of {rate}"
        if self.beyond_chance and not self.alarms.is_beyond_chance:
            return (
                f"{start}, with {usual}. {self.extremes.seen:,} of them lie beyond every training row, which is "
                f"more than chance explains: it gives up to {self.extremes.most_by_chance:,}."
            )
        if self.beyond_chance:
            return f"{start}, which is more than chance explains: {usual}."
        return (
            f"{start}, which is no more than chance gives: {usual}, and up to {self.alarms.most_by_chance:,} by luck."
        )

    @property
    def untested_lines(self) -> list[str]:
        names = (
            (why, [name for name, own in self.untested.items() if own == why]) for why in set(self.untested.values())
        )
        return [f"Not tested for a shift, as {why}: {listed(own)}." for why, own in sorted(names)]

    @cached_property
    def sentences(self) -> list[str]:
        shifts, names = list(self.shifts.values()), list(self.shifts)
        more = [f"These have shifted too: {listed(names[_TOLD:], 100)}."] if names[_TOLD:] else []
        blamed = Counter[tuple[str, ...]]()
        for group in self.groups:
            blamed[group.cause.columns] += group.count
        counts = [f"{' with '.join(map(repr, names))} ({count:,})" for names, count in blamed.most_common() if names]
        if self.beyond_chance and counts:
            more.append(f"The reasons most often begin with {', '.join(counts[:_TOLD])}.")
        return [self.headline, *shifts[:_TOLD], *more, *self.untested_lines, *filter(None, [self.shortfall])]

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        derived = {name: getattr(self, name) for name in ("expected", "beyond_chance", "alert", "sentences")}
        groups = [
            {"title": g.cause.title, **vars(g.cause), "count": g.count, "expected": g.expected, "examples": g.examples}
            for g in self.groups
        ]
        return asdict(self) | derived | {"groups": groups}

    def __getitem__(self, at: Any) -> Any:
        return self.sentences[at]

    def __len__(self) -> int:
        return len(self.sentences)

    def __repr__(self) -> str:
        return "\n".join(self)

    def _repr_html_(self) -> str:
        header = ("reason", "rows", "by chance", "the worst")
        rows = [(g.cause.title, f"{g.count:,}", g.expected_text, "; ".join(g.examples)) for g in self.groups[:20]]
        return html_of([(self.headline, [header, *rows] if rows else [], self.sentences[1:])])
