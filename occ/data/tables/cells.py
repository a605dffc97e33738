"""How people spell blanks, numbers, durations, dates and levels. Patterns suit both Python's `re` and Arrow's RE2."""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

BLANKS = r"na n/a n.a. n.a #n/a #na <na> nan -nan nat null none nil missing (blank) ? - -- . \n #nv #n/d #n/b k.a."
_BLANKS = ["", "\u2013", "\u2014", *BLANKS.split()]
_TRUTHS = dict.fromkeys(["true", "yes", "wahr", "vrai"], "1") | dict.fromkeys(["false", "no", "falsch", "faux"], "0")

_CODES = "USD EUR GBP JPY CNY RMB CHF CAD AUD NZD HKD SGD INR KRW SEK NOK DKK PLN CZK HUF RON RUB UAH TRY BRL MXN ARS "
_CODES += "CLP COP PEN ZAR NGN KES EGP AED SAR ILS THB IDR MYR PHP VND TWD PKR BDT kr\\.? zł Kč Rs\\.? Fr\\.? 円 元"
_CURRENCY = rf"(?:[A-Z]{{0,2}}\$|[€£¥₹₩₽₺₪฿]|{_CODES.replace(' ', '|')})"
_MINUS, _GAP = "-\u2212\u2013", " '\u2019\u00a0\u202f"
_MONTH = r"(?:jan|f[eé][bv]|m[aä][riy]|a[pvb]r|ju[nil]|a[uo][gû]|ago|sep|o[ck]t|nov|d[eéi][cz]|ene)[a-zéû]{0,6}\.?"
_CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\.?)?(?: ?(?:z|[a-z]{3,4}|[+-]\d\d(?::?\d\d)?))?"
_DAYS = "|".join(
    [
        r"\d{4}[-/.年년] ?\d{1,2}[-/.月월] ?\d{1,2}[.日일]?|\d{4}-(?:0[1-9]|1[0-2])",
        r"\d{1,2}[-/.] ?\d{1,2}[-/.] ?(?:\d{4}|\d\d)",
        rf"\d{{1,2}}(?:st|nd|rd|th|\.)?[- /]?{_MONTH}(?:[- /,]*\d{{2,4}})?",
        rf"{_MONTH}[- ]\d{{1,4}}(?:st|nd|rd|th)?(?:,? \d{{4}})?",
    ]
)
_MOMENT = rf"(?:[a-z]{{2,10}}\.?,? )?(?:{_DAYS})(?:(?:t|,? +){_CLOCK})?(?: \d{{4}})?"
TIME = rf"(?i:^(?:{_MOMENT}|{_CLOCK}|\d{{8}}t\d{{4,6}}z?)$)"
DURATION = (
    r"^-?(?:(?:\d+ days?,? )?\+?\d+:\d\d(?::\d\d(?:\.\d+)?)?|P(?:\d+D)?T(?:[\d.]+[HMS])+|"
    r"(?:[\d.]+ ?[dhm] ?)*[\d.]+ ?(?:days?|hours?|h|min|s|sec|ms)|\d+h ?\d+m)$"
)
LIST = r"^[\[{][-+0-9.eE,\snaN]*[0-9][-+0-9.eE,\snaN]*[\]}]$"


def _number_pattern(point: str, group: str) -> str:
    # Groups of two are the Indian convention: 12,34,567.
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}{_GAP}][0-9]{{2,3}})*[{group}{_GAP}][0-9]{{3}})"
    digits = rf"(?:{whole}(?:[{point}][0-9]*)?|[{point}][0-9]+)(?:[eE][-+]?[0-9]+)?"
    before, after = rf"(?:{_CURRENCY}|[{_MINUS}+({_GAP}])", rf"(?:{_CURRENCY}|[{_MINUS}%){_GAP}]|[CD][Rr])"
    return f"^{before}{{0,6}}{digits}{after}{{0,6}}$"


NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
ANY_NUMBER = "|".join(NUMBER.values())
_VALUE = re.compile(f"{ANY_NUMBER}|{TIME}|{DURATION}")


def is_blank(cell: str) -> bool:
    return cell.lower() in _BLANKS


def is_value(cell: str) -> bool:
    return bool(_VALUE.match(cell))


def matches(column: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(column, pattern).fill_null(False).to_numpy(zero_copy_only=False)


def as_text(column: pa.Array) -> pa.Array:
    return column.cast(pa.large_string())


def without_blanks(column: pa.Array) -> pa.Array:
    """The column as trimmed text, with null for every spelling of a missing value."""
    text = pc.utf8_trim(as_text(column), " \t\r\n\x00\u00a0\u202f\u3000\ufeff")
    return pc.if_else(pc.is_in(pc.ascii_lower(text), pa.array(_BLANKS)), None, text)


def parse_numbers(column: pa.Array) -> np.ndarray:
    """Floats from cells with a decimal point; durations in seconds. A blank gives NaN, and a word infinity."""
    column = without_blanks(column) if column.type == pa.large_string() else column
    try:
        return column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        # Ledgers write zero as a dash.
        text = pc.replace_substring_regex(pc.utf8_normalize(column, "NFKC"), f"^{_CURRENCY} *-$|^- *{_CURRENCY}$", "0")
    valid = matches(text, NUMBER["."])
    bare = pc.replace_substring_regex(pc.if_else(valid, text, None), f"{_CURRENCY}|[^0-9]+$|[,{_GAP}]", "")
    digits = pc.replace_substring_regex(bare, "^[^0-9.]+", "").cast(pa.float64()).to_numpy(zero_copy_only=False)
    signs = np.where(matches(text, f"^[^0-9]*[{_MINUS}(]|(?:[{_MINUS}]|C[Rr])[^0-9]*$"), -1, 1)
    values = signs * digits / np.where(matches(text, "%"), 100, 1)
    if (timed := matches(text, DURATION)).any():
        import pandas as pd

        spans = pc.replace_substring_regex(text.filter(timed), r"^(-?\d+:\d\d)$", r"\1:00").to_pandas()
        values[timed] = pd.to_timedelta(spans, errors="coerce").dt.total_seconds()
    for word, digit in _TRUTHS.items() if np.isnan(values).sum() > text.null_count else ():
        values[matches(text, f"(?i)^{word}$")] = float(digit)
    return np.where(np.isnan(values) & text.is_valid().to_numpy(zero_copy_only=False), np.inf, values)


def plainly_spelt(column: pa.Array) -> pa.Array:
    """Numbers such as (1 200) or $5 as a program writes them. Every other cell stays as it is, digit for digit."""
    if column.type != pa.large_string() or not (adorned := matches(column, "[^-+0-9.eE]|-$")).any():
        return column
    return pc.if_else(adorned & matches(column, NUMBER["."]), as_text(pa.array(parse_numbers(column))), column)


def level_spelling(cell: str) -> str:
    """A level as it is shown: 1.0 is 1, and TRUE is true."""
    text = " ".join(unicodedata.normalize("NFKC", cell).split())
    return text.lower() if text.lower() in ("true", "false") else re.sub(r"^(-?[0-9]+)[.,]0{1,2}$", r"\1", text)


def level_key(spelling: str) -> str:
    """What spellings of one level share: East and EAST, true and 1, 04109 and 4109."""
    return _TRUTHS.get(spelling.casefold()) or re.sub("^0+(?=[0-9]+$)", "", spelling.casefold())
