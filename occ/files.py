"""Where state lives, and how it is written so that a crash leaves no half file."""

import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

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
def atomic_path(target: Path) -> Iterator[Path]:
    """Yields a scratch path that replaces `target` only if the block ends well."""
    scratch = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)
