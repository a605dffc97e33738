"""All that the watcher asks of storage: list, read, write and delete whole files. An object store can do the same."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from occ.files import atomic_file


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

    root: Path

    def __str__(self) -> str:
        return str(self.root)

    @property
    def name(self) -> str:
        return self.root.resolve().name

    def _path(self, name: str) -> Path:
        if not (self.root / name).resolve().is_relative_to(self.root.resolve()):
            raise PermissionError(f"{self.root / name} is a link that leads out of {self.root}. Remove it.")
        return self.root / name

    def inside(self, name: str) -> "Folder":
        return Folder(self._path(name))

    def folders(self, under: str) -> list[str]:
        paths = self._path(under).glob("[!.]*")
        return sorted(path.name for path in paths if path.is_dir() and not path.is_symlink())

    def entry(self, name: str) -> Entry | None:
        try:
            status = self._path(name).stat()
        except OSError:  # it has gone since it was listed, or is a link that leads nowhere or out
            return None
        # A copy may keep the original's time of modification, but never its time of change.
        return Entry(name, status.st_size, status.st_mtime, status.st_ctime)

    def names(self, under: str = "", without: str = "") -> list[str]:
        """The files at any depth, apart from those in the top folder `without`."""
        tops = [top for top in self._path(under).glob("*") if top.name != without]
        paths = (path for top in tops for path in (top.rglob("*") if top.is_dir() and not top.is_symlink() else [top]))
        return sorted(path.relative_to(self.root).as_posix() for path in paths if path.is_file())

    def read(self, name: str, last: int | None = None) -> bytes:
        """The whole file, or its `last` bytes."""
        with self._path(name).open("rb") as file:
            file.seek(0 if last is None else max(file.seek(0, 2) - last, 0))
            return file.read()

    def download(self, name: str, target: Path) -> None:
        try:
            source = self._path(name).open("rb")
        except OSError as error:
            raise Unreadable(f"It cannot be opened ({error.strerror or error}).") from None
        with source, target.open("wb") as file:
            shutil.copyfileobj(source, file)

    def write(self, name: str, content: bytes | Path) -> None:
        self._path(name).parent.mkdir(parents=True, exist_ok=True)
        with atomic_file(self._path(name)) as file:
            if isinstance(content, bytes):
                file.write(content)
                return
            with content.open("rb") as source:
                shutil.copyfileobj(source, file)

    def delete(self, name: str) -> None:
        self._path(name).unlink(missing_ok=True)
