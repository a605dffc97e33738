"""Where bytes come from: a file, compressed or not, standard input, a folder or a zip."""

import bz2
import gzip
import io
import json
import lzma
import os
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath
from typing import IO, Any, TextIO

import pyarrow as pa

from occ.data.tables.table import ReadOptions
from occ.errors import OccError
from occ.files import ObjectPath, Place, is_within, name_in

MAX_UNPACKED_BYTES = 2_000_000_000
MAX_FILES = 1_000_000
_UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(pa.CompressedInputStream, compression="zstd"),
}
_OPENINGS = {b"PAR1": "parquet", b"PK\x03": "xlsx", b"\x1f\x8b": "csv.gz", b"{": "json", b"[{": "json", b"[\n": "json"}


@dataclass(frozen=True)
class File:
    name: str  # for messages
    path: PurePosixPath  # from the folder or zip that holds it
    open_raw: Callable[[], IO[bytes]]

    @property
    def suffix(self) -> str:
        return (self.path.with_suffix("") if self.path.suffix.lower() in _UNPACKERS else self.path).suffix.lower()

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.open_raw() as raw:
            unpack = _UNPACKERS.get(self.path.suffix.lower())
            yield unpack(raw) if unpack else raw

    def codec(self, options: ReadOptions) -> str:
        """Unicode announces itself. Code pages do not, and a wrong guess would change levels in silence."""
        with self.open() as raw:
            codec = options.encoding or json.detect_encoding(raw.read(4))
        if options.usual.encoding and not options.encoding:
            with suppress(UnicodeError), self.open() as raw, io.TextIOWrapper(raw, codec) as text:
                while text.read(1 << 20):
                    pass
                return codec
        return options.encoding or options.usual.encoding or codec

    @contextmanager
    def open_text(self, options: ReadOptions, errors: str = "strict") -> Iterator[TextIO]:
        codec = self.codec(options)
        try:
            with self.open() as raw:
                yield io.TextIOWrapper(raw, codec, errors)
        except UnicodeError:
            raise OccError(
                f"{self.name} is not {codec} text. Name its encoding, such as --encoding cp1252 for a Western "
                "European Windows file, or save it as 'CSV UTF-8'."
            ) from None


def checked_zip(source: Place | IO[bytes], name: object) -> zipfile.ZipFile:
    """zipfile never yields more than an entry declares, so the declared sizes are a true bound."""
    archive = zipfile.ZipFile(source.open("rb") if isinstance(source, ObjectPath) else source)
    if (size := sum(entry.file_size for entry in archive.infolist())) > MAX_UNPACKED_BYTES:
        raise OccError(
            f"{name} unpacks to {size:,} bytes; the limit is {MAX_UNPACKED_BYTES:,}. Split it, or keep less."
        )
    return archive


def one_file(path: Place) -> File:
    if path.is_file() and str(path) not in ("-", "/dev/stdin"):
        return File(str(path), PurePosixPath(path.name), lambda: path.open("rb"))
    if str(path) != "-" and not path.exists():
        raise OccError(f"{path} does not exist. Check the path.")
    kept = tempfile.TemporaryFile()  # noqa: SIM115 (a pipe can be read once, so its bytes live as long as the File)
    with sys.stdin.buffer if str(path) == "-" else path.open("rb") as pipe:
        shutil.copyfileobj(pipe, kept)

    def reopen() -> IO[bytes]:
        kept.seek(0)
        return os.fdopen(os.dup(kept.fileno()), "rb")

    kept.flush()
    kind = next((kind for start, kind in _OPENINGS.items() if os.pread(kept.fileno(), 4, 0).startswith(start)), "txt")
    piped = File("Standard input", PurePosixPath(f"input.{kind}"), reopen)
    return piped if str(path) == "-" else replace(piped, name=str(path))


def files_in(path: Place) -> list[File]:
    """The visible files of a folder or zip, in order. Nothing is unpacked, and no link out of the folder followed."""
    found: dict[str, Any]
    if path.is_dir():
        inside = [file for file in path.rglob("*") if file.is_file() and is_within(file, path)]
        found = {name_in(path, file): partial(file.open, "rb") for file in inside}
    else:
        archive = checked_zip(path, path)
        found = {e.filename.replace("\\", "/"): partial(archive.open, e) for e in archive.infolist() if not e.is_dir()}
    if len(found) > MAX_FILES:
        raise OccError(f"{path} holds {len(found):,} files; the limit is {MAX_FILES:,}. Give a sample.")
    files = [File(f"{path}/{name}", PurePosixPath(name), opener) for name, opener in found.items()]
    for file in files:
        if file.path.is_absolute() or ".." in file.path.parts:
            raise OccError(f"{path} holds {str(file.path)!r}, which points outside the archive. Zip it again.")
    visible = [file for file in files if not any(part.startswith((".", "__MACOSX", "~$")) for part in file.path.parts)]
    return sorted(visible, key=lambda file: file.path)
