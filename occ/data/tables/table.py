"""A table as its file holds it, which turns columns into numbers, levels or texts on request."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from occ.data.tables import cells
from occ.errors import OccError

MAX_COLUMNS = 30_000


@dataclass(frozen=True)
class ReadOptions:
    """Answers for the few things that a file may leave ambiguous."""

    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Table:
    columns: dict[str, pa.Array]
    row_numbers: np.ndarray
    """Each row's number as a spreadsheet would show it, for messages."""
    source: str
    decimal: str | None = "."
    """The mark that settles a number like 1,234, or None while the file has not shown it."""
    notes: tuple[str, ...] = ()
    is_documents: bool = False
    """True for text files, which come as the columns `file` and `text`."""

    def __len__(self) -> int:
        return len(self.row_numbers)

    def take(self, rows: np.ndarray) -> "Table":
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        return replace(self, columns=columns, row_numbers=self.row_numbers[rows])

    def row_labels(self) -> list[int] | list[str]:
        """What a person would look for: a document's name, or a row's number."""
        return list(self.columns["file"].to_pylist() if self.is_documents else self.row_numbers.tolist())

    def noting(self, *notes: str) -> "Table":
        return replace(self, notes=(*self.notes, *notes))

    def find(self, name: str) -> str | None:
        """The column of that name, whatever its case, spacing and punctuation."""
        if name in self.columns:
            return name
        key = name_key(name)
        alike = [own for own in self.columns if name_key(own) == key]
        return alike[0] if len(alike) == 1 else None

    def require(self, name: str) -> str:
        found = self.find(name)
        if found is None:
            raise OccError(f"{self.source} has no column {name!r}. Its columns: {listed(list(self.columns))}.")
        return found

    def kind(self, name: str) -> cells.Kind:
        return cells.kind_of(self.columns[name])

    def numbers(self, name: str, advice: str = "") -> np.ndarray:
        """Floats, with NaN for blanks. A cell that is no finite number raises, naming its row."""
        column = self.columns[name]
        values = cells.plain_numbers(column) if self.decimal == "." or not cells.is_text(column) else None
        if values is None:
            values = self._written_numbers(name)
        stray = np.flatnonzero(np.isinf(values))
        if len(stray):
            more = f" ({len(stray):,} such cells)" if len(stray) > 1 else ""
            raise OccError(f"{self._cell(name, stray[0])} is not a finite number{more}. Correct or empty it{advice}.")
        return values

    def _written_numbers(self, name: str) -> np.ndarray:
        column = self.columns[name]
        shown = cells.marks_seen(column)
        mark = shown.pop() if len(shown) == 1 else self.decimal
        if mark:
            return cells.parse_numbers(column, mark)
        point, comma = cells.parse_numbers(column, "."), cells.parse_numbers(column, ",")
        if np.isinf(point).sum() != np.isinf(comma).sum():
            return min(point, comma, key=lambda values: int(np.isinf(values).sum()))
        differ = np.flatnonzero((point != comma) & ~np.isnan(point))
        if len(differ):
            row = differ[0]
            raise OccError(
                f"{self._cell(name, row)} could mean {point[row]:g} or {comma[row]:g}. "
                "Say which with --decimal point or --decimal comma."
            )
        return point

    def _cell(self, name: str, row: int) -> str:
        value = str(self.columns[name][int(row)].as_py())[:60]
        return f"{self.source}, row {self.row_numbers[row]}, column {name!r}: {value!r}"

    def levels(self, name: str, *, literal: bool = False) -> tuple[list[str], np.ndarray]:
        """The column's distinct values in sorted order ("" is blank), and each row's index among them.

        With `literal`, words such as "none" and "NA" are values, not blanks.
        """
        text = (cells.as_text if literal else cells.without_blanks)(self.columns[name])
        encoded = pc.dictionary_encode(text.fill_null(""))
        spelt = [cells.canonical_level(cell) for cell in encoded.dictionary.to_pylist()]
        position = {level: index for index, level in enumerate(sorted(set(spelt)))}
        codes = np.array([position[level] for level in spelt], dtype=np.int64)
        return list(position), codes[cells.to_numpy(encoded.indices)]

    def texts(self, name: str) -> list[str]:
        return list(cells.without_blanks(self.columns[name]).fill_null("").to_pylist())


def name_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def listed(names: Sequence[str], most: int = 12) -> str:
    return ", ".join(map(repr, names[:most])) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def column_names(header: Sequence[object], source: str) -> list[str]:
    if len(header) > MAX_COLUMNS:
        raise OccError(f"{source} has {len(header):,} columns; the limit is {MAX_COLUMNS:,}. Keep fewer.")
    names = [" ".join(str(cell).split()) or f"column_{at}" for at, cell in enumerate(header, 1)]
    repeated = [name for name, count in Counter(names).items() if count > 1]
    if repeated:
        raise OccError(f"{source} has more than one column named {repeated[0]!r}. Give each its own name.")
    return names


def table_from_columns(header: Sequence[object], columns: Sequence[pa.Array], source: str, first_row: int = 1) -> Table:
    plain = list(map(cells.plain_column, columns))
    row_numbers = first_row + np.arange(len(plain[0]) if plain else 0)
    return Table(dict(zip(column_names(header, source), plain, strict=True)), row_numbers, source)


def table_from_frame(frame: Any, source: str = "The table") -> Table:
    """A pandas DataFrame, with rows numbered by position from 0."""
    columns = []
    for _, series in frame.items():
        try:
            column = pa.array(series, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            column = cells.column_of(series.tolist())
        columns.append(column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column)
    return table_from_columns(list(frame.columns), columns, source, first_row=0)
