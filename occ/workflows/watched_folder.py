"""All that the watcher asks of storage: list, read, write and delete whole files."""

import errno
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from occ.files import Place, atomic_file, copy_file, is_within, name_in


class Unreadable(OSError):
    """A file that is listed cannot be opened."""


@dataclass(frozen=True)
class Entry:
    """`name` is the path from the folder. `arrived` is when it last changed, by the clock of the storage."""

    name: str
    size: int
    modified: float
    arrived: float


@dataclass(frozen=True)
class Folder:
    """No link is followed out of it."""

    root: Place

    def __str__(self) -> str:
        return str(self.root)

    @property
    def name(self) -> str:
        return self.root.resolve().name

    @property
    def shows_parts(self) -> bool:
        """Whether a file can be seen while it is being written. An object cannot."""
        return isinstance(self.root, Path)

    def _path(self, name: str) -> Place:
        if not is_within(self.root / name, self.root):
            raise PermissionError(f"{self.root / name} is a link that leads out of {self.root}. Remove it.")
        return self.root / name

    def inside(self, name: str) -> "Folder":
        return Folder(self._path(name))

    def folders(self, under: str) -> list[str]:
        paths = self._path(under).glob("[!.]*")
        return sorted(path.name for path in paths if path.is_dir() and not path.is_symlink())

    def _entry(self, path: Place) -> Entry | None:
        """None if it has gone since it was listed, or is a link that leads nowhere or out."""
        try:
            status = path.stat()
        except (FileNotFoundError, NotADirectoryError):
            return None
        # A copy may keep the original's time of modification, but never its time of change.
        entry = Entry(name_in(self.root, path), status.st_size, status.st_mtime, status.st_ctime)
        return entry if is_within(path, self.root) else None

    def entry(self, name: str) -> Entry | None:
        return self._entry(self.root / name)

    def _files(self, under: str = "", without: str = "") -> Iterator[Place]:
        for top in self._path(under).glob("*"):
            if top.name != without:
                paths = top.rglob("*") if top.is_dir() and not top.is_symlink() else [top]
                yield from (path for path in paths if path.is_file())

    def names(self, under: str) -> list[str]:
        return sorted(name_in(self.root, path) for path in self._files(under))

    def entries(self, without: str) -> list[Entry]:
        """The files at any depth, apart from those in the top folder `without`."""
        return sorted(filter(None, map(self._entry, self._files(without=without))), key=lambda entry: entry.name)

    def read(self, name: str, last: int | None = None) -> bytes:
        """The whole file, or its `last` bytes."""
        with self._path(name).open("rb") as file:
            file.seek(0 if last is None else max(file.seek(0, 2) - last, 0))
            return file.read()

    def download(self, name: str, target: Path) -> None:
        try:
            source = self._path(name).open("rb")
        except OSError as error:
            if error.errno == errno.ENOSPC:  # for the copy of an object, and no fault of the object's
                raise
            raise Unreadable(f"It cannot be opened ({error.strerror or error}).") from None
        with source, target.open("wb") as file:
            shutil.copyfileobj(source, file)

    def write(self, name: str, content: bytes | Path) -> None:
        self._path(name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Path):
            return copy_file(content, self._path(name))
        with atomic_file(self._path(name)) as file:
            file.write(content)

    def delete(self, name: str) -> None:
        self._path(name).unlink(missing_ok=True)
