"""Text files, one document each."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePath
from typing import TypeVar

from occ.data.tables import cells
from occ.data.tables.delimited import BLOCK_CHARACTERS, decode_with
from occ.data.tables.table import ReadOptions, Table, listed, table_from_columns
from occ.errors import OccError

AnyPath = TypeVar("AnyPath", bound=PurePath)

MAX_DOCUMENT_BYTES = 50_000_000
_TEXT_SUFFIXES = {"", ".txt", ".text", ".md", ".rst", ".log", ".eml", ".htm", ".html", ".xml", ".tex"}


def is_document(relative: PurePath) -> bool:
    return relative.suffix.lower() in _TEXT_SUFFIXES or relative.suffix[1:].isdigit()


def choose_documents(files: Iterable[AnyPath], source: Path) -> tuple[list[AnyPath], list[str]]:
    """The text files in order, and a note that names the others. Hidden files are passed over."""
    visible = [file for file in files if not any(part.startswith((".", "__MACOSX")) for part in file.parts)]
    wanted = sorted(filter(is_document, visible))
    if not wanted:
        raise OccError(f"{source} holds no text files. Give a folder of .txt files, or one table file.")
    others = sorted(file.as_posix() for file in set(visible) - set(wanted))
    return wanted, [f"Left out what is not a text file: {listed(others, 3)}."] if others else []


def check_document_size(name: object, size: int) -> None:
    if size > MAX_DOCUMENT_BYTES:
        raise OccError(f"{name} has {size:,} bytes; a document may have {MAX_DOCUMENT_BYTES:,}. Split it.")


def decode_document(data: bytes, encoding: str | None) -> str:
    """A stray byte spoils one word of a document, which is no reason to refuse a corpus."""
    return data.decode(decode_with(data[:4], encoding), errors="replace")


def document_table(names: list[str], texts: list[str], source: str, first_row: int = 1) -> Table:
    columns = [cells.column_of(names), cells.column_of(texts)]
    table = replace(table_from_columns(["file", "text"], columns, source, first_row), is_documents=True)
    spoilt = [name for name, text in zip(names, texts, strict=True) if "\ufffd" in text]
    if spoilt:
        return table.noting(f"Some characters of {listed(spoilt, 3)} are not UTF-8; --encoding would read them.")
    return table


def read_documents(path: Path, options: ReadOptions) -> Iterator[Table]:
    """Every text file under a folder, or one text file. Links that lead out of the folder are left out."""
    folder = path if path.is_dir() else path.parent
    inside = folder.resolve()
    files = [file for file in path.rglob("*") if file.is_file() and file.resolve().is_relative_to(inside)]
    found = [file.relative_to(folder) for file in files] if path.is_dir() else [Path(path.name)]
    wanted, notes = choose_documents(found, path)
    texts: list[str] = []
    size = 0
    for done, file in enumerate(wanted, 1):
        check_document_size(folder / file, (folder / file).stat().st_size)
        texts.append(decode_document((folder / file).read_bytes(), options.encoding))
        size += len(texts[-1])
        if size >= BLOCK_CHARACTERS or done == len(wanted):
            first = done - len(texts)
            names = [name.as_posix() for name in wanted[first:done]]
            yield document_table(names, texts, str(path), first + 1).noting(*notes)
            texts, size, notes = [], 0, []
