"""The kind of a reason, as data, so that alarms of one kind can be counted together."""

from dataclasses import dataclass
from typing import Self

TITLES = {
    "high": "{} is too high",
    "low": "{} is too low",
    "moved": "{} has left its constant value",
    "relation": "{} and {} do not go together",
    "for level": "{} is unusual for its {}",
    "new level": "{} has a level that was never seen",
    "rare level": "{} has a rare level",
    "blank": "{} is blank",
    "unreadable": "{} is not a number",
    "blanks": "A rare set of blanks",
    "empty": "Nothing to judge",
    "jump": "{} jumps from the row before",
    "hour": "{} is unusual for the hour",
    "lasting": "{} stays high or low",
    "unrest": "{} is stuck or restless",
    "wandered": "{} has wandered far",
    "known bad": "Like the known bad rows",
    "words": "Unusual words",
    "missing words": "Usual words are missing",
    "form": "Text of an unusual form",
    "other": "An unusual combination of values",
}
# The kind of a view's own words, by the start of its name.
_VIEW_KINDS = {
    "level_means": "for level",
    "level_pairs": "relation",
    "products": "relation",
    "blanks": "blanks",
    "changes": "jump",
    "window": "lasting",
    "unrest": "unrest",
    "known_bad": "known bad",
    "missing_words": "missing words",
    **dict.fromkeys(["characters", "make_up", "fixed_places"], "form"),
}


@dataclass(frozen=True, order=True)
class Cause:
    kind: str
    columns: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return TITLES[self.kind].format(*self.columns)


class Reason(str):
    """A reason's words, which also know their `cause`."""

    cause: Cause

    @classmethod
    def of(cls, text: str, kind: str, *columns: str) -> Self:
        reason = cls(text)
        # Either of two columns that disagree may be the one that a reason blames.
        reason.cause = Cause(kind, tuple(sorted(columns)) if kind == "relation" else columns)
        return reason


def worded_elsewhere(text: str, kind: str, names: tuple[str, ...]) -> Reason:
    """For words that a view or the reader wrote. They give each cell as `name = value`."""
    places = sorted((at, -len(name), name) for name in names if (at := f" {text}".find(f" {name} = ")) >= 0)
    columns, end = list[str](), 0
    for at, _, name in places:  # "speed" also occurs within "fan speed"
        if at >= end:
            columns, end = [*columns, name], at + len(name)
    wanted = TITLES[kind].count("{}")
    return Reason.of(text, kind, *columns[:wanted]) if len(columns) >= wanted else Reason.of(text, "other")


def kind_of_view(view: str) -> str | None:
    return next((kind for start, kind in _VIEW_KINDS.items() if view.startswith(start)), None)
