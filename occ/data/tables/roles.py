"""Works out what each column is for. Ids and times only ever grow, so a model must not learn them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from occ.data.tables import cells
from occ.data.tables.table import Table
from occ.errors import OccError, unknown_name

FEATURE_ROLES = ("number", "category", "text")
ROLES = (*FEATURE_ROLES, "id", "time", "ignore")
RESULT_COLUMNS = ("outlier_score", "p_value", "is_outlier", "reason")

_ID_WORDS = {"id", "uuid", "guid", "serial", "sn", "key", "ref"}
_COUNTER_WORDS = {"no", "nr", "num", "number", "index", "idx", "row", "seq", "unnamed", "batch", "lot", "order"}
_DATE_WORDS = {"ts", "timestamp", "datetime", "date", "datum", "fecha", "epoch", "at"}
_TIME_WORDS = _DATE_WORDS | {"time", "t", "day", "zeit"}
# The years 1990 to 2050 as spreadsheet serials, as yyyymmdd, and as Unix time in s, ms, µs and ns.
_DATE_RANGES = [(32874, 54789), (19900101, 20500101)] + [(6.3e8 * 1e3**k, 2.6e9 * 1e3**k) for k in range(4)]
_JUDGED_ROWS = 20_000


@dataclass(frozen=True)
class Column:
    name: str
    role: str
    why: str


def role_advice(name: str) -> str:
    return f", or pass --role {name + '=category'!r} if the column is not one of numbers"


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]


def _named_like_id(name: str) -> bool:
    words = _words(name)
    return words[-1] in _ID_WORDS or words[0] in ("id", "serial")


def _number_role(name: str, values: np.ndarray) -> tuple[str, str]:
    known = values[~np.isnan(values)]
    if not len(known):
        return "ignore", "no values"
    low, high, steps, distinct = known.min(), known.max(), np.diff(known), len(np.unique(known))
    words = _words(name)
    ordered = distinct > 2 and max((steps > 0).sum(), (steps < 0).sum()) > 0.98 * np.count_nonzero(steps)
    date_like = any(first <= low and high <= last for first, last in _DATE_RANGES)
    if (date_like and _DATE_WORDS & set(words)) or (ordered and _TIME_WORDS & {words[0], words[-1]}):
        return "time", "numbers that tell the time"
    if ordered and distinct == len(known) >= 10 and np.ptp(steps) <= 1e-3 * abs(steps[0]):
        return "id", "rises in equal steps" if steps[0] > 0 else "falls in equal steps"
    if (known == np.round(known)).all():
        unique = distinct >= max(10, 0.98 * len(known))
        # A file sorted by a measurement is in order too, but its values crowd in the middle.
        even = np.abs(np.sort(known) - np.linspace(low, high, len(known))).max() < 0.1 * (high - low)
        running = ordered and (even or np.median(np.abs(steps)) <= 2)
        if unique and (running or high - low < 1.2 * distinct):
            return "id", "a running number"
        if (unique or ordered) and words[-1] in _COUNTER_WORDS:
            return "id", "a running number"
    if low == high:
        return "number", f"always {low:.6g}"
    in_order = "; in order, so give it the role id if it is a counter" if ordered and distinct > 10 else ""
    return "number", f"{low:.6g} to {high:.6g}{in_order}"


def _word_role(table: Table, name: str) -> tuple[str, str]:
    levels, codes = table.levels(name)
    filled = int((codes > 0).sum()) if levels[0] == "" else len(codes)
    levels = [level for level in levels if level]
    varied = len(levels) / filled
    if _named_like_id(name):
        # A batch id repeats, but never comes back once the next has begun.
        moves_on = len(levels) > 20 and np.count_nonzero(np.diff(codes)) < 1.1 * len(levels)
        if varied > 0.5 or len(levels) > 200 or moves_on:
            return "id", "named like an id"
        return "category", f"{len(levels):,} levels"
    # Scripts without spaces take about two characters a word.
    length = np.mean([level.count(" ") + 1 + len(re.findall("[\u3040-\u9fff]", level)) / 2 for level in levels])
    if (length >= 4 or len(table.columns) == 1) and length >= 2 and (varied > 0.5 or len(levels) > 100):
        return "text", f"about {length:.0f} words a row"
    if varied > 0.9 and filled >= 10:
        return "id", "nearly every value is different"
    return "category", f"{len(levels):,} level{'s' * (len(levels) != 1)}"


def _has_fractions(table: Table, name: str) -> bool:
    """Tells a measurement such as v_ref from an id."""
    return bool(cells.matches(cells.as_text(table.columns[name]), r"^ *-?[0-9]*[.,][0-9]*[1-9][0-9]* *$").mean() > 0.3)


def _inferred(table: Table, sample: Table, name: str) -> tuple[str, str]:
    if table.is_documents:
        return ("text", "the documents") if name == "text" else ("id", "the file's name")
    if name in RESULT_COLUMNS and set(RESULT_COLUMNS) <= set(table.columns):
        return "ignore", "written by occ score"
    kind = table.kind(name)
    if kind == "empty":
        return "ignore", "no values"
    if kind == "time":
        return "time", "dates or times"
    if kind == "number" and (not _named_like_id(name) or _has_fractions(sample, name)):
        return _number_role(name, table.numbers(name, role_advice(name)))
    return _word_role(table if sample.kind(name) == "empty" else sample, name)


def assign_roles(table: Table, overrides: Mapping[str, str]) -> tuple[Column, ...]:
    chosen = {table.require(str(name)): role for name, role in overrides.items()}
    for role in chosen.values():
        if role not in ROLES:
            raise unknown_name("role", str(role), ROLES)
    sample = table.take(np.arange(0, len(table), 1 + len(table) // _JUDGED_ROWS))
    columns = tuple(
        Column(name, chosen[name], "as asked") if name in chosen else Column(name, *_inferred(table, sample, name))
        for name in table.columns
    )
    if not any(column.role in FEATURE_ROLES for column in columns):
        found = "; ".join(f"{column.name}: {column.role}, {column.why}" for column in columns[:6])
        raise OccError(
            f"{table.source} has no column to learn from ({found}). "
            "Give one a role, such as --role NAME=number or --role NAME=text."
        )
    return columns
