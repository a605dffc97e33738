"""One way in for every kind of file: in chunks of bounded size, or whole."""

import codecs
import csv
import lzma
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from occ.data.tables import cells, delimited, typed
from occ.data.tables.frames import document_table
from occ.data.tables.marks import with_decimal_points
from occ.data.tables.sources import File, files_in, one_file
from occ.data.tables.table import ReadOptions, Table
from occ.errors import OccError, listed
from occ.files import Place, place

MAX_DOCUMENT_CHARACTERS = 50_000_000
DOCUMENT_SUFFIXES = {"", ".txt", ".text", ".md", ".rst", ".log", ".eml", ".htm", ".html", ".xml", ".tex"}
READERS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv", ".txt", ".log", ".data", ".dat", ""], delimited.read_delimited),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], typed.read_workbook),
    **dict.fromkeys([".parquet", ".pq"], typed.read_parquet),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], typed.read_json),
}
Paths = Place | str | Sequence[Place | str]


def path_list(paths: Paths) -> list[Place]:
    return [place(paths)] if isinstance(paths, Place | str) else list(map(place, paths))


def _is_document(file: File) -> bool:
    return file.suffix in DOCUMENT_SUFFIXES or file.suffix[1:].isdigit()


def _choose(paths: list[Place], options: ReadOptions) -> tuple[list[File], bool, list[str]]:
    """The files to read, whether they are documents, and a note on any that a folder holds besides."""
    usual, folders = options.usual, [path for path in paths if path.is_dir() or path.suffix.lower() == ".zip"]
    files = [file for path in paths for file in (files_in(path) if path in folders else [one_file(path)])]
    if not folders:
        if not (usual.is_documents and all(map(_is_document, files))):
            return files, False, []
        with files[0].open_text(options, "replace") as stream:
            return files, stream.readline(1000).strip() not in usual.names, []
    files = [file for file in files if file.path.name != "_SUCCESS"]
    documents = list(filter(_is_document, files))
    tables = [file for file in files if file.suffix in READERS and not _is_document(file)]
    are_documents = bool(documents) and (usual.is_documents or (len(usual.names) < 2 and len(documents) > len(tables)))
    if not (wanted := documents if are_documents else tables or documents):
        raise OccError(f"{paths[0]} holds no tables and no text files. Give a folder of .csv or .txt files.")
    others = sorted({str(file.path) for file in files} - {str(file.path) for file in wanted})
    note = f"Left out what is not a {'text file' if are_documents else 'table'}: {listed(others, 3)}."
    return wanted, are_documents, [note] if others else []


def _documents(files: list[File], options: ReadOptions, source: str) -> Iterator[Table]:
    names, texts, size = [], [], 0
    for file in files:
        # A stray byte spoils one word of a document, which is no reason to refuse a corpus.
        with file.open_text(options, "replace") as stream:
            names.append(str(file.path))
            texts.append(stream.read(MAX_DOCUMENT_CHARACTERS + 1))
        if len(texts[-1]) > MAX_DOCUMENT_CHARACTERS:
            raise OccError(
                f"{file.name} has over {MAX_DOCUMENT_CHARACTERS:,} characters, which is the limit. Split it."
            )
        if (size := size + len(texts[-1])) >= delimited.BLOCK_CHARACTERS or file is files[-1]:
            spoilt = [name for name, text in zip(names, texts, strict=True) if "\ufffd" in text]
            note = f"Some characters of {listed(spoilt, 3)} are not UTF-8; --encoding would read them."
            yield document_table(names, texts, source).noting(*[note] * bool(spoilt))
            names, texts, size = [], [], 0


def _tables(files: list[File], options: ReadOptions) -> Iterator[Table]:
    """Later files are read by the first one's names. A folder called name=value gives its files a column."""
    given, first = {"point": ".", "comma": ",", None: None}[options.decimal], None
    for file in files:
        if file.suffix not in READERS:
            raise OccError(f"{file.name} is of a kind that cannot be read. Give a .csv, .xlsx, .parquet or .json file.")
        parts = dict(unquote(part).split("=", 1) for part in file.path.parent.parts if "=" in part)
        mark, usual = given, options.usual
        for table in READERS[file.suffix](file, options):
            table = with_decimal_points(table, mark, usual.decimal if usual.separator == table.form.separator else None)
            mark, names = table.form.decimal, tuple(table.columns)
            added = {
                name: cells.as_text(pa.repeat(value.replace("__HIVE_DEFAULT_PARTITION__", ""), len(table)))
                for name, value in parts.items()
            }
            table = replace(table, columns=added | table.columns, form=replace(table.form, names=names))
            first = first or table
            for name in set(table.columns) - set(map(table.find, first.columns)):
                raise OccError(
                    f"{file.name} has a column {name!r}, which {first.source} lacks. Give files of one kind."
                )
            columns = {name: table.columns[table.require(name)] for name in first.columns}
            yield replace(
                table, columns=columns, row_files=np.full(len(table), file.name, object) if files[1:] else None
            )
        options = replace(options, usual=replace(usual, names=usual.names or (first.form.names if first else ())))


def read_chunks(paths: Paths, options: ReadOptions | None = None) -> Iterator[Table]:
    """The rows of files, folders and zips, in order. The path "-" is standard input."""
    given, options = path_list(paths), options or ReadOptions()
    source, rows = str(given[0]) + f" and {len(given) - 1} more" * (len(given) > 1), 0
    try:
        codecs.lookup(options.encoding or "utf-8")
    except LookupError:
        raise OccError(f"Unknown encoding {options.encoding!r}. Use a name such as cp1252 or shift_jis.") from None
    try:
        files, are_documents, notes = _choose(given, options)
        for table in _documents(files, options, source) if are_documents else _tables(files, options):
            if len(table):
                rows += len(table)
                yield replace(table, form=replace(table.form, encoding=options.encoding)).noting(*notes)
                notes = []
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, csv.Error, OSError) as error:
        raise OccError(f"{source} cannot be read ({error}). Check it, or save it again.") from None
    if not rows:
        raise OccError(f"{source} has no rows of data. Export the table again, with its rows.")


def read_table(paths: Paths, options: ReadOptions | None = None, *, max_bytes: float = np.inf) -> Table:
    """All the rows or, past `max_bytes` of cells, a uniform sample of them that a note describes."""
    random, chunks, share, total, size = np.random.default_rng(0), [], 1.0, 0, 0.0

    def thinned(chunk: Table, kept: float) -> Table:
        return chunk if kept == 1 else chunk.take(np.flatnonzero(random.random(len(chunk)) < kept))

    for chunk in read_chunks(paths, options):
        total += len(chunk)
        chunks.append(thinned(chunk, share))
        size += sum(column.nbytes for column in chunks[-1].columns.values())
        while size > max_bytes:
            share, size = 0.7 * share, 0.7 * size
            for at, earlier in enumerate(chunks):
                chunks[at] = thinned(earlier, 0.7)
    columns = {}
    for name in list(chunks[0].columns):  # its pieces are let go as each column is joined
        pieces = [chunk.columns.pop(name) for chunk in chunks]
        columns[name] = pa.concat_arrays(
            pieces if len({p.type for p in pieces}) == 1 else list(map(cells.as_text, pieces))
        )
    notes = list(dict.fromkeys(note for chunk in chunks for note in chunk.notes))
    notes += [f"Kept a random {sum(map(len, chunks)):,} of the file's {total:,} rows, to bound memory."] * (share < 1)
    files = None if chunks[0].row_files is None else np.concatenate([chunk.row_files for chunk in chunks])
    return Table(
        columns, np.concatenate([c.row_numbers for c in chunks]), chunks[0].source, chunks[0].form, tuple(notes), files
    )
