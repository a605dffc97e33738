"""Reads a table's time as seconds. Dates keep their wall-clock time, since that is what rhythms follow."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from occ.data.roles import DATE_RANGES, Column
from occ.data.tables import Table, cells
from occ.steps import step

_ZONE = r"(?i)(:\d\d(?:[.,]\d+)?(?: ?[ap]m)?) ?(?:z|[a-z]{3,4}|[+-]\d\d(?::?\d\d)?)$"
_SERIAL_1970 = 25_569


def _numbers_as_seconds(values: np.ndarray) -> tuple[np.ndarray, bool]:
    """Spreadsheet serials, yyyymmdd and Unix times, and whether they are any of these."""
    serial, compact, *unix = ((low <= values) & (values <= high) for low, high in DATE_RANGES)
    seconds = np.select(
        [serial, *unix], [(values - _SERIAL_1970) * 86_400, *(values / 1e3**k for k in range(4))], np.nan
    )
    if compact.any():
        seconds[compact] = _dates_as_seconds(pa.array(values[compact].astype(np.int64)), False)
    return seconds, not np.isnan(seconds[np.isfinite(values)]).any()


def _dates_as_seconds(column: pa.Array, day_first: bool) -> np.ndarray:
    import pandas as pd

    text = pc.replace_substring_regex(cells.without_blanks(column), _ZONE, r"\1").to_pandas()
    seconds = np.full(len(text), np.nan)
    for form in ("ISO8601", None, "mixed"):  # from the fastest to the most lenient
        if (unread := np.isnan(seconds) & text.notna().to_numpy()).any():
            with warnings.catch_warnings(action="ignore"):
                moments = pd.to_datetime(text[unread], format=form, dayfirst=day_first, errors="coerce", utc=True)
            seconds[unread] = (moments - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    return seconds


@step("clock")
@dataclass(frozen=True)
class Clock:
    """Its `columns` add up, as a date and a time of day do. Unless `is_calendar`, it is a bare count.

    A date like 01/02/2026 is read as in the training file or, if that had none, as the one nearer to its `end`.
    """

    columns: tuple[str, ...]
    is_calendar: bool
    day_first: bool | None
    end: float

    @classmethod
    def of(cls, table: Table, columns: list[Column]) -> Self | None:
        """The finest time that the columns give, or the one that was asked for."""
        found = []
        hours = [column.name for column in columns if column.why == "times of day"]
        for column in (column for column in columns if column.name not in hours):
            values = table.columns[column.name]
            numbers = cells.parse_numbers(values[:1000])
            is_calendar = bool(np.isinf(numbers).any()) or _numbers_as_seconds(numbers)[1]
            is_open = cells.matches(cells.as_text(values[:1000]), r"^\d\d?[-/.] ?\d\d?[-/.]").any()
            for day_first in (True, False) if is_open else (None,):
                for names in ((column.name,), *((column.name, hour) for hour in hours)):
                    times = cls(names, is_calendar, day_first, 0.0).read(table)
                    if times is not None and np.isfinite(times).mean() > 0.9:
                        merit = column.why == "as asked", len(np.unique(times)), np.nanmin(times) - np.nanmax(times)
                        found.append((merit, cls(names, is_calendar, day_first, float(np.nanmax(times)))))
        return max(found, key=lambda pair: pair[0])[1] if found else None

    def _seconds(self, column: pa.Array) -> np.ndarray:
        numbers = cells.parse_numbers(column)
        if not self.is_calendar:
            return np.where(np.isinf(numbers), np.nan, numbers)
        if not np.isinf(numbers).any():
            return _numbers_as_seconds(numbers)[0]
        if self.day_first is not None or not cells.matches(column, r"^\s*\d\d?[-/.]").any():
            return _dates_as_seconds(column, bool(self.day_first))
        first, second = _dates_as_seconds(column, True), _dates_as_seconds(column, False)
        return np.where(abs(first - self.end) < abs(second - self.end), first, second)

    def read(self, table: Table) -> np.ndarray | None:
        """NaN for a row with no readable time, and None for a table without the columns."""
        day, *hours = (table.columns.get(table.find(name) or "") for name in self.columns)
        if day is None or any(hour is None for hour in hours):
            return None
        return self._seconds(day) + sum(
            np.nan_to_num(cells.parse_numbers(hour), nan=np.nan, posinf=np.nan) for hour in hours
        )
