"""Where state lives, and how it is written so that a crash leaves no half file."""

import os
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from occ.errors import OccError
from occ.files.objects import SCHEME, ObjectPath

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,79}$"
_ADDRESS = re.compile(r"[A-Za-z][A-Za-z0-9+]+://")

Place = Path | ObjectPath
_Place = TypeVar("_Place", bound=Place)


def place(name: str | os.PathLike | ObjectPath, folder: Place | None = None) -> Place:
    """An address such as s3://BUCKET/NAME, or a path, which starts from `folder` if one is given."""
    if isinstance(name, ObjectPath):
        return name
    if not (scheme := _ADDRESS.match(text := os.fspath(name))):
        return Path(text) if folder is None else folder / text
    # An address may hold a login, so one that is refused is not shown.
    if scheme[0].lower() != SCHEME:
        raise OccError(f"An address that starts with {scheme[0]} cannot be used. Give a path, or s3://BUCKET/NAME.")
    bucket, _, key = text[scheme.end() :].partition("/")
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", bucket) or re.search(r"\?.*=", key) or ".." in key.split("/"):
        raise OccError(
            "An address must look like s3://BUCKET/NAME, with no login, server, query or '..'. Those of the store "
            "go in AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL."
        )
    return ObjectPath(bucket) / key.lstrip("/")


def configured(variable: str) -> Place | None:
    """The folder or address in an environment variable."""
    if not (text := os.environ.get(variable)):
        return None
    try:
        return place(os.path.expanduser(text)).resolve()  # noqa: PTH111 (Path would spoil an address)
    except OccError as error:
        raise OccError(f"{variable} is wrong. {error}") from None


def is_within(path: Any, folder: Any) -> bool:
    """Whether one Place is the other or lies under it, once links are followed."""
    return type(path) is type(folder) and path.resolve().is_relative_to(folder.resolve())


def name_in(folder: Any, path: Any) -> str:
    return path.relative_to(folder).as_posix()


def _made(folder: _Place) -> _Place:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OccError(f"Cannot make {folder}: {error.strerror}. OCC_HOME and OCC_STORE must be writable.") from None
    return folder


def _home_path() -> Path:
    if _ADDRESS.match(text := os.environ.get("OCC_HOME") or "~/.occ"):
        raise OccError("OCC_HOME must be a folder of this machine. Put the address of an object store in OCC_STORE.")
    return Path(text).expanduser().resolve()


def store_place() -> Place:
    """OCC_STORE, or else OCC_HOME. It may not exist yet."""
    own = _home_path()  # a wrong one is told of now, and not after the work
    return configured("OCC_STORE") or own


def home(*parts: str) -> Path:
    """A folder under OCC_HOME (default ~/.occ), created on first use. It holds what is this machine's alone."""
    return _made(_home_path().joinpath(*parts))


def store(*parts: str) -> Place:
    """A folder under OCC_STORE (default OCC_HOME), created on first use. It holds what workers share."""
    return _made(store_place().joinpath(*parts))


def checked_name(kind: str, name: str) -> str:
    """Names of studies and datasets become file names, so they are kept plain."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise OccError(
            f"{name!r} cannot name a {kind}. Use up to 80 letters, digits, '_', '-' and '.', "
            "starting with a letter or digit."
        )
    return name


@contextmanager
def atomic_file(target: Place, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that replaces `target` only if the block ends well. Where it can, it has no name until then."""
    if isinstance(target, ObjectPath):
        with tempfile.TemporaryFile() as whole:
            yield whole
            target.upload(whole)
        return
    scratch = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        descriptor = os.open(target.parent, os.O_TMPFILE | os.O_RDWR, mode)
    except (AttributeError, OSError):  # only Linux's local file systems have nameless files
        descriptor = os.open(scratch, os.O_CREAT | os.O_RDWR, mode)
    try:
        with open(descriptor, "wb", closefd=False) as file:
            yield file
        os.fsync(descriptor)
        if not scratch.exists():
            os.link(f"/proc/self/fd/{descriptor}", scratch, src_dir_fd=descriptor)
        scratch.replace(target)
    finally:
        os.close(descriptor)
        scratch.unlink(missing_ok=True)


def write_text(path: Place, text: str, mode: int = 0o666) -> None:
    with atomic_file(path, mode) as file:
        file.write(text.encode(errors="replace"))


def copy_file(source: Place, target: Place) -> None:
    with source.open("rb") as content, atomic_file(target) as file:
        shutil.copyfileobj(content, file)


@contextmanager
def on_disk(path: Place) -> Iterator[Path]:
    """The file itself, or a passing copy of an object, for a library that takes only paths."""
    if isinstance(path, Path):
        yield path
        return
    with tempfile.TemporaryDirectory() as scratch:
        copy_file(path, copy := Path(scratch, path.name))
        yield copy
