"""Works out what each column is for. Its values decide; its name only tips a choice that they leave open."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow.compute as pc

from occ.data.tables import Table, cells
from occ.errors import OccError, unknown_name
from occ.steps import step

FEATURE_ROLES = ("number", "category", "text")
ROLES = (*FEATURE_ROLES, "group", "id", "time", "ignore")
RESULT_COLUMNS = ("outlier_score", "p_value", "is_outlier", "reason")

_LABEL_WORDS = {"id", "uuid", "guid", "serial", "no", "nr"}
_COUNTER_WORDS = {"num", "number", "index", "idx", "row", "seq", "unnamed", "batch", "lot", "order", "key", "ref", "sn"}
_DATE_WORDS = {"ts", "timestamp", "datetime", "date", "datum", "fecha", "epoch", "at"}
_TIME_WORDS = _DATE_WORDS | {"time", "t", "day", "zeit", "week", "month", "year", "jahr", "period"}
# The years 1990 to 2050 as spreadsheet serials, as yyyymmdd, and as Unix time in s, ms, µs and ns.
DATE_RANGES = [(32874, 54789), (19900101, 20500101)] + [(6.3e8 * 1e3**k, 2.6e9 * 1e3**k) for k in range(4)]
_WITH_UNIT = r"^[-+]?[0-9][0-9.,]*(?:e[-+]?[0-9]+)? ?(?P<unit>[^0-9]{1,12})$"
_JUDGED_ROWS = 20_000


@step("column")
@dataclass(frozen=True)
class Column:
    name: str
    role: str
    why: str
    length: int = 0  # of each cell, where cells are lists of numbers


def _name_words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()) or [""]


def is_named_like_a_label(name: str) -> bool:
    return _name_words(name)[-1] in _LABEL_WORDS


def _crowds_the_middle(values: np.ndarray) -> bool:
    """Measurements do. Ids and dates spread evenly, which puts this ratio at 0.56 where a bell has 0.41."""
    low, lower, upper, high = np.quantile(values, [0.05, 0.25, 0.75, 0.95])
    return len(np.unique(values)) > 20 and upper - lower < 0.48 * (high - low)


def _is_ordered(values: np.ndarray, share: float = 0.98) -> bool:
    steps = np.diff(values)
    return len(np.unique(values)) > 2 and max((steps > 0).sum(), (steps < 0).sum()) > share * np.count_nonzero(steps)


def _number_role(name: str, known: np.ndarray, spelt_as_codes: bool) -> tuple[str, str] | None:
    """None for numbers that only name things."""
    low, high, steps, distinct = known.min(), known.max(), np.diff(known), len(np.unique(known))
    words, ordered, crowded = _name_words(name), _is_ordered(known), _crowds_the_middle(known)
    is_dated = any(first <= low and high <= last and high - low < (last - first) / 3 for first, last in DATE_RANGES)
    if (is_dated and not crowded and _DATE_WORDS & {words[0], words[-1]}) or (
        (ordered or ((steps >= 0).all() and low < high))
        and (is_dated or not crowded)
        and _TIME_WORDS & {words[0], words[-1]}
    ):
        return "time", "numbers that tell the time"
    if ordered and distinct == len(known) >= 10 and np.ptp(steps) <= 1e-3 * abs(steps[0]):
        return "id", "rises in equal steps" if steps[0] > 0 else "falls in equal steps"
    if (known == np.round(known)).all():
        is_unique = distinct >= max(10, 0.98 * len(known))
        # A file sorted by a measurement is in order too, but its values crowd in the middle.
        running = ordered and (not crowded or np.median(np.abs(steps)) <= 2)
        if (is_unique and (running or high - low < 1.2 * distinct)) or (running and words[-1] in _COUNTER_WORDS):
            return "id", "a running number"
        is_named = words[-1] in _LABEL_WORDS or (is_unique and words[-1] in _COUNTER_WORDS)
        if (is_named or spelt_as_codes) and not crowded:
            return None
    if low == high:
        return "number", f"always {low:.6g}"
    in_order = "; in order, so give it the role id if it is a counter" if ordered and distinct > 10 else ""
    return "number", f"{low:.6g} to {high:.6g}{in_order}"


def _word_role(table: Table, name: str) -> tuple[str, str]:
    levels, codes = table.levels(name)
    codes = codes[codes > 0] if levels[0] == "" else codes
    levels = [level for level in levels if level]
    varied = len(levels) / len(codes)
    # Scripts without spaces take about two characters a word.
    length = np.mean([level.count(" ") + 1 + len(re.findall("[\u3040-\u9fff]", level)) / 2 for level in levels])
    if (length >= 4 or len(table.columns) == 1) and length >= 2 and (varied > 0.5 or len(levels) > 100):
        return "text", f"about {length:.0f} words a row"
    if varied > (0.5 if is_named_like_a_label(name) else 0.9) and len(codes) >= 10:
        return "id", "nearly every value is different"
    if len(levels) > 20 and np.count_nonzero(np.diff(codes)) < 1.1 * len(levels) and is_named_like_a_label(name):
        return "id", "a value never comes back once the next has begun"
    return "category", f"{len(levels):,} level{'s' * (len(levels) != 1)}"


def _list_length(table: Table, name: str) -> int:
    """The length that lists of numbers share, or 0 for any other column."""
    known = cells.without_blanks(table.columns[name][:_JUDGED_ROWS]).drop_null()[:200]
    lengths = [
        len(re.findall(r"[^\[\]{},\s]+", cell)) for cell in known.filter(cells.matches(known, cells.LIST)).to_pylist()
    ]
    return int(np.argmax(counts)) if (counts := np.bincount(lengths, minlength=1)).max() > 0.9 * len(known) else 0


def _inferred(table: Table, name: str) -> tuple[str, str]:
    if table.form.is_documents:
        return ("text", "the documents") if name == "text" else ("id", "the file's name")
    if name in RESULT_COLUMNS and set(RESULT_COLUMNS) <= set(table.columns):
        return "ignore", "written by occ score"
    known = cells.without_blanks(table.columns[name]).drop_null()
    if not len(known):
        return "ignore", "no values"
    known = known.take(np.arange(0, len(known), 1 + len(known) // 2000))
    # A time of day runs on through a log, and a duration goes up and down.
    if cells.matches(known, cells.DURATION).mean() > 0.8:
        seconds = cells.parse_numbers(table.columns[name][:_JUDGED_ROWS])
        is_clock = cells.matches(known, cells.TIME).all() and _is_ordered(seconds[np.isfinite(seconds)], 0.8)
        return ("time", "times of day") if is_clock else ("number", "durations, in seconds")
    if cells.matches(known, cells.TIME).mean() > 0.8:
        return "time", "dates or times"
    # Mostly numbers is a column of numbers, so that a stray word or a unit is reported instead of making levels.
    distinct = pc.unique(pc.utf8_normalize(known, "NFKC"))
    numeric, units = cells.matches(distinct, cells.ANY_NUMBER), pc.extract_regex(distinct, _WITH_UNIT).drop_null()
    has_units = len(distinct) > 12 and len(units) > 0.8 * len(distinct) and len(pc.unique(units.field("unit"))) <= 3
    is_number = cells.matches(known, cells.ANY_NUMBER)
    if len(distinct) <= 12 and (~is_number).sum() >= max(10, 0.02 * len(known)):  # a short scale, as in 1, 2, 3+
        return _word_role(table, name)
    if has_units or is_number.mean() >= 0.5 or numeric.sum() > max(5, len(numeric) / 2):
        values = table.numbers(name)
        as_codes = cells.matches(known, "^0[0-9]+$").any() or cells.matches(known, "^[0-9]{15,}$").all()
        if role := _number_role(name, values[~np.isnan(values)], bool(as_codes)):
            return role
    return _word_role(table, name)


def assign_roles(table: Table, overrides: Mapping[str, str]) -> tuple[Column, ...]:
    chosen = {table.require(str(name)): role for name, role in overrides.items()}
    for role in set(chosen.values()) - set(ROLES):
        raise unknown_name("role", str(role), ROLES)

    def column(name: str) -> Column:
        length = _list_length(table, name) if chosen.get(name, "number") == "number" else 0
        if name in chosen:
            return Column(name, chosen[name], "as asked", length)
        return (
            Column(name, "number", f"lists of {length} numbers", length)
            if length
            else Column(name, *_inferred(table, name))
        )

    columns = tuple(map(column, table.columns))
    if not any(column.role in FEATURE_ROLES for column in columns):
        found = "; ".join(f"{column.name}: {column.role}, {column.why}" for column in columns[:6])
        raise OccError(
            f"{table.source} has no column to learn from ({found}). "
            "Give one a role, such as --role NAME=number or --role NAME=text."
        )
    return columns
