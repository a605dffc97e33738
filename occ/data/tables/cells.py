"""What a column of cells means: blanks, numbers in either decimal convention, dates, or words.

Patterns are written in the subset that Python's `re` and Arrow's RE2 share.
"""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

Kind = Literal["empty", "number", "time", "words"]

_BLANKS = ["", "na", "n/a", "n.a.", "n.a", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none", "nil"]
_BLANKS += [
    "missing",
    "(blank)",
    "?",
    "-",
    "--",
    "\u2013",
    "\u2014",
    ".",
    "\\n",
    "#nv",
    "#n/d",
    "#n/b",
    "k.a.",
]
BLANKS = frozenset(_BLANKS)

_CURRENCY = "[$€£¥₹₩₽]"
_MINUS = "\u2212"
_GAP = "[ '\u2019\u00a0\u202f]"
_MONTH_STEMS = "jan|feb|f[eé]v|m[aä]r|apr|avr|abr|ma[iy]|ju[nil]|a[uo][gû]|ago|sep|o[ck]t|nov|d[eéi][cz]|ene"
_MONTH = rf"(?:{_MONTH_STEMS})[a-zéû]{{0,6}}\.?"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\.?)?(?: ?(?:z|[a-z]{3,4}|[+-]\d\d(?::?\d\d)?))?"
_DAYS = [
    r"\d{4}[-/.] ?\d{1,2}[-/.] ?\d{1,2}\.?",
    r"\d{1,2}[-/.] ?\d{1,2}[-/.] ?(?:\d{4}|\d\d)",
    r"\d{4}-(?:0[1-9]|1[0-2])",
    r"\d{4}[年년] ?\d{1,2}[月월] ?\d{1,2}[日일]",
    rf"\d{{1,2}}(?:st|nd|rd|th|\.)?[- /]?{_MONTH}(?:[- /,]*\d{{2,4}})?",
    rf"{_MONTH}[- ]\d{{1,4}}(?:st|nd|rd|th)?(?:,? \d{{4}})?",
]
_MOMENT = rf"(?:[a-z]{{2,10}}\.?,? )?(?:{'|'.join(_DAYS)})(?:(?:t|,? +){_CLOCK})?(?: \d{{4}})?"
TIME = rf"(?i)^(?:{_MOMENT}|{_CLOCK}|\d{{8}}t\d{{4,6}}z?)$"


def _number_pattern(mark: str) -> str:
    point, other = (r"\.", ",") if mark == "." else (",", r"\.")
    # Groups of two are the Indian convention: 12,34,567.
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:{other}|{_GAP})[0-9]{{2,3}})*(?:{other}|{_GAP})[0-9]{{3}})"
    digits = rf"(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"
    amount = rf"(?:{_CURRENCY}{_GAP}?)?[-+{_MINUS}]?{digits}(?:{_GAP}?(?:%|{_CURRENCY}))?"
    return rf"^(?:(?:-{_CURRENCY})?{amount}|{_CURRENCY}?\({amount}\))$"


NUMBER = {mark: _number_pattern(mark) for mark in ".,"}
ANY_NUMBER = f"{NUMBER['.']}|{NUMBER[',']}"
_WITH_UNIT = r"^[-+]?[0-9][0-9.,]*(?:e[-+]?[0-9]+)? ?(?P<unit>[^0-9]{1,12})$"
# Kinds and decimal marks are judged from this many cells of a column, evenly spread.
_JUDGED_CELLS = 2000


def is_text(column: pa.Array) -> bool:
    return bool(pa.types.is_large_string(column.type) or pa.types.is_string(column.type))


def matches(column: pa.Array, pattern: str) -> np.ndarray:
    return to_numpy(pc.match_substring_regex(column, pattern).fill_null(False))


def to_numpy(column: pa.Array) -> np.ndarray:
    return np.asarray(column.to_numpy(zero_copy_only=False))


def column_of(values: Sequence[Any]) -> pa.Array:
    """One column from Python values. A mixed column becomes text, to be read as a CSV column would be."""
    types = {type(value) for value in values} - {type(None)}
    if types <= {int} or types <= {int, float} or types == {str}:
        try:
            return pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError, UnicodeError):
            pass
    return pa.array([_spelt(value) for value in values], pa.string())


def _spelt(value: object) -> str | None:
    if value is None:
        return None
    text = str(value).encode(errors="replace").decode()
    # The extra zero keeps a true 1.234 from being taken for a thousands mark.
    return text + "0" if isinstance(value, float) and re.fullmatch(r"-?\d{1,3}\.\d{3}", text) else text


def as_text(column: pa.Array) -> pa.Array:
    if is_text(column):
        return column
    try:
        return pc.cast(column, pa.string())
    except pa.ArrowException:
        return pa.array([_spelt(value) for value in column.to_pylist()], pa.string())


def plain_column(column: pa.Array) -> pa.Array:
    """Replaces the layouts that Arrow can store but not compute on."""
    if pa.types.is_dictionary(column.type):
        return plain_column(column.dictionary_decode())
    simple = _is_numeric(column) or pa.types.is_temporal(column.type) or pa.types.is_null(column.type)
    return column if simple else as_text(column)


def without_blanks(column: pa.Array) -> pa.Array:
    """The column as trimmed text, with null for every spelling of a missing value."""
    text = pc.utf8_trim(as_text(column), " \t\r\n\x00\u00a0\u202f\u3000\ufeff")
    return pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(_BLANKS)), None, text)


def _is_numeric(column: pa.Array) -> bool:
    kind = column.type
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind))


def _judged(column: pa.Array) -> pa.Array:
    cells = without_blanks(column).drop_null()
    return cells.take(np.arange(0, len(cells), 1 + len(cells) // _JUDGED_CELLS))


def kind_of(column: pa.Array) -> Kind:
    """Mostly numbers is "number", so that a stray word is reported instead of making categories."""
    cells = _judged(column)
    if len(cells) == 0:
        return "empty"
    if _is_numeric(column):
        return "number"
    if pa.types.is_temporal(column.type) or matches(cells, TIME).mean() > 0.8:
        return "time"
    distinct = pc.unique(cells)
    numeric = matches(distinct, ANY_NUMBER)
    if matches(cells, ANY_NUMBER).mean() >= 0.5 or (numeric.mean() > 0.5 and numeric.sum() > 5):
        return "number"
    units = pc.extract_regex(distinct, _WITH_UNIT).drop_null().field("unit")
    measured = len(distinct) > 12 and len(units) > 0.8 * len(distinct) and len(pc.unique(units)) <= 3
    return "number" if measured else "words"


def marks_seen(column: pa.Array) -> set[str]:
    """The decimal marks that some number in the column can only be read with."""
    if not is_text(column):
        return set()
    cells = _judged(column.slice(0, 20 * _JUDGED_CELLS))
    point, comma = matches(cells, NUMBER["."]), matches(cells, NUMBER[","])
    if (point | comma).sum() < len(cells) / 2:
        return set()
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def plain_numbers(column: pa.Array) -> np.ndarray | None:
    """The fast path: numbers that are typed, or written as a program writes them."""
    if _is_numeric(column) or pa.types.is_null(column.type):
        return to_numpy(pc.cast(column, pa.float64(), safe=False))
    try:
        return to_numpy(pc.cast(without_blanks(column), pa.float64()))
    except pa.ArrowInvalid:
        return None


def parse_numbers(column: pa.Array, mark: str) -> np.ndarray:
    """Numbers under one decimal mark. Blanks give NaN, and what is no number gives infinity."""
    cells = without_blanks(column)
    valid = matches(cells, NUMBER[mark])
    cells, blank = pc.if_else(valid, cells, None), to_numpy(cells.is_null())
    digits = pc.replace_substring_regex(cells, f"^[^0-9{mark}]+|[^-+0-9eE{mark}]", "")
    values = to_numpy(pc.cast(pc.replace_substring(digits, ",", "."), pa.float64()))
    values = np.where(matches(cells, f"^[^0-9]*[-({_MINUS}]"), -values, values)
    values = np.where(matches(cells, "%"), values / 100, values)
    return np.where(valid | blank, values, np.inf)


def canonical_level(cell: str) -> str:
    """One spelling for a category, whichever program saved it: 1.0 is 1, and TRUE is true."""
    text = " ".join(unicodedata.normalize("NFKC", cell).split())
    if text.lower() in ("true", "false"):
        return text.lower()
    return re.sub(r"^(-?[0-9]+)[.,]0{1,2}$", r"\1", text)
