"""Where state lives, and how it is written so that a crash leaves no half file."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from occ.errors import OccError

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,79}$"


def home(*parts: str) -> Path:
    """A folder under OCC_HOME (default ~/.occ), created on first use."""
    folder = Path(os.environ.get("OCC_HOME") or "~/.occ").expanduser().resolve().joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def checked_name(kind: str, name: str) -> str:
    """Names of studies and datasets become file names, so they are kept plain."""
    if not re.fullmatch(NAME_PATTERN, name):
        raise OccError(
            f"{name!r} cannot name a {kind}. Use up to 80 letters, digits, '_', '-' and '.', "
            "starting with a letter or digit."
        )
    return name


@contextmanager
def atomic_file(target: Path, mode: int = 0o666) -> Iterator[BinaryIO]:
    """A file that replaces `target` only if the block ends well. Where it can, it has no name until then."""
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


def write_text(path: Path, text: str, mode: int = 0o666) -> None:
    with atomic_file(path, mode) as file:
        file.write(text.encode(errors="replace"))
