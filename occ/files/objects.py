"""A path in an object store. It has the methods of pathlib's Path that occ uses, so that one code serves both."""

import io
import os
import posixpath
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import PurePosixPath
from typing import IO, Any, Literal, NamedTuple

from occ.files.s3 import ask

SCHEME = "s3://"
_BLOCK_BYTES = 32 << 20


class ObjectStat(NamedTuple):
    """Times are in whole seconds, since a listing may give finer ones than a look at one object does."""

    is_file: bool
    st_size: int
    st_mtime: int

    @property
    def st_mtime_ns(self) -> int:
        return self.st_mtime * 10**9

    @property
    def st_ctime(self) -> int:
        return self.st_mtime


def _stat_of(info: Any) -> ObjectStat | None:
    if info.is_file:
        return ObjectStat(True, info.size, info.mtime_ns // 10**9)
    return ObjectStat(False, 0, 0) if info.type.name == "Directory" else None


@dataclass(frozen=True, order=True)
class ObjectPath:
    """`key` is BUCKET/NAME. Like os.DirEntry, one that comes from a listing keeps what was listed, and asks no more.

    An object appears whole or not at all, a folder is just a prefix, and there are no links.
    """

    key: str
    listed: ObjectStat | None = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return SCHEME + self.key

    def __truediv__(self, name: str) -> "ObjectPath":
        return ObjectPath(posixpath.normpath(posixpath.join("/", self.key, name)).lstrip("/"))

    def joinpath(self, *names: str) -> "ObjectPath":
        return self / posixpath.join("", *names)

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]

    @property
    def stem(self) -> str:
        return PurePosixPath(self.name).stem

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> "ObjectPath":
        return ObjectPath(self.key.rpartition("/")[0] or self.key)

    def resolve(self) -> "ObjectPath":
        return self

    absolute = resolve

    def relative_to(self, folder: "ObjectPath") -> PurePosixPath:
        return PurePosixPath(self.key).relative_to(folder.key)

    def is_relative_to(self, folder: "ObjectPath") -> bool:
        return f"{self.key}/".startswith(f"{folder.key}/")

    def _found(self) -> ObjectStat | None:
        return self.listed or _stat_of(ask(self.key, lambda store: store.get_file_info(self.key)))

    def stat(self) -> ObjectStat:
        if (found := self._found()) is None:
            raise FileNotFoundError(f"{self} does not exist.")
        return found

    def exists(self) -> bool:
        return self._found() is not None

    def is_file(self) -> bool:
        return (found := self._found()) is not None and found.is_file

    def is_dir(self) -> bool:
        return (found := self._found()) is not None and not found.is_file

    def is_symlink(self) -> bool:
        return False

    def _listing(self, pattern: str, recursive: bool) -> Iterator["ObjectPath"]:
        """It costs a request for each thousand objects."""
        from pyarrow.fs import FileSelector

        selector = FileSelector(self.key, allow_not_found=True, recursive=recursive)
        for info in ask(self.key, lambda store: store.get_file_info(selector)):
            # A key such as a/../b would be taken for another one.
            if fnmatchcase(info.base_name, pattern) and posixpath.normpath(info.path) == info.path:
                yield ObjectPath(info.path, _stat_of(info))

    def glob(self, pattern: str) -> Iterator["ObjectPath"]:
        first, _, rest = pattern.partition("/")
        for path in self._listing(first, recursive=False):
            yield from path.glob(rest) if rest else [path]

    def rglob(self, pattern: str) -> Iterator["ObjectPath"]:
        return self._listing(pattern, recursive=True)

    def mkdir(self, parents: bool = False, exist_ok: bool = False) -> None:
        """A prefix needs no making."""

    def unlink(self, missing_ok: bool = False) -> None:
        with suppress(*[FileNotFoundError] * missing_ok):
            ask(self.key, lambda store: store.delete_file(self.key))

    def read_bytes(self) -> bytes:
        """For occ's own small files. It does not notice one that is replaced meanwhile, as `open` does."""
        return ask(self.key, lambda store: store.open_input_file(self.key).read())

    def read_text(self, encoding: str = "utf-8") -> str:
        return self.read_bytes().decode(encoding)

    def open(self, mode: Literal["rb"]) -> io.BufferedReader:
        return io.BufferedReader(_Reader(_copy(self.key, _version(self.key))))

    def upload(self, file: IO[bytes]) -> None:
        def send(store: Any) -> None:
            file.seek(0)
            with store.open_output_stream(self.key, compression=None) as stream:
                while block := file.read(_BLOCK_BYTES):
                    stream.write(block)
                    stream.flush()  # else the blocks would pile up in memory

        # pyarrow cannot abandon an upload, so Ctrl-C would store half a file. It reaches no other thread.
        with ThreadPoolExecutor(1) as thread:
            ask(self.key, lambda store: thread.submit(send, store).result())


def _version(key: str) -> tuple[int, bytes | None]:
    with ask(key, lambda store: store.open_input_file(key)) as file:
        return file.size(), file.metadata().get("ETag")


@lru_cache(maxsize=1)
def _copy(key: str, version: tuple[int, bytes | None]) -> IO[bytes]:
    """Readers seek about and open a file several times, so the last one is kept on disk, with no name."""
    copy = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the cache or a reader holds it)

    def fetch(store: Any) -> None:
        with store.open_input_file(key) as source:
            while block := source.read_at(_BLOCK_BYTES, min(copy.tell(), source.size())):
                copy.write(block)

    ask(key, fetch)
    if _version(key) != version:
        raise OSError(f"{SCHEME}{key} was replaced while it was read. Try again.")
    copy.flush()
    return copy


class _Reader(io.RawIOBase):
    """A position of its own in a shared file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._at = file, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if (at := offset + (0, self._at, os.fstat(self._file.fileno()).st_size)[whence]) < 0:
            raise OSError("A file has no place before its start.")
        self._at = at
        return at

    def readinto(self, buffer: Any) -> int:
        self._at += (count := os.preadv(self._file.fileno(), [buffer], self._at))
        return count
