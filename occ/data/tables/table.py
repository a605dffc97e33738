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
from occ.errors import OccError, listed
from occ.steps import step

MAX_COLUMNS = 30_000


@step("file_form")
@dataclass(frozen=True)
class FileForm:
    """How a table was read. A model keeps that of its training file, to settle what a later file leaves open."""

    names: tuple[str, ...] = ()
    is_documents: bool = False  # text files, which come as the columns `file` and `text`
    is_lines: bool = False  # a text file that was read as a table
    separator: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class ReadOptions:
    """The user's answers to what a file may leave ambiguous, and failing those the `usual` form's."""

    encoding: str | None = None
    decimal: str | None = None
    sheet: str | None = None
    usual: FileForm = FileForm()


@dataclass(frozen=True)
class Table:
    """Each column is numeric or text. Rows are numbered as a spreadsheet would show them."""

    columns: dict[str, pa.Array]
    row_numbers: np.ndarray
    source: str
    form: FileForm = FileForm()
    notes: tuple[str, ...] = ()
    row_files: np.ndarray | None = None  # where several files make one table

    def __len__(self) -> int:
        return len(self.row_numbers)

    def take(self, rows: np.ndarray) -> "Table":
        columns = {name: column.take(rows) for name, column in self.columns.items()}
        files = None if self.row_files is None else self.row_files[rows]
        return replace(self, columns=columns, row_numbers=self.row_numbers[rows], row_files=files)

    def row_labels(self) -> list[int] | list[str]:
        """What a person would look for: a document's name, or a row's number."""
        if self.row_files is not None:
            return [f"{file}, row {row}" for file, row in zip(self.row_files, self.row_numbers, strict=True)]
        return list(self.columns["file"].to_pylist() if self.form.is_documents else self.row_numbers.tolist())

    def noting(self, *notes: str) -> "Table":
        return replace(self, notes=(*self.notes, *notes))

    def find(self, name: str) -> str | None:
        """The column of that name, whatever its case, spacing and punctuation."""
        alike = [name] if name in self.columns else [own for own in self.columns if name_key(own) == name_key(name)]
        return alike[0] if len(alike) == 1 else None

    def require(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise OccError(f"{self.source} has no column {name!r}. Its columns: {listed(list(self.columns))}.")
        return found

    def cell(self, name: str, row: int) -> str:
        return str(self.columns[name][int(row)].as_py())[:60]

    def place(self, name: str, row: int) -> str:
        file = self.source if self.row_files is None else self.row_files[row]
        return f"{file}, row {self.row_numbers[row]}, column {name!r}: {self.cell(name, row)!r}"

    def measurements(self, name: str, length: int = 0) -> np.ndarray:
        """A column of floats, or `length` columns from lists. NaN is a blank, and infinity a cell that is no number."""
        if not length:
            return cells.parse_numbers(self.columns[name])[:, None]
        text = cells.without_blanks(self.columns[name])
        lists = pc.split_pattern_regex(pc.utf8_trim(text, "[]{} \n"), r"[,\s]+")
        whole = pc.equal(pc.list_value_length(lists), length).fill_null(False).to_numpy(zero_copy_only=False)
        values = np.where(text.is_null().to_numpy(zero_copy_only=False), np.nan, np.inf)[:, None].repeat(length, 1)
        values[whole] = cells.parse_numbers(lists.filter(whole).flatten()).reshape(-1, length)
        return values

    def numbers(self, name: str, length: int = 0) -> np.ndarray:
        """The same, where a cell that is no finite number is an error."""
        values = self.measurements(name, length)
        if len(stray := np.flatnonzero(np.isinf(values).any(axis=1))):
            wanted = f"a list of {length} numbers" if length else "a finite number"
            more = f" ({len(stray):,} such cells)" if len(stray) > 1 else ""
            raise OccError(
                f"{self.place(name, stray[0])} is not {wanted}{more}. Correct or empty it, or pass "
                f"--role {name + '=category'!r} if the column is not one of numbers."
            )
        return values

    def levels(self, name: str, known: Sequence[str] = (), *, literal: bool = False) -> tuple[list[str], np.ndarray]:
        """The `known` levels and then the column's others, sorted ("" is blank), and each row's index among them.

        A level goes by its commonest spelling. With `literal`, words such as "none" and "NA" are not blanks.
        """
        encoded = (
            (cells.as_text if literal else cells.without_blanks)(self.columns[name]).fill_null("").dictionary_encode()
        )
        indices, spelt = encoded.indices.to_numpy(), list(map(cells.level_spelling, encoded.dictionary.to_pylist()))
        by_key: dict[str, str] = {}
        for spelling in [*known, *(spelt[at] for at in np.argsort(-np.bincount(indices), kind="stable"))]:
            by_key.setdefault(cells.level_key(spelling), spelling)
        position = {level: at for at, level in enumerate([*known, *sorted(set(by_key.values()) - set(known))])}
        codes = [position[each if each in position else by_key[cells.level_key(each)]] for each in spelt]
        return list(position), np.array(codes, np.int64)[indices]

    def texts(self, name: str) -> list[str]:
        return list(cells.without_blanks(self.columns[name]).fill_null("").to_pylist())


def name_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


def column_names(header: Sequence[object], source: str) -> list[str]:
    if len(header) > MAX_COLUMNS:
        raise OccError(f"{source} has {len(header):,} columns; the limit is {MAX_COLUMNS:,}. Keep fewer.")
    names = [" ".join(str(cell).split()) or f"column_{at}" for at, cell in enumerate(header, 1)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise OccError(f"{source} has more than one column named {repeated[0]!r}. Give each its own name.")
    return names


def _spelt(value: object) -> str | None:
    text = None if value is None else str(value).encode(errors="replace").decode()
    # The extra zero keeps a true 1.234 from being taken for a thousands mark.
    return f"{text}0" if isinstance(value, float) and re.fullmatch(r"-?\d{1,3}\.\d{3}", str(text)) else text


def plain_column(values: Any) -> pa.Array:
    """Numbers or text, from any values. A mixed column becomes text, to be read as a CSV column would be."""
    try:
        column = values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, from_pandas=True)
        values = column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        if pa.types.is_dictionary(column.type):
            return plain_column(column.dictionary_decode())
        if pa.types.is_duration(column.type):
            ticks = np.timedelta64(1, "s") / np.timedelta64(1, column.type.unit)
            return pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), ticks)
        if hasattr(column, "values"):
            items = pc.binary_join(column.cast(pa.large_list(pa.string())), ", ")
            return cells.as_text(pc.binary_join_element_wise("[", items, "]", ""))
        return (
            column if pa.types.is_integer(column.type) or pa.types.is_floating(column.type) else cells.as_text(column)
        )
    except (pa.ArrowException, OverflowError, UnicodeError, TypeError):
        return pa.array(map(_spelt, values.to_pylist() if isinstance(values, pa.Array) else values), pa.large_string())


def table_from_columns(header: Sequence[object], columns: Sequence[Any], source: str, first_row: int = 1) -> Table:
    plain = list(map(plain_column, columns))
    row_numbers = first_row + np.arange(len(plain[0]) if plain else 0)
    return Table(dict(zip(column_names(header, source), plain, strict=True)), row_numbers, source)
